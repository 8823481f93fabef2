// How messages and tool calls look.
import { h, messageOf, notice } from "../../dom.js";
import { showBlock } from "../../blocks.js";
import { button } from "../cards.js";
import { when } from "../view-notices.js";

/** @import { FailureEntry, Markdown, Message, ToolEntry } from "../messages.js" */
/**
 * @typedef {object} Means
 * @property {(message: string, index: number) => Promise<{mimeType: string, data: string}>} image
 * @property {(text: string) => void} reuse Puts text in the message box.
 */

const MARKS = { queued: "Waits for the agent", dropped: "Stopped before the agent read it", stopped: "Stopped" };

/**
 * @param {Markdown[]} nodes The console has chosen their tags and attributes.
 * @returns {(HTMLElement | string)[]}
 */
export function showMarkdown(nodes) {
  return nodes.map((node) => (typeof node === "string" ? node : h(node[0], node[1], showMarkdown(node[2]))));
}

/**
 * @param {Message | ToolEntry | FailureEntry} entry
 * @param {Means} means
 */
export function showEntry(entry, means) {
  if (entry.kind === "failure") return notice("bad", `The agent could not answer: ${entry.reason}`);
  if (entry.kind !== "tool") return showMessage(entry, means);
  const { name, failure } = entry;
  return h(
    "small",
    { class: "chat-tool" },
    "Called ",
    h("code", {}, name),
    failure !== null && [
      " ",
      h("span", { class: "badge bad" }, "failed"),
      h("span", { class: "chat-reason" }, failure),
    ],
  );
}

/**
 * @param {Message} message
 * @param {Means} means
 */
function showMessage({ kind, id, content, at, sender, isFromApp, attachments, images, mark }, means) {
  const chips = attachments.map((label) => h("li", { class: "chip" }, h("span", {}, label)));
  const text = h("p", {}, kind === "user" && showMarkdown(content));
  const facts = [isFromApp && "Written by an App", at && when(at)].filter(Boolean).join(" · ");
  const media = [
    chips.length > 0 && h("ul", { class: "chips", "aria-label": "Attached" }, chips),
    ...images.map((name, index) => showImage(name, () => means.image(id ?? "", index))),
  ];
  // In the message box, an App's text would count as the user's own.
  const canReuse = mark === "dropped" && !sender && !isFromApp && content.length > 0;
  return h(
    "div",
    { class: kind === "agent" ? "chat-agent" : sender ? "chat-user chat-other" : "chat-user" },
    kind === "agent"
      ? [h("span", { class: "visually-hidden" }, "Agent: "), ...showMarkdown(content), ...media]
      : [sender && h("strong", { class: "chat-sender" }, sender), ...media, content.length > 0 && text],
    h(
      "small",
      { class: "chat-facts" },
      facts,
      mark && h("span", { class: mark === "queued" ? "badge" : "badge warn" }, MARKS[mark]),
      canReuse && button("Use again", () => means.reuse(text.textContent ?? ""), "quiet"),
    ),
  );
}

/**
 * Fetches it when it comes into sight.
 * @param {string} name
 * @param {() => ReturnType<Means["image"]>} load
 */
function showImage(name, load) {
  const element = h("div", { class: "chat-image" }, h("small", { class: "loading" }, name));
  const sight = new IntersectionObserver(async (changes) => {
    if (!changes.some(({ isIntersecting }) => isIntersecting)) return;
    sight.disconnect();
    try {
      const shown = showBlock({ type: "image", ...(await load()) });
      if (shown instanceof HTMLImageElement) shown.alt = name;
      element.replaceChildren(shown);
    } catch (error) {
      const retry = button("Try again", () => sight.observe(element), "quiet");
      element.replaceChildren(h("small", {}, `${name} cannot be shown: ${messageOf(error)}`), retry);
    }
  });
  sight.observe(element);
  return element;
}
