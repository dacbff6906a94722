"use strict";

document.querySelector("#add-call")?.addEventListener("click", () => {
  const total = document.querySelector("#id_calls-TOTAL_FORMS");
  const rows = document.querySelector(".calls tbody");
  rows.insertAdjacentHTML("beforeend", document.querySelector("#new-call").innerHTML.replaceAll("__prefix__", total.value++));
  rows.lastElementChild.querySelector("input").focus();
});

let latestSearch;

// An answer that a later search has overtaken is dropped.
async function suggest(url, text, show) {
  const search = (latestSearch = fetch(`${url}?${new URLSearchParams({ q: text })}`).then((answer) => answer.json()));
  const { places } = await search;
  if (search === latestSearch) show(places);
}

function fillList({ target: { list, value } }) {
  if (!list) return;
  suggest(list.dataset.url, value, (places) => list.replaceChildren(...places.map(({ label }) => new Option("", label))));
}

document.addEventListener("focusin", fillList);
document.addEventListener("input", fillList);
fillList({ target: document.activeElement }); // a field with an error has the focus already

function checkbox({ code, label }) {
  const row = document.createElement("div");
  const box = Object.assign(document.createElement("input"), { type: "checkbox", name: "stops", value: code });
  row.appendChild(document.createElement("label")).append(box, ` ${label}`);
  return row;
}

const stopSearch = document.querySelector("#id_search");
stopSearch?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault()); // it would save
stopSearch?.addEventListener("input", () => {
  const [boxes, status] = ["#id_stops", "#stops-found"].map((id) => document.querySelector(id));
  suggest(status.dataset.url, stopSearch.value, (places) => {
    const ticked = new Map([...boxes.querySelectorAll(":checked")].map((box) => [box.value, box.closest("div")]));
    boxes.replaceChildren(...places.filter(({ code }) => !ticked.has(code)).map(checkbox), ...ticked.values());
    status.textContent = `${status.dataset.text} ${places.length}`;
  });
});

// The server refuses too, but a browser that is still sending may not show its answer.
document.querySelector("[data-max-size]")?.addEventListener("change", ({ target }) => {
  const tooLarge = target.files[0]?.size > Number(target.dataset.maxSize);
  if (tooLarge) target.value = "";
  target.setCustomValidity(tooLarge ? target.dataset.tooLarge : "");
  if (tooLarge) target.reportValidity();
});

async function follow(progress) {
  try {
    const { status, percent } = await (await fetch(progress.dataset.url)).json();
    if (status !== progress.dataset.status) location.reload();
    progress.value = percent;
  } finally {
    setTimeout(follow, 1000, progress);
  }
}

document.querySelectorAll("progress[data-url]").forEach(follow);
