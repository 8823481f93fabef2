//! The lists in an entry: their comments, and an empty one.

use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock};
use serde_json::json;

use crate::console::Console;
use crate::{home, saved};

#[test]
fn a_list_that_grows_or_shrinks_keeps_its_comments() {
    let (home, mock) = (home(), StdioMock::new(&Script::with_tools(["a", "b", "c"])));
    let entry = mock.entry().to_string();
    let members = &entry[1..entry.len() - 1];
    home.write_config(format!(
        "{{mcp: {{servers: {{
  s: {{{members}, toolFilter: {{exclude: [
    'a', // risky
  ]}}}},
  t: {{command: 'c', args: [
    '-v', // loud
  ]}},
}}}}}}"
    ));
    home.run(&["tools", "s", "--exclude", "a,b"]).success();
    home.run(&["config", "set", "mcp.servers.t.args", r#"["-v", "-q"]"#]).success();
    let console = Console::start(&home, &[]);
    for (tool, on) in [("c", false), ("b", true)] {
        console.ok("POST", "/api/tools/switch", &json!({"server": "s", "tool": tool, "on": on}));
    }
    let (servers, text) = (saved(&home), home.read_config());
    assert_eq!(
        [&servers["s"]["toolFilter"]["exclude"], &servers["t"]["args"]],
        [&json!(["a", "c"]), &json!(["-v", "-q"])]
    );
    assert!(text.contains("'a', // risky\n") && text.contains("'-v', // loud\n"), "{text}");
}

#[test]
fn an_empty_exclude_hides_nothing_and_fails_validation() {
    let (home, mut entry) = (home(), mcp::entry(&["a"]));
    entry["toolFilter"] = json!({"exclude": []});
    home.write_servers(&json!({"s": entry}));
    assert_eq!(home.run(&["probe", "--json"]).success().json()["tools"], json!(["s__a"]));
    home.run(&["config", "validate"]).failure("OpenClaw refuses");
}
