//! When servers start and stop.

use std::time::Duration;

use clawmcp_pool::ErrorKind;
use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script, StdioMock, Step};
use serde_json::json;

use crate::support::{assert_fails, call, every_transport, options, pool, pool_of, tools, until};

#[tokio::test]
async fn only_a_server_that_is_used_starts() {
    let [used, unused] = [(); 2].map(|()| StdioMock::new(&Script::with_tools(["a"])));
    let off = unused.entry_with(json!({"enabled": false}));
    let pool =
        pool_of(&json!({"s": used.entry(), "unused": unused.entry(), "off": off}), options());
    call(&pool, "a").await.unwrap();
    assert_fails(pool.catalog("off").await, ErrorKind::NotFound, &["`off`"]);
    pool.shutdown().await;
    assert_fails(call(&pool, "a").await, ErrorKind::Closed, &["stopped"]);
    assert_eq!((used.starts().len(), used.running(), unused.starts().len()), (1, 0, 0));
}

#[tokio::test]
async fn an_idle_server_stops_and_a_busy_one_does_not() {
    let mock = StdioMock::new(&Script::default().tool("slow", [Step::Sleep(600)]));
    let pool =
        pool_of(&json!({"s": mock.entry()}), options().idle_ttl(Some(Duration::from_millis(200))));
    tools(&pool).await;
    until("the eviction", async || mock.running() == 0).await;
    assert_eq!((tools(&pool).await.len(), mock.starts().len()), (1, 1));
    call(&pool, "slow").await.unwrap();
    assert_eq!(mock.starts().len(), 2);
}

#[tokio::test]
async fn reconnection_backs_off() {
    let mock = HttpMock::start(Script::with_tools(["a"]));
    mock.intercept(|_| Some(Reply::status(503)));
    let pool = pool(&mock.entry());
    let began = std::time::Instant::now();
    until("a third attempt", async || {
        call(&pool, "a").await.is_err() && mock.messages("initialize").len() == 3
    })
    .await;
    assert!(began.elapsed() >= Duration::from_millis(500 + 1000));
    mock.intercept(|_| None);
    until("the recovery", async || call(&pool, "a").await.is_ok()).await;
}

#[tokio::test]
async fn dropping_the_pool_stops_even_a_stubborn_server() {
    let mock = StdioMock::new(&Script { stubborn: true, ..Script::with_tools(["a"]) });
    let pool = pool(&mock.entry());
    let _outlives_the_pool = pool.toolbox().await;
    assert_eq!(mock.running(), 1);
    drop(pool);
    until("the server to go", async || mock.running() == 0).await;
}

#[test]
fn dropping_the_runtime_kills_the_servers() {
    let mock = StdioMock::new(&Script { stubborn: true, ..Script::with_tools(["a"]) });
    let pool = pool(&mock.entry());
    assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(tools(&pool)), ["a"]);
    clawmcp_testkit::eventually("the server to go", || (mock.running() == 0).then_some(()));
}

#[tokio::test]
async fn a_shutdown_interrupts_a_handshake() {
    for mock in every_transport(&Script::default().on("initialize", [Step::Hang])) {
        let pool = pool(&mock.entry());
        let (outcome, ()) = tokio::join!(pool.catalog("s"), async {
            until("the handshake", async || !mock.messages("initialize").is_empty()).await;
            pool.shutdown().await;
        });
        assert_fails(outcome, ErrorKind::Closed, &[]);
    }
}

#[tokio::test]
async fn an_idle_time_of_zero_means_never() {
    let mock = StdioMock::new(&Script::default().tool("slow", [Step::Sleep(50)]));
    let pool = pool_of(&json!({"s": mock.entry()}), options().idle_ttl(Some(Duration::ZERO)));
    for _ in 0..2 {
        call(&pool, "slow").await.unwrap();
    }
    assert_eq!(mock.starts().len(), 1);
}

#[tokio::test]
async fn a_malformed_capability_is_reported() {
    let mock = StdioMock::new(&Script::with_tools(["a"]));
    let pool = pool_of(&json!({"s": mock.entry()}), options().declare("elicitation", json!(true)));
    assert_fails(call(&pool, "a").await, ErrorKind::Settings, &["capability"]);
}

#[tokio::test]
async fn a_stateless_servers_lists_are_watched_again_after_a_passing_error() {
    let mock = HttpMock::start(Script::default());
    mock.intercept(|sent| {
        let answer = |status, key: &str, value| {
            Reply::status(status)
                .json(&json!({"jsonrpc": "2.0", "id": sent.message["id"], key: value}))
        };
        Some(if sent.is("server/discover") {
            let capabilities = json!({"tools": {"listChanged": true}});
            answer(
                200,
                "result",
                json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}),
            )
        } else {
            answer(503, "error", json!({"code": -32603, "message": "later"}))
        })
    });
    let pool = pool(&mock.entry_with(json!({"clawmcp": {"protocolVersion": "2026-07-28"}})));
    pool.member("s").unwrap().start().await.unwrap();
    until("a second attempt", async || mock.messages("subscriptions/listen").len() == 2).await;
}
