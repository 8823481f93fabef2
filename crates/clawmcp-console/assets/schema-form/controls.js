// The controls that hold one value, or a list of plain values. Each starts with its schema's `default`.
import { h, submitsOnEnter } from "../dom.js";
import { exactNumber, parseExactly } from "../json.js";
import { choicesOf, isObject, isSame, isScalar, list, text } from "./schema.js";

/** @import { Control } from "../schema-form.js" */
/** @import { Choice, Schema } from "./schema.js" */

/** @type {Map<unknown, string>} */
const INPUT_TYPES = new Map([
  ["email", "email"],
  ["uri", "url"],
  ["date", "date"],
  ["password", "password"],
]);
const YES_OR_NO = [
  { value: true, label: "Yes" },
  { value: false, label: "No" },
];

/**
 * @param {Schema} schema
 * @param {Schema} items The schema of its items, if it is a list.
 * @returns {Control}
 */
export function controlFor(schema, items) {
  if (choicesOf(schema).length > 0) return select(choicesOf(schema), schema);
  if (schema.type === "boolean") return select(YES_OR_NO, schema);
  if (isScalar(schema)) return scalar(schema);
  if (schema.type === "array" && choicesOf(items).length > 0) return checkboxes(choicesOf(items), schema);
  if (schema.type === "array" && isScalar(items)) return lines(schema, items);
  return json(schema);
}

/**
 * @param {Choice[]} choices
 * @param {Schema} schema
 */
function select(choices, schema) {
  const options = choices.map(({ value, label }) => h("option", { selected: isSame(value, schema.default) }, label));
  const element = h("select", {}, h("option", { value: "" }, "—"), options);
  return { element, read: () => choices[element.selectedIndex - 1]?.value };
}

/**
 * @param {Choice[]} choices
 * @param {Schema} schema
 */
function checkboxes(choices, schema) {
  const boxes = choices.map(({ value }) =>
    h("input", { type: "checkbox", checked: list(schema.default).some((item) => isSame(item, value)) }),
  );
  const element = h(
    "div",
    {},
    choices.map(({ label }, index) => h("label", { class: "check" }, boxes[index], label)),
  );
  const typed = () => choices.filter((_, index) => boxes[index].checked).map(({ value }) => value);
  return { element, typed, read: () => (typed().length > 0 ? withinCount(typed(), schema) : undefined) };
}

/** @param {Schema} schema */
function scalar(schema) {
  const isText = schema.type === "string";
  const element =
    isText && !schema.format && !schema.pattern
      ? submitsOnEnter(h("textarea", { rows: 1 }))
      : h("input", { type: INPUT_TYPES.get(schema.format) ?? "text", autocomplete: "off" });
  element.value = spelled(schema.default);
  const { minimum, maximum } = schema;
  const range = [typeof minimum === "number" && `from ${minimum}`, typeof maximum === "number" && `up to ${maximum}`];
  return {
    element,
    help: isText ? "" : [schema.type === "integer" ? "A whole number" : "A number", ...range].filter(Boolean).join(" "),
    typed: () => element.value || undefined,
    read() {
      if (!element.validity.valid) throw new Error(element.validationMessage);
      return element.value === "" ? undefined : parseScalar(element.value, schema);
    },
  };
}

/**
 * @param {string} entered
 * @param {Schema} schema
 */
export function parseScalar(entered, schema) {
  if (schema.type === "string") {
    const { length } = [...entered];
    demand(!(length < bound(schema.minLength)), `Enter at least ${schema.minLength} characters.`);
    demand(!(length > bound(schema.maxLength)), `Enter at most ${schema.maxLength} characters.`);
    demand(matches(entered, schema.pattern), `This must match ${schema.pattern}`);
    demand(
      schema.format !== "date-time" || /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(entered),
      "Enter a time such as 2030-01-31T09:00:00Z.",
    );
    return entered;
  }
  const [, sign, whole, fraction, exponent = ""] =
    /^(?:\+|(-))?(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(entered.trim()) ?? [];
  demand(Boolean(whole || fraction), "Enter a number, such as 12 or 1.5.");
  const digits = `${sign ?? ""}${BigInt(whole)}${fraction ? `.${fraction}` : ""}${exponent}`;
  const number = Number(digits);
  const isWhole = exponent ? Number.isInteger(number) : !/[1-9]/.test(fraction ?? "");
  demand(schema.type !== "integer" || isWhole, "Enter a whole number.");
  demand(!(number < bound(schema.minimum)), `Enter ${schema.minimum} or more.`);
  demand(!(number > bound(schema.maximum)), `Enter ${schema.maximum} or less.`);
  demand(!(number <= bound(schema.exclusiveMinimum)), `Enter more than ${schema.exclusiveMinimum}.`);
  demand(!(number >= bound(schema.exclusiveMaximum)), `Enter less than ${schema.exclusiveMaximum}.`);
  return exactNumber(digits);
}

/**
 * @param {Schema} schema
 * @param {Schema} items
 */
function lines(schema, items) {
  const element = h("textarea", { rows: 2 }, list(schema.default).map(spelled).join("\n"));
  const typed = () => element.value.split("\n").filter((line) => line.trim());
  return {
    element,
    typed,
    help: "One a line",
    read() {
      const values = typed().map((line) => parseScalar(line, items));
      return values.length > 0 ? withinCount(values, schema) : undefined;
    },
  };
}

/** @param {Schema} schema */
function json(schema) {
  const isShaped = schema.type === "array" || schema.type === "object";
  // Text in the place of a list or an object is what was typed before, and was no JSON yet.
  const initial =
    isShaped && text(schema.default) ? schema.default : JSON.stringify(schema.default ?? undefined, null, 2);
  const element = h("textarea", { rows: 3, class: "mono", spellcheck: "false" }, initial);
  return {
    element,
    help: isShaped ? `A JSON ${schema.type === "array" ? "list" : "object"}` : "JSON, with text in double quotes",
    typed: () => element.value || undefined,
    read() {
      if (element.value.trim() === "") return undefined;
      const value = parseExactly(element.value);
      demand(schema.type !== "array" || Array.isArray(value), "Enter a list, [ … ].");
      demand(schema.type !== "object" || isObject(value), "Enter an object, { … }.");
      return Array.isArray(value) ? withinCount(value, schema) : value;
    },
  };
}

/**
 * @param {unknown[]} values
 * @param {Schema} schema
 */
export function withinCount(values, { minItems, maxItems }) {
  demand(!(values.length < bound(minItems)), `Give at least ${minItems}.`);
  demand(!(values.length > bound(maxItems)), `Give at most ${maxItems}.`);
  return values;
}

/**
 * A value as it is typed into a field.
 * @param {unknown} value
 */
export function spelled(value) {
  return typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? "");
}

/**
 * A pattern that this browser cannot read is left for the server to check.
 * @param {string} entered
 * @param {unknown} pattern
 */
function matches(entered, pattern) {
  try {
    return new RegExp(text(pattern), "u").test(entered);
  } catch {
    return true;
  }
}

/**
 * @param {boolean} holds
 * @param {string} advice
 */
function demand(holds, advice) {
  if (!holds) throw new Error(advice);
}

/** @param {unknown} limit Without one, NaN, with which every comparison is false. */
function bound(limit) {
  return typeof limit === "number" ? limit : NaN;
}
