// The editor of a config file that is not JSON5.
import { ApiError, api } from "../api.js";
import { busy, byId, fill, messageOf, notice, toast } from "../dom.js";
import { codeArea } from "./code-area.js";
import { allDrafts, keepDraft } from "./drafts.js";

/** @import { Problem } from "./code-area.js" */

const DRAFT = "repair";

const panel = byId("repair");
const outcome = byId("repair-outcome");
const code = codeArea(panel, { typed, check, save: () => byId("repair-save").click() });
/** The file as it was shown. */
let base = "";

/** @param {() => Promise<void>} onSaved */
export function startRepair(onSaved) {
  async function save() {
    try {
      await api("PUT", "/api/repair", { base, text: code.text() });
      keepDraft(DRAFT, null);
      toast("Saved");
      await onSaved();
    } catch (error) {
      code.showProblems(problemsOf(error));
      fill(outcome, notice("bad", problemsOf(error).length > 0 ? "Not saved." : `Not saved: ${messageOf(error)}`));
    }
  }
  byId("repair-save").addEventListener("click", () => busy(byId("repair-save"), save));
  byId("repair-revert").addEventListener("click", () => {
    keepDraft(DRAFT, null);
    closeRepair();
    onSaved();
  });
}

/** Opens at the error, if the config has a syntax error. What has been typed here stays. */
export async function offerRepair() {
  /** @type {[{file: {path: string, text: string, problem: Problem} | null}, Record<string, any>]} */
  const [{ file }, drafts] = await Promise.all([api("GET", "/api/repair"), allDrafts()]);
  if (!file) return closeRepair();
  if (!panel.hidden && (file.text === base || code.text() !== base)) return;
  const draft = drafts[DRAFT]?.base === file.text ? drafts[DRAFT] : undefined;
  const isIdle = document.activeElement === document.body;
  base = file.text;
  panel.hidden = false;
  byId("repair-path").textContent = file.path;
  fill(outcome);
  code.setText(draft?.text ?? base);
  code.showProblems([file.problem]);
  if (isIdle) code.goTo(file.problem);
  if (draft) await check();
}

export function closeRepair() {
  panel.hidden = true;
}

function typed() {
  fill(outcome);
  keepDraft(DRAFT, { base, text: code.text() });
}

async function check() {
  const text = code.text();
  const problems = await api("POST", "/api/repair/check", { base, text }).then(() => [], problemsOf);
  if (text === code.text()) code.showProblems(problems);
}

/**
 * @param {unknown} error
 * @returns {Problem[]}
 */
function problemsOf(error) {
  return error instanceof ApiError ? (error.details.problems ?? []) : [];
}
