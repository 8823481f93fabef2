// Reads the manual: its pages, their links, and the commands that they show.
import fs from "node:fs";
import path from "node:path";

export const DOCS = path.resolve(process.env.CLAWMCP_DOCS ?? "../../docs");
const WILDCARD = "…";
const FENCED = /^ *```(\w*)\n([^]*?)^ *```$/gm;

/** The paths of the Markdown files in and under `directory`. */
export function pagesIn(directory) {
  const names = fs.readdirSync(directory, { recursive: true }).filter((name) => name.endsWith(".md"));
  return names.sort().map((name) => path.join(directory, name));
}

/** Each command of the `console` blocks, with the output that is shown for it. A `\` continues a command. */
export function transcript(markdown) {
  const blocks = [...markdown.matchAll(FENCED)].filter(([, language]) => language === "console");
  return blocks
    .flatMap(([, , block]) => block.split(/^(?=\$ )/m))
    .map((step) => {
      const parts = /^\$ ((?:.*\\\n)*.*)\n([^]*)$/.exec(step);
      if (!parts) throw new Error(`a console block must begin with "$ ":\n${step}`);
      return { command: parts[1], shown: parts[2] };
    });
}

/** `…` stands for any text within a line, and alone on a line for any lines. A table's columns may have any width. */
export function fits(shown, printed) {
  const tidy = (text) => `${text.trimEnd()}\n`.replace(/ +$/gm, "").replace(/ +/g, " ");
  const linePattern = (line) =>
    line.trim() === WILDCARD ? "(?:.*\n)*" : line.split(WILDCARD).map(RegExp.escape).join(".*");
  const lines = tidy(shown).split(/(?<=\n)/);
  return new RegExp(`^${lines.map(linePattern).join("")}$`).test(tidy(printed));
}

/** The targets of links and images, except those with a scheme. */
export function relativeLinks(markdown) {
  const prose = markdown.replace(FENCED, "").replace(/`[^`]*`/g, "");
  return [...prose.matchAll(/\]\(([^)\s]+)\)/g)].map(([, target]) => target).filter((target) => !/^\w+:/.test(target));
}

/** The anchors that GitHub gives to the headings. */
export function anchors(markdown) {
  return [...markdown.replace(FENCED, "").matchAll(/^#+ (.*)$/gm)].map(([, heading]) => anchor(heading));
}

export function anchor(heading) {
  const words = heading.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, "");
  return words.replaceAll(" ", "-");
}
