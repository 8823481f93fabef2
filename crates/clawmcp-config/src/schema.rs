//! The `mcp` section as types. Their JSON schema is also what validation runs on.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The JSON schema of the `mcp` section.
pub fn json_schema() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(forbid_null)).into_generator();
    generator.into_root_schema_for::<McpSection>().to_value()
}

/// A number of seconds as the value of a `…Ms` key. `None` unless it is finite.
pub fn milliseconds(seconds: f64) -> Option<Value> {
    // Through text, so that 20 s becomes `20000` and not `20000.0`.
    serde_json::from_str(&((seconds * 1e6).round() / 1e3).to_string()).ok()
}

/// OpenClaw takes a missing key but not `null`, which schemars allows for every `Option`.
fn forbid_null(schema: &mut Schema) {
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".to_owned(), only);
        }
    }
}

/// The `mcp` section of openclaw.json.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "mcp")]
#[expect(dead_code, reason = "servers are read one by one, so that a broken one costs only itself")]
struct McpSection {
    /// The servers, by name.
    servers: Option<BTreeMap<String, ServerEntry>>,
    /// Stops a server that has been idle for this many milliseconds. 0 keeps it running.
    #[schemars(range(min = 0))]
    session_idle_ttl_ms: Option<f64>,
    /// MCP Apps: pages that servers provide, shown in a sandbox.
    apps: Option<Apps>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct Apps {
    /// Tells servers that we can show Apps. Default: false.
    enabled: Option<bool>,
    /// The public origin of the sandbox listener.
    #[schemars(extend("format" = "http-origin"))]
    sandbox_origin: Option<String>,
    /// The port of the sandbox listener.
    #[schemars(range(min = 1, max = 65535))]
    sandbox_port: Option<u16>,
}

/// One server. Keys that are not listed here are kept and ignored.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerEntry {
    /// Default: true.
    pub(crate) enabled: Option<bool>,
    /// The program of a stdio server. It wins over `url`.
    pub(crate) command: Option<String>,
    /// The program's arguments.
    pub(crate) args: Option<Vec<String>>,
    /// The program's environment, besides a few basic variables.
    pub(crate) env: Option<IndexMap<String, Scalar>>,
    /// The program's working directory. Default: the caller's.
    pub(crate) cwd: Option<String>,
    /// The address of an HTTP server.
    #[schemars(extend("format" = "http-url"))]
    pub(crate) url: Option<String>,
    /// Default for a `url`: whichever the server speaks.
    pub(crate) transport: Option<Transport>,
    /// Headers for every HTTP request.
    pub(crate) headers: Option<IndexMap<String, Scalar>>,
    /// How long connecting may take. Default: 30000.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub(crate) connection_timeout_ms: Option<f64>,
    /// How long a request may go without an answer or progress. Default: 60000.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub(crate) request_timeout_ms: Option<f64>,
    /// Tells agents that they may call this server's tools concurrently.
    pub(crate) supports_parallel_tool_calls: Option<bool>,
    /// Sign in with OAuth.
    pub(crate) auth: Option<Auth>,
    /// Settings for `auth: "oauth"`.
    pub(crate) oauth: Option<OAuth>,
    /// Check the server's TLS certificate. Default: true.
    pub(crate) ssl_verify: Option<bool>,
    /// A PEM certificate file, for mutual TLS.
    pub(crate) client_cert: Option<String>,
    /// The PEM key file of `clientCert`.
    pub(crate) client_key: Option<String>,
    /// Which tools are offered.
    pub(crate) tool_filter: Option<ToolFilter>,
    /// Settings for Codex.
    pub(crate) codex: Option<Codex>,
    /// Settings that only clawmcp reads.
    pub(crate) clawmcp: Option<OwnSettings>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OwnSettings {
    /// The protocol version to open with. Default: 2025-11-25, then 2026-07-28 if that is refused.
    #[schemars(extend("enum" = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]))]
    pub(crate) protocol_version: Option<String>,
    /// The issuer of its authorization server, where the server or that one's metadata gets it wrong.
    pub(crate) oauth_issuer: Option<String>,
    /// The id of a public OAuth client that is registered already. `login --client-id` overrides it.
    pub(crate) client_id: Option<String>,
    /// Runs it in the service, as one copy for each `project`, for each `client`, or for the `user`.
    pub(crate) share: Option<Share>,
    /// Offers it only to clients that work in or under these directories. Default: everywhere.
    #[schemars(length(min = 1), inner(length(min = 1)))]
    pub(crate) projects: Option<Vec<String>>,
    /// Keeps the program from your files, other processes and local sockets. `{}` grants no path.
    pub(crate) confine: Option<Confine>,
    /// What this server's Apps may do beyond the defaults.
    pub(crate) apps: Option<AppTrust>,
    /// Where `clawmcp install` took it from, for `outdated` and `upgrade`.
    #[expect(dead_code, reason = "it is read as it is written, with its references")]
    origin: Option<Origin>,
    /// How the real server is reached, in an entry that `clawmcp export openclaw` has rewritten.
    #[expect(dead_code, reason = "it is taken out before an entry is read")]
    server: Option<serde_json::Map<String, Value>>,
}

/// Who uses one running copy of a server together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "documented variants would not be a plain `enum` in the schema")]
pub enum Share {
    Project,
    User,
    Client,
}

/// What a confined program may reach besides the system, its runtime and its own directories.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Confine {
    /// Files and directories that it may read.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(min = 1)))]
    pub read: Vec<String>,
    /// Files and directories that it may read and change.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(min = 1)))]
    pub write: Vec<String>,
    /// Whether it may use the network. Default: true.
    pub network: Option<bool>,
}

impl Confine {
    /// Its key in an entry's `clawmcp`.
    pub const KEY: &str = "confine";
}

/// Where an entry was installed from.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The server's name in its catalog.
    pub name: String,
    /// The server's version, which need not be its package's.
    pub version: String,
    /// Which of its packages or remotes this is.
    pub via: String,
    /// The catalog's address. Default: the official MCP Registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<String>,
    /// The `server.json`, in place of a catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// `KEY=VALUE` for each input that is not simply a variable or a header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// Of what the publisher wrote, by which an upgrade tells your edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checksums: Vec<String>,
}

/// What the Apps of a server that you trust may do beyond the defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppTrust {
    /// The largest HTML document, in bytes. Default: 2097152.
    #[schemars(with = "Option<u32>", range(min = 1, max = 16_777_216))]
    max_bytes: Option<serde_json::Number>,
    /// Allows scripts from `data:` URLs. Default: false.
    data_scripts: Option<bool>,
    /// Allows `eval` and WebAssembly. Default: false.
    eval: Option<bool>,
}

impl AppTrust {
    /// The largest HTML document, in bytes.
    pub fn max_bytes(&self) -> usize {
        // Validation has shown that it is whole and in range, but it may be written as `4e6`.
        let stated = self.max_bytes.as_ref().and_then(|it| it.as_f64()?.to_string().parse().ok());
        stated.unwrap_or(2 * 1024 * 1024)
    }

    /// Whether scripts may come from `data:` URLs.
    pub fn allows_data_scripts(&self) -> bool {
        self.data_scripts == Some(true)
    }

    /// Whether scripts may use `eval`.
    pub fn allows_eval(&self) -> bool {
        self.eval == Some(true)
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub(crate) struct Scalar(Value);

impl Scalar {
    pub(crate) fn text(&self) -> String {
        self.0.as_str().map_or_else(|| self.0.to_string(), str::to_owned)
    }
}

/// How messages reach a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented variants would not be a plain `enum` in the schema")]
pub enum Transport {
    Stdio,
    Sse,
    StreamableHttp,
}

impl Transport {
    /// The name used in the config.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Sse => "sse",
            Self::StreamableHttp => "streamable-http",
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Auth {
    Oauth,
}

/// A server's OAuth settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct OAuth {
    /// Whose sign-in is used. Default: `shared`.
    pub identity: Option<Identity>,
    /// Take the token from this OpenClaw auth profile.
    #[schemars(length(min = 1))]
    pub auth_profile_id: Option<String>,
    /// The scopes to ask for, separated by spaces.
    #[schemars(length(min = 1))]
    pub scope: Option<String>,
    /// Where the browser returns after sign-in.
    #[schemars(extend("format" = "http-url"))]
    pub redirect_url: Option<String>,
    /// A client metadata document, used in place of registration.
    #[schemars(extend("format" = "https-document-url"))]
    pub client_metadata_url: Option<String>,
}

/// One sign-in for everyone, or one for each person who writes to an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented variants would not be a plain `enum` in the schema")]
pub enum Identity {
    Shared,
    PerRequester,
}

/// Tool names to offer or hide. `*` is the only wildcard.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolFilter {
    /// Offer only these. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1), inner(length(min = 1)))]
    pub include: Option<Vec<String>>,
    /// Then hide these.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1), inner(length(min = 1)))]
    pub exclude: Option<Vec<String>>,
}

/// How a server is handed to Codex.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Codex {
    /// The agents that get this server. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1), extend("items" = {"type": "string", "format": "agent-id"}))]
    pub agents: Option<Vec<String>>,
    /// When Codex asks before a call. Default: `auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_tools_approval_mode: Option<ApprovalMode>,
}

/// Ask by a tool's annotations (`auto`), always (`prompt`) or never (`approve`).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented variants would not be a plain `enum` in the schema")]
pub enum ApprovalMode {
    #[default]
    Auto,
    Prompt,
    Approve,
}
