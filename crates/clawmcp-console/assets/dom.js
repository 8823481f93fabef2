// Builds elements. Strings only ever become text, and the pages' policy forbids `innerHTML`.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {"info" | "good" | "warn" | "bad"} Tone */

const TOAST_MS = 4000;

/**
 * An attribute that is a function listens (`onclick`); one that is `true` is present; one that is
 * `false` or nullish is absent. Children that are `false` or nullish are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} attributes
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter((child) => child instanceof Node || typeof child === "string"));
  return parent;
}

/** @param {string} id An element that the template has. */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * A message, with what stands between backticks set as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * A name that a server has chosen, with an escape for each character that is invisible or moves others.
 * @param {string} name
 */
export function visible(name) {
  const escaped = (/** @type {string} */ hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`;
  return name.replace(/(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu, escaped);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Lines after the first, such as what a server printed, are set apart.
 * @param {Tone} tone
 * @param {string} text
 * @param {...(Child | Child[])} more
 */
export function notice(tone, text, ...more) {
  const [first, ...rest] = text.split("\n");
  return h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    h("p", {}, prose(first)),
    rest.length > 0 && h("pre", { class: "code", tabindex: 0 }, rest.join("\n")),
    ...more,
  );
}

/**
 * Says briefly that something has happened.
 * @param {string} text
 */
export function toast(text) {
  const element = byId("toasts").appendChild(h("div", { class: "toast" }, text));
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * Shows a modal dialog, which leaves the page when it closes.
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function dialog(title, ...children) {
  const element = h("dialog", { "aria-label": title });
  element.addEventListener("close", () => element.remove());
  const close = h(
    "button",
    { type: "button", class: "quiet", "aria-label": "Close", onclick: () => element.close() },
    "✕",
  );
  document.body.append(
    fill(element, h("header", {}, h("h2", {}, title), close), h("div", { class: "stack" }, ...children)),
  );
  element.showModal();
  return element;
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {string} text
 * @param {string} action The label of the button that goes ahead.
 * @returns {Promise<boolean>}
 */
export function confirmed(title, text, action) {
  const element = dialog(
    title,
    h("p", {}, prose(text)),
    h(
      "div",
      { class: "actions end" },
      h("button", { type: "button", autofocus: true, onclick: () => element.close() }, "Cancel"),
      h("button", { type: "button", class: "danger", onclick: () => element.close("yes") }, action),
    ),
  );
  return new Promise((resolve) => element.addEventListener("close", () => resolve(element.returnValue === "yes")));
}

/**
 * Shows a spinner on a button while `work` runs, and ignores more presses. Unlike `disabled`, this
 * keeps the keyboard's focus.
 * @param {Element} button
 * @param {() => Promise<unknown>} work
 */
export async function busy(button, work) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    await work();
  } finally {
    button.ariaBusy = null;
  }
}

/**
 * A signal that ends a dialog's requests when it closes.
 * @param {HTMLDialogElement} element
 */
export function closing(element) {
  const controller = new AbortController();
  element.addEventListener("close", () => controller.abort());
  return controller.signal;
}

/**
 * "1 tool", "2 tools".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.replace(/^./, (first) => first.toUpperCase());
}

/**
 * Lets Enter submit the form while a textarea holds one line. Shift+Enter begins a second.
 * @param {HTMLTextAreaElement} area
 */
export function submitsOnEnter(area) {
  area.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || area.value.includes("\n")) return;
    event.preventDefault();
    if (!event.repeat) area.form?.requestSubmit();
  });
  return area;
}

/**
 * A control under its label.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export function labelled(label, control, help = "") {
  control.ariaLabel = label;
  return h("label", { class: "field" }, h("span", {}, label), control, h("small", {}, help ? prose(help) : []));
}
