//! Entries that start `clawmcp hub`: for all servers at once, or for one that uses OAuth.

use std::collections::BTreeSet;
use std::path::Path;

use clawmcp_config::{Config, Environment, SavedServer, Server};
use clawmcp_pool::{Pool, PoolOptions};
use serde_json::Value;

use super::portable::Reach;
use super::text::Text;
use super::{Export, formats};
use crate::AgentPolicy;
use crate::clients::{Client, Notes, number};

/// The name of the entry for all servers.
pub(super) const NAME: &str = "clawmcp";
/// What every client passes on to the programs that it starts.
const INHERITED: [&str; 6] = ["HOME", "USERPROFILE", "PATH", "USER", "LOGNAME", "SHELL"];

/// How another client starts this installation's hub.
#[derive(Debug, Clone)]
pub struct HubCommand {
    program: String,
    profile: Option<String>,
}

impl HubCommand {
    /// `program` is the absolute path of `clawmcp`, and `profile` its `--profile`.
    pub fn new(program: impl Into<String>, profile: Option<String>) -> Self {
        Self { program: program.into(), profile }
    }

    /// The entry for a hub over `servers`, and the variables that it refers to. Unless it is
    /// `narrowed` to them, it also serves those that are saved later.
    pub(super) fn entry(
        &self,
        export: &Export,
        config: &Config,
        servers: &[&Server],
        narrowed: bool,
        notes: &mut Notes,
    ) -> Result<(Value, Vec<String>), String> {
        if let Some(agent) = &export.agent {
            AgentPolicy::new(config, agent).map_err(|error| error.to_string())?;
        }
        let mut args = flag("--profile", self.profile.as_deref());
        args.push("hub".to_owned());
        args.extend(flag("--server", servers.iter().filter(|_| narrowed).map(|it| it.name())));
        args.extend(flag("--agent", export.agent.as_deref()));

        let location = location(config);
        let mut variables = from_the_shell(config, &location, servers)?;
        let mut env: Vec<_> =
            location.iter().map(|(name, path)| (name.clone(), Text::literal(path))).collect();
        let values = export.with_secrets.then_some(config.environment());
        env.extend(
            variables.iter().map(|name| (name.clone(), Text::new(&format!("${{{name}}}"), values))),
        );
        variables.retain(|_| !export.with_secrets);

        let args = args.iter().map(|arg| Text::literal(arg)).collect();
        let reach = Reach::Program { command: Text::literal(&self.program), args, env, cwd: None };
        reach.warn_of_dollars(export.client, notes);
        let mut entry = formats::launch(export.client, &reach, notes)?;
        add_settings(export.client, servers, &mut entry, notes);
        Ok((formats::without_nulls(entry), variables.into_iter().collect()))
    }
}

/// Whether another client's entry starts a hub.
pub(crate) fn is_hub(entry: &Value) -> bool {
    let listed = |key: &str| entry[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut words =
        entry["command"].as_str().into_iter().chain(listed("command")).chain(listed("args"));
    let is_ours = |program: &str| {
        let file = program.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
        file.strip_suffix(".exe").unwrap_or(&file) == NAME
    };
    words.next().is_some_and(is_ours) && words.any(|word| word == "hub")
}

/// A server's part of the hub's tool names.
pub(super) fn prefix(config: &Config, name: &str) -> Option<String> {
    let servers = config.servers().iter().filter_map(SavedServer::server).cloned();
    let pool = Pool::new(servers, PoolOptions::new(Environment::default()));
    Some(pool.member(name).ok()?.prefix().to_owned())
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

/// The variables that led to this config, with paths that hold in any directory.
fn location(config: &Config) -> Vec<(String, String)> {
    let (paths, environment) = (config.paths(), config.environment());
    let text = |path: &Path| path.display().to_string();
    let roots = environment.var("OPENCLAW_INCLUDE_ROOTS").unwrap_or_default();
    [
        ("OPENCLAW_HOME", text(&paths.expand_home("~"))),
        ("OPENCLAW_STATE_DIR", text(paths.state_dir())),
        ("OPENCLAW_CONFIG_PATH", text(paths.config_file())),
        ("OPENCLAW_INCLUDE_ROOTS", roots.to_owned()),
    ]
    .into_iter()
    .filter(|(name, _)| environment.var(name).is_some_and(|value| !value.trim().is_empty()))
    .map(|(name, value)| (name.to_owned(), value))
    .collect()
}

/// The variables that the servers use, and that the hub would not find in OpenClaw's own files.
fn from_the_shell(
    config: &Config,
    location: &[(String, String)],
    servers: &[&Server],
) -> Result<BTreeSet<String>, String> {
    let here = config.environment();
    let inherited = INHERITED.iter().filter_map(|name| Some((*name, here.var(name)?)));
    let given = location.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let bare = Config::load(config.paths(), &Environment::from_vars(inherited.chain(given)))
        .map_err(|error| error.to_string())?;
    let mut needed = BTreeSet::new();
    for saved in servers.iter().filter_map(|server| bare.server(server.name())) {
        for piece in clawmcp_config::pieces(&saved.written().to_string()) {
            let is_set = |from: &Environment, name| from.var(name).is_some_and(|it| !it.is_empty());
            if let clawmcp_config::Piece::Reference(name) = piece
                && is_set(here, name)
                && !is_set(bare.environment(), name)
            {
                needed.insert(name.to_owned());
            }
        }
    }
    Ok(needed)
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
        Client::Claude | Client::Gemini => {
            entry["timeout"] = seconds.map(|seconds| number((seconds * 1000.0).round())).into();
        }
        _ => {}
    }
}
