// JSON whose numbers keep every digit, such as those of a 64-bit id.

/** @type {((text: string) => object) | undefined} */
const rawJson = Reflect.get(JSON, "rawJSON");

/**
 * Like `JSON.parse`, but a number that JavaScript would round becomes an object that `JSON.stringify`
 * writes as the same digits.
 * @param {string} text
 * @returns {unknown}
 */
export function parseExactly(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, context) =>
    typeof value === "number" ? exactNumber(context?.source ?? String(value)) : value;
  return JSON.parse(text, revive);
}

/** @param {string} digits A number as JSON writes it. */
export function exactNumber(digits) {
  const number = Number(digits);
  const significant = digits.replace(/e.*$|\D/gi, "").replace(/^0+|0+$/g, "");
  const isExact = /^-?\d+$/.test(digits) ? Number.isSafeInteger(number) : significant.length <= 15;
  if (Number.isFinite(number) && (isExact || (!Number.isInteger(number) && String(number) === digits))) return number;
  if (!rawJson) throw new Error("This browser would round a number of more than 15 digits.");
  return rawJson(digits);
}
