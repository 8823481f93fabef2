// Runs the real Claude Code and Codex for one turn against the stand-in model.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";

import { resultsIn, standInModel, toolsIn } from "./stand-in-model.mjs";

/** Writes a file of the scratch home. `content` is text, or a value to write as JSON. */
export function write(home, name, content) {
  const file = path.join(home.dir, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
}

/** All that a program prints, which must exit 0. It runs in the home's `project`. */
export async function run(home, program, args, env) {
  const cwd = path.join(home.dir, "project");
  fs.mkdirSync(cwd, { recursive: true });
  const running = promisify(execFile)(program, args, { cwd, env: { ...home.env, ...env }, timeout: 120_000 });
  running.child.stdin.end();
  const { stdout, stderr } = await running;
  return stdout + stderr;
}

export const AGENTS = {
  claude: {
    configure: (home, mcpServers) => write(home, ".claude.json", { mcpServers }),
    run: (home, url, calls, waitMs) =>
      run(home, "claude", ["-p", "hi", "--allowedTools", ...calls], {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: "placeholder",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        DISABLE_AUTOUPDATER: "1",
        ENABLE_TOOL_SEARCH: "false",
        ...(waitMs && { CLAUDE_CODE_MCP_STARTUP_WAIT_MS: String(waitMs) }),
      }),
  },
  codex: {
    configure(home, servers) {
      const pairs = (object) =>
        Object.entries(object)
          .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
          .join("");
      const tables = Object.entries(servers).map(
        ([name, { env = {}, ...entry }]) =>
          `[mcp_servers.${name}]\n${pairs(entry)}[mcp_servers.${name}.env]\n${pairs(env)}`,
      );
      write(home, ".codex/config.toml", tables.join(""));
    },
    run: (home, url, _, waitMs) =>
      run(home, "codex", [
        "exec",
        "--skip-git-repo-check",
        "--model",
        "stand-in",
        ...(waitMs ? ["-c", `mcp_optional_startup_grace_ms=${waitMs}`] : []),
        // With no network, it would spend 5 s on sending analytics.
        "-c",
        "analytics.enabled=false",
        "-c",
        "model_provider=mock",
        "-c",
        `model_providers.mock={name="mock",base_url="${url}/v1",wire_api="responses"}`,
        "hi",
      ]),
  },
};

/**
 * One turn, for which the agent waits up to `waitMs` for its servers, or else as long as it does by default.
 * Returns the `tools` and the whole `prompt` that the model got first, and the `results` of the `calls` that it could make.
 */
export async function turn(t, agent, home, { calls, waitMs }) {
  const { url, requests } = await standInModel(t, calls);
  const printed = await AGENTS[agent].run(home, url, calls, waitMs);
  assert.ok(requests.length, `${agent} never asked the model:\n${printed}`);
  return { tools: toolsIn(requests[0]), prompt: JSON.stringify(requests[0]), results: resultsIn(requests.at(-1)) };
}
