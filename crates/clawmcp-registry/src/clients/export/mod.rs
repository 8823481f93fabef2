//! Projects the registry into another client's format.
//!
//! Each server is first made [`portable`], which settles secrets and transport, and is then given
//! the client's own keys by [`formats`].

mod filter;
mod formats;
mod merge;
mod portable;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;

use clawmcp_config::{Config, ConfigError, SavedServer, Server};
use clawmcp_credentials::AccessToken;
use clawmcp_pool::Catalog;
pub use merge::Merged;
use serde_json::{Map, Value, json};

use self::portable::Portable;
use self::text::Variables;
use super::{Client, ClientError, Note, Notes, toml};
use crate::{Level, ProbeReport};

/// How to hand the enabled servers to one client.
#[derive(Debug, Clone)]
pub struct Export {
    client: Client,
    agent: Option<String>,
    with_secrets: bool,
    catalogs: HashMap<String, Catalog>,
    tokens: HashMap<String, AccessToken>,
}

/// The registry as one client would write it.
pub struct Projection {
    client: Client,
    servers: Map<String, Value>,
    left_out: Vec<String>,
    variables: BTreeSet<String>,
    notes: Vec<Note>,
    backups: PathBuf,
}

impl Export {
    /// The clients that servers can be exported to.
    pub const TARGETS: &[Client] =
        &[Client::Claude, Client::Codex, Client::Gemini, Client::Cursor, Client::VsCode];

    /// An export in which secrets are references to variables.
    pub fn to(client: Client) -> Result<Self, ClientError> {
        if !Self::TARGETS.contains(&client) {
            return Err(ClientError::NotATarget(client));
        }
        Ok(Self {
            client,
            agent: None,
            with_secrets: false,
            catalogs: HashMap::new(),
            tokens: HashMap::new(),
        })
    }

    /// Also gives Codex the servers whose `codex.agents` names this agent.
    #[must_use]
    pub fn for_agent(self, agent: Option<String>) -> Self {
        Self { agent, ..self }
    }

    /// Writes out secrets, and the values of references.
    #[must_use]
    pub fn with_secrets(self, with_secrets: bool) -> Self {
        Self { with_secrets, ..self }
    }

    /// Uses what a probe found to turn globs into tool names and to settle unstated transports.
    #[must_use]
    pub fn with_probe(self, report: ProbeReport) -> Self {
        let catalogs = report.servers.into_iter().map(|(name, found)| (name, found.catalog));
        Self { catalogs: catalogs.collect(), ..self }
    }

    /// With [`Self::with_secrets`], hands the client this access token of an OAuth server.
    #[must_use]
    pub fn with_token(mut self, server: &str, token: AccessToken) -> Self {
        self.tokens.insert(server.to_owned(), token);
        self
    }

    /// Whether [`Self::with_probe`] can improve how this server is exported.
    pub fn gains_from_probe(&self, server: &Server) -> bool {
        server.is_enabled()
            && self.is_for_agent(server)
            && (filter::has_globs(server) || portable::lacks_transport(server))
    }

    /// Projects every enabled server. One that the client cannot take is left out, with a note.
    pub fn project(&self, config: &Config) -> Projection {
        let mut projection = Projection {
            client: self.client,
            servers: Map::new(),
            left_out: Vec::new(),
            variables: BTreeSet::new(),
            notes: Vec::new(),
            backups: config.paths().own_state_dir().join("replaced"),
        };
        let mut variables = Variables::default();
        for saved in config.servers() {
            let mut notes = Notes::about(saved.name());
            match self.entry(saved, config, &mut variables, &mut notes) {
                Some((entry, needed)) => {
                    projection.servers.insert(saved.name().to_owned(), entry);
                    projection.variables.extend(needed);
                }
                None => projection.left_out.push(saved.name().to_owned()),
            }
            projection.notes.extend(notes.list);
        }
        projection
    }

    /// The client's entry for a server, and the variables that it refers to.
    fn entry(
        &self,
        saved: &SavedServer,
        config: &Config,
        variables: &mut Variables,
        notes: &mut Notes,
    ) -> Option<(Value, Vec<String>)> {
        if !saved.is_enabled() {
            return None;
        }
        let Some(server) = saved.server() else {
            notes.leave_out(
                Level::Error,
                &ConfigError::Invalid(saved.issues().to_vec()).to_string(),
            );
            return None;
        };
        if !self.is_for_agent(server) {
            notes.leave_out(Level::Info, "`codex.agents` keeps it for other agents; see --agent");
            return None;
        }
        Portable::new(self, server, saved.modernized(), config.environment(), variables, notes)
            .and_then(|portable| {
                Ok((formats::entry(self.client, &portable, notes)?, portable.variables()))
            })
            .inspect_err(|reason| notes.leave_out(Level::Error, reason))
            .ok()
    }

    fn is_for_agent(&self, server: &Server) -> bool {
        let agents = server.codex().and_then(|codex| codex.agents.as_ref());
        let is_ours = |listed: &String| {
            self.agent
                .as_ref()
                .is_some_and(|agent| agent.trim().eq_ignore_ascii_case(listed.trim()))
        };
        self.client != Client::Codex || agents.is_none_or(|agents| agents.iter().any(is_ours))
    }
}

impl Projection {
    /// The client's entries, by name.
    pub fn servers(&self) -> &Map<String, Value> {
        &self.servers
    }

    /// The variables that must be set where the client runs.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    /// What did not carry over as it was.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// A file of the client's with only these servers, as a JSON value.
    pub fn document(&self) -> Value {
        json!({self.client.servers_key(): self.servers})
    }

    /// [`Self::document`] in the client's own syntax.
    pub fn text(&self) -> String {
        match self.client {
            // Only an existing text can be at fault.
            Client::Codex => {
                toml::rewrite("", self.client.servers_key(), &self.servers).unwrap_or_default()
            }
            _ => format!("{:#}\n", self.document()),
        }
    }
}

/// Shows no entry, since they may hold secrets.
impl fmt::Debug for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projection").field("client", &self.client).finish_non_exhaustive()
    }
}
