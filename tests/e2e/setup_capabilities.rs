//! `setup` and servers whose tools depend on what their client can do.

use clawmcp_testkit::Client;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step};
use serde_json::{Value, json};

use crate::hub_client::tools;
use crate::setup::{CLAUDE, names, servers, set_up, write_servers};
use crate::{home, saved};

const WHY: &str = "one copy for each agent, since its tools depend on what the agent can do";

fn varying() -> StdioMock {
    let more = Step::IfDeclared("sampling".into(), Box::new(Step::AddTool("sample".into())));
    StdioMock::new(&Script::with_tools(["a"]).on("initialize", [more]))
}

#[test]
fn such_a_server_gets_a_copy_for_each_agent() {
    let (home, mock) = (home(), varying());
    write_servers(&home, CLAUDE, &json!({"varies": mock.entry(), "same": mcp::entry(&["b"])}));
    let outcome = set_up(&home, &[]);
    assert!(outcome.mentions(&format!("varies  1 tool; {WHY}")), "{outcome}");
    assert_eq!(saved(&home)["varies"]["clawmcp"], json!({"share": "client"}));
    assert_eq!(saved(&home)["same"]["clawmcp"], Value::Null);
    set_up(&home, &["--undo"]);
    assert!(!home.read_config().contains("varies"));
}

#[test]
fn while_it_starts_no_agent_gets_the_list_of_another() {
    let more = Step::IfDeclared("sampling".into(), Box::new(Step::AddTool("sample".into())));
    let script = Script::with_tools(["a"]).on("initialize", [Step::Sleep(200), more]);
    let (home, mock) = (home(), StdioMock::new(&script));
    home.write_servers(&json!({"s": mock.entry_with(json!({"clawmcp": {"share": "client"}}))}));
    home.run(&["probe", "s"]).success();
    let mut command = home.command();
    command.args(["connect", "s"]).env("CLAWMCP_LIST_WAIT_MS", "1");
    let mut agent = Client::spawn(command).initialize("2025-11-25", json!({"sampling": {}}));
    assert_eq!(tools(&mut agent), ["a", "sample"]);
}

#[test]
fn it_stays_beside_a_hub_which_would_declare_everything() {
    for earlier_setups in 0..2 {
        let (home, mock) = (home(), varying());
        write_servers(&home, CLAUDE, &json!({"varies": mock.entry(), "same": mcp::entry(&["b"])}));
        for _ in 0..earlier_setups {
            set_up(&home, &[]);
        }
        assert!(set_up(&home, &["--hub"]).mentions("not behind the hub, since only `connect`"));
        let entries = servers(&home, CLAUDE);
        assert_eq!(names(&entries), ["varies", "clawmcp"]);
        assert_eq!(
            entries["clawmcp"]["env"]["CLAWMCP_TOOL_FILTERS"],
            r#"{"varies":{"exclude":["*"]}}"#
        );
        assert!(set_up(&home, &[]).mentions("No client's file was changed"));
        assert_eq!(servers(&home, CLAUDE), entries);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_that_cannot_run_twice_at_once_is_still_shared() {
    let script = Script::with_tools(["a"]).on("initialize", [Step::Sleep(300)]);
    let (home, mock) = (home(), StdioMock::new(&script));
    let program = mcp::program();
    let args = [&["--nonblock", "only.lock", &program][..], &mock.args()].concat();
    write_servers(&home, CLAUDE, &json!({"s": {"command": "flock", "args": args}}));
    let outcome = set_up(&home, &[]);
    assert!(outcome.mentions("s  1 tool\n"), "{outcome}");
    assert_eq!(saved(&home)["s"]["clawmcp"], Value::Null);
}
