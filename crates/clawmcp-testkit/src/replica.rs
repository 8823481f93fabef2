//! A hub on HTTP, as an operator runs it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::http::Endpoint;
use crate::{Running, TestHome};

/// Dropping it kills it.
pub struct Replica {
    /// That of `/hub`.
    pub url: String,
    /// Its port.
    pub port: u16,
    /// Its process.
    pub process: Running,
    metrics: String,
}

impl Replica {
    /// Waits until it listens.
    pub fn start(home: &TestHome, flags: &[&str]) -> Self {
        let mut command = home.command();
        command.args(["hub", "--http", "0", "--metrics", "0"]).args(flags);
        let mut process =
            Running(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        let [url, metrics] = [(); 2].map(|()| lines.next().expect("a hub that starts").unwrap());
        let port = url::Url::parse(&url).unwrap().port().unwrap();
        Self { url, port, process, metrics }
    }

    /// `/hub`, for the holder of this token.
    pub fn endpoint(&self, token: &str) -> Endpoint {
        Endpoint::new(&self.url).with("authorization", &format!("Bearer {token}"))
    }

    /// The status and the body of `/readyz`, on the port of the metrics.
    pub fn readiness(&self) -> (u16, Value) {
        let response = Endpoint::new(&self.metrics.replace("/metrics", "/readyz")).send("GET", "");
        (response.status, serde_json::from_str(&response.text()).unwrap())
    }

    /// The text of `/metrics`.
    pub fn metrics(&self) -> String {
        Endpoint::new(&self.metrics).send("GET", "").text()
    }

    /// Sends it a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.0.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}
