// A view with its heading: whose App it is, where it runs, and how its call stands.
import { fill, h, messageOf, notice } from "../dom.js";
import { mountApp } from "./frame.js";

/** @import { Link } from "./link.js" */
/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} server
 * @property {string} tool
 * @property {string} title
 * @property {"running" | "finished" | "failed" | "stopped" | "readOnly"} state
 * @property {string | null} [reason]
 * @property {"console" | "hub" | "gateway"} [opener]
 * @property {string | null} [conversation]
 * @property {string | null} [file]
 */
/** @typedef {{close?: () => void, runAgain?: (view: Summary) => void, cancel?: () => void, prepare?: () => Promise<unknown>, place?: string}} Actions */

const MAX_LOG_LINES = 200;
const MAX_BLOCKED = 4;
const PLACES = {
  console: "Runs in this console",
  hub: "Runs in this console, for a hub client",
  gateway: "Runs on the Gateway",
};

/** The mounts on this page, by their views' ids. */
export const mounts = /** @type {Map<string, string>} */ (new Map());

/**
 * Appends a view to `parent`.
 * @param {Link} link
 * @param {string} id
 * @param {HTMLElement} parent
 * @param {Actions} actions
 */
export function showView(link, id, parent, actions = {}) {
  const heading = h("div", { class: "view-name" });
  const buttons = h("div", { class: "actions" });
  const status = h("div");
  const problems = h("div", { class: "stack" });
  const failure = h("div");
  const loading = h("span", { class: "loading" }, "Opening the App…");
  const box = h("div", { class: "view-box" }, loading);
  const lines = h("pre", { class: "code" });
  const log = h("details", { class: "view-log", hidden: true }, h("summary", {}, "The App's log"), lines);
  const element = h(
    "article",
    { class: "view", "data-view": id, "data-mode": "inline" },
    h("header", {}, heading, buttons),
    status,
    failure,
    box,
    problems,
    log,
  );
  parent.append(element);

  const removed = new AbortController();
  /** @type {Summary | undefined} */
  let summary;
  /** @type {Awaited<ReturnType<typeof mountApp>> | undefined} */
  let app;
  let mounting = Promise.resolve();

  /** @param {Summary | undefined} next */
  function update(next) {
    const view = (summary = next ?? summary);
    if (!view) return;
    const { runAgain, cancel, close } = actions;
    const button = (/** @type {string} */ label, /** @type {() => void} */ onclick) =>
      h("button", { type: "button", class: "quiet", onclick }, label);
    const isInline = element.dataset.mode === "inline";
    element.dataset.state = view.state;
    fill(
      heading,
      h("h2", {}, view.file ?? view.title),
      h("small", {}, `${view.server} · ${actions.place ?? PLACES[view.opener ?? "console"]}`),
    );
    fill(
      buttons,
      view.state === "running" && [
        h("span", { class: "loading" }, "Running"),
        view.opener !== "hub" && cancel && button("Cancel", cancel),
      ],
      !isInline && button("Back to the page", () => app?.display("inline")),
      close && button("Close", close),
    );
    const again = runAgain && h("button", { type: "button", onclick: () => runAgain(view) }, "Run again");
    fill(
      status,
      view.state === "readOnly" &&
        notice(
          "info",
          view.opener === "gateway"
            ? "This view was rebuilt from the transcript, and is read-only. Send a new message to use the App again."
            : "This view was rebuilt, and is read-only. Its input and result were not kept.",
          again,
        ),
      view.state === "stopped" && notice("warn", `The App got no result: ${view.reason}`, again),
      view.state === "failed" && notice("warn", `The tool reported an error. ${view.reason ?? ""}`, again),
    );
  }

  /** @param {string} reason */
  function fail(reason) {
    box.hidden = !app;
    loading.remove();
    fill(failure, notice("bad", reason, h("button", { type: "button", onclick: remount }, "Try again")));
  }

  async function unmount() {
    if (mounts.get(id) === app?.mount) mounts.delete(id);
    await app?.remove();
    app = undefined;
    element.dataset.mode = "inline";
    delete element.dataset.ready;
  }

  async function mount() {
    await unmount();
    if (removed.signal.aborted) return;
    fill(failure);
    fill(problems);
    fill(box, loading);
    box.hidden = false;
    const advised = new Set([""]);
    await actions.prepare?.();
    app = await mountApp(link, id, box, {
      ready() {
        loading.remove();
        fill(failure);
        element.dataset.ready = "";
      },
      blocked(advice) {
        if (advised.has(advice) || advised.size > MAX_BLOCKED) return;
        advised.add(advice);
        problems.append(notice("warn", advice));
      },
      failed: fail,
      wantsToClose: () => actions.close?.(),
      expired: remount,
      displayChanged(mode) {
        element.dataset.mode = mode;
        update(undefined);
      },
      logged({ level, text }) {
        log.hidden = false;
        lines.append(`${level}: ${text}\n`);
        if (lines.childNodes.length > MAX_LOG_LINES) lines.firstChild?.remove();
      },
    });
    mounts.set(id, app.mount);
    box.classList.toggle("bare", app.prefersBorder === false);
    if (app.dropped.length > 0)
      problems.append(
        notice(
          "warn",
          "Some domains that the App asks for are not allowed:",
          h(
            "ul",
            {},
            app.dropped.map((entry) => h("li", {}, entry)),
          ),
        ),
      );
    update(app.view);
  }

  function remount() {
    mounting = mounting.then(mount).catch((error) => fail(messageOf(error)));
  }

  link.on("views", (/** @type {Summary[]} */ views) => update(views.find((view) => view.id === id)), removed.signal);
  link.on("connected", remount, removed.signal);
  addEventListener("keydown", ({ key }) => key === "Escape" && app?.display("inline"), { signal: removed.signal });
  remount();

  return {
    id,
    element,
    update,
    /** Starts the App anew, as it must when it gains or changes its conversation. */
    remount,
    /** Prepares the view again. It starts anew only if that gives it another lease. */
    check() {
      mounting = mounting
        .then(() => (app ? actions.prepare?.().then(() => {}) : mount()))
        .catch((error) => unmount().then(() => fail(messageOf(error))));
    },
    async remove() {
      removed.abort();
      element.hidden = true;
      await mounting.then(unmount);
      element.remove();
    },
  };
}
