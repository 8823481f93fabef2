// What a page keeps in the browser. A browser may deny that, or be full: it then lasts until a reload.

/**
 * @template Value
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} prefix
 */
export function storage(area, prefix) {
  /** @type {Map<string, Value | undefined>} */
  const unsaved = new Map();
  return {
    /**
     * @param {string} key
     * @returns {Value | undefined}
     */
    get(key) {
      if (unsaved.has(key)) return unsaved.get(key);
      return attempt(() => JSON.parse(window[area].getItem(prefix + key) ?? "null")) ?? undefined;
    },
    /**
     * @param {string} key
     * @param {Value | undefined} value
     */
    set(key, value) {
      unsaved.set(key, value);
      attempt(() => {
        if (value === undefined) window[area].removeItem(prefix + key);
        else window[area].setItem(prefix + key, JSON.stringify(value));
        unsaved.delete(key);
      });
    },
    keys() {
      const saved = (attempt(() => Object.keys(window[area])) ?? []).filter((key) => key.startsWith(prefix));
      return [...new Set([...saved.map((key) => key.slice(prefix.length)), ...unsaved.keys()])];
    },
  };
}

/**
 * @template Result
 * @param {() => Result} act
 */
function attempt(act) {
  try {
    return act();
  } catch {
    return undefined;
  }
}
