// Forms are sent from here, so that a failure is told on the page and nothing that was typed is lost.
import { all, parse, say } from "./page.js";

const TIMEOUT_MS = 60000;
const NO_ANSWER = "The desk does not answer, so this may not have been saved. Try again when you are back online.";
let isSaving = false;

// Gives the answer's status beside its fields. The status is 0 if the desk does not answer.
async function ask(address, options = {}) {
  try {
    const headers = { accept: "application/json" };
    const answer = await fetch(address, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: answer.status, ...(await answer.json()) };
  } catch {
    return { status: 0, message: NO_ANSWER };
  }
}

export async function post(address, fields) {
  const send = () => {
    fields.set("csrf", document.querySelector("[name=csrf]").value);
    return ask(address, { method: "POST", body: fields });
  };
  const answer = await send();
  if (answer.status !== 403) return answer;
  // The moderator may have signed in again in another tab, and a new session has a new token for forms.
  const session = await ask("/desk/session");
  if (!session.csrf) return session;
  for (const field of all("[name=csrf]")) field.value = session.csrf;
  return send();
}

export function signInLink() {
  const link = { href: "/desk/sign-in", target: "_blank", textContent: "Sign in in a new tab" };
  return [" ", Object.assign(document.createElement("a"), link), ", and then try again here."];
}

export async function save(form, submitter) {
  if (isSaving) return;
  isSaving = true;
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const answer = await post(address, new URLSearchParams(new FormData(form, submitter)));
  if (answer.go) return location.assign(answer.go);
  isSaving = false;
  const message = answer.status ? `Not saved. ${answer.message}` : answer.message;
  say(form.querySelector(".failure"), message, ...(answer.status === 401 ? signInLink() : []));
  form.dispatchEvent(new Event("refused"));
}

// The result takes its place on the page, so the Back button never meets a sent form.
export async function tryText(form) {
  const body = new URLSearchParams(new FormData(form));
  const html = await fetch(form.action, { method: "POST", body }).then((answer) => answer.text(), () => "");
  const page = parse(html);
  const result = document.getElementById("result");
  if (page.getElementById("result")) return result.replaceChildren(...page.getElementById("result").childNodes);
  const message = page.querySelector("[role=alert]")?.textContent ?? "The text was not scored. Reload and try again.";
  result.replaceChildren(Object.assign(document.createElement("p"), { className: "problem", textContent: message }));
}

addEventListener("pageshow", () => (isSaving = false));
