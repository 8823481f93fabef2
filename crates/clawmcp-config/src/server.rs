use std::collections::BTreeSet;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use crate::environment::ExpansionBudget;
use crate::redact::{self, Redactor};
use crate::schema::{Codex, Confine, OAuth, Scalar, ServerEntry, Share, ToolFilter, Transport};
use crate::stored_secrets::Sealed;
use crate::{ConfigError, Environment, Issue, KeyPath, legacy, narrowing, validate, wrapper};

/// Longer timeouts are cut to this, which a clock can still add.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);

/// A valid server entry, with references, aliases and defaults resolved.
#[derive(Clone)]
pub struct Server {
    name: String,
    pub(crate) entry: ServerEntry,
    expanded: Value,
    revision: u64,
    launch: Option<Launch>,
    summary: String,
    unset_variables: BTreeSet<String>,
    redactor: Redactor,
    /// Present while references to stored secrets stand in `expanded`.
    pub(crate) sealed: Option<Arc<Sealed>>,
}

/// How to reach a server.
#[derive(Debug, Clone)]
pub enum Launch {
    /// Start a program.
    Stdio(StdioLaunch),
    /// Connect to a URL.
    Http(HttpLaunch),
}

/// A program that speaks MCP on its standard streams.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StdioLaunch {
    /// The program's name or path.
    pub command: String,
    /// Its arguments.
    pub args: Vec<SecretString>,
    /// The entry's `env`, without the blocked names.
    pub env: Vec<(String, SecretString)>,
    /// Names in `env` that are not passed on, because they make programs load other code.
    pub blocked_env: Vec<String>,
    /// Its working directory.
    pub cwd: Option<PathBuf>,
    /// What it is confined to, if it is.
    pub confine: Option<Confine>,
}

/// A server behind a URL.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HttpLaunch {
    /// The address, which may hold credentials.
    pub url: SecretString,
    /// `None` when the entry does not say.
    pub transport: Option<Transport>,
    /// Headers for every request.
    pub headers: Vec<(String, SecretString)>,
    /// Whether the server's certificate is checked.
    pub ssl_verify: bool,
    /// A PEM certificate for mutual TLS.
    pub client_cert: Option<PathBuf>,
    /// Its PEM key.
    pub client_key: Option<PathBuf>,
    /// Present when `auth` is `"oauth"`.
    pub oauth: Option<OAuth>,
}

impl Server {
    /// Resolves an entry as it is written under `mcp.servers`.
    ///
    /// Fails with [`ConfigError::Invalid`], which lists everything that is wrong with it.
    pub fn new(
        name: &str,
        written: &Value,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        Self::resolve(name, written, environment, &mut ExpansionBudget::default())
            .map_err(ConfigError::Invalid)
    }

    pub(crate) fn resolve(
        name: &str,
        written: &Value,
        environment: &Environment,
        budget: &mut ExpansionBudget,
    ) -> Result<Self, Vec<Issue>> {
        let mut written = wrapper::unwrapped(written);
        legacy::modernize(name, &mut written);
        let mut redactor = Redactor::default();
        let mut unset_variables = BTreeSet::new();
        let mut note = |name: &str, value: Option<&str>| match value {
            Some(value) => redactor.add_variable(name, value),
            None => drop(unset_variables.insert(name.to_owned())),
        };
        let expanded = environment
            .expand_within(budget, KeyPath::server(name), &written, &mut note)
            .map_err(|issue| vec![issue])?;
        let sealed = Sealed::new(&written, environment, &unset_variables);
        let mut issues = validate::server(name, &expanded);
        if let Some(sealed) = &sealed {
            unset_variables.retain(|name| !sealed.stamps.contains_key(name));
            sealed.stamps.keys().for_each(|name| redactor.add_stored(name));
            sealed.defer_url_issue(name, &mut issues);
        }
        if !issues.is_empty() {
            return Err(issues);
        }
        let mut entry = ServerEntry::deserialize(&expanded)
            .map_err(|_| vec![Issue::new(KeyPath::server(name), "not a server entry")])?;
        if let Some(filters) = environment.var(narrowing::VARIABLE).filter(|it| !it.is_empty()) {
            let mut filters = narrowing::parse(filters)
                .map_err(|reason| vec![Issue::new(KeyPath::server(name), reason)])?;
            if let Some(filter) = filters.remove(name) {
                let own = entry.tool_filter.take().unwrap_or_default();
                entry.tool_filter = Some(narrowing::both(own, filter));
            }
        }
        redactor.add_entry(&expanded);
        let mut revision = DefaultHasher::new();
        (launch_keys(&written), &written["clawmcp"]["share"]).hash(&mut revision);
        environment.store().inspect(|store| store.hash_those_in(&written, &mut revision));
        let launch = launch(&entry, environment);
        let summary = launch.as_ref().map(|launch| summarize(launch, &written)).unwrap_or_default();
        Ok(Self {
            name: name.to_owned(),
            entry,
            expanded,
            revision: revision.finish(),
            launch,
            summary,
            unset_variables,
            redactor,
            sealed: sealed.map(Arc::new),
        })
    }

    /// Its key under `mcp.servers`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// False when the entry is switched off.
    pub fn is_enabled(&self) -> bool {
        self.entry.enabled != Some(false)
    }

    /// `None` when the entry has neither a `command` nor a `url`.
    #[doc(hidden)]
    pub fn launch(&self) -> Option<&Launch> {
        self.launch.as_ref()
    }

    /// The command line or URL, for people: credentials masked and references unexpanded.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The `connectionTimeoutMs`, if the entry states one.
    #[doc(hidden)]
    pub fn stated_connection_timeout(&self) -> Option<Duration> {
        self.entry.connection_timeout_ms.map(duration)
    }

    /// How long connecting may take.
    #[doc(hidden)]
    pub fn connection_timeout(&self) -> Duration {
        self.stated_connection_timeout().unwrap_or(Duration::from_secs(30))
    }

    /// How long a request may go without an answer or progress.
    #[doc(hidden)]
    pub fn request_timeout(&self) -> Duration {
        self.entry.request_timeout_ms.map_or(Duration::from_mins(1), duration)
    }

    /// Whether agents are told that they may call its tools concurrently.
    #[doc(hidden)]
    pub fn supports_parallel_tool_calls(&self) -> bool {
        self.entry.supports_parallel_tool_calls == Some(true)
    }

    /// Whether the entry says `auth: "oauth"`.
    pub fn uses_oauth(&self) -> bool {
        self.entry.auth.is_some()
    }

    /// The `toolFilter` block, narrowed by [`narrowing::VARIABLE`].
    #[doc(hidden)]
    pub fn tool_filter(&self) -> Option<&ToolFilter> {
        self.entry.tool_filter.as_ref()
    }

    /// The `clawmcp.protocolVersion` to open with.
    #[doc(hidden)]
    pub fn protocol_version(&self) -> Option<&str> {
        self.entry.clawmcp.as_ref()?.protocol_version.as_deref()
    }

    /// The `clawmcp.oauthIssuer` to expect.
    #[doc(hidden)]
    pub fn oauth_issuer(&self) -> Option<&str> {
        self.entry.clawmcp.as_ref()?.oauth_issuer.as_deref()
    }

    /// The `clawmcp.clientId` to sign in as.
    #[doc(hidden)]
    pub fn client_id(&self) -> Option<&str> {
        self.entry.clawmcp.as_ref()?.client_id.as_deref()
    }

    /// The `clawmcp.share`, if the entry states one.
    #[doc(hidden)]
    pub fn share(&self) -> Option<Share> {
        self.entry.clawmcp.as_ref()?.share
    }

    /// Whether the entry has `clawmcp.confine`.
    #[doc(hidden)]
    pub fn is_confined(&self) -> bool {
        matches!(&self.launch, Some(Launch::Stdio(stdio)) if stdio.confine.is_some())
    }

    /// The `clawmcp.apps` block.
    #[doc(hidden)]
    pub fn app_trust(&self) -> Option<&crate::schema::AppTrust> {
        self.entry.clawmcp.as_ref()?.apps.as_ref()
    }

    /// The `codex` block.
    #[doc(hidden)]
    pub fn codex(&self) -> Option<&Codex> {
        self.entry.codex.as_ref()
    }

    /// Variables that the entry refers to, but that are not set.
    #[doc(hidden)]
    pub fn unset_variables(&self) -> impl Iterator<Item = &str> {
        self.unset_variables.iter().map(String::as_str)
    }

    /// Masks this server's secrets in text that came from it or from a library.
    #[doc(hidden)]
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// [`Self::expose_entry`] without the keys that make no difference to the running server.
    #[doc(hidden)]
    pub fn expose_launch(&self) -> Value {
        let mut launch = launch_keys(&self.expanded);
        if let Some(stamps) = self.stamps() {
            launch["$secrets"] = serde_json::json!(stamps);
        }
        launch
    }

    /// Changes with each edit that needs a new process, whatever the variables are.
    #[doc(hidden)]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Whether one process serves both entries, whatever their names.
    #[doc(hidden)]
    pub fn runs_like(&self, other: &Self) -> bool {
        (&self.expanded, self.stamps()) == (&other.expanded, other.stamps())
            || self.expose_launch() == other.expose_launch()
    }

    /// The entry in its current spellings with references expanded, **secrets included**.
    #[doc(hidden)]
    pub fn expose_entry(&self) -> &Value {
        &self.expanded
    }
}

impl PartialEq for Server {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.expanded == other.expanded
            && self.stamps() == other.stamps()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.name)
            .field("launch", &self.summary)
            .finish_non_exhaustive()
    }
}

pub(crate) fn duration(milliseconds: f64) -> Duration {
    Duration::try_from_secs_f64(milliseconds / 1000.0)
        .map_or(LONGEST_TIMEOUT, |duration| duration.min(LONGEST_TIMEOUT))
}

fn launch_keys(entry: &Value) -> Value {
    let mut launch = entry.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(own)) = launch.get_mut("clawmcp") {
        own.retain(|key, _| !["share", "projects", "origin"].contains(&key.as_str()));
    }
    launch.retain(|key, value| match key.as_str() {
        "toolFilter" | "codex" | "supportsParallelToolCalls" => false,
        "clawmcp" => value.as_object().is_some_and(|own| !own.is_empty()),
        _ => validate::server_keys().any(|known| known == key),
    });
    launch.into()
}

fn launch(entry: &ServerEntry, environment: &Environment) -> Option<Launch> {
    let stated = |text: &Option<String>| {
        text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let pair = |(name, value): (&String, &Scalar)| (name.clone(), SecretString::from(value.text()));
    if let Some(command) = stated(&entry.command) {
        let (blocked, env): (Vec<_>, _) =
            entry.env.iter().flatten().map(pair).partition(|(name, _)| is_blocked_variable(name));
        return Some(Launch::Stdio(StdioLaunch {
            command,
            args: entry.args.iter().flatten().map(|arg| arg.as_str().into()).collect(),
            env,
            blocked_env: blocked.into_iter().map(|(name, _)| name).collect(),
            cwd: stated(&entry.cwd).map(PathBuf::from),
            confine: entry.clawmcp.as_ref().and_then(|own| own.confine.clone()),
        }));
    }
    Some(Launch::Http(HttpLaunch {
        url: stated(&entry.url)?.into(),
        transport: entry.transport,
        headers: entry.headers.iter().flatten().map(pair).collect(),
        ssl_verify: entry.ssl_verify != Some(false),
        client_cert: stated(&entry.client_cert).map(|path| environment.locate(path)),
        client_key: stated(&entry.client_key).map(|path| environment.locate(path)),
        oauth: entry.auth.map(|_| entry.oauth.clone().unwrap_or_default()),
    }))
}

fn summarize(launch: &Launch, written: &Value) -> String {
    let text = |key: &str| written[key].as_str().unwrap_or_default().trim();
    match launch {
        Launch::Stdio(stdio) => {
            let args = written["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut words = redact::arguments(std::iter::once(text("command")).chain(args));
            words.extend(stdio.cwd.as_ref().map(|_| format!("(cwd={})", text("cwd"))));
            words.join(" ")
        }
        Launch::Http(http) => {
            format!(
                "{} {}",
                http.transport.unwrap_or(Transport::Sse).as_str(),
                redact::url(text("url"))
            )
        }
    }
}

/// Whether OpenClaw refuses to pass this variable to a server.
pub(crate) fn is_blocked_variable(name: &str) -> bool {
    let name = name.trim().to_ascii_uppercase();
    ["LD_", "DYLD_", "BASH_FUNC_"].iter().any(|prefix| name.starts_with(prefix))
        || include_str!("blocked_variables.txt").lines().any(|blocked| blocked == name)
}
