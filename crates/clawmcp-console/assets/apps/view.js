// A view with its heading: whose App it is, where it runs, and how it stands. Once its App has
// started, only the user has it start anew.
import { busy, capitalized, fill, h, messageOf, notice } from "../dom.js";
import { button } from "./cards.js";
import { mountApp } from "./frame.js";
import { noticesOn, when } from "./view-notices.js";

/** @import { Link } from "./link.js" */
/** @import { Summary } from "./messages.js" */
/**
 * @typedef {object} Actions
 * @property {() => void} [close]
 * @property {() => Promise<unknown>} [runAgain] By default, the running App gets a new result.
 * @property {() => Promise<unknown>} [prepare] Comes before each mount.
 * @property {() => boolean} [hasChat] Whether the page shows a conversation.
 * @property {boolean} [isGuest]
 */

const MAX_LOG_LINES = 200;
const MAX_BLOCKED = 4;
const PLACES = {
  console: "Runs in this console",
  hub: "Runs in this console, for a hub client",
  gateway: "Runs on the Gateway",
};

/** The Apps on this page. */
const apps = /** @type {Set<Awaited<ReturnType<typeof mountApp>>>} */ (new Set());

/** @param {string | null} view */
export function mountOf(view) {
  return [...apps].find(({ mounted }) => mounted.view.id === view)?.mount();
}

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
  const status = h("div", { class: "stack" });
  const problems = h("div", { class: "stack" });
  const failure = h("div");
  const loading = h("span", { class: "loading" }, "Opening the App…");
  const box = h("div", { class: "view-box" }, loading);
  const lines = h("pre", { class: "code", tabindex: 0 });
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
  const { signal } = removed;
  /** @type {import("./view-notices.js").Standing} */
  let standing = {};
  /** @type {Awaited<ReturnType<typeof mountApp>> | undefined} */
  let app;
  let wasOfferedChat = true;
  let drawn = "";
  /** Mounts and removals run one after another. */
  let steps = Promise.resolve();

  /** @type {(label: string, act: () => Promise<unknown>, look?: "quiet") => HTMLElement} */
  const action = (label, act, look) =>
    button(label, ({ currentTarget }) => busy(currentTarget, () => (fill(failure), act().catch(report))), look);
  const ofApp = () => ({ mount: app?.mount() ?? "" });
  const takeOver = () => link.request("takeOver", { view: id });
  const refresh = () => link.request("refresh", ofApp()).then(() => update({ replaysFrom: null }));

  /** @param {typeof standing} changes */
  function update(changes = {}) {
    standing = { ...standing, ...changes, lacksChat: !wasOfferedChat && actions.hasChat?.() };
    const { view } = standing;
    const { isGuest, close } = actions;
    if (!view || drawn === (drawn = JSON.stringify([standing, element.dataset.mode]))) return;
    element.dataset.state = view.state;
    const facts = [
      view.server,
      isGuest ? "Opened from a link" : PLACES[view.opener],
      view.openedAt && when(view.openedAt),
    ];
    fill(heading, h("h2", {}, view.title), h("small", {}, facts.filter(Boolean).join(" · ")));
    const isTheGateways = view.opener === "gateway" && !isGuest;
    fill(
      buttons,
      view.state === "running" && [
        h("span", { class: "loading" }, "Running"),
        view.opener !== "hub" && action("Cancel", () => link.request("cancel", { view: id }), "quiet"),
      ],
      isTheGateways && view.state !== "readOnly" && action("Continue here", takeOver, "quiet"),
      element.dataset.mode !== "inline" && button("Back to the page", () => app?.leaveDisplayMode(), "quiet"),
      close && button("Close", close, "quiet"),
    );
    const runAgain = actions.runAgain ?? (view.state !== "readOnly" && refresh);
    const notices = noticesOn(standing, {
      runAgain: runAgain ? action("Run again", runAgain) : undefined,
      takeOver: isTheGateways ? action("Continue here", takeOver) : undefined,
      startServer: action("Start it again", () => link.request("startServer", ofApp())),
      reload: button("Reload the App", () => step(mount)),
    });
    fill(status, notices);
  }

  /** @param {unknown} error */
  function report(error) {
    fill(failure, notice("bad", capitalized(messageOf(error))));
  }

  /** @param {string} reason */
  function fail(reason) {
    box.hidden = !app;
    loading.remove();
    fill(
      failure,
      notice(
        "bad",
        reason,
        button("Try again", () => step(app?.isReady() ? carryOn : mount)),
      ),
    );
  }

  /** @param {() => Promise<unknown>} work */
  function step(work) {
    steps = steps
      .then(() => signal.aborted || work())
      .then(
        () => {},
        (error) => fail(messageOf(error)),
      );
  }

  async function unmount() {
    if (app) apps.delete(app);
    await app?.remove();
    app = undefined;
    element.dataset.mode = "inline";
    delete element.dataset.ready;
  }

  async function mount() {
    await unmount();
    fill(failure);
    fill(problems);
    fill(box, loading).hidden = false;
    wasOfferedChat = true;
    const advised = new Set([""]);
    await actions.prepare?.();
    app = await mountApp(link, id, box, {
      ready(hasChat) {
        loading.remove();
        fill(failure);
        element.dataset.ready = "";
        wasOfferedChat = hasChat || standing.view?.state === "readOnly";
        update();
      },
      blocked(advice) {
        if (advised.has(advice) || advised.size > MAX_BLOCKED) return;
        advised.add(advice);
        problems.append(notice("warn", advice));
      },
      failed: fail,
      wantsToClose: () => actions.close?.(),
      statusChanged: ({ view, trouble }) => update({ view, trouble, hasEnded: false }),
      ended: () => update({ hasEnded: true }),
      displayChanged(mode) {
        element.dataset.mode = mode;
        update();
      },
      logged({ level, text }) {
        log.hidden = false;
        lines.append(`${level}: ${text}\n`);
        if (lines.childNodes.length > MAX_LOG_LINES) lines.firstChild?.remove();
      },
    });
    apps.add(app);
    const { view, prefersBorder, dropped, replaysFrom } = app.mounted;
    box.classList.toggle("bare", prefersBorder === false);
    const refused = dropped.map((entry) => h("li", {}, entry));
    if (refused.length > 0)
      problems.append(notice("warn", "Some domains that the App asks for are not allowed:", h("ul", {}, refused)));
    update({ view, replaysFrom, hasEnded: false });
  }

  async function carryOn() {
    if (!app || !(app.isReady() || app.mount())) return mount();
    await actions.prepare?.();
    await app.carryOn();
    fill(failure);
  }

  link.on("restarted", () => step(carryOn), signal);
  addEventListener("keydown", ({ key }) => key === "Escape" && app?.leaveDisplayMode(), { signal });
  step(mount);

  return {
    id,
    element,
    /**
     * Draws the heading and the notices again. `view` counts only until the App has a mount.
     * @param {Summary} [view]
     */
    update: (view) => update(view && !app ? { view } : {}),
    /** Prepares the view again, and leaves a running App as it is. */
    check: () => step(carryOn),
    async remove() {
      removed.abort();
      element.hidden = true;
      await steps.then(unmount);
      element.remove();
    },
  };
}
