// Calls to the service, and asking for a key when it wants one.

import { find } from "./dom.js";

const KEY = "reviewstream-key";
const TIMEOUT_MS = 20000;
const KEY_NOTE =
  "A read key looks, a write key also sends reviews, and the admin key also moderates and steers. It is kept until this tab closes.";
const REFUSED_NOTE = "That key was not accepted. Try another.";
const dialog = find("#key");

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 where nothing answered
  }
}

// A list repeats its name, and an empty value is left out.
export const parametersOf = (query) =>
  new URLSearchParams(
    Object.entries(query).flatMap(([name, values]) =>
      [values].flat().flatMap((value) => (value ? [[name, value]] : [])),
    ),
  );

export async function call(path, query = {}, body = undefined, options = {}) {
  const { key = sessionStorage.getItem(KEY), method = body ? "POST" : "GET" } = options;
  let response, answer;
  try {
    response = await fetch(`v1/${path}?${parametersOf(query)}`, {
      method,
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
  const held = sessionStorage.getItem(KEY);
  find("#key-note").textContent = refused && held ? REFUSED_NOTE : KEY_NOTE;
  find("#forget-key").hidden = !held;
  find("#change-key").hidden = false;
  if (!dialog.open) dialog.showModal();
}

export function whenKeyIsGiven(listener) {
  const form = dialog.querySelector("form");
  find("#change-key").hidden = !sessionStorage.getItem(KEY);
  find("#change-key").addEventListener("click", () => askForKey(false));
  find("#cancel-key").addEventListener("click", () => dialog.close());
  find("#forget-key").addEventListener("click", () => {
    sessionStorage.removeItem(KEY);
    location.reload(); // so that nothing which the key gave stays on the screen
  });
  dialog.addEventListener("close", () => form.reset());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const key = form.elements.key.value.trim();
    try {
      await call("aspects", {}, undefined, { key }); // it answers even while a back end is down
    } catch ({ status, message }) {
      find("#key-note").textContent =
        status === 401 ? REFUSED_NOTE : `The key cannot be checked: ${message}.`;
      return form.elements.key.select();
    }
    sessionStorage.setItem(KEY, key);
    dialog.close();
    listener();
  });
}
