//! The tools of all servers under one set of names, as a model sees them.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::names::Names;
use crate::slot::Slot;
use crate::{Caller, Catalog, Error, List, PoolOptions};

/// Every tool that passes its server's filter, and why any server is missing.
pub struct Toolbox {
    tools: IndexMap<String, OfferedTool>,
    catalogs: IndexMap<String, Result<Arc<Catalog>, Error>>,
}

/// A tool under its `server__tool` name.
#[derive(Clone)]
pub struct OfferedTool {
    name: String,
    original_name: String,
    slot: Arc<Slot>,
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

pub(crate) struct Listed {
    pub(crate) prefix: String,
    pub(crate) slot: Arc<Slot>,
    pub(crate) catalog: Result<Arc<Catalog>, Error>,
}

impl Listed {
    /// Tools for the model are named first, so that they have the names that a toolbox gives them.
    pub(crate) fn app_tools(
        &self,
        catalog: &Arc<Catalog>,
        options: &PoolOptions,
    ) -> Vec<OfferedTool> {
        let mut names = Names::default();
        let all = own_tools(catalog, true).into_iter().chain(own_tools(catalog, false));
        all.filter_map(|name| self.offer(catalog, name, None, &mut names, options)).collect()
    }

    fn offer(
        &self,
        catalog: &Arc<Catalog>,
        original: &str,
        generated: Option<Generated>,
        names: &mut Names,
        options: &PoolOptions,
    ) -> Option<OfferedTool> {
        let tool = self.slot.selector.allows(original).then(|| OfferedTool {
            name: names.tool(&self.prefix, original),
            original_name: original.to_owned(),
            slot: self.slot.clone(),
            catalog: catalog.clone(),
            generated,
        });
        tool.filter(|tool| options.policy.as_ref().is_none_or(|allows| allows(tool)))
    }
}

/// In the order that decides who keeps a contested name: ignoring case, then lower case first.
fn own_tools(catalog: &Catalog, for_model: bool) -> Vec<&str> {
    let own = catalog.tools().filter(|tool| tool.is_for_model() == for_model);
    let mut names: Vec<&str> = own.map(crate::Tool::name).collect();
    names.sort_by_cached_key(|name| (name.to_lowercase(), std::cmp::Reverse(*name)));
    names
}

impl Toolbox {
    pub(crate) fn new(servers: Vec<Listed>, options: &PoolOptions) -> Self {
        let mut names = Names::default();
        let mut tools = IndexMap::new();
        let mut offer = |server: &Listed, catalog: &Arc<Catalog>, original: &str, generated| {
            let tool = server.offer(catalog, original, generated, &mut names, options);
            tools.extend(tool.map(|tool| (tool.name.clone(), tool)));
        };
        let reachable =
            || servers.iter().filter_map(|server| Some((server, server.catalog.as_ref().ok()?)));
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
        let catalogs = servers
            .into_iter()
            .map(|server| (server.slot.server.name().to_owned(), server.catalog))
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
        self.slot.server.name()
    }

    /// Its name on its server.
    pub fn original_name(&self) -> &str {
        &self.original_name
    }

    /// Whether agents may call it beside other tools of its server. The pool itself never queues.
    pub fn supports_parallel_calls(&self) -> bool {
        self.slot.server.supports_parallel_tool_calls()
    }

    /// The `description` of its [`Self::definition`], without a copy of the rest.
    #[doc(hidden)]
    pub fn description(&self) -> String {
        self.own_definition()["description"].as_str().unwrap_or_default().to_owned()
    }

    /// Its entry for a `tools/list` result: the server's own, under the offered name.
    pub fn definition(&self) -> Value {
        let mut definition = self.own_definition().into_owned();
        definition["name"] = self.name.as_str().into();
        definition
    }

    fn own_definition(&self) -> Cow<'_, Value> {
        match self.generated {
            Some(generated) => Cow::Owned(generated.definition(self.server())),
            None => (self.catalog.tool(&self.original_name))
                .map_or_else(Cow::default, |tool| Cow::Borrowed(tool.definition())),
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
        mut params: Map<String, Value>,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        if let Some(generated) = self.generated {
            let arguments = params.shift_remove("arguments").unwrap_or_else(|| json!({}));
            return Box::pin(generated.call(&self.slot, arguments, caller)).await;
        }
        params.insert("name".to_owned(), self.original_name.as_str().into());
        self.slot.request("tools/call", params.into(), caller).await
    }
}

impl Generated {
    async fn call(
        self,
        slot: &Slot,
        arguments: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let found = match self {
            Self::ResourcesList => {
                json!({"resources": slot.fetch_list(List::Resources).await?})
            }
            Self::PromptsList => json!({"prompts": slot.fetch_list(List::Prompts).await?}),
            Self::ResourcesRead => slot.request("resources/read", arguments, caller).await?,
            Self::PromptsGet => slot.request("prompts/get", arguments, caller).await?,
        };
        Ok(
            json!({"content": [{"type": "text", "text": found.to_string()}], "structuredContent": found}),
        )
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
