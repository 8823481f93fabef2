// The page for Apps that are off. It makes way as soon as they run.
import { api } from "../api.js";
import { byId, fill, notice } from "../dom.js";

const POLL_MS = 1000;

for (let shown; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
  /** @type {{state?: "off" | "on" | "failed", reason?: string}} */
  const { state, reason } = await api("GET", "/api/apps/switch").catch(() => ({}));
  if (state === "on") location.reload();
  if (shown !== (shown = reason))
    fill(byId("problem"), reason && notice("bad", `Apps are switched on, but cannot start: ${reason}`));
}
