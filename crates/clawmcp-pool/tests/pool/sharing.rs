//! Pools that are tenants of one commons.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clawmcp_config::{Environment, Server};
use clawmcp_pool::sharing::{Commons, Identity, Owner};
use clawmcp_pool::{Event, PoolOptions};
use clawmcp_testkit::mcp;
use serde_json::json;

use crate::support::{options, pool_of, tools};

fn tenant(commons: &Commons, name: &str) -> PoolOptions {
    options().tenant(Some(commons.admit(Identity {
        owner: Owner::Program(name.to_owned()),
        name: name.to_owned(),
        pid: 1,
        directory: ".".into(),
        config_file: "config".into(),
        has_roots: None,
        lingers: true,
        inputs: 0,
    })))
}

#[tokio::test]
async fn a_client_keeps_its_tools_when_another_meets_an_edit_first() {
    let commons = Commons::new(|_, _| ());
    let (working, edited) = (tenant(&commons, "working"), mcp::entry(&["t", "new"]));
    let before = pool_of(&json!({"s": mcp::entry(&["t"])}), working.clone());
    assert_eq!(tools(&before).await, ["t"]);

    let is_told = Arc::new(AtomicBool::new(false));
    let told = is_told.clone();
    let newcomer = tenant(&commons, "newcomer").observer(move |_, event| {
        told.fetch_or(matches!(event, Event::Listed), Ordering::SeqCst);
    });
    let _first = pool_of(&json!({"s": edited}), newcomer);

    let server = Arc::new(Server::new("s", &edited, &Environment::default()).unwrap());
    let (after, retire) = before.successor([server], working, |_| false);
    retire();
    assert_eq!(commons.residents().len(), 1);
    assert!(after.member("s").unwrap().known_catalog().unwrap().tool("t").is_some());
    // The server's own list may be the same, and so be no news.
    assert!(is_told.load(Ordering::SeqCst));
    assert_eq!(tools(&after).await, ["t", "new"]);
    commons.shutdown().await;
}
