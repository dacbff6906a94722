"use strict";

document.querySelector("#add-call")?.addEventListener("click", () => {
  const total = document.querySelector("#id_calls-TOTAL_FORMS");
  const rows = document.querySelector(".calls tbody");
  rows.insertAdjacentHTML("beforeend", document.querySelector("#new-call").innerHTML.replaceAll("__prefix__", total.value++));
  rows.lastElementChild.querySelector("input").focus();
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
