// The page behind an "Open app" link: one view, and nothing of the console.
import { ignoreSecondClicks } from "../apps/cards.js";
import { Link } from "../apps/link.js";
import { showQuestions } from "../apps/questions.js";
import { storage } from "../apps/storage.js";
import { showView } from "../apps/view.js";
import { byId, fill, h, notice } from "../dom.js";

const GONE = 410;

// Telegram adds parameters of its own to the fragment.
const [ticket] = location.hash.slice(1).split(/[?&]/);
/** @type {ReturnType<typeof storage<string>>} */
const passes = storage("sessionStorage", "");
let pass = passes.get(ticket);
let view = "";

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
    ({ pass, view } = await response.json());
  } catch {
    return "unreachable";
  }
  passes.set(ticket, pass);
  return "granted";
}

function show() {
  const link = new Link((query) => new WebSocket(`wss://${location.host}/view${query}`, ["clawmcp", `pass.${pass}`]));
  ignoreSecondClicks();
  showQuestions(link, byId("questions"));
  showView(link, view, byId("stage"), { isGuest: true });
  link.on("status", (status) => (document.title = status.view.title));
  link.on("connected", () => fill(byId("connection")));
  link.on("disconnected", async () => {
    fill(byId("connection"), notice("warn", "There is no connection to the App. Trying again…"));
    // A browser does not tell why a socket was refused.
    if ((await askForPass()) !== "expired") return;
    link.close();
    fill(
      byId("connection"),
      notice("warn", "This App has been closed. Ask for it again in the chat to get a new link."),
    );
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
