// Where the user writes, with what Apps have attached to the next turn.
import { busy, capitalized, fill, h, messageOf, notice } from "../../dom.js";
import { button } from "../cards.js";
import { Uncertain } from "../link.js";
import { showChips } from "./chips.js";
import { nameOf } from "./conversations.js";
import { draftOf, editDraft, settleDraft } from "./drafts.js";

/** @import { Link } from "../link.js" */
/** @import { Conversation } from "../messages.js" */

/**
 * @param {Link} link
 * @param {(text: string, run: string | null) => void} sent Hears of a message in the conversation that is still shown.
 */
export function composer(link, sent) {
  const problem = h("div");
  const chips = h("div", { class: "chat-attachments" });
  const recipient = h("small", { id: "chat-recipient" });
  const reach = h("small", { id: "chat-reach" });
  /** @type {HTMLTextAreaElement} */
  const input = h("textarea", {
    rows: 1,
    placeholder: "Message the agent",
    "aria-label": "Message",
    "aria-describedby": `${recipient.id} ${reach.id}`,
    onkeydown,
    oninput: () => editDraft(conversation, { text: input.value }),
  });
  const send = button("Send", submit, "primary");
  const stop = button("Stop", ({ currentTarget }) =>
    busy(currentTarget, () => link.request("chat.stop", { conversation }).catch(fail)),
  );
  stop.hidden = true;
  const footer = h("footer", {}, recipient, stop, send);
  const element = h("div", { class: "chat-composer", hidden: true }, problem, chips, input, footer, reach);
  let conversation = "";
  /** Those of the selections that the chips show. */
  let updates = /** @type {string[]} */ ([]);

  /** @param {unknown} error */
  function fail(error) {
    fill(problem, notice("bad", messageOf(error)));
  }

  function showDraft() {
    const { text } = draftOf(conversation);
    if (input.value !== text) input.value = text;
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    // A touch keyboard has no other way to break a line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit();
  }

  function submit() {
    if (input.value.trim() === "" && updates.length === 0) return input.focus();
    busy(send, () => deliver(conversation, input.value));
  }

  /**
   * @param {string} key
   * @param {string} text
   */
  async function deliver(key, text) {
    fill(problem);
    // Under the same id, a message that has arrived after all is not run again.
    const earlier = draftOf(key).sent;
    const run = earlier?.text === text ? earlier.run : crypto.randomUUID();
    editDraft(key, { text, sent: { run, text } });
    try {
      const started = await link.request("send", { conversation: key, text, run, updates });
      settleDraft(key, (attempt) => attempt === run);
      showDraft();
      if (key === conversation) sent(text, started.run);
    } catch (error) {
      if (draftOf(key).sent?.run !== run) return;
      if (error instanceof Uncertain) return void fill(problem, notice("warn", capitalized(error.message)));
      // An earlier try may have arrived, so its id is kept.
      if (earlier?.run !== run) editDraft(key, { sent: undefined });
      fail(`Not sent${key === conversation ? "" : ` to ${key}`}: ${messageOf(error)}`);
    }
  }

  link.on("attachments", ({ conversation: key, selections }) => {
    const next = selections.map(({ updateId }) => updateId);
    if (key !== conversation || String(next) === String(updates)) return;
    updates = next;
    fill(chips, showChips(link, selections, fail));
  });
  link.on("unsent", ({ reason }) => fail(`The App's message may not have been sent: ${reason}`));
  addEventListener("storage", showDraft);

  return {
    element,
    /** @param {Conversation} next */
    setConversation(next) {
      if (next.key !== conversation) {
        updates = [];
        for (const part of [chips, problem]) fill(part);
      }
      conversation = recipient.title = next.key;
      const channel = next.channel && next.channel !== "webchat" && capitalized(next.channel);
      fill(recipient, channel ? "To the agent of " : "To ", h("strong", {}, nameOf(next)));
      fill(reach, channel && `Your message and its answer stay here. Neither is posted to ${channel}.`);
      showDraft();
      element.hidden = false;
    },
    /** @param {(run: string) => boolean} hasArrived By the transcript. */
    settle(hasArrived) {
      if (!settleDraft(conversation, hasArrived)) return;
      fill(problem);
      showDraft();
    },
    /** @param {string} text Goes after what is typed. */
    append(text) {
      editDraft(conversation, { text: [input.value, text].filter(Boolean).join("\n") });
      showDraft();
      input.focus();
    },
    /** @param {boolean} isRunning */
    setRunning(isRunning) {
      if (!isRunning && document.activeElement === stop) input.focus();
      stop.hidden = !isRunning;
    },
  };
}
