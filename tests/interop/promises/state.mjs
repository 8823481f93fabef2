// A home as a user of one release has filled it, which is kept as one JSON file.
import fs from "node:fs";
import path from "node:path";
import { scratchHome } from "../support/home.mjs";
import { serveRenewing } from "../support/renewing-oauth-server.mjs";
import { connect, connectBridge } from "./fields.mjs";

/** A sign-in belongs to its server's URL. */
export const REMOTE_PORT = 18791;
const CONFIG = `{
  // A comment.
  mcp: {
    servers: {
      fixed: { command: "node", args: ["\${HOME}/server.mjs"] },
      remote: { url: "http://127.0.0.1:${REMOTE_PORT}/mcp", transport: "streamable-http", auth: "oauth" },
    },
  },
}
`;

/** A home with the saved servers `fixed` and `remote`. */
export function homeWithServers(t) {
  const home = scratchHome(t, { config: CONFIG, env: { BROWSER: "./browser" } });
  fs.copyFileSync(new URL("server.mjs", import.meta.url), path.join(home.dir, "server.mjs"));
  fs.writeFileSync(path.join(home.dir, "browser"), "#!/usr/bin/env node\nfetch(process.argv[2]);\n", { mode: 0o700 });
  return home;
}

/** Serves `remote`, and signs in to it. */
export async function signIn(t, home) {
  const remote = await serveRenewing(t, { port: REMOTE_PORT });
  await home.clawmcp("login", "remote");
  return remote;
}

/** Has the program write each kind of file that a user would miss. */
export async function fill(t, home, remote) {
  await home.clawmcp("reload");
  await home.clawmcp("configure", "fixed", "--timeout", "20");
  const hub = await connect(home, ["hub"]);
  await hub.listTools();
  await hub.callTool({ name: "fixed__greet", arguments: {} });
  await hub.close();
  const bridge = await connectBridge(t, home);
  await bridge.callTool({ name: "conversations_list", arguments: {} });
  await bridge.close();
  return { refreshToken: remote.refreshToken(), files: filesOf(home) };
}

/** @returns {Record<string, string>} The text of each file in the state directory, by its path there. */
export function filesOf(home) {
  const root = path.dirname(home.configPath);
  const names = fs.readdirSync(root, { recursive: true }).toSorted();
  const kept = names.filter((name) => fs.statSync(path.join(root, name)).isFile() && !name.endsWith(".lock"));
  const read = (name) => fs.readFileSync(path.join(root, name), "utf8").replaceAll(home.dir, "[HOME]");
  return Object.fromEntries(kept.map((name) => [name, read(name)]));
}

/** @param {Record<string, string>} files */
export function restore(home, files) {
  for (const [name, text] of Object.entries(files)) {
    const file = path.join(path.dirname(home.configPath), name);
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    fs.writeFileSync(file, text.replaceAll("[HOME]", home.dir), { mode: 0o600 });
  }
}
