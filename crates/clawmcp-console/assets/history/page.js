// The history page: its filters, which the address keeps, and what they find.
import { api } from "../api.js";
import { byId, counted, fill, h, messageOf, notice, prose } from "../dom.js";
import { callsChart } from "./chart.js";
import { recordRow } from "./record.js";

/** @import { Chart } from "./chart.js" */
/** @import { HistoryRecord } from "./record.js" */
/** @typedef {{records: HistoryRecord[], total: number, isComplete: boolean, chart: Chart, keptDays: number, keepsArguments: boolean}} Report */

const NAMES = /** @type {const} */ (["client", "server", "tool"]);

const form = /** @type {HTMLFormElement} */ (byId("filters"));
/** Every name that has been seen, so that one filter does not hide the others' choices. */
const suggestions = { client: new Set(), server: new Set(), tool: new Set() };
let reading = new AbortController();

async function refresh() {
  reading.abort();
  const { signal } = (reading = new AbortController());
  const query = new URLSearchParams({ since: form.since.value });
  for (const name of NAMES) if (form[name].value.trim()) query.set(name, form[name].value.trim());
  history.replaceState(null, "", `?${query}`);
  try {
    show(await api("GET", `/api/history?${query}`, undefined, signal));
    fill(byId("problem"));
  } catch (error) {
    if (signal.aborted) return;
    fill(byId("report"));
    fill(byId("problem"), !document.getElementById("signed-out") && notice("bad", messageOf(error)));
  }
  byId("loading").hidden = true;
}

/** @param {Report} report */
function show({ records, total, isComplete, chart, keptDays, keepsArguments }) {
  for (const name of NAMES) {
    for (const record of records) if (record[name]) suggestions[name].add(record[name]);
    fill(
      byId(`${name}-names`),
      [...suggestions[name]].sort().map((value) => h("option", { value })),
    );
  }
  const all = `${isComplete ? "" : "more than "}${total.toLocaleString("en")}`;
  const advice = keepsArguments
    ? "with arguments."
    : "without arguments. `clawmcp history --keep-arguments on` keeps them too.";
  fill(
    byId("report"),
    keptDays === 0 && notice("info", "No history is being kept. `clawmcp history --keep-days 90` turns it on."),
    total === 0 &&
      h(
        "div",
        { class: "panel empty" },
        h("h2", {}, "No such call is recorded"),
        h("p", {}, "Choose an earlier time, or clear a filter. A name must be whole."),
      ),
    total > 0 && callsChart(chart),
    total > records.length &&
      h(
        "p",
        { class: "muted" },
        `These are the last ${records.length} of ${all} records. Narrow the filters to see others.`,
      ),
    total > 0 && h("ol", { class: "panel records", "aria-label": "Records" }, records.map(recordRow)),
    keptDays > 0 && h("small", {}, prose(`Calls are kept for ${counted(keptDays, "day")}, ${advice}`)),
  );
}

const asked = new URLSearchParams(location.search);
for (const name of NAMES) form[name].value = asked.get(name) ?? "";
const since = asked.get("since");
if (since !== null) {
  // An address may hold any time that the route takes.
  if (![...form.since.options].some(({ value }) => value === since))
    form.since.append(h("option", { value: since }, since));
  form.since.value = since;
}
form.addEventListener("change", refresh);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  refresh();
});
refresh();
