// The editor of the `mcp` section. Nothing but the user's own act replaces what they typed, or moves the focus.
import { ApiError, api } from "../api.js";
import { busy, byId, confirmed, fill, h, messageOf, notice } from "../dom.js";
import { codeArea, placeOf } from "./code-area.js";
import { conflictNotice } from "./conflict.js";
import { allDrafts, keepDraft } from "./drafts.js";
import { publish, waitingNotice } from "./publish.js";

/** @import { Conflict } from "./conflict.js" */
/** @typedef {{text: string, revision: string, hasComments: boolean, renamed?: {from: string, to: string}[]}} Section */
/** @typedef {{base: string, text: string}} Draft */

/** Each tab has a draft of its own, and remembers only its name. */
const DRAFT_KEY = "clawmcp-editor-draft";
const DRAFT_PREFIX = "editor/";

const outcome = byId("editor-outcome");
const code = codeArea(byId("editor"), { typed, check, save: () => byId("save").click() });
const draftName =
  sessionStorage.getItem(DRAFT_KEY) ?? DRAFT_PREFIX + crypto.getRandomValues(new Uint32Array(2)).join("-");
// It is there only between two pages, since a duplicated tab gets a copy of the storage.
sessionStorage.removeItem(DRAFT_KEY);
addEventListener("pagehide", () => sessionStorage.setItem(DRAFT_KEY, draftName));

/** What the text was made from. A save merges the changes since then into what is saved by now. */
let base = "";
let latest = /** @type {Section} */ ({ text: "", revision: "", hasComments: true });
let isSaving = false;
/** Counts saves, so that an answer from before one is not taken for a later change. */
let saves = 0;

/** @param {() => Promise<void>} onSaved */
export function startEditor(onSaved) {
  /**
   * @param {HTMLElement} button
   * @param {() => Promise<HTMLElement>} finish What follows the save, and says how it went.
   */
  function savesOnClick(button, finish) {
    const saveAndFinish = async () => {
      const notes = !isSaving && (await save());
      if (!notes) return;
      onSaved();
      fill(outcome, await finish(), notes);
    };
    button.addEventListener("click", () => busy(button, saveAndFinish));
  }
  savesOnClick(byId("save"), async () => notice("good", "Saved."));
  savesOnClick(byId("publish"), () => {
    fill(outcome, waitingNotice());
    return publish();
  });
  byId("revert").addEventListener("click", async () => {
    if (!(await confirmed("Discard your changes?", "The editor goes back to what is saved.", "Discard"))) return;
    fill(outcome);
    showLatest();
  });
}

/** Follows the file while the text is untouched, and otherwise checks the text against it. */
export async function refreshEditor() {
  const savesBefore = saves;
  /** @type {[Section, Record<string, Draft> | undefined]} */
  const [saved, drafts] = await Promise.all([api("GET", "/api/section"), isOpen() ? undefined : allDrafts()]);
  if (isSaving || saves !== savesBefore) return;
  byId("values-only").hidden = saved.hasComments;
  if (drafts && !isOpen()) open(drafts);
  // A console that has restarted has lost the draft.
  if (isChanged()) keep();
  if (saved.revision === latest.revision) return;
  latest = saved;
  // What the last save or publication came to is no longer so.
  if (!isChanged()) fill(outcome);
  await check();
}

/** @param {string} server */
export function editServer(server) {
  code.goTo(placeOf(code.text(), ["servers", server]) ?? { line: 1, column: 1 });
}

function isOpen() {
  return !byId("editor").hidden;
}

/** @param {Record<string, Draft>} drafts */
function open(drafts) {
  byId("editor").hidden = false;
  if (drafts[draftName]) return show(drafts[draftName]);
  const [name, draft] = Object.entries(drafts).findLast(([name, kept]) => kept && name.startsWith(DRAFT_PREFIX)) ?? [];
  if (!name || !draft) return;
  const forget = () => {
    keepDraft(name, null);
    fill(byId("other-draft"));
  };
  const take = async () => {
    if (isChanged() && !(await confirmed("Replace your text?", "This tab has unsaved changes too.", "Replace"))) return;
    show((await allDrafts())[name] ?? draft);
    forget();
    code.goTo({ line: 1, column: 1 });
    await check();
  };
  const buttons = [
    h("button", { type: "button", onclick: take }, "Continue here"),
    h("button", { type: "button", onclick: forget }, "Forget them"),
  ];
  fill(byId("other-draft"), notice("info", "Another tab has, or had, unsaved changes to the config.", buttons));
}

/** @param {Draft} draft */
function show(draft) {
  const wasChanged = isChanged();
  code.setText(draft.text);
  // Read back, since a textarea changes line endings.
  base = draft.base === draft.text ? code.text() : draft.base;
  fill(byId("editor-conflict"));
  showState();
  if (wasChanged || isChanged()) keep();
}

function showLatest() {
  show({ base: latest.text, text: latest.text });
}

function isChanged() {
  return code.text() !== base;
}

function keep() {
  keepDraft(draftName, isChanged() ? { base, text: code.text() } : null);
}

function showState() {
  byId("editor-state").textContent = isChanged() ? "Unsaved changes" : "No unsaved changes";
  byId("revert").hidden = !isChanged();
}

function typed() {
  fill(outcome);
  showState();
  keep();
}

async function check() {
  const [text, savesBefore] = [code.text(), saves];
  if (!isChanged()) return showLatest();
  const refusal = await api("POST", "/api/section/check", { text, base }).then(
    () => undefined,
    (error) => error,
  );
  if (text === code.text() && saves === savesBefore) showRefusal(refusal, text);
}

/**
 * False if it is about neither the text's problems nor a conflict.
 * @param {unknown} refusal
 * @param {string} text The text that was refused.
 */
function showRefusal(refusal, text) {
  /** @type {{code?: string, problems?: import("./code-area.js").Problem[], conflict?: Conflict}} */
  const { problems = [], conflict } = refusal instanceof ApiError ? refusal.details : {};
  /** @param {Draft} settled */
  const settle = (settled) => {
    // The choice was made for a text that has been typed on since.
    if (text === code.text()) show(settled);
    byId("save").focus();
    check();
  };
  code.showProblems(problems);
  fill(byId("editor-conflict"), conflict && conflictNotice(conflict, settle));
  return problems.length > 0 || conflict !== undefined;
}

/** Gives what to tell besides, or `undefined` if it has failed. */
async function save() {
  const text = code.text();
  fill(outcome);
  if (!isChanged()) return [];
  isSaving = true;
  try {
    latest = await api("PUT", "/api/section", { text, base });
    // The user may have typed on meanwhile.
    if (code.text() === text) showLatest();
    else show({ base: text, text: code.text() });
    const renamed = (latest.renamed ?? []).map(({ from, to }) => `\`${from}\` is now \`${to}\`.`);
    return renamed.map((news) => notice("info", `${news} Rules and pins go by name, so they do not follow it.`));
  } catch (error) {
    const isExplained = showRefusal(error, text);
    fill(outcome, notice("bad", isExplained ? "Not saved." : `Not saved: ${messageOf(error)}`));
    return undefined;
  } finally {
    isSaving = false;
    saves++;
  }
}
