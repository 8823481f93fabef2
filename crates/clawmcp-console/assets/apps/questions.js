// What the host asks the user. The cards stand outside the sandbox, where no App can draw or click.
import { h } from "../dom.js";
import { showBlock, size } from "../blocks.js";
import { button, showCard } from "./cards.js";
import { formCard } from "./form.js";

/** @import { Card } from "./cards.js" */
/** @import { Link } from "./link.js" */
/** @import { Answer, Download, Question } from "./messages.js" */
/** @typedef {(answer: Answer, act?: () => void) => void} Reply `act` runs within the click, as a new tab or a download must. */

const APPROVALS = { "allow-once": "Allow once", "allow-always": "Allow while this App is open", deny: "Deny" };

/**
 * @param {Link} link
 * @param {HTMLElement} parent
 */
export function showQuestions(link, parent) {
  link.on("ask", (asked) => {
    const { id, asker } = asked;
    const settled = new AbortController();
    const { signal } = settled;
    link.on("settled", (question) => question.id === id && settled.abort("settled"), signal);
    link.on("restarted", () => settled.abort(), signal);
    /** @type {Reply} */
    const reply = (answer, act) => {
      if (signal.aborted) return;
      const problem = link.tell("answer", { id, answer });
      if (problem) return void card.append(h("small", { role: "alert" }, problem));
      act?.();
      settled.abort("settled");
    };
    const card = showCard(
      asked.kind,
      asker.title ? `${asker.title}, an App of ${asker.server}` : asker.server,
      asked.kind === "form" ? formCard(asked.details, reply, { link, id, asker, signal }) : cardOf(asked, reply),
    );
    parent.append(card);

    // Where the user may be typing, the focus stays.
    const before = document.activeElement;
    if (!before?.closest("iframe, input, textarea, select, .question, dialog")) card.focus({ preventScroll: true });
    signal.addEventListener("abort", () => {
      const hadFocus = card.contains(document.activeElement);
      card.remove();
      if (hadFocus && before instanceof HTMLElement) before.focus({ preventScroll: true });
    });
  });
}

/**
 * @param {Exclude<Question, {kind: "form"}>} question
 * @param {Reply} reply
 * @returns {Card}
 */
function cardOf({ kind, details }, reply) {
  const code = (/** @type {string} */ text) => h("pre", { class: "code" }, text);
  /** @type {(label: string, act?: () => void) => HTMLElement[]} */
  const yesOrNo = (label, act) => [
    button("Cancel", () => reply(false)),
    button(label, () => reply(true, act), "primary"),
  ];
  switch (kind) {
    case "approval": {
      const input = JSON.stringify(details.arguments, null, 2);
      return {
        title: `Run ${details.title}?`,
        body: [details.title !== details.tool && h("code", {}, details.tool), input !== "{}" && code(input)],
        buttons: details.choices.map((choice) =>
          button(APPROVALS[choice], () => reply(choice), choice === "allow-once" ? "primary" : undefined),
        ),
      };
    }
    case "link":
      return {
        title: `Open ${new URL(details.url).host}?`,
        body: [details.message && h("p", {}, details.message), code(details.url)],
        buttons: yesOrNo("Open link", () => open(details.url, "_blank", "noopener,noreferrer")),
      };
    case "download": {
      const rows = details.files.map((file) => h("li", {}, h("code", {}, file.name), ` (${size(file.size)})`));
      return {
        title: rows.length === 1 ? "Download this file?" : "Download these files?",
        body: [h("ul", {}, rows)],
        buttons: yesOrNo("Download", () => details.files.forEach(download)),
      };
    }
    case "file":
      return { title: "Open this file?", body: [code(details.path)], buttons: yesOrNo("Open file") };
    case "message":
      return {
        title: "Send this message?",
        body: [
          h(
            "p",
            {},
            "To ",
            details.isNew ? "a new conversation" : h("code", {}, details.conversation),
            ", in your name:",
          ),
          details.text !== "" && code(details.text),
          details.attachments.length > 0 && h("small", {}, "With these attachments:"),
          ...details.attachments.map(showBlock),
        ],
        buttons: yesOrNo("Send"),
      };
  }
}

/** @param {Download} file */
function download({ name, base64 }) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  // With a type that a browser can show, the blob could run as a page of this origin.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
