//! A scriptable MCP server, over stdio, streamable HTTP and legacy SSE.
//!
//! [`entry`] is a config entry for a server whose tools echo. For anything more, write a
//! [`Script`] and run it as a [`StdioMock`] or an [`HttpMock`].

mod deed;
mod engine;
mod gate;
mod http;
pub mod mirror;
pub mod modern;
mod script;
mod stdio;

use std::collections::BTreeMap;

pub use deed::Deed;
pub use gate::Gate;
pub use http::{HttpMock, Reply};
pub use script::{Script, Step, Stream, tool};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use stdio::{Start, StdioMock, entry, main, program};

/// Something that a mock was sent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Received {
    /// The JSON-RPC message, or null.
    pub message: Value,
    /// The HTTP method. This and the rest are empty over stdio.
    pub verb: String,
    /// The path and query.
    pub target: String,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body as it was sent.
    pub body: String,
}

impl Received {
    /// Whether the message has this JSON-RPC method.
    pub fn is(&self, method: &str) -> bool {
        self.message["method"] == method
    }

    /// The header of this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

/// A mock of any transport.
pub trait Mock {
    /// Its entry for `mcp.servers`.
    fn entry(&self) -> Value;

    /// All that it has been sent, in order.
    fn received(&self) -> Vec<Received>;

    /// Its entry, with the members of `extra` added.
    fn entry_with(&self, extra: Value) -> Value {
        let mut entry = self.entry();
        entry.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        entry
    }

    /// The messages of one JSON-RPC method that it has been sent.
    fn messages(&self, method: &str) -> Vec<Value> {
        self.received()
            .into_iter()
            .filter(|sent| sent.is(method))
            .map(|sent| sent.message)
            .collect()
    }
}
