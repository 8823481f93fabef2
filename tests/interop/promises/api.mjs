// The stable Rust API as lines, read from rustdoc's pages. Only those follow our re-exports and leave out hidden items.
import fs from "node:fs";
import path from "node:path";

const PARTS =
  /<pre class="rust item-decl">.*?<\/pre>|<h2 id="[^"]*"|<h[34] class="code-header">.*?<\/h[34]>|<span id="(?:structfield|variant\.\w+\.field)[^>]*>.*?<\/code>/gs;
const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', "#39": "'", nbsp: " " };

/**
 * One line for each thing that a program can rely on. An addition only adds lines, unless it breaks a program.
 * @param {string} docs Cargo's `doc` directory
 * @returns {string[]}
 */
export function apiOf(docs) {
  const root = path.join(docs, "clawmcp_registry");
  const index = fs.readFileSync(path.join(root, "all.html"), "utf8");
  const pages = [...index.matchAll(/<li><a href="([^"#]+\.html)">([^<]+)<\/a>/g)];
  return pages.flatMap(([, page, name]) =>
    linesOf(fs.readFileSync(path.join(root, page), "utf8")).map((line) => `${name}: ${line}`),
  );
}

/** @param {string} page */
function linesOf(page) {
  const [lines, required] = [[], []];
  let [section, variant, isTrait] = ["", "", false];
  for (const [html] of page.matchAll(PARTS)) {
    const text = html.startsWith("<h2") ? "" : plain(html);
    if (html.startsWith("<h2")) section = html.split('"')[1];
    else if (html.startsWith("<pre")) {
      isTrait = /\bpub trait\b/.test(text);
      lines.push(declaration(text));
    } else if (section === "variants" && html.startsWith("<h3")) {
      variant = /(\w+)(?:\(|$)/.exec(text)[1];
      lines.push(`variant ${text}`);
    } else if (section === "variants") lines.push(`variant ${variant} has ${text}`);
    else if (section === "fields") lines.push(`field ${text}`);
    else if (section === "trait-implementations" && html.startsWith("<h3")) lines.push(text);
    else if (section === "synthetic-implementations" && / (Send|Sync) for /.test(text)) lines.push(text);
    else if (/^(implementations|(required|provided)-)/.test(section) && html.startsWith("<h4")) {
      lines.push(withoutParameterNames(text));
      if (section.startsWith("required")) required.push(/(?:fn|type|const) (\w+)/.exec(text)[1]);
    }
  }
  // That marker only lets constants be patterns, and the API has none.
  const stable = lines.filter((line) => !line.includes("StructuralPartialEq"));
  return isTrait ? [...stable, `requires only [${required.sort().join(", ")}]`] : stable;
}

/** Where a program can name every member, a new one breaks it, so all of them are part of the line. */
function declaration(text) {
  const isOpen = /^#\[non_exhaustive\]|private fields|pub trait/.test(text);
  return isOpen ? text.replace(/ ?[{(].*/, "") : withoutParameterNames(text, /\bfn /.test(text));
}

function withoutParameterNames(text, isFunction = true) {
  return isFunction ? text.replace(/(?<=\(|, )\w+: /g, "") : text;
}

function plain(html) {
  return html
    .replace(/<a href="#" class="tooltip".*?<\/a>|§/gs, "")
    .replace(/<div class="(?:where|code-attribute)">|<\/div>/g, " ")
    .replace(/<[^>]*>/g, "")
    .replace(/&(\w+|#39);/g, (_, name) => ENTITIES[name])
    .replace(/\s+/g, " ")
    .replace(/\( /g, "(")
    .replace(/,? \)/g, ")")
    .trim();
}
