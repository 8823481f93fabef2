//! Projects the registry into another client's format.
//!
//! Each server is first made [`portable`], which settles secrets and transport, and is then given
//! the client's own keys by [`formats`]. Where that would be broken or less safe, the client
//! gets an [`own_entry`] that starts `clawmcp connect`.

mod denials;
mod filter;
mod formats;
mod merge;
mod openclaw;
mod own_entry;
mod portable;
mod projection;
mod text;
mod variables;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use clawmcp_config::{Config, ConfigError, SavedServer, Server};
use clawmcp_credentials::AccessToken;
use clawmcp_pool::Catalog;
pub use merge::Merged;
pub use openclaw::{OpenClawExport, Rewritten};
pub use own_entry::OwnCommand;
pub use projection::Projection;
use serde_json::{Map, Value};

pub(super) use self::denials::{Denials, with_real_names};
pub(super) use self::merge::{LAUNCH_KEYS, back_up};
pub(super) use self::own_entry::HUB_NAME;
use self::portable::Portable;
use self::text::Variables;
pub(super) use self::variables::PROXIES;
use super::{Client, ClientError, Locations, Notes};
use crate::{Level, ProbeReport};

/// How to hand the enabled servers to one client.
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Export {
    /// Whose format is written.
    client: Client,
    /// Who reads it, and so whose denials hold.
    reader: Client,
    /// If not empty, the only servers to export.
    chosen: Vec<String>,
    agent: Option<String>,
    /// What rules know the client by, if that is not its own name.
    client_name: Option<String>,
    with_secrets: bool,
    /// Whether it goes to a file of the project that the config was read in.
    in_project: bool,
    own: OwnCommand,
    /// For an export of one hub, what the client is denied without it.
    hub: Option<Denials>,
    search: bool,
    conversations: bool,
    shared: bool,
    catalogs: HashMap<String, Arc<Catalog>>,
    tokens: HashMap<String, AccessToken>,
}

/// One of the client's entries, and the variables that it refers to.
pub(super) struct Entry {
    pub(super) value: Value,
    variables: Vec<String>,
}

impl Export {
    /// The clients that servers can be exported to.
    pub const TARGETS: &[Client] = &[
        Client::Claude,
        Client::Codex,
        Client::Gemini,
        Client::Cursor,
        Client::VsCode,
        Client::ClaudeDesktop,
        Client::OpenCode,
        Client::Zed,
        Client::Windsurf,
    ];

    /// An export in which secrets are references to variables.
    pub fn to(client: Client) -> Result<Self, ClientError> {
        if !Self::TARGETS.contains(&client) {
            return Err(ClientError::NotATarget(client));
        }
        Ok(Self {
            client,
            reader: client,
            chosen: Vec::new(),
            agent: None,
            client_name: None,
            with_secrets: false,
            in_project: false,
            own: OwnCommand::new("clawmcp", None),
            hub: None,
            search: false,
            conversations: false,
            shared: false,
            catalogs: HashMap::new(),
            tokens: HashMap::new(),
        })
    }

    /// Writes what belongs in this file.
    #[must_use]
    pub fn for_file(self, file: Option<&Path>) -> Self {
        Self { client: file.map_or(self.reader, |file| self.reader.format_of(file)), ..self }
    }

    /// Says that it goes to this project's own file, where a server stays in that project.
    #[must_use]
    pub fn in_project(self, in_project: bool) -> Self {
        Self { in_project, ..self }
    }

    /// Exports only these servers, unless there are none.
    #[must_use]
    pub fn choosing(self, chosen: Vec<String>) -> Self {
        Self { chosen, ..self }
    }

    /// Whether [`Self::choosing`] leaves this server in.
    pub fn is_chosen(&self, name: &str) -> bool {
        self.chosen.is_empty() || self.chosen.iter().any(|chosen| chosen == name)
    }

    /// Says how the client starts clawmcp. By default it looks on its `PATH`.
    #[must_use]
    pub fn starting(self, own: OwnCommand) -> Self {
        Self { own, ..self }
    }

    /// Exports one entry, `clawmcp`, which starts a hub in front of all servers. The hub hides
    /// what the client's own files and `destination` deny it, so all of them must be readable.
    pub fn only_hub(
        self,
        locations: &Locations,
        destination: Option<&Path>,
    ) -> Result<Self, ClientError> {
        Ok(Self { hub: Some(Denials::read(self.reader, locations, destination)?), ..self })
    }

    /// Starts the hub with `--search`.
    #[must_use]
    pub fn with_search(self, search: bool) -> Self {
        Self { search, ..self }
    }

    /// Starts the hub with `--conversations`.
    #[must_use]
    pub fn with_conversations(self, conversations: bool) -> Self {
        Self { conversations, ..self }
    }

    /// Has the client reach every server through the service, with `--shared`.
    #[must_use]
    pub fn shared(self, shared: bool) -> Self {
        Self { shared, ..self }
    }

    /// Has clawmcp apply this agent's tool policy, and also gives Codex the servers whose
    /// `codex.agents` names it.
    #[must_use]
    pub fn for_agent(self, agent: Option<String>) -> Self {
        Self { agent, ..self }
    }

    /// Has rules and the history know the client by this name, and not by its own.
    #[must_use]
    pub fn calling_as(self, client_name: Option<String>) -> Self {
        Self { client_name, ..self }
    }

    /// Writes out secrets, and the values of references.
    #[must_use]
    pub fn with_secrets(self, with_secrets: bool) -> Self {
        Self { with_secrets, ..self }
    }

    /// Uses what a probe found to turn globs and the client's rules into tool names, and to settle
    /// unstated transports.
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
        let is_direct = !self.shared && (!server.uses_oauth() || self.with_secrets);
        let has_globs = filter::takes_names(self.client) && filter::has_globs(server);
        let gains = match &self.hub {
            Some(denials) => denials.needs_real_names(server.name(), self.search),
            None => is_direct && (has_globs || portable::lacks_transport(server)),
        };
        server.is_enabled() && self.is_chosen(server.name()) && self.is_for_agent(server) && gains
    }

    /// Projects every enabled server. One that the client cannot take is left out, with a note.
    pub fn project(&self, config: &Config) -> Projection {
        let mut projection = Projection {
            client: self.client,
            default_name: self.client_name.is_none().then(|| self.reader.id()),
            servers: Map::new(),
            left_out: Vec::new(),
            variables: BTreeSet::new(),
            notes: Vec::new(),
            paths: config.paths().clone(),
        };
        match &self.hub {
            Some(denials) => self.project_hub(denials, config, &mut projection),
            None => self.project_each(config, &mut projection),
        }
        projection
    }

    fn project_each(&self, config: &Config, projection: &mut Projection) {
        let mut variables = Variables::default();
        for saved in config.servers().iter().filter(|saved| self.is_chosen(saved.name())) {
            let mut notes = Notes::about(saved.name());
            let mut usable = self.usable(saved, &mut notes);
            if usable
                .is_some_and(|it| self.chosen.is_empty() && !it.is_offered_to(config.environment()))
            {
                notes.leave_out(Level::Info, "`clawmcp.projects` keeps it for other directories");
                usable = None;
            }
            let entry = usable.map(|server| {
                if portable::is_per_requester(server) {
                    return Err("each chat sender signs in to it through the Gateway".to_owned());
                } else if server.launch().is_none() {
                    return Err("it has neither a `command` nor a `url`".to_owned());
                } else if self.shared {
                    formats::warn_of_name(self.client, &mut notes);
                    return self.connect_entry(config, server, &mut notes);
                }
                let before = variables.clone();
                let direct = self.direct_entry(config, saved, server, &mut variables, &mut notes);
                let entry = direct.or_else(|reason| {
                    (variables, notes.list) = (before, Vec::new());
                    notes.add(Level::Info, format!("it goes through `clawmcp connect`: {reason}"));
                    self.connect_entry(config, server, &mut notes)
                });
                formats::warn_of_name(self.client, &mut notes);
                entry
            });
            projection.add(entry, notes);
        }
    }

    /// Fails with the reason that it would be broken or less safe.
    fn direct_entry(
        &self,
        config: &Config,
        saved: &SavedServer,
        server: &Server,
        variables: &mut Variables,
        notes: &mut Notes,
    ) -> Result<Entry, String> {
        let (written, environment) = (saved.modernized(), config.environment());
        if server.projects().is_some() && !(self.in_project && server.is_offered_to(environment)) {
            return Err("it is offered only in its projects".to_owned());
        } else if server.is_confined() {
            return Err("only clawmcp can confine it".to_owned());
        }
        if server.secret_store().is_some() {
            return Err("it uses a stored secret".to_owned());
        }
        let portable = Portable::new(self, server, written, environment, variables, notes)?;
        let value = formats::entry(self.client, &portable, notes)?;
        Ok(Entry { value, variables: portable.variables() })
    }

    fn project_hub(&self, denials: &Denials, config: &Config, projection: &mut Projection) {
        let mut servers = Vec::new();
        for saved in config.servers().iter().filter(|saved| self.is_chosen(saved.name())) {
            let mut notes = Notes::about(saved.name());
            servers.extend(self.usable(saved, &mut notes));
            projection.add(None, notes);
        }
        projection.left_out.retain(|name| name != HUB_NAME);
        // A hub knows nothing of `codex.agents`, so it is told which servers remain.
        let mut saved = config.servers().iter().filter_map(SavedServer::server);
        let narrowed = !self.chosen.is_empty()
            || saved.any(|server| server.is_enabled() && !self.is_for_agent(server));
        let mut notes = Notes::about(HUB_NAME);
        let entry = if narrowed && servers.is_empty() {
            Err("every server is kept for other agents".to_owned())
        } else {
            let filters = denials.filters(self, config, &mut notes);
            self.hub_entry(config, &servers, narrowed, &filters, &mut notes)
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

    pub(super) fn is_for_agent(&self, server: &Server) -> bool {
        let agents = server.codex().and_then(|codex| codex.agents.as_ref());
        let is_ours = |listed: &String| {
            self.agent
                .as_ref()
                .is_some_and(|agent| agent.trim().eq_ignore_ascii_case(listed.trim()))
        };
        self.client != Client::Codex || agents.is_none_or(|agents| agents.iter().any(is_ours))
    }
}

/// Shows nothing of the client's files, since they may hold secrets.
impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("client", &self.client).finish_non_exhaustive()
    }
}
