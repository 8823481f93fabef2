// Runs the official conformance suite and reads its verdict on each required scenario.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { text } from "node:stream/consumers";

export const REVISIONS = ["2025-11-25", "2026-07-28"];

/** The scenarios that the suite's own list requires of one leg, `client` or `server`. */
function required(leg, revision) {
  const file = new URL(
    `../node_modules/@modelcontextprotocol/conformance/requirements/${revision}.yaml`,
    import.meta.url,
  );
  const section = fs
    .readFileSync(file, "utf8")
    .split(/^(?=\w+:)/m)
    .find((part) => part.startsWith(`${leg}:`));
  const names = Array.from(section.matchAll(/^\s+- (\S+)/gm), ([, name]) => name);
  assert.notEqual(names.length, 0);
  return names;
}

/** Asserts that every required scenario ran at least one check, and drew no failure or warning. */
export async function assertConforms(t, leg, revision, args) {
  const suite = spawn("conformance", [leg, ...args, "--requirements", revision], {
    env: { ...process.env, NO_COLOR: "1" },
  });
  const [output, log] = await Promise.all([text(suite.stdout), text(suite.stderr), once(suite, "exit")]);
  const verdicts = new Map(Array.from(output.matchAll(/^[✓✗] (\S+): (.*)$/gm), ([, name, verdict]) => [name, verdict]));
  const names = required(leg, revision);
  const wanting = names.filter((name) => !/^[1-9]\d* passed, 0 failed$/.test(verdicts.get(name)));
  assert.deepEqual(
    wanting.map((name) => `${name}: ${verdicts.get(name) ?? log.slice(-500)}`),
    [],
  );
  t.diagnostic(`${names.length} required ${leg} scenarios of ${revision} pass`);
}
