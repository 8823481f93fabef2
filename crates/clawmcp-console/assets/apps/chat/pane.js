// The chat beside the Apps: which conversation it shows, and whether the Gateway answers.
import { busy, capitalized, fill, h, messageOf, notice, prose } from "../../dom.js";
import { button } from "../cards.js";
import { approvalsElsewhere } from "./approvals.js";
import { composer } from "./composer.js";
import { chooseConversation, nameOf } from "./conversations.js";
import { showTranscript } from "./transcript.js";

/** @import { Link } from "../link.js" */
/** @import { Conversation } from "../messages.js" */

/** A tab keeps its own conversation over a reload, and a new tab starts with the browser's latest. */
const STORAGES = [sessionStorage, localStorage];
const STORAGE_KEY = "clawmcp.conversation";

/**
 * @param {Link} link
 * @param {HTMLElement} parent
 * @param {object} page
 * @param {(key: string) => void} page.selected Hears which conversation is shown.
 * @param {(view: string) => boolean} page.isLive Whether the console has this view of its own.
 */
export function showChat(link, parent, page) {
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
  const create = button("New", ({ currentTarget }) => busy(currentTarget, () => startNew().catch(fail)), "quiet");
  Object.assign(create, { ariaLabel: "New conversation", disabled: true });
  const outage = h("div", { class: "chat-outage" });
  const looking = h("div", { class: "empty" }, h("span", { class: "loading" }, "Looking for the Gateway…"));
  const body = h("div", { class: "chat-body" }, looking);
  const elsewhere = approvalsElsewhere(link, (key) => show({ key }));
  const writing = composer(link, (text, run) => {
    transcript?.expect(run, text);
    // On a narrow screen, the message box has been floating over an App.
    parent.scrollIntoView({ block: "nearest" });
  });
  fill(parent, h("header", {}, list, create), outage, elsewhere.element, body, writing.element);

  /** @type {Conversation | undefined} */
  let current;
  /** @type {ReturnType<typeof showTranscript> | undefined} */
  let transcript;
  let isStarting = false;

  /** @param {Conversation} conversation */
  function show(conversation) {
    const { key } = conversation;
    if (key === current?.key) return;
    for (const storage of STORAGES) storage.setItem(STORAGE_KEY, key);
    name(conversation);
    list.disabled = create.disabled = false;
    elsewhere.setConversation(key);
    page.selected(key);
    transcript?.remove();
    transcript = showTranscript(link, key, body, {
      loaded(isEmpty, hasTurn) {
        fill(outage);
        writing.settle(hasTurn);
        if (!isEmpty && !current?.title) lookUp(key).catch(() => {});
      },
      running: writing.setRunning,
      reuse: writing.append,
      failed: fail,
      isLive: page.isLive,
    });
  }

  /** @param {Conversation} conversation */
  function name(conversation) {
    current = conversation;
    title.textContent = nameOf(conversation);
    writing.setConversation(conversation);
  }

  /** @param {string} key */
  async function lookUp(key) {
    const found = await link.request("chat.conversations", { search: key });
    const known = found.find((conversation) => conversation.key === key);
    if (known && key === current?.key) name(known);
  }

  async function startNew() {
    show({ key: await link.request("chat.new", {}) });
  }

  async function resume() {
    if (transcript) return transcript.reload();
    if (isStarting) return;
    isStarting = true;
    await startNew().catch(fail);
    isStarting = false;
  }

  /** @param {unknown} error */
  function fail(error) {
    const retry = button("Try again", ({ currentTarget }) =>
      busy(currentTarget, () => link.request("chat.retry", {}).then(resume, fail)),
    );
    const reason = capitalized(messageOf(error));
    if (transcript) return void fill(outage, notice("warn", reason, retry));
    const advice =
      "The chat talks to the agent of an OpenClaw Gateway. Start one with `openclaw gateway run`, or name another with " +
      "`--gateway-url` and `--gateway-token-file`. Apps work without it.";
    fill(
      body,
      h(
        "div",
        { class: "empty" },
        h("h2", {}, "No Gateway is connected"),
        h("p", {}, prose(advice)),
        retry,
        h("details", {}, h("summary", {}, "What went wrong"), h("p", {}, prose(reason))),
      ),
    );
  }

  link.on("restarted", resume);
  link.on("chat.online", resume);
  link.on("sent", ({ conversation }) => show({ key: conversation }));
  // Without waiting for the Gateway, so that the draft is there and Apps are offered the chat.
  const remembered = STORAGES.map((storage) => storage.getItem(STORAGE_KEY)).find(Boolean);
  if (remembered) show({ key: remembered });
  else resume();
}
