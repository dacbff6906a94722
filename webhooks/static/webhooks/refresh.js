"use strict";

// While an element has `data-refresh` (an address, or empty for this page), the element whose id is in its
// `data-target` is kept up to date.

const EVERY_MS = 1000;
const PATIENCE_MS = 10000;
const FOCUSABLE = "a, button, summary, [tabindex]";

const isPaused = () => document.querySelector("#pause:checked");

function replaceKeepingFocus(shown, fresh) {
  const focused = [...shown.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  shown.replaceChildren(...fresh.childNodes);
  labelCells(); // of tenants/admin.js
  shown.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

async function refresh({ refresh: address, target }) {
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.redirected || [403, 404].includes(response.status)) return location.reload(); // signed out, or gone
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(target);
  const shown = document.getElementById(target);
  if (!fresh || isPaused()) return;
  if (fresh.textContent !== shown.textContent) replaceKeepingFocus(shown, fresh);
}

async function tick() {
  const source = document.querySelector("[data-refresh]");
  if (!source) return;
  if (!document.hidden && !isPaused()) {
    const answered = await refresh(source.dataset).then(() => true, () => false);
    for (const note of document.querySelectorAll("[data-when-unanswered]")) note.hidden = answered;
  }
  setTimeout(tick, EVERY_MS);
}

setTimeout(tick, EVERY_MS / 2);
