"use strict";

async function copy(button) {
  const source = button.previousElementSibling;
  getSelection().selectAllChildren(source); // without https there is no clipboard, and Ctrl+C remains
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.dataset.label ??= button.textContent;
  button.textContent = button.dataset.copy;
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

function closeDropdowns(except) {
  for (const open of document.querySelectorAll(".dropdown[open]")) open.open = open.contains(except);
}

document.addEventListener("click", ({ target }) => {
  closeDropdowns(target);
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-print]")) print();
  if (target.matches(".menu-toggle")) target.ariaExpanded = target.ariaExpanded !== "true";
  if (target.matches("#action-toggle, [name=select_across]:checked")) {
    for (const box of document.querySelectorAll(".action-select")) box.checked = target.checked;
  }
  if (target.matches(".action-select, #action-toggle") && !target.checked && target.form.select_across) {
    target.form.select_across.checked = false;
  }
});

document.addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab") closeDropdowns(target);
  if (key === "Escape") {
    target.closest(".dropdown")?.querySelector("summary").focus();
    closeDropdowns(null);
  }
});

// A reload then asks for the next page instead of sending the form again.
const onward = document.querySelector("#secret")?.closest(".card").querySelector("a.primary");
if (onward) history.replaceState(null, "", onward.href);

// A browser may keep even a no-store page in memory for its back button.
addEventListener("pagehide", () => document.querySelector("#secret")?.closest(".card").remove());

document.querySelector("[aria-invalid=true]")?.focus();

function labelCells() {
  for (const cell of document.querySelectorAll(".rows td")) {
    const label = cell.closest("table").rows[0].cells[cell.cellIndex].textContent.trim();
    if (label) cell.dataset.label = label; // shown where the screen is too narrow for columns
  }
}

labelCells();
