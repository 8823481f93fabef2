//! The record: each server's stderr, and each call's tool, duration and outcome.
//!
//! A [`Recorder`] writes it and a [`Reader`] reads it, in any number of processes at once.

mod reader;
mod recorder;
mod store;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

pub use reader::Reader;
pub use recorder::Recorder;
use serde::{Deserialize, Serialize};

/// One thing that happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// When it was recorded.
    #[serde(with = "rfc3339")]
    pub time: SystemTime,
    /// The process that recorded it.
    pub pid: u32,
    /// The server's name.
    pub server: String,
    /// What it was.
    #[serde(flatten)]
    pub event: Event,
}

/// The kinds of [`Entry`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// The server wrote to its stderr.
    Output {
        /// One line.
        text: String,
    },
    /// The hub said something about the server.
    Note {
        /// What it said.
        text: String,
    },
    /// A tool call ended.
    #[non_exhaustive]
    Call {
        /// The tool's name.
        tool: String,
        /// How long it took, in milliseconds.
        duration_ms: u64,
        /// How it ended.
        outcome: Outcome,
    },
}

/// How a tool call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Outcome {
    /// With a result.
    Ok,
    /// With a result that has `isError`.
    ToolError,
    /// Without a result.
    Failed,
    /// Its caller gave up.
    Cancelled,
}

mod rfc3339 {
    use std::time::{SystemTime, UNIX_EPOCH};

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    #[allow(
        clippy::trivially_copy_pass_by_ref,
        reason = "serde's signature; small only on Windows"
    )]
    pub(super) fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_rfc3339_nanos(UNIX_EPOCH.max(*time)))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}
