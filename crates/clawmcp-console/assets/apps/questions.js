// What the host asks the user. The cards stand outside the sandbox, where no App can draw or click.
import { fill, h } from "../dom.js";
import { showBlock, size } from "../blocks.js";
import { formCard } from "./form.js";

/** @import { Link } from "./link.js" */
/** @typedef {(answer: unknown) => void} Answer */
/** @typedef {{title: string, body: import("../dom.js").Child[], buttons: HTMLElement[]}} Card */
/** @typedef {(details: any, answer: Answer, asker: {link: Link, viewId: string, signal: AbortSignal}) => Card} Drawer */

/** An App could otherwise raise a question right under a click that was meant for something else. */
const ARMING_MS = 400;
const APPROVALS = { "allow-once": "Allow once", "allow-always": "Allow while this App is open", deny: "Deny" };

/** @type {Record<string, Drawer>} */
const CARDS = {
  form: formCard,
  approval: ({ tool, title, arguments: input, choices }, answer) => ({
    title: `Run ${title}?`,
    body: [
      title !== tool && h("code", {}, tool),
      JSON.stringify(input) !== "{}" && h("pre", { class: "code" }, JSON.stringify(input, null, 2)),
    ],
    buttons: choices.map((/** @type {keyof typeof APPROVALS} */ choice) =>
      button(APPROVALS[choice], () => answer(choice), choice === "allow-once"),
    ),
  }),
  link: ({ url, message }, answer) => ({
    title: `Open ${new URL(url).host}?`,
    body: [typeof message === "string" && h("p", {}, message), h("pre", { class: "code" }, url)],
    buttons: yesOrNo("Open link", answer, () => open(url, "_blank", "noopener,noreferrer")),
  }),
  download: ({ files }, answer) => ({
    title: files.length === 1 ? "Download this file?" : "Download these files?",
    body: [
      h(
        "ul",
        {},
        files.map((/** @type {any} */ file) => h("li", {}, h("code", {}, file.name), ` (${size(file.size)})`)),
      ),
    ],
    buttons: yesOrNo("Download", answer, () => files.forEach(download)),
  }),
  file: ({ path }, answer) => ({
    title: "Open this file?",
    body: [h("pre", { class: "code" }, path)],
    buttons: yesOrNo("Open file", answer),
  }),
  message: ({ conversation, isNew, text, attachments }, answer) => ({
    title: "Send this message?",
    body: [
      h("p", {}, "To ", isNew ? "a new conversation" : h("code", {}, conversation), ", in your name:"),
      text !== "" && h("pre", { class: "code" }, text),
      attachments.length > 0 && h("small", {}, "With these attachments:"),
      ...attachments.map(showBlock),
    ],
    buttons: yesOrNo("Send", answer),
  }),
};

/**
 * @param {Link} link
 * @param {HTMLElement} parent
 */
export function showQuestions(link, parent) {
  link.on("ask", ({ id, kind, view, details }) => {
    const settled = new AbortController();
    const { signal } = settled;
    link.on("settled", (question) => question.id === id && settled.abort(), signal);
    link.on("disconnected", () => settled.abort(), signal);
    const { title, body, buttons } = CARDS[kind](details, (answer) => link.tell("answer", { id, answer }), {
      link,
      viewId: view.id,
      signal,
    });
    const asker = view.title ? `${view.title}, an App of ${view.server}` : view.server;
    const actions = h("fieldset", { class: "actions end", disabled: true }, buttons);
    setTimeout(() => (actions.disabled = false), ARMING_MS);
    parent.append(
      h(
        "section",
        { class: "panel stack question", "data-id": id, "data-kind": kind, role: "group", "aria-label": title },
        h("div", {}, h("small", {}, asker), h("h2", {}, title)),
        h("div", { class: "stack question-body" }, body),
        actions,
      ),
    );
  });
  link.on("settled", ({ id }) => parent.querySelector(`[data-id="${id}"]`)?.remove());
  link.on("disconnected", () => fill(parent));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {boolean} isPrimary
 */
function button(label, onclick, isPrimary = false) {
  return h("button", { type: "button", class: isPrimary ? "primary" : undefined, onclick }, label);
}

/**
 * @param {string} label
 * @param {Answer} answer
 * @param {() => void} act Runs within the click, as browsers demand of a new tab or a download.
 */
function yesOrNo(label, answer, act = () => {}) {
  const agree = () => {
    act();
    answer(true);
  };
  return [button("Cancel", () => answer(false)), button(label, agree, true)];
}

/** @param {{name: string, base64: string}} file */
function download({ name, base64 }) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  // With a type that a browser can show, the blob could run as a page of this origin.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
