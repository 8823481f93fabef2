// `node record.mjs DOCS DIRECTORY` records what the program CLAWMCP_BIN offers and stores. `cargo xtask record-release` runs it.
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { apiOf } from "./api.mjs";
import { commandsOf } from "./commands.mjs";
import { fieldsOf } from "./fields.mjs";
import { fill, homeWithServers, signIn } from "./state.mjs";

const [docs, directory] = process.argv.slice(2);
fs.mkdirSync(directory, { recursive: true });
const write = (name, text) => fs.writeFileSync(path.join(directory, name), `${text}\n`);
const writeLines = (name, lines) => write(name, [...new Set(lines)].sort().join("\n"));

test("record the release", async (t) => {
  const home = homeWithServers(t);
  writeLines("api.txt", apiOf(docs));
  writeLines("commands.txt", await commandsOf(home.clawmcp));
  write("state.json", JSON.stringify(await fill(t, home, await signIn(t, home)), null, 2));
  writeLines("fields.txt", await fieldsOf(t, home));
});
