//! What a server sends, or fails to send.

use clawmcp_testkit::mcp::{self, HttpMock, Mock, Reply, Script, StdioMock, Step};
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

use super::{Case, HUGE, MIB, nested};

const CALL: [&str; 3] = ["call", "s", "t"];

pub(super) const CASES: &[Case] = &[
    ("A message from a server", |home| {
        run(home, &shell(&format!("head -c {HUGE} /dev/zero")), &["probe"]).failure("64 MiB");
        let endless = HttpMock::start(tool([Step::Raw("x".repeat(MIB), 100), Step::Hang]));
        run(home, &endless.entry(), &CALL).failure("64 MiB");
        let answer = format!("{{\"id\":$ID,\"result\":{{\"a\":{}}}}}", nested(100_000));
        run(home, &StdioMock::new(&tool([Step::Line(answer)])).entry(), &CALL).success();
    }),
    ("One list of tools", |home| {
        let names = |count| (0..count).map(|number: usize| format!("t{number}"));
        let mut bulky = Script { page_size: Some(8), ..Script::with_tools(names(70)) };
        bulky.tools.iter_mut().for_each(|tool| tool["description"] = "x".repeat(MIB).into());
        let paged = Script { page_size: Some(1), ..Script::with_tools(names(1001)) };
        for script in [Script::with_tools(names(20_001)), paged, bulky] {
            let mock = HttpMock::start(Script { plain_json: true, ..script });
            run(home, &mock.entry(), &["probe"]).failure("exceeds the limit");
        }
    }),
    ("Connecting to a server", |home| {
        run(home, &shell("echo starting >&2; sleep 600"), &["probe"]).failure("starting");
    }),
    ("A request to a server", |home| {
        let busy = (0..10_000).flat_map(|done| [Step::Progress(done), Step::Sleep(10)]).collect();
        for steps in [vec![Step::Hang], busy] {
            let mock = StdioMock::new(&tool(steps));
            let entry = mock.entry_with(json!({"requestTimeoutMs": 100}));
            run(home, &entry, &CALL).failure("requestTimeoutMs");
        }
    }),
    ("Rounds of `input_required`", |home| {
        let mock = HttpMock::start(tool([]));
        mock.intercept(|sent| Some(Reply::status(200).json(&stateless(&sent.message))));
        let entry = mock.entry_with(json!({"clawmcp": {"protocolVersion": "2026-07-28"}}));
        run(home, &entry, &CALL).failure("more than 32 times");
    }),
    ("Notifications and stray lines", |home| {
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "debug", "data": "x"}});
        let mock = StdioMock::new(&tool([Step::Raw(format!("{log}\n"), 200_000)]));
        run(home, &mock.entry(), &CALL).success();
    }),
    ("A server's stderr", |home| {
        let noisy = shell(&format!("(head -c {HUGE} /dev/zero; echo; seq 100000) >&2; exit 3"));
        let outcome = run(home, &noisy, &["probe"]).failure("99989");
        assert!(!outcome.mentions("99988"), "{outcome}");
    }),
    ("Redirects", |home| {
        let mock = HttpMock::start(Script::default());
        mock.intercept(|sent| {
            Some(Reply::status(307).header("location", &format!("{}x", sent.target)))
        });
        run(home, &mock.entry(), &["probe"]).failure("is not followed");
        // `server/discover`, then `initialize`.
        assert_eq!(mock.received().len(), 2 * 6);
    }),
    ("An OAuth request", |home| {
        let mock = HttpMock::start(Script::default());
        mock.intercept(|sent| {
            Some(if sent.target.contains(".well-known") {
                Reply::status(200).body("application/json", " ".repeat(100 * MIB))
            } else {
                Reply::status(401)
            })
        });
        let entry = mock.entry_with(json!({"auth": "oauth"}));
        run(home, &entry, &["login", "s", "--no-wait"]).failure("limit of 1 MiB");
    }),
    ("References and alternatives", |home| {
        let mut script = tool([]);
        let endless = json!({"anyOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/a"}]});
        script.tools[0]["inputSchema"] =
            json!({"type": "object", "properties": {"a": endless}, "$defs": {"a": endless}});
        run(home, &StdioMock::new(&script).entry(), &["call", "s", "t", "a=1"]).success();
    }),
    ("Files that `--out` saves", |home| {
        let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA"});
        let mock = StdioMock::new(&tool([Step::Result(json!({"content": vec![image; 5000]}))]));
        run(home, &mock.entry(), &["call", "s", "t", "--out", "out"]).failure("only 1000 files");
    }),
];

fn run(home: &TestHome, entry: &Value, args: &[&str]) -> Outcome {
    home.write_servers(&json!({"s": entry}));
    home.run(args)
}

fn shell(script: &str) -> Value {
    json!({"command": "sh", "args": ["-c", script]})
}

fn tool(steps: impl IntoIterator<Item = Step>) -> Script {
    Script::default().tool("t", steps)
}

/// The answer of a 2026-07-28 server whose one tool never has enough input.
fn stateless(request: &Value) -> Value {
    let result = match request["method"].as_str() {
        Some("server/discover") => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        Some("tools/list") => json!({"tools": [mcp::tool("t")]}),
        _ => json!({"resultType": "input_required", "requestState": "more"}),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}
