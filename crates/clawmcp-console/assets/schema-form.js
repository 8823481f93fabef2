// A form made from a JSON Schema. What it shows is what it gives, and what has no control of its own is typed as JSON.
import { fill, h, messageOf } from "./dom.js";
import { controlFor, parseScalar, spelled, withinCount } from "./schema-form/controls.js";
import { overrides } from "./schema-form/overrides.js";
import { choicesOf, fieldCount, isObject, isSame, list, resolve, text } from "./schema-form/schema.js";

/** @import { Override } from "./schema-form/overrides.js" */
/** @typedef {import("./schema-form/schema.js").Schema} Schema */
/**
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => unknown} read Gives `undefined` if it is empty, and throws what is wrong with it.
 * @property {() => unknown} [typed] What it holds while `read` throws.
 * @property {boolean} [isGroup] It always gives an object, so only a tick says whether that is wanted.
 * @property {string} [help]
 * @property {HTMLElement} [after] Stands below it.
 */
/** @typedef {{element: HTMLElement, read: () => unknown, typed: () => unknown}} Field */
/** @typedef {(schema: Schema, plain: () => Control) => Control | undefined} Special */
/**
 * @typedef {object} Options
 * @property {boolean} [offersBlanks] Fields get buttons that send `null`, an empty text or an empty list.
 * @property {Record<string, unknown>} [values] What it holds at first, in the place of all defaults.
 */
/** @typedef {{root: Schema, fieldsLeft: number, special?: Special, offersBlanks?: boolean, isGiven: boolean}} Walk */

const MAX_DEPTH = 4;
const MAX_FIELDS = 500;

/** Thrown by a group, whose fields show their own errors. */
const ALREADY_SHOWN = new Error();
let nextId = 0;

/**
 * Put `element` in a `<form novalidate>`. `value()` gives the object that was entered, or else marks
 * what is wrong, moves the focus there and gives `undefined`. `typed()` gives it with its mistakes.
 * @param {Schema} schema The schema of an object.
 * @param {Special} [special] May give a field a control of its own.
 * @param {Options} [options]
 */
export function schemaForm(schema, special, { offersBlanks, values } = {}) {
  const walk = { root: schema, fieldsLeft: MAX_FIELDS, special, offersBlanks, isGiven: values !== undefined };
  const root = resolve(schema, schema);
  const takesNothing =
    !fieldCount(root) && !["additionalProperties", "anyOf", "oneOf", "allOf"].some((key) => root[key]);
  const {
    element: fields,
    read,
    typed,
  } = takesNothing || fits(root, walk, 0)
    ? group({ ...root, default: values }, walk, 0)
    : field("Values", { type: "object", description: root.description }, values, false, walk, MAX_DEPTH);
  const element = h("div", { class: "schema-form" }, fields);
  const asObject = (/** @type {unknown} */ value) => (isObject(value) ? value : {});
  return {
    element,
    typed: () => asObject(typed()),
    value() {
      try {
        return asObject(read());
      } catch {
        /** @type {HTMLElement | null} */ (element.querySelector('[aria-invalid="true"]'))?.focus();
        return undefined;
      }
    },
  };
}

/**
 * @param {Schema} schema
 * @param {Walk} walk
 * @param {number} depth
 */
function fits(schema, walk, depth) {
  return fieldCount(schema) > 0 && depth < MAX_DEPTH && fieldCount(schema) <= walk.fieldsLeft;
}

/**
 * @param {Schema} schema
 * @param {Walk} walk
 * @param {number} depth
 */
function group(schema, walk, depth) {
  const names = Object.keys(schema.properties ?? {});
  walk.fieldsLeft -= names.length;
  const start = isObject(schema.default) ? schema.default : undefined;
  const fields = names.map((name) => {
    const property = resolve(schema.properties[name], walk.root);
    // A default of null is how many schemas say "optional".
    const byDefault = walk.isGiven && start ? undefined : (property.default ?? undefined);
    const first = start && Object.hasOwn(start, name) ? start[name] : byDefault;
    return field(name, property, first, list(schema.required).includes(name), walk, depth + 1);
  });
  const named = (/** @type {unknown[]} */ values) =>
    Object.fromEntries(names.map((name, index) => [name, values[index]]).filter(([, value]) => value !== undefined));
  const elements = fields.map((each) => each.element);
  return {
    element: h("div", { class: "stack" }, elements),
    isGroup: true,
    typed: () => named(fields.map((each) => each.typed())),
    read: () => named(readAll(fields)),
  };
}

/**
 * A list of objects: a group for each.
 * @param {Schema} schema
 * @param {Schema} items
 * @param {Walk} walk
 * @param {number} depth
 * @returns {Control}
 */
function groups(schema, items, walk, depth) {
  /** @type {Set<Field>} */
  const entries = new Set();
  const adder = h("button", { type: "button" }, "Add an item");
  const foot = h("div", { class: "actions" }, adder);
  const element = h("div", { class: "stack" }, foot);
  const changed = () => element.dispatchEvent(new Event("input", { bubbles: true }));

  /**
   * @param {unknown} start
   * @param {Walk} within
   */
  function add(start, within) {
    const entry = field("Item", items, start, true, within, depth);
    const onclick = () => {
      entries.delete(entry);
      entry.element.remove();
      adder.focus();
      changed();
    };
    entry.element.append(h("div", { class: "actions" }, h("button", { type: "button", onclick }, "Remove this item")));
    entries.add(entry);
    foot.before(entry.element);
    return entry.element;
  }

  for (const start of list(schema.default)) add(start, walk);
  adder.addEventListener("click", () => {
    const added = add(undefined, { ...walk, fieldsLeft: MAX_FIELDS, isGiven: false });
    /** @type {HTMLElement | null} */ (added.querySelector("input, select, textarea"))?.focus();
    changed();
  });
  return {
    element,
    typed: () => [...entries].map((entry) => entry.typed()),
    read: () => (entries.size > 0 ? withinCount(readAll([...entries]), schema) : undefined),
  };
}

/**
 * Every field is read, so that all errors show at once.
 * @param {Field[]} fields
 */
function readAll(fields) {
  const values = fields.map(({ read }) => {
    try {
      return read();
    } catch {
      return ALREADY_SHOWN;
    }
  });
  if (values.includes(ALREADY_SHOWN)) throw ALREADY_SHOWN;
  return values;
}

/**
 * @param {Schema} schema
 * @param {Walk} walk
 * @param {number} depth
 * @returns {Control}
 */
function plainControl(schema, walk, depth) {
  if (fits(schema, walk, depth)) return group(schema, walk, depth);
  const items = resolve(schema.items, walk.root);
  const hasRoom = fieldCount(items) * list(schema.default).length <= walk.fieldsLeft;
  const isOfGroups = schema.type === "array" && hasRoom && fits(items, walk, depth);
  return isOfGroups ? groups(schema, items, walk, depth) : controlFor(schema, items);
}

/**
 * A control with its label, its description and its error.
 * @param {string} name
 * @param {Schema} schema
 * @param {unknown} first What it holds at first.
 * @param {boolean} isRequired
 * @param {Walk} walk
 * @param {number} depth
 * @returns {Field}
 */
function field(name, schema, first, isRequired, walk, depth) {
  const id = `schema-field-${nextId++}`;
  const filled = { ...schema, default: first };
  const plain = () => plainControl(filled, walk, depth);
  const control = walk.special?.(filled, plain) ?? plain();
  const input = control.element;
  const isSeveral = input instanceof HTMLDivElement;
  const label = [text(schema.title) || name, !isRequired && h("small", {}, " optional")];
  const error = h("small", { class: "error", id: `${id}-error` });
  const help = [text(schema.description), control.help].filter(Boolean).join(" · ");
  const empty = emptyValue(schema);
  // Leaving an emptied field out would bring its default back.
  const isEmptySent = isRequired ? Array.isArray(empty) : empty !== undefined && schema.default?.length > 0;

  /** @type {Override[]} */
  const offered = [];
  if (control.isGroup && !isRequired) offered.push({ label: "Leave out", value: undefined });
  if (walk.offersBlanks && empty !== undefined && !isEmptySent) offered.push({ label: "Send empty", value: empty });
  if (walk.offersBlanks && schema.nullable) offered.push({ label: "Send null", value: null });
  const isWhole = () => first === undefined && !walk.isGiven && isComplete(control, schema);
  const chosen = offered.find(({ value }) => isSame(value, first) && !(control.isGroup && isWhole()));
  const override = overrides(offered, chosen, input, `${id}-label`);

  input.id = id;
  input.setAttribute("aria-describedby", `${id}-help ${id}-error`);
  if (!isSeveral) input.ariaRequired = String(isRequired);
  if (!isSeveral && !isEmptySent) input.setAttribute("placeholder", spelled(schema.default));
  const clear = () => {
    input.ariaInvalid = null;
    fill(error);
  };
  input.addEventListener("input", clear);

  function read() {
    const instead = override.chosen();
    if (instead) return instead.value;
    const value = control.read();
    if (value !== undefined) return value;
    if (isEmptySent) return Array.isArray(empty) ? withinCount([], schema) : parseScalar("", schema);
    if (isRequired) throw new Error("This is required.");
    return undefined;
  }

  return {
    element: h(
      isSeveral ? "fieldset" : "div",
      { class: "field" },
      h(isSeveral ? "legend" : "label", { id: `${id}-label`, for: !isSeveral && id }, label),
      input,
      control.after,
      h("small", { id: `${id}-help` }, help || null),
      error,
      override.element,
    ),
    typed() {
      try {
        // Reading a group would mark its fields.
        return isSeveral && control.typed && !override.chosen() ? unlessEmpty(control.typed(), isEmptySent) : read();
      } catch {
        return control.typed?.();
      }
    },
    read() {
      clear();
      try {
        return read();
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
 * Whether a group shows values, and among them all that it needs.
 * @param {Control} control
 * @param {Schema} schema
 */
function isComplete(control, schema) {
  const shown = Object.keys(control.typed?.() ?? {});
  return shown.length > 0 && list(schema.required).every((name) => shown.includes(name));
}

/** @param {Schema} schema */
function emptyValue(schema) {
  if (schema.type === "array") return [];
  return schema.type === "string" && !schema.format && choicesOf(schema).length === 0 ? "" : undefined;
}

/**
 * @param {unknown} value
 * @param {boolean} isEmptySent
 */
function unlessEmpty(value, isEmptySent) {
  return isSame(value, []) && !isEmptySent ? undefined : value;
}
