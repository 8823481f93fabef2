use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::environment::{ExpansionBudget, Piece, has_fallback, pieces, variables_in};
use crate::sources::Sources;
use crate::{
    ConfigError, Environment, Issue, KeyPath, Paths, Server, Wrapper, closest, legacy, server,
    validate, wrapper,
};

/// The config as it was when it was read.
#[derive(Clone)]
pub struct Config {
    paths: Paths,
    environment: Environment,
    pub(crate) sources: Sources,
    /// Includes followed, references unexpanded.
    pub(crate) root: Value,
    servers: Vec<SavedServer>,
    settings_issues: Vec<Issue>,
}

/// One entry under `mcp.servers`, valid or not.
#[derive(Clone)]
pub struct SavedServer {
    name: String,
    written: Value,
    wrapper: Option<Wrapper>,
    resolved: Result<Arc<Server>, Vec<Issue>>,
    outdated: Vec<Issue>,
}

impl Config {
    /// Reads the config. A missing file is an empty config, and a broken entry fails only itself.
    #[doc(hidden)]
    pub fn load(paths: &Paths, environment: &Environment) -> Result<Self, ConfigError> {
        Self::of(Sources::read(paths, environment)?, paths, environment)
    }

    /// What [`Self::load`] would give if there were no config file.
    #[doc(hidden)]
    pub fn empty(paths: &Paths, environment: &Environment) -> Result<Self, ConfigError> {
        Self::of(Sources::none(paths, environment), paths, environment)
    }

    fn of(
        mut sources: Sources,
        paths: &Paths,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let root = sources.merged()?;
        let Some(sections) = root.as_object() else {
            let error = crate::document::SyntaxError {
                line: 1,
                column: 1,
                reason: "expected an object, `{ … }`".to_owned(),
            };
            return Err(ConfigError::Syntax { path: paths.config_file().to_owned(), error });
        };
        let environment = environment.layered(paths, &root)?;
        let entries = root["mcp"]["servers"].as_object().into_iter().flatten();
        let mut budget = ExpansionBudget::default();
        let mut servers: Vec<_> = entries
            .map(|(name, written)| SavedServer::new(name, written, &environment, &mut budget))
            .collect();
        let mut settings_issues = settings_issues(&root, &environment);
        settings_issues.extend(sections.keys().filter_map(|key| misplaced(key)));

        let server_issues = servers.iter_mut().flat_map(|server| {
            server.resolved.as_mut().err().into_iter().flatten().chain(&mut server.outdated)
        });
        sources.locate(server_issues.chain(&mut settings_issues));
        Ok(Self { paths: paths.clone(), environment, sources, root, servers, settings_issues })
    }

    /// Where it was read from.
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The config file and the files that it includes.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.files.iter().map(|file| file.path.as_path())
    }

    /// Every path through which a change can reach it: [`Self::files`] by the names that lead to
    /// them, and the `.env` files.
    #[doc(hidden)]
    pub fn inputs(&self) -> Vec<PathBuf> {
        let directories =
            self.environment.project_dir.as_deref().into_iter().chain([self.paths.state_dir()]);
        let named =
            self.sources.included_as.iter().cloned().chain([self.paths.config_file().to_owned()]);
        named.chain(directories.map(|directory| directory.join(".env"))).collect()
    }

    /// The caller's variables, with those of the `.env` files and the config's `env` beneath them.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Every entry, in the file's order.
    pub fn servers(&self) -> &[SavedServer] {
        &self.servers
    }

    /// The entry with exactly this name.
    pub fn server(&self, name: &str) -> Option<&SavedServer> {
        self.servers.iter().find(|server| server.name == name)
    }

    /// A top-level section such as `gateway`, with references expanded, **secrets included**.
    #[doc(hidden)]
    pub fn section(&self, name: &str) -> Option<Value> {
        let written = self.root.get(name)?;
        let expanded = self.environment.expand(KeyPath::default().join(name), written);
        Some(expanded.unwrap_or_else(|_| written.clone()))
    }

    /// The `mcp` section as it is written, **secrets included**.
    #[doc(hidden)]
    pub fn written_section(&self) -> Option<&Value> {
        self.root.get("mcp")
    }

    /// [`Self::written_section`] with the real server in the place of each wrapped entry.
    pub(crate) fn unwrapped_section(&self) -> Option<Value> {
        let mut section = self.written_section()?.clone();
        for saved in self.servers.iter().filter(|saved| saved.wrapper.is_some()) {
            section["servers"][&saved.name] = saved.written.clone();
        }
        Some(section)
    }

    /// Whether it has any of OpenClaw's own settings.
    #[doc(hidden)]
    pub fn has_other_sections(&self) -> bool {
        let mut keys = self.root.as_object().into_iter().flat_map(serde_json::Map::keys);
        keys.any(|key| !["mcp", "env", "$schema"].contains(&key.as_str()))
    }

    /// Why OpenClaw, if it uses this config, would reject all of it over this entry's URL. It fills in
    /// neither a fallback nor a stored secret.
    #[doc(hidden)]
    pub fn url_issue_for_openclaw(&self, name: &str, stored: &Value) -> Option<Issue> {
        let url = stored["url"].as_str().filter(|_| self.has_other_sections())?;
        let environment = &self.environment;
        if !has_fallback(url) && !variables_in(url).any(|it| environment.is_stored(it)) {
            return None;
        }
        let fill = |piece| match piece {
            Piece::Literal(text) => text.to_owned(),
            Piece::Reference(name) => {
                environment.stated(name).map_or_else(|| format!("${{{name}}}"), str::to_owned)
            }
        };
        let url: String = pieces(url).into_iter().map(fill).collect();
        let issue = validate::server(name, &serde_json::json!({"url": url})).pop()?;
        let message = "OpenClaw fills in no fallback and no stored secret, and would reject the \
                       whole config over this URL; write its scheme and host out";
        Some(Issue::new(issue.path, message))
    }

    /// Whether `mcp.apps.enabled` is on.
    #[doc(hidden)]
    pub fn apps_enabled(&self) -> bool {
        self.root["mcp"]["apps"]["enabled"] == true
    }

    /// How long a server may stay idle, if `mcp.sessionIdleTtlMs` limits that.
    #[doc(hidden)]
    pub fn session_idle_ttl(&self) -> Option<Duration> {
        self.stated_idle_ttl().filter(|ttl| !ttl.is_zero())
    }

    /// `sessionIdleTtlMs`, even if it is zero.
    #[doc(hidden)]
    pub fn stated_idle_ttl(&self) -> Option<Duration> {
        self.root["mcp"]["sessionIdleTtlMs"].as_f64().filter(|it| *it >= 0.0).map(server::duration)
    }

    /// What is wrong outside the server entries.
    #[doc(hidden)]
    pub fn settings_issues(&self) -> &[Issue] {
        &self.settings_issues
    }

    /// Everything that we cannot read. Older spellings are not among it.
    pub fn issues(&self) -> impl Iterator<Item = &Issue> {
        self.settings_issues.iter().chain(self.servers.iter().flat_map(SavedServer::issues))
    }
}

impl SavedServer {
    fn new(
        name: &str,
        stored: &Value,
        environment: &Environment,
        budget: &mut ExpansionBudget,
    ) -> Self {
        let written = wrapper::unwrapped(stored);
        Self {
            name: name.to_owned(),
            wrapper: Wrapper::of(name, stored),
            resolved: Server::resolve(name, stored, environment, budget).map(Arc::new),
            outdated: legacy::modernize(name, &mut written.clone()),
            written,
        }
    }

    /// How OpenClaw starts `clawmcp connect` for it, if it does.
    #[doc(hidden)]
    pub fn wrapper(&self) -> Option<&Wrapper> {
        self.wrapper.as_ref()
    }

    /// Its key under `mcp.servers`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The entry as it is written, **secrets included**. For an entry that `clawmcp export
    /// openclaw` has rewritten, this is the real server's.
    pub fn written(&self) -> &Value {
        &self.written
    }

    /// [`Self::written`] in the current spellings.
    #[doc(hidden)]
    pub fn modernized(&self) -> Value {
        let mut entry = self.written.clone();
        legacy::modernize(&self.name, &mut entry);
        entry
    }

    /// False when the entry is switched off, in either spelling and even if it is broken.
    pub fn is_enabled(&self) -> bool {
        self.written["enabled"].as_bool().unwrap_or(self.written["disabled"] != true)
    }

    /// The server, if the entry is valid.
    pub fn server(&self) -> Option<&Arc<Server>> {
        self.resolved.as_ref().ok()
    }

    /// The server, or [`ConfigError::Invalid`] with the entry's issues.
    pub fn require_valid(&self) -> Result<&Arc<Server>, ConfigError> {
        self.resolved.as_ref().map_err(|issues| ConfigError::Invalid(issues.clone()))
    }

    /// Why the entry is not valid.
    pub fn issues(&self) -> &[Issue] {
        self.resolved.as_ref().err().map_or(&[], Vec::as_slice)
    }

    /// Older spellings, which we read and OpenClaw 2026.9.6 rejects.
    #[doc(hidden)]
    pub fn outdated(&self) -> &[Issue] {
        &self.outdated
    }

    /// Keys that are ignored but look like a known one, each with that key.
    #[doc(hidden)]
    pub fn misspelt_keys(&self) -> Vec<(String, &'static str)> {
        let entry = self.modernized();
        let keys = entry.as_object().into_iter().flat_map(serde_json::Map::keys);
        let unknown = keys
            .filter(|key| *key != "comment" && !validate::server_keys().any(|known| known == *key));
        unknown.filter_map(|key| Some((key.clone(), meant_key(key)?))).collect()
    }
}

fn meant_key(key: &str) -> Option<&'static str> {
    match key {
        "environment" => Some("env"),
        "arguments" => Some("args"),
        "cmd" => Some("command"),
        "serverUrl" | "baseUrl" | "httpUrl" => Some("url"),
        _ => closest(key, validate::server_keys()).or_else(|| {
            // It may be short for a key, as `timeoutMs` is.
            let part = key.to_lowercase().replace(['_', '-'], "");
            let is_longer = |known: &&str| part.len() > 3 && known.to_lowercase().contains(&part);
            validate::server_keys().filter(is_longer).max()
        }),
    }
}

pub(crate) fn settings_issues(root: &Value, environment: &Environment) -> Vec<Issue> {
    let settings = match root.get("mcp") {
        None => return Vec::new(),
        // Each server is judged by itself.
        Some(Value::Object(section)) => section
            .iter()
            .filter(|(key, value)| *key != "servers" || !value.is_object())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        Some(other) => other.clone(),
    };
    match environment.expand(KeyPath::mcp(), &settings) {
        Ok(expanded) => validate::settings(&expanded),
        Err(issue) => vec![issue],
    }
}

/// A top-level key under which a user plainly meant to put servers.
fn misplaced(key: &str) -> Option<Issue> {
    let meant_for_us =
        key != "mcp" && ["mcp", "mcpservers", "mcp_servers"].contains(&key.to_lowercase().as_str());
    meant_for_us.then(|| {
        Issue::new(KeyPath::default().join(key), "unknown key; servers go under `mcp.servers`")
    })
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("paths", &self.paths)
            .field("servers", &self.servers)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for SavedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedServer")
            .field("name", &self.name)
            .field("resolved", &self.resolved)
            .finish_non_exhaustive()
    }
}
