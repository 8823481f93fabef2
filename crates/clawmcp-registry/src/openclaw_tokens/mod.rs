//! Access tokens that OpenClaw holds, read from its databases.
//!
//! OpenClaw has no command that hands out a token. Its refresh tokens may work only once, so no
//! query here selects one.

mod profiles;
mod renewal;
mod sign_ins;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clawmcp_config::{Config, Environment, Paths};
use clawmcp_credentials::{AccessToken, Error, PendingToken, ProfileSource};
use clawmcp_gateway::Database;
use secrecy::SecretString;

/// OpenClaw's auth profiles and MCP sign-ins, read-only.
#[derive(Clone)]
pub struct OpenClawTokens {
    paths: Paths,
    environment: Environment,
    agent_dir: Option<PathBuf>,
    gateway_is_remote: bool,
}

impl OpenClawTokens {
    /// Sees the shared profiles, as `openclaw mcp probe` does. Touches neither disk nor network.
    pub fn new(config: &Config) -> Self {
        Self {
            paths: config.paths().clone(),
            environment: config.environment().clone(),
            agent_dir: None,
            gateway_is_remote: config.section("gateway").is_some_and(|it| it["mode"] == "remote"),
        }
    }

    /// Sees the profiles of one of OpenClaw's agents before the shared ones, as that agent does.
    pub fn for_agent(config: &Config, agent: &str) -> Self {
        Self { agent_dir: Some(profiles::agent_dir(config, agent)), ..Self::new(config) }
    }

    /// How many people have signed in to a `per-requester` server through OpenClaw.
    pub(crate) fn connected_principals(
        &self,
        server: &str,
        url: &SecretString,
    ) -> Result<u32, Error> {
        sign_ins::count_requesters(&self.state(), server, url)
    }

    fn state(&self) -> Database {
        Database::state(self.paths.state_dir())
    }
}

impl ProfileSource for OpenClawTokens {
    fn profile(&self, id: &str) -> Result<AccessToken, Error> {
        Ok(profiles::find(self, id)?.token)
    }

    fn renew_profile<'a>(&'a self, id: &'a str) -> PendingToken<'a> {
        Box::pin(renewal::renew(self, id))
    }

    fn sign_in(&self, server: &str, url: &SecretString) -> Result<Option<AccessToken>, Error> {
        sign_ins::find(&self.state(), server, url)
    }
}

impl std::fmt::Debug for OpenClawTokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OpenClawTokens").field("paths", &self.paths).finish_non_exhaustive()
    }
}

/// A JavaScript timestamp. One too late for the clock is no expiry.
fn expiry(milliseconds: Option<f64>) -> Option<SystemTime> {
    // Dividing last keeps whole milliseconds exact.
    let since_epoch = Duration::try_from_secs_f64(milliseconds?.max(0.0)).ok()? / 1000;
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}
