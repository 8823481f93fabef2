// The views that the Gateway's agent made in one conversation.
import { fill, h } from "../../dom.js";
import { button } from "../cards.js";
import { showView } from "../view.js";

/** @import { Link } from "../link.js" */
/** @import { ViewEntry } from "../messages.js" */
/** @typedef {{entry: ViewEntry, element: HTMLElement, shown?: ReturnType<typeof showView>}} Slot */

/** Each open view is a running page, and one that has lapsed makes the Gateway start its server. */
const OPEN_AT_FIRST = 2;
/** Past this, a view opens only when the user asks. */
const MAX_OPEN_UNASKED = 6;

/**
 * @param {Link} link
 * @param {string} conversation
 * @param {(view: string) => boolean} isLive Whether the console has this view of its own.
 * @param {AbortSignal} signal Closes them all.
 */
export function gatewayViews(link, conversation, isLive, signal) {
  const slots = /** @type {Map<string, Slot>} */ (new Map());
  const opened = () => [...slots.values()].filter(({ shown }) => shown);

  /** @param {Slot} slot */
  function open(slot) {
    const { id, view, own, server, tool } = slot.entry;
    const ours = own !== null && isLive(own) && own;
    slot.shown = showView(link, ours || id, fill(slot.element), {
      close: () => close(slot),
      prepare: ours ? undefined : () => link.request("chat.view", { conversation, view }),
    });
    const opener = ours ? "hub" : "gateway";
    slot.shown.update({ id, server, tool, title: tool, openedAt: null, state: "finished", reason: null, opener });
  }

  /** @param {Slot} slot */
  async function close(slot) {
    const { shown, entry } = slot;
    slot.shown = undefined;
    await shown?.remove();
    const name = h("div", {}, h("strong", {}, entry.tool), h("small", {}, entry.server));
    fill(
      slot.element,
      h(
        "div",
        { class: "chat-closed-view" },
        name,
        button("Open App", () => open(slot)),
      ),
    );
  }

  link.on("chat.online", () => opened().forEach(({ shown }) => shown?.check()), signal);
  signal.addEventListener("abort", () => opened().forEach(close));

  return {
    /**
     * Takes the views that the transcript has now. Gives the elements of the open ones that it no longer has.
     * @param {ViewEntry[]} entries
     */
    update(entries) {
      const gone = [...slots.values()].filter((slot) => entries.every(({ id }) => id !== slot.entry.id));
      for (const { entry, shown } of gone) if (!shown) slots.delete(entry.id);
      for (const [index, entry] of entries.entries()) {
        if (slots.has(entry.id)) continue;
        const slot = { entry, element: h("div", { class: "chat-view" }) };
        const opens = index >= entries.length - OPEN_AT_FIRST && opened().length < MAX_OPEN_UNASKED;
        slots.set(entry.id, slot);
        (opens ? open : close)(slot);
      }
      return gone.filter(({ shown }) => shown).map(({ element }) => element);
    },
    /** @param {ViewEntry} entry */
    elementOf: (entry) => slots.get(entry.id)?.element ?? h("div"),
  };
}
