//! What one server offers, read generously: an odd tool costs only itself.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use clawmcp_config::schema::Transport;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::error::shortened;
use crate::lists::Fetched;
use crate::mend::{Mended, ToolMender};
use crate::rpc::Json;
use crate::wire::MirroredParameters;

/// A server's capabilities and tools, before any filter.
#[derive(Debug, Clone, PartialEq)]
pub struct Catalog {
    transport: Transport,
    pub(crate) greeting: Arc<Value>,
    pub(crate) tools: IndexMap<String, Tool>,
    warnings: Vec<String>,
    left_out: Vec<String>,
    mended: Vec<String>,
}

/// One tool, as the server described it.
#[derive(Debug, Clone)]
pub struct Tool {
    name: String,
    json: Json,
    /// Who may call it, if it says.
    visibility: Option<Vec<Value>>,
    runs_only_as_task: bool,
    /// Parsed when it is first needed, since it takes ten times the room.
    definition: OnceLock<Value>,
}

impl Catalog {
    pub(crate) fn new(connection: &Connection, listed: Fetched) -> Self {
        let mut catalog = Self {
            transport: connection.transport(),
            greeting: connection.greeting().clone(),
            tools: IndexMap::new(),
            warnings: Vec::from_iter(listed.warning),
            left_out: Vec::new(),
            mended: Vec::new(),
        };
        catalog.add_pages(listed.pages, connection.mirrors_parameters());
        for notes in [&mut catalog.warnings, &mut catalog.left_out, &mut catalog.mended] {
            for note in notes {
                *note = shortened(&connection.server().redactor().apply(note), 300);
            }
        }
        catalog
    }

    /// As the result of `tools/list`.
    pub(crate) fn listed(&self) -> Json {
        Json::object([("tools", &Json::array(self.tools().map(|tool| tool.json.clone())))])
    }

    pub(crate) fn to_json(&self) -> Json {
        let rest = json!({"transport": self.transport, "greeting": self.greeting, "warnings": self.warnings, "leftOut": self.left_out, "mended": self.mended});
        let tools = |as_task| {
            let tools = self.tools().filter(|tool| tool.runs_only_as_task == as_task);
            Json::array(tools.map(|tool| tool.json.clone()))
        };
        // Apart, because version 0.1.0 offers whatever is in `tools`.
        Json::of(&rest).with("taskTools", tools(true)).with("tools", tools(false))
    }

    pub(crate) fn from_json(stored: &Json) -> Option<Self> {
        let [transport, greeting, tools, task_tools, warnings, left_out, mended] = stored.pick([
            "transport",
            "greeting",
            "tools",
            "taskTools",
            "warnings",
            "leftOut",
            "mended",
        ]);
        let mut catalog = Self {
            transport: transport?.parse().ok()?,
            greeting: greeting?.value().into(),
            tools: IndexMap::new(),
            warnings: warnings?.parse().ok()?,
            left_out: left_out?.parse().ok()?,
            mended: Vec::new(),
        };
        let tools = tools?.items()?;
        if let Some(mended) = mended {
            catalog.mended = mended.parse().ok()?;
            for json in tools.into_iter().chain(task_tools?.items()?) {
                let tool = Tool::new(json)?;
                catalog.tools.insert(tool.name.clone(), tool);
            }
        } else {
            // Version 0.1.0 stored tools unmended.
            catalog.add_pages(vec![tools], false);
            // No redactor is at hand, and these may quote the server.
            catalog.mended.clear();
        }
        Some(catalog)
    }

    fn add_pages(&mut self, pages: Vec<Vec<Json>>, mirrors_parameters: bool) {
        let (mut ambiguous, mut mender) = (HashSet::new(), ToolMender::default());
        let mut changes_by_tool = HashMap::new();
        for page in pages {
            let mut on_this_page = HashSet::new();
            for definition in page {
                let (tool, changes) = match Tool::read(definition, mirrors_parameters, &mut mender)
                {
                    Ok(read) => read,
                    Err(reason) => {
                        self.warnings.push(reason);
                        continue;
                    }
                };
                // A page that comes again is harmless. Two tools of one name cannot be told apart.
                let name = tool.name().to_owned();
                if !on_this_page.insert(name.clone())
                    || self.tools.get(&name).is_some_and(|known| *known != tool)
                {
                    ambiguous.insert(name.clone());
                }
                if !changes.is_empty() {
                    changes_by_tool.insert(name.clone(), changes.join("; "));
                }
                self.tools.insert(name, tool);
            }
        }
        self.tools.retain(|name, tool| {
            if ambiguous.contains(name) {
                self.left_out.push(format!("`{name}` is left out: the server lists it twice"));
                return false;
            }
            if tool.runs_only_as_task {
                self.left_out.push(format!("`{name}` is left out: it runs only as a task"));
            }
            let changes = changes_by_tool.get(name);
            self.mended.extend(changes.map(|changes| format!("`{name}` is mended: {changes}")));
            true
        });
    }

    /// The transport that reached the server, which its entry may leave unstated.
    #[doc(hidden)]
    pub fn transport(&self) -> Transport {
        self.transport
    }

    /// The server's `capabilities`.
    pub fn capabilities(&self) -> &Value {
        &self.greeting["capabilities"]
    }

    /// What the server wants a model to know about using it.
    pub fn instructions(&self) -> Option<&str> {
        self.greeting["instructions"].as_str()
    }

    /// The server's `serverInfo`, with its `name` and `version`. Null if it gave none.
    pub fn server_info(&self) -> &Value {
        self.greeting
            .get("serverInfo")
            .unwrap_or(&self.greeting["_meta"][crate::rpc::meta::SERVER_INFO])
    }

    /// Whether it declares a capability such as `resources`.
    pub fn supports(&self, capability: &str) -> bool {
        declares(&self.greeting, capability)
    }

    /// Its tools, in its own order.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.tools.values()
    }

    /// The tool of this original name.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name)
    }

    /// Faults of the server that cost a tool or cut the list short.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Well-formed tools that cannot be offered, each with the reason.
    #[doc(hidden)]
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// Tools that were changed so that clients accept them, each with what was done.
    #[doc(hidden)]
    pub fn mended(&self) -> &[String] {
        &self.mended
    }
}

pub(crate) fn declares(greeting: &Value, capability: &str) -> bool {
    !matches!(greeting["capabilities"][capability], Value::Null | Value::Bool(false))
}

impl Tool {
    fn new(json: Json) -> Option<Self> {
        let [name, meta, execution] = json.pick(["name", "_meta", "execution"]);
        let name = name?.text().filter(|name| !name.trim().is_empty())?;
        let visibility = meta.and_then(|meta| meta.get("ui")?.get("visibility")?.parse().ok());
        let task_support = execution.and_then(|execution| execution.get("taskSupport")?.text());
        let runs_only_as_task = task_support.as_deref() == Some("required");
        Some(Self { name, json, visibility, runs_only_as_task, definition: OnceLock::new() })
    }

    /// The tool as clients accept it, and what that took.
    fn read(
        json: Json,
        mirrors_parameters: bool,
        mender: &mut ToolMender,
    ) -> Result<(Self, Vec<String>), String> {
        let tool = Self::new(json).ok_or("a tool without a name is left out")?;
        let left_out = |reason: &str| format!("`{}` is left out: {reason}", tool.name);
        let Mended { json, changes } = mender.mend(&tool.json).map_err(left_out)?;
        let definition: Value = json.parse().map_err(|error| left_out(&error.to_string()))?;
        if mirrors_parameters {
            MirroredParameters::of(&definition["inputSchema"]).map_err(left_out)?;
        }
        Ok((Self { json, ..tool }, changes))
    }

    /// Its name on its server.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its whole entry in `tools/list`.
    pub fn definition(&self) -> &Value {
        self.definition.get_or_init(|| self.json.value())
    }

    /// [`Self::definition`] as the server wrote it.
    #[doc(hidden)]
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// False for a tool that only the server's App may call, or that runs only as a task.
    pub fn is_for_model(&self) -> bool {
        self.is_visible_to_model() && !self.runs_only_as_task
    }

    /// Whether the server refuses a call of it that does not ask for a task.
    #[doc(hidden)]
    pub fn runs_only_as_task(&self) -> bool {
        self.runs_only_as_task
    }

    /// False for a tool that only the server's App may call.
    #[doc(hidden)]
    pub fn is_visible_to_model(&self) -> bool {
        is_visible_to(self.visibility.as_ref(), "model")
    }

    /// False for a tool that the server's App may not call.
    #[doc(hidden)]
    pub fn is_for_app(&self) -> bool {
        is_visible_to(self.visibility.as_ref(), "app")
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        // A server may write the same members in another order.
        self.json == other.json || self.json.value() == other.json.value()
    }
}

/// Whether a tool with this `_meta.ui.visibility` is for `model` or for `app`.
pub fn is_visible_to(visibility: Option<&Vec<Value>>, audience: &str) -> bool {
    visibility.is_none_or(|audiences| audiences.iter().any(|listed| listed == audience))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_cache_is_mended_and_a_newer_one_keeps_task_tools_from_older_versions() {
        let odd = json!({"name": "odd", "inputSchema": {"type": "object", "required": null}});
        let task = json!({"name": "task", "execution": {"taskSupport": "required"}});
        let stored = json!({"transport": "stdio", "greeting": {}, "tools": [odd, task], "warnings": [], "leftOut": []});
        let catalog = Catalog::from_json(&Json::of(&stored)).unwrap();
        let stored = catalog.to_json();
        assert_eq!(
            stored.value()["tools"],
            json!([{"name": "odd", "inputSchema": {"type": "object"}}])
        );
        assert_eq!(Catalog::from_json(&stored), Some(catalog));
    }
}
