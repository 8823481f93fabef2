//! Replicas on PostgreSQL. Each test starts a server of its own, so `cargo xtask team` runs them.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

mod outages;
mod replicas;
mod store;

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock};
use clawmcp_testkit::postgres::Postgres;
use clawmcp_testkit::{Replica, TestHome, eventually};
use serde_json::{Value, json};

use crate::hub_client::home_with;
use crate::oversight_client::run;

/// A machine of the team's, which shares only the database and the server list with the others.
fn machine(postgres: &Postgres, servers: &Value) -> TestHome {
    let mut home = home_with(servers);
    home.store = Some(postgres.url());
    home
}

struct Team {
    /// Each on a machine of its own.
    replicas: Vec<(Replica, TestHome)>,
    /// The operator's.
    home: TestHome,
    /// With the token of the client `me`. It leads to the first replica until it is routed.
    endpoint: Endpoint,
    postgres: Postgres,
}

impl Team {
    fn playing(script: &Script) -> (Self, StdioMock) {
        let mock = StdioMock::new(script);
        (Self::serving(&mock.entry(), &[]), mock)
    }

    /// Two replicas with the server `s`.
    fn serving(entry: &Value, variables: &[(&'static str, &'static str)]) -> Self {
        let postgres = Postgres::start();
        let home = machine(&postgres, &json!({"s": entry}));
        let token = run(&home, "clients add me").stdout;
        let endpoint = Endpoint::new("http://localhost:1/hub");
        let endpoint = endpoint.with("authorization", &format!("Bearer {}", token.trim()));
        let mut team = Self { replicas: Vec::new(), home, endpoint, postgres };
        team.add_replica(variables);
        team.add_replica(variables);
        team.route_to(0);
        team
    }

    fn add_replica(&mut self, variables: &[(&'static str, &'static str)]) {
        let mut home = machine(&self.postgres, &crate::saved(&self.home));
        home.variables = variables.to_vec();
        self.replicas.push((Replica::start(&home, &[]), home));
    }

    fn route_to(&self, replica: usize) {
        self.endpoint.route_to(self.replicas[replica].0.port);
    }

    fn kill(&mut self, replica: usize) {
        let child = &mut self.replicas[replica].0.process.0;
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    /// Waits until each replica says this of its store.
    fn await_store(&self, state: &str) {
        for (replica, _) in &self.replicas {
            eventually(state, || (replica.readiness().1["store"] == state).then_some(()));
        }
    }
}
