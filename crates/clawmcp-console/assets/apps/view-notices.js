// What stands above an App: all that keeps it from being live and current, and what can be done.
import { capitalized, notice } from "../dom.js";

/** @import { Summary, Trouble } from "./messages.js" */
/**
 * @typedef {object} Standing
 * @property {Summary} [view]
 * @property {Trouble | null} [trouble]
 * @property {number | null} [replaysFrom]
 * @property {boolean} [hasEnded] The host has let go of it.
 * @property {boolean} [lacksChat] The page has a conversation, and the App was told that it has none.
 */
/** @typedef {Record<"runAgain" | "takeOver" | "startServer" | "reload", HTMLElement | undefined>} Remedies */

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {number} time */
export function when(time) {
  return (new Date(time).toDateString() === new Date().toDateString() ? TIME : DAY).format(time);
}

/**
 * @param {Standing} standing
 * @param {Remedies} remedies
 */
export function noticesOn({ view, trouble, replaysFrom, hasEnded, lacksChat }, remedies) {
  if (!view) return [];
  if (hasEnded) return [notice("warn", "This view has been closed. What it shows stays, but it can ask for nothing.")];
  const isLive = view.state !== "readOnly";
  return [
    trouble?.kind === "off" && notice("warn", `This App cannot reach its server. ${capitalized(trouble.reason)}`),
    trouble?.kind === "failed" &&
      notice("warn", `The server \`${view.server}\` has stopped: ${trouble.reason}`, remedies.startServer),
    noticeOnCall(view, remedies) ??
      (typeof replaysFrom === "number" &&
        notice("info", `This is the result from ${when(replaysFrom)}, and may be out of date.`, remedies.runAgain)),
    isLive &&
      lacksChat &&
      notice("info", "This App started before the chat, and may not offer to attach to it.", remedies.reload),
  ];
}

/**
 * @param {Summary} view
 * @param {Remedies} remedies
 */
function noticeOnCall({ state, opener, reason }, { runAgain, takeOver }) {
  if (state === "stopped") return notice("warn", `The App got no result: ${reason}`, runAgain);
  if (state === "failed") return notice("warn", `The tool reported an error. ${reason ?? ""}`, runAgain);
  if (state !== "readOnly") return undefined;
  if (opener !== "gateway") return notice("info", "This view is read-only, because its run was not kept.", runAgain);
  const advice = takeOver ? "Go on with this console's server of the same name, or ask" : "Ask";
  return notice(
    "info",
    `The Gateway has ended this view, so it is read-only. ${advice} the agent for a new one.`,
    takeOver,
  );
}
