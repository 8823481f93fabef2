// What has been typed and not yet sent. It may hold secrets, so the console keeps it in memory, and the browser stores nothing.
import { api, apiOnLeaving } from "../api.js";

const STORE_AFTER_MS = 300;

/** @type {Map<string, unknown>} */
const unstored = new Map();
/** One request at a time, so that the last text wins. */
let storing = Promise.resolve();
let timer = 0;

/**
 * The drafts by their names, the oldest first.
 * @returns {Promise<Record<string, any>>}
 */
export async function allDrafts() {
  const { drafts } = await api("GET", "/api/drafts").catch(() => ({ drafts: {} }));
  return { ...drafts, ...Object.fromEntries(unstored) };
}

/**
 * @param {string} name
 * @param {unknown} draft `null` discards it.
 */
export function keepDraft(name, draft) {
  unstored.set(name, draft);
  clearTimeout(timer);
  timer = setTimeout(() => (storing = storing.then(store)), draft === null ? 0 : STORE_AFTER_MS);
}

async function store() {
  for (const [name, draft] of [...unstored]) {
    try {
      await api("PUT", "/api/drafts", { name, draft });
      if (unstored.get(name) === draft) unstored.delete(name);
    } catch {
      // It stays unstored, so leaving the page asks first.
    }
  }
}

/**
 * Keeps what is in a form's fields, and puts back what was kept. Gives the function that discards it.
 * @param {HTMLFormElement} form
 * @param {string} name
 */
export function keepFields(form, name) {
  const fields = () => /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("input, select, textarea")]);
  const property = (/** @type {HTMLInputElement} */ field) => (field.type === "checkbox" ? "checked" : "value");
  let isTouched = false;
  form.addEventListener("input", () => {
    isTouched = true;
    keepDraft(
      name,
      fields().map((field) => field[property(field)]),
    );
  });
  allDrafts().then((drafts) => {
    /** @type {(string | boolean)[]} */
    const values = (!isTouched && drafts[name]) || [];
    for (const [index, value] of values.entries()) {
      // One field's value may decide which others there are.
      const field = fields()[index];
      if (!field || field[property(field)] === value) continue;
      Reflect.set(field, property(field), value);
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
  });
  return () => keepDraft(name, null);
}

addEventListener("beforeunload", (event) => {
  for (const [name, draft] of unstored) {
    apiOnLeaving("PUT", "/api/drafts", { name, draft });
    if (draft !== null) event.preventDefault();
  }
});
