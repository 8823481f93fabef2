//! The scene that the `serve` tests share.

use std::process::Command;

use clawmcp_testkit::TestHome;
use clawmcp_testkit::gateway::{Gateway, TOKEN};
pub(crate) use clawmcp_testkit::{Client, pluck};
use serde_json::{Value, json};

pub(crate) const DIRECT: &str = "agent:main:telegram:direct:1001";
pub(crate) const TOPIC: &str = "agent:main:telegram:group:-2:topic:7";
pub(crate) const UNROUTED: &str = "agent:main:main";

/// A Gateway with three sessions, and a home whose config points at it.
pub(crate) struct Scene {
    pub(crate) gateway: Gateway,
    pub(crate) home: TestHome,
}

impl Scene {
    pub(crate) fn new() -> Self {
        Self::around(Gateway::start())
    }

    pub(crate) fn around(gateway: Gateway) -> Self {
        gateway.add_session(DIRECT, json!({"channel": "telegram", "to": "telegram:1001"}));
        gateway.add_session(TOPIC, json!({"channel": "telegram", "to": "telegram:-2:topic:7", "accountId": "default", "threadId": 7}));
        gateway.add_session(UNROUTED, Value::Null);
        let scene = Self { gateway, home: TestHome::new(crate::program()) };
        scene.configure(&json!({"port": scene.gateway.port(), "auth": {"token": TOKEN}}));
        scene
    }

    pub(crate) fn configure(&self, gateway: &Value) {
        self.home.write_config(json!({"gateway": gateway}).to_string());
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.home.command();
        command.args(["mcp", "serve"]).args(args);
        command
    }

    /// A bridge that has answered `initialize`.
    pub(crate) fn spawn(&self, args: &[&str]) -> Client {
        Client::start(self.command(args))
    }

    /// A bridge that has also connected and subscribed.
    pub(crate) fn connect(&self, args: &[&str]) -> Client {
        let mut client = self.spawn(args);
        client.call("permissions_list_open", json!({}));
        client
    }
}
