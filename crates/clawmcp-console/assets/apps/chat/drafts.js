// What the user has typed and not sent, for each conversation. All tabs of a browser share it.
import { storage } from "../storage.js";

/**
 * `sent` is an attempt of which it is not known yet whether it has arrived.
 * @typedef {{text: string, sent?: {run: string, text: string}}} Draft
 */

/** @type {ReturnType<typeof storage<Draft>>} */
const drafts = storage("localStorage", "clawmcp.draft.");

/** @param {string} conversation */
export function draftOf(conversation) {
  const draft = drafts.get(conversation);
  return typeof draft?.text === "string" ? draft : { text: "" };
}

/**
 * @param {string} conversation
 * @param {Partial<Draft>} changes
 */
export function editDraft(conversation, changes) {
  const draft = { ...draftOf(conversation), ...changes };
  drafts.set(conversation, draft.text || draft.sent ? draft : undefined);
}

/**
 * Takes what has arrived out of the draft. The user may have typed on meanwhile.
 * @param {string} conversation
 * @param {(run: string) => boolean} hasArrived
 */
export function settleDraft(conversation, hasArrived) {
  const { text, sent } = draftOf(conversation);
  if (!sent || !hasArrived(sent.run)) return false;
  editDraft(conversation, { text: text.startsWith(sent.text) ? text.slice(sent.text.length) : text, sent: undefined });
  return true;
}

export function conversationsWithDrafts() {
  return drafts.keys().filter((conversation) => draftOf(conversation).text.trim() !== "");
}
