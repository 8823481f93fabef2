//! The sandbox listener: whether and where it listens, and what it serves.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use clawmcp_testkit::eventually;
use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{Mock, StdioMock};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, script};
use crate::console::{Console, TOKEN};
use crate::sign_in::Running;

fn hold_a_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Two neighbouring free ports, below those that the system hands out to other tests.
fn free_pair(from: u16) -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    (from..from + 500).find(|port| is_free(*port) && is_free(port + 1)).unwrap()
}

fn sandbox_url(console: &Console) -> String {
    Page::open(console).show("show")["sandboxUrl"].as_str().unwrap().to_owned()
}

#[test]
fn apps_are_advertised_and_listened_for_only_when_switched_on() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let setup = AppsHome::new(json!({"mcp": {"servers": {"s": mock.entry()}}}));
    let advertised = || {
        let hello = mock.messages("initialize").pop().unwrap();
        hello["params"]["capabilities"]["extensions"]["io.modelcontextprotocol/ui"].clone()
    };
    // A console that wanted this port could not start.
    let (held, taken) = hold_a_port();
    let console = Console::start(&setup.home, &["--sandbox-port", &taken.to_string()]);
    let result = console.ok(
        "POST",
        "/api/tools/call",
        &json!({"server": "s", "tool": "show", "arguments": {}}),
    );
    assert!(!result.to_string().contains("Open app"), "{result}");
    assert_eq!(advertised(), Value::Null);
    assert_eq!(Page::try_open((&console).into()).err(), Some(404));
    let page = console.at("/apps").with("authorization", &format!("Bearer {TOKEN}"));
    assert!(page.send("GET", "").text().contains("Apps are off"));
    let until_switch_is = |state: &str| {
        let switch = || Some(console.ok("GET", "/api/apps/switch", &Value::Null));
        eventually(state, || switch().filter(|switch| switch["state"] == state))
    };
    setup.set("mcp.apps.enabled", "true");
    assert!(until_switch_is("failed")["reason"].to_string().contains("--sandbox-port"));
    drop(held);
    until_switch_is("on");
    assert!(page.send("GET", "").text().contains("No App is open"));
    Page::open(&console).show("show");
    assert_eq!(advertised(), json!({"mimeTypes": ["text/html;profile=mcp-app"]}));
    let guess = console.at("/api/apps").with("authorization", "Bearer a guess");
    assert_eq!(Page::try_open(guess).err(), Some(401));

    setup.set("mcp.apps.enabled", "false");
    until_switch_is("off");
    assert!(std::net::TcpStream::connect(("127.0.0.1", taken)).is_err());
}

#[test]
fn the_sandbox_takes_the_configs_port_or_the_next_one() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let (setup, port) = (AppsHome::with(&mock.entry()), free_pair(21000));
    let console = Console::start(&setup.home, &["--port", &port.to_string()]);
    assert!(sandbox_url(&console).starts_with(&format!("http://127.0.0.1:{}/sandbox/", port + 1)));

    let port = free_pair(21500);
    setup.set("mcp.apps.sandboxPort", &port.to_string());
    setup.set("mcp.apps.sandboxOrigin", r#""https://apps.example.com""#);
    let console = Console::start(&setup.home, &[]);
    let mut page = Page::open(&console);
    let url = page.show("show")["sandboxUrl"].take();
    let path = url.as_str().unwrap().strip_prefix("https://apps.example.com").unwrap();
    assert_eq!(
        Endpoint::new(&format!("http://127.0.0.1:{port}{path}")).send("GET", "").status,
        200
    );
}

#[test]
fn a_configured_port_that_is_taken_is_given_up_with_its_origin() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let (setup, (_held, taken)) = (AppsHome::with(&mock.entry()), hold_a_port());
    setup.set("mcp.apps.sandboxPort", &taken.to_string());
    setup.set("mcp.apps.sandboxOrigin", r#""https://apps.example.com""#);
    let port = free_pair(22000);
    let console = Console::start(&setup.home, &["--port", &port.to_string()]);
    assert!(sandbox_url(&console).starts_with(&format!("http://127.0.0.1:{}/", port + 1)));

    let mut command = setup.home.command();
    command.args(["console", "--port", "0", "--no-open"]).stdout(Stdio::null());
    let mut process = Running(command.stderr(Stdio::piped()).spawn().unwrap());
    let warning = BufReader::new(process.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(warning.contains(&format!("{taken} is taken")), "{warning}");
    assert!(warning.contains("sandboxOrigin is ignored"), "{warning}");
}

#[test]
fn a_sandbox_that_cannot_be_apart_stops_the_start() {
    let (setup, (_held, taken)) = (AppsHome::with(&json!({"command": "none"})), hold_a_port());
    let start = |flags: &[&str]| setup.home.run(&[&["console", "--no-open"], flags].concat());
    start(&["--port", "0", "--sandbox-port", &taken.to_string()]).failure("--sandbox-port");
    let port = free_pair(22500).to_string();
    start(&["--port", &port, "--sandbox-origin", &format!("http://127.0.0.1:{port}")])
        .failure("the console's own origin");
    setup.set("mcp.apps.sandboxOrigin", r#""https://MCP.example.com:443""#);
    start(&["--port", "0", "--origin", "https://mcp.example.com"])
        .failure("the console's own origin");
}

#[test]
fn the_sandbox_serves_one_document_under_the_views_policy() {
    let (mock, port) = (StdioMock::new(&script("", &Value::Null)), free_pair(23000));
    let setup = AppsHome::with(&mock.entry());
    let ours =
        [port, port + 1, setup.gateway.port()].map(|port| format!("http://localhost:{port}"));
    let csp = json!({"connectDomains": ours, "resourceDomains": ["https://cdn.example.org"]});
    mock.rewrite(&script("<p>private", &csp));
    let console = Console::start(&setup.home, &["--port", &port.to_string()]);
    let mut page = Page::open(&console);
    let app = page.show("show");
    assert_eq!(app["dropped"].as_array().unwrap().len(), 3);

    let proxy = Endpoint::new(app["sandboxUrl"].as_str().unwrap());
    let response = proxy.send("GET", "");
    let policy = &response.headers["content-security-policy"];
    for part in [
        "script-src 'report-sample' 'unsafe-inline' https://cdn.example.org;",
        "connect-src 'none';",
        &format!("frame-ancestors http://127.0.0.1:{port}"),
    ] {
        assert!(policy.contains(part), "{policy}");
    }
    assert_eq!(response.headers["permissions-policy"], "camera=(), microphone=(), geolocation=()");
    assert!(!response.text().contains("private"));

    for path in ["/", "/apps", "/api/servers", "/hub", "/assets/dom.js", "/sandbox/guess"] {
        let route = Endpoint::new(&format!("http://127.0.0.1:{}{path}", port + 1));
        let response = route.with("authorization", &format!("Bearer {TOKEN}")).send("GET", "");
        assert_eq!(response.status, 404, "{path}");
    }
    drop(page);
    eventually("the frame's address to end", || {
        (proxy.send("GET", "").status == 404).then_some(())
    });
}
