//! The transports, which carry messages as the text that they are.

mod confined;
mod container;
mod cookies;
mod dialed;
mod event_parser;
mod event_stream;
mod failure;
mod http;
mod legacy_sse;
mod output;
mod process;
mod routing_headers;
mod stdio;
mod streamable;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use clawmcp_config::Launch;
use clawmcp_config::schema::Transport;
use tokio::sync::mpsc;

pub use self::confined::confinement;
pub(crate) use self::event_stream::Reopening;
pub use self::process::find_program;
pub(crate) use self::process::inherited_variables;
pub use self::routing_headers::{Header, MirroredParameters, decode_header};
pub(crate) use self::routing_headers::{routing_headers, trace_headers};
use crate::instance::Instance;
use crate::rpc::{Json, MAX_MESSAGE_BYTES, Message, queue};
use crate::scope::Scope;
use crate::{Error, ErrorKind, RpcError};

/// Past this, a message stays with its request, and goes when that does.
const MAX_UNREAD_BYTES: usize = 1024 * 1024;

/// A message from the server.
pub(crate) struct Incoming {
    /// `None` for a response that cannot be read.
    pub(crate) message: Option<Message>,
    /// The id of our request that it belongs to, where that is known.
    pub(crate) origin: Option<u64>,
}

/// A message for the server.
pub(crate) struct Outgoing {
    pub(crate) text: Json,
    /// Present for a request.
    pub(crate) id: Option<u64>,
    /// Those of a request that stands alone.
    pub(crate) headers: Vec<Header>,
    /// Those of a request that is part of a trace, in a session too.
    pub(crate) trace: Vec<Header>,
}

/// It holds one message, so a transport reads no faster than its messages are dealt with.
struct Inbox(mpsc::Sender<Incoming>);

/// What a line, an event or a body held.
#[derive(PartialEq)]
enum Delivery {
    /// A response, to the request on whose stream it came if there is one.
    Response,
    Other,
    Noise,
}

/// The sending half of a transport. It lives until its [`Scope`] ends.
pub(crate) enum Wire {
    Stdio(stdio::Stdio),
    Streamable(Arc<streamable::Streamable>),
    LegacySse(Box<legacy_sse::LegacySse>),
    /// To the process that runs the server for us.
    Dialed(queue::Sender),
}

impl Wire {
    pub(crate) async fn open(
        instance: &Arc<Instance>,
        launch: &Launch,
        transport: Transport,
        scope: &Scope,
    ) -> Result<(Self, mpsc::Receiver<Incoming>), Error> {
        let (inbox, received) = mpsc::channel(1);
        let inbox = Inbox(inbox);
        let wire = match launch {
            Launch::Stdio(launch) => {
                Self::Stdio(stdio::Stdio::start(instance, launch, inbox, scope).await?)
            }
            Launch::Http(launch) => {
                let http = http::Http::new(&instance.server, launch, &instance.options)?;
                if transport == Transport::Sse {
                    Self::LegacySse(Box::new(
                        legacy_sse::LegacySse::connect(http, inbox, scope).await?,
                    ))
                } else {
                    Self::Streamable(streamable::Streamable::new(instance, http, inbox, scope))
                }
            }
        };
        Ok((wire, received))
    }

    /// Sends one message, whole or not at all. Over streamable HTTP this lasts until a request has
    /// its answer.
    pub(crate) async fn send(&self, message: Outgoing) -> Result<(), Error> {
        match self {
            Self::Stdio(stdio::Stdio { input, .. }) | Self::Dialed(input) => {
                input.drained_to(MAX_UNREAD_BYTES).await;
                input.push(message.text);
            }
            Self::Streamable(streamable) => Box::pin(streamable.send(message)).await?,
            Self::LegacySse(sse) => Box::pin(sse.send(&message.text)).await?,
        }
        Ok(())
    }

    /// `initialize` has settled on this version.
    pub(crate) fn begin_session(&self, version: &str) {
        if let Self::Streamable(streamable) = self {
            let _ = streamable.version.set(version.to_owned());
        }
    }

    /// Lets the server speak unasked, where that takes a stream of its own.
    pub(crate) fn listen(&self) {
        if let Self::Streamable(streamable) = self {
            streamable.listen();
        }
    }

    /// Without sessions, closing the response stream is the whole cancellation.
    pub(crate) fn cancels_by_hanging_up(&self) -> bool {
        matches!(self, Self::Streamable(streamable) if streamable.version.get().is_none())
    }

    pub(crate) fn transport(&self) -> Transport {
        match self {
            Self::Stdio(_) | Self::Dialed(_) => Transport::Stdio,
            Self::Streamable(_) => Transport::StreamableHttp,
            Self::LegacySse(_) => Transport::Sse,
        }
    }

    /// What the server has printed lately, to explain a silence.
    pub(crate) fn recent_output(&self) -> String {
        match self {
            Self::Stdio(stdio) => stdio.output.quoted(),
            _ => String::new(),
        }
    }

    pub(crate) fn is_http(&self) -> bool {
        self.transport() != Transport::Stdio
    }

    pub(crate) fn is_dialed(&self) -> bool {
        matches!(self, Self::Dialed(_))
    }

    /// The id of the process that we started, which leads its group.
    pub(crate) fn pid(&self) -> Option<u32> {
        if let Self::Stdio(stdio) = self { stdio.pid } else { None }
    }

    /// What an error response means.
    pub(crate) fn error(&self, answer: RpcError) -> Error {
        if self.is_dialed() { Error::from_relayed(answer) } else { answer.into() }
    }
}

impl Outgoing {
    /// A notification or a response.
    pub(crate) fn plain(text: Json) -> Self {
        Self { text, id: None, headers: Vec::new(), trace: Vec::new() }
    }
}

impl Inbox {
    /// `origin` is the request on whose response stream `text` came.
    async fn deliver(&self, text: Bytes, origin: Option<u64>) -> Delivery {
        // Without a receiver, the connection is closing.
        let send = async |message, origin| _ = self.0.send(Incoming { message, origin }).await;
        let mut delivery = Delivery::Other;
        let read = Message::read(&text);
        drop(text);
        match read {
            Ok(messages) => {
                for mut message in messages {
                    if let Message::Response { id, .. } = &mut message {
                        // A stream holds one response, so its id need not be right.
                        *id = origin.map_or_else(|| id.clone(), |origin| Json::of(&origin));
                        delivery = Delivery::Response;
                    }
                    send(Some(message), origin).await;
                }
            }
            Err(unreadable) if unreadable.is_response => {
                send(None, origin.or(Message::number(&unreadable.id))).await;
                delivery = Delivery::Response;
            }
            Err(_) => delivery = Delivery::Noise,
        }
        delivery
    }
}

fn too_large() -> Error {
    let limit = MAX_MESSAGE_BYTES >> 20;
    let message = format!("the server sent a message larger than the limit of {limit} MiB");
    Error::new(ErrorKind::TooLarge, message)
}
