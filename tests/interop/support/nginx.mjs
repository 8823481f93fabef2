// nginx, set up from the text of the manual.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { startConsole } from "./console.mjs";
import { freePorts, selfSign } from "./https.mjs";

/** Gives what `startConsole` gives. The console is mcp.localhost, and its sandbox apps.localhost. */
export async function startBehindNginx(t, home) {
  const [port, sandboxPort] = await freePorts(2);
  const started = await startConsole(t, {
    home,
    args: [
      "--origin",
      `https://mcp.localhost:${port}`,
      "--sandbox-origin",
      `https://apps.localhost:${port}`,
      "--sandbox-port",
      String(sandboxPort),
    ],
  });

  const file = (name) => path.join(home.dir, name);
  selfSign(file("mcp.pem"), file("mcp.key"));
  const sites = nginxSites("console.md")
    .replaceAll("listen 443", `listen 127.0.0.1:${port}`)
    .replaceAll(".example.com", ".localhost")
    .replaceAll("/etc/ssl/private", home.dir)
    .replace("http://127.0.0.1:18787", new URL(started.running().hubUrl).origin)
    .replace("http://127.0.0.1:18788", `http://127.0.0.1:${sandboxPort}`);
  await startNginx(t, home, `access_log off; ${sites}`);
  return started;
}

/** The `nginx` blocks of one page of the manual. */
export function nginxSites(page) {
  const manual = fs.readFileSync(path.join(process.env.CLAWMCP_DOCS ?? "../../docs", page), "utf8");
  return [...manual.matchAll(/```nginx\n([^`]*)```/g)].map(([, site]) => site).join("");
}

/** With `sites` in its `http` block, for as long as the test `t` lasts. */
export async function startNginx(t, home, sites) {
  const file = (name) => path.join(home.dir, name);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    .map((kind) => `${kind}_temp_path ${file(kind)};`)
    .join(" ");
  // As the owner of the scratch home, or root's nginx would switch to a user who cannot write there.
  const user = process.getuid() === 0 ? "user root;" : "";
  fs.writeFileSync(
    file("nginx.conf"),
    `${user} daemon off; master_process off; pid ${file("nginx.pid")}; events {} http { ${temporary} ${sites} }`,
  );
  const nginx = spawn("nginx", ["-e", "stderr", "-c", file("nginx.conf")], {
    stdio: "inherit",
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  t.after(() => nginx.kill("SIGKILL"));
  while (!fs.existsSync(file("nginx.pid"))) {
    assert.equal(nginx.exitCode, null);
    await sleep(50);
  }
}
