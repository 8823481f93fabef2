//! The registry as a library, through nothing but its stable API.

#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use clawmcp_registry::config::{Environment, Paths, Server};
use clawmcp_registry::pool::{Answer, Caller, ErrorKind, OfferedTool, Pool, PoolOptions};
use clawmcp_registry::secrecy::{ExposeSecret, SecretString};
use clawmcp_registry::sign_in::{Credentials, Error, Store};
use clawmcp_registry::{AgentPolicy, Registry};
use clawmcp_testkit::eventually;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::oauth::OAuthMock;
use serde_json::{Value, json};

/// Enough for one task. A real store's `lock` excludes others.
#[derive(Default)]
struct InMemory(Mutex<HashMap<String, (SecretString, String)>>);

impl Store for InMemory {
    fn lock(&self, _: &str) -> Result<Box<dyn Send>, Error> {
        Ok(Box::new(()))
    }

    fn read(&self, id: &str) -> Result<Option<SecretString>, Error> {
        Ok(self.0.lock().unwrap().get(id).map(|(record, _)| record.clone()))
    }

    fn read_summary(&self, id: &str) -> Result<Option<String>, Error> {
        Ok(self.0.lock().unwrap().get(id).map(|(_, summary)| summary.clone()))
    }

    fn write(&self, id: &str, record: &SecretString, summary: &str) -> Result<(), Error> {
        self.0.lock().unwrap().insert(id.to_owned(), (record.clone(), summary.to_owned()));
        Ok(())
    }

    fn remove(&self, id: &str) -> Result<(), Error> {
        self.0.lock().unwrap().remove(id);
        Ok(())
    }
}

struct Ada;

impl Caller for Ada {
    fn answer<'a>(&'a self, _: &'a str, _: Value) -> Answer<'a> {
        Box::pin(async { Ok(json!({"action": "accept", "content": {"name": "Ada"}})) })
    }
}

#[tokio::test]
async fn an_embedder_supplies_the_servers_the_store_the_policy_and_the_client() {
    let remote = OAuthMock::start();
    let local = StdioMock::new(&Script::with_tools(["wipe"]).tool("ask", [Step::form("Who?")]));
    let environment = Environment::default();
    let servers = [("remote", remote.entry()), ("local", local.entry())]
        .map(|(name, entry)| Arc::new(Server::new(name, &entry, &environment).unwrap()));

    let store = Arc::new(InMemory::default());
    let credentials = Credentials::new(store.clone());
    let account = credentials.account(&servers[0]).unwrap();
    let login = account.begin_login(None).await.unwrap();
    account.finish_login(&remote.approve(login.url())).await.unwrap();
    assert_eq!(store.0.lock().unwrap().len(), 1);

    let options = PoolOptions::new(environment)
        .credentials(credentials)
        .policy(|tool| tool.original_name() != "wipe")
        .declare("elicitation", json!({"form": {}}))
        .client(Arc::new(Ada));
    let pool = Pool::new(servers, options);
    let toolbox = pool.toolbox().await;
    let names: Vec<_> = toolbox.tools().map(OfferedTool::name).collect();
    assert_eq!(names, ["remote__a", "local__ask"]);

    let call = async |name| toolbox.tool(name).unwrap().call(json!({}), None).await.unwrap();
    assert_eq!(call("remote__a").await["structuredContent"]["tool"], "a");
    assert_eq!(call("local__ask").await["structuredContent"]["answer"]["content"]["name"], "Ada");
    let refused = pool.request("local", "tools/call", json!({"name": "wipe"}), None).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(local.messages("tools/call").len(), 1);
}

#[tokio::test]
async fn a_newer_record_in_an_embedders_store_is_not_replaced() {
    let remote = OAuthMock::start();
    let server = Server::new("remote", &remote.entry(), &Environment::default()).unwrap();
    let store = Arc::new(InMemory::default());
    let account = Credentials::new(store.clone()).account(&Arc::new(server)).unwrap();
    account.begin_login(None).await.unwrap();
    let id = store.0.lock().unwrap().keys().next().unwrap().clone();
    let newer = r#"{"version":2}"#;
    store.write(&id, &newer.into(), newer).unwrap();

    let refusal = account.begin_login(None).await.err().unwrap();
    assert!(refusal.to_string().contains("upgrade"), "{refusal}");
    assert!(account.status().unwrap().problem.unwrap().contains("upgrade"));
    assert_eq!(store.read(&id).unwrap().unwrap().expose_secret(), newer);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_saved_servers_start_on_use_and_stop_with_the_pool() {
    let mock = StdioMock::new(&Script { stubborn: true, ..Script::with_tools(["a", "b"]) });
    let home = crate::home();
    let servers = json!({"s": mock.entry(), "broken": {"command": 1}});
    home.write_config(
        json!({"mcp": {"servers": servers}, "tools": {"deny": ["S__B"]}}).to_string(),
    );
    let environment = Environment::from_vars([("HOME", home.path().to_str().unwrap())]);
    let registry = Registry::at(Paths::resolve(&environment, None).unwrap(), environment);

    let policy = AgentPolicy::new(&registry.config().unwrap(), "main").unwrap();
    let narrowed = registry.pool_with(|it| it.policy(move |tool| policy.allows(tool.name())));
    let pools = [registry.pool().unwrap(), narrowed.unwrap()];
    assert!(mock.starts().is_empty());
    let toolboxes = [pools[0].toolbox().await, pools[1].toolbox().await];
    assert_eq!(toolboxes.each_ref().map(|toolbox| toolbox.tools().len()), [2, 1]);
    assert_eq!(mock.running(), 2);
    drop(pools);
    eventually("the servers to go", || (mock.running() == 0).then_some(()));
}

#[tokio::test]
async fn a_live_pool_follows_edits_and_a_deadline_leaves_a_hung_server_out() {
    let greeting = json!({"instructions": "Be brief.", "serverInfo": {"name": "notes"}});
    let well =
        StdioMock::new(&Script::with_tools(["a"]).on("initialize", [Step::Result(greeting)]));
    let hung = StdioMock::new(&Script::default().on("initialize", [Step::Hang]));
    let home = crate::home();
    home.write_servers(&json!({"well": well.entry()}));
    let environment = Environment::from_vars([("HOME", home.path().to_str().unwrap())]);
    let registry = Registry::at(Paths::resolve(&environment, None).unwrap(), environment);
    let mut live = registry.live_pool(|options| options).unwrap();
    let catalog = live.pool().catalog("well").await.unwrap();
    assert_eq!(
        (catalog.instructions(), &catalog.server_info()["name"]),
        (Some("Be brief."), &json!("notes"))
    );

    registry.add("hung", hung.entry_with(json!({"connectionTimeoutMs": 3_600_000}))).unwrap();
    while !format!("{:?}", live.pool()).contains("hung") {
        live.changed().await;
    }
    let toolbox = live.pool().toolbox_within(std::time::Duration::from_millis(10)).await;
    let kinds: Vec<_> = toolbox
        .servers()
        .map(|(_, catalog)| catalog.err().map(clawmcp_registry::pool::Error::kind))
        .collect();
    assert_eq!(
        (kinds, toolbox.tools().len(), well.starts().len()),
        (vec![None, Some(ErrorKind::Timeout)], 1, 1)
    );
    live.pool().shutdown().await;
}
