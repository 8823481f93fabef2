// The editor of the `mcp` section. Nothing but the user's own click ever replaces what they typed.
import { ApiError, api } from "../api.js";
import { busy, byId, confirmed, fill, h, messageOf, notice, prose } from "../dom.js";
import { goTo, paint } from "./code-area.js";
import { publish } from "./publish.js";

/** @typedef {{text: string, revision: string, hasComments: boolean}} Section */
/** @typedef {{line: number, column: number, message: string}} Problem */

const CHECK_AFTER_MS = 500;

const area = /** @type {HTMLTextAreaElement} */ (byId("editor-text"));
const backdrop = byId("editor-lines");
const outcome = byId("editor-outcome");

/** What the text was made from. */
let base = /** @type {Section} */ ({ text: "", revision: "", hasComments: true });
let conflictRevision = "";
let isSaving = false;
let checkTimer = 0;

/** @param {() => Promise<void>} onSaved */
export function startEditor(onSaved) {
  /** @param {() => Promise<HTMLElement>} finish What follows the save, and says how it went. */
  async function saveThen(finish) {
    if (isSaving || !(await save())) return;
    onSaved();
    fill(outcome, await finish());
  }
  const saveOnly = () => busy(byId("save"), () => saveThen(async () => notice("good", "Saved.")));

  byId("save").addEventListener("click", saveOnly);
  byId("publish").addEventListener("click", () =>
    busy(byId("publish"), () =>
      saveThen(() => {
        fill(outcome, h("p", { class: "loading", role: "status" }, "Saved. Waiting for the Gateway…"));
        return publish();
      }),
    ),
  );
  byId("revert").addEventListener("click", async () => {
    if (!(await confirmed("Discard your changes?", "The editor goes back to what is saved.", "Discard"))) return;
    load(base);
    onSaved();
  });
  area.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saveOnly();
  });
  area.addEventListener("input", () => {
    fill(outcome);
    draw([]);
    clearTimeout(checkTimer);
    checkTimer = setTimeout(check, CHECK_AFTER_MS);
  });
  addEventListener("beforeunload", (event) => {
    if (isChanged()) event.preventDefault();
  });
  return { refresh };
}

function isChanged() {
  return area.value !== base.text;
}

/** Follows the file while the text is untouched, and otherwise warns of a change to it. */
async function refresh() {
  const known = base;
  /** @type {Section} */
  const saved = await api("GET", "/api/section");
  if (isSaving || base !== known || saved.revision === base.revision) return;
  if (isChanged()) {
    showConflict(saved);
  } else {
    fill(outcome);
    load(saved);
  }
}

/** @param {Section} section */
function load(section) {
  // Setting the value moves the caret and forgets the undo history.
  if (area.value !== section.text) area.value = section.text;
  // Read back, since a textarea changes line endings.
  adopt({ ...section, text: area.value });
}

/** @param {Section} section */
function adopt(section) {
  base = section;
  conflictRevision = "";
  fill(byId("editor-conflict"));
  byId("editor").hidden = false;
  byId("values-only").hidden = section.hasComments;
  showProblems([]);
}

/** @param {Problem[]} problems */
function draw(problems) {
  paint(
    backdrop,
    area.value,
    problems.map((problem) => problem.line),
  );
  byId("editor-state").textContent = isChanged() ? "Unsaved changes" : "No unsaved changes";
  byId("revert").hidden = !isChanged();
}

async function check() {
  const text = area.value;
  const problems = await api("POST", "/api/section/check", { text }).then(() => [], problemsOf);
  if (text === area.value) showProblems(problems);
}

/**
 * @param {unknown} error
 * @returns {Problem[]}
 */
function problemsOf(error) {
  return error instanceof ApiError ? (error.details.problems ?? []) : [];
}

/** @param {Problem[]} problems */
function showProblems(problems) {
  draw(problems);
  area.ariaInvalid = String(problems.length > 0);
  const items = problems.map((problem) =>
    h(
      "li",
      {},
      h(
        "button",
        { type: "button", onclick: () => goTo(area, backdrop, problem) },
        `Line ${problem.line}, column ${problem.column}`,
      ),
      prose(problem.message),
    ),
  );
  fill(
    byId("editor-problems"),
    items.length > 0 && h("div", { class: "notice bad", role: "status" }, h("ul", {}, items)),
  );
}

/** @param {Section} saved */
function showConflict(saved) {
  if (conflictRevision === saved.revision) return;
  conflictRevision = saved.revision;
  const keepMine = () => {
    adopt(saved);
    fill(outcome, notice("info", "Saving will now replace the other change."));
    byId("save").focus();
  };
  const takeTheirs = () => {
    load(saved);
    area.focus({ preventScroll: true });
  };
  fill(
    byId("editor-conflict"),
    notice(
      "warn",
      "The section was changed elsewhere while you were editing. Your text is still here, and is not saved.",
      h("button", { type: "button", onclick: keepMine }, "Keep mine"),
      h("button", { type: "button", onclick: takeTheirs }, "Discard mine"),
      h("details", {}, h("summary", {}, "What is saved now"), h("pre", { class: "code", tabindex: 0 }, saved.text)),
    ),
  );
}

async function save() {
  const text = area.value;
  fill(outcome);
  if (!isChanged()) return true;
  isSaving = true;
  clearTimeout(checkTimer);
  try {
    const saved = await api("PUT", "/api/section", { text, revision: base.revision });
    // The user may have typed on meanwhile.
    if (area.value === text) load(saved);
    else adopt(saved);
    return true;
  } catch (error) {
    await showRefusal(error);
    return false;
  } finally {
    isSaving = false;
  }
}

/** @param {unknown} error */
async function showRefusal(error) {
  const problems = problemsOf(error);
  const fail = (/** @type {unknown} */ cause) => fill(outcome, notice("bad", `Not saved: ${messageOf(cause)}`));
  if (problems.length > 0) {
    showProblems(problems);
    goTo(area, backdrop, problems[0]);
  } else if (error instanceof ApiError && error.code === "conflict") {
    conflictRevision = "";
    await api("GET", "/api/section").then(showConflict, fail);
    byId("editor-conflict").querySelector("button")?.focus();
  } else {
    fail(error);
  }
}
