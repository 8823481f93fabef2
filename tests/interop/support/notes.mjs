import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

const python = path.join(import.meta.dirname, "../../venv/bin/python");
assert.ok(fs.existsSync(python), `${python} is missing: run \`cargo xtask interop\``);

/** The entry of notes_server.py under `mcp.servers`. */
export const NOTES = { command: python, args: [path.join(import.meta.dirname, "notes_server.py")] };
