// Redraws a list without disturbing what has not changed: its focus, its selection, its frames.

/**
 * Gives a function that has an element for each item, and the same one as last time for an equal item.
 * @template Item
 * @param {(item: Item) => HTMLElement} draw
 */
export function drawer(draw) {
  /** @type {Map<string, HTMLElement[]>} */
  let drawn = new Map();
  return (/** @type {Item[]} */ items) => {
    const before = drawn;
    drawn = new Map();
    return items.map((item) => {
      const key = JSON.stringify(item);
      const element = before.get(key)?.shift() ?? draw(item);
      drawn.set(key, [...(drawn.get(key) ?? []), element]);
      return element;
    });
  };
}

/**
 * Makes `wanted` the children of `parent`. One with a frame or the focus is never moved, as it would lose that.
 * @param {HTMLElement} parent
 * @param {(HTMLElement | false | null | undefined)[]} wanted
 */
export function arrange(parent, wanted) {
  const elements = wanted.filter((element) => element instanceof HTMLElement);
  const kept = /** @type {Set<Node>} */ (new Set(elements));
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  /** @type {HTMLElement | null} */
  let next = null;
  for (const element of elements.toReversed()) {
    const isInPlace =
      element.parentNode === parent &&
      (element.nextSibling === next || element.contains(document.activeElement) || element.querySelector("iframe"));
    if (!isInPlace) parent.insertBefore(element, next);
    next = element;
  }
}
