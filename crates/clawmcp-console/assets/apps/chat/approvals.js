// What the agent may not do without the user.
import { busy, capitalized, fill, h, messageOf, notice, visible } from "../../dom.js";
import { button, showCard } from "../cards.js";

/** @import { Link } from "../link.js" */
/** @import { Approval, Choice } from "../messages.js" */

const DECISIONS = { "allow-once": "Allow once", "allow-always": "Allow always", deny: "Deny" };

/**
 * @param {Link} link
 * @param {Approval} approval
 */
export function showApproval(link, { id, command, host, title, description, decisions }) {
  const problem = h("div");
  const decide = (/** @type {Choice} */ decision) =>
    link
      .request("chat.decide", { id, decision })
      .catch((error) => fill(problem, notice("bad", capitalized(messageOf(error)))));
  return showCard("agent", host ? `The agent, on ${host}` : "The agent", {
    title: command === null ? (title ?? "Allow this?") : "Run this command?",
    body: [
      command !== null && h("pre", { class: "code" }, command.split("\n").map(visible).join("\n")),
      description && h("p", {}, description),
      problem,
    ],
    buttons: decisions.map((decision) =>
      button(
        DECISIONS[decision],
        ({ currentTarget }) => busy(currentTarget, () => decide(decision)),
        decision === "allow-once" ? "primary" : undefined,
      ),
    ),
  });
}

/**
 * Points to the approvals that wait in other conversations.
 * @param {Link} link
 * @param {(conversation: string) => void} show
 */
export function approvalsElsewhere(link, show) {
  const element = h("div", { class: "chat-elsewhere" });
  /** The conversation of each. */
  const waiting = /** @type {Map<string, string>} */ (new Map());
  let current = "";

  function draw() {
    const other = [...waiting.values()].find((conversation) => conversation !== current);
    const text = "The agent waits for your approval in another conversation.";
    fill(
      element,
      other &&
        notice(
          "warn",
          text,
          button("Show", () => show(other)),
        ),
    );
  }

  link.on("chat.approval", ({ conversation, id, waits }) => {
    if (waits) waiting.set(id, conversation);
    else waiting.delete(id);
    draw();
  });
  // A restart of the Gateway cancels them without a word.
  link.on("chat.offline", () => {
    waiting.clear();
    draw();
  });

  return {
    element,
    /** @param {string} conversation */
    setConversation(conversation) {
      current = conversation;
      draw();
    },
  };
}
