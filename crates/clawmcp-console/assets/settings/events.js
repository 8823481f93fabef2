// Hears from the console what has changed, for as long as the page is visible.
import { socket } from "../api.js";

/** @import { Running } from "./instances.js" */
/** @typedef {{kind: "config"} | ({kind: "instances"} & Running)} Change */

const RECONNECT_MS = 1000;

/**
 * @param {() => void} onConfig Also called when the console is lost, and for each attempt to reach it.
 * @param {(running: Running) => void} onInstances
 */
export function followChanges(onConfig, onInstances) {
  /** @type {WebSocket | undefined} */
  let open;

  function connect() {
    if (open || document.hidden) return;
    open = socket("/api/changes");
    open.addEventListener("message", ({ data }) => {
      /** @type {Change} */
      const change = JSON.parse(data);
      if (change.kind === "config") onConfig();
      else onInstances(change);
    });
    open.addEventListener("close", () => {
      open = undefined;
      if (document.hidden) return;
      onInstances({ instances: [] });
      onConfig();
      setTimeout(connect, RECONNECT_MS);
    });
  }

  document.addEventListener("visibilitychange", () => (document.hidden ? open?.close() : connect()));
  connect();
}
