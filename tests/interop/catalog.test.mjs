// The official servers, installed from the stand-in catalog by the real npx and uvx, and confined.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";

import { launchBrowser, signedInPage, startConsole } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { VENV, servePackages } from "./support/package-indexes.mjs";

const KEY = "correct-horse-battery";
const SECRET = { name: "API_KEY", isRequired: true, isSecret: true };

let indexes;
before(async () => {
  indexes = await servePackages();
});
after(() => indexes.close());

function official(name, registryType, version, more = {}) {
  const [identifier, registryBaseUrl] =
    registryType === "npm"
      ? [`@modelcontextprotocol/server-${name}`, indexes.npm]
      : [`mcp-server-${name}`, indexes.pypi];
  return {
    name: `com.example/${name}`,
    description: `The ${name} server`,
    version,
    packages: [{ registryType, registryBaseUrl, identifier, version, ...more }],
  };
}

/** A scratch home with a catalog of its own. */
async function withCatalog(t) {
  const catalog = spawn(path.join(path.dirname(process.env.CLAWMCP_BIN), "stand-in-catalog"), {
    stdio: ["pipe", "pipe", "inherit"],
  });
  t.after(() => catalog.kill());
  const lines = createInterface(catalog.stdout)[Symbol.asyncIterator]();
  const env = { CLAWMCP_CATALOG: (await lines.next()).value, PATH: `${VENV}/bin${path.delimiter}${process.env.PATH}` };
  const home = scratchHome(t, { env });
  return {
    home,
    publish: (server) => catalog.stdin.write(`${JSON.stringify(server)}\n`) && lines.next(),
    call: (server, tool, args = {}) => home.start("clawmcp", "call", server, tool, "--args", JSON.stringify(args)).done,
  };
}

async function assertConfined(home, network) {
  const [{ confinement }] = JSON.parse(await home.clawmcp("status", "--json")).servers;
  assert.ok(confinement.enforcedBy);
  assert.equal(confinement.network, network);
}

function assertKeyIsHidden(home) {
  const files = fs.readdirSync(home.dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  assert.ok(files.length > 100, "the package is not under the home");
  assert.deepEqual(
    files.filter(({ parentPath, name }) => fs.readFileSync(path.join(parentPath, name)).includes(KEY)),
    [],
  );
}

for (const [name, type, versions, tool, args, expected] of [
  [
    "memory",
    "npm",
    ["2026.7.4", "2026.8.31"],
    "create_entities",
    { entities: [{ name: "Lisbon", entityType: "city", observations: [] }] },
    /Lisbon/,
  ],
  ["time", "pypi", ["2026.10.10", "2026.10.19"], "get_current_time", { timezone: "Europe/Lisbon" }, /Europe\/Lisbon/],
]) {
  test(`${name}, from ${type}, is installed, confined, called and upgraded`, async (t) => {
    const { home, publish, call } = await withCatalog(t);
    await publish(official(name, type, versions[0], { environmentVariables: [SECRET] }));
    await home.clawmcp("install", `com.example/${name}`, "--input", `API_KEY=${KEY}`, "--yes");
    assert.match((await call(name, tool, args)).stdout, expected);

    await publish(official(name, type, versions[1], { environmentVariables: [SECRET] }));
    assert.ok((await home.clawmcp("outdated")).includes(versions[1]));
    await home.clawmcp("upgrade", name);
    assert.ok(home.readConfig().includes(`${name}@${versions[1]}`));
    assert.match((await call(name, tool, args)).stdout, expected);
    await assertConfined(home, true);
    assertKeyIsHidden(home);
  });
}

test("filesystem, with no network, reaches only what confinement allows of its directory", async (t) => {
  const { home, publish, call } = await withCatalog(t);
  const [notes, other] = ["notes", "other"].map((name) => path.join(home.dir, name));
  for (const directory of [notes, other]) fs.mkdirSync(directory);
  fs.writeFileSync(path.join(other, "private"), "private");
  const directories = { type: "positional", valueHint: "directory", isRequired: true, isRepeated: true };
  await publish(official("filesystem", "npm", "2026.8.31", { packageArguments: [directories] }));
  await home.clawmcp(
    "install",
    "com.example/filesystem",
    "--input",
    `directory=${notes}`,
    "--input",
    `directory=${other}`,
    "--allow-write",
    notes,
    "--no-network",
    "--yes",
  );
  await assertConfined(home, false);
  assert.equal((await call("filesystem", "write_file", { path: path.join(notes, "a"), content: "text" })).code, 0);
  assert.equal(fs.readFileSync(path.join(notes, "a"), "utf8"), "text");
  assert.match(
    (await call("filesystem", "read_text_file", { path: path.join(other, "private") })).stderr,
    /EACCES[^]*--allow-read/,
  );
});

test("git, with no network, commits through a child", async (t) => {
  const { home, publish, call } = await withCatalog(t);
  const repository = path.join(home.dir, "repository");
  const git = (...words) => execFileSync("git", words, { env: home.env, encoding: "utf8" });
  git("init", "--quiet", repository);
  fs.writeFileSync(path.join(repository, "a"), "text");
  await publish(official("git", "pypi", "2026.10.19"));
  await home.clawmcp("install", "com.example/git", "--allow-write", repository, "--no-network", "--yes");
  await assertConfined(home, false);
  for (const [tool, args] of [
    ["git_add", { files: ["a"] }],
    ["git_commit", { message: "First" }],
  ]) {
    const { code, stderr } = await call("git", tool, { repo_path: repository, ...args });
    assert.equal(code, 0, stderr);
  }
  assert.equal(git("-C", repository, "log", "--format=%s"), "First\n");
});

test("the console's Add dialog searches and installs", async (t) => {
  const { home, publish } = await withCatalog(t);
  const markup = "<img src=x onerror=alert(1)>";
  await publish({ ...official("time", "pypi", "2026.10.19", { environmentVariables: [SECRET] }), description: markup });
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await signedInPage(t, browser, (await startConsole(t, { home })).link);
  await page.getByRole("button", { name: /^Add/ }).first().click();
  await page.getByRole("searchbox", { name: "Search the catalog" }).fill("time");
  await page.keyboard.press("Enter");
  await page.getByText(markup).waitFor();
  await page.getByRole("button", { name: "Choose com.example/time" }).click();
  await page.getByLabel("API_KEY").fill(KEY);
  await page.getByText("API_KEY=${MCP_TIME_API_KEY}").waitFor();
  await page.getByRole("button", { name: "Probe and install" }).dblclick();
  await page.getByText("Confined", { exact: true }).waitFor({ timeout: 120_000 });
  assert.deepEqual(page.problems, []);
  assertKeyIsHidden(home);
  await home.clawmcp("service", "stop");
});
