// Calls to the service, and asking for a key when it wants one.

import { find } from "./dom.js";

const KEY = "reviewstream-key";
const TIMEOUT_MS = 20000;
const dialog = find("#key");

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 where nothing answered
  }
}

export async function call(path, query = {}, body = undefined) {
  const key = sessionStorage.getItem(KEY);
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  let response, answer;
  try {
    response = await fetch(`v1/${path}?${given}`, {
      method: body ? "POST" : "GET",
      headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    answer = await response.json();
  } catch {
    throw new Failure(0, "the service does not answer");
  }
  if (!response.ok) throw new Failure(response.status, answer.detail);
  return answer;
}

export function askForKey(refused) {
  find("#key-note").textContent =
    refused && sessionStorage.getItem(KEY)
      ? "That key was not accepted. Try another."
      : "A read key shows everything, and a write key sends reviews too. It is kept until this tab closes.";
  find("#change-key").hidden = false;
  if (!dialog.open) dialog.showModal();
}

export function whenKeyIsGiven(listener) {
  find("#change-key").hidden = !sessionStorage.getItem(KEY);
  find("#change-key").addEventListener("click", () => askForKey(false));
  dialog.addEventListener("submit", ({ target: form }) => {
    sessionStorage.setItem(KEY, form.elements.key.value.trim());
    form.reset();
    listener();
  });
}
