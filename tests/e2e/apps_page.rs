//! What the tests of Apps share.

use clawmcp_testkit::TestHome;
pub(crate) use clawmcp_testkit::apps::*;
use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::http::Endpoint;
use serde_json::{Value, json};

use crate::console::{Console, TOKEN};

/// A home whose config names a stand-in Gateway.
pub(crate) struct AppsHome {
    pub(crate) home: TestHome,
    pub(crate) gateway: Gateway,
}

impl AppsHome {
    /// With Apps on, and one server, `s`.
    pub(crate) fn with(entry: &Value) -> Self {
        Self::new(json!({"mcp": {"apps": {"enabled": true}, "servers": {"s": entry}}}))
    }

    pub(crate) fn new(mut config: Value) -> Self {
        let (home, gateway) = (crate::home(), Gateway::start());
        config["gateway"] = json!({"port": gateway.port()});
        home.write_config(format!("{config:#}"));
        Self { home, gateway }
    }

    pub(crate) fn set(&self, key: &str, json: &str) {
        self.home.run(&["config", "set", key, json, "--strict-json"]).success();
    }
}

/// The console's socket, for [`Page::open`].
impl From<&Console> for Endpoint {
    fn from(console: &Console) -> Self {
        console.at("/api/apps").with("authorization", &format!("Bearer {TOKEN}"))
    }
}
