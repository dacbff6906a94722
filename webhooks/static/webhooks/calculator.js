"use strict";

// The signatures of webhooks/destinations/http/profiles.py. A browser test holds the two together.

const utf8 = (text) => new TextEncoder().encode(text);
const hex = (bytes) => [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const base64 = (bytes) => btoa(String.fromCharCode(...bytes));
const element = (id) => document.getElementById(id);

async function hmac(keyBytes, text) {
  const key = await crypto.subtle.importKey("raw", keyBytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return new Uint8Array(await crypto.subtle.sign("HMAC", key, utf8(text)));
}

// An imported secret may be any text. Unless it has the standard's form, its bytes are the key.
function standardKey(secret) {
  const encoded = /^whsec_(?=.)((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)$/.exec(secret);
  return encoded ? Uint8Array.from(atob(encoded[1]), (character) => character.charCodeAt(0)) : utf8(secret);
}

async function signatures({ body, secret, timestamp, id }) {
  return {
    timestamped: `t=${timestamp},v1=${hex(await hmac(utf8(secret), `${timestamp}.${body}`))}`,
    simple: `sha256=${hex(await hmac(utf8(secret), body))}`,
    standard: `v1,${base64(await hmac(standardKey(secret), `${id}.${timestamp}.${body}`))}`,
  };
}

function entries() {
  const [secret, timestamp, id] = ["signing-secret", "timestamp", "event-id"].map((name) => element(name).value.trim());
  return { body: element("body").value, secret, timestamp, id };
}

async function calculate() {
  const entered = entries();
  const isOurs = /^whsec_[A-Za-z0-9+/]{43}=$/.test(entered.secret);
  const results = entered.secret && crypto.subtle ? await signatures(entered) : {};
  if (JSON.stringify(entered) !== JSON.stringify(entries())) return; // a later keystroke has its own run
  const isTime = /^(0|[1-9][0-9]{0,10})$/.test(entered.timestamp); // more digits would be milliseconds
  element("odd-secret").hidden = isOurs || !entered.secret;
  element("no-timestamp").hidden = isTime;
  element("no-event-id").hidden = Boolean(entered.id) || !entered.secret;
  const isComplete = { timestamped: isTime, simple: true, standard: isTime && entered.id };
  for (const name in isComplete) element(name).textContent = (isComplete[name] && results[name]) || "–";
}

element("no-crypto").hidden = Boolean(crypto.subtle);
element("timestamp").value ||= Math.floor(Date.now() / 1000);
element("calculator").addEventListener("input", calculate);
addEventListener("pagehide", () => (element("signing-secret").value = ""));
addEventListener("pageshow", calculate);
