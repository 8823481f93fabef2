//! An App's HTML, checked, with what its resource says about showing it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::Source;

const MIME_TYPE: &str = "text/html;profile=mcp-app";

pub(crate) struct Document {
    pub(crate) html: String,
    /// The resource's `_meta`.
    meta: Value,
}

impl Document {
    /// The error completes the sentence "This App cannot be shown: …".
    pub(crate) async fn fetch(source: &dyn Source, uri: &str) -> Result<Self, String> {
        if !uri.starts_with("ui://") {
            return Err(format!("its resource, {uri}, is not a ui:// URI"));
        }
        let item = source.document(uri).await;
        let item = item.map_err(|error| format!("{uri} could not be read: {}", error.message))?;
        Self::read(&item, source.trust().max_bytes())
    }

    fn read(item: &Value, max_bytes: usize) -> Result<Self, String> {
        if item["mimeType"] != MIME_TYPE {
            return Err(format!(
                "its type is {:.200}, not \"{MIME_TYPE}\"",
                item["mimeType"].to_string()
            ));
        }
        let html = match (item["text"].as_str(), item["blob"].as_str()) {
            (Some(text), _) => Some(text.to_owned()),
            (None, Some(blob)) => {
                BASE64_STANDARD.decode(blob).ok().and_then(|bytes| String::from_utf8(bytes).ok())
            }
            (None, None) => None,
        };
        let html = html.ok_or("it has neither text nor base64 of UTF-8 text")?;
        if html.len() > max_bytes {
            return Err(format!(
                "it has {} bytes, and the limit is {max_bytes}. If you trust the server, \
                 raise clawmcp.apps.maxBytes in its entry",
                html.len()
            ));
        }
        Ok(Self { html, meta: item["_meta"].clone() })
    }

    /// A member of `_meta.ui`, or of its `openai/ui` twin.
    pub(crate) fn setting(&self, key: &str) -> &Value {
        match &self.meta["ui"][key] {
            Value::Null => &self.meta["openai/ui"][key],
            standard => standard,
        }
    }

    pub(crate) fn declared_csp(&self) -> &Value {
        &self.meta["ui"]["csp"]
    }

    pub(crate) fn bytes(&self) -> usize {
        self.html.len() + self.meta.to_string().len()
    }
}

/// The URI of a tool's App.
pub fn resource_of(tool: &Value) -> Option<&str> {
    let meta = &tool["_meta"];
    meta["ui"]["resourceUri"].as_str().or(meta["ui/resourceUri"].as_str())
}

/// Whether a tool is meant for `model` or for `app`.
pub(crate) fn is_visible_to(tool: &Value, audience: &str) -> bool {
    clawmcp_pool::is_visible_to(tool["_meta"]["ui"]["visibility"].as_array(), audience)
}

pub(crate) fn title_of(tool: &Value) -> &str {
    let candidates = [&tool["title"], &tool["annotations"]["title"], &tool["name"]];
    candidates.into_iter().find_map(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn says_why_a_resource_cannot_render() {
        for (item, expected) in [
            (json!({"mimeType": MIME_TYPE, "text": "<p>1</p>"}), Ok("<p>1</p>")),
            (json!({"mimeType": MIME_TYPE, "blob": "PHA+"}), Ok("<p>")),
            (json!({"mimeType": "text/html", "text": ""}), Err("its type is \"text/html\"")),
            (json!({"mimeType": "text/html; profile=mcp-app", "text": ""}), Err("its type is")),
            (json!({"mimeType": MIME_TYPE, "blob": "/w=="}), Err("it has neither")),
            (json!({"mimeType": MIME_TYPE, "text": "<p>12</p>"}), Err("it has 9 bytes")),
        ] {
            match (Document::read(&item, 8), expected) {
                (Ok(document), Ok(html)) => assert_eq!(document.html, html),
                (Err(reason), Err(start)) => assert!(reason.starts_with(start), "{reason}"),
                _ => panic!("{item}"),
            }
        }
    }
}
