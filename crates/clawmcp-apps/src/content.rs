//! The text, blocks and resources that an App hands over.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{Outcome, invalid, refusal, text};

const MAX_BLOCKS: usize = 64;
const MAX_TITLE_CHARS: usize = 80;

/// The content blocks of a list, or the one block, if all are of a kind that a turn can carry.
pub(crate) fn blocks(content: &Value) -> Outcome<Vec<Value>> {
    let blocks = match content {
        Value::Null => &[],
        Value::Array(blocks) => blocks.as_slice(),
        block => std::slice::from_ref(block),
    };
    if blocks.len() > MAX_BLOCKS {
        return Err(refusal(format!("content may have {MAX_BLOCKS} blocks")));
    }
    let is_carried = |block: &Value| match block["type"].as_str() {
        Some("text") => block["text"].is_string(),
        Some("image") => block["data"].is_string() && block["mimeType"].is_string(),
        Some("resource") => ["text", "blob"].iter().any(|key| block["resource"][key].is_string()),
        Some("resource_link") => block["uri"].is_string(),
        _ => false,
    };
    if blocks.iter().all(is_carried) {
        Ok(blocks.to_vec())
    } else {
        Err(invalid("content may be text, an image, a resource or a resource link"))
    }
}

/// Only what the block is, and nothing about how it is shown.
pub(crate) fn without_presentation(block: &Value) -> Value {
    let kept = ["type", "text", "data", "blob", "mimeType", "uri", "name"];
    let members = kept.into_iter().filter_map(|key| Some((key, block[key].as_str()?.into())));
    let resource =
        block.get("resource").map(|resource| ("resource", without_presentation(resource)));
    members.chain(resource).collect()
}

/// A resource's `text`, or else its `blob`.
pub(crate) fn bytes_of(resource: &Value) -> Outcome<Vec<u8>> {
    match resource["text"].as_str() {
        Some(text) => Ok(text.as_bytes().to_vec()),
        None => BASE64_STANDARD
            .decode(text(resource, "blob")?)
            .map_err(|_| invalid("`blob` is not base64")),
    }
}

/// The title under which its App shows a block.
pub(crate) fn title_of_block(block: &Value) -> Option<String> {
    let title = block["_meta"]["openai/title"].as_str().or(block["title"].as_str())?.trim();
    (!title.is_empty()).then(|| format!("{title:.MAX_TITLE_CHARS$}"))
}

pub(crate) fn may_be_command(text: &str) -> bool {
    text.trim_start().starts_with(['/', '!'])
}

/// `/status` is one, and `/tmp/log` or `/notes.md` is a path.
pub(crate) fn is_users_command(text: &str) -> bool {
    let word = text.trim_start().split(|c: char| c.is_whitespace() || c == ':').next();
    word.is_some_and(|word| match word.strip_prefix('/') {
        Some(name) => !name.is_empty() && !name.contains(['/', '.']),
        None => word.starts_with('!'),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn presentation_is_stripped_at_every_level() {
        let block = json!({
            "type": "resource",
            "annotations": {"audience": ["assistant"]},
            "_meta": {"openai/title": "Shown"},
            "resource": {"uri": "a://b", "text": "body", "_meta": {"openai/thumbnail": {}}},
        });
        assert_eq!(
            without_presentation(&block),
            json!({"type": "resource", "resource": {"text": "body", "uri": "a://b"}})
        );
    }

    #[test]
    fn a_path_is_no_command() {
        for (text, expected) in [
            ("/status", true),
            (" /model a/b.c", true),
            ("/model:a/b", true),
            ("!ls", true),
            ("/tmp/log is empty", false),
            ("/notes.md", false),
            ("/ and more", false),
            ("see /status", false),
        ] {
            assert_eq!(is_users_command(text), expected, "{text}");
        }
    }

    #[test]
    fn audio_and_malformed_blocks_are_refused() {
        assert_eq!(blocks(&json!({"type": "text", "text": "bare"})).unwrap().len(), 1);
        for block in [json!({"type": "audio", "data": ""}), json!({"type": "text"}), json!("text")]
        {
            assert!(blocks(&json!([block])).is_err(), "{block}");
        }
    }
}
