// The chat beside the Apps: which conversation it shows, and whether the Gateway answers.
import { busy, capitalized, fill, h, messageOf, notice, prose } from "../../dom.js";
import { composer } from "./composer.js";
import { chooseConversation, nameOf } from "./conversations.js";
import { showTranscript } from "./transcript.js";

/** @import { Link } from "../link.js" */
/** @import { Conversation } from "./conversations.js" */

const STORAGE_KEY = "clawmcp.conversation";

/**
 * @param {Link} link
 * @param {HTMLElement} parent
 * @param {(key: string) => void} selected Hears which conversation is shown, once the Gateway has answered.
 */
export function showChat(link, parent, selected) {
  const title = h("span", {}, "Chat");
  const list = h(
    "button",
    {
      type: "button",
      class: "quiet chat-title",
      title: "Choose a conversation",
      "aria-haspopup": "dialog",
      disabled: true,
      onclick: () => chooseConversation(link, current?.key, show),
    },
    title,
  );
  /** @type {HTMLButtonElement} */
  const create = h(
    "button",
    {
      type: "button",
      class: "quiet",
      "aria-label": "New conversation",
      disabled: true,
      onclick: () => busy(create, () => startNew().catch(fail)),
    },
    "New",
  );
  const outage = h("div", { class: "chat-outage" });
  const body = h(
    "div",
    { class: "chat-body" },
    h("div", { class: "empty" }, h("span", { class: "loading" }, "Looking for the Gateway…")),
  );
  const writing = composer(link, (text, run) => transcript?.expect(run, text));
  fill(parent, h("header", {}, list, create), outage, body, writing.element);

  /** @type {Conversation | undefined} */
  let current;
  /** @type {ReturnType<typeof showTranscript> | undefined} */
  let transcript;
  let isStarting = false;

  /** @param {Conversation} conversation */
  function show(conversation) {
    if (conversation.key === current?.key) return;
    localStorage.setItem(STORAGE_KEY, conversation.key);
    name(conversation);
    list.disabled = create.disabled = false;
    transcript?.remove();
    transcript = showTranscript(link, conversation.key, body, {
      loaded(isEmpty) {
        fill(outage);
        if (!isEmpty && !current?.title)
          lookUp(conversation.key).then(
            (known) => known.key === current?.key && name(known),
            () => {},
          );
      },
      running: writing.setRunning,
      failed: fail,
    });
    selected(conversation.key);
  }

  /** @param {Conversation} conversation */
  function name(conversation) {
    current = conversation;
    title.textContent = nameOf(conversation);
    writing.setConversation(conversation.key, nameOf(conversation));
  }

  /**
   * @param {string} key
   * @returns {Promise<Conversation>}
   */
  async function lookUp(key) {
    const found = /** @type {Conversation[]} */ (await link.request("chat.conversations", { search: key }));
    return found.find((conversation) => conversation.key === key) ?? { key };
  }

  async function startNew() {
    show({ key: await link.request("chat.new") });
  }

  async function resume() {
    if (transcript) return transcript.reload();
    if (isStarting) return;
    isStarting = true;
    const key = localStorage.getItem(STORAGE_KEY);
    await (key ? lookUp(key).then(show) : startNew()).catch(fail);
    isStarting = false;
  }

  /** @param {unknown} error */
  function fail(error) {
    /** @type {HTMLButtonElement} */
    const retry = h(
      "button",
      { type: "button", onclick: () => busy(retry, () => link.request("chat.retry").then(resume, fail)) },
      "Try again",
    );
    const reason = capitalized(messageOf(error));
    if (transcript) return void fill(outage, notice("warn", reason, retry));
    fill(
      body,
      h(
        "div",
        { class: "empty" },
        h("h2", {}, "No Gateway is connected"),
        h(
          "p",
          {},
          prose(
            "The chat talks to the agent of an OpenClaw Gateway. Start one with `openclaw gateway run`, or name another with " +
              "`--gateway-url` and `--gateway-token-file`. Apps work without it.",
          ),
        ),
        retry,
        h("details", {}, h("summary", {}, "What went wrong"), h("p", {}, prose(reason))),
      ),
    );
  }

  link.on("connected", resume);
  link.on("chat.online", resume);
  link.on("sent", ({ conversation }) => show({ key: conversation }));
}
