//! The headers by which gateways route a request without reading it, from protocol 2026-07-28 on.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::HeaderName;
use serde_json::Value;

use crate::rpc::{self, Json, Object, meta};

const ANNOTATION: &str = "x-mcp-header";
const MAX_TRACE_BYTES: usize = 1024;

/// A name and a value.
pub type Header = (String, String);

/// The version, the method and the subject of a request that stands alone. Any other has none.
pub(crate) fn routing_headers(method: &str, params: &Object) -> Vec<Header> {
    let version = params.get("_meta").and_then(|meta| meta.get(meta::PROTOCOL_VERSION)?.text());
    let Some(version) = version else { return Vec::new() };
    let subject = rpc::subject(method, params).map(|subject| ("Mcp-Name", encode(&subject)));
    let headers = [("MCP-Protocol-Version", version), ("Mcp-Method", method.to_owned())];
    headers.into_iter().chain(subject).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The trace context in a request's `_meta`, for servers that look for it in the headers.
pub(crate) fn trace_headers(params: &Object) -> Vec<Header> {
    let stated = params.get("_meta").map(|it| it.pick(meta::TRACE)).unwrap_or_default();
    let header = |(name, value): (&str, Option<Json>)| {
        let value = value?.text().filter(|it| it.len() <= MAX_TRACE_BYTES && encode(it) == *it)?;
        Some((name.to_owned(), value))
    };
    meta::TRACE.into_iter().zip(stated).filter_map(header).collect()
}

/// The arguments of a tool that its schema wants repeated as headers.
pub struct MirroredParameters(Vec<(Vec<String>, String)>);

impl MirroredParameters {
    /// Fails with the reason why the specification forbids offering the tool.
    pub fn of(input_schema: &Value) -> Result<Self, &'static str> {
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

    /// The headers for a call with these arguments.
    pub fn headers(&self, arguments: &Json) -> Vec<Header> {
        let header = |(path, name): &(Vec<String>, String)| {
            let value = path.iter().try_fold(arguments.clone(), |value, key| value.get(key))?;
            let is_plain = !matches!(value.bytes().first(), Some(b'{' | b'['));
            let text = value.text().or_else(|| is_plain.then(|| value.to_string()))?;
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

/// The text that one of these headers stands for.
pub fn decode_header(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

fn encode(text: &str) -> String {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if looks_encoded || text.trim() != text || !text.chars().all(|c| matches!(c, ' '..='~')) {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    } else {
        text.to_owned()
    }
}
