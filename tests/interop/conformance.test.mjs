// The official conformance suite against our client.
import path from "node:path";
import { test } from "node:test";
import { assertConforms, REVISIONS } from "./support/conformance.mjs";

const client = path.join(path.dirname(process.env.CLAWMCP_BIN), "examples", "conformance-client");

for (const revision of REVISIONS) {
  test(`the client conforms to ${revision}`, (t) => assertConforms(t, "client", revision, ["--command", client]));
}
