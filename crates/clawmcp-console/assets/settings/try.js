// The dialog that calls one tool, with arguments from a form or as JSON.
import { api, ApiError } from "../api.js";
import { showResult } from "../blocks.js";
import { busy, closing, dialog, fill, h, labelled, messageOf, notice } from "../dom.js";
import { parseExactly } from "../json.js";
import { schemaForm } from "../schema-form.js";
import { isObject, isSame, text } from "../schema-form/schema.js";
import { failure } from "./advice.js";
import { allDrafts, keepDraft } from "./drafts.js";

/** @import { Schema } from "../schema-form.js" */
/** @import { Tool } from "./tools.js" */
/** @typedef {{isRaw: boolean, json: string}} Draft */

/**
 * @param {string} server
 * @param {Tool} tool
 * @param {() => unknown} signIn
 */
export async function openCall(server, tool, signIn) {
  const draftName = JSON.stringify(["try", server, tool.name]);
  const fields = argumentsForm(tool.inputSchema ?? {}, (await allDrafts())[draftName]);
  const submit = h("button", { class: "primary" }, "Run");
  const outcome = h("div", { class: "stack" });
  const caution = h("small", {}, "This really calls the tool. Closing the dialog cancels it.");
  const form = h(
    "form",
    { class: "stack", novalidate: true },
    fields.element,
    caution,
    h("div", { class: "actions end" }, fields.buttons, submit),
  );
  const description = text(tool.description) && h("p", { class: "description", tabindex: 0 }, text(tool.description));
  const signal = closing(dialog(tool.name, description || null, form, outcome));
  /** @type {HTMLElement} */ (form.querySelector("input, select, textarea") ?? submit).focus();

  async function run() {
    fill(outcome);
    const value = fields.value();
    if (!value) return;
    const started = performance.now();
    try {
      const result = await api("POST", "/api/tools/call", { server, tool: tool.name, arguments: value }, signal);
      const status = result?.isError
        ? notice("bad", "The tool reported an error.")
        : notice("good", `Done in ${Math.round(performance.now() - started)} ms.`);
      fill(outcome, status, showResult(result ?? {}));
      if (!result?.isError && isSame(value, fields.typed())) keepDraft(draftName, null);
    } catch (error) {
      const isRefused = error instanceof ApiError && error.code === "refused";
      fill(
        outcome,
        isRefused
          ? notice("warn", `Refused, and not sent to the server. ${error.message}`)
          : failure(error, { signIn }),
      );
    }
    outcome.firstElementChild?.scrollIntoView({ block: "center" });
  }

  form.addEventListener("input", () => keepDraft(draftName, fields.draft()));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, run);
  });
}

/**
 * The same arguments as a form or as JSON.
 * @param {Schema} schema
 * @param {Draft | undefined} draft
 */
function argumentsForm(schema, draft) {
  const raw = h("textarea", { rows: 8, class: "mono", spellcheck: "false" }, draft?.json);
  const problem = h("div");
  const element = h("div", { class: "stack" });
  const formOf = (/** @type {Record<string, unknown> | undefined} */ values) =>
    schemaForm(schema, undefined, { offersBlanks: true, values });
  const switcher = h("button", { type: "button", onclick: switchOver });
  const reset = h("button", { type: "button", class: "quiet", onclick: () => change(formOf(undefined)) }, "Reset");
  /** @type {ReturnType<typeof formOf> | undefined} Absent while the JSON is shown. */
  let form;

  /** @param {typeof form} next */
  function show(next) {
    form = next;
    switcher.textContent = form ? "Edit as JSON" : "Edit as a form";
    fill(element, form?.element ?? labelled("Arguments", raw, "A JSON object, which is sent as it is."), fill(problem));
  }

  /** @param {typeof form} next */
  function change(next) {
    show(next);
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function typedJson() {
    const value = parseExactly(raw.value.trim() || "{}");
    if (!isObject(value)) throw new Error("Enter an object, { … }.");
    return value;
  }

  /** @param {(error: unknown) => unknown} onError */
  function readJson(onError = (error) => fill(problem, notice("bad", messageOf(error)))) {
    try {
      return typedJson();
    } catch (error) {
      onError(error);
      return undefined;
    }
  }

  function switchOver() {
    if (form) {
      raw.value = JSON.stringify(form.typed(), null, 2);
      return change(undefined);
    }
    const values = readJson();
    const next = values && formOf(values);
    if (next && isSame(next.typed(), values)) change(next);
    else if (next) fill(problem, notice("warn", "The form cannot show these arguments, so they stay as JSON."));
  }

  raw.addEventListener("input", () => fill(problem));
  show(draft?.isRaw ? undefined : formOf(draft && readJson()));
  return {
    element,
    buttons: [reset, switcher],
    value: () => (form ? form.value() : readJson()),
    typed: () => (form ? form.typed() : readJson(() => {})),
    /** @returns {Draft} */
    draft: () => ({ isRaw: !form, json: form ? JSON.stringify(form.typed()) : raw.value }),
  };
}
