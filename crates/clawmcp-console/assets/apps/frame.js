// One App in its sandbox. This only relays and lays out; the host decides every request.
import { h } from "../dom.js";
import { darkScheme, device, theme } from "./host-context.js";

/** @import { Link } from "./link.js" */
/** @import { Mode, MountEvents, Rpc } from "./messages.js" */
/**
 * @typedef {object} Listeners
 * @property {(hasChat: boolean) => void} ready The App has finished its handshake, and was told whether it has a chat.
 * @property {(reason: string) => void} failed
 * @property {(advice: string) => void} blocked The App's policy or a rule has kept something from it.
 * @property {() => void} wantsToClose
 * @property {(mode: Mode) => void} displayChanged
 * @property {(line: MountEvents["log"]) => void} logged
 * @property {(status: MountEvents["status"]) => void} statusChanged
 * @property {() => void} ended The host no longer has the view.
 */

const MIN_HEIGHT = 160;
const MAX_HEIGHT = 1200;
const START_TIMEOUT_MS = 15_000;
const TEARDOWN_TIMEOUT_MS = 500;
const TEARDOWN_ID = "teardown";

/**
 * Shows a view in `box`, which must be on the page and stay where it is, as a moved frame reloads.
 * @param {Link} link
 * @param {string} viewId
 * @param {HTMLElement} box
 * @param {Listeners} listeners
 */
export async function mountApp(link, viewId, box, listeners) {
  /** What a new mount must know of the App. */
  const running = { mode: /** @type {Mode} */ ("inline"), hasResult: false, watchesFile: false };
  const dimensions = () => ({
    width: box.clientWidth,
    ...(running.mode === "inline" ? { maxHeight: MAX_HEIGHT } : { height: box.clientHeight }),
  });
  const context = { ...theme(), ...device(), containerDimensions: dimensions() };
  const mounted = await link.request("mount", { view: viewId, context });
  /** Empty while the host has none for it. */
  let { mount } = mounted;

  const { origin } = new URL(mounted.sandboxUrl);
  const sandbox = "allow-scripts allow-same-origin allow-forms";
  const frame = h("iframe", { title: mounted.view.title, sandbox, src: mounted.sandboxUrl });
  const removed = new AbortController();
  const { signal } = removed;
  /** The ids of the App's requests that the host has yet to answer. */
  const unanswered = new Set();
  let isReady = false;
  let hasChat = false;
  let tornDown = () => {};
  let starting = giveUpAfter(`The sandbox at ${origin} does not answer. Check that this browser can reach it.`);

  /** @param {string} reason */
  function giveUpAfter(reason) {
    return setTimeout(() => listeners.failed(reason), START_TIMEOUT_MS);
  }

  /** @param {object} message */
  function post(message) {
    frame.contentWindow?.postMessage({ jsonrpc: "2.0", ...message }, origin);
  }

  /** @type {(id: unknown, message: string) => void} */
  const refuse = (id, message) => post({ id, error: { code: -32000, message } });

  /** @param {object} params */
  function tellContext(params) {
    if (isReady) post({ method: "ui/notifications/host-context-changed", params });
  }

  /** @param {Mode} mode */
  function display(mode) {
    running.mode = mode;
    listeners.displayChanged(mode);
    tellContext({ displayMode: mode, containerDimensions: dimensions() });
  }

  /** @param {Rpc} message */
  function relay(message) {
    const { id, method, params } = message;
    const isUnattended = method === "ui/message" && (document.hidden || document.activeElement !== frame);
    const problem =
      (!mount && "The console no longer has this view.") ||
      (isUnattended && "An App may send a message only while the user is in it.") ||
      link.tell("relay", { mount, message });
    if (method === "resources/subscribe") running.watchesFile = true;
    if (method === "notifications/cancelled") unanswered.delete(params?.requestId);
    if (id === undefined) return;
    if (problem) refuse(id, problem);
    else if (typeof id === "string" || typeof id === "number") unanswered.add(id);
  }

  /** @param {Rpc} message */
  function takeFromApp(message) {
    const { id, method, params } = message;
    if (method === "ui/notifications/sandbox-proxy-ready") {
      clearTimeout(starting);
      starting = giveUpAfter("The App did not start within 15 seconds.");
      post({ method: "ui/notifications/sandbox-resource-ready", params: { html: mounted.html } });
    } else if (method === "ui/notifications/size-changed") {
      const height = Number(params?.height);
      if (height > 0) box.style.setProperty("--app-height", `${Math.min(Math.max(height, MIN_HEIGHT), MAX_HEIGHT)}px`);
    } else if (method === "clawmcp/blocked") {
      listeners.blocked(adviceOn(String(params?.blockedURI), String(params?.effectiveDirective)));
    } else if (method === "ui/notifications/request-teardown") {
      listeners.wantsToClose();
    } else if (method === "ui/notifications/initialized" && !isReady) {
      clearTimeout(starting);
      isReady = true;
      listeners.ready(hasChat);
      relay(message);
    } else if (method !== undefined) {
      relay(message);
    } else if (id === TEARDOWN_ID) {
      tornDown();
    }
  }

  /** @param {Rpc} message */
  function takeFromHost(message) {
    const { id, method, result, error } = message;
    unanswered.delete(id);
    if (!isReady) hasChat ||= Boolean(result?.hostCapabilities?.message);
    running.hasResult ||= method === "ui/notifications/tool-result" || method === "ui/notifications/tool-cancelled";
    // The App may not show it.
    if (error?.data?.["clawmcp/refused"]) listeners.blocked(`A request of the App was refused. ${error.message}`);
    post(message);
  }

  function loseMount() {
    mount = "";
    for (const id of unanswered) refuse(id, "The console has lost this request, which may have been carried out.");
    unanswered.clear();
  }

  addEventListener(
    "message",
    ({ source, origin: sender, data }) => {
      if (source === frame.contentWindow && sender === origin && typeof data === "object" && data) takeFromApp(data);
    },
    { signal },
  );
  /** @type {<Name extends keyof MountEvents>(event: Name, listener: (params: MountEvents[Name]) => void) => void} */
  const hear = (event, listener) => link.on(event, (params) => params.mount === mount && listener(params), signal);
  hear("relay", ({ message }) => takeFromHost(message));
  hear("display", ({ mode }) => display(mode));
  hear("log", listeners.logged);
  hear("status", listeners.statusChanged);
  hear("ended", () => {
    loseMount();
    listeners.ended();
  });
  link.on("restarted", loseMount, signal);
  darkScheme.addEventListener("change", () => tellContext(theme()), { signal });
  let told = JSON.stringify(context.containerDimensions);
  const resizes = new ResizeObserver(() => {
    if (told !== (told = JSON.stringify(dimensions()))) tellContext({ containerDimensions: dimensions() });
  });
  resizes.observe(box);
  box.append(frame);

  return {
    mounted,
    mount: () => mount,
    isReady: () => isReady,
    leaveDisplayMode() {
      if (running.mode === "inline") return;
      // Without waiting for the host, which may be out of reach.
      display("inline");
      link.tell("display", { mount, mode: "inline" });
    },
    /** Gets the running App a new mount, if it has lost its own. */
    async carryOn() {
      mount ||= (await link.request("mount", { view: viewId, context, running })).mount;
    },
    /** Lets the App finish its last calls first. */
    async remove() {
      clearTimeout(starting);
      resizes.disconnect();
      if (isReady) {
        post({ id: TEARDOWN_ID, method: "ui/resource-teardown", params: {} });
        await new Promise((resolve) => setTimeout((tornDown = () => resolve(undefined)), TEARDOWN_TIMEOUT_MS));
      }
      removed.abort();
      frame.remove();
      link.tell("unmount", { mount });
    },
  };
}

/**
 * The App could make a report up, so no more than a host name is taken from it.
 * @param {string} blocked
 * @param {string} directive
 */
function adviceOn(blocked, directive) {
  const trust = (/** @type {string} */ key) => `If you trust the server, set clawmcp.apps.${key} to true in its entry.`;
  if (blocked === "eval" || blocked === "wasm-eval") return `The App was not allowed to use eval. ${trust("eval")}`;
  if (blocked === "data" && directive.startsWith("script-src"))
    return `The App was not allowed to load a data: script. ${trust("dataScripts")}`;
  const host = URL.canParse(blocked) && new URL(blocked).host.slice(0, 100);
  return host ? `The App was not allowed to reach ${host}.` : "";
}
