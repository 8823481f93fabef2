//! The headers by which gateways route a request without reading it, from protocol 2026-07-28 on.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::HeaderName;
use serde_json::Value;

const ANNOTATION: &str = "x-mcp-header";

/// `Mcp-Method`, and `Mcp-Name` for a request that has a subject.
pub(super) fn standard(message: &Value) -> Vec<(String, String)> {
    let Some(method) = message["method"].as_str() else { return Vec::new() };
    let subject = match method {
        "tools/call" | "prompts/get" => message["params"]["name"].as_str(),
        "resources/read" => message["params"]["uri"].as_str(),
        _ => None,
    };
    let name = subject.map(|subject| ("Mcp-Name".to_owned(), encode(subject)));
    [("Mcp-Method".to_owned(), method.to_owned())].into_iter().chain(name).collect()
}

/// The arguments of a tool that its schema wants repeated as headers.
pub(crate) struct MirroredParameters(Vec<(Vec<String>, String)>);

impl MirroredParameters {
    /// Fails with the reason why the specification forbids offering the tool.
    pub(crate) fn of(input_schema: &Value) -> Result<Self, &'static str> {
        let mut found = Vec::new();
        collect(input_schema, Some(&[]), &mut found)?;
        let distinct: HashSet<String> =
            found.iter().map(|(_, header)| header.to_ascii_lowercase()).collect();
        if distinct.len() == found.len() {
            Ok(Self(found))
        } else {
            Err("two of its parameters have the same x-mcp-header")
        }
    }

    pub(crate) fn headers(&self, arguments: &Value) -> Vec<(String, String)> {
        let header = |(path, name): &(Vec<String>, String)| {
            let text = match path.iter().try_fold(arguments, |value, key| value.get(key))? {
                Value::String(text) => text.clone(),
                plain @ (Value::Number(_) | Value::Bool(_)) => plain.to_string(),
                _ => return None,
            };
            Some((format!("Mcp-Param-{name}"), encode(&text)))
        };
        self.0.iter().filter_map(header).collect()
    }
}

/// `path` is `None` once `schema` was reached by anything but `properties`.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<(Vec<String>, String)>,
) -> Result<(), &'static str> {
    for item in schema.as_array().into_iter().flatten() {
        collect(item, None, found)?;
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            ANNOTATION => {
                let path = path
                    .filter(|path| !path.is_empty())
                    .ok_or("an x-mcp-header is not on a plain property")?;
                let name = value
                    .as_str()
                    .filter(|name| HeaderName::try_from(*name).is_ok())
                    .ok_or("an x-mcp-header is not a header name")?;
                if !matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean")) {
                    return Err("an x-mcp-header is not on a string, integer or boolean");
                }
                found.push((path.to_vec(), name.to_owned()));
            }
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, member) in value.as_object().into_iter().flatten() {
                    let below = path
                        .filter(|_| keyword == "properties")
                        .map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(member, below.as_deref(), found)?;
                }
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn encode(text: &str) -> String {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if looks_encoded || text.trim() != text || !text.chars().all(|c| matches!(c, ' '..='~')) {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    } else {
        text.to_owned()
    }
}
