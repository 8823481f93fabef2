// One call, or one change to a server's tools.
import { size } from "../blocks.js";
import { h, visible } from "../dom.js";

/**
 * @typedef {object} HistoryRecord
 * @property {string} time
 * @property {string} client Empty for a change.
 * @property {string} server
 * @property {string} tool
 * @property {keyof typeof DECISIONS | null} decision Null for a change.
 * @property {string | null} rule
 * @property {string | null} place
 * @property {keyof typeof OUTCOMES} outcome
 * @property {number} durationMs
 * @property {number} requestBytes
 * @property {number} responseBytes
 * @property {string} [arguments]
 */

const DECISIONS = {
  allow: "Allowed",
  deny: "Denied",
  approved: "Approved",
  rejected: "Rejected",
  unanswered: "Asked, not answered",
};
const OUTCOMES = {
  ok: ["Done", "good"],
  toolError: ["Tool error", "bad"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "info"],
  refused: ["Refused", "warn"],
  unfinished: ["Unfinished", "info"],
  toolAdded: ["New tool", ""],
  toolChanged: ["Tool changed", ""],
  toolRemoved: ["Tool removed", ""],
};
const TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});

/** @param {HistoryRecord} record */
export function recordRow(record) {
  const { time, client, server, tool, decision, rule, place, durationMs, requestBytes, responseBytes } = record;
  const [outcome, tone] = OUTCOMES[record.outcome];
  const duration = durationMs < 1000 ? `${durationMs} ms` : `${(durationMs / 1000).toFixed(1)} s`;
  return h(
    "li",
    {},
    h("time", { datetime: time, title: time }, TIME.format(new Date(time))),
    h(
      "div",
      { class: "call" },
      h("p", {}, h("code", {}, visible(`${server}/${tool}`)), client !== "" && ` by ${client}`),
      decision
        ? h(
            "small",
            {},
            DECISIONS[decision],
            place && ` in the ${place}`,
            rule && " · ",
            rule && h("code", {}, visible(rule)),
          )
        : h("small", {}, "The server's list of tools is not as it was before."),
    ),
    h("span", { class: `badge ${tone}` }, outcome),
    decision && h("small", { class: "cost" }, `${duration} · ${size(requestBytes)} in, ${size(responseBytes)} out`),
    record.arguments !== undefined &&
      h("details", {}, h("summary", {}, "Arguments"), h("pre", { class: "code", tabindex: 0 }, record.arguments)),
  );
}
