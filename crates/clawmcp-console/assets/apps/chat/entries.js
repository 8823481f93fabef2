// How messages and tool calls look.
import { h } from "../../dom.js";

/** @typedef {string | [keyof HTMLElementTagNameMap, Record<string, string | number>, Markdown[]]} Markdown */

/**
 * @param {Markdown[]} nodes The console has chosen their tags and attributes.
 * @returns {(HTMLElement | string)[]}
 */
export function showMarkdown(nodes) {
  return nodes.map((node) => (typeof node === "string" ? node : h(node[0], node[1], showMarkdown(node[2]))));
}

/** @param {any} entry Any but a view. */
export function showEntry(entry) {
  if (entry.kind === "agent")
    return h(
      "div",
      { class: "chat-agent" },
      h("span", { class: "visually-hidden" }, "Agent: "),
      showMarkdown(entry.content),
    );
  if (entry.kind === "tool") {
    return h(
      "small",
      { class: "chat-tool" },
      "Called ",
      h("code", {}, entry.name),
      " ",
      entry.hasFailed && h("span", { class: "badge bad" }, "failed"),
    );
  }
  return h(
    "div",
    { class: "chat-user" },
    entry.isFromApp && h("small", {}, "Written by an App"),
    entry.attachments.length > 0 &&
      h(
        "ul",
        { class: "chips", "aria-label": "Attached" },
        entry.attachments.map((/** @type {string} */ label) => h("li", { class: "chip" }, h("span", {}, label))),
      ),
    entry.text !== "" && h("p", {}, entry.text),
  );
}
