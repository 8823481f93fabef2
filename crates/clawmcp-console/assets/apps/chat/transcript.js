// One conversation: what its transcript holds, and after that what is still under way.
import { busy, fill, h, notice } from "../../dom.js";
import { button } from "../cards.js";
import { arrange, drawer } from "../lists.js";
import { showApproval } from "./approvals.js";
import { showEntry, showMarkdown } from "./entries.js";
import { gatewayViews } from "./views.js";

/** @import { Link } from "../link.js" */
/** @import { Approval, Entry, Markdown, Message, Transcript } from "../messages.js" */
/**
 * @typedef {object} Surroundings
 * @property {(isEmpty: boolean, hasTurn: (run: string) => boolean) => void} loaded
 * @property {(isRunning: boolean) => void} running
 * @property {(error: unknown) => void} failed
 * @property {(text: string) => void} reuse
 * @property {(view: string) => boolean} isLive
 */

const ROWS_AT_A_TIME = 100;
const MAX_ROWS = 1000;
/** The Gateway reports one change in several events. */
const SETTLING_MS = 100;
/** No event says when a channel's turn is quite over, so a turn that writes nothing is looked at again. */
const FIRST_RECHECK_MS = 1000;
const MAX_RECHECK_MS = 30_000;
const NEAR_THE_END_PX = 48;

/**
 * @param {Link} link
 * @param {string} conversation
 * @param {HTMLElement} parent
 * @param {Surroundings} around
 */
export function showTranscript(link, conversation, parent, around) {
  const log = h(
    "div",
    { class: "chat-log", role: "log", "aria-label": "Messages" },
    h("span", { class: "loading" }, "Loading…"),
  );
  const scroller = h("div", { class: "chat-scroller", tabindex: 0 }, log);
  const earlier = button("Show earlier messages", ({ currentTarget }) => busy(currentTarget, showEarlier), "quiet");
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
  const views = gatewayViews(link, conversation, around.isLive, signal);
  /** @type {import("./entries.js").Means} */
  const means = {
    reuse: around.reuse,
    image: (message, index) => link.request("chat.image", { conversation, message, index }),
  };
  const drawEntry = (/** @type {Entry} */ entry) =>
    entry.kind === "view" ? views.elementOf(entry) : showEntry(entry, means);
  const [drawRead, drawUnread] = [drawer(drawEntry), drawer(drawEntry)];
  const drawApprovals = drawer((/** @type {Approval} */ approval) => showApproval(link, approval));

  /** @type {Transcript | undefined} */
  let transcript;
  let rows = ROWS_AT_A_TIME;
  /** By run: what was sent and is not in the transcript yet, the answers being written, and why one failed. */
  const expected = /** @type {Map<string, Message>} */ (new Map());
  const answers = /** @type {Map<string, HTMLElement>} */ (new Map());
  const failures = /** @type {Map<string, string>} */ (new Map());
  const ended = /** @type {Set<string>} */ (new Set());
  /** The Gateway's own replies, which no transcript keeps. */
  let asides = /** @type {HTMLElement[]} */ ([]);
  let loading = Promise.resolve();
  let isDue = false;
  let recheck = 0;
  let recheckMs = 0;
  let hasFailed = false;
  let followsTheEnd = true;

  const hasTurn = (/** @type {string} */ run) =>
    Boolean(transcript?.entries.some((entry) => entry.kind === "user" && entry.run === run));

  function refresh(pause = FIRST_RECHECK_MS) {
    clearTimeout(recheck);
    recheckMs = Math.min(pause, MAX_RECHECK_MS);
    if (!isDue) loading = loading.then(load);
    isDue = true;
    return loading;
  }

  async function load() {
    if (transcript) await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
    isDue = false;
    if (signal.aborted) return;
    const [over, underWay] = [[...ended], [...expected.keys(), ...answers.keys()]];
    const wasCutOff = hasFailed;
    try {
      transcript = await link.request("chat.transcript", { conversation, rows });
      hasFailed = false;
    } catch (error) {
      hasFailed = true;
      if (signal.aborted) return;
      around.failed(error);
      return draw();
    }
    if (signal.aborted) return;
    around.loaded(transcript.entries.length === 0, hasTurn);
    // The event that ends a turn can be missed.
    for (const run of [...over, ...(transcript.isRunning && !wasCutOff ? [] : underWay)])
      for (const under of [expected, answers]) under.delete(run);
    for (const run of expected.keys()) if (hasTurn(run)) expected.delete(run);
    const { writing } = transcript;
    if (writing && !answers.has(writing.run)) write(writing.run, writing.content);
    clearTimeout(recheck);
    if (transcript.isRunning && answers.size === 0) recheck = setTimeout(refresh, recheckMs, recheckMs * 2);
    draw();
  }

  /**
   * @param {string} run
   * @param {Markdown[]} content
   */
  function write(run, content) {
    if (ended.has(run)) return;
    answers.set(run, fill(answers.get(run) ?? h("div", { class: "chat-agent writing" }), showMarkdown(content)));
  }

  /** The transcript's entries, with what only events have told. */
  function entriesNow() {
    const unlisted = new Map(failures);
    // An answer in progress holds all the text of its run.
    const kept = (transcript?.entries ?? []).filter((entry) => entry.kind !== "agent" || !answers.has(entry.run ?? ""));
    const entries = kept.map((entry) => {
      if (entry.kind !== "failure") return entry;
      unlisted.delete(entry.run ?? "");
      return { ...entry, reason: failures.get(entry.run ?? "") ?? entry.reason };
    });
    for (const [run, reason] of unlisted) entries.push({ kind: "failure", run, reason });
    return entries;
  }

  function draw() {
    const entries = entriesNow();
    const isUnread = (/** @type {Entry} */ entry) => entry.kind === "user" && entry.mark === "queued";
    const approvals = hasFailed ? [] : (transcript?.approvals ?? []);
    const isRunning = !hasFailed && (Boolean(transcript?.isRunning) || expected.size + answers.size > 0);
    const read = [
      ...views.update(entries.filter((entry) => entry.kind === "view")),
      ...drawRead(entries.filter((entry) => !isUnread(entry))),
    ];
    const shown = [
      ...read,
      ...answers.values(),
      ...drawUnread([...entries.filter(isUnread), ...expected.values()]),
      ...asides,
      ...drawApprovals(approvals),
    ];
    if (transcript?.hasEarlier && rows < MAX_ROWS) shown.unshift(earlier);
    if (isRunning && answers.size + approvals.length === 0) shown.push(working);
    keepingThePlace(read, () => arrange(log, shown.length > 0 ? shown : [transcript && empty]));
    log.ariaBusy = String(isRunning && answers.size > 0 && approvals.length === 0);
    around.running(isRunning);
  }

  /**
   * @param {HTMLElement[]} staying
   * @param {() => void} change
   */
  function keepingThePlace(staying, change) {
    const anchor =
      !followsTheEnd && staying.find((element) => element.isConnected && element.offsetTop >= scroller.scrollTop);
    const offset = anchor ? anchor.offsetTop - scroller.scrollTop : 0;
    change();
    if (anchor) scroller.scrollTop = lastTop = anchor.offsetTop - offset;
  }

  function showEarlier() {
    rows += ROWS_AT_A_TIME;
    followsTheEnd = false;
    return refresh();
  }

  link.on("chat.changed", () => refresh(), signal);
  link.on("chat.approval", (approval) => approval.conversation === conversation && refresh(), signal);
  // A request brings the next attempt forward, so answering every failed one would defeat the back-off.
  link.on("chat.offline", () => hasFailed || refresh(), signal);
  link.on(
    "chat.answer",
    (answer) => {
      if (answer.conversation !== conversation) return;
      if (answer.state === "writing") {
        write(answer.run, answer.content);
        return draw();
      }
      if (answer.state === "failed" && !failures.has(answer.run)) failures.set(answer.run, answer.content);
      if (answer.state === "aside") asides.push(notice("info", answer.content));
      else ended.add(answer.run);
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
      hasFailed = true;
      return refresh();
    },
    /**
     * Shows a message that the Gateway has taken, until the transcript does.
     * @param {string | null} run
     * @param {string} text
     */
    expect(run, text) {
      if (run !== null && !ended.has(run)) {
        const bare = { id: null, at: null, sender: null, isFromApp: false, attachments: [], images: [], mark: null };
        if (!hasTurn(run)) expected.set(run, { ...bare, kind: "user", run, content: text ? [text] : [] });
        asides = [];
        failures.clear();
      }
      followsTheEnd = true;
      draw();
      refresh();
    },
    remove() {
      removed.abort();
      resizes.disconnect();
    },
  };
}
