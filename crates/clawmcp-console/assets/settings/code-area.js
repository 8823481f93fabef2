// Line numbers and colours behind a textarea.
import { fill, h } from "../dom.js";

/** Past this, the text is drawn as one plain block, so that typing stays quick. */
const MAX_COLOURED_CHARS = 200_000;
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*[^]*?(?:\*/|$))`,
    String.raw`(?<key>(?:${STRING}|[\w$]+)(?=\s*:))`,
    String.raw`(?<secret>"__OPENCLAW_REDACTED__")`,
    `(?<string>${STRING})`,
    String.raw`(?<literal>[\w.+-]+)`,
    String.raw`[^\w"'/$.+-]+|[^]`,
  ].join("|"),
  "g",
);

/**
 * @param {HTMLElement} backdrop
 * @param {string} text
 * @param {number[]} wrongLines
 */
export function paint(backdrop, text, wrongLines) {
  if (text.length > MAX_COLOURED_CHARS) return void fill(backdrop, h("div", {}, `${text}\n`));
  let line = h("div");
  const lines = [line];
  for (const { 0: token, groups = {} } of text.matchAll(TOKEN)) {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    token.split("\n").forEach((piece, index) => {
      if (index > 0) lines.push((line = h("div")));
      line.append(kind ? h("span", { class: `token-${kind}` }, piece) : piece);
    });
  }
  for (const number of wrongLines) lines[number - 1]?.classList.add("wrong");
  fill(backdrop, lines);
}

/**
 * Puts the caret at a line and column, both from 1.
 * @param {HTMLTextAreaElement} area
 * @param {HTMLElement} backdrop
 * @param {{line: number, column: number}} place
 */
export function goTo(area, backdrop, { line, column }) {
  const lines = area.value.split("\n");
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n");
  area.focus({ preventScroll: true });
  area.setSelectionRange(before.length, before.length);
  backdrop.children[line - 1]?.scrollIntoView({ block: "center" });
}
