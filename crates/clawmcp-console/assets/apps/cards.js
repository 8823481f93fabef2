// The card on which the user is asked something, and what else keeps a press from counting wrongly.
import { h } from "../dom.js";

/** @typedef {{title: string, body: import("../dom.js").Child[], buttons: HTMLElement[]}} Card */

/** An App could otherwise raise a question right under a click that was meant for something else. */
const ARMING_MS = 400;

/**
 * @param {string} kind
 * @param {string} asker
 * @param {Card} card
 */
export function showCard(kind, asker, { title, body, buttons }) {
  const actions = h("fieldset", { class: "actions end", disabled: true }, buttons);
  setTimeout(() => (actions.disabled = false), ARMING_MS);
  return h(
    "section",
    { class: "panel stack question", "data-kind": kind, role: "group", "aria-label": title, tabindex: -1 },
    h("div", {}, h("small", {}, asker), h("h2", {}, title)),
    h("div", { class: "stack question-body" }, body),
    actions,
  );
}

/**
 * @param {string} label
 * @param {(event: {currentTarget: Element}) => unknown} onclick
 * @param {"primary" | "quiet"} [look]
 */
export function button(label, onclick, look) {
  return h("button", { type: "button", class: look, onclick }, label);
}

/** The second click of a double click presses nothing, whatever lies under it by then. */
export function ignoreSecondClicks() {
  const ignore = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest("button, a")) return;
    event.stopPropagation();
    event.preventDefault();
  };
  addEventListener("click", ignore, { capture: true });
}
