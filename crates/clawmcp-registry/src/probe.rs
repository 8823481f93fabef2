//! Connects to servers to see what they offer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clawmcp_config::schema::{ApprovalMode, Transport};
use clawmcp_config::{Config, ConfigError, SavedServer, Server};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::{Catalog, ErrorKind, Member, Pool, PoolOptions, Tool, ToolSelector};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use crate::registry::find;
use crate::{Error, Level, by_name};

const SAFETY_HINTS: [&str; 4] =
    ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/// A look at some servers: [`Probe::run`], then [`Probe::finish`] whether or not that completed.
pub struct Probe {
    pool: Pool,
    broken: Vec<Diagnostic>,
    limit: Duration,
}

clawmcp_config::opaque_debug!(Probe);

/// What a probe found. As JSON it is the output of `probe --json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProbeReport {
    /// When the probe ended, in RFC 3339.
    generated_at: String,
    /// The servers that answered, sorted by name.
    #[doc(hidden)]
    pub servers: IndexMap<String, ProbedServer>,
    /// Every `server__tool` name that a model would be offered, sorted.
    pub tools: Vec<String>,
    /// Servers that failed, and faults that cost a server some of its tools.
    pub diagnostics: Vec<Diagnostic>,
}

/// One server that answered.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProbedServer {
    /// Its command line or URL, without credentials.
    pub launch: String,
    /// The transport that reached it.
    pub transport: Transport,
    /// How many of its own tools pass its filter.
    pub tools: usize,
    /// When Codex asks before calling it.
    codex_approval_mode: ApprovalMode,
    /// Why Codex will ask more often than its user may expect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approval_hint: Option<&'static str>,
    /// Its request timeout.
    pub request_timeout_ms: u64,
    /// Whether its entry allows concurrent calls.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub supports_parallel_tool_calls: bool,
    /// How many tools its filter hides, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filtered_tools: Option<usize>,
    /// Whether it has resources.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resources: bool,
    /// Whether it has prompts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prompts: bool,
    /// Which changes it announces, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<ListChanged>,
    /// Tools that cannot be offered, each with the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What all of [`Self::offered`] costs.
    pub context_cost: ContextCost,
    /// What each costs, by its `server__tool` name.
    tool_costs: IndexMap<String, ContextCost>,
    /// Its part of `server__tool` names.
    #[serde(skip)]
    prefix: String,
    /// What a model would be offered of it.
    #[serde(skip)]
    pub offered: Vec<ProbedTool>,
    /// Everything that it listed, before the filter.
    #[serde(skip)]
    pub catalog: Arc<Catalog>,
}

/// A tool that a model would be offered.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProbedTool {
    /// Its name on its server.
    pub name: String,
    /// The server's description of it.
    pub description: String,
    /// What it costs.
    pub context_cost: ContextCost,
    /// Its `server__tool` name.
    offered_name: String,
}

/// How much of a model's context tools take up, on every turn.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct ContextCost {
    /// Of their names, descriptions and input schemas, as compact JSON.
    pub bytes: usize,
    /// An estimate: one for four ASCII characters, and one for each other character.
    pub tokens: usize,
}

/// The lists whose changes a server announces.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ListChanged {
    /// Its tools.
    pub tools: bool,
    /// Its resources.
    pub resources: bool,
    /// Its prompts.
    pub prompts: bool,
}

/// One thing that went wrong with one server.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diagnostic {
    /// The server's name in the config.
    pub server_name: String,
    /// Its part of `server__tool` names.
    safe_server_name: String,
    /// Its command line or URL, without credentials.
    launch_summary: String,
    /// An error means that the server is missing from the report.
    pub level: Level,
    /// What happened.
    pub message: String,
    /// Whether the server wants credentials, or refused the ones it got.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_unauthorized: bool,
}

impl Probe {
    /// Of the named entry, or else of every enabled one.
    pub fn of_saved(config: &Config, name: Option<&str>) -> Result<Self, Error> {
        let selected = match name {
            Some(name) => std::slice::from_ref(find(config, name)?),
            None => config.servers(),
        };
        if let (Some(name), [saved]) = (name, selected)
            && !saved.is_enabled()
        {
            return Err(Error::Disabled(name.to_owned()));
        }
        let broken = selected
            .iter()
            .filter(|saved| saved.is_enabled() && saved.server().is_none())
            .map(|saved| Diagnostic {
                server_name: saved.name().to_owned(),
                safe_server_name: saved.name().to_owned(),
                launch_summary: String::new(),
                level: Level::Error,
                message: ConfigError::Invalid(saved.issues().to_vec()).to_string(),
                is_unauthorized: false,
            });
        let servers = selected.iter().filter_map(SavedServer::server).cloned();
        Ok(Self {
            broken: broken.collect(),
            ..Self::new(servers, crate::cache::probing(config, crate::pool_options(config)))
        })
    }

    /// Of servers that need not be saved.
    pub fn new(servers: impl IntoIterator<Item = Arc<Server>>, options: PoolOptions) -> Self {
        Self {
            pool: Pool::new(servers, options.short_lived().every_project()),
            broken: Vec::new(),
            limit: Duration::MAX,
        }
    }

    /// Gives up on the servers that have not answered after this long.
    pub(crate) fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// The names of the servers that [`Self::run`] connects to.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.pool.members().map(Member::name)
    }

    /// Connects to all servers at once. `finished` hears each name as it answers or fails.
    pub async fn run(&self, finished: impl Fn(&str)) -> ProbeReport {
        let listing = tokio::time::timeout(self.limit, self.pool.toolbox_with_progress(finished));
        let toolbox = match listing.await {
            Ok(toolbox) => toolbox,
            Err(_) => self.pool.toolbox_within(Duration::ZERO).await,
        };
        let mut offered: HashMap<&str, Vec<ProbedTool>> = HashMap::new();
        for tool in toolbox.tools() {
            let json = tool.json(tool.original_name());
            offered.entry(tool.server()).or_default().push(ProbedTool {
                name: tool.original_name().to_owned(),
                description: json.get("description").and_then(|it| it.text()).unwrap_or_default(),
                context_cost: ContextCost::of(tool.name(), &json),
                offered_name: tool.name().to_owned(),
            });
        }

        let mut servers = IndexMap::new();
        let mut diagnostics = self.broken.clone();
        for (member, (name, catalog)) in self.pool.members().zip(toolbox.servers()) {
            let (server, prefix) = (member.server(), member.prefix());
            let diagnostic = |level, message: String| Diagnostic {
                server_name: name.to_owned(),
                safe_server_name: prefix.to_owned(),
                launch_summary: server.summary().to_owned(),
                level,
                message,
                is_unauthorized: false,
            };
            diagnostics.extend(catalog.err().map(|error| Diagnostic {
                is_unauthorized: error.kind() == ErrorKind::Unauthorized,
                ..diagnostic(Level::Error, error.to_string())
            }));
            if let Some(catalog) = toolbox.catalog(name) {
                diagnostics.extend(
                    catalog
                        .warnings()
                        .iter()
                        .map(|warning| diagnostic(Level::Warning, warning.clone())),
                );
                servers.insert(
                    name.to_owned(),
                    ProbedServer::new(member, catalog, offered.remove(name).unwrap_or_default()),
                );
            }
        }
        servers.sort_by(|a, _, b, _| by_name(a, b));
        let mut tools: Vec<String> = toolbox.tools().map(|tool| tool.name().to_owned()).collect();
        tools.sort();
        ProbeReport {
            generated_at: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            servers,
            tools,
            diagnostics,
        }
    }

    /// Stops the servers and waits until their processes are gone.
    pub async fn finish(self) {
        self.pool.shutdown().await;
    }
}

impl ProbeReport {
    /// The servers that could not be probed.
    pub fn failures(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error)
    }
}

impl ContextCost {
    /// Clients keep the rest of a definition, such as icons and annotations, from the model.
    fn of(name: &str, definition: &Json) -> Self {
        let [description, schema] =
            definition.pick(["description", "inputSchema"]).map(|it| it.map(|it| it.value()));
        let description = description.unwrap_or_else(|| json!(""));
        let text =
            json!({"name": name, "description": description, "inputSchema": schema}).to_string();
        let ascii = text.bytes().filter(u8::is_ascii).count();
        Self { bytes: text.len(), tokens: ascii.div_ceil(4) + text.chars().count() - ascii }
    }
}

impl ProbedServer {
    /// What one tool of its catalog costs, or would if it were offered.
    pub fn cost_of(&self, tool: &Tool) -> ContextCost {
        ContextCost::of(&format!("{}__{}", self.prefix, tool.name()), tool.json())
    }

    fn new(member: &Member, catalog: &Arc<Catalog>, offered: Vec<ProbedTool>) -> Self {
        let (server, selector) = (member.server(), ToolSelector::of(member.server()));
        let (passing, filtered): (Vec<_>, Vec<_>) = catalog
            .tools()
            .filter(|tool| !tool.runs_only_as_task())
            .partition(|tool| selector.allows(tool.name()));
        let is_annotated = passing.iter().any(|tool| {
            let hints = tool.json().get("annotations").map(|it| it.value()).unwrap_or_default();
            SAFETY_HINTS.iter().any(|hint| hints[hint].is_boolean())
        });
        let mode =
            server.codex().and_then(|codex| codex.default_tools_approval_mode).unwrap_or_default();
        let [tools, resources, prompts] = ["tools", "resources", "prompts"]
            .map(|list| catalog.capabilities()[list]["listChanged"] == true);
        Self {
            launch: server.summary().to_owned(),
            transport: catalog.transport(),
            tools: passing.len(),
            codex_approval_mode: mode,
            approval_hint: (mode == ApprovalMode::Auto && !passing.is_empty() && !is_annotated)
                .then_some("no tool says whether it is safe, so Codex will ask before each call"),
            request_timeout_ms: crate::milliseconds(server.request_timeout()),
            supports_parallel_tool_calls: server.supports_parallel_tool_calls(),
            filtered_tools: Some(filtered.len()).filter(|hidden| *hidden > 0),
            resources: catalog.supports("resources"),
            prompts: catalog.supports("prompts"),
            list_changed: (tools || resources || prompts).then_some(ListChanged {
                tools,
                resources,
                prompts,
            }),
            left_out: catalog.left_out().to_vec(),
            context_cost: ContextCost {
                bytes: offered.iter().map(|tool| tool.context_cost.bytes).sum(),
                tokens: offered.iter().map(|tool| tool.context_cost.tokens).sum(),
            },
            tool_costs: offered
                .iter()
                .map(|it| (it.offered_name.clone(), it.context_cost))
                .collect(),
            prefix: member.prefix().to_owned(),
            offered,
            catalog: catalog.clone(),
        }
    }
}
