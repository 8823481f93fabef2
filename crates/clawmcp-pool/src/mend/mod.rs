//! Makes what servers list fit for strict clients. The official TypeScript client refuses a whole
//! list over one odd item, and behind a hub that list is every server's.
//!
//! What is sound keeps its bytes, and so do the sound parts of what is mended.

mod compilable;
mod shape;

use std::collections::HashMap;

use serde_json::{Value, json};
use url::Url;

use self::shape::{PROMPT, RESOURCE, SCHEMA, TOOL};
use crate::List;
use crate::rpc::Json;

/// Mends the tools of one server.
#[derive(Default)]
pub(crate) struct ToolMender {
    /// A client keeps one output schema for each `$id`.
    schemas_by_id: HashMap<String, Json>,
}

/// A tool that clients accept.
pub(crate) struct Mended {
    pub(crate) json: Json,
    /// What was done to it, if anything.
    pub(crate) changes: Vec<String>,
}

impl ToolMender {
    /// Fails with the reason why the tool has to be left out.
    pub(crate) fn mend(&mut self, tool: &Json) -> Result<Mended, &'static str> {
        let (mut members, mut changes) = (tool.members(), Vec::new());
        shape::mend_members(&mut members, TOOL, "", &mut changes);
        let input = input_schema(members.get("inputSchema"), &mut changes)?;
        members.insert("inputSchema", input);
        if let Some(schema) = members.get("outputSchema") {
            let before = changes.len();
            match self.output_schema(schema.clone(), &mut changes) {
                Ok(schema) => members.insert("outputSchema", schema),
                Err(reason) => {
                    members.remove("outputSchema");
                    changes.truncate(before);
                    changes.push(format!("its outputSchema is dropped, because {reason}"));
                }
            }
        }
        let json = if changes.is_empty() { tool.clone() } else { members.to_json() };
        Ok(Mended { json, changes })
    }

    fn output_schema(
        &mut self,
        mut schema: Json,
        changes: &mut Vec<String>,
    ) -> Result<Json, String> {
        let [kind, id] = schema.pick(["type", "$id"]);
        if kind.and_then(|kind| kind.text()).as_deref() == Some("object") {
            schema = SCHEMA
                .mend(&schema, "outputSchema", changes)
                .ok_or("its `properties` or `required` is malformed")?;
        }
        let is_its_own = |id: String| {
            let id = id.strip_suffix('#').unwrap_or(&id).to_owned();
            is_global(&id) && *self.schemas_by_id.entry(id).or_insert(schema.clone()) == schema
        };
        if id.is_some_and(|id| !id.text().is_some_and(is_its_own)) {
            let mut members = schema.members();
            members.remove("$id");
            schema = members.to_json();
            changes.push("outputSchema.$id is dropped, because it can clash".to_owned());
        }
        compilable::check(&schema.value())?;
        Ok(schema)
    }
}

/// Whether an `$id` is one that no unrelated server would choose too, as it might `Result`.
fn is_global(id: &str) -> bool {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:/".contains(&byte));
    is_plain
        && Url::parse(id).is_ok_and(|url| match url.scheme() {
            "http" | "https" => url.as_str() == id && url.host_str() != Some("json-schema.org"),
            "urn" => url.path().split_once(':').is_some_and(|(namespace, name)| {
                (1..=32).contains(&namespace.len())
                    && namespace.bytes().all(|byte| byte.is_ascii_alphanumeric())
                    && !name.is_empty()
            }),
            _ => false,
        })
}

fn input_schema(schema: Option<&Json>, changes: &mut Vec<String>) -> Result<Json, &'static str> {
    let (mut schema, object) = (schema.cloned().unwrap_or(Json::EMPTY), json!("object"));
    let kind = schema.get("type").map_or(Value::Null, |kind| kind.value());
    if kind != object {
        let allows_object = kind.as_array().is_some_and(|all| all.contains(&object));
        if !(allows_object || (schema.is_object() && kind.is_null())) {
            return Err("its inputSchema does not describe an object");
        }
        schema = schema.with("type", Json::of(&object));
        changes.push("inputSchema.type is set to \"object\"".to_owned());
    }
    SCHEMA
        .mend(&schema, "inputSchema", changes)
        .ok_or("`properties` or `required` in its inputSchema is malformed")
}

/// A prompt, a resource or a template, whose name, URI or template is `key`.
pub(crate) fn item(list: List, key: &str, json: Json) -> Json {
    let (mut members, mut changes) = (json.members(), Vec::new());
    let fields = if list == List::Prompts { PROMPT } else { RESOURCE };
    shape::mend_members(&mut members, fields, "", &mut changes);
    if !key.is_empty() && members.text("name").is_none() {
        members.insert("name", Json::of(key));
    } else if changes.is_empty() {
        return json;
    }
    members.to_json()
}
