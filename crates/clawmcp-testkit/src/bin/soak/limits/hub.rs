//! The hub, its logs, and the console's requests.

use std::{fs, thread};

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

use super::{Case, MIB, assert_says, nested, run_on_huge_input};
use crate::console::Console;

pub(super) const CASES: &[Case] = &[
    ("A message to the hub", |home| {
        assert_says(&run_on_huge_input(home, &["hub"]).success(), "limit of 64 MiB");
        let console = Console::start(home, &json!({}), &[]);
        let session = session(&console);
        assert_eq!(session.send("POST", &" ".repeat(65 * MIB)).status, 413);
        assert_says(&session.send("POST", &nested(1_000_000)).text(), "not a JSON-RPC message");
        let batch: Value = (0..513).map(|id| request(id, "ping")).collect();
        assert_says(&session.send("POST", &batch.to_string()).text(), "512 requests");
    }),
    ("Requests in the hub", |home| {
        let mock = StdioMock::new(&Script::default().tool("t", [Step::Hang]));
        let console = Console::start(home, &json!({"s": mock.entry()}), &[]);
        let await_calls = |count| {
            eventually("the calls", || (mock.messages("tools/call").len() == count).then_some(()))
        };
        // Each agent of the service has a hub of its own, while HTTP clients share the console's.
        let mut agent = home.client(&["hub", "--shared"]);
        (0..1024).for_each(|_| _ = agent.begin_call("s__t", json!({})));
        await_calls(1024);
        assert_says(&agent.error("ping", json!({})), "too many requests");

        let sessions = [(); 5].map(|()| session(&console));
        thread::scope(|scope| {
            for (number, session) in sessions.iter().enumerate() {
                for first in [1, 513].into_iter().filter(|_| number < 4) {
                    let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "s__t"}});
                    let batch: Value = (first..first + 512).map(call).collect();
                    scope.spawn(move || session.send("POST", &batch.to_string()).text());
                }
                await_calls(1024 + 4096.min(1024 * (number + 1)));
                let refused = session.send("POST", &request(0, "ping").to_string());
                assert_says(&refused.text(), "too many requests");
            }
            // That answers the batches.
            home.run(&["service", "stop"]).success();
        });
    }),
    ("A hub's list waiting", |home| {
        let silent = json!({"command": "sleep", "args": ["600"]});
        home.write_servers(&json!({"s": mcp::entry(&["t"]), "silent": silent}));
        assert_says(&home.client(&["hub"]).request("tools/list", json!({})), "s__t");
    }),
    ("HTTP sessions of a hub", |home| {
        let console = Console::start(home, &json!({}), &[]);
        let sessions: Vec<_> = (0..9000).map(|_| session(&console)).collect();
        let ping =
            |index: usize| sessions[index].send("POST", &request(1, "ping").to_string()).status;
        assert_eq!([ping(9000 - 8193), ping(9000 - 8192)], [404, 200]);
    }),
    ("Resource subscriptions of a hub's client", |home| {
        let uri = |number: usize| json!({"uri": format!("a://{number}")});
        let script =
            (0..=1024).fold(Script::default(), |all, n| all.resource(&format!("a://{n}"), ""));
        let mock = StdioMock::new(&script.on("resources/subscribe", [Step::Result(json!({}))]));
        home.write_servers(&json!({"s": mock.entry()}));
        let mut client = home.client(&["hub"]);
        for number in 0..1024 {
            assert_eq!(client.request("resources/subscribe", uri(number)), json!({}));
        }
        assert_says(&client.error("resources/subscribe", uri(1024)), "1024 resources at most");
    }),
    ("Calls that wait for an `input_required`", |home| {
        let mock = StdioMock::new(&Script::default().tool("t", [Step::form("Who?")]));
        home.write_servers(&json!({"s": mock.entry()}));
        let mut command = home.command();
        command.arg("hub");
        let mut client = Client::spawn(command).stateless(json!({"elicitation": {}}));
        for _ in 0..1024 {
            assert_eq!(client.try_call("s__t", json!({}))["resultType"], "input_required");
        }
        assert_says(&client.error("tools/call", json!({"name": "s__t"})), "1024 calls are waiting");
    }),
    ("Links that the hub remembers", |home| {
        let link = |n: usize| json!({"type": "resource_link", "name": "a", "uri": format!("a://{n:0900}")});
        let result = json!({"content": (0..30_000).map(link).collect::<Value>()});
        let mock = StdioMock::new(&Script::default().tool("t", [Step::Result(result)]));
        home.write_servers(&json!({"s": mock.entry()}));
        let result = home.client(&["hub"]).try_call("s__t", json!({}));
        assert_eq!(result["content"].as_array().unwrap().len(), 30_000);
    }),
    ("`logs`: a server's stderr", |home| {
        let line = format!("{}\n", "word ".repeat(50));
        let steps = (0..40).flat_map(|_| [Step::Stderr(line.clone(), 200), Step::Sleep(110)]);
        assert!((64 << 10..MIB).contains(&log_bytes(home, &Script::default().tool("t", steps))));
    }),
    ("`logs`: lines from one server", |home| {
        let flood = [Step::Stderr("a line\n".to_owned(), 500_000), Step::Sleep(500)];
        assert!((64 << 10..MIB).contains(&log_bytes(home, &Script::default().tool("t", flood))));
    }),
    ("`logs`: servers", |home| {
        let servers = (0..600).map(|number| (format!("s{number}"), json!({"command": "false"})));
        home.write_servers(&servers.collect());
        let mut client = home.client(&["hub"]);
        client.request("tools/list", json!({}));
        client.finish();
        let files = fs::read_dir(home.path().join(".openclaw/clawmcp/activity")).unwrap().count();
        assert!((256..600).contains(&files), "{files} files");
    }),
    ("A request to the console", |home| {
        let console = Console::start(home, &json!({}), &[]);
        assert_eq!(console.api("/api/section").send("PUT", &" ".repeat(33 * MIB)).status, 413);
        let origin = console.link.origin().ascii_serialization();
        let sign_in = console.at("/api/session").with("origin", &origin);
        assert_eq!(sign_in.send("POST", &" ".repeat(17 << 10)).status, 413);
    }),
];

fn request(id: usize, method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {}})
}

fn session(console: &Console) -> Endpoint {
    let greeted = console.hub().send("POST", &request(0, "initialize").to_string());
    console.hub().with("mcp-session-id", &greeted.headers["mcp-session-id"])
}

/// What the logs hold after a call of the tool `t`.
fn log_bytes(home: &TestHome, script: &Script) -> usize {
    let mock = StdioMock::new(script);
    home.write_servers(&json!({"s": mock.entry()}));
    let mut client = home.client(&["hub"]);
    assert_says(&client.try_call("s__t", json!({})), "structuredContent");
    client.finish();
    let files = fs::read_dir(home.path().join(".openclaw/clawmcp/activity")).unwrap();
    files.map(|file| fs::read(file.unwrap().path()).unwrap().len()).sum()
}
