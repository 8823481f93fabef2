// A form made from a JSON Schema. What has no control of its own is typed as JSON.
//
// The schema comes from a server, so any of its keywords may be missing or of the wrong type.
import { fill, h, messageOf } from "./dom.js";

/** @typedef {Record<string, any>} Schema */
/**
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => unknown} read Gives `undefined` if it is empty, and throws what is wrong with it.
 * @property {() => boolean} [isUntouched] For a group, whose defaults alone do not make it wanted.
 * @property {string} [help]
 * @property {HTMLElement} [after] Stands below it.
 */
/** @typedef {(schema: Schema, plain: () => Control) => Control | undefined} Special */
/** @typedef {{root: Schema, fieldsLeft: number, special?: Special}} Walk */

const MAX_DEPTH = 4;
const MAX_FIELDS = 500;
const MAX_REFERENCES = 16;
/** @type {Map<unknown, string>} */
const INPUT_TYPES = new Map([
  ["email", "email"],
  ["uri", "url"],
  ["date", "date"],
  ["password", "password"],
]);

/** Thrown by a group, whose fields show their own errors. */
const ALREADY_SHOWN = new Error();
let nextId = 0;

/**
 * Put `element` in a `<form novalidate>`. `value()` gives the object that was entered, or else marks
 * what is wrong, moves the focus there and gives `undefined`.
 * @param {Schema} schema The schema of an object.
 * @param {Special} [special] May give a field a control of its own.
 * @returns {{element: HTMLElement, value: () => Record<string, unknown> | undefined}}
 */
export function schemaForm(schema, special) {
  const walk = { root: schema, fieldsLeft: MAX_FIELDS, special };
  const root = resolve(schema, walk);
  const takesNothing =
    !hasFields(root) && !["additionalProperties", "anyOf", "oneOf", "allOf"].some((key) => root[key]);
  const control =
    takesNothing || fits(root, walk, 0)
      ? group(root, walk, 0)
      : field("Values", { ...root, type: "object", title: undefined }, false, walk, MAX_DEPTH);
  const element = h("div", { class: "schema-form" }, control.element);
  return {
    element,
    value() {
      try {
        return /** @type {Record<string, unknown>} */ (control.read() ?? {});
      } catch {
        /** @type {HTMLElement | null} */ (element.querySelector('[aria-invalid="true"]'))?.focus();
        return undefined;
      }
    },
  };
}

/**
 * Follows local references, and sees through "or null".
 * @param {any} given
 * @param {Walk} walk
 * @returns {Schema}
 */
function resolve(given, { root }) {
  let schema = { ...given };
  for (let hops = 0; hops < MAX_REFERENCES; hops++) {
    const { $ref, anyOf, oneOf, allOf, ...own } = schema;
    const alternatives = list(anyOf ?? oneOf ?? allOf).filter((option) => option?.type !== "null");
    if (typeof $ref === "string" && $ref.startsWith("#")) {
      const steps = $ref
        .split("/")
        .slice(1)
        .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
      schema = { ...steps.reduce((node, step) => node?.[step], root), ...own };
    } else if (alternatives.length === 1 && alternatives[0]?.const === undefined) {
      schema = { ...alternatives[0], ...own };
    } else {
      break;
    }
  }
  const types = [schema.type].flat().filter((type) => type !== "null");
  return { ...schema, type: types.length === 1 ? types[0] : undefined };
}

/** @param {Schema} schema */
function hasFields(schema) {
  return Object.keys(schema.properties ?? {}).length > 0;
}

/**
 * @param {Schema} schema
 * @param {Walk} walk
 * @param {number} depth
 */
function fits(schema, walk, depth) {
  return hasFields(schema) && depth < MAX_DEPTH && Object.keys(schema.properties).length <= walk.fieldsLeft;
}

/**
 * @param {Schema} schema
 * @param {Walk} walk
 * @param {number} depth
 * @returns {Control}
 */
function group(schema, walk, depth) {
  const properties = Object.entries(schema.properties ?? {});
  walk.fieldsLeft -= properties.length;
  const fields = properties.map(([name, property]) => ({
    name,
    ...field(name, resolve(property, walk), list(schema.required).includes(name), walk, depth + 1),
  }));
  const element = h(
    "div",
    { class: "stack" },
    fields.map((each) => each.element),
  );
  const entered = () =>
    JSON.stringify(
      [...element.querySelectorAll("input, select, textarea")].map((input) => [
        Reflect.get(input, "value"),
        Reflect.get(input, "checked"),
      ]),
    );
  const atFirst = entered();
  return {
    element,
    isUntouched: () => entered() === atFirst,
    read() {
      // Every field is read, so that all errors show at once.
      const values = fields.map(({ name, read }) => {
        try {
          return [name, read()];
        } catch {
          return [name, ALREADY_SHOWN];
        }
      });
      if (values.some(([, value]) => value === ALREADY_SHOWN)) throw ALREADY_SHOWN;
      return Object.fromEntries(values.filter(([, value]) => value !== undefined));
    },
  };
}

/**
 * A control with its label, its description and its error.
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} isRequired
 * @param {Walk} walk
 * @param {number} depth
 * @returns {Control}
 */
function field(name, schema, isRequired, walk, depth) {
  const id = `schema-field-${nextId++}`;
  const plain = () => (fits(schema, walk, depth) ? group(schema, walk, depth) : controlFor(schema, walk));
  const control = walk.special?.(schema, plain) ?? plain();
  const input = control.element;
  const isSeveral = input instanceof HTMLDivElement;
  const label = [text(schema.title) || name, !isRequired && h("small", {}, " optional")];
  const error = h("small", { class: "error", id: `${id}-error` });
  const help = [text(schema.description), control.help].filter(Boolean).join(" · ");
  input.id = id;
  input.setAttribute("aria-describedby", `${id}-help ${id}-error`);
  if (!isSeveral) input.ariaRequired = String(isRequired);
  const clear = () => {
    input.ariaInvalid = null;
    fill(error);
  };
  input.addEventListener("input", clear);
  return {
    element: h(
      isSeveral ? "fieldset" : "div",
      { class: "field" },
      isSeveral ? h("legend", {}, label) : h("label", { for: id }, label),
      input,
      control.after,
      h("small", { id: `${id}-help` }, help || null),
      error,
    ),
    read() {
      clear();
      if (!isRequired && control.isUntouched?.()) return undefined;
      try {
        const value = control.read();
        if (value !== undefined || !isRequired) return value;
        demand(schema.type === "array", "This is required.");
        return withinCount([], schema);
      } catch (problem) {
        if (problem !== ALREADY_SHOWN) {
          input.ariaInvalid = "true";
          if (isSeveral) input.tabIndex = -1;
          fill(error, messageOf(problem));
        }
        throw problem;
      }
    },
  };
}

/**
 * @param {Schema} schema
 * @param {Walk} walk
 * @returns {Control}
 */
function controlFor(schema, walk) {
  if (choicesOf(schema).length > 0) return select(choicesOf(schema), schema);
  if (schema.type === "boolean")
    return select(
      [
        { value: true, label: "Yes" },
        { value: false, label: "No" },
      ],
      schema,
    );
  if (isScalar(schema)) return scalar(schema);
  const items = resolve(schema.items, walk);
  if (schema.type === "array" && choicesOf(items).length > 0) return checkboxes(choicesOf(items), schema);
  if (schema.type === "array" && isScalar(items)) return lines(schema, items);
  return json(schema);
}

/** @param {Schema} schema */
function isScalar({ type }) {
  return ["string", "number", "integer"].includes(type);
}

/**
 * @param {Schema} schema
 * @returns {{value: unknown, label: string}[]}
 */
function choicesOf(schema) {
  const labelOf = (/** @type {unknown} */ value, /** @type {unknown} */ title) =>
    text(title) || text(value) || JSON.stringify(value);
  const options =
    schema.const === undefined
      ? list(schema.oneOf ?? schema.anyOf).filter((option) => option?.type !== "null")
      : [schema];
  if (options.length > 0 && options.every((option) => option?.const !== undefined)) {
    return options.map((option) => ({
      value: option.const,
      label: labelOf(option.const, option === schema ? "" : option.title),
    }));
  }
  return list(schema.enum).map((value, index) => ({ value, label: labelOf(value, list(schema.enumNames)[index]) }));
}

/**
 * @param {{value: unknown, label: string}[]} choices
 * @param {Schema} schema
 */
function select(choices, schema) {
  const options = choices.map(({ value, label }) => h("option", { selected: value === schema.default }, label));
  const element = h("select", {}, h("option", { value: "" }, "—"), options);
  return { element, read: () => choices[element.selectedIndex - 1]?.value };
}

/**
 * @param {{value: unknown, label: string}[]} choices
 * @param {Schema} schema
 */
function checkboxes(choices, schema) {
  const boxes = choices.map(({ value }) =>
    h("input", { type: "checkbox", checked: list(schema.default).includes(value) }),
  );
  const element = h(
    "div",
    {},
    choices.map(({ label }, index) => h("label", { class: "check" }, boxes[index], label)),
  );
  const ticked = () => choices.filter((_, index) => boxes[index].checked).map(({ value }) => value);
  return { element, read: () => (ticked().length > 0 ? withinCount(ticked(), schema) : undefined) };
}

/** @param {Schema} schema */
function scalar(schema) {
  const isFreeText = schema.type === "string" && !schema.format && !schema.pattern;
  const element = isFreeText
    ? h("textarea", { rows: 1 })
    : h("input", { type: INPUT_TYPES.get(schema.format) ?? "text", autocomplete: "off" });
  element.value = typeof schema.default === "number" ? String(schema.default) : text(schema.default);
  const { minimum, maximum } = schema;
  const range = [typeof minimum === "number" && `from ${minimum}`, typeof maximum === "number" && `up to ${maximum}`];
  return {
    element,
    help:
      schema.type === "string"
        ? ""
        : [schema.type === "integer" ? "A whole number" : "A number", ...range].filter(Boolean).join(" "),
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
function parseScalar(entered, schema) {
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
  const number = entered.trim() === "" ? NaN : Number(entered);
  demand(Number.isFinite(number), "Enter a number, such as 12 or 1.5.");
  demand(schema.type !== "integer" || Number.isSafeInteger(number), "Enter a whole number of at most 15 digits.");
  demand(!(number < bound(schema.minimum)), `Enter ${schema.minimum} or more.`);
  demand(!(number > bound(schema.maximum)), `Enter ${schema.maximum} or less.`);
  demand(!(number <= bound(schema.exclusiveMinimum)), `Enter more than ${schema.exclusiveMinimum}.`);
  demand(!(number >= bound(schema.exclusiveMaximum)), `Enter less than ${schema.exclusiveMaximum}.`);
  return number;
}

/**
 * @param {Schema} schema
 * @param {Schema} items
 */
function lines(schema, items) {
  const element = h(
    "textarea",
    { rows: 2 },
    list(schema.default)
      .map((item) => text(item) || JSON.stringify(item))
      .join("\n"),
  );
  return {
    element,
    help: "One a line",
    read() {
      const values = element.value
        .split("\n")
        .filter((line) => line.trim())
        .map((line) => parseScalar(line, items));
      return values.length > 0 ? withinCount(values, schema) : undefined;
    },
  };
}

/** @param {Schema} schema */
function json(schema) {
  const initial = schema.default === null ? undefined : JSON.stringify(schema.default, null, 2);
  const element = h("textarea", { rows: 3, class: "mono", spellcheck: "false" }, initial);
  return {
    element,
    help:
      schema.type === "array"
        ? "A JSON list"
        : schema.type === "object"
          ? "A JSON object"
          : "JSON, with text in double quotes",
    read() {
      if (element.value.trim() === "") return undefined;
      const value = JSON.parse(element.value);
      demand(schema.type !== "array" || Array.isArray(value), "Enter a list, [ … ].");
      demand(schema.type !== "object" || element.value.trim().startsWith("{"), "Enter an object, { … }.");
      return Array.isArray(value) ? withinCount(value, schema) : value;
    },
  };
}

/**
 * @param {unknown[]} values
 * @param {Schema} schema
 */
function withinCount(values, { minItems, maxItems }) {
  demand(!(values.length < bound(minItems)), `Give at least ${minItems}.`);
  demand(!(values.length > bound(maxItems)), `Give at most ${maxItems}.`);
  return values;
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

/** @param {unknown} value */
function text(value) {
  return typeof value === "string" ? value : "";
}

/**
 * @param {unknown} value
 * @returns {any[]}
 */
function list(value) {
  return Array.isArray(value) ? value : [];
}
