// Where the user writes, with what Apps have attached to the next turn.
import { busy, fill, h, messageOf, notice } from "../../dom.js";
import { showChips } from "./chips.js";

/** @import { Link } from "../link.js" */

/**
 * @param {Link} link
 * @param {(text: string, run: string) => void} sent Hears of a turn in the conversation that is still shown.
 */
export function composer(link, sent) {
  const problem = h("div");
  const chips = h("div", { class: "chat-attachments" });
  const recipient = h("small", { id: "chat-recipient" });
  const input = h("textarea", {
    rows: 1,
    placeholder: "Message the agent",
    "aria-label": "Message",
    "aria-describedby": recipient.id,
    onkeydown,
  });
  const send = h("button", { type: "button", class: "primary", onclick: submit }, "Send");
  /** @type {HTMLButtonElement} */
  const stop = h(
    "button",
    {
      type: "button",
      hidden: true,
      onclick: () => busy(stop, () => link.request("chat.stop", { conversation }).catch(fail)),
    },
    "Stop",
  );
  const element = h(
    "div",
    { class: "chat-composer", hidden: true },
    problem,
    chips,
    input,
    h("footer", {}, recipient, stop, send),
  );
  let conversation = "";

  /** @param {unknown} error */
  function fail(error) {
    fill(problem, notice("bad", messageOf(error)));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    // A touch keyboard has no other way to break a line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit();
  }

  function submit() {
    const [text, key] = [input.value, conversation];
    if (text.trim() === "" && !chips.hasChildNodes()) return input.focus();
    busy(send, async () => {
      fill(problem);
      const { run } = await link.request("send", { conversation: key, text });
      // The user may have typed on meanwhile.
      if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
      if (key === conversation) sent(text, run);
    }).catch((error) => fail(`Not sent: ${messageOf(error)}`));
  }

  link.on(
    "attachments",
    ({ conversation: key, selections }) => key === conversation && fill(chips, showChips(link, selections, fail)),
  );
  link.on("unsent", ({ reason }) => fail(`The App's message was not sent: ${reason}`));

  return {
    element,
    /**
     * @param {string} key
     * @param {string} name
     */
    setConversation(key, name) {
      if (key !== conversation) for (const part of [chips, problem]) fill(part);
      conversation = recipient.title = key;
      fill(recipient, "To ", h("strong", {}, name));
      element.hidden = false;
    },
    /** @param {boolean} isRunning */
    setRunning(isRunning) {
      if (!isRunning && document.activeElement === stop) input.focus();
      stop.hidden = !isRunning;
    },
  };
}
