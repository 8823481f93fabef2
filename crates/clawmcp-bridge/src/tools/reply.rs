//! What a tool gives when it succeeds.

use std::fmt::{Display, Write};

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

/// A result. Many clients show the model only the text, so that carries the data too.
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) structured: Value,
    pub(super) media: Vec<ContentBlock>,
}

impl Reply {
    pub(super) fn new(headline: impl Into<String>, structured: Value) -> Self {
        Self { text: headline.into(), structured, media: Vec::new() }
    }

    /// Adds a line for each item. As JSON, a message's text cannot pass for another line.
    pub(super) fn lines(mut self, items: impl IntoIterator<Item = impl Display>) -> Self {
        for item in items {
            let _ = write!(self.text, "\n{item}");
        }
        self
    }

    /// Adds a field to both forms, if there is a value for it.
    pub(super) fn note(mut self, name: &str, value: Option<impl serde::Serialize>) -> Self {
        let Some(value) = value else { return self };
        self.structured[name] = json!(value);
        let line = format!("{name}: {}", self.structured[name]);
        self.lines([line])
    }
}

impl From<Reply> for CallToolResult {
    fn from(reply: Reply) -> Self {
        let mut result = Self::success(vec![ContentBlock::text(reply.text)]);
        result.content.extend(reply.media);
        result.structured_content = Some(reply.structured);
        result
    }
}
