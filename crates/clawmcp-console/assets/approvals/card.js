// One call that waits for the user's answer.
import { api, ApiError, now } from "../api.js";
import { fill, h, messageOf, visible } from "../dom.js";

/** @typedef {{id: string, client: string, server: string, tool: string, arguments: string, rule: string, expiresAt: string}} Approval */

/** A click that comes sooner after a card has appeared or moved was meant for something else. */
const ARMING_MS = 1000;
const GRANT_SECONDS = 3600;
const GONE = "It was answered elsewhere, was cancelled or has expired.";

/**
 * A card that is settled keeps its size, so that none below it moves.
 * @param {Approval} approval
 * @param {() => void} onAnswered
 */
export function approvalCard(approval, onAnswered) {
  const { id, client, rule, expiresAt } = approval;
  const tool = visible(`${approval.server}/${approval.tool}`);
  let arming = 0;
  let isArmed = false;
  let isSending = false;

  const buttons = [
    button("Deny", "danger", "deny", "Denied."),
    button("Allow for 1 hour", "", "allow", "Allowed for 1 hour.", GRANT_SECONDS),
    button("Allow", "primary", "allow", "Allowed."),
  ];
  const left = h("small", { class: "left", role: "timer" });
  const outcome = h("p", { role: "status", tabindex: -1 });
  const failure = h("p", { class: "failure", role: "alert" });
  const input = h("pre", { class: "code", tabindex: 0 }, approval.arguments);
  const more = h(
    "small",
    { class: "more", hidden: true },
    `Scroll to read all ${approval.arguments.length.toLocaleString("en")} characters.`,
  );
  const element = h(
    "li",
    { class: "approval", "data-id": id },
    h("div", { class: "heading" }, h("h3", {}, `${client} wants to call `, h("code", {}, tool)), left),
    input,
    more,
    h(
      "small",
      {},
      "Asked because of ",
      h("code", {}, visible(rule)),
      ". An hour covers any arguments",
      client.startsWith("(") ? ", from any caller without a name." : ".",
    ),
    h("div", { class: "answer" }, h("div", { class: "actions end" }, buttons), outcome),
    failure,
  );
  const card = { element, settledAt: 0, tick, disarm, withdraw: () => isSending || settle(GONE) };

  /**
   * @param {string} label
   * @param {string} kind
   * @param {string} route
   * @param {string} done
   * @param {number} [forSeconds]
   */
  function button(label, kind, route, done, forSeconds) {
    async function onclick(/** @type {MouseEvent} */ { detail: clicks }) {
      if (!isArmed || isSending || card.settledAt || clicks > 1) return;
      isSending = true;
      try {
        await api("POST", `/api/approvals/${route}`, { id, forSeconds });
        settle(done);
      } catch (error) {
        if (error instanceof ApiError && error.code === "not-waiting") settle(`Too late. ${GONE}`);
        else fill(failure, messageOf(error));
      }
      isSending = false;
      onAnswered();
    }
    return h("button", { type: "button", class: kind, "aria-disabled": "true", onclick }, label);
  }

  /** @param {boolean} armed */
  function setArmed(armed) {
    isArmed = armed;
    for (const each of buttons) each.ariaDisabled = String(!armed);
  }

  function disarm() {
    clearTimeout(arming);
    setArmed(false);
    arming = setTimeout(() => setArmed(true), ARMING_MS);
  }

  /** @param {string} text */
  function settle(text) {
    if (card.settledAt) return;
    card.settledAt = Date.now();
    fill(outcome, text);
    // The buttons go, and the focus would go with them.
    if (element.contains(document.activeElement)) outcome.focus({ preventScroll: true });
    element.classList.add("settled");
  }

  function tick() {
    if (!card.settledAt) fill(left, `${timeLeft(expiresAt)} left`);
    more.hidden = input.scrollHeight <= input.clientHeight;
  }

  return card;
}

/**
 * Such as "4:59", or from an hour on "8 h".
 * @param {string} end
 */
export function timeLeft(end) {
  const seconds = Math.max(0, Math.floor((Date.parse(end) - now()) / 1000));
  if (seconds >= 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}
