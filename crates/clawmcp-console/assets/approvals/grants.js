// The tools that a client may call unasked for a while.
import { api } from "../api.js";
import { busy, fill, h, messageOf, visible } from "../dom.js";
import { timeLeft } from "./card.js";

/** @typedef {{id: string, client: string | null, server: string, tool: string, expiresAt: string}} Grant */

/** @param {() => Promise<void>} refresh */
export function grantList(refresh) {
  const list = h("ul");
  const failure = h("p", { class: "failure", role: "alert" });
  const element = h("section", { class: "grants", hidden: true }, h("h3", {}, "Allowed without asking"), list, failure);
  /** A row is kept while its grant is, and with it the focus. */
  let rows = /** @type {Map<string, ReturnType<typeof grantRow>>} */ (new Map());

  /** @param {Grant} grant */
  function grantRow({ id, client, server, tool }) {
    const name = visible(`${server}/${tool}`);
    const left = h("span");
    const revoke = h("button", { type: "button", "aria-label": `Revoke: ${name}` }, "Revoke");
    revoke.addEventListener(
      "click",
      (event) =>
        event.detail < 2 &&
        busy(revoke, async () => {
          fill(failure, await api("POST", "/api/approvals/revoke", { id }).then(() => null, messageOf));
          await refresh();
        }),
    );
    return {
      left,
      element: h(
        "li",
        {},
        h("div", {}, h("code", {}, name), h("small", {}, `${client ?? "Any caller without a name"} · `, left)),
        revoke,
      ),
    };
  }

  /** @param {Grant[]} grants */
  function show(grants) {
    const before = [...rows.keys()].join();
    rows = new Map(
      grants.map((grant) => {
        const row = rows.get(grant.id) ?? grantRow(grant);
        fill(row.left, `${timeLeft(grant.expiresAt)} left`);
        return [grant.id, row];
      }),
    );
    if (before !== [...rows.keys()].join())
      fill(
        list,
        [...rows.values()].map((row) => row.element),
      );
    element.hidden = rows.size === 0;
  }

  return { element, show };
}
