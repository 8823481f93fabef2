// The service's running copies of the servers, kept up with their state.
import { api } from "../api.js";
import { busy, byId, fill, h, messageOf, notice, toast } from "../dom.js";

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

const POLL_MS = 2000;
const TONES = { stopped: "", starting: "info", ready: "good", failing: "bad" };
const SHARES = { project: "Shared in its project", user: "Shared by all", client: "For one client" };

/** A row is kept while its instance is, and with it the focus. */
let rows = /** @type {Map<string, ReturnType<typeof instanceRow>>} */ (new Map());
let latestRequest = 0;

export async function followInstances() {
  if (!document.hidden) await refresh();
  setTimeout(followInstances, POLL_MS);
}

async function refresh() {
  const request = ++latestRequest;
  /** @type {{pid?: number, instances: Instance[], problem?: string}} */
  const {
    pid,
    instances,
    problem = "",
  } = await api("GET", "/api/instances")
    // The list of servers tells of any other failure.
    .catch((error) => ({ instances: [], problem: error.code === "service" ? messageOf(error) : "" }));
  if (request !== latestRequest) return;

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
  const failure = h("div", { class: "failure" });
  const restart = h("button", { type: "button", "aria-label": `Restart: ${server}` }, "Restart");
  restart.addEventListener(
    "click",
    (event) =>
      event.detail < 2 &&
      busy(restart, async () => {
        await api("POST", "/api/instances/restart", { id }).then(
          () => toast(`Restarting ${server}`),
          (error) => toast(messageOf(error)),
        );
        await refresh();
      }),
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
      failure,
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
    fill(failure, error && notice("bad", error));
  }
  return { element, show };
}
