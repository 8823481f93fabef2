// A hub on HTTP, and a proxy that fits it to the conformance suite.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import readline from "node:readline";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";

/** Starts a hub in `home` for the length of the test `t`. Returns its `url` and the `authorization` that it wants. */
export async function serveHub(t, home) {
  const token = randomUUID();
  fs.writeFileSync(path.join(home.dir, "token"), token, { mode: 0o600 });
  const args = ["hub", "--http", "127.0.0.1:0", "--token-file", "token"];
  const hub = spawn(process.env.CLAWMCP_BIN, args, {
    cwd: home.dir,
    env: home.env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => hub.kill());
  for await (const url of readline.createInterface({ input: hub.stdout }))
    return { url, authorization: `Bearer ${token}` };
  throw new Error("the hub ended before it printed its URL");
}

/**
 * The URL of a proxy that adds the hub's token, and puts `prefix` before the suite's `test_*` names and takes it off again.
 * Everything else, `Host` and `Origin` included, passes as it is.
 */
export async function shim(t, { url, authorization }, prefix) {
  const proxy = http.createServer(async (request, response) => {
    const body = (await text(request)).replaceAll('"name":"test_', `"name":"${prefix}test_`);
    const headers = { ...request.headers, authorization, "content-length": Buffer.byteLength(body) };
    delete headers["transfer-encoding"];
    if (headers["mcp-name"]) headers["mcp-name"] = headers["mcp-name"].replace(/^test_/, `${prefix}$&`);
    const onward = http.request(url, { method: request.method, headers }, (answer) => {
      delete answer.headers["content-length"];
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      if (answer.headers["content-type"] === "text/event-stream") return pipeline(answer, response, () => {});
      text(answer).then(
        (whole) => response.end(whole.replaceAll(`"name":"${prefix}test_`, '"name":"test_')),
        () => response.destroy(),
      );
    });
    response.on("close", () => onward.destroy());
    onward.on("error", () => response.destroy()).end(body);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/hub`;
}
