"use strict";

// Asks the server what the form's filter and template would do. The form itself stays as it is, files and all.

const ENTRIES = ["events", "filter", "template", "language", "livemode", "preview_type"];
const PATIENCE_MS = 10000;

const button = document.getElementById("show-preview");
const preview = document.getElementById("preview");
let latest;

async function ask() {
  const { address, kind, livemode } = button.dataset;
  const entries = new FormData(button.form);
  const body = new URLSearchParams([...entries].filter(([name]) => ENTRIES.includes(name)));
  body.set("kind", kind);
  if (!body.has("livemode")) body.set("livemode", livemode);
  // In a header, because a body with the token counts as a form that may be sent only once.
  const headers = { "X-CSRFToken": entries.get("csrfmiddlewaretoken") };
  const response = await fetch(address, { method: "POST", body, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.redirected || !response.ok) throw new Error(response.statusText);
  return response.text();
}

async function show() {
  const asked = (latest = ask().catch(() => null));
  const html = await asked;
  if (asked !== latest) return;
  const hadFocus = preview.contains(document.activeElement);
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  document.getElementById("no-preview").hidden = html !== null;
  preview.innerHTML = html ?? "";
  if (hadFocus) preview.querySelector("select")?.focus();
  // Whoever has moved on to a later field meanwhile must not have it pushed out of the window.
  const wasPushed = document.activeElement.getBoundingClientRect().top > top;
  if (wasPushed && bottom > 0 && top < innerHeight) document.activeElement.scrollIntoView({ block: "nearest" });
}

button?.addEventListener("click", show);

// A preview that is on the page must not outlive the entries that it was made from.
let pause;
button?.form.addEventListener("input", ({ target }) => {
  if (!latest || !ENTRIES.includes(target.name)) return;
  clearTimeout(pause);
  pause = setTimeout(show, target.matches("textarea") ? 700 : 0);
});
