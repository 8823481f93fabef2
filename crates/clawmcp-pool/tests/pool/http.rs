//! Servers behind a URL that bend the protocol.

use clawmcp_pool::ErrorKind;
use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script, Step};
use serde_json::{Value, json};

use crate::support::{assert_fails, call, pool, tools, until};

fn server() -> HttpMock {
    HttpMock::start(Script::with_tools(["a"]))
}

#[tokio::test]
async fn an_unstated_transport_is_found() {
    for (path, transport) in [("/mcp", "streamable-http"), ("/sse", "sse"), ("/events", "sse")] {
        let mock = server();
        let catalog = pool(&json!({"url": mock.url(path)})).catalog("s").await.unwrap();
        assert_eq!((catalog.transport().as_str(), catalog.tools().len()), (transport, 1));
    }
}

#[tokio::test]
async fn a_stated_transport_is_kept_and_an_unstated_one_reports_both_failures() {
    let mock = server();
    let stated = pool(&mock.entry_with(json!({"transport": "sse"}))).catalog("s").await;
    assert_fails(stated, ErrorKind::Protocol, &["405"]);
    assert_eq!(mock.received().len(), 1);

    mock.intercept(|sent| Some(Reply::status(if sent.verb == "GET" { 404 } else { 500 })));
    let unstated = pool(&json!({"url": mock.url("/mcp")})).catalog("s").await;
    assert_fails(
        unstated,
        ErrorKind::Protocol,
        &["as streamable-http, the server answered 500", "as sse, the server answered 404"],
    );
}

#[tokio::test]
async fn a_legacy_server_that_streams_to_any_method_is_recognised() {
    let mock = server();
    mock.intercept(|sent| {
        sent.is("initialize").then(|| {
            Reply::status(200).body("text/event-stream", "event: endpoint\ndata: /messages\n\n")
        })
    });
    assert_fails(pool(&mock.entry()).catalog("s").await, ErrorKind::Protocol, &["legacy SSE"]);
}

#[tokio::test]
async fn any_success_acknowledges_a_notification() {
    let replies: [fn() -> Reply; 3] =
        [|| Reply::status(200), || Reply::status(200).json(&Value::Null), || Reply::status(204)];
    for reply in replies {
        let mock = HttpMock::start(Script { plain_json: true, ..Script::with_tools(["a"]) });
        mock.intercept(move |sent| sent.is("notifications/initialized").then(reply));
        assert_eq!(tools(&pool(&mock.entry())).await, ["a"]);
    }
}

#[tokio::test]
async fn comments_and_empty_events_are_skipped() {
    let pieces = ["id: 1\r\ndata:\r", "\n\r\n: keep-", "alive\r\n\r\n"];
    let steps = pieces.into_iter().flat_map(|piece| [Step::Raw(piece.into(), 1), Step::Sleep(5)]);
    let mock = HttpMock::start(Script::with_tools(["a"]).on("tools/list", steps));
    assert_eq!(tools(&pool(&mock.entry())).await, ["a"]);
}

#[tokio::test]
async fn a_broken_stream_is_resumed_without_calling_again() {
    let mock = HttpMock::start(
        Script::default()
            .tool("a", [Step::Raw("id: 7\nretry: 1\ndata:\n\n".into(), 1), Step::Exit(0)]),
    );
    let mut id = Value::Null;
    mock.intercept(move |sent| {
        if sent.is("tools/call") {
            id = sent.message["id"].clone();
        }
        let answer = json!({"jsonrpc": "2.0", "id": id, "result": {"content": []}});
        (sent.header("last-event-id") == Some("7"))
            .then(|| Reply::status(200).body("text/event-stream", format!("data: {answer}\n\n")))
    });
    assert_eq!(call(&pool(&mock.entry()), "a").await.unwrap(), json!({"content": []}));
    assert_eq!(mock.messages("tools/call").len(), 1);
}

#[tokio::test]
async fn a_lost_session_repeats_a_list_but_never_a_call() {
    let mock = server();
    mock.intercept(|sent| (sent.verb == "GET").then(|| Reply::status(405)));
    let pool = pool(&mock.entry());
    call(&pool, "a").await.unwrap();
    mock.forget_sessions();
    assert_eq!(tools(&pool).await, ["a"]);
    mock.forget_sessions();
    assert_fails(call(&pool, "a").await, ErrorKind::Closed, &["session"]);
    assert_eq!(mock.messages("tools/call").len(), 2);
    call(&pool, "a").await.unwrap();
    assert_eq!(mock.messages("initialize").len(), 3);
}

#[tokio::test]
async fn the_standing_stream_tells_of_changes() {
    let mock = server();
    let pool = pool(&mock.entry());
    tools(&pool).await;
    until("the stream", async || mock.notify("notifications/tools/list_changed") == 1).await;
    until("a second list", async || {
        tools(&pool).await == ["a"] && mock.messages("tools/list").len() == 2
    })
    .await;
}

#[tokio::test]
async fn a_change_while_the_standing_stream_was_down_is_not_missed() {
    let mock = server();
    mock.intercept(|sent| {
        (sent.verb == "GET").then(|| Reply::status(200).body("text/event-stream", "retry: 1\n\n"))
    });
    let pool = pool(&mock.entry());
    until("a second list", async || {
        tools(&pool).await == ["a"] && mock.messages("tools/list").len() > 1
    })
    .await;
}

#[tokio::test]
async fn the_session_is_deleted_whatever_the_answer() {
    let mock = server();
    mock.intercept(|sent| (sent.verb == "DELETE").then(|| Reply::status(405)));
    let pool = pool(&mock.entry());
    tools(&pool).await;
    pool.shutdown().await;
    let deleted = || {
        mock.received()
            .iter()
            .any(|sent| sent.verb == "DELETE" && sent.header("mcp-session-id").is_some())
    };
    until("the DELETE", async || deleted()).await;
}

#[tokio::test]
async fn every_request_carries_the_headers_and_the_negotiated_version() {
    let mock =
        HttpMock::start(Script { version: Some("2025-03-26".into()), ..Script::with_tools(["a"]) });
    let pool =
        pool(&mock.entry_with(json!({"headers": {"X-Team": "blue", "Accept": "text/plain"}})));
    tools(&pool).await;
    pool.shutdown().await;
    for sent in mock.received() {
        assert_eq!(sent.header("x-team"), Some("blue"));
        assert!(sent.verb == "DELETE" || sent.header("accept").unwrap().contains("event-stream"));
        let version = if sent.is("server/discover") { "2026-07-28" } else { "2025-03-26" };
        assert_eq!(
            sent.header("mcp-protocol-version"),
            (!sent.is("initialize")).then_some(version)
        );
    }
}

#[tokio::test]
async fn a_refusal_names_its_cause() {
    let cases: [(fn() -> Reply, _, _); 4] = [
        (
            || Reply::status(200).body("text/html; charset=utf-8", "<h1>Sign in</h1>"),
            ErrorKind::Protocol,
            "text/html",
        ),
        (|| Reply::status(401), ErrorKind::Unauthorized, "credentials"),
        (
            || Reply::status(503).body("text/plain", "back at noon"),
            ErrorKind::Protocol,
            "back at noon",
        ),
        (
            || Reply::status(302).header("location", "/login?token=t"),
            ErrorKind::Protocol,
            "/login?token=***",
        ),
    ];
    for (reply, kind, cause) in cases {
        for mock in [server(), server().legacy()] {
            mock.intercept(move |_| Some(reply()));
            assert_fails(pool(&mock.entry()).catalog("s").await, kind, &[cause]);
        }
    }
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_origin_only() {
    let (mock, other) = (server(), server());
    let away = other.url("/mcp");
    mock.intercept(move |sent| match sent.target.as_str() {
        "/near" => Some(Reply::status(307).header("location", "/mcp")),
        "/far" => Some(Reply::status(307).header("location", &away)),
        "/sse" => Some(
            Reply::status(200)
                .body("text/event-stream", format!("event: endpoint\ndata: {away}\n\n")),
        ),
        _ => None,
    });
    let at = |path| pool(&json!({"url": mock.url(path), "headers": {"X-Api-Key": "sesame"}}));
    assert_eq!(tools(&at("/near")).await, ["a"]);
    assert_fails(at("/far").catalog("s").await, ErrorKind::Protocol, &["not followed"]);
    assert_fails(at("/sse").catalog("s").await, ErrorKind::Protocol, &["another origin"]);
    assert!(other.received().is_empty());
}

#[tokio::test]
async fn credentials_are_not_redirected_to_another_https_origin() {
    let authority = clawmcp_testkit::tls::Authority::default();
    let other = HttpMock::start_tls(
        Script::with_tools(["a"]),
        authority.server_config(&authority.issue(), false),
    );
    let (mock, away) = (server(), other.url("/mcp"));
    mock.intercept(move |_| Some(Reply::status(308).header("location", &away)));
    let with_user = |user: &str| json!({"url": mock.url("/mcp").replace("//", user)});
    for mut extra in [
        json!({"headers": {"X-Api-Key": "sesame"}}),
        with_user("//u:sesame@"),
        with_user("//:sesame@"),
    ] {
        extra["sslVerify"] = false.into();
        assert_fails(
            pool(&mock.entry_with(extra)).catalog("s").await,
            ErrorKind::Protocol,
            &["not followed"],
        );
    }
    assert!(other.received().is_empty());
    assert_eq!(tools(&pool(&mock.entry_with(json!({"sslVerify": false})))).await, ["a"]);
}

#[tokio::test]
async fn an_error_reaches_its_caller_unchanged_and_is_shown_masked() {
    let mock = server();
    mock.intercept(|sent| {
        let error = json!({"code": 1, "message": "bad key sesame", "data": {"keys": ["sesame"]}});
        sent.is("tools/call")
            .then(|| Reply::status(200).json(&json!({"id": sent.message["id"], "error": error})))
    });
    let error = call(&pool(&mock.entry_with(json!({"headers": {"X-Api-Key": "sesame"}}))), "a")
        .await
        .unwrap_err();
    assert_eq!(
        json!(error.rpc()),
        json!({"code": 1, "message": "bad key sesame", "data": {"keys": ["sesame"]}})
    );
    assert_eq!(error.to_string(), "bad key *** (error 1)");
    assert!(!format!("{error:?}").contains("sesame"));
}
