//! Projects the registry into another client's format.
//!
//! Each server is first made [`portable`], which settles secrets and transport, and is then given
//! the client's own keys by [`formats`].

mod filter;
mod formats;
mod hub;
mod merge;
mod portable;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use clawmcp_config::{Config, ConfigError, SavedServer, Server};
use clawmcp_credentials::AccessToken;
use clawmcp_pool::Catalog;
pub use hub::HubCommand;
pub(super) use hub::is_hub;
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
    hub: Option<HubCommand>,
    only_hub: bool,
    catalogs: HashMap<String, Arc<Catalog>>,
    tokens: HashMap<String, AccessToken>,
}

/// The registry as one client would write it.
pub struct Projection {
    client: Client,
    servers: Map<String, Value>,
    left_out: Vec<String>,
    /// For each server that is reached through a hub of its own, its part of the tools' names.
    prefixes: HashMap<String, String>,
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
            hub: None,
            only_hub: false,
            catalogs: HashMap::new(),
            tokens: HashMap::new(),
        })
    }

    /// Exports one entry, `clawmcp`, which starts a hub in front of all servers.
    #[must_use]
    pub fn only_hub(self, hub: HubCommand) -> Self {
        Self { hub: Some(hub), only_hub: true, ..self }
    }

    /// Unless secrets are written out, reaches each OAuth server through a hub of its own, so that
    /// one sign-in serves every client.
    #[must_use]
    pub fn oauth_through_hub(self, hub: HubCommand) -> Self {
        Self { hub: Some(hub), only_hub: false, ..self }
    }

    /// Has hubs apply this agent's tool policy, and also gives Codex the servers whose
    /// `codex.agents` names it.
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
            && !self.only_hub
            && self.own_hub(server).is_none()
            && (filter::has_globs(server) || portable::lacks_transport(server))
    }

    /// Projects every enabled server. One that the client cannot take is left out, with a note.
    pub fn project(&self, config: &Config) -> Projection {
        let mut projection = Projection {
            client: self.client,
            servers: Map::new(),
            left_out: Vec::new(),
            prefixes: HashMap::new(),
            variables: BTreeSet::new(),
            notes: Vec::new(),
            backups: config.paths().own_state_dir().join("replaced"),
        };
        match self.hub.as_ref().filter(|_| self.only_hub) {
            Some(hub) => self.project_hub(hub, config, &mut projection),
            None => self.project_each(config, &mut projection),
        }
        projection
    }

    fn project_each(&self, config: &Config, projection: &mut Projection) {
        let mut variables = Variables::default();
        for saved in config.servers() {
            let mut notes = Notes::about(saved.name());
            let entry = self.usable(saved, &mut notes).map(|server| {
                if let Some(hub) = self.own_hub(server) {
                    let prefix = hub::prefix(config, server.name());
                    projection.prefixes.extend(prefix.map(|it| (server.name().to_owned(), it)));
                    return hub.entry(self, config, &[server], true, &mut notes);
                }
                let (written, environment) = (saved.modernized(), config.environment());
                let portable =
                    Portable::new(self, server, written, environment, &mut variables, &mut notes)?;
                Ok((formats::entry(self.client, &portable, &mut notes)?, portable.variables()))
            });
            projection.add(entry, notes);
        }
    }

    fn project_hub(&self, hub: &HubCommand, config: &Config, projection: &mut Projection) {
        let mut servers = Vec::new();
        for saved in config.servers() {
            let mut notes = Notes::about(saved.name());
            servers.extend(self.usable(saved, &mut notes));
            projection.add(None, notes);
        }
        projection.left_out.retain(|name| name != hub::NAME);
        // A hub knows nothing of `codex.agents`, so it is told which servers remain.
        let mut saved = config.servers().iter().filter_map(SavedServer::server);
        let narrowed = saved.any(|server| server.is_enabled() && !self.is_for_agent(server));
        let mut notes = Notes::about(hub::NAME);
        let entry = if narrowed && servers.is_empty() {
            Err("every server is kept for other agents".to_owned())
        } else {
            hub.entry(self, config, &servers, narrowed, &mut notes)
        };
        if narrowed && entry.is_ok() {
            notes.add(Level::Info, "it names its servers, so export again after adding one");
        }
        projection.add(Some(entry), notes);
    }

    /// The server, if it is enabled, valid and meant for this client.
    fn usable<'s>(&self, saved: &'s SavedServer, notes: &mut Notes) -> Option<&'s Server> {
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
        Some(server)
    }

    fn own_hub(&self, server: &Server) -> Option<&HubCommand> {
        let shares_sign_in = server.uses_oauth() && !portable::is_per_requester(server);
        self.hub.as_ref().filter(|_| shares_sign_in && !self.with_secrets)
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
    /// `entry` is the client's entry with the variables that it refers to, or why it has none.
    fn add(&mut self, entry: Option<Result<(Value, Vec<String>), String>>, mut notes: Notes) {
        let refuse = |reason: &String| notes.leave_out(Level::Error, reason);
        match entry.and_then(|entry| entry.inspect_err(refuse).ok()) {
            Some((entry, variables)) => {
                self.servers.insert(notes.server, entry);
                self.variables.extend(variables);
            }
            None => self.left_out.push(notes.server),
        }
        self.notes.extend(notes.list);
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
