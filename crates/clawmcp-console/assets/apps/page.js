// The Apps page: the launcher, the view that is shown, and the chat beside it.
import { socket } from "../api.js";
import { byId, fill, h, messageOf, notice, toast } from "../dom.js";
import { button, ignoreSecondClicks } from "./cards.js";
import { showChat } from "./chat/pane.js";
import { launcher } from "./launcher.js";
import { Link } from "./link.js";
import { arrange, drawer } from "./lists.js";
import { showQuestions } from "./questions.js";
import { when } from "./view-notices.js";
import { showView } from "./view.js";

/** @import { Summary } from "./messages.js" */

const STATES = { running: "running", finished: "", failed: "failed", stopped: "stopped", readOnly: "read-only" };

/** @type {ReturnType<typeof showView> | undefined} */
let shown;
/** @type {Summary[] | undefined} */
let views;
/** @type {string | null} */
let conversation = null;

const link = new Link((query) => socket(`/api/apps${query}`));
// Before all else that speaks to the console anew.
link.on("restarted", () => link.tell("select", { conversation }));
const apps = launcher(link, choose);
const rows = drawer((/** @type {Summary & {isCurrent: boolean}} */ view) => {
  const facts = [view.server, view.openedAt && when(view.openedAt), STATES[view.state]];
  return h(
    "a",
    { class: "row", href: `#view=${view.id}`, "aria-current": view.isCurrent && "true" },
    h("span", {}, view.title),
    h("small", {}, facts.filter(Boolean).join(" · ")),
  );
});

ignoreSecondClicks();
showQuestions(link, byId("questions"));
showChat(link, byId("chat"), {
  selected: selectConversation,
  isLive: (id) => Boolean(views?.some((view) => view.id === id && view.state !== "readOnly")),
});
addEventListener("hashchange", showChosen);
showChosen();

link.on("connected", () => fill(byId("connection")));
link.on("disconnected", () => {
  const advice =
    "The console does not answer. If it was restarted, sign in again in another tab with `clawmcp console --link`.";
  if (!byId("connection").hasChildNodes()) fill(byId("connection"), notice("warn", advice));
});
link.on("views", (next) => {
  const [newest] = next;
  const hasJustBeenCalled = views && newest?.opener === "hub" && !views.some(({ id }) => id === newest.id);
  views = next;
  if (hasJustBeenCalled) offer(newest);
  showChosen();
});

/** @param {Summary} view */
function choose(view) {
  location.hash = `view=${view.id}`;
}

/**
 * An agent's view takes only an empty stage.
 * @param {Summary} view
 */
function offer(view) {
  if (!shown) return choose(view);
  const arrival = byId("arrival");
  arrival.dataset.view = view.id;
  const buttons = [button("Show", () => choose(view)), button("Not now", () => fill(arrival), "quiet")];
  fill(arrival, notice("info", `An agent has opened ${view.title} of ${view.server}.`, buttons));
}

/** @param {string} key */
function selectConversation(key) {
  conversation = key;
  link.tell("select", { conversation });
  apps.noteConversation();
  shown?.update();
}

function showChosen() {
  const id = new URLSearchParams(location.hash.slice(1)).get("view");
  if (id !== (shown?.id ?? null)) {
    shown?.remove();
    shown = id
      ? showView(link, id, byId("stage"), {
          close: () => close(id),
          runAgain: () => apps.runAgain(id),
          hasChat: () => conversation !== null,
        })
      : undefined;
    shown?.element.scrollIntoView({ block: "nearest" });
  }
  shown?.update(views?.find((view) => view.id === id));
  if (byId("arrival").dataset.view === id) fill(byId("arrival"));
  byId("no-view").hidden = Boolean(id);
  byId("views-section").hidden = !views?.length;
  arrange(byId("views"), rows(views?.map((view) => ({ ...view, isCurrent: view.id === id })) ?? []));
}

/** @param {string} id */
async function close(id) {
  const closing = shown;
  shown = undefined;
  location.hash = "";
  await closing?.remove();
  await link.request("close", { view: id }).catch((error) => toast(messageOf(error)));
}
