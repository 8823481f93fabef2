// Reads a JSON Schema. It comes from a server, so any of its keywords may be missing or of the wrong type.

/** @typedef {Record<string, any>} Schema */
/** @typedef {{value: unknown, label: string}} Choice */

const MAX_REFERENCES = 16;

/**
 * Follows local references, and turns "or null" into `nullable`.
 * @param {unknown} given
 * @param {Schema} root
 * @returns {Schema}
 */
export function resolve(given, root) {
  let schema = /** @type {Schema} */ ({ ...Object(given) });
  let nullable = false;
  for (let hops = 0; hops < MAX_REFERENCES; hops++) {
    const { $ref, anyOf, oneOf, allOf, ...own } = schema;
    const options = list(anyOf ?? oneOf ?? allOf);
    const alternatives = options.filter((option) => option?.type !== "null");
    nullable ||= alternatives.length < options.length;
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
  const stated = [schema.type].flat();
  const types = stated.filter((type) => type !== "null");
  nullable ||= stated.includes("null") || schema.nullable === true;
  return { ...schema, nullable, type: types.length === 1 ? types[0] : undefined };
}

/** @param {Schema} schema */
export function fieldCount(schema) {
  return Object.keys(schema.properties ?? {}).length;
}

/** @param {Schema} schema */
export function isScalar({ type }) {
  return ["string", "number", "integer"].includes(type);
}

/**
 * @param {Schema} schema
 * @returns {Choice[]}
 */
export function choicesOf(schema) {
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
 * Whether two JSON values are equal, in whatever order their keys are.
 * @param {unknown} one
 * @param {unknown} other
 */
export function isSame(one, other) {
  /** @type {(key: string, value: unknown) => unknown} */
  const sorted = (_, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify(one, sorted) === JSON.stringify(other, sorted);
}

/**
 * Neither a list nor an exact number is one.
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** @param {unknown} value */
export function text(value) {
  return typeof value === "string" ? value : "";
}

/**
 * @param {unknown} value
 * @returns {any[]}
 */
export function list(value) {
  return Array.isArray(value) ? value : [];
}
