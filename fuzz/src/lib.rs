//! What must hold of our parsers for any input. Each function is one target of `cargo xtask fuzz`,
//! and panics at a fault.

// `cargo test --lib` and `cargo test NAME` override `test = false`, and the borrowed tests do not build here.
#![cfg(not(test))]
#![expect(clippy::missing_panics_doc, clippy::unwrap_used, reason = "a panic is a finding")]

mod catalog;
mod files;
mod messages;

// Private modules of other crates, compiled here as well so that nothing is exported for this.
#[path = "../../crates/clawmcp-credentials/src/oauth/challenge.rs"]
mod challenge;
#[path = "../../crates/clawmcp-apps/src/csp.rs"]
#[expect(dead_code, reason = "only the header is checked")]
mod csp;
#[path = "../../crates/clawmcp-chat/src/envelope.rs"]
#[expect(dead_code, reason = "titles are not parsed")]
mod envelope;
#[path = "../../crates/clawmcp-pool/src/wire/event_parser.rs"]
#[expect(dead_code, reason = "no stream is resumed")]
mod event_parser;
#[path = "../../crates/clawmcp-catalog/src/tests/harmless.rs"]
mod harmless;
#[path = "../../crates/clawmcp-console/src/apps/markdown.rs"]
mod markdown;
#[path = "../../crates/clawmcp-bridge/src/verbatim.rs"]
mod verbatim;

pub use catalog::catalog;
pub use files::{config, editor, import, words};
pub use messages::{apps, wire};

/// For `event_parser`.
mod rpc {
    pub(crate) use clawmcp_pool::rpc::reserve;

    /// Small enough for an input to reach.
    pub(crate) const MAX_MESSAGE_BYTES: usize = 512;
}

/// An input as two texts, with a line of `%%` between them.
fn halves(input: &[u8]) -> (String, String) {
    let text = String::from_utf8_lossy(input);
    let (first, second) = text.split_once("\n%%\n").unwrap_or((&text, ""));
    (first.to_owned(), second.to_owned())
}
