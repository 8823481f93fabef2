// A see-through textarea over the same text with line numbers and colours, and a list of its problems.
import { fill, h, prose } from "../dom.js";

/** @typedef {{line: number, column: number, message: string}} Problem */

/** Past this, the text is drawn as one plain block, so that typing stays quick. */
const MAX_COLOURED_CHARS = 200_000;
const CHECK_AFTER_MS = 500;
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const SECRET = /(__OPENCLAW_REDACTED__|‹\d+›)/;
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*[^]*?(?:\*/|$))`,
    String.raw`(?<key>(?:${STRING}|[\p{L}\w$]+)(?=\s*:))`,
    `(?<string>${STRING})`,
    String.raw`(?<literal>‹\d+›|[\p{L}\w.+-]+)`,
    String.raw`[^\p{L}\w"'/$.+‹{}-]+|[^]`,
  ].join("|"),
  "gu",
);

/**
 * @param {HTMLElement} panel Holds a `.code-area` and a `.code-problems`.
 * @param {{typed: () => void, check: () => void, save: () => void}} on `check` follows a pause in the typing.
 */
export function codeArea(panel, on) {
  const area = /** @type {HTMLTextAreaElement} */ (panel.querySelector("textarea"));
  const backdrop = /** @type {HTMLElement} */ (panel.querySelector(".code-lines"));
  const problemList = /** @type {HTMLElement} */ (panel.querySelector(".code-problems"));
  let checkTimer = 0;

  /** @param {{line: number, column: number}} place Both from 1. */
  function goTo({ line, column }) {
    const lines = area.value.split("\n");
    const start = [...(lines[line - 1] ?? "")].slice(0, column - 1).join("");
    const offset = [...lines.slice(0, line - 1), start].join("\n").length;
    area.focus({ preventScroll: true });
    area.setSelectionRange(offset, offset);
    const top = (backdrop.offsetHeight * (line - 1)) / lines.length;
    if (backdrop.children.length > 1) backdrop.children[line - 1]?.scrollIntoView({ block: "center" });
    else scrollBy(0, backdrop.getBoundingClientRect().top + top - innerHeight / 2);
  }

  /** @param {Problem[]} problems */
  function showProblems(problems) {
    paint(backdrop, area.value, problems);
    area.ariaInvalid = String(problems.length > 0);
    const items = problems.map((problem) => {
      const place = `Line ${problem.line}, column ${problem.column}`;
      return h("li", {}, h("button", { type: "button", onclick: () => goTo(problem) }, place), prose(problem.message));
    });
    fill(problemList, items.length > 0 && h("div", { class: "notice bad", role: "status" }, h("ul", {}, items)));
  }

  area.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    on.save();
  });
  area.addEventListener("input", () => {
    paint(backdrop, area.value, []);
    clearTimeout(checkTimer);
    checkTimer = setTimeout(on.check, CHECK_AFTER_MS);
    on.typed();
  });

  return {
    goTo,
    showProblems,
    text: () => area.value,
    /**
     * Changes only the stretch that differs, so the caret stays with the text around it.
     * @param {string} text
     */
    setText(text) {
      const [old, next] = [area.value, text.replace(/\r\n?/g, "\n")];
      const shorter = Math.min(old.length, next.length);
      let [start, kept] = [0, 0];
      while (start < shorter && old[start] === next[start]) start++;
      while (kept < shorter - start && old.at(-1 - kept) === next.at(-1 - kept)) kept++;
      if (old !== next) area.setRangeText(next.slice(start, next.length - kept), start, old.length - kept, "preserve");
      showProblems([]);
    },
  };
}

/**
 * Where the key at `path` stands, even in a text that has mistakes.
 * @param {string} text
 * @param {string[]} path
 */
export function placeOf(text, path) {
  /** @type {string[]} */
  const keys = [];
  for (const { 0: token, index, groups } of text.matchAll(TOKEN)) {
    if (token === "{") keys.push("");
    if (token === "}") keys.pop();
    if (groups?.key === undefined) continue;
    keys[keys.length - 1] = unquoted(token);
    if (keys.length !== path.length || keys.some((key, depth) => key !== path[depth])) continue;
    const lines = text.slice(0, index).split("\n");
    return { line: lines.length, column: [...lines[lines.length - 1]].length + 1 };
  }
  return undefined;
}

/** @param {string} key */
function unquoted(key) {
  try {
    return String(JSON.parse(key));
  } catch {
    return key.replace(/^["']|["']$/g, "").replace(/\\(.)/g, "$1");
  }
}

/**
 * @param {HTMLElement} backdrop
 * @param {string} text
 * @param {Problem[]} problems
 */
function paint(backdrop, text, problems) {
  if (text.length > MAX_COLOURED_CHARS) return void fill(backdrop, h("div", {}, `${text}\n`));
  const marked = (/** @type {string} */ piece) =>
    piece.split(SECRET).map((part, index) => (index % 2 ? h("span", { class: "token-secret" }, part) : part));
  let line = h("div");
  const lines = [line];
  for (const { 0: token, groups = {} } of text.matchAll(TOKEN)) {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    token.split("\n").forEach((piece, index) => {
      if (index > 0) lines.push((line = h("div")));
      line.append(kind ? h("span", { class: `token-${kind}` }, marked(piece)) : piece);
    });
  }
  for (const problem of problems) lines[problem.line - 1]?.classList.add("wrong");
  fill(backdrop, lines);
}
