// Reads what people paste to add a server: a URL, a command line or JSON.

/**
 * @typedef {{kind: "json"}
 *   | {kind: "url", url: string}
 *   | {kind: "program", command: string, args: string[], env: Record<string, string>}} Target
 */

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?([/?]|$)/i;
const HOST_WITH_PORT = /^([\w.-]+|\[[\da-f:]+\]):\d+([/?]|$)/i;
/** Without its path, `server.py` would be a host too. */
const DOMAIN_WITH_PATH = /^(([a-z\d-]+\.)+[a-z]{2,}|\d+(\.\d+){3})\//i;
const QUOTED = /"([^"]*)"|'([^']*)'/g;
const ASSIGNMENT = /^([A-Za-z_]\w*)=([^]*)$/;

/**
 * Throws what is wrong with it.
 * @param {string} typed
 * @returns {Target}
 */
export function readTarget(typed) {
  const text = typed.trim();
  if (/^(\{|\[mcp_servers|```|"[^"]*"\s*:)/.test(text)) return { kind: "json" };
  const url = asUrl(text);
  if (url) return { kind: "url", url };

  const line = words(text.replace(/^\$\s+/, "").replace(/\\\n/g, " "));
  const commandAt = line.findIndex((word, index) => !ASSIGNMENT.test(word) && !(index === 0 && word === "env"));
  if (!line[commandAt]) throw new Error("Enter a command or a URL.");
  const [command, ...args] = line.slice(commandAt);
  if (args[0] === "mcp" && args[1] === "add")
    throw new Error("That line adds a server to another client. Enter only the server's own command or URL.");
  const assignments = line.slice(0, commandAt).map((word) => ASSIGNMENT.exec(word)?.slice(1));
  return { kind: "program", command, args, env: Object.fromEntries(assignments.filter((pair) => pair !== undefined)) };
}

/** @param {string} text */
function asUrl(text) {
  const scheme = /^([a-z][\w+.-]*):\/\//i.exec(text)?.[1];
  if (scheme && !/^https?$/i.test(scheme)) throw new Error("A server's URL begins with `https://` or `http://`.");
  if (!scheme && ![LOOPBACK, HOST_WITH_PORT, DOMAIN_WITH_PATH].some((shape) => shape.test(text))) return undefined;
  if (/\s/.test(text)) throw new Error("A URL has no spaces. Headers have a field of their own.");
  return scheme ? text : `${LOOPBACK.test(text) ? "http" : "https"}://${text}`;
}

/**
 * Splits at spaces outside quotes. A backslash is itself, as Windows paths need.
 * @param {string} line
 */
function words(line) {
  const bare = line.replace(QUOTED, "_");
  if (/["']/.test(bare)) throw new Error("The command has a quote that is not closed.");
  if (/(^|\s)(\|\|?|&&?|\d?>\S*|<)(\s|$)|;(\s|$)|\$\(|\n/.test(bare))
    throw new Error('The command runs without a shell. For pipes or several commands, write `sh -c "…"`.');
  return (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(QUOTED, "$1$2"));
}

/**
 * Reads lines of `NAME=value` or `Name: value`, as pasted from a `.env` file or a manual.
 * @param {string} text
 * @param {string} label
 * @param {string} form
 * @returns {Record<string, string>}
 */
export function readPairs(text, label, form) {
  const entries = text.split("\n").flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const match = /^(?:export\s+)?([^\s:=]+)\s*[:=]\s*(["']?)(.*)\2$/.exec(line.trim());
    if (!match) throw new Error(`${label}: write line ${index + 1} as \`${form}\`.`);
    return [[match[1], match[3]]];
  });
  return Object.fromEntries(entries);
}
