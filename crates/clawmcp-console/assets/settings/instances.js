// The service's running copies of the servers, kept up with their state.
import { api } from "../api.js";
import { busy, byId, fill, h, messageOf, notice, toast } from "../dom.js";
import { failure } from "./advice.js";

/**
 * @typedef {object} Instance
 * @property {number} id
 * @property {string} server
 * @property {"stopped" | "starting" | "ready" | "failing"} state
 * @property {string | null} error
 * @property {"project" | "user" | "client"} share
 * @property {string} directory
 * @property {number | null} memoryBytes
 * @property {{name: string}[]} clients
 */
/** @typedef {{pid?: number, instances: Instance[], problem?: string}} Running */

const TONES = { stopped: "", starting: "info", ready: "good", failing: "bad" };
const SHARES = { project: "Shared in its project", user: "Shared by all", client: "For one client" };

/** A row is kept while its instance is, and with it the focus. */
let rows = /** @type {Map<string, ReturnType<typeof instanceRow>>} */ (new Map());

/** @param {Running} running */
export function showInstances({ pid, instances, problem = "" }) {
  const before = [...rows.keys()].join();
  rows = new Map(
    instances.map((instance) => {
      const key = `${pid}-${instance.id}`;
      const row = rows.get(key) ?? instanceRow(instance);
      row.show(instance);
      return [key, row];
    }),
  );
  if (before !== [...rows.keys()].join())
    fill(
      byId("instances"),
      [...rows.values()].map((row) => row.element),
    );
  if (byId("running-problem").textContent !== problem)
    fill(byId("running-problem"), problem !== "" && notice("bad", problem));
  byId("instances").hidden = rows.size === 0;
  byId("running").hidden = rows.size === 0 && !problem;
}

/** @param {Instance} instance */
function instanceRow({ id, server, directory, share }) {
  const hints = h("div", { class: "hints" });
  const problem = h("div", { class: "failure" });
  const restart = h("button", { type: "button", "aria-label": `Restart: ${server}` }, "Restart");
  restart.addEventListener(
    "click",
    (event) =>
      event.detail < 2 &&
      busy(restart, () =>
        api("POST", "/api/instances/restart", { id }).then(
          () => toast(`Restarting ${server}`),
          (error) => toast(messageOf(error)),
        ),
      ),
  );
  const element = h(
    "li",
    { class: "server" },
    h(
      "div",
      { class: "about" },
      h("h3", {}, server),
      h("code", { class: "muted clamp", title: directory }, directory),
      hints,
      problem,
    ),
    restart,
  );
  let shownError = "";

  /** @param {Instance} now */
  function show({ state, error, memoryBytes, clients }) {
    const names = [...Map.groupBy(clients, (client) => client.name)];
    fill(
      hints,
      h("span", { class: `badge ${TONES[state]}` }, state),
      memoryBytes !== null && h("span", { class: "badge" }, `${Math.ceil(memoryBytes / 2 ** 20)} MiB`),
      h("span", { class: "badge" }, SHARES[share]),
      names.map(([name, same]) =>
        h("span", { class: "badge info" }, same.length > 1 ? `${name} ×${same.length}` : name),
      ),
    );
    if (shownError === (error ?? "")) return;
    shownError = error ?? "";
    fill(problem, error && failure(error));
  }
  return { element, show };
}
