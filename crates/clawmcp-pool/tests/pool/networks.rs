//! What stands between us and a server: restarts, load balancers, compression and wrong addresses.

use std::io::Read;

use clawmcp_pool::ErrorKind;
use clawmcp_testkit::http::free_port;
use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script};
use clawmcp_testkit::tls::Authority;
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use serde_json::json;

use crate::support::{assert_fails, call, pool, tools};

fn server() -> HttpMock {
    HttpMock::start(Script::with_tools(["a"]))
}

#[tokio::test]
async fn a_refusal_that_can_mean_a_lost_session_starts_a_new_one() {
    for (status, code, message, sessions) in [
        (400, -32000, "Bad Request: Server not initialized", 2),
        (400, -32600, "Bad Request", 2),
        (401, -32000, "Session not found", 2),
        (410, -32000, "Gone", 2),
        (500, -32603, "No transport for this sessionId", 2),
        (200, -32001, "Session not found", 2),
        (200, -32000, "Bad Request: Server not initialized", 2),
        (200, -32600, "The Mcp-Session-Id is stale", 2),
        (200, -32000, "The browser's session expired", 1),
        (200, -32603, "Session not found", 1),
        (400, -32602, "`path` is missing", 1),
        (429, -32000, "Too many requests in this session", 1),
        (500, -32603, "The disk is full", 1),
    ] {
        let (mock, mut is_first) = (server(), true);
        mock.intercept(move |sent| {
            let body = json!({"jsonrpc": "2.0", "error": {"code": code, "message": message}});
            (sent.is("tools/call") && std::mem::take(&mut is_first))
                .then(|| Reply::status(status).json(&body))
        });
        let pool = pool(&mock.entry());
        call(&pool, "a").await.unwrap_err();
        call(&pool, "a").await.unwrap();
        let sent = ["initialize", "tools/call"].map(|method| mock.messages(method).len());
        assert_eq!(sent, [sessions, 2], "{status} {message}");
    }
}

#[tokio::test]
async fn a_list_is_asked_for_again_when_its_stream_reports_a_lost_session() {
    let (mock, mut is_first) = (server(), true);
    mock.intercept(move |sent| {
        let error = json!({"code": -32001, "message": "Session expired"});
        let answer = json!({"jsonrpc": "2.0", "id": sent.message["id"], "error": error});
        (sent.is("tools/list") && std::mem::take(&mut is_first))
            .then(|| Reply::status(200).body("text/event-stream", format!("data: {answer}\n\n")))
    });
    assert_eq!(tools(&pool(&mock.entry())).await, ["a"]);
    assert_eq!(mock.messages("initialize").len(), 2);
}

#[tokio::test]
async fn cookies_return_to_their_server_and_are_never_shown() {
    let mock = server();
    mock.intercept(|sent| {
        let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": [{"name": "a", "inputSchema": {"type": "object"}}]});
        let answer = json!({"jsonrpc": "2.0", "id": sent.message["id"], "result": result});
        let cookies: &[_] = match sent.message["method"].as_str()? {
            "initialize" => &["node=b-1234567; Path=/; HttpOnly", "x=1", "y=1", "z=1; Path=/mc"],
            "notifications/initialized" => {
                &["x=; Max-Age=0", "y=; expires=Thu, 01-Jan-1970 00:00:01 GMT"]
            }
            "tools/list" => &[],
            "tools/call" => {
                return Some(Reply::status(500).body("text/plain", "node b-1234567 is down"));
            }
            _ => return None,
        };
        let reply = Reply::status(200).json(&answer);
        Some(cookies.iter().fold(reply, |reply, cookie| reply.header("set-cookie", cookie)))
    });
    let pool = pool(&mock.entry_with(json!({"headers": {"Cookie": "own=1; node=a"}})));
    assert_fails(call(&pool, "a").await, ErrorKind::Protocol, &["node *** is down"]);
    let sent = mock.received().into_iter().find(|sent| sent.is("tools/call")).unwrap();
    assert_eq!(sent.header("cookie"), Some("own=1; node=b-1234567"));
}

#[tokio::test]
async fn cookies_do_not_follow_a_redirect_to_another_origin() {
    let authority = Authority::default();
    let tls = authority.server_config(&authority.issue(), false);
    let (mock, other) = (server(), HttpMock::start_tls(Script::default(), tls));
    let away = other.url("/mcp");
    mock.intercept(move |sent| match sent.message["method"].as_str()? {
        "notifications/initialized" => Some(Reply::status(202).header("set-cookie", "node=b")),
        "tools/list" => Some(Reply::status(307).header("location", &away)),
        _ => None,
    });
    pool(&mock.entry_with(json!({"sslVerify": false}))).catalog("s").await.unwrap_err();
    let sent = mock.received().into_iter().find(|sent| sent.is("tools/list")).unwrap();
    assert_eq!(
        [sent.header("cookie"), other.received()[0].header("cookie")],
        [Some("node=b"), None]
    );
}

fn compressed(encoding: &str, text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    match encoding {
        "gzip" => GzEncoder::new(text, Compression::fast()).read_to_end(&mut bytes),
        "deflate" => ZlibEncoder::new(text, Compression::fast()).read_to_end(&mut bytes),
        // One block of Brotli that holds its bytes as they are, and an empty last one.
        _ => {
            let head = ((text.len() - 1) << 4 | 1 << 20).to_le_bytes();
            return [&head[..3], text, &[3]].concat();
        }
    }
    .unwrap();
    bytes
}

/// It answers calls with `content_type` in `encoding`.
fn compressing(encoding: &'static str, content_type: &'static str) -> HttpMock {
    let mock = server();
    mock.intercept(move |sent| {
        let answer = json!({"jsonrpc": "2.0", "id": sent.message["id"], "result": {"content": []}});
        let is_stream = content_type == "text/event-stream";
        let text = if is_stream { format!("data: {answer}\n\n") } else { answer.to_string() };
        let body = if encoding == "compress" {
            vec![0x1f, 0x9d]
        } else {
            compressed(encoding, text.as_bytes())
        };
        let reply = Reply::status(200).header("content-encoding", encoding);
        sent.is("tools/call").then(|| reply.body(content_type, body))
    });
    mock
}

#[tokio::test]
async fn a_compressed_answer_is_decoded() {
    for encoding in ["gzip", "deflate", "br"] {
        for content_type in ["application/json", "text/event-stream"] {
            let mock = compressing(encoding, content_type);
            let result = call(&pool(&mock.entry()), "a").await;
            assert_eq!(result.unwrap(), json!({"content": []}), "{encoding} {content_type}");
        }
    }
    let mock = compressing("compress", "application/json");
    let result = call(&pool(&mock.entry()), "a").await;
    assert_fails(result, ErrorKind::Protocol, &["compressed with compress"]);
}

#[tokio::test]
async fn the_size_limit_counts_decoded_bytes() {
    let (mock, body) = (server(), compressed("gzip", &vec![b' '; 65 << 20]));
    mock.intercept(move |sent| {
        let reply = Reply::status(200).header("content-encoding", "gzip");
        sent.is("tools/call").then(|| reply.body("application/json", body.clone()))
    });
    let pool = pool(&mock.entry());
    assert_eq!(tools(&pool).await, ["a"]);
    assert_fails(call(&pool, "a").await, ErrorKind::TooLarge, &["64 MiB"]);
}

#[tokio::test]
async fn a_wrong_address_is_named_with_what_to_check() {
    let authority = Authority::default();
    let tls = authority.server_config(&authority.issue(), false);
    let (plain, secure) = (server(), HttpMock::start_tls(Script::default(), tls));
    plain.intercept(|sent| match sent.target.split('?').next()? {
        "/absent" => Some(Reply::status(404)),
        "/guarded" => Some(Reply::status(302).header("location", "/login")),
        "/page" => Some(Reply::status(200).body("text/html", "<h1>Sign in</h1>")),
        _ => None,
    });
    for (url, kind, advice) in [
        (format!("http://127.0.0.1:{}/mcp", free_port()), ErrorKind::Unreachable, "check the port"),
        (plain.url("/mcp").replace("http:", "https:"), ErrorKind::Unreachable, "try http://"),
        (secure.url("/mcp").replace("https:", "http:"), ErrorKind::Unreachable, " https://"),
        (plain.url("/absent"), ErrorKind::Protocol, "check the path"),
        (plain.url("/sse"), ErrorKind::Protocol, "`transport`"),
        (plain.url("/guarded"), ErrorKind::Protocol, "wants a sign-in"),
        (plain.url("/page"), ErrorKind::Protocol, "wants a sign-in"),
    ] {
        let entry = json!({"url": format!("{url}?token=sesame"), "transport": "streamable-http"});
        let text = assert_fails(pool(&entry).catalog("s").await, kind, &[&url, advice]);
        assert!(!text.contains("sesame"), "{text}");
    }
}
