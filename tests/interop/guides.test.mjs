// The manual is true: the guides' commands print what is shown, the command reference is current, and links resolve.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { startConsole } from "./support/console.mjs";
import { scratchHome, succeeded } from "./support/home.mjs";
import { DOCS, anchor, anchors, fits, pagesIn, relativeLinks, transcript } from "./support/manual.mjs";
import { servePackages } from "./support/package-indexes.mjs";

const BUILT = path.dirname(process.env.CLAWMCP_BIN);
const MEMORY = { command: "npx", args: ["-y", "@modelcontextprotocol/server-memory"] };
const read = (file) => fs.readFileSync(file, "utf8");

function write(home, name, content) {
  const file = path.join(home.dir, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content), { mode: 0o600 });
}

/** Starts a stand-in that runs until its input ends. Gives its first line, and `tell`, which awaits its answer. */
async function standIn(t, program) {
  const child = spawn(path.join(BUILT, program), { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.stdin.end());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const tell = (message) => child.stdin.write(`${JSON.stringify(message)}\n`) && lines.next();
  return { address: (await lines.next()).value, tell };
}

/** An `npx` that runs the memory server from this disk, which spares each guide a download. */
function skipDownloads(home) {
  write(home, "bin/npx", `#!/bin/sh\n[ "$*" = "${MEMORY.args.join(" ")}" ] && exec mcp-server-memory\n`);
  fs.chmodSync(path.join(home.dir, "bin/npx"), 0o700);
  home.env.PATH = `${home.dir}/bin${path.delimiter}${home.env.PATH}`;
}

function installAgents(home) {
  write(home, ".claude.json", { mcpServers: { memory: MEMORY } });
  write(home, ".codex/config.toml", `[mcp_servers.memory]\ncommand = "npx"\nargs = ${JSON.stringify(MEMORY.args)}\n`);
}

/**
 * What each guide takes for granted. A scene may give what happens outside the reader's terminal,
 * as functions under the command that they come before.
 */
const SCENES = {
  "share-servers.md": (t, home) => installAgents(home),

  async "approve-from-a-phone.md"(t, home) {
    write(home, ".openclaw/openclaw.json", { mcp: { servers: { memory: MEMORY } } });
    const waiting = async () => JSON.parse(await home.clawmcp("approvals", "--json")).approvals[0];
    let call;
    return {
      async "clawmcp approvals"() {
        call = home.start("clawmcp", "call", "memory", "delete_entities", "entityNames=Lisbon", "--client", "claude");
        while (call.child.exitCode === null && !(await waiting())) await sleep(50);
      },
      async "clawmcp history"() {
        const token = "the-token-of-a-console-that-only-tests-use";
        write(home, "token", token);
        const { origin, stop } = await startConsole(t, { home, args: ["--token-file", "token"] });
        const response = await fetch(`${origin}/api/approvals/allow`, {
          method: "POST",
          headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
          body: JSON.stringify({ id: (await waiting()).id }),
        });
        assert.ok(response.ok, await response.text());
        await succeeded(call);
        await stop();
      },
    };
  },

  async "install-and-confine.md"(t, home) {
    // Here the real npx installs the package.
    fs.rmSync(path.join(home.dir, "bin/npx"));
    const indexes = await servePackages();
    t.after(indexes.close);
    const catalog = await standIn(t, "stand-in-catalog");
    home.env.CLAWMCP_CATALOG = catalog.address;
    const version = "2026.8.31";
    await catalog.tell({
      name: "com.example/filesystem",
      description: "Read and write files",
      version,
      packages: [
        {
          registryType: "npm",
          registryBaseUrl: indexes.npm,
          identifier: "@modelcontextprotocol/server-filesystem",
          version,
          packageArguments: [{ type: "positional", valueHint: "directory", isRequired: true, isRepeated: true }],
        },
      ],
    });
    write(home, "notes/todo.txt", "Water the plants\n");
    write(home, "taxes/2025.txt", "Owed: 120\n");
  },

  async "replace-openclaw-mcp.md"(t, home) {
    const { url, token } = JSON.parse((await standIn(t, "stand-in-gateway")).address);
    const gateway = { port: Number(new URL(url).port), auth: { mode: "token", token } };
    write(home, ".openclaw/openclaw.json", { gateway, mcp: { servers: { memory: MEMORY } } });
  },

  "embed.md"(t, home) {
    fs.mkdirSync(path.join(home.dir, "target"));
    fs.symlinkSync(BUILT, path.join(home.dir, "target/debug"));
  },

  async "team.md"(t, home) {
    home.env.CLAWMCP_STORE = (await standIn(t, "scratch-postgres")).address;
    home.env.CLAWMCP_STORE_KEY = "the-key-of-a-store-that-only-tests-use";
    write(home, "docs-token.txt", "not-a-real-token\n");
  },

  async "upgrade-and-uninstall.md"(t, home) {
    installAgents(home);
    await home.clawmcp("setup", "--yes");
    await home.clawmcp("service", "start");
  },
};

/** What a terminal would show, with the home that the guides name, and the exit status if it is not 0. */
async function typeIn(home, command) {
  const options = { cwd: home.dir, env: home.env, stdio: ["ignore", "pipe", "inherit"] };
  const shell = spawn("bash", ["-c", `exec 2>&1; ${command}`], options);
  const [[code], printed] = await Promise.all([once(shell, "exit"), text(shell.stdout)]);
  return printed.replaceAll(home.dir, "/home/me") + (code === 0 ? "" : `(exit status ${code})\n`);
}

for (const guide of pagesIn(path.join(DOCS, "guides"))) {
  const name = path.basename(guide);
  test(`${name} shows what its commands print`, async (t) => {
    const steps = transcript(read(guide));
    assert.ok(steps.length > 0, "a guide needs a `console` block");
    const home = scratchHome(t, { env: { PATH: `${BUILT}${path.delimiter}${process.env.PATH}` } });
    skipDownloads(home);
    const meanwhile = (await SCENES[name]?.(t, home)) ?? {};
    const wrong = [];
    try {
      for (const { command, shown } of steps) {
        await meanwhile[command]?.();
        const printed = await typeIn(home, command);
        if (!fits(shown, printed)) wrong.push(`$ ${command}\n${printed}`);
      }
    } finally {
      await home.clawmcp("service", "stop");
    }
    assert.ok(wrong.length === 0, `${name} shows other output than this:\n${wrong.join("")}`);
  });
}

test("a wildcard hides nothing but its own place", () => {
  assert.ok(fits("a  … ms\n…\nz\n", "a 12 ms\nb\nc\nz\n"));
  for (const printed of ["a 12 s\nz\n", "a 1\n2 ms\nz\n", "a 12 ms\nz\n(exit status 1)\n", ""]) {
    assert.ok(!fits("a  … ms\n…\nz\n", printed), printed);
  }
});

/** The help of a command, and then of each command under it. */
async function helpPages(home, words = []) {
  const help = await home.clawmcp(...words, "--help");
  const listed = /^Commands:\n((?: .*\n)+)/m.exec(help)?.[1] ?? "";
  const names = [...listed.matchAll(/^ {2}(\S+)/gm)].map(([, name]) => name).filter((name) => name !== "help");
  const shown = words.length > 0 ? help.replace(/^Global options:\n(?: .*\n|\n)+/m, "") : help;
  const pages = [{ words, help: shown.replace(/ +$/gm, "").trim() }];
  for (const name of names) pages.push(...(await helpPages(home, [...words, name])));
  return pages;
}

test("commands.md is what --help prints", async (t) => {
  // Help shows a variable's value, and connects to nothing.
  const pages = await helpPages(scratchHome(t, { env: { CLAWMCP_CATALOG: undefined } }));
  const title = (words) => ["clawmcp", ...words].join(" ");
  const contents = pages
    .filter(({ words }) => words.length === 1)
    .map(({ words }) => `[${words}](#${anchor(title(words))})`);
  const reference = [
    "# Commands",
    "This page is generated from `clawmcp COMMAND --help`. Every command also takes the [global options](#clawmcp).",
    contents.join(" ·\n"),
    ...pages.map(
      ({ words, help }) => `${words.length > 1 ? "###" : "##"} ${title(words)}\n\n\`\`\`text\n${help}\n\`\`\``,
    ),
  ].join("\n\n");
  const file = path.join(DOCS, "commands.md");
  if (process.env.UPDATE_COMMANDS) fs.writeFileSync(file, `${reference}\n`);
  assert.ok(
    read(file) === `${reference}\n`,
    "docs/commands.md is stale: run `UPDATE_COMMANDS=1 cargo xtask interop guides`",
  );
});

test("every relative link and anchor resolves", () => {
  const pages = [path.join(DOCS, "../README.md"), path.join(DOCS, "../CHANGELOG.md"), ...pagesIn(DOCS)];
  const broken = pages.flatMap((page) =>
    relativeLinks(read(page))
      .filter((link) => {
        const [name, fragment] = link.split("#");
        const target = name ? path.join(path.dirname(page), name) : page;
        return !fs.existsSync(target) || (fragment && !anchors(read(target)).includes(fragment));
      })
      .map((link) => `${path.relative(DOCS, page)}: ${link}`),
  );
  assert.deepEqual(broken, []);
});

test("the index names every page", () => {
  const index = path.join(DOCS, "README.md");
  const named = [index, ...relativeLinks(read(index)).map((link) => path.join(DOCS, link))];
  assert.deepEqual(
    pagesIn(DOCS).filter((page) => !named.includes(page)),
    [],
  );
});
