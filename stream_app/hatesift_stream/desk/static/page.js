// Small helpers that the other scripts share.
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const reveal = document.getElementById("reveal");

export function veil() {
  for (const text of all(".veiled")) text.setAttribute("aria-hidden", !reveal.checked);
}

export function say(box, ...message) {
  box.replaceChildren(...message);
  box.hidden = !message[0];
}

// On a layout without Latin letters, a key is known by its place on the keyboard.
export function keyOf(event) {
  const typed = event.key?.toLowerCase() ?? "";
  const isForeign = /^[^\x00-\x7f]+$/.test(typed) && event.code.startsWith("Key");
  const key = isForeign ? event.code.slice(3).toLowerCase() : typed;
  return event.shiftKey && /^[a-z]$/.test(key) ? `shift+${key}` : key;
}

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}
