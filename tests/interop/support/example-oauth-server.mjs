// The TypeScript SDK's example MCP server, behind its example authorization server.
import { spawn } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { fileURLToPath } from "node:url";

const EXAMPLE = fileURLToPath(import.meta.resolve("@modelcontextprotocol/sdk/examples/server/simpleStreamableHttp.js"));

async function freePorts(count) {
  const placeholders = Array.from({ length: count }, () => net.createServer().listen(0, "127.0.0.1"));
  await Promise.all(placeholders.map((server) => once(server, "listening")));
  const ports = placeholders.map((server) => server.address().port);
  await Promise.all(placeholders.map((server) => once(server.close(), "close")));
  return ports;
}

/** Runs both for the length of the test `t`, and returns a config in which they are the server `docs`. */
export async function serveExample(t) {
  const [MCP_PORT, MCP_AUTH_PORT, callbackPort] = await freePorts(3);
  const server = spawn(process.execPath, [EXAMPLE, "--oauth", "--oauth-strict"], {
    env: { MCP_PORT, MCP_AUTH_PORT },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill("SIGKILL"));
  await new Promise((resolve, reject) => {
    let log = "";
    server.stdout.on(
      "data",
      (chunk) => (log += chunk).includes(`port ${MCP_PORT}`) && log.includes(`port ${MCP_AUTH_PORT}`) && resolve(),
    );
    server.on("error", reject).on("exit", () => reject(new Error(`the example server ended:\n${log}`)));
  });
  const oauth = { redirectUrl: `http://127.0.0.1:${callbackPort}/oauth/callback` };
  return JSON.stringify({
    mcp: {
      servers: {
        docs: { url: `http://localhost:${MCP_PORT}/mcp`, transport: "streamable-http", auth: "oauth", oauth },
      },
    },
  });
}

/** Signs in to `docs` in two commands. The example approves without asking. */
export async function signInWithCode(home) {
  const [url] = (await home.clawmcp("login", "docs", "--no-wait")).match(/^http\S+$/m);
  const redirect = (await fetch(url, { redirect: "manual" })).headers.get("location");
  await home.clawmcp("login", "docs", "--code", new URL(redirect).searchParams.get("code"));
}

/** Whether `docs` lets `probe` list its tools. */
export async function isUsable(home) {
  const { stdout } = await home.start("clawmcp", "probe", "docs", "--json").done;
  return JSON.parse(stdout).tools.includes("docs__greet");
}
