// A server's form, standard or with OpenAI's extensions.
import { busy, fill, h, messageOf, notice } from "../dom.js";
import { schemaForm } from "../schema-form.js";
import { showResult, thumbnail } from "../blocks.js";
import { button } from "./cards.js";
import { storage } from "./storage.js";
import { mountOf, showView } from "./view.js";

/** @import { Schema } from "../schema-form.js" */
/** @import { Link } from "./link.js" */
/** @import { Asker, Form } from "./messages.js" */
/** @typedef {{value: unknown, label: string, description?: unknown, icon?: unknown, preview?: unknown}} Option */
/** @typedef {(target: unknown, parent: HTMLElement) => Promise<void>} Preview */

let nextGroup = 0;

/**
 * What the open forms hold, for after a reload.
 * @type {ReturnType<typeof storage<Record<string, unknown>>>}
 */
const typed = storage("sessionStorage", "clawmcp.form.");

/**
 * @param {Form} form
 * @param {import("./questions.js").Reply} answer
 * @param {{link: Link, id: string, asker: Asker, signal: AbortSignal}} question
 * @returns {import("./cards.js").Card}
 */
export function formCard({ message, schema }, answer, { link, id, asker, signal }) {
  const title = message || "The server asks";
  const refusals = [
    button("Cancel", () => answer({ action: "cancel" })),
    button("Decline", () => answer({ action: "decline" })),
  ];
  const unsupported = Object.entries(schema?.properties ?? {}).find(([, field]) => !isSupported(field));
  if (unsupported) {
    return {
      title,
      body: [
        notice(
          "warn",
          `This form cannot be shown, because its field \`${unsupported[0]}\` is of a kind that is not supported.`,
        ),
      ],
      buttons: refusals,
    };
  }

  const preview = previews(link, asker.view, signal);
  const fields = schemaForm(schema ?? {}, (field, plain) => extendedControl(field, plain, preview), {
    values: typed.get(id),
  });
  const accept = () => {
    const content = fields.value();
    if (content) answer({ action: "accept", content });
  };
  const form = h("form", { novalidate: true }, fields.element);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    accept();
  });
  const save = () => {
    const entries = Object.entries(fields.typed());
    typed.set(id, Object.fromEntries(entries.filter(([name]) => schema?.properties?.[name]?.format !== "password")));
  };
  form.addEventListener("input", save);
  signal.addEventListener("abort", () => signal.reason === "settled" && typed.set(id, undefined));
  return { title, body: [form], buttons: [...refusals, button("Accept", accept, "primary")] };
}

/**
 * Shows one preview at a time, for as long as the form is open.
 * @param {Link} link
 * @param {string | null} viewId
 * @param {AbortSignal} signal
 * @returns {Preview}
 */
function previews(link, viewId, signal) {
  let clear = () => {};
  signal.addEventListener("abort", () => clear());
  return async (target, parent) => {
    const result = await link.request("preview", { mount: mountOf(viewId) ?? "", target }).catch(messageOf);
    if (signal.aborted) return;
    clear();
    const id = typeof result !== "string" && typeof result.view === "string" && result.view;
    fill(parent, typeof result === "string" ? notice("bad", result) : !id && showResult(result));
    const view = id ? showView(link, id, parent) : undefined;
    clear = () => {
      view
        ?.remove()
        .then(() => link.request("close", { view: view.id }))
        .catch(() => {});
      fill(parent);
    };
  };
}

/**
 * A resource field that offers nothing but an upload is not.
 * @param {Schema} field
 */
function isSupported(field) {
  const input = field?.["x-openai-input"];
  return input === undefined || (["resource", "file"].includes(input?.type) && list(input.options).length > 0);
}

/**
 * @param {Schema} field
 * @param {() => import("../schema-form.js").Control} plain
 * @param {Preview} preview
 * @returns {import("../schema-form.js").Control | undefined}
 */
function extendedControl(field, plain, preview) {
  const item = field.type === "array" ? (field.items ?? {}) : field;
  const suggestions = list(item["x-openai-suggestions"] ?? field["x-openai-suggestions"]).map(constant);
  const constants = list(item.oneOf ?? item.anyOf).map(constant);
  if (field["x-openai-input"]) return choices(list(field["x-openai-input"].options).map(resource), field, preview);
  if (suggestions.length > 0) return suggested(suggestions, plain(), field.type === "array");
  return constants.some((option) => option.value !== undefined && (option.description ?? option.icon ?? option.preview))
    ? choices(constants, field, preview)
    : undefined;
}

/** @type {(option: Schema) => Option} */
const constant = (option) => ({
  value: option?.const,
  label: String(option?.title ?? option?.const),
  description: option?.description,
  icon: option?.["x-openai-thumbnail"],
  preview: option?._meta?.["openai/preview"]?.target,
});

/** @type {(option: Schema) => Option} */
const resource = (option) => ({
  ...constant(option),
  value: option?.uri,
  label: String(option?.title ?? option?.name ?? option?.uri),
  icon: option?._meta?.["openai/thumbnail"] ?? list(option?.icons)[0],
});

/**
 * @param {Option[]} options
 * @param {Schema} field
 * @param {Preview} preview
 */
function choices(options, field, preview) {
  const isSeveral = field.type === "array";
  const name = `choice-${nextGroup++}`;
  const isImplicit = field["x-openai-input"]?.selection === "implicit" && field.default === undefined;
  const inputs = options.map(({ value }) =>
    h("input", {
      type: isSeveral ? "checkbox" : "radio",
      name,
      checked: (isSeveral && isImplicit) || [field.default].flat().includes(value),
    }),
  );
  const rows = options.map(({ label, description, icon, preview: target }, index) =>
    h(
      "div",
      { class: "choice" },
      h(
        "label",
        { class: "check" },
        inputs[index],
        thumbnail(icon),
        h("span", {}, label, typeof description === "string" && h("small", {}, description)),
      ),
      target !== undefined && previewer(label, target, preview),
    ),
  );
  return {
    element: h("div", {}, rows),
    read() {
      const chosen = options.filter((_, index) => inputs[index].checked).map(({ value }) => value);
      if (!isSeveral || chosen.length === 0) return chosen[0];
      if (chosen.length < field.minItems) throw new Error(`Choose at least ${field.minItems}.`);
      if (chosen.length > field.maxItems) throw new Error(`Choose at most ${field.maxItems}.`);
      return chosen;
    },
  };
}

/**
 * @param {string} label
 * @param {unknown} target
 * @param {Preview} preview
 */
function previewer(label, target, preview) {
  const shown = h("div", { class: "stack choice-preview" });
  const show = () => preview(target, shown);
  const opener = h(
    "button",
    {
      type: "button",
      class: "quiet",
      "aria-label": `Preview ${label}`,
      onclick: ({ currentTarget }) => busy(currentTarget, show),
    },
    "Preview",
  );
  return [opener, shown];
}

/**
 * Free text, with buttons that fill it in.
 * @param {Option[]} suggestions
 * @param {import("../schema-form.js").Control} control
 * @param {boolean} isSeveral
 */
function suggested(suggestions, control, isSeveral) {
  const input = /** @type {HTMLInputElement} */ (control.element);
  const take = (/** @type {unknown} */ value) => {
    input.value = isSeveral ? `${input.value.trim()}\n${value}`.trim() : String(value);
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const buttons = suggestions.map(({ value, label, icon }) =>
    h("button", { type: "button", onclick: () => take(value) }, thumbnail(icon), label),
  );
  return { ...control, after: h("div", { class: "actions" }, buttons) };
}

/**
 * @param {unknown} value
 * @returns {Schema[]}
 */
function list(value) {
  return Array.isArray(value) ? value : [];
}
