//! A running console with Apps on, and its stand-in Gateway.

use std::io::{BufRead, BufReader};

use clawmcp_testkit::apps::Page;
use clawmcp_testkit::gateway::{self, Gateway};
use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::{Running, TestHome, eventually};
use serde_json::{Value, json};
use url::Url;

use crate::processes::Process;

const TOKEN: &str = "the-token-of-the-soak";
const HUB_TOKEN: &str = "the-token-of-its-hub";

pub(crate) struct Console {
    running: Running,
    pub(crate) link: Url,
    _gateway: Gateway,
}

impl Console {
    pub(crate) fn start(home: &TestHome, servers: &Value, flags: &[&str]) -> Self {
        let gateway = Gateway::start();
        let config = json!({
            "gateway": {"port": gateway.port(), "auth": {"token": gateway::TOKEN}},
            "mcp": {"apps": {"enabled": true}, "servers": servers},
        });
        home.write_config(format!("{config:#}"));
        home.write("token", TOKEN);
        home.write("hub-token", HUB_TOKEN);
        let args = "console --no-open --port 0 --token-file token --hub-token-file hub-token";
        let args: Vec<_> = args.split(' ').chain(flags.iter().copied()).collect();
        let mut running = Running::start(home, &args);
        let link = BufReader::new(running.0.stdout.take().unwrap()).lines().next();
        Self { running, link: link.expect("a link").unwrap().parse().unwrap(), _gateway: gateway }
    }

    pub(crate) fn process(&self) -> Process {
        Process::of(self.running.0.id())
    }

    pub(crate) fn end(mut self, signal: &str) {
        assert!(self.process().signal(signal));
        eventually("the console to end", || self.running.0.try_wait().unwrap());
    }

    /// With no credentials.
    pub(crate) fn at(&self, path: &str) -> Endpoint {
        Endpoint::new(self.link.join(path).unwrap().as_str())
    }

    pub(crate) fn api(&self, path: &str) -> Endpoint {
        self.at(path).with("authorization", &format!("Bearer {TOKEN}"))
    }

    pub(crate) fn hub(&self) -> Endpoint {
        self.at("/hub").with("authorization", &format!("Bearer {HUB_TOKEN}"))
    }

    pub(crate) fn page(&self) -> Page {
        Page::open(self.api("/api/apps"))
    }
}
