// What it takes to serve HTTPS at an origin that is named in advance.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import net from "node:net";

export async function freePorts(count) {
  const placeholders = Array.from({ length: count }, () => net.createServer().listen(0, "127.0.0.1"));
  await Promise.all(placeholders.map((placeholder) => once(placeholder, "listening")));
  const ports = placeholders.map((placeholder) => placeholder.address().port);
  await Promise.all(placeholders.map((placeholder) => once(placeholder.close(), "close")));
  return ports;
}

/** Writes a certificate that a browser accepts only with `ignoreHTTPSErrors`, and its key. */
export function selfSign(certificate, key) {
  execFileSync(
    "openssl",
    [
      "req",
      "-x509",
      "-newkey",
      "ec",
      "-pkeyopt",
      "ec_paramgen_curve:P-256",
      "-nodes",
      "-subj",
      "/CN=mcp.localhost",
      "-out",
      certificate,
      "-keyout",
      key,
    ],
    { stdio: "ignore" },
  );
}
