//! The flags that `add` and `configure` share, and how they change an entry.

use std::path::{Component, Path, PathBuf};

use anyhow::Context as _;
use clawmcp_config::escape_references;
use clawmcp_config::schema::Transport;
use serde_json::{Map, Value, json};

use super::confine_args::ConfineArgs;

#[derive(clap::Args)]
pub(crate) struct EntryFlags {
    #[command(flatten, next_help_heading = "A local program")]
    pub(crate) stdio: StdioFlags,
    #[command(flatten, next_help_heading = "Confining a local program")]
    pub(crate) confine: ConfineArgs,
    #[command(flatten, next_help_heading = "A remote server")]
    pub(crate) http: HttpFlags,
    #[command(flatten, next_help_heading = "Any server")]
    pub(crate) common: CommonFlags,
}

#[derive(clap::Args)]
pub(crate) struct StdioFlags {
    /// The program to run
    #[arg(long, value_name = "PROGRAM")]
    command: Option<String>,
    /// One argument; repeat it for each
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    args: Vec<String>,
    /// One environment variable; write '${VAR}' to keep a secret out of the config
    #[arg(short, long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    env: Vec<String>,
    /// The working directory
    #[arg(long, value_name = "PATH")]
    cwd: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct HttpFlags {
    /// The server's address
    #[arg(long)]
    url: Option<String>,
    /// streamable-http (or http) or sse [default: whichever the server speaks]
    #[arg(short, long, value_name = "TYPE")]
    transport: Option<String>,
    /// One HTTP header
    #[arg(short = 'H', long = "header", value_name = "KEY=VALUE", allow_hyphen_values = true)]
    headers: Vec<String>,
    /// Sign in with OAuth
    #[arg(long, value_name = "MODE", value_parser = ["oauth"], ignore_case = true)]
    auth: Option<String>,
    /// The scopes to ask for, separated by spaces
    #[arg(long, value_name = "SCOPE")]
    oauth_scope: Option<String>,
    /// Where the browser returns after sign-in
    #[arg(long, value_name = "URL")]
    oauth_redirect_url: Option<String>,
    /// A client metadata document, used in place of registration
    #[arg(long, value_name = "URL")]
    oauth_client_metadata_url: Option<String>,
    /// Whether to check the server's certificate
    #[arg(long, value_name = "BOOLEAN", value_parser = ["true", "false"], ignore_case = true)]
    ssl_verify: Option<String>,
    /// A PEM certificate, for mutual TLS
    #[arg(long, value_name = "PATH")]
    client_cert: Option<String>,
    /// The certificate's PEM key
    #[arg(long, value_name = "PATH")]
    client_key: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct CommonFlags {
    #[command(flatten)]
    pub(crate) filter: FilterFlags,
    /// How long a request may go without an answer or progress [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = milliseconds, allow_negative_numbers = true)]
    timeout: Option<Value>,
    /// How long connecting may take [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = milliseconds, allow_negative_numbers = true)]
    connect_timeout: Option<Value>,
    /// Tell agents that they may call its tools concurrently
    #[arg(long)]
    parallel: bool,
    /// When Codex asks before a call
    #[arg(long, value_name = "MODE", value_parser = ["auto", "prompt", "approve"], ignore_case = true)]
    approval: Option<String>,
    /// Offer it only in and under this directory; repeat it for more
    #[arg(long = "project", value_name = "DIR", value_parser = directory)]
    projects: Vec<String>,
    /// Run it in the service, as one copy for each project, for each client, or for the user
    #[arg(long, value_name = "WHO", value_parser = ["project", "user", "client"], ignore_case = true)]
    share: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct FilterFlags {
    /// Offer only these tools, separated by commas; `*` is a wildcard
    #[arg(long, value_name = "CSV", allow_hyphen_values = true)]
    include: Option<String>,
    /// Hide these tools
    #[arg(long, value_name = "CSV", allow_hyphen_values = true)]
    exclude: Option<String>,
}

impl StdioFlags {
    pub(crate) fn changes(&self) -> anyhow::Result<Map<String, Value>> {
        Ok(given(
            json!({"command": text(self.command.as_ref()), "args": self.args, "env": pairs("--env", &self.env, &['='])?, "cwd": text(self.cwd.as_ref())}),
        ))
    }
}

impl HttpFlags {
    pub(crate) fn changes(&self) -> anyhow::Result<Map<String, Value>> {
        let oauth = json!({
            "scope": text(self.oauth_scope.as_ref()),
            "redirectUrl": text(self.oauth_redirect_url.as_ref()),
            "clientMetadataUrl": text(self.oauth_client_metadata_url.as_ref()),
        });
        let transport = text(self.transport.as_ref()).map(|name| match name.to_lowercase() {
            name if name == "http" => Transport::StreamableHttp.as_str().to_owned(),
            name => name,
        });
        Ok(given(json!({
            "url": text(self.url.as_ref()),
            "transport": transport,
            // `Name: value`, as curl takes it, can mean nothing else.
            "headers": pairs("--header", &self.headers, &['=', ':'])?,
            "auth": self.auth.as_deref().map(str::to_lowercase),
            "oauth": given(oauth),
            "sslVerify": self.ssl_verify.as_ref().map(|value| value.eq_ignore_ascii_case("true")),
            "clientCert": text(self.client_cert.as_ref()),
            "clientKey": text(self.client_key.as_ref()),
        })))
    }
}

impl CommonFlags {
    pub(crate) fn changes(&self) -> Map<String, Value> {
        given(json!({
            "supportsParallelToolCalls": self.parallel.then_some(true),
            "codex": given(json!({"defaultToolsApprovalMode": self.approval.as_deref().map(str::to_lowercase)})),
            "requestTimeoutMs": self.timeout,
            "connectionTimeoutMs": self.connect_timeout,
            "toolFilter": self.filter.lists(|_| ()),
            "clawmcp": given(json!({"share": self.share.as_deref().map(str::to_lowercase), "projects": self.projects})),
        }))
    }
}

impl FilterFlags {
    pub(crate) fn is_given(&self) -> bool {
        self.include.is_some() || self.exclude.is_some()
    }

    /// The `toolFilter` lists that are not empty, each after `arrange`.
    pub(crate) fn lists(&self, arrange: impl Fn(&mut Vec<&str>)) -> Map<String, Value> {
        let list = |csv: Option<&str>| {
            let mut names: Vec<&str> = csv
                .unwrap_or_default()
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .collect();
            arrange(&mut names);
            json!(names)
        };
        given(
            json!({"include": list(self.include.as_deref()), "exclude": list(self.exclude.as_deref())}),
        )
    }
}

/// Applies `changes`. Blocks such as `env` and `toolFilter` are merged key by key.
pub(crate) fn merge(entry: &mut Map<String, Value>, changes: &Map<String, Value>) {
    for (key, change) in changes {
        match (entry.get_mut(key), change) {
            (Some(Value::Object(block)), Value::Object(change)) => block.extend(change.clone()),
            _ => drop(entry.insert(key.clone(), change.clone())),
        }
    }
}

/// The members of an object that a flag gave a value to.
fn given(object: Value) -> Map<String, Value> {
    let Value::Object(mut members) = object else { return Map::new() };
    members.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    members
}

fn text(flag: Option<&String>) -> Option<&str> {
    flag.map(|text| text.trim()).filter(|text| !text.is_empty())
}

/// Not a clap parser, since clap would repeat a malformed secret in its error.
fn pairs(flag: &str, words: &[String], separators: &[char]) -> anyhow::Result<Map<String, Value>> {
    let pair = |word: &String| {
        let (key, value) = word.split_once(separators).filter(|(key, _)| !key.trim().is_empty())?;
        let value = if word[key.len()..].starts_with(':') { value.trim_start() } else { value };
        Some((key.trim().to_owned(), value.into()))
    };
    words.iter().map(pair).collect::<Option<_>>().with_context(|| format!("{flag} takes KEY=VALUE"))
}

fn directory(path: &str) -> Result<String, &'static str> {
    if path.starts_with("${") {
        return Ok(path.to_owned());
    }
    if Path::new(path).is_dir() { absolute(path) } else { Err("there is no such directory") }
}

/// The path as the config holds it: absolute and without `..`, since clients read it from anywhere.
pub(super) fn absolute(path: &str) -> Result<String, &'static str> {
    let absolute = std::path::absolute(path).map_err(|_| "the current directory is gone")?;
    let mut plain = PathBuf::new();
    for part in absolute.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain.to_str().map(escape_references).ok_or("its path is not UTF-8")
}

fn milliseconds(seconds: &str) -> Result<Value, &'static str> {
    let seconds = seconds.trim().parse().ok().filter(|seconds| *seconds > 0.0);
    seconds
        .and_then(clawmcp_config::schema::milliseconds)
        .ok_or("expected a positive number of seconds")
}
