// The settings page: the cards, the list of servers and the editor, kept up with the config.
import { api, ApiError } from "../api.js";
import { byId, fill, messageOf, notice } from "../dom.js";
import { openAdd } from "./add.js";
import { refreshEditor, startEditor } from "./editor.js";
import { followChanges } from "./events.js";
import { showInstances } from "./instances.js";
import { closeRepair, offerRepair, startRepair } from "./repair.js";
import { serverRow } from "./row.js";

/** @import { Issue, Server } from "./row.js" */
/** @typedef {{path: string, counts: Record<string, number>, issues: Issue[], rulesProblem: string | null, servers: Server[]}} Overview */

const SEARCHABLE_FROM = 8;

const search = /** @type {HTMLInputElement} */ (byId("find"));
/** Rows are kept while their server is unchanged, and with them the focus and any message. */
let rows = /** @type {Map<string, {json: string, server: Server, element: HTMLElement}>} */ (new Map());
let shownProblems = "";
let latestRequest = 0;

async function refresh() {
  const request = ++latestRequest;
  try {
    const overview = await api("GET", "/api/servers");
    if (request !== latestRequest) return;
    show(overview);
    closeRepair();
    await refreshEditor();
  } catch (error) {
    if (request !== latestRequest) return;
    showProblems(document.getElementById("signed-out") ? [] : [messageOf(error)]);
    byId("server-list").hidden = !byId("loading").hidden;
    if (error instanceof ApiError && error.code === "config") await offerRepair().catch(() => {});
  }
}

/** @param {Overview} overview */
function show({ path, counts, issues, rulesProblem, servers }) {
  setText("path", path);
  for (const [name, count] of Object.entries(counts)) setText(`count-${name}`, String(count));
  showProblems(issues.map((issue) => `\`${issue.path}\`: ${issue.message}`).concat(rulesProblem ?? []));
  byId("server-list").hidden = false;
  byId("loading").hidden = true;
  byId("no-servers").hidden = servers.length > 0;
  byId("finder").hidden = servers.length < SEARCHABLE_FROM && !search.value;

  const before = [...rows.values()];
  rows = new Map(
    servers.map((server) => {
      const json = JSON.stringify(server);
      const kept = rows.get(server.name);
      return [server.name, kept?.json === json ? kept : { json, server, element: serverRow(server, refresh) }];
    }),
  );
  const after = [...rows.values()];
  if (after.length !== before.length || after.some((row, index) => row !== before[index])) {
    const focused = document.activeElement?.id;
    fill(
      byId("servers"),
      after.map((row) => row.element),
    );
    if (focused) document.getElementById(focused)?.focus();
    narrow();
  }
}

/**
 * Leaves an unchanged text alone, and so the user's selection in it.
 * @param {string} id
 * @param {string} text
 */
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {string[]} messages */
function showProblems(messages) {
  // A screen reader would announce the same alert at every change.
  if (shownProblems === messages.join()) return;
  shownProblems = messages.join();
  fill(
    byId("problems"),
    messages.map((message) => notice("bad", message)),
  );
}

function narrow() {
  const wanted = search.value.trim().toLowerCase();
  for (const { server, element } of rows.values()) {
    element.hidden = !`${server.name}\n${server.launch ?? ""}`.toLowerCase().includes(wanted);
  }
  byId("no-match").hidden = rows.size === 0 || [...rows.values()].some((row) => !row.element.hidden);
}

for (const id of ["add", "add-first"]) byId(id).addEventListener("click", () => openAdd(refresh));
search.addEventListener("input", narrow);
addEventListener("focus", refresh);
startEditor(refresh);
startRepair(refresh);
refresh();
followChanges(() => {
  refresh();
  dispatchEvent(new Event("config-changed"));
}, showInstances);
