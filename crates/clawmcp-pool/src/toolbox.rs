//! The tools of all servers under one set of names, as a model sees them.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::names::Names;
use crate::rpc::{Json, Object, structured_result};
use crate::{Caller, Catalog, Error, List, Member, PoolOptions, Tool, decoded};

/// Every tool that passes its server's filter, and why any server is missing.
#[derive(Debug)]
pub struct Toolbox {
    tools: IndexMap<String, OfferedTool>,
    catalogs: IndexMap<String, Result<Arc<Catalog>, Error>>,
}

/// A tool under its `server__tool` name.
#[derive(Clone)]
pub struct OfferedTool {
    name: String,
    original_name: String,
    member: Member,
    catalog: Arc<Catalog>,
    generated: Option<Generated>,
}

/// Tools that let a model reach a server's resources and prompts.
#[derive(Debug, Clone, Copy)]
enum Generated {
    ResourcesList,
    ResourcesRead,
    PromptsList,
    PromptsGet,
}

const GENERATED: [(&str, &str, Generated); 4] = [
    ("resources", "resources_list", Generated::ResourcesList),
    ("resources", "resources_read", Generated::ResourcesRead),
    ("prompts", "prompts_list", Generated::PromptsList),
    ("prompts", "prompts_get", Generated::PromptsGet),
];

impl Member {
    /// Its own tools that pass its filter, with those that are only for Apps. Tools for the model
    /// are named first, so that they have the names that a toolbox gives them.
    pub fn own_tools(&self, catalog: &Arc<Catalog>) -> Vec<OfferedTool> {
        let mut names = Names::default();
        let all = own_tools(catalog, true).into_iter().chain(own_tools(catalog, false));
        all.filter_map(|name| self.offer(catalog, name, None, &mut names)).collect()
    }

    fn offer(
        &self,
        catalog: &Arc<Catalog>,
        original: &str,
        generated: Option<Generated>,
        names: &mut Names,
    ) -> Option<OfferedTool> {
        self.selector.allows(original).then(|| OfferedTool {
            name: names.tool(&self.prefix, original),
            original_name: original.to_owned(),
            member: self.clone(),
            catalog: catalog.clone(),
            generated,
        })
    }
}

/// In the order that decides who keeps a contested name: ignoring case, then lower case first.
fn own_tools(catalog: &Catalog, for_model: bool) -> Vec<&str> {
    let own = catalog.tools().filter(|tool| tool.is_for_model() == for_model);
    let mut names: Vec<&str> = own.map(Tool::name).collect();
    names.sort_by_cached_key(|name| (name.to_lowercase(), std::cmp::Reverse(*name)));
    names
}

impl Toolbox {
    pub(crate) fn new(
        servers: Vec<(&Member, Result<Arc<Catalog>, Error>)>,
        options: &PoolOptions,
        has_all: bool,
    ) -> Self {
        let mut names = Names::default();
        let mut tools = IndexMap::new();
        let mut offer = |server: &Member, catalog: &Arc<Catalog>, original: &str, generated| {
            let tool = server.offer(catalog, original, generated, &mut names);
            let tool =
                tool.filter(|tool| options.policy.as_ref().is_none_or(|allows| allows(tool)));
            tools.extend(tool.map(|tool| (tool.name.clone(), tool)));
        };
        let reachable = || {
            servers.iter().filter_map(|(server, catalog)| Some((*server, catalog.as_ref().ok()?)))
        };
        for (server, catalog) in reachable() {
            for name in own_tools(catalog, true) {
                offer(server, catalog, name, None);
            }
        }
        for (server, catalog) in reachable() {
            for (_, name, generated) in
                GENERATED.iter().filter(|(capability, ..)| catalog.supports(capability))
            {
                offer(server, catalog, name, Some(*generated));
            }
        }
        // Last, so that they change no other tool's name.
        for (server, catalog) in reachable().filter(|_| has_all) {
            for name in own_tools(catalog, false) {
                offer(server, catalog, name, None);
            }
        }
        let catalogs = servers
            .into_iter()
            .map(|(server, catalog)| (server.name().to_owned(), catalog))
            .collect();
        Self { tools, catalogs }
    }

    /// The tools, server by server.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &OfferedTool> {
        self.tools.values()
    }

    /// The tool of this `server__tool` name.
    pub fn tool(&self, name: &str) -> Option<&OfferedTool> {
        self.tools.get(name)
    }

    /// The catalog that one server's tools came from.
    #[doc(hidden)]
    pub fn catalog(&self, server: &str) -> Option<&Arc<Catalog>> {
        self.catalogs.get(server)?.as_ref().ok()
    }

    /// Each server's name with its catalog, or with the reason why it has none.
    pub fn servers(&self) -> impl Iterator<Item = (&str, Result<&Catalog, &Error>)> {
        self.catalogs.iter().map(|(name, catalog)| (name.as_str(), catalog.as_deref()))
    }
}

impl OfferedTool {
    /// Its `server__tool` name: at most 64 letters, digits, `_` and `-`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The server's name in the config.
    pub fn server(&self) -> &str {
        self.member.name()
    }

    /// Its name on its server.
    pub fn original_name(&self) -> &str {
        &self.original_name
    }

    /// Whether agents may call it beside other tools of its server. The pool itself never queues.
    pub fn supports_parallel_calls(&self) -> bool {
        self.member.server.supports_parallel_tool_calls()
    }

    /// Its server.
    #[doc(hidden)]
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// The server's own tool. `None` for a generated one.
    #[doc(hidden)]
    pub fn own(&self) -> Option<&Tool> {
        self.catalog.tool(&self.original_name).filter(|_| self.generated.is_none())
    }

    /// Its place in its server's own list.
    #[doc(hidden)]
    pub fn position(&self) -> Option<usize> {
        self.catalog.tools.get_index_of(&self.original_name)
    }

    /// False for a generated tool that is not known to have anything to give.
    #[doc(hidden)]
    pub fn is_worth_listing(&self) -> bool {
        let has = |list| self.member.known_items(list).is_some_and(|items| !items.is_empty());
        match self.generated {
            None => true,
            Some(Generated::ResourcesList) => has(List::Resources),
            Some(Generated::ResourcesRead) => has(List::Resources) || has(List::ResourceTemplates),
            Some(Generated::PromptsList | Generated::PromptsGet) => has(List::Prompts),
        }
    }

    /// Its entry for a `tools/list` result: the server's own, under the offered name.
    pub fn definition(&self) -> Value {
        self.json(&self.name).value()
    }

    /// [`Self::definition`] as the server wrote it, under any name.
    #[doc(hidden)]
    pub fn json(&self, name: &str) -> Json {
        let own = match self.generated {
            Some(generated) => Json::of(&generated.definition(self.server())),
            None => self.own().map_or(Json::EMPTY, |tool| tool.json().clone()),
        };
        if self.generated.is_none() && name == self.original_name {
            own
        } else {
            own.with("name", Json::of(name))
        }
    }

    /// Calls it and returns the server's `CallToolResult`. Dropping the future cancels the call.
    pub async fn call(
        &self,
        arguments: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        self.call_with(Map::from_iter([("arguments".to_owned(), arguments)]), caller).await
    }

    /// Like [`Self::call`], with all the parameters of `tools/call`, such as `_meta`. Any `name` is replaced.
    pub async fn call_with(
        &self,
        params: Map<String, Value>,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        decoded(&self.send(Json::of(&params).members(), caller).await?)
    }

    /// [`Self::call_with`], with nothing decoded.
    #[doc(hidden)]
    pub async fn send(
        &self,
        mut params: Object,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Json, Error> {
        if let Some(generated) = self.generated {
            self.member.consult_hook(&self.original_name, &params).await?;
            let arguments = params.get("arguments").map(Json::members).unwrap_or_default();
            return Box::pin(generated.call(&self.member, arguments, caller)).await;
        }
        params.insert("name", Json::of(&self.original_name));
        self.member.request("tools/call", params, caller).await
    }
}

impl fmt::Debug for OfferedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OfferedTool").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Generated {
    async fn call(
        self,
        member: &Member,
        arguments: Object,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Json, Error> {
        let listed = async |list: List| {
            member.start().await?;
            let items = Json::array(member.items(list).await?.iter().map(|item| item.json.clone()));
            Ok::<_, Error>(Json::object([(list.key(), &items)]))
        };
        Ok(structured_result(&match self {
            Self::ResourcesList => listed(List::Resources).await?,
            Self::PromptsList => listed(List::Prompts).await?,
            Self::ResourcesRead => member.request("resources/read", arguments, caller).await?,
            Self::PromptsGet => member.request("prompts/get", arguments, caller).await?,
        }))
    }

    fn definition(self, server: &str) -> Value {
        let text = json!({"type": "string"});
        let (description, properties, required) = match self {
            Self::ResourcesList => ("Lists the resources", json!({}), json!([])),
            Self::ResourcesRead => ("Reads one resource", json!({"uri": text}), json!(["uri"])),
            Self::PromptsList => ("Lists the prompts", json!({}), json!([])),
            Self::PromptsGet => (
                "Gets one prompt",
                json!({"name": text, "arguments": {"type": "object", "additionalProperties": text}}),
                json!(["name"]),
            ),
        };
        json!({
            "name": "",
            "description": format!("{description} of the MCP server {server}."),
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": true},
        })
    }
}
