// An open item: its rows and their keys, the marked words, and the watch for what changes meanwhile.
import { all, reveal, say } from "./page.js";
import { post, signInLink } from "./saving.js";

const WATCH_MS = 4000;
const IDLE_MS = 5 * 60000; // After this, the page stops renewing its hold.
const READING_MS = 600; // A verdict that comes sooner after its text is a second press of the last key.

export function review() {
  const item = document.getElementById("item");
  const form = item.querySelector("form");
  const failure = form.querySelector(".failure");
  const rows = () => all(".row:not(.gone)");
  let current = rows()[0];
  let readableSince = Date.now();
  let activeAt = Date.now();

  function choose(row) {
    current?.classList.remove("current");
    current = row;
    current?.classList.add("current");
  }

  function move(step) {
    const next = rows()[rows().indexOf(current) + step];
    if (!next) return;
    choose(next);
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest" });
    markWords();
  }

  function rowControl(key) {
    return current && all("[data-row-key]", current).find((each) => each.dataset.rowKey === key);
  }

  const isLabel = (control) => control.matches("[data-verdict], [data-rest], [type=radio]");

  function press(control) {
    if (control.name === "reason") return control.focus();
    if (isLabel(control) && reveal.checked && Date.now() - readableSince < READING_MS) return;
    const wasReadable = reveal.checked;
    control.click();
    if (control.type === "radio" && wasReadable) move(1);
  }

  // No verdict is given on a text that cannot be read. The first try shows the text instead.
  function refuseUnread(event) {
    const control = event.target.closest("button, input");
    if (!control || !isLabel(control)) return;
    if (!reveal.checked) {
      event.preventDefault();
      reveal.click();
      say(failure, "The text was blurred, so nothing was chosen. Read it, and then choose.");
    } else if (event.detail > 1 && control.matches("[data-verdict]")) {
      event.preventDefault(); // The second half of a double click was meant for the page before.
    } else if (control.dataset.rest) {
      chooseForRest(control.dataset.rest);
    }
  }

  function chooseForRest(label) {
    for (const row of rows()) {
      if (row.querySelector("[type=radio][value='']").checked) row.querySelector(`[value=${label}]`).checked = true;
    }
    count();
  }

  function count() {
    const chosen = all("[type=radio]:checked:not([value=''])", form).length;
    document.getElementById("chosen")?.replaceChildren(`${chosen} of ${rows().length}`);
  }

  // These are asked for only once the text is shown, and one post at a time: the model has a feed to score.
  async function markWords() {
    const text = current?.querySelector("[data-words]");
    if (!text || !reveal.checked) return;
    const address = text.dataset.words;
    delete text.dataset.words;
    const answer = await fetch(address, { redirect: "manual" }).catch(() => null);
    if (!answer?.ok) return;
    const pieces = (await answer.json()).map(([words, level]) =>
      level ? Object.assign(document.createElement("mark"), { className: `level-${level}`, textContent: words }) : words,
    );
    text.replaceChildren(...pieces);
  }

  function notice(row, { change, message }) {
    say(row.querySelector(".change"), message);
    if (change === "edited unseen" || row.matches(".gone")) return;
    row.classList.add("gone");
    row.querySelector(".content").remove();
    if (row === current) choose(null); // The next key must not land on another post.
    for (const button of all("[data-verdict]")) button.disabled = !rows().length;
    count();
  }

  async function watch() {
    const fields = new URLSearchParams(all("[name=post]", form).map((field) => ["post", field.value]));
    if (Date.now() - activeAt < IDLE_MS) fields.set("active", "yes");
    const answer = await post(item.dataset.watch, fields);
    const lost = document.getElementById("lost");
    if (answer.status === 401) return say(lost, answer.message, ...signInLink());
    if (answer.status !== 200) return say(lost, "The desk does not answer, so this page may be out of date.");
    const onward = Object.assign(document.createElement("a"), { href: document.querySelector("nav a").href });
    onward.textContent = "Back to the queue";
    say(lost, answer.problem, " ", onward);
    if (!answer.problem && fields.has("active")) document.querySelector(".unheld")?.remove();
    for (const [event, change] of Object.entries(answer.posts)) {
      const row = document.getElementById(`post-${event}`);
      if (row) notice(row, change);
    }
  }

  async function keepWatching() {
    if (!document.hidden) await watch();
    setTimeout(keepWatching, WATCH_MS);
  }

  for (const buttons of all(".rest")) buttons.hidden = false;
  for (const row of rows()) row.addEventListener("pointerdown", () => row.matches(".gone") || choose(row));
  for (const kind of ["keydown", "pointerdown", "scroll"]) addEventListener(kind, () => (activeAt = Date.now()));
  form.addEventListener("click", refuseUnread);
  form.addEventListener("change", count);
  form.addEventListener("refused", watch);
  document.addEventListener("visibilitychange", () => document.hidden || watch());
  reveal.addEventListener("change", () => {
    readableSince = Date.now();
    markWords();
  });
  choose(current);
  count();
  keepWatching();
  return { move, press, rowControl };
}
