//! Protocol versions. The peer for 2026-07-28 is rmcp's server.

use std::time::Duration;

use clawmcp_pool::ErrorKind;
use clawmcp_testkit::mcp::{Script, Step, modern};
use serde_json::json;

use crate::support::{
    User, assert_fails, call, call_as, every_transport, options, pool, pool_of, tools, until,
};

#[tokio::test]
async fn every_version_with_a_handshake_works() {
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        for mock in
            every_transport(&Script { version: Some(version.into()), ..Script::with_tools(["a"]) })
        {
            let pool = pool(&mock.entry());
            assert_eq!(tools(&pool).await, ["a"]);
            call(&pool, "a").await.unwrap();
            let is_streamable =
                pool.catalog("s").await.unwrap().transport().as_str() == "streamable-http";
            assert_eq!(mock.messages("server/discover").len(), usize::from(is_streamable));
        }
    }
}

#[tokio::test]
async fn a_sparse_greeting_is_enough() {
    for mock in
        every_transport(&Script::with_tools(["a"]).on("initialize", [Step::Result(json!({}))]))
    {
        assert_eq!(tools(&pool(&mock.entry())).await, ["a"]);
    }
}

#[tokio::test]
async fn a_refused_handshake_gives_the_reason() {
    let refuses = Script::default().on("initialize", [Step::Error(-32602, "no licence".into())]);
    for mock in every_transport(&refuses) {
        assert_fails(pool(&mock.entry()).catalog("s").await, ErrorKind::Protocol, &["no licence"]);
    }
    let later =
        refuses.on("server/discover", [Step::Result(json!({"supportedVersions": ["2099-01-01"]}))]);
    let [stdio, ..] = every_transport(&later);
    assert_fails(
        pool(&stdio.entry()).catalog("s").await,
        ErrorKind::Protocol,
        &["speaks protocol 2099-01-01"],
    );
}

#[tokio::test]
async fn a_stateless_server_lists_calls_and_announces_changes() {
    for entry in [modern::stdio(), modern::http().await] {
        let pool = pool(&entry);
        assert_eq!(tools(&pool).await, ["locate", "greet", "grow"]);
        // Over HTTP the server refuses a call whose header does not repeat this argument.
        for region in ["west", " é "] {
            let params = json!({"name": "locate", "arguments": {"region": region}});
            let result = pool.request("s", "tools/call", params, None).await.unwrap();
            assert_eq!(result["structuredContent"]["arguments"]["region"], region);
        }
        call(&pool, "grow").await.unwrap();
        until("the new tool", async || tools(&pool).await.len() == 4).await;
    }
}

#[tokio::test]
async fn a_stateless_server_gets_the_input_it_requires_however_long_that_takes() {
    for entry in [modern::stdio(), modern::http().await] {
        let options = options().declare("elicitation", json!({"form": {}}));
        let pool =
            pool_of(&json!({"s": entry}), options.idle_ttl(Some(Duration::from_millis(300))));
        let result = call_as(&User::thinking(800), &pool, "greet").await.unwrap();
        let echo = &result["structuredContent"];
        assert_eq!(
            (&echo["state"], &echo["responses"]["who"]["content"]["name"]),
            (&json!("asked"), &json!("Ada"))
        );
    }
}
