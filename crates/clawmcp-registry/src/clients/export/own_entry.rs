//! Entries that start clawmcp: `hub` for all servers at once, or `connect` for one as itself.

use std::collections::BTreeMap;

use clawmcp_config::schema::ToolFilter;
use clawmcp_config::{Config, Server, narrowing};
use serde_json::{Value, json};

use super::portable::Reach;
use super::text::Text;
use super::variables::{self, GATEWAY, PROXIES, SESSION_BUS, SETTINGS};
use super::{Entry, Export, formats};
use crate::AgentPolicy;
use crate::clients::{Client, Notes, number};

/// The name of the entry for all servers.
pub(in crate::clients) const HUB_NAME: &str = "clawmcp";

/// How another client starts this installation.
#[derive(Debug, Clone)]
pub struct OwnCommand {
    pub(in crate::clients) program: String,
    pub(in crate::clients) profile: Option<String>,
}

impl OwnCommand {
    /// `program` is the absolute path of `clawmcp`, and `profile` its `--profile`.
    pub fn new(program: impl Into<String>, profile: Option<String>) -> Self {
        Self { program: program.into(), profile }
    }
}

impl Export {
    /// The entry for a hub over `servers`. Unless it is `narrowed` to them, it also serves those
    /// that are saved later.
    pub(in crate::clients) fn hub_entry(
        &self,
        config: &Config,
        servers: &[&Server],
        narrowed: bool,
        filters: &BTreeMap<String, ToolFilter>,
        notes: &mut Notes,
    ) -> Result<Entry, String> {
        let mut args = vec!["hub".to_owned()];
        args.extend(self.shared.then(|| "--shared".to_owned()));
        args.extend(flag("--server", servers.iter().filter(|_| narrowed).map(|it| it.name())));
        args.extend(flag("--agent", self.agent.as_deref()));
        args.extend(self.search.then(|| "--search".to_owned()));
        args.extend(self.conversations.then(|| "--conversations".to_owned()));
        args.extend(self.client_flag());
        let mut entry = self.own_entry(config, servers, args, notes)?;
        if !filters.is_empty() {
            // As an escape, which no client takes for the start of a variable.
            let text = json!(filters).to_string().replace('$', r"\u0024");
            entry.value[self.client.env_key()][narrowing::VARIABLE] = text.into();
        }
        Ok(entry)
    }

    /// The entry for one server under its own names.
    pub(in crate::clients) fn connect_entry(
        &self,
        config: &Config,
        server: &Server,
        notes: &mut Notes,
    ) -> Result<Entry, String> {
        let (name, mut flags) = (server.name().to_owned(), flag("--agent", self.agent.as_deref()));
        flags.extend(self.shared.then(|| "--shared".to_owned()));
        flags.extend(self.client_flag());
        let mut args = vec!["connect".to_owned()];
        if name.starts_with('-') {
            args.extend(flags.into_iter().chain(["--".to_owned(), name]));
        } else {
            args.extend([name].into_iter().chain(flags));
        }
        let mut entry = self.own_entry(config, &[server], args, notes)?;
        if let Some(timeout) = server.stated_connection_timeout()
            && self.client == Client::Codex
        {
            entry.value["startup_timeout_sec"] = number(timeout.as_secs_f64());
        }
        Ok(entry)
    }

    fn client_flag(&self) -> Vec<String> {
        flag("--client", [self.client_name.as_deref().unwrap_or(self.reader.id())])
    }

    fn own_entry(
        &self,
        config: &Config,
        servers: &[&Server],
        command: Vec<String>,
        notes: &mut Notes,
    ) -> Result<Entry, String> {
        if let Some(agent) = &self.agent {
            AgentPolicy::new(config, agent).map_err(|error| error.to_string())?;
        }
        let location = variables::location(config);
        let mut variables = variables::from_the_shell(config, &location, servers)?;
        let mut env: Vec<_> =
            location.iter().map(|(name, path)| (name.clone(), Text::literal(path))).collect();
        let values = self.with_secrets.then_some(config.environment());
        env.extend(
            variables.iter().map(|name| (name.clone(), Text::new(&format!("${{{name}}}"), values))),
        );
        // Only Codex strips these. It passes on those that are set when it starts.
        if self.client == Client::Codex {
            let names = PROXIES
                .into_iter()
                .chain(SETTINGS)
                .chain(SESSION_BUS)
                .chain(GATEWAY.into_iter().filter(|_| self.conversations));
            let names = names.filter(|name| !variables.contains(*name)).map(str::to_owned);
            env.extend(names.map(|name| (name.clone(), Text::variable("", name))));
        }
        if matches!(self.client, Client::ClaudeDesktop | Client::Zed) && !self.with_secrets {
            let dotenv = crate::doctor::dotenv(config);
            for name in std::mem::take(&mut variables) {
                env.retain(|(other, _)| *other != name);
                notes.warn(format!("{} takes no reference; set {name} in {dotenv}", self.client));
            }
        }
        variables.retain(|_| !self.with_secrets);

        let args = flag("--profile", self.own.profile.as_deref()).into_iter().chain(command);
        let args = args.map(|arg| Text::literal(&arg)).collect();
        let command = Text::literal(&self.own.program);
        let reach = Reach::Program { command, args, env, cwd: None };
        if let Err(reason) = reach.check_dollars(self.client) {
            notes.warn(reason);
        }
        let mut entry = formats::launch(self.client, &reach)?;
        add_settings(self.client, servers, &mut entry, notes);
        Ok(Entry { value: formats::without_nulls(entry), variables: Vec::from_iter(variables) })
    }
}

fn flag<'v>(name: &str, values: impl IntoIterator<Item = &'v str>) -> Vec<String> {
    let words = |value: &str| {
        if value.starts_with('-') {
            vec![format!("{name}={value}")]
        } else {
            vec![name.to_owned(), value.to_owned()]
        }
    };
    values.into_iter().flat_map(words).collect()
}

/// The client waits as long as the slowest server may take, and gets what all of them agree on.
fn add_settings(client: Client, servers: &[&Server], entry: &mut Value, notes: &mut Notes) {
    let stated =
        |pointer: &'static str| servers.iter().map(move |it| it.expose_entry().pointer(pointer));
    let longest = servers.iter().map(|server| server.request_timeout().as_secs_f64());
    let seconds =
        longest.reduce(f64::max).filter(|_| stated("/requestTimeoutMs").any(|it| it.is_some()));
    let agreed = |pointer| {
        let first = stated(pointer).next()??;
        stated(pointer).all(|other| other == Some(first)).then(|| first.clone())
    };
    match client {
        Client::Codex => {
            let approval = "/codex/defaultToolsApprovalMode";
            entry["tool_timeout_sec"] = seconds.map(number).into();
            entry["supports_parallel_tool_calls"] = agreed("/supportsParallelToolCalls").into();
            entry["default_tools_approval_mode"] = agreed(approval).into();
            if agreed(approval).is_none() && stated(approval).any(|mode| mode.is_some()) {
                notes
                    .warn("its servers differ in `codex.defaultToolsApprovalMode`, so it has none");
            }
        }
        Client::Zed => entry["timeout"] = seconds.map(|seconds| number(seconds.ceil())).into(),
        Client::Claude | Client::Gemini | Client::OpenCode => {
            entry["timeout"] = seconds.map(|seconds| number((seconds * 1000.0).round())).into();
        }
        _ => {}
    }
}
