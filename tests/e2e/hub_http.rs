//! Who may use a hub on HTTP, and its sessions.

use std::net::TcpListener;

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{Script, Step};
use serde_json::json;

use crate::hub_client::{HttpHub, TOKEN, await_sent, playing};

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}"#;
const PING: &str = r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#;

fn open_session(endpoint: &Endpoint) -> Endpoint {
    endpoint.with("mcp-session-id", &endpoint.send("POST", INITIALIZE).headers["mcp-session-id"])
}

#[test]
fn every_request_needs_the_token() {
    let home = crate::home();
    let hub = HttpHub::start(&home, &[]);
    let refusal = Endpoint::new(&hub.url).send("POST", INITIALIZE);
    assert_eq!((refusal.status, &*refusal.headers["www-authenticate"]), (401, "Bearer"));
    let session = open_session(&hub.endpoint);
    for wrong in [
        "",
        "Bearer",
        "Bearer other",
        TOKEN,
        &format!("Basic {TOKEN}"),
        &format!("Bearer {TOKEN}x"),
    ] {
        for verb in ["POST", "GET", "DELETE"] {
            assert_eq!(
                session.with("authorization", wrong).send(verb, PING).status,
                401,
                "{verb} {wrong}"
            );
        }
    }
    assert_eq!(
        session.with("authorization", &format!("bearer {TOKEN}")).send("POST", PING).status,
        200
    );
}

#[test]
fn host_and_origin_keep_web_pages_out() {
    let home = crate::home();
    let hub = HttpHub::start(
        &home,
        &["--allow-host", "Hub.Example", "--allow-host", "https://proxy.example:8443/hub"],
    );
    for (host, origin, status) in [
        ("localhost:1", None, 200),
        ("[::1]:1", None, 200),
        ("192.0.2.7", None, 200),
        ("HUB.example", Some("https://hub.example"), 200),
        ("proxy.example:8443", None, 200),
        ("localhost:1", Some("http://localhost:1"), 200),
        ("other.example", None, 403),
        ("other.example", Some("http://other.example"), 403),
        ("localhost.other.example", None, 403),
        ("other.example@localhost", None, 403),
        ("", None, 403),
        ("localhost:1", Some("http://localhost:2"), 403),
        ("localhost:1", Some("http://other.example"), 403),
        ("localhost:1", Some("null"), 403),
    ] {
        let endpoint = hub.endpoint.with("host", host);
        let endpoint = origin.map_or(endpoint.clone(), |origin| endpoint.with("origin", origin));
        assert_eq!(endpoint.send("POST", INITIALIZE).status, status, "{host} {origin:?}");
    }
}

#[test]
fn it_does_not_start_without_a_token_or_its_port() {
    let home = crate::home();
    let outcome = home.run(&["hub", "--http", "127.0.0.1:0"]);
    assert!(outcome.code != Some(0) && outcome.mentions("--token-file"), "{outcome}");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let args = ["hub", "--http", &taken.local_addr().unwrap().to_string(), "--token-file", "token"];
    home.run(&args).failure("--token-file");
    home.write("token", " \n");
    home.run(&args).failure("empty");
    // A short token only earns a warning.
    for (token, is_short) in [("x", true), ("sixteen-letters!", false)] {
        home.write("token", token);
        let outcome = home.run(&args).failure("could not listen on 127.0.0.1:");
        assert_eq!(outcome.mentions("at least 16 characters"), is_short, "{outcome}");
    }
}

#[test]
fn ending_a_session_cancels_its_calls() {
    let (home, mock) = playing(&Script::default().tool("hang", [Step::Hang]));
    let hub = HttpHub::start(&home, &[]);
    let (session, other) = (open_session(&hub.endpoint), open_session(&hub.endpoint));
    let standing = session.send("GET", "");
    let _call = session.post(
        &json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "s__hang"}}),
    );
    await_sent(&mock, "tools/call", 1);
    assert_eq!(session.send("DELETE", "").status, 200);
    await_sent(&mock, "notifications/cancelled", 1);
    assert!(!standing.text().contains("data:"));
    assert_eq!([&session, &other].map(|session| session.send("POST", PING).status), [404, 200]);
}

#[test]
fn a_malformed_request_is_refused_with_its_reason() {
    let home = crate::home();
    let hub = HttpHub::start(&home, &[]);
    let session = open_session(&hub.endpoint);
    let batch = |size| format!("[{}]", vec![PING; size].join(","));
    for (endpoint, body, status, reason) in [
        (&hub.endpoint, PING, 400, "send `initialize` first"),
        (&session, "{", 400, "not a JSON-RPC message"),
        (&session, &"[".repeat(200), 400, "not a JSON-RPC message"),
        (&session, &batch(513), 413, "512 requests"),
        (&session.with("mcp-protocol-version", "1999-01-01"), PING, 400, "not supported"),
    ] {
        let response = endpoint.send("POST", body);
        assert_eq!(response.status, status, "{reason}");
        assert!(response.text().contains(reason), "{reason}");
    }
    assert_eq!(session.send("POST", &batch(2)).text().matches("data:").count(), 2);
    assert_eq!(hub.endpoint.send("GET", "").status, 405);
}

#[test]
fn a_new_standing_stream_ends_the_older() {
    let (home, _mock) = playing(&Script::with_tools(["a"]));
    let hub = HttpHub::start(&home, &[]);
    let session = open_session(&hub.endpoint);
    let (older, newer) = (session.send("GET", ""), session.send("GET", ""));
    assert_eq!((older.status, newer.status), (200, 200));
    assert!(!older.text().contains("data:"));
}
