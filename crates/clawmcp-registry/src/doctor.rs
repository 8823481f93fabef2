//! Finds what would stop a server from working, and says what to do about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clawmcp_config::schema::Transport;
use clawmcp_config::{
    Config, HOME_REFERENCE, HttpLaunch, Issue, Launch, SavedServer, Server, StdioLaunch, closest,
    redact,
};
use clawmcp_credentials::{Credentials, KeyStore, TokenSource};
use clawmcp_pool::{Tool, ToolPatterns, find_program};
use serde::Serialize;

use crate::clients::{Locations, moved_programs};
use crate::confinement::Confinement;
use crate::probe::ProbedServer;
use crate::registry::select;
use crate::{Error, Level, Probe, ProbeReport};

/// As JSON, the output of `doctor --json`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DoctorReport {
    /// The config file.
    pub path: PathBuf,
    /// Whether nothing is an error.
    pub ok: bool,
    /// The checked entries, sorted by name.
    pub servers: Vec<ServerHealth>,
    /// What is wrong outside the entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub issues: Vec<Finding>,
    /// What is wrong with how other clients start clawmcp.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<Finding>,
}

/// One checked entry.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ServerHealth {
    /// Its name in the config.
    pub name: String,
    /// Whether none of its issues is an error.
    pub ok: bool,
    /// What was found.
    pub issues: Vec<Finding>,
}

/// One thing that a check found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How serious it is.
    pub level: Level,
    /// What it is, and what to do.
    pub message: String,
}

impl DoctorReport {
    /// Checks the named entry, or else all of them. Starts nothing and connects to nothing.
    pub fn new(config: &Config, name: Option<&str>) -> Result<Self, Error> {
        let credentials = crate::credentials(config);
        let servers: Vec<_> = select(config, name)?
            .into_iter()
            .map(|saved| ServerHealth::new(config, saved, &credentials))
            .collect();
        let issues: Vec<_> = config
            .settings_issues()
            .iter()
            .map(|issue| Finding { level: Level::Error, message: issue.to_string() })
            .collect();
        Ok(Self {
            path: config.paths().config_file().to_owned(),
            ok: issues.is_empty() && servers.iter().all(|server| server.ok),
            servers,
            issues,
            clients: Vec::new(),
        })
    }

    /// Also looks for clients that start a clawmcp that has moved.
    pub fn check_clients(&mut self, locations: &Locations) {
        let messages = moved_programs(locations).into_iter();
        self.clients = messages.map(|message| Finding { level: Level::Error, message }).collect();
        self.ok &= self.clients.is_empty();
    }

    /// A probe of the checked servers that have no error so far.
    pub fn probe(&self, config: &Config) -> Probe {
        let healthy = self.servers.iter().filter(|health| health.ok);
        Probe::new(
            healthy.filter_map(|health| config.server(&health.name)?.server().cloned()),
            crate::cache::probing(config, crate::pool_options(config)),
        )
    }

    /// Adds what `warning` says of each server, given its name.
    pub fn add_warnings(&mut self, warning: impl Fn(&str) -> Option<String>) {
        for health in &mut self.servers {
            if let Some(message) = warning(&health.name) {
                health.add(Level::Warning, message);
            }
        }
    }

    /// Adds a finding that is no one server's.
    pub fn add(&mut self, level: Level, message: String) {
        self.issues.push(Finding { level, message });
        self.ok &= level != Level::Error;
    }

    /// Adds what [`Self::probe`] found.
    pub fn add_probe(&mut self, config: &Config, report: &ProbeReport) {
        for health in &mut self.servers {
            let name = health.name.clone();
            for diagnostic in
                report.diagnostics.iter().filter(|diagnostic| diagnostic.server_name == name)
            {
                let prefix = if diagnostic.level == Level::Error { "probe failed: " } else { "" };
                health.add(diagnostic.level, format!("{prefix}{}", diagnostic.message));
            }
            if let (Some(probed), Some(server)) =
                (report.servers.get(&name), config.server(&name).and_then(SavedServer::server))
            {
                health.check_probed(server, probed);
            }
            self.ok &= health.ok;
        }
    }
}

impl ServerHealth {
    fn new(config: &Config, saved: &SavedServer, credentials: &Credentials) -> Self {
        let mut health = Self { name: saved.name().to_owned(), ok: true, issues: Vec::new() };
        health.add_issues(Level::Error, saved.issues());
        match saved.server() {
            _ if !saved.is_enabled() => health.add(Level::Warning, "it is disabled"),
            Some(server) => {
                health.check_server(config, server);
                health.check_sign_in(server, credentials);
                for (level, message) in Confinement::findings(saved, config) {
                    health.add(level, message);
                }
            }
            None => {}
        }
        health.add_issues(Level::Warning, saved.outdated());
        for (key, meant) in saved.misspelt_keys() {
            health.add(Level::Warning, format!("`{key}` is ignored; did you mean `{meant}`?"));
        }
        health.check_secrets(config, saved);
        if saved.written()["toolFilter"].as_object().is_some_and(serde_json::Map::is_empty) {
            health.add(
                Level::Warning,
                "`toolFilter` has neither `include` nor `exclude`, so it hides nothing",
            );
        }
        health
    }

    fn add(&mut self, level: Level, message: impl Into<String>) {
        self.ok &= level != Level::Error;
        self.issues.push(Finding { level, message: message.into() });
    }

    fn add_issues(&mut self, level: Level, issues: &[Issue]) {
        for issue in issues {
            self.add(level, issue.to_string());
        }
    }

    fn check_server(&mut self, config: &Config, server: &Server) {
        match server.launch() {
            Some(Launch::Stdio(stdio)) => self.check_stdio(config, server, stdio),
            Some(Launch::Http(http)) => self.check_http(http),
            None => self.add(Level::Error, "it has neither a `command` nor a `url`"),
        }
        for project in server.projects().unwrap_or_default() {
            let fault = match Path::new(project) {
                path if !path.is_absolute() => {
                    &format!("is not an absolute path; for `~`, write {HOME_REFERENCE}")
                }
                path if !path.is_dir() => "is not a directory",
                _ => continue,
            };
            self.add(Level::Warning, format!("{project} in `clawmcp.projects` {fault}"));
        }
        for name in server.unset_variables() {
            self.add(
                Level::Warning,
                format!(
                    "{name} is not set, so `${{{name}}}` stays as it is; run `clawmcp secrets set {name}`, or set it in {}",
                    dotenv(config)
                ),
            );
        }
    }

    fn check_stdio(&mut self, config: &Config, server: &Server, stdio: &StdioLaunch) {
        if let Err(error) = find_program(stdio, config.environment()) {
            self.add(Level::Error, server.redactor().apply(&error.to_string()));
        }
        if let Some(cwd) = stdio.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            let advice = if cwd.starts_with("~") {
                &format!("; `~` is not expanded here, so write {HOME_REFERENCE}")
            } else {
                ""
            };
            self.add(
                Level::Error,
                format!("its `cwd`, {}, is not a directory{advice}", cwd.display()),
            );
        }
        for name in &stdio.blocked_env {
            self.add(
                Level::Warning,
                format!(
                    "env.{name} is not passed on, because it can make programs load other code"
                ),
            );
        }
    }

    fn check_http(&mut self, http: &HttpLaunch) {
        if http.oauth.is_some()
            && http.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
        {
            self.add(Level::Warning, "its Authorization header is ignored while OAuth is on");
        }
        if !http.ssl_verify {
            self.add(
                Level::Warning,
                "`sslVerify` is off, so anyone on the network can pose as this server",
            );
        }
        for (key, path) in [("clientCert", &http.client_cert), ("clientKey", &http.client_key)] {
            if let Some(path) = path.as_ref().filter(|path| !path.is_file()) {
                self.add(Level::Error, format!("its `{key}`, {}, is not a file", path.display()));
            }
        }
    }

    fn check_sign_in(&mut self, server: &Arc<Server>, credentials: &Credentials) {
        let Some(account) = credentials.account(server).ok().filter(|_| server.uses_oauth()) else {
            return;
        };
        let status = match account.status() {
            Ok(status) => status,
            Err(reason) => {
                return self.add(Level::Info, format!("only a Gateway can use it: {reason}"));
            }
        };
        if let Some(problem) =
            status.problem.or_else(|| account.verify().err().map(|error| error.to_string()))
        {
            self.add(Level::Warning, problem);
        }
        let note = match (status.source, status.key_store) {
            (Some(TokenSource::Openclaw), _) => {
                "it borrows OpenClaw's token until that expires; `clawmcp login` gives it its own"
            }
            (Some(TokenSource::Clawmcp), Some(KeyStore::Keychain)) => {
                "its sign-in is encrypted, with the key in the OS keychain"
            }
            (Some(TokenSource::Clawmcp), Some(KeyStore::File)) => {
                "its sign-in is encrypted, with the key in an owner-only file, not a keychain"
            }
            _ => return,
        };
        self.add(Level::Info, note);
    }

    fn check_secrets(&mut self, config: &Config, saved: &SavedServer) {
        for name in saved.server().into_iter().flat_map(|server| server.stored_secrets()) {
            if let Err(error) = crate::secrets::secrets(config).source(name) {
                self.add(Level::Error, format!("{error}; run `clawmcp secrets set {name}`"));
            }
        }
        if let Some(problem) = crate::secrets::unreadable_to_openclaw(config, saved) {
            self.add(Level::Warning, problem);
        }
        for place in redact::literal_secrets(saved.written()) {
            let value =
                place.split_once('.').and_then(|(block, key)| saved.written()[block][key].as_str());
            if value.is_some_and(|value| value.starts_with('$')) {
                self.add(
                    Level::Info,
                    format!("{place} starts with `$`, but only `${{UPPER_CASE}}` is expanded"),
                );
            } else {
                let level = if place.starts_with("env.") || place.starts_with("headers.") {
                    Level::Warning
                } else {
                    Level::Info
                };
                let cure = format!("clawmcp secrets move {}", redact::shell_word(&self.name));
                self.add(level, format!("{place} holds a literal secret; `{cure}` encrypts it"));
            }
        }
    }

    fn check_probed(&mut self, server: &Server, probed: &ProbedServer) {
        let mut names: Vec<&str> = probed.catalog.tools().map(Tool::name).collect();
        names.extend(["resources_list", "resources_read"].iter().filter(|_| probed.resources));
        names.extend(["prompts_list", "prompts_get"].iter().filter(|_| probed.prompts));
        let filter = server.tool_filter().cloned().unwrap_or_default();
        for (list, patterns) in [("include", filter.include), ("exclude", filter.exclude)] {
            for pattern in patterns.unwrap_or_default() {
                let compiled = ToolPatterns::new([&pattern]);
                if !names.iter().any(|name| compiled.matches(name) == Some(true)) {
                    let advice = closest(&pattern, names.iter().copied())
                        .map(|name| format!("; did you mean `{name}`?"));
                    self.add(
                        Level::Warning,
                        format!(
                            "`{pattern}` in toolFilter.{list} matches no tool{}",
                            advice.unwrap_or_default()
                        ),
                    );
                }
            }
        }
        if probed.transport == Transport::StreamableHttp
            && matches!(server.launch(), Some(Launch::Http(http)) if http.transport.is_none())
        {
            let fix = format!(
                "clawmcp configure {} --transport streamable-http",
                redact::shell_word(&self.name)
            );
            self.add(Level::Warning, format!("it speaks streamable HTTP, and OpenClaw takes a bare `url` for SSE; run `{fix}`"));
        }
        let notes = probed.left_out.iter().chain(probed.catalog.mended());
        for note in notes.map(String::as_str).chain(probed.approval_hint) {
            self.add(Level::Info, note);
        }
    }
}

pub(crate) fn dotenv(config: &Config) -> String {
    config.paths().state_dir().join(".env").display().to_string()
}
