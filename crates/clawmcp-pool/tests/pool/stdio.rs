//! Programs that print, exit and answer in odd ways.

use clawmcp_pool::ErrorKind;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use serde_json::json;

use crate::support::{assert_fails, call, every_transport, pool, tools};

#[tokio::test]
async fn an_early_exit_shows_its_status_and_the_redacted_end_of_stderr() {
    let last = "\x1b[31mFILES_TOKEN is not set\x1b[0m, only hunter2-hunter2";
    let steps = [Step::Stderr("noise\n".into(), 5000), Step::Stderr(last.into(), 1), Step::Exit(3)];
    let mock = StdioMock::new(&Script::default().on("initialize", steps));
    let pool = pool(&mock.entry_with(json!({"env": {"API_KEY": "hunter2-hunter2"}})));
    let text = assert_fails(
        pool.catalog("s").await,
        ErrorKind::Closed,
        &[" 3;", "\nFILES_TOKEN is not set, only ***"],
    );
    assert!(text.len() < 500, "{text}");
}

#[tokio::test]
async fn the_cause_of_a_crash_is_quoted_and_its_stack_is_not() {
    let frames = "    at Module._load (node:internal/modules/cjs/loader:1051:27)\n".repeat(60);
    let members = "  member: 1,\n".repeat(20);
    for (cause, rest) in [
        ("Error: Cannot find module 'x'", format!("{frames}}}\n\nNode.js v24.1.0\n")),
        ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'x'", format!("{frames}{members}")),
        ("ModuleNotFoundError: No module named 'x'", "shutting down\n".repeat(20)),
    ] {
        let printed = format!("starting\n{cause}\n{rest}");
        let steps = [Step::Stderr(printed, 1), Step::Exit(1)];
        let mock = StdioMock::new(&Script::default().on("initialize", steps));
        let text =
            assert_fails(pool(&mock.entry()).catalog("s").await, ErrorKind::Closed, &[cause]);
        assert!(!text.contains("Module._load"), "{text}");
    }
}

#[tokio::test]
async fn noise_before_an_answer_is_skipped() {
    let raw = |text: &str| Step::Raw(text.to_owned(), 1);
    for noise in [
        raw("\x1b[32mStarting\x1b[0m\n\n\r\n"),
        raw("\u{feff}"),
        raw("ready> "),
        raw("{\"level\":\"info\",\"id\":0,\"method\":\"GET\"}\n"),
        raw("{\"id\":\"cache\",\"error\":\"not found\"}\n"),
        raw("{\"id\":\"cache\",\"result\":\"warm\"}\n"),
        raw("Received: {\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\"}\n"),
        raw("{\"jsonrpc\":\"2.0\",\"id\":\"early\",\"method\":\"roots/list\"}\n"),
        Step::Stderr("x".into(), 256 * 1024),
        Step::Notify("notifications/resources/list_changed".into(), json!({})),
        Step::Ask("ping".into(), json!({})),
    ] {
        let mock = StdioMock::new(
            &Script::with_tools(["a"])
                .on("initialize", [noise.clone()])
                .on("tools/list", [noise.clone()]),
        );
        let pool = pool(&mock.entry_with(json!({"connectionTimeoutMs": 15_000})));
        let listed = pool.catalog("s").await.map(|catalog| catalog.tools().len());
        assert!(matches!(listed, Ok(1)), "{noise:?}: {listed:?}");
    }
}

#[tokio::test]
async fn an_id_that_comes_back_as_a_string_still_answers() {
    let answer = r#"{"jsonrpc":"2.0","id":"2","result":{"content":[]}}"#;
    let mock = StdioMock::new(
        &Script::default().tool("a", [Step::Raw(format!("{answer}\n"), 1), Step::Hang]),
    );
    assert_eq!(call(&pool(&mock.entry()), "a").await.unwrap(), json!({"content": []}));
}

#[tokio::test]
async fn a_long_message_is_read_whole() {
    let mut script = Script::with_tools(["a"]);
    script.tools[0]["description"] = "é".repeat(1 << 20).into();
    for mock in every_transport(&script) {
        let catalog = pool(&mock.entry()).catalog("s").await.unwrap();
        assert!(*catalog.tool("a").unwrap().definition() == script.tools[0]);
    }
}

#[tokio::test]
async fn an_endless_line_stops_at_the_limit() {
    let script =
        Script::default().tool("flood", [Step::Raw("x".repeat(1024), 65 * 1024), Step::Hang]);
    for mock in every_transport(&script) {
        assert_fails(call(&pool(&mock.entry()), "flood").await, ErrorKind::TooLarge, &["64 MiB"]);
    }
}

#[tokio::test]
async fn a_program_gets_its_own_variables_and_few_others() {
    let mock = StdioMock::new(&Script::with_tools(["a"]));
    let cwd = std::env::temp_dir().canonicalize().unwrap();
    let env =
        json!({"PORT": 80, "node_options": "--inspect", "LD_DEBUG": "all", "PYTHONPATH": "lib"});
    assert_eq!(tools(&pool(&mock.entry_with(json!({"env": env, "cwd": cwd})))).await, ["a"]);
    let start = mock.starts().remove(0);
    // macOS adds variables of its own that start with two underscores.
    let names = start.env.keys().filter(|name| *name != "SYSTEMROOT" && !name.starts_with("__"));
    assert_eq!(names.collect::<Vec<_>>(), ["PATH", "PORT"]);
    assert_eq!((start.env["PORT"].as_str(), start.cwd.canonicalize().unwrap()), ("80", cwd));
}

#[tokio::test]
async fn an_entry_that_cannot_start_says_why() {
    let mock = StdioMock::new(&Script::default());
    for (extra, kind, cause) in [
        (json!({"command": "no-such-program"}), ErrorKind::Unreachable, "install it"),
        (json!({"command": "no-such-program --fast"}), ErrorKind::Unreachable, "`args`"),
        (json!({"command": "~/server"}), ErrorKind::Unreachable, "${HOME}"),
        (json!({"cwd": "no-such-directory"}), ErrorKind::Settings, "no-such-directory"),
    ] {
        assert_fails(pool(&mock.entry_with(extra)).catalog("s").await, kind, &[cause]);
    }
}
