// One conversation: what its transcript holds, and after that what is still under way.
import { busy, fill, h, notice } from "../../dom.js";
import { showEntry, showMarkdown } from "./entries.js";
import { gatewayViews } from "./views.js";

/** @import { Link } from "../link.js" */
/** @typedef {{loaded: (isEmpty: boolean) => void, running: (isRunning: boolean) => void, failed: (error: unknown) => void}} Listeners */

const ROWS_AT_A_TIME = 100;
const MAX_ROWS = 1000;
/** The Gateway reports one change in several events. */
const SETTLING_MS = 100;
const NEAR_THE_END_PX = 48;

/**
 * @param {Link} link
 * @param {string} conversation
 * @param {HTMLElement} parent
 * @param {Listeners} listeners
 */
export function showTranscript(link, conversation, parent, listeners) {
  const log = h(
    "div",
    { class: "chat-log", role: "log", "aria-label": "Messages" },
    h("span", { class: "loading" }, "Loading…"),
  );
  const scroller = h("div", { class: "chat-scroller", tabindex: 0 }, log);
  /** @type {HTMLButtonElement} */
  const earlier = h(
    "button",
    { type: "button", class: "quiet", onclick: () => busy(earlier, showEarlier) },
    "Show earlier messages",
  );
  const empty = h(
    "div",
    { class: "empty" },
    h("h2", {}, "Nothing said yet"),
    h("p", {}, "Write to the agent. What you select in an App goes with your message."),
  );
  const working = h("span", { class: "loading" }, "Working…");
  fill(parent, scroller);

  const removed = new AbortController();
  const { signal } = removed;
  const views = gatewayViews(link, conversation, signal);
  let transcript = { entries: /** @type {any[]} */ ([]), hasEarlier: false, isRunning: false };
  let rows = ROWS_AT_A_TIME;
  /** The elements of the entries, by what they show. */
  let drawn = /** @type {Map<string, HTMLElement[]>} */ (new Map());
  /** By run: what was sent and is not in the transcript yet, and the answers being written. */
  const expected = /** @type {Map<string, HTMLElement>} */ (new Map());
  const answers = /** @type {Map<string, HTMLElement>} */ (new Map());
  const ended = /** @type {Set<string>} */ (new Set());
  /** Failures and asides, which no transcript keeps. */
  let remarks = /** @type {HTMLElement[]} */ ([]);
  let loading = Promise.resolve();
  let isDue = false;
  let hasFailed = false;
  let followsTheEnd = true;

  function refresh() {
    if (!isDue) loading = loading.then(load);
    isDue = true;
    return loading;
  }

  async function load() {
    if (drawn.size > 0) await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
    isDue = false;
    if (signal.aborted) return;
    const over = [...ended];
    try {
      transcript = await link.request("chat.transcript", { conversation, rows });
      hasFailed = false;
    } catch (error) {
      hasFailed = true;
      transcript.isRunning = false;
      if (!signal.aborted) listeners.failed(error);
      return settle([...answers.keys(), ...expected.keys()]);
    }
    if (!signal.aborted) listeners.loaded(transcript.entries.length === 0);
    for (const { kind, run } of transcript.entries) if (kind === "user") expected.delete(run);
    settle(over);
  }

  /** @param {string[]} runs Those that the transcript now speaks for. */
  function settle(runs) {
    for (const run of runs) for (const under of [expected, answers]) under.delete(run);
    if (!signal.aborted) draw();
  }

  function draw() {
    const before = drawn;
    drawn = new Map();
    // An answer in progress holds all the text of its run.
    const entries = transcript.entries.filter(({ kind, run }) => kind !== "agent" || !answers.has(run));
    const viewElements = views.update(entries.filter(({ kind }) => kind === "view"));
    const elements = entries.map((entry) => {
      const key = JSON.stringify(entry);
      const element = viewElements.get(entry.id) ?? before.get(key)?.shift() ?? showEntry(entry);
      drawn.set(key, [...(drawn.get(key) ?? []), element]);
      return element;
    });
    const isRunning = transcript.isRunning || expected.size + answers.size > 0;
    const shown = [...elements, ...expected.values(), ...answers.values(), ...remarks];
    if (transcript.hasEarlier && rows < MAX_ROWS) shown.unshift(earlier);
    if (isRunning && answers.size === 0) shown.push(working);
    arrange(log, shown.length > 0 ? shown : [empty], new Set(viewElements.values()));
    log.ariaBusy = String(answers.size > 0);
    listeners.running(isRunning);
  }

  function showEarlier() {
    rows += ROWS_AT_A_TIME;
    followsTheEnd = false;
    return refresh();
  }

  link.on("chat.changed", refresh, signal);
  // A request brings the next attempt forward, so answering every failed one would defeat the back-off.
  link.on("chat.offline", () => hasFailed || refresh(), signal);
  link.on(
    "chat.answer",
    ({ conversation: key, run, state, content }) => {
      if (key !== conversation) return;
      if (state === "writing") {
        answers.set(run, fill(answers.get(run) ?? h("div", { class: "chat-agent writing" }), showMarkdown(content)));
        return draw();
      }
      if (state === "failed") remarks.push(notice("bad", `The agent could not answer: ${content}`));
      if (state === "aside") remarks.push(notice("info", content));
      ended.add(run);
      refresh();
    },
    signal,
  );

  let lastTop = 0;
  scroller.addEventListener("scroll", () => {
    const isAtTheEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
    // Content that has grown is not the reader scrolling away.
    if (isAtTheEnd || scroller.scrollTop < lastTop) followsTheEnd = isAtTheEnd;
    lastTop = scroller.scrollTop;
  });
  const resizes = new ResizeObserver(() => followsTheEnd && (scroller.scrollTop = scroller.scrollHeight));
  for (const element of [log, scroller]) resizes.observe(element);
  refresh();

  return {
    /** After a gap in the events. */
    reload() {
      answers.clear();
      expected.clear();
      return refresh();
    },
    /**
     * Shows a message that the Gateway has taken, until the transcript does.
     * @param {string} run
     * @param {string} text
     */
    expect(run, text) {
      const isKnown = ended.has(run) || transcript.entries.some((entry) => entry.run === run);
      if (!isKnown) expected.set(run, showEntry({ kind: "user", text, attachments: [] }));
      if (!ended.has(run)) remarks = [];
      followsTheEnd = true;
      draw();
    },
    remove() {
      removed.abort();
      resizes.disconnect();
    },
  };
}

/**
 * Makes `wanted` the children of `parent`, without moving those that are `fixed`: a moved frame reloads.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} wanted
 * @param {Set<HTMLElement>} fixed
 */
function arrange(parent, wanted, fixed) {
  const kept = /** @type {Set<Element>} */ (new Set(wanted));
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = null;
  for (const element of wanted.toReversed()) {
    const isInPlace = element.parentNode === parent && (fixed.has(element) || element.nextSibling === next);
    if (!isInPlace) parent.insertBefore(element, next);
    next = element;
  }
}
