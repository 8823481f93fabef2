//! Transports that carry JSON-RPC messages as plain JSON.
//!
//! rmcp's own transports decode into its typed model, which drops unknown fields and fails a whole
//! list over one odd item.

mod event_parser;
mod event_stream;
mod http;
mod legacy_sse;
mod message;
mod process;
mod routing_headers;
mod scope;
mod stdio;
mod streamable;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use clawmcp_config::schema::Transport;
use clawmcp_config::{Launch, Server};
use serde_json::Value;
use tokio::sync::mpsc;

pub use message::read as read_messages;
pub use process::find_program;
pub(crate) use routing_headers::MirroredParameters;
pub(crate) use scope::Scope;

use crate::{Error, ErrorKind, PoolOptions};

const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;

/// A message from the server.
pub(crate) struct Inbound {
    pub(crate) message: Value,
    /// The id of our request on whose response stream it came.
    pub(crate) origin: Option<Value>,
}

type Inbox = mpsc::Sender<Inbound>;

/// The sending half of a transport. It lives until its [`Scope`] ends.
pub(crate) enum Wire {
    Stdio(stdio::Stdio),
    Streamable(Arc<streamable::Streamable>),
    LegacySse(Box<legacy_sse::LegacySse>),
}

impl Wire {
    pub(crate) async fn open(
        server: &Arc<Server>,
        launch: &Launch,
        transport: Transport,
        options: &Arc<PoolOptions>,
        scope: &Scope,
    ) -> Result<(Self, mpsc::Receiver<Inbound>), Error> {
        let (inbox, received) = mpsc::channel(256);
        let wire = match launch {
            Launch::Stdio(launch) => {
                Self::Stdio(stdio::Stdio::start(server, launch, options, inbox, scope)?)
            }
            Launch::Http(launch) => {
                let http = http::Http::new(server, launch, options)?;
                match transport {
                    Transport::Sse => Self::LegacySse(Box::new(
                        legacy_sse::LegacySse::connect(http, inbox, scope).await?,
                    )),
                    _ => Self::Streamable(streamable::Streamable::new(
                        http,
                        inbox,
                        scope,
                        options.long_lived,
                    )),
                }
            }
        };
        Ok((wire, received))
    }

    /// Sends one message. Over streamable HTTP this lasts until a request has its answer.
    pub(crate) async fn send(
        &self,
        message: Value,
        headers: Vec<(String, String)>,
    ) -> Result<(), Error> {
        match self {
            Self::Stdio(stdio) => {
                stdio.send(&message);
                Ok(())
            }
            Self::Streamable(streamable) => Box::pin(streamable.send(message, headers)).await,
            Self::LegacySse(sse) => Box::pin(sse.send(&message)).await,
        }
    }

    pub(crate) fn transport(&self) -> Transport {
        match self {
            Self::Stdio(_) => Transport::Stdio,
            Self::Streamable(_) => Transport::StreamableHttp,
            Self::LegacySse(_) => Transport::Sse,
        }
    }

    /// What the server has printed lately, to explain a silence.
    pub(crate) fn recent_output(&self) -> String {
        match self {
            Self::Stdio(stdio) => stdio.recent_output(),
            Self::Streamable(_) | Self::LegacySse(_) => String::new(),
        }
    }
}

fn too_large() -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!(
            "the server sent a message larger than the limit of {} MiB",
            MAX_MESSAGE_BYTES >> 20
        ),
    )
}
