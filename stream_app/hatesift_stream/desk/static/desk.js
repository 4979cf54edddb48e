// What every page does. Each form also works without scripts.
import { keepLive } from "./live.js";
import { review } from "./review.js";
import { all, keyOf, reveal, veil } from "./page.js";
import { save, tryText } from "./saving.js";

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";
const item = document.getElementById("item") && review();

function moveInQueue(step) {
  const entries = all(".entry");
  entries[Math.max(0, entries.indexOf(document.activeElement) + step)]?.focus();
}

function onKey(event) {
  const { target } = event;
  const key = keyOf(event);
  if (key === "enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches(TYPING)) {
    if (key === "escape" || (key === "enter" && ["reason", "preset"].includes(target.name))) target.blur();
    return;
  }
  if (key === "enter" && target.matches("a, button, summary")) return;
  if (key === "j" || key === "k") return (item?.move ?? moveInQueue)(key === "j" ? 1 : -1);

  const control = item?.rowControl(key) ?? all("[data-key]").find((each) => each.dataset.key === key);
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return; // A key that is held down must not judge the next post too.
  if (item) item.press(control);
  else control.click();
}

function onSubmit(event) {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (form.matches("[data-saves]")) {
    event.preventDefault();
    save(form, submitter);
  } else if (form.matches(".trying")) {
    event.preventDefault();
    tryText(form);
  }
}

document.addEventListener("keydown", onKey);
document.addEventListener("submit", onSubmit);
if (reveal) {
  reveal.checked = Boolean(sessionStorage.getItem("reveal"));
  reveal.addEventListener("change", () => {
    sessionStorage.setItem("reveal", reveal.checked ? "yes" : "");
    veil();
  });
  reveal.dispatchEvent(new Event("change"));
} else if (!document.querySelector("nav")) {
  sessionStorage.removeItem("reveal"); // Whoever signs in next starts with blurred text.
}
keepLive();
