// The page behind an "Open app" link: one view, and nothing of the console.
import { Link } from "../apps/link.js";
import { showQuestions } from "../apps/questions.js";
import { showView } from "../apps/view.js";
import { byId, fill, h, notice } from "../dom.js";

/** @import { Summary } from "../apps/view.js" */

const GONE = 410;

// Telegram adds parameters of its own to the fragment.
const [ticket] = location.hash.slice(1).split(/[?&]/);
/** @type {string | undefined} */
let pass = withStorage((storage) => storage.getItem(ticket)) ?? undefined;

addEventListener("hashchange", () => location.reload());
const admission = ticket ? await askForPass() : "incomplete";
if (admission === "granted") show();
else if (admission === "incomplete") refuse("This link is incomplete", "Open it from the chat, or copy all of it.");
else if (admission === "expired" && pass)
  refuse("This App has been closed", "Ask for it again in the chat to get a new link.");
else if (admission === "expired")
  refuse("This link has expired", "A link works for two minutes. Ask for the App again in the chat to get a new one.");
else
  refuse(
    "The App cannot be reached",
    "The computer that runs it does not answer.",
    h("button", { type: "button", onclick: () => location.reload() }, "Try again"),
  );

async function askForPass() {
  try {
    const response = await fetch("/pass", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ ticket, pass }),
    });
    if (!response.ok) return response.status === GONE ? "expired" : "unreachable";
    pass = (await response.json()).pass;
  } catch {
    return "unreachable";
  }
  withStorage((storage) => storage.setItem(ticket, pass ?? ""));
  return "granted";
}

function show() {
  const link = new Link(() => new WebSocket(`wss://${location.host}/view`, ["clawmcp", `pass.${pass}`]));
  /** @type {ReturnType<typeof showView> | undefined} */
  let shown;
  showQuestions(link, byId("questions"));
  link.on("views", (/** @type {Summary[]} */ [view]) => {
    if (!view || shown) return;
    document.title = view.title;
    shown = showView(link, view.id, byId("stage"), { place: "Opened from a link" });
    shown.update(view);
  });
  link.on("connected", () => fill(byId("connection")));
  link.on("disconnected", async () => {
    fill(byId("connection"), notice("warn", "There is no connection to the App. Trying again…"));
    // A browser does not tell why a socket was refused.
    if ((await askForPass()) === "expired") location.reload();
  });
}

/**
 * @param {string} title
 * @param {string} advice
 * @param {HTMLElement} [action]
 */
function refuse(title, advice, action) {
  fill(
    byId("refusal"),
    h("img", { src: "/assets/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", {}, title),
    h("p", {}, advice),
    action,
  );
  byId("refusal").hidden = false;
}

/**
 * A browser may deny storage to a framed page, which then lasts until it is reloaded.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
