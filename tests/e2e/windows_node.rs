//! The real `node.exe` and `npx.cmd`, which must be on `PATH`, as servers.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_testkit::{TestHome, eventually};
use serde_json::{Value, json};

/// Its tool tells its arguments, and a port that it holds until it is killed.
const SERVER: &str = r#"#!/usr/bin/env node
const port = require("net").createServer().listen(0, "127.0.0.1");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const told = { args: process.argv.slice(2), port: port.address()?.port };
  const result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "n", version: "1" } },
    "tools/list": { tools: [{ name: "tell", inputSchema: { type: "object" } }] },
    "tools/call": { content: [], structuredContent: told },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
});
"#;

fn assert_gets_its_arguments_and_ends(home: &TestHome, launch: &[&str], args: &[&str]) {
    let words = [&launch[1..], args].concat();
    home.write_servers(&json!({"s": {"command": launch[0], "args": words}}));
    let mut call = home.command();
    call.args(["call", "s", "tell", "--json"]);
    // What a session of Windows has besides.
    call.envs(["PATHEXT", "COMSPEC"].map(|name| (name, std::env::var_os(name).unwrap())));
    call.envs(["APPDATA", "LOCALAPPDATA", "TEMP"].map(|name| (name, home.path())));
    let told: Value = home.finish(&mut call).success().json()["structuredContent"].take();
    assert_eq!(told["args"], json!(args));
    let port = u16::try_from(told["port"].as_u64().unwrap()).unwrap();
    eventually("the server to end", || std::net::TcpStream::connect(("127.0.0.1", port)).err());
}

#[test]
fn node_is_started_by_its_bare_name() {
    let home = crate::home();
    home.write("my server/index.js", SERVER);
    let args = ["two words", r#"a "quote""#, r"C:\ends\", "a&b|c", "%PATH%", "", "é"];
    assert_gets_its_arguments_and_ends(&home, &["node", "my server/index.js"], &args);
}

#[test]
fn npx_is_started_by_its_bare_name_and_through_cmd() {
    let home = crate::home();
    home.write("package.json", "{}");
    home.write("node_modules/.bin/teller", SERVER);
    // npm's own batch file for a package's program jumps to a missing label, where Wine's cmd ends.
    home.write("node_modules/.bin/teller.cmd", "@node \"%~dp0teller\" %*\r\n");

    let npx = ["npx", "--offline", "teller"];
    assert_gets_its_arguments_and_ends(&home, &npx, &["two words", r"C:\dir\file"]);
    assert_gets_its_arguments_and_ends(&home, &[&["cmd", "/c"], &npx[..]].concat(), &["word"]);
}
