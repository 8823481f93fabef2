// The commands, flags, their values and variables as lines, read from `--help`.

/**
 * @param {(...words: string[]) => Promise<string>} clawmcp
 * @param {string[]} words
 * @returns {Promise<string[]>}
 */
export async function commandsOf(clawmcp, words = []) {
  const [help, name] = [await clawmcp(...words, "--help"), ["clawmcp", ...words].join(" ")];
  const usage = /^Usage: (.*)/m.exec(help)[1].replace(/ (\[OPTIONS\]|<COMMAND>|\[COMMAND\])/g, "");
  // A flag or an argument that becomes required breaks a script.
  const required = usage.replace(/\[.*\]/, "").match(/<[^>]+>/g)?.length ?? 0;
  const lines = [0, 1, 2].filter((count) => count >= required).map((count) => `${name} requires at most ${count}`);

  for (const [item] of help.matchAll(/^ {2,6}[-<[].*(?:\n(?: {8,}\S.*|(?=\n {8,}\S)))*/gm)) {
    const [head] = item.trim().split(/ {2,}|\n/);
    const flags = head.match(/(?<=^|, )--?[\w-]+/g) ?? [];
    const [subject, text] = [flags.at(-1) ?? "an argument", item.replace(/\s+/g, " ")];
    const listed = (label) => new RegExp(`\\[${label}: ([^\\]]+)\\]`).exec(text)?.[1].split(", ") ?? [];
    const values = [...listed("possible values"), ...[...item.matchAll(/^ +- ([\w-]+)/gm)].map((it) => it[1])];
    lines.push(
      ...[...flags, ...listed("alias(?:es)?")].map((flag) => `${name} ${flag}${/ \[?</.test(head) ? " VALUE" : ""}`),
      ...values.map((value) => `${name} ${subject} takes ${value}`),
      ...listed("env").map((variable) => `${name} ${subject} reads ${variable.split("=")[0]}`),
    );
  }

  const listing = /^Commands:\n((?: .*\n)+)/m.exec(help)?.[1] ?? "";
  for (const [, word, rest] of listing.matchAll(/^ {2}(\S+)(.*(?:\n {4,}.*)*)/gm)) {
    if (word === "help") continue;
    const aliases = /\[alias(?:es)?: ([^\]]+)\]/.exec(rest)?.[1].split(", ") ?? [];
    lines.push(...aliases.map((alias) => `${name} ${alias} is ${word}`));
    lines.push(...(await commandsOf(clawmcp, [...words, word])));
  }
  return lines;
}
