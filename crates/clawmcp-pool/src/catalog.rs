//! What one server offers, read generously: an odd tool costs only itself.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use clawmcp_config::schema::Transport;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::error::shortened;
use crate::lists::Fetched;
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
}

/// One tool, as the server described it.
#[derive(Debug, Clone)]
pub struct Tool {
    name: String,
    json: Json,
    /// Who may call it, if it says.
    visibility: Option<Vec<Value>>,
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
        };
        catalog.add_pages(listed.pages, connection.mirrors_parameters());
        for note in catalog.warnings.iter_mut().chain(&mut catalog.left_out) {
            *note = shortened(&connection.server().redactor().apply(note), 300);
        }
        catalog
    }

    pub(crate) fn to_json(&self) -> Json {
        let rest = json!({"transport": self.transport, "greeting": self.greeting, "tools": [], "warnings": self.warnings, "leftOut": self.left_out});
        Json::of(&rest).with("tools", Json::array(self.tools().map(|tool| tool.json.clone())))
    }

    pub(crate) fn from_json(stored: &Json) -> Option<Self> {
        let [transport, greeting, tools, warnings, left_out] =
            stored.pick(["transport", "greeting", "tools", "warnings", "leftOut"]);
        let tools =
            tools?.items()?.into_iter().map(|json| Tool::new(json).map(|it| (it.name.clone(), it)));
        Some(Self {
            transport: transport?.parse().ok()?,
            greeting: greeting?.value().into(),
            tools: tools.collect::<Option<_>>()?,
            warnings: warnings?.parse().ok()?,
            left_out: left_out?.parse().ok()?,
        })
    }

    fn add_pages(&mut self, pages: Vec<Vec<Json>>, mirrors_parameters: bool) {
        let mut ambiguous = HashSet::new();
        for page in pages {
            let mut on_this_page = HashSet::new();
            for definition in page {
                let tool = match Tool::read(definition, mirrors_parameters) {
                    Ok(tool) => tool,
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
                self.tools.insert(name, tool);
            }
        }
        self.tools.retain(|name, tool| {
            let support = tool.json.get("execution").and_then(|it| it.get("taskSupport")?.text());
            let reason = match support.as_deref() {
                _ if ambiguous.contains(name) => "the server lists it twice",
                Some("required") => "it runs only as a task",
                _ => return true,
            };
            self.left_out.push(format!("`{name}` is left out: {reason}"));
            false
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
}

pub(crate) fn declares(greeting: &Value, capability: &str) -> bool {
    !matches!(greeting["capabilities"][capability], Value::Null | Value::Bool(false))
}

impl Tool {
    fn new(json: Json) -> Option<Self> {
        let [name, meta] = json.pick(["name", "_meta"]);
        let name = name?.text().filter(|name| !name.trim().is_empty())?;
        let visibility = meta.and_then(|meta| meta.get("ui")?.get("visibility")?.parse().ok());
        Some(Self { name, json, visibility, definition: OnceLock::new() })
    }

    fn read(json: Json, mirrors_parameters: bool) -> Result<Self, String> {
        let mut tool = Self::new(json).ok_or("a tool without a name is left out")?;
        let left_out = |reason: &str| format!("`{}` is left out: {reason}", tool.name);
        let definition: Value = tool.json.parse().map_err(|error| left_out(&error.to_string()))?;
        let (schema, object) = (&definition["inputSchema"], json!("object"));
        if mirrors_parameters {
            MirroredParameters::of(schema).map_err(left_out)?;
        }
        // Clients refuse a whole list over one schema that does not say `type: "object"`.
        if schema["type"] != object {
            let allows_object = schema["type"].as_array().is_some_and(|all| all.contains(&object));
            if !(schema.is_null()
                || (schema.is_object() && schema["type"].is_null())
                || allows_object)
            {
                return Err(left_out("its inputSchema does not describe an object"));
            }
            let schema = tool.json.get("inputSchema").unwrap_or(Json::EMPTY);
            tool.json = tool.json.with("inputSchema", schema.with("type", Json::of(&object)));
        }
        Ok(tool)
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

    /// False for a tool that only the server's App may call.
    pub fn is_for_model(&self) -> bool {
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
