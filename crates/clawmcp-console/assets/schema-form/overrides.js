// Buttons that send something else than what a control holds, until the user types in it.
import { h } from "../dom.js";

/** @typedef {{label: string, value: unknown}} Override */

/**
 * @param {Override[]} offered
 * @param {Override | undefined} chosen
 * @param {HTMLElement} input
 * @param {string} labelId
 */
export function overrides(offered, chosen, input, labelId) {
  /** @param {Override | undefined} next */
  function choose(next) {
    chosen = next;
    input.classList.toggle("overridden", chosen !== undefined);
    buttons.forEach((button, index) => (button.ariaPressed = String(offered[index] === chosen)));
  }
  const buttons = offered.map((override) => {
    const button = h("button", { type: "button", class: "quiet", "aria-describedby": labelId }, override.label);
    button.addEventListener("click", () => {
      choose(override === chosen ? undefined : override);
      button.dispatchEvent(new Event("input", { bubbles: true }));
    });
    return button;
  });
  input.addEventListener("input", () => choose(undefined));
  choose(chosen);
  return { element: buttons.length > 0 && h("div", { class: "overrides" }, buttons), chosen: () => chosen };
}
