// The views that the Gateway's agent made in one conversation.
import { fill, h } from "../../dom.js";
import { showView } from "../view.js";

/** @import { Link } from "../link.js" */
/** @typedef {{id: string, view: string, server: string, tool: string}} Entry */
/** @typedef {{entry: Entry, element: HTMLElement, shown?: ReturnType<typeof showView>}} Slot */

/** Each open view is a running page, and one that has lapsed makes the Gateway start its server. */
const OPEN_AT_FIRST = 2;
const MAX_OPEN = 6;

/**
 * @param {Link} link
 * @param {string} conversation
 * @param {AbortSignal} signal Closes them all.
 */
export function gatewayViews(link, conversation, signal) {
  const slots = /** @type {Map<string, Slot>} */ (new Map());
  /** In the order of their opening. */
  const opened = /** @type {Set<Slot>} */ (new Set());

  /** @param {Slot} slot */
  function open(slot) {
    const { id, view, server, tool } = slot.entry;
    slot.shown = showView(link, id, fill(slot.element), {
      close: () => close(slot),
      prepare: () => link.request("chat.view", { conversation, view }),
    });
    slot.shown.update({ id, server, tool, title: tool, state: "finished", opener: "gateway" });
    opened.add(slot);
    if (opened.size > MAX_OPEN) close([...opened][0]);
  }

  /** @param {Slot} slot */
  async function close(slot) {
    const { shown, entry } = slot;
    slot.shown = undefined;
    opened.delete(slot);
    await shown?.remove();
    fill(
      slot.element,
      h(
        "div",
        { class: "chat-closed-view" },
        h("div", {}, h("strong", {}, entry.tool), h("small", {}, `${entry.server} · Runs on the Gateway`)),
        h("button", { type: "button", onclick: () => open(slot) }, "Open App"),
      ),
    );
  }

  link.on("chat.online", () => opened.forEach(({ shown }) => shown?.check()), signal);
  link.on("chat.lapsed", ({ id }) => slots.get(id)?.shown?.check(), signal);
  signal.addEventListener("abort", () => opened.forEach(close));

  return {
    /**
     * The element of each view, by its id.
     * @param {Entry[]} entries
     */
    update(entries) {
      for (const [id, slot] of slots) {
        if (entries.some((entry) => entry.id === id)) continue;
        slots.delete(id);
        close(slot);
      }
      for (const [index, entry] of entries.entries()) {
        if (slots.has(entry.id)) continue;
        const slot = { entry, element: h("div", { class: "chat-view" }) };
        slots.set(entry.id, slot);
        (index >= entries.length - OPEN_AT_FIRST ? open : close)(slot);
      }
      return new Map([...slots].map(([id, { element }]) => [id, element]));
    },
  };
}
