// One App in its sandbox. This only relays and lays out; the host decides every request.
import { h } from "../dom.js";
import { darkScheme, device, theme } from "./host-context.js";

/** @import { Link } from "./link.js" */
/**
 * @typedef {object} Listeners
 * @property {() => void} ready The App has finished its handshake.
 * @property {(reason: string) => void} failed
 * @property {(advice: string) => void} blocked The App's policy or a rule has kept something from it.
 * @property {() => void} wantsToClose
 * @property {(mode: string) => void} displayChanged
 * @property {(line: {level: string, text: string}) => void} logged
 * @property {() => void} expired
 */

const MIN_HEIGHT = 160;
const MAX_HEIGHT = 1200;
const START_PATIENCE_MS = 15_000;
const TEARDOWN_PATIENCE_MS = 500;
const TEARDOWN_ID = "teardown";

/**
 * Shows a view in `box`, which must be on the page and stay where it is, as a moved frame reloads.
 * @param {Link} link
 * @param {string} viewId
 * @param {HTMLElement} box
 * @param {Listeners} listeners
 */
export async function mountApp(link, viewId, box, listeners) {
  let mode = "inline";
  const dimensions = () => ({
    width: box.clientWidth,
    ...(mode === "inline" ? { maxHeight: MAX_HEIGHT } : { height: box.clientHeight }),
  });
  const context = { ...theme(), ...device(), containerDimensions: dimensions() };
  const { mount, view, html, sandboxUrl, prefersBorder, dropped } = await link.request("mount", {
    view: viewId,
    context,
  });

  const { origin } = new URL(sandboxUrl);
  const frame = h("iframe", {
    title: view.title,
    sandbox: "allow-scripts allow-same-origin allow-forms",
    src: sandboxUrl,
  });
  const removed = new AbortController();
  const { signal } = removed;
  let isReady = false;
  let tornDown = () => {};
  let patience = giveUpAfter(`The sandbox at ${origin} does not answer. Check that this browser can reach it.`);

  /** @param {string} reason */
  function giveUpAfter(reason) {
    return setTimeout(() => listeners.failed(reason), START_PATIENCE_MS);
  }
  /** @param {object} message */
  function post(message) {
    frame.contentWindow?.postMessage({ jsonrpc: "2.0", ...message }, origin);
  }
  /** @param {object} params */
  function tellContext(params) {
    if (isReady) post({ method: "ui/notifications/host-context-changed", params });
  }
  /** @param {string} next */
  function display(next) {
    mode = next;
    listeners.displayChanged(mode);
    tellContext({ displayMode: mode, containerDimensions: dimensions() });
  }
  /** @param {any} message */
  function relay(message) {
    const isUnattended = message.method === "ui/message" && (document.hidden || document.activeElement !== frame);
    const problem = isUnattended
      ? "An App may send a message only while the user is in it."
      : link.tell("relay", { mount, message });
    if (problem && message.id !== undefined) post({ id: message.id, error: { code: -32000, message: problem } });
  }

  addEventListener(
    "message",
    ({ source, origin: sender, data }) => {
      if (source !== frame.contentWindow || sender !== origin || typeof data !== "object" || data === null) return;
      if (data.method === "ui/notifications/sandbox-proxy-ready") {
        clearTimeout(patience);
        patience = giveUpAfter("The App did not start within 15 seconds.");
        post({ method: "ui/notifications/sandbox-resource-ready", params: { html } });
      } else if (data.method === "ui/notifications/size-changed") {
        const height = Number(data.params?.height);
        if (height > 0)
          box.style.setProperty("--app-height", `${Math.min(Math.max(height, MIN_HEIGHT), MAX_HEIGHT)}px`);
      } else if (data.method === "clawmcp/blocked") {
        listeners.blocked(adviceOn(String(data.params?.blockedURI), String(data.params?.effectiveDirective)));
      } else if (data.method === "ui/notifications/request-teardown") {
        listeners.wantsToClose();
      } else if (data.method === "ui/notifications/initialized" && !isReady) {
        clearTimeout(patience);
        isReady = true;
        listeners.ready();
        relay(data);
      } else if (data.method === undefined) {
        if (data.id === TEARDOWN_ID) tornDown();
      } else {
        relay(data);
      }
    },
    { signal },
  );

  /** @type {(event: string, listener: (params: any) => void) => void} */
  const hear = (event, listener) => link.on(event, (params) => params.mount === mount && listener(params), signal);
  hear("relay", ({ message }) => {
    // The App may not show it.
    if (message.error?.data?.["clawmcp/refused"])
      listeners.blocked(`A request of the App was refused. ${message.error.message}`);
    post(message);
  });
  hear("display", (params) => display(params.mode));
  hear("log", listeners.logged);
  hear("expired", listeners.expired);
  darkScheme.addEventListener("change", () => tellContext(theme()), { signal });
  let told = JSON.stringify(context.containerDimensions);
  const resizes = new ResizeObserver(() => {
    if (told !== (told = JSON.stringify(dimensions()))) tellContext({ containerDimensions: dimensions() });
  });
  resizes.observe(box);
  box.append(frame);

  return {
    mount: /** @type {string} */ (mount),
    view,
    prefersBorder: /** @type {boolean | null} */ (prefersBorder),
    dropped: /** @type {string[]} */ (dropped),
    /** @param {string} next */
    display(next) {
      link.tell("display", { mount, mode: next });
    },
    /** Lets the App finish its last calls first. */
    async remove() {
      clearTimeout(patience);
      resizes.disconnect();
      if (isReady) {
        post({ id: TEARDOWN_ID, method: "ui/resource-teardown", params: {} });
        await new Promise((resolve) => setTimeout((tornDown = () => resolve(undefined)), TEARDOWN_PATIENCE_MS));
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
