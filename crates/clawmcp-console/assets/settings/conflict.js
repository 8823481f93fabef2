// What both the user and someone else have changed.
import { counted, h, notice } from "../dom.js";

/** @typedef {{place: string, base: string | null, mine: string | null, theirs: string | null}} Difference */
/** @typedef {{differences: Difference[], saved: string, withMine: string, withTheirs: string}} Conflict */

/**
 * @param {Conflict} conflict
 * @param {(draft: {base: string, text: string}) => void} settle
 */
export function conflictNotice({ differences, saved, withMine, withTheirs }, settle) {
  const cell = (/** @type {string | null} */ value) =>
    h("td", {}, value === null ? h("small", {}, "Not there") : h("pre", {}, value));
  const headings = ["Where", "Before", "Yours", "Saved now"].map((title) => h("th", { scope: "col" }, title));
  const rows = differences.map(({ place, base, mine, theirs }) =>
    h("tr", {}, h("th", { scope: "row" }, h("code", {}, place)), [base, mine, theirs].map(cell)),
  );
  const choice = (/** @type {string} */ label, /** @type {string} */ text) =>
    h("button", { type: "button", onclick: () => settle({ base: saved, text }) }, label);
  return notice(
    "warn",
    `${counted(differences.length, "value")} that you edited changed elsewhere too. Whichever you choose, all other changes stay.`,
    h("table", { class: "conflict" }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows)),
    choice("Use mine", withMine),
    choice("Use the saved", withTheirs),
  );
}
