// Uses only Web Crypto and other web standards. index.d.ts describes the interface.

const BASE64_SECRET = /^whsec_(?=.)((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)$/;

const utf8 = (text) => new TextEncoder().encode(text);
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
const base64 = (bytes) => btoa(String.fromCharCode(...bytes));

export async function verifyWebhook(body, header, secret, { toleranceSeconds = 300, now = new Date() } = {}) {
  const bytes = bytesOf(body);
  const secrets = [secret].flat();
  if (!secrets.length || !secrets.every((one) => typeof one === "string" && one)) {
    throw new TypeError("The webhook secret is missing or empty. Pass a string, or an array of strings.");
  }
  if (!(toleranceSeconds >= 0) || !(now instanceof Date) || Number.isNaN(now.getTime())) {
    throw new TypeError("toleranceSeconds must be a number that is not negative, and now a valid Date.");
  }
  const isRecent = (time) => /^[0-9]{1,15}$/.test(time) && Math.abs(now / 1000 - Number(time)) <= toleranceSeconds;

  const claim = claimOf(Array.isArray(header) ? header.join(",") : (header ?? ""), bytes, isRecent);
  if (!claim) return false;
  const signed = joined(utf8(claim.prefix), bytes);
  for (const one of secrets) {
    const expected = claim.encode(await hmac(claim.keyOf(one), signed));
    if (claim.signatures.some((given) => equalInConstantTime(given, expected))) return true;
  }
  return false;
}

// A claim holds the signatures that came, and how a genuine one is made. There is none for a stale request.
function claimOf(header, body, isRecent) {
  if (typeof header !== "string") return standardClaim(header, isRecent);
  return header.startsWith("sha256=") ? simpleClaim(header, body) : timestampedClaim(header, isRecent);
}

function standardClaim(headers, isRecent) {
  const [id, time, list] = ["id", "timestamp", "signature"].map((name) => headerValue(headers, `webhook-${name}`));
  // With a dot in the id, the border between id, time and body could be moved.
  if (!id || id.includes(".") || !isRecent(time)) return null;
  return { prefix: `${id}.${time}.`, signatures: after("v1,", list.split(" ")), keyOf: standardKey, encode: base64 };
}

function timestampedClaim(header, isRecent) {
  const parts = header.split(",").map((part) => part.trim());
  const times = after("t=", parts);
  if (times.length !== 1 || !isRecent(times[0])) return null;
  return { prefix: `${times[0]}.`, signatures: after("v1=", parts), keyOf: utf8, encode: hex };
}

function simpleClaim(header, body) {
  // The other signatures cover a time or an id followed by the body. Without this check, a recorded one would pass
  // here for ever, with that whole text as the body.
  if (!utf8("{[").includes(body[0])) return null;
  return { prefix: "", signatures: after("sha256=", [header]), keyOf: utf8, encode: hex };
}

function standardKey(secret) {
  const encoded = BASE64_SECRET.exec(secret)?.[1];
  return encoded ? Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0)) : utf8(secret);
}

function headerValue(headers, name) {
  const value =
    typeof headers.get === "function"
      ? headers.get(name)
      : Object.entries(headers).find(([other]) => other.toLowerCase() === name)?.[1];
  return [value ?? ""].flat().join(" ");
}

function after(prefix, parts) {
  return parts.filter((part) => part.startsWith(prefix)).map((part) => part.slice(prefix.length));
}

function bytesOf(body) {
  if (typeof body === "string") return utf8(body);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  // Not instanceof: test runners such as Jest have an ArrayBuffer class of their own.
  if (Object.prototype.toString.call(body) === "[object ArrayBuffer]") return new Uint8Array(body);
  throw new TypeError("The body must be the text or bytes that arrived. Verify it before anything parses it as JSON.");
}

function joined(first, second) {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

async function hmac(keyBytes, content) {
  const key = await crypto.subtle.importKey("raw", keyBytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return new Uint8Array(await crypto.subtle.sign("HMAC", key, content));
}

function equalInConstantTime(given, expected) {
  let difference = given.length ^ expected.length;
  for (let index = 0; index < expected.length; index++) {
    difference |= given.charCodeAt(index) ^ expected.charCodeAt(index);
  }
  return difference === 0;
}
