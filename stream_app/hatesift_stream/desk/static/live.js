// Reloads the parts of a page that are marked as live.
import { all, parse, reveal, veil } from "./page.js";

const USUAL_SECONDS = 3;
let pointedAt = 0;

function replaceParts(html) {
  const fresh = parse(html);
  const focused = document.activeElement;
  const place = all(".entry").indexOf(focused);
  for (const part of all("[data-live]")) part.replaceWith(fresh.getElementById(part.id));
  if (place >= 0) {
    // If a colleague has taken the row, the focus goes to the one that is now in its place.
    const entries = all(".entry");
    const row = document.getElementById(focused.id) ?? entries[Math.min(place, entries.length - 1)];
    row?.focus({ preventScroll: true });
  }
  if (reveal) veil();
}

async function refresh(pause) {
  const mayBeClicked = Date.now() - pointedAt < pause; // Rows must not move from under the pointer.
  if (!document.hidden && !mayBeClicked) {
    const answer = await fetch(location.href).catch(() => null);
    if (answer?.redirected) return location.assign(answer.url);
    const html = answer?.ok && (await answer.text().catch(() => null));
    document.getElementById("offline").hidden = Boolean(html);
    if (html) replaceParts(html);
  }
  setTimeout(refresh, pause, pause);
}

export function keepLive() {
  const [first] = all("[data-live]");
  if (!first) return;
  document.addEventListener("pointermove", ({ target }) => {
    if (target.closest?.(".entries")) pointedAt = Date.now();
  });
  const pause = 1000 * (first.dataset.every ?? USUAL_SECONDS);
  setTimeout(refresh, pause, pause);
}
