// The search of the catalog, at the top of the dialog that adds a server.
import { api } from "../api.js";
import { busy, counted, fill, h, messageOf, notice } from "../dom.js";

/** @import { Opened } from "./install.js" */
/** @typedef {{name: string, title: string, description: string, version: string, status: string, kinds: string[]}} Row */

const ROWS_SHOWN = 50;

/**
 * @param {AbortSignal} closed The dialog's.
 * @param {(isShown: boolean) => void} onResults
 * @param {(opened: Opened) => void} onOpen
 */
export function catalogSearch(closed, onResults, onOpen) {
  const query = h("input", {
    type: "search",
    "aria-label": "Search the catalog",
    placeholder: "Search the catalog",
    autocomplete: "off",
    spellcheck: "false",
  });
  const results = h("div", { class: "stack" });
  const problem = h("div");
  let latest = new AbortController();

  /** Ends the request before this one, whose answer would come too late. */
  function nextSignal() {
    latest.abort();
    latest = new AbortController();
    fill(problem);
    return AbortSignal.any([closed, latest.signal]);
  }

  /**
   * @param {AbortSignal} signal
   * @param {unknown} error
   */
  function fail(signal, error) {
    if (!signal.aborted) fill(problem, notice("bad", messageOf(error))).scrollIntoView({ block: "nearest" });
  }

  async function search() {
    const signal = nextSignal();
    const isAsked = query.value.trim() !== "";
    onResults(isAsked);
    fill(results, isAsked && h("p", { class: "loading" }, "Searching. The catalog can take half a minute."));
    if (!isAsked) return;
    try {
      /** @type {{servers: Row[], incomplete: string | null}} */
      const { servers, incomplete } = await api("POST", "/api/catalog/search", { query: query.value }, signal);
      const more = servers.length > ROWS_SHOWN ? `; these are the first ${ROWS_SHOWN}` : "";
      const summary =
        servers.length > 0
          ? `${counted(servers.length, "server")}${more}`
          : "No server matches. The catalog searches names, so try the name of the product or its maker.";
      fill(
        results,
        h("p", { class: "muted", role: "status" }, summary),
        incomplete && notice("warn", `This list is not complete: ${incomplete}`),
        servers.length > 0 && h("ul", { class: "found" }, servers.slice(0, ROWS_SHOWN).map(row)),
      );
    } catch (error) {
      if (!signal.aborted) fill(results);
      fail(signal, error);
    }
  }

  /** @param {Row} server */
  function row({ name, description, version, status, kinds }) {
    const choose = h("button", { type: "button", "aria-label": `Choose ${name}` }, "Choose");
    choose.addEventListener("click", () =>
      busy(choose, () => {
        const signal = nextSignal();
        return api("POST", "/api/catalog/open", { name }, signal).then(onOpen, (error) => fail(signal, error));
      }),
    );
    return h(
      "li",
      {},
      h(
        "div",
        { class: "about" },
        h("code", {}, name),
        h("small", { class: "clamp" }, description),
        h(
          "div",
          { class: "hints" },
          [version, ...kinds].filter(Boolean).map((text) => h("span", { class: "badge" }, text)),
          status === "deprecated" && h("span", { class: "badge warn" }, "Deprecated"),
        ),
      ),
      choose,
    );
  }

  const byHand = h(
    "button",
    {
      type: "button",
      class: "quiet",
      onclick: () => {
        query.value = "";
        search();
      },
    },
    "Enter a command or URL instead",
  );
  const form = h("form", { class: "catalog-search", role: "search" }, query, h("button", {}, "Search"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  return { element: h("div", { class: "stack" }, form, problem, results), byHand };
}
