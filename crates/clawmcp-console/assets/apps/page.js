// The Apps page: the launcher, the view that is shown, and the chat beside it.
import { socket } from "../api.js";
import { byId, fill, h, messageOf, notice, toast } from "../dom.js";
import { showChat } from "./chat/pane.js";
import { launcher } from "./launcher.js";
import { Link } from "./link.js";
import { showQuestions } from "./questions.js";
import { showView } from "./view.js";

/** @import { Summary } from "./view.js" */

const STATES = { running: "running", finished: "", failed: "failed", stopped: "stopped", readOnly: "read-only" };

const link = new Link(() => socket("/api/apps"));
const apps = launcher(link, (view) => (location.hash = `view=${view.id}`));
/** @type {ReturnType<typeof showView> | undefined} */
let shown;
/** @type {Summary[] | undefined} */
let views;
/** @type {string | null} */
let conversation = null;

showQuestions(link, byId("questions"));
showChat(link, byId("chat"), selectConversation);
addEventListener("hashchange", showChosen);
link.on("openFile", ({ path }) => apps.openFile(path));
link.on("connected", () => {
  fill(byId("connection"));
  link.tell("select", { conversation });
  apps.refresh(conversation);
});
link.on("disconnected", () =>
  fill(
    byId("connection"),
    notice("warn", "The console does not answer. If it was restarted, sign in again with `clawmcp console --link`."),
  ),
);
link.on("views", (/** @type {Summary[]} */ next) => {
  const [newest] = next;
  const hasJustBeenCalled = views && newest?.opener === "hub" && !views.some(({ id }) => id === newest.id);
  views = next;
  // An App that the user is working in is not taken away.
  if (hasJustBeenCalled && !(document.hasFocus() && document.activeElement instanceof HTMLIFrameElement))
    location.hash = `view=${newest.id}`;
  showChosen();
});

/**
 * The chat calls this when it shows another conversation.
 * @param {string | null} key
 */
function selectConversation(key) {
  if (key === conversation) return;
  conversation = key;
  if (link.tell("select", { conversation })) return;
  apps.refresh(conversation);
  if (!views?.find(({ id }) => id === shown?.id)?.conversation) shown?.remount();
}

function showChosen() {
  const id = new URLSearchParams(location.hash.slice(1)).get("view");
  if (views && id !== (shown?.id ?? null)) {
    shown?.remove();
    shown = id
      ? showView(link, id, byId("stage"), {
          close: () => close(id),
          cancel: () => link.request("cancel", { view: id }).catch((error) => toast(messageOf(error))),
          runAgain: apps.runAgain,
        })
      : undefined;
    shown?.update(views.find((view) => view.id === id));
    shown?.element.scrollIntoView({ block: "nearest" });
  }
  byId("no-view").hidden = Boolean(id);
  byId("views-section").hidden = !views?.length;
  fill(
    byId("views"),
    views?.map((view) =>
      h(
        "a",
        { class: "row", href: `#view=${view.id}`, "aria-current": view.id === id && "true" },
        h("span", {}, view.file ?? view.title),
        h("small", {}, [view.server, STATES[view.state]].filter(Boolean).join(" · ")),
      ),
    ),
  );
}

/** @param {string} id */
async function close(id) {
  const closing = shown;
  shown = undefined;
  location.hash = "";
  await closing?.remove();
  await link.request("close", { view: id }).catch((error) => toast(messageOf(error)));
}
