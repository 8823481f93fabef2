//! What one server offers, read generously: an odd tool costs only itself.

use std::collections::HashSet;

use clawmcp_config::schema::Transport;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::error::shortened;
use crate::wire::MirroredParameters;
use crate::{Error, ErrorKind, RpcError};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 20_000;
const MAX_LIST_BYTES: usize = 64 * 1024 * 1024;

/// A server's capabilities and tools, before any filter.
#[derive(Debug, Clone, PartialEq)]
pub struct Catalog {
    transport: Transport,
    greeting: Value,
    tools: IndexMap<String, Tool>,
    warnings: Vec<String>,
    left_out: Vec<String>,
}

/// One tool, as the server described it.
#[derive(Debug, Clone, PartialEq)]
pub struct Tool(Value);

impl Catalog {
    pub(crate) async fn fetch(connection: &Connection) -> Result<Self, Error> {
        let mut catalog = Self {
            transport: connection.transport(),
            greeting: connection.greeting().clone(),
            tools: IndexMap::new(),
            warnings: Vec::new(),
            left_out: Vec::new(),
        };
        // Some servers declare nothing and have tools all the same.
        let declared = catalog.supports("tools");
        if !declared && (catalog.supports("resources") || catalog.supports("prompts")) {
            return Ok(catalog);
        }
        let listing = match list_all(connection, "tools/list", "tools").await {
            Err(error)
                if error
                    .rpc()
                    .is_some_and(|rpc| !declared || rpc.code == RpcError::METHOD_NOT_FOUND) =>
            {
                return Ok(catalog);
            }
            listing => listing.map_err(|error| {
                error.reworded(|cause| format!("could not list its tools: {cause}"))
            })?,
        };
        catalog.warnings.extend(listing.warning);
        catalog.add_pages(listing.pages, connection.mirrors_parameters());
        for note in catalog.warnings.iter_mut().chain(&mut catalog.left_out) {
            *note = shortened(&connection.server().redactor().apply(note), 300);
        }
        Ok(catalog)
    }

    pub(crate) fn to_json(&self) -> Value {
        let tools: Vec<&Value> = self.tools().map(Tool::definition).collect();
        json!({"transport": self.transport, "greeting": self.greeting, "tools": tools, "warnings": self.warnings, "leftOut": self.left_out})
    }

    pub(crate) fn from_json(mut stored: Value) -> Option<Self> {
        let mut take = |key: &str| Some(stored.get_mut(key)?.take());
        let Value::Array(tools) = take("tools")? else { return None };
        let tools = tools.into_iter().map(|definition| {
            Tool::read(definition, false).ok().map(|tool| (tool.name().to_owned(), tool))
        });
        Some(Self {
            transport: serde_json::from_value(take("transport")?).ok()?,
            greeting: take("greeting")?,
            tools: tools.collect::<Option<_>>()?,
            warnings: serde_json::from_value(take("warnings")?).ok()?,
            left_out: serde_json::from_value(take("leftOut")?).ok()?,
        })
    }

    fn add_pages(&mut self, pages: Vec<Vec<Value>>, mirrors_parameters: bool) {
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
            let reason = match &tool.0["execution"]["taskSupport"] {
                _ if ambiguous.contains(name) => "the server lists it twice",
                support if support == "required" => "it runs only as a task",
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
        !matches!(self.capabilities()[capability], Value::Null | Value::Bool(false))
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

impl Tool {
    fn read(mut definition: Value, mirrors_parameters: bool) -> Result<Self, String> {
        let Some(name) =
            definition["name"].as_str().filter(|name| !name.trim().is_empty()).map(str::to_owned)
        else {
            return Err("a tool without a name is left out".to_owned());
        };
        let schema = &mut definition["inputSchema"];
        // Clients refuse a whole list over one schema that does not say `type: "object"`.
        let allows_object =
            schema["type"].as_array().is_some_and(|types| types.contains(&json!("object")));
        if schema.is_null() || (schema.is_object() && schema["type"].is_null()) || allows_object {
            schema["type"] = json!("object");
        }
        if schema["type"] != "object" {
            return Err(format!(
                "`{name}` is left out: its inputSchema does not describe an object"
            ));
        }
        if mirrors_parameters {
            MirroredParameters::of(schema)
                .map_err(|reason| format!("`{name}` is left out: {reason}"))?;
        }
        Ok(Self(definition))
    }

    /// Its name on its server.
    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// Its whole entry in `tools/list`.
    pub fn definition(&self) -> &Value {
        &self.0
    }

    /// False for a tool that only the server's App may call.
    pub fn is_for_model(&self) -> bool {
        self.0["_meta"]["ui"]["visibility"]
            .as_array()
            .is_none_or(|audiences| audiences.iter().any(|audience| audience == "model"))
    }
}

/// The pages of a list, and why it was cut short if it was.
pub(crate) struct Listing {
    pub(crate) pages: Vec<Vec<Value>>,
    pub(crate) warning: Option<String>,
}

/// Follows `nextCursor` through the results of `method`, whose items are under `key`.
pub(crate) async fn list_all(
    connection: &Connection,
    method: &str,
    key: &str,
) -> Result<Listing, Error> {
    let mut listing = Listing { pages: Vec::new(), warning: None };
    let mut cursors = HashSet::new();
    let mut params = json!({});
    let (mut items, mut bytes) = (0, 0);
    loop {
        let mut result = match connection.request(method, params.clone(), None).await {
            // Some servers end a list with an empty cursor, and then refuse it.
            Err(error) if params["cursor"] == "" && error.kind() == ErrorKind::Rpc => {
                return Ok(listing);
            }
            result => result?,
        };
        bytes += result.to_string().len();
        let page = match result.get_mut(key).map(Value::take) {
            Some(Value::Array(page)) => page,
            None | Some(Value::Null) if result.is_object() => Vec::new(),
            _ => {
                return Err(Error::new(
                    ErrorKind::Protocol,
                    format!("its answer to {method} holds no list"),
                ));
            }
        };
        items += page.len();
        listing.pages.push(page);
        if items > MAX_ITEMS || listing.pages.len() > MAX_PAGES || bytes > MAX_LIST_BYTES {
            let message = format!(
                "the list exceeds the limit of {MAX_ITEMS} {key}, {MAX_PAGES} pages or {} MiB",
                MAX_LIST_BYTES >> 20
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        match &result["nextCursor"] {
            Value::Null => return Ok(listing),
            cursor if cursors.insert(cursor.to_string()) => params = json!({"cursor": cursor}),
            _ => {
                listing.warning =
                    Some(format!("{method} repeats a page cursor, so the list ends there"));
                return Ok(listing);
            }
        }
    }
}
