// The dialog that lists the Gateway's sessions.
import { dialog, fill, h, messageOf, notice } from "../../dom.js";
import { when } from "../view-notices.js";
import { conversationsWithDrafts, draftOf } from "./drafts.js";

/** @import { Link } from "../link.js" */
/** @import { Conversation } from "../messages.js" */

const TYPING_PAUSE_MS = 200;

/** @param {Conversation} conversation */
export function nameOf({ key, title, updatedAt }) {
  if (title) return title;
  if (typeof updatedAt !== "number") return "New conversation";
  return key.includes(":dashboard:") ? "Untitled conversation" : key;
}

/**
 * @param {Link} link
 * @param {string | undefined} currentKey
 * @param {(conversation: Conversation) => void} choose
 */
export function chooseConversation(link, currentKey, choose) {
  const rows = h("div", { class: "chat-conversations" }, h("span", { class: "loading" }, "Asking the Gateway…"));
  let pause = 0;
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search conversations",
    autofocus: true,
    oninput() {
      clearTimeout(pause);
      pause = setTimeout(load, TYPING_PAUSE_MS);
    },
  });
  const element = dialog("Conversations", search, rows);

  /** @param {Conversation} conversation */
  function row(conversation) {
    const { key, channel, updatedAt } = conversation;
    const draft = draftOf(key).text.trim().slice(0, 100);
    const onclick = () => {
      element.close();
      choose(conversation);
    };
    return h(
      "button",
      { type: "button", class: "row", "aria-current": key === currentKey && "true", onclick },
      h("span", {}, nameOf(conversation)),
      h(
        "small",
        {},
        [draft && `Draft: ${draft}`, updatedAt && when(updatedAt), channel, key].filter(Boolean).join(" · "),
      ),
    );
  }

  async function load() {
    const wanted = search.value.trim();
    const none = h(
      "p",
      { class: "muted" },
      wanted ? "No conversation matches." : "The Gateway has no conversations yet.",
    );
    const shown = await link.request("chat.conversations", { search: wanted || null }).then(
      (found) => {
        // The Gateway knows nothing of a conversation before its first message.
        const unlisted = conversationsWithDrafts().filter((key) => !wanted && found.every((it) => it.key !== key));
        const all = [...unlisted.map((key) => ({ key })), ...found];
        return all.length > 0 ? all.map(row) : none;
      },
      (error) => notice("bad", messageOf(error)),
    );
    if (wanted === search.value.trim()) fill(rows, shown);
  }

  load();
}
