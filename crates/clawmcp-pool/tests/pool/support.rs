use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::{Environment, Server};
use clawmcp_pool::{Answer, Caller, Error, ErrorKind, Pool, PoolOptions};
use clawmcp_testkit::mcp::{HttpMock, Mock, Script, StdioMock};
use serde_json::{Value, json};

fn environment() -> Environment {
    let real = ["PATH", "SYSTEMROOT"]
        .into_iter()
        .filter_map(|name| Some((name, std::env::var(name).ok()?)));
    Environment::from_vars(real.chain([("UNRELATED", "kept from servers".to_owned())]))
}

pub(crate) fn options() -> PoolOptions {
    PoolOptions::new(environment())
}

pub(crate) fn pool_of(servers: &Value, options: PoolOptions) -> Pool {
    let server =
        |(name, entry): (&String, _)| Arc::new(Server::new(name, entry, &environment()).unwrap());
    Pool::new(servers.as_object().unwrap().iter().map(server), options)
}

/// A pool of one server, named `s`.
pub(crate) fn pool(entry: &Value) -> Pool {
    pool_of(&json!({"s": entry}), options())
}

/// The script over stdio, streamable HTTP and legacy SSE.
pub(crate) fn every_transport(script: &Script) -> [Box<dyn Mock>; 3] {
    [
        Box::new(StdioMock::new(script)),
        Box::new(HttpMock::start(script.clone())),
        Box::new(HttpMock::start(script.clone()).legacy()),
    ]
}

pub(crate) async fn tools(pool: &Pool) -> Vec<String> {
    pool.catalog("s").await.unwrap().tools().map(|tool| tool.name().to_owned()).collect()
}

pub(crate) async fn call(pool: &Pool, tool: &str) -> Result<Value, Error> {
    pool.request("s", "tools/call", json!({"name": tool}), None).await
}

pub(crate) async fn call_as(user: &Arc<User>, pool: &Pool, tool: &str) -> Result<Value, Error> {
    pool.request("s", "tools/call", json!({"name": tool}), Some(user.clone())).await
}

/// Asserts a failure of this kind that mentions each of `causes`, and returns its text.
#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, Error>,
    kind: ErrorKind,
    causes: &[&str],
) -> String {
    let error = outcome.unwrap_err();
    let text = error.to_string();
    assert!(error.kind() == kind && causes.iter().all(|cause| text.contains(cause)), "{error:?}");
    text
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), waiting)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"));
}

/// Notes what it hears, and fills in forms after thinking for a while.
#[derive(Default)]
pub(crate) struct User {
    pub(crate) heard: Mutex<Vec<Value>>,
    thinking: Duration,
}

impl User {
    pub(crate) fn thinking(milliseconds: u64) -> Arc<Self> {
        Arc::new(Self { thinking: Duration::from_millis(milliseconds), ..Self::default() })
    }
}

impl Caller for User {
    fn notify(&self, _: &str, params: Value) {
        self.heard.lock().unwrap().push(params);
    }

    fn answer<'a>(&'a self, _: &'a str, _: Value) -> Answer<'a> {
        Box::pin(async {
            tokio::time::sleep(self.thinking).await;
            Ok(json!({"action": "accept", "content": {"name": "Ada"}}))
        })
    }
}
