// Keys, the live queue and marked words. Every form also works without this file.
"use strict";

const REFRESH_MS = 3000;
const all = (selector) => [...document.querySelectorAll(selector)];
const reveal = document.getElementById("reveal");
let leaving = false;

function veil() {
  for (const text of all(".veiled")) text.setAttribute("aria-hidden", !reveal.checked);
}

// Asked for only once the text is shown, and one at a time: the model has a feed to score.
async function markWords() {
  for (const text of all("[data-words]")) {
    const address = text.dataset.words;
    if (!address) continue;
    delete text.dataset.words;
    const answer = await fetch(address, { redirect: "manual" }).catch(() => null);
    if (!answer?.ok) continue;
    const pieces = (await answer.json()).map(([words, level]) =>
      level ? Object.assign(document.createElement("mark"), { className: `level-${level}`, textContent: words }) : words,
    );
    text.replaceChildren(...pieces);
    const first = text.querySelector("mark");
    if (first) text.scrollTop = first.offsetTop - text.clientHeight / 2;
  }
}

function showOrHide() {
  sessionStorage.setItem("reveal", reveal.checked ? "yes" : "");
  veil();
  if (reveal.checked) markWords();
}

function move(step) {
  const entries = all(".entry");
  entries[Math.max(0, entries.indexOf(document.activeElement) + step)]?.focus();
}

function onKey(event) {
  const { target } = event;
  const key = event.key?.toLowerCase();
  if (key === "enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key === "escape" || (key === "enter" && target.name === "reason")) target.blur();
    return;
  }
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  if (key === "enter" && target.matches("a, button, summary")) return;
  const control = all("[data-key]").find((each) => each.dataset.key === key);
  if (!control || event.repeat) return; // a key that is held down must not judge the next post too
  event.preventDefault();
  if (control.name === "reason") control.focus();
  else control.click();
}

function onSubmit(event) {
  const question = event.submitter?.dataset.confirm;
  if (leaving || (question && !confirm(question))) return event.preventDefault();
  leaving = true;
  setTimeout(() => (leaving = false), 3000); // in case the page never leaves
}

function requireOneText() {
  const boxes = all(".pick input");
  boxes[0].setCustomValidity(boxes.some((box) => box.checked) ? "" : "Tick at least one text.");
}

async function refresh() {
  // Rows do not move from under a pointer that is about to click.
  if (!document.hidden && Date.now() - pointed > REFRESH_MS) {
    const answer = await fetch(location.href).catch(() => null);
    if (answer?.redirected) return location.assign(answer.url);
    const html = answer?.ok && (await answer.text().catch(() => null));
    document.getElementById("offline").hidden = Boolean(html);
    if (html) {
      const fresh = new DOMParser().parseFromString(html, "text/html");
      const focused = document.activeElement.id;
      for (const part of all("[data-live]")) part.replaceWith(fresh.getElementById(part.id));
      if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
      veil();
    }
  }
  setTimeout(refresh, REFRESH_MS);
}

let pointed = 0;
document.addEventListener("pointermove", ({ target }) => target.closest?.(".entries") && (pointed = Date.now()));
document.addEventListener("keydown", onKey);
document.addEventListener("submit", onSubmit);
for (const box of all(".pick input")) box.addEventListener("change", requireOneText);
if (reveal) {
  reveal.checked = Boolean(sessionStorage.getItem("reveal"));
  reveal.addEventListener("change", showOrHide);
  showOrHide();
} else if (!document.querySelector("nav")) {
  sessionStorage.removeItem("reveal"); // whoever signs in next starts with blurred text
}
if (all("[data-live]").length) setTimeout(refresh, REFRESH_MS);
