// The calls that wait, on every signed-in page.
//
// The tray is in the browser's top layer, which no App's frame can cover. It hangs from the window's
// top edge, where no App can draw, so none can imitate it either.
import { api, ApiError } from "../api.js";
import { byId, counted, fill, h, messageOf, notice } from "../dom.js";
import { approvalCard } from "./card.js";
import { grantList } from "./grants.js";

/** @import { Approval } from "./card.js" */

const POLL_MS = 1000;
/** A phone's connection may stall, and the next poll waits for this one. */
const POLL_TIMEOUT_MS = 15_000;
/** How long a card says what became of it. */
const LINGER_MS = 1500;
/** Moves the focus into the tray, and back. */
const SHORTCUT = "F8";

const opener = byId("show-approvals");
const pageTitle = document.title;
const heading = h("h2", { "aria-live": "polite", tabindex: -1 });
const list = h("ul");
const problem = h("div");
const grants = grantList(refresh);
const tray = h(
  "section",
  { id: "approvals", popover: "manual", "aria-label": "Approvals" },
  h(
    "header",
    {},
    heading,
    h("small", { class: "shortcut" }, h("kbd", {}, SHORTCUT)),
    h("button", { type: "button", class: "quiet", onclick: hide }, "Hide"),
  ),
  list,
  grants.element,
  problem,
);
const cards = /** @type {Map<string, ReturnType<typeof approvalCard>>} */ (new Map());
/** Where each card's foot was last seen. */
const places = /** @type {WeakMap<Element, number>} */ (new WeakMap());
/** One that a call has opened closes with its last card. */
let openedBy = /** @type {"user" | "call" | null} */ (null);
let isPointedAt = false;
let shownProblem = "";
let latestRequest = 0;
let cameFrom = opener;

async function refresh() {
  const request = ++latestRequest;
  try {
    const answer = await api("GET", "/api/approvals", undefined, AbortSignal.timeout(POLL_TIMEOUT_MS));
    if (request !== latestRequest) return;
    document.getElementById("signed-out")?.remove();
    showProblem("");
    grants.show(answer.grants);
    follow(answer.approvals);
  } catch (error) {
    if (request !== latestRequest) return;
    const isSignedOut = error instanceof ApiError && error.code === "signed-out";
    showProblem(isSignedOut ? "Sign in to see the calls that wait." : messageOf(error));
    if (isSignedOut) {
      cards.clear();
      fill(list);
      grants.show([]);
    }
  }
  update();
}

/**
 * New cards go to the end, so they move no other.
 * @param {Approval[]} approvals
 */
function follow(approvals) {
  for (const [id, card] of cards) {
    if (approvals.some((approval) => approval.id === id)) continue;
    card.withdraw();
    // Under the pointer it stays, or the next card would take its place there.
    if (isPointedAt || !card.settledAt || Date.now() - card.settledAt < LINGER_MS) continue;
    if (card.element.contains(document.activeElement)) heading.focus();
    card.element.remove();
    cards.delete(id);
    // In a tray that is scrolled, those above it move too.
    disarmAll();
  }
  for (const approval of approvals.filter(({ id }) => !cards.has(id))) {
    const card = approvalCard(approval, refresh);
    cards.set(approval.id, card);
    list.append(card.element);
    openedBy ??= "call";
  }
}

/** @param {string} message */
function showProblem(message) {
  if (shownProblem !== message) fill(problem, message !== "" && notice("warn", message));
  shownProblem = message;
}

function update() {
  const waiting = [...cards.values()].filter((card) => !card.settledAt).length;
  const calm = shownProblem ? "Approvals" : "No call waits for you";
  const title = waiting === 0 ? calm : `${counted(waiting, "call")} ${waiting === 1 ? "waits" : "wait"} for you`;
  if (heading.textContent !== title) heading.textContent = title;
  document.title = waiting === 0 ? pageTitle : `(${waiting}) ${pageTitle}`;
  opener.dataset.waiting = String(waiting);
  if (openedBy === "call" && cards.size === 0) openedBy = null;
  place();
  for (const card of cards.values()) card.tick();
  disarmMoved();
}

/** A modal dialog makes all outside it inert, so the tray goes into the topmost one. */
function place() {
  const parent = openedBy && ([...document.querySelectorAll("dialog:modal")].at(-1) ?? document.body);
  opener.ariaExpanded = String(parent !== null);
  if (tray.parentElement === parent) return;
  if (tray.contains(document.activeElement)) leave();
  tray.remove();
  isPointedAt = false;
  if (!parent) return;
  // First in the order of Tab.
  parent.prepend(tray);
  tray.showPopover();
  disarmAll();
}

function disarmAll() {
  for (const card of cards.values()) card.disarm();
}

function disarmMoved() {
  for (const card of cards.values()) {
    const foot = card.element.offsetTop + card.element.offsetHeight;
    if (places.get(card.element) !== foot) card.disarm();
    places.set(card.element, foot);
  }
}

function hide() {
  openedBy = null;
  place();
}

function enter() {
  openedBy ??= "user";
  update();
  heading.focus();
}

function leave() {
  (cameFrom.isConnected ? cameFrom : opener).focus({ preventScroll: true });
  cameFrom = opener;
}

async function poll() {
  // Also while the tab is hidden, for the number in its title.
  await refresh();
  setTimeout(poll, POLL_MS);
}

opener.ariaKeyShortcuts = SHORTCUT;
opener.addEventListener("click", () => (openedBy ? hide() : enter()));
addEventListener("keydown", (event) => {
  if (event.key !== SHORTCUT) return;
  event.preventDefault();
  if (tray.contains(document.activeElement)) leave();
  else enter();
});
tray.addEventListener("focusin", ({ relatedTarget }) => {
  if (relatedTarget instanceof HTMLElement && !tray.contains(relatedTarget)) cameFrom = relatedTarget;
});
tray.addEventListener("pointerenter", () => (isPointedAt = true));
tray.addEventListener("pointerleave", () => (isPointedAt = false));
new MutationObserver(place).observe(document.body, { childList: true });
new ResizeObserver(disarmMoved).observe(list);
document.addEventListener("visibilitychange", () => {
  disarmAll();
  refresh();
});
poll();
