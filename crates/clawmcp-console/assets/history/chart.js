// Calls over time, as stacked bars.
import { h } from "../dom.js";

/** @typedef {{ok: number, failed: number, refused: number, other: number}} Counts */
/** @typedef {{start: string, stepMs: number, bars: Counts[]}} Chart */

/** From the foot of a bar to its top. */
const KINDS = /** @type {const} */ ([
  { kind: "ok", label: "done", tone: "good" },
  { kind: "failed", label: "failed", tone: "bad" },
  { kind: "refused", label: "refused", tone: "warn" },
  { kind: "other", label: "cancelled or unfinished", tone: "info" },
]);
const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {Chart} chart */
export function callsChart({ start, stepMs, bars }) {
  const begins = (/** @type {number} */ index) => Date.parse(start) + index * stepMs;
  const most = Math.max(1, ...bars.map((bar) => bar.ok + bar.failed + bar.refused + bar.other));
  const columns = bars.map((bar, index) => {
    const present = KINDS.filter(({ kind }) => bar[kind] > 0);
    const counts = present.map(({ kind, label }) => `${bar[kind]} ${label}`).join(", ") || "no calls";
    return h(
      "div",
      { title: `${TIME.formatRange(begins(index), begins(index + 1))}: ${counts}` },
      present.map(({ kind, tone }) => {
        const part = h("div", { class: tone });
        part.style.height = `${(100 * bar[kind]) / most}%`;
        return part;
      }),
    );
  });
  const legend = KINDS.map(({ kind, label, tone }) =>
    h("li", { class: tone }, `${bars.reduce((sum, bar) => sum + bar[kind], 0).toLocaleString("en")} ${label}`),
  );
  return h(
    "section",
    { class: "panel chart", "aria-label": "Calls over time" },
    h("div", { class: "heading" }, h("h2", {}, "Calls over time"), h("ul", { class: "legend" }, legend)),
    h("small", {}, `${most.toLocaleString("en")} in ${stepText(stepMs)}`),
    h("div", { class: "bars", role: "img", "aria-label": `A bar for each ${stepText(stepMs)}` }, columns),
    h("div", { class: "heading" }, h("small", {}, TIME.format(begins(0))), h("small", {}, "Now")),
  );
}

/** @param {number} ms */
function stepText(ms) {
  const minutes = ms / 60_000;
  if (minutes < 60) return `${minutes} min`;
  return minutes <= 48 * 60 ? `${minutes / 60} h` : `${minutes / 60 / 24} days`;
}
