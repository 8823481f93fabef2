//! One authenticated socket: requests out, answers and events in.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use crate::client::Accepted;
use crate::frame::{self, Frame, Socket};
use crate::media::MediaSource;
use crate::{Error, Event, Refusal};

const REQUEST_TIMEOUT: Duration = Duration::from_mins(3);
const MAX_REQUESTS_IN_FLIGHT: usize = 64;
const MAX_UNREAD_EVENTS: usize = 64;
const DEFAULT_TICK_MS: u64 = 30_000;
const DEFAULT_MAX_PAYLOAD: usize = 25 * 1024 * 1024;

type Answer = oneshot::Sender<Result<Value, Refusal>>;

/// A connection to the Gateway. Clones share it, and it closes when the last is dropped.
#[derive(Clone, Debug)]
pub struct Connection {
    shared: Arc<Shared>,
    outgoing: mpsc::Sender<Message>,
    ended: watch::Receiver<Option<String>>,
}

#[derive(Debug)]
struct Shared {
    server_version: String,
    boot_id: Option<String>,
    opened_at_ms: u64,
    scopes: Vec<String>,
    media: MediaSource,
    methods: Vec<String>,
    max_payload: usize,
    slots: Semaphore,
    pending: Mutex<HashMap<String, Answer>>,
}

impl Connection {
    /// Takes over a socket whose handshake has succeeded.
    ///
    /// Answers wait behind unread events, so the receiver must be read or dropped.
    pub(crate) fn start(socket: Socket, accepted: Accepted) -> (Self, mpsc::Receiver<Event>) {
        let Accepted { hello, challenged_at_ms, last_seq, media } = accepted;
        let policy = &hello["policy"];
        let tick_ms = policy["tickIntervalMs"].as_u64().filter(|&ms| ms > 0);
        let max_silence = Duration::from_millis(tick_ms.unwrap_or(DEFAULT_TICK_MS)) * 2;
        let names = |list: &Value| {
            list.as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(str::to_owned)
                .collect()
        };
        let shared = Arc::new(Shared {
            server_version: hello["server"]["version"].as_str().unwrap_or_default().to_owned(),
            boot_id: frame::text(&hello["server"]["bootId"]).map(str::to_owned),
            opened_at_ms: challenged_at_ms,
            scopes: names(&hello["auth"]["scopes"]),
            media,
            methods: names(&hello["features"]["methods"]),
            max_payload: policy["maxPayload"]
                .as_u64()
                .and_then(|bytes| bytes.try_into().ok())
                .unwrap_or(DEFAULT_MAX_PAYLOAD),
            slots: Semaphore::new(MAX_REQUESTS_IN_FLIGHT),
            pending: Mutex::default(),
        });
        let (outgoing, to_send) = mpsc::channel(1);
        let (received, events) = mpsc::channel(MAX_UNREAD_EVENTS);
        let (end, ended) = watch::channel(None);
        let connection = Self { shared: shared.clone(), outgoing, ended };
        tokio::spawn(async move {
            let reason = shared.drive(socket, to_send, &received, last_seq, max_silence).await;
            end.send_replace(Some(reason));
        });
        (connection, events)
    }

    /// The Gateway's version, such as `2026.9.6`.
    pub fn server_version(&self) -> &str {
        &self.shared.server_version
    }

    /// The scopes that the Gateway granted, such as `operator.read`.
    pub fn scopes(&self) -> &[String] {
        &self.shared.scopes
    }

    /// When the connection was made, in milliseconds since 1970 by the Gateway's own clock.
    pub fn opened_at_ms(&self) -> u64 {
        self.shared.opened_at_ms
    }

    /// Whether the Gateway is known not to have restarted between the two connections.
    pub fn is_same_run(&self, other: &Self) -> bool {
        self.shared.boot_id.is_some() && self.shared.boot_id == other.shared.boot_id
    }

    pub(crate) fn media_source(&self) -> &MediaSource {
        &self.shared.media
    }

    /// Whether the Gateway lists `method`. It reports an unknown one as a missing scope.
    pub(crate) fn supports(&self, method: &str) -> bool {
        self.shared.methods.iter().any(|known| known == method)
    }

    /// Calls any method, once: nothing is retried. Top-level `null` parameters are left out.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Error> {
        let id = uuid::Uuid::new_v4().to_string();
        let message = frame::request(&id, method, params);
        let (size, limit) = (message.len(), self.shared.max_payload);
        if size > limit {
            return Err(Error::TooLarge { size, limit });
        }
        let exchange = async {
            let _slot = self.shared.slots.acquire().await;
            let (answer, answered) = oneshot::channel();
            let _pending = Pending::new(&self.shared, &id, answer);
            self.outgoing.send(message).await.ok()?;
            answered.await.ok()
        };
        tracing::debug!("calling {method}");
        tokio::select! {
            // An answer that arrived just before the end still counts.
            biased;
            Some(result) = exchange => {
                result.map_err(|refusal| Error::Refused { method: method.to_owned(), refusal })
            }
            error = self.closed() => Err(error),
            () = tokio::time::sleep(REQUEST_TIMEOUT) => {
                Err(Error::TimedOut { method: method.to_owned(), after: REQUEST_TIMEOUT })
            }
        }
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, Error> {
        serde_json::from_value(self.request(method, params).await?).map_err(|error| {
            Error::Malformed { method: method.to_owned(), reason: error.to_string() }
        })
    }

    /// Waits for the connection to end, and says why it did.
    pub(crate) async fn closed(&self) -> Error {
        let mut ended = self.ended.clone();
        let reason = ended.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        Error::Disconnected(reason.unwrap_or_else(|| "the runtime is shutting down".to_owned()))
    }
}

impl Shared {
    fn pending(&self) -> MutexGuard<'_, HashMap<String, Answer>> {
        clawmcp_config::common::lock(&self.pending)
    }

    /// Moves frames until the connection ends, and returns the reason.
    async fn drive(
        &self,
        socket: Socket,
        mut to_send: mpsc::Receiver<Message>,
        events: &mpsc::Sender<Event>,
        mut last_seq: u64,
        max_silence: Duration,
    ) -> String {
        let (mut sink, mut stream) = socket.split();
        let write = async {
            while let Some(message) = to_send.recv().await {
                if let Err(error) = sink.send(message).await {
                    return error.to_string();
                }
            }
            // Nobody is left to hear of a failure to say goodbye.
            let _ = sink.close().await;
            "we closed it".to_owned()
        };
        let read = async {
            loop {
                match timeout(max_silence, Frame::read(&mut stream)).await {
                    Ok(Ok(Frame::Response { id, result })) => {
                        if let Some(answer) = self.pending().remove(&id) {
                            let _ = answer.send(result);
                        }
                    }
                    Ok(Ok(Frame::Event { name, payload, seq })) => {
                        // Nothing is replayed, so only a new connection catches up with dropped events.
                        if seq.is_some_and(|seq| seq.saturating_sub(last_seq) > 1) {
                            return "it skipped some events".to_owned();
                        }
                        last_seq = seq.unwrap_or(last_seq);
                        // A one-shot connection has no listener.
                        let _ = events.send(Event::parse(name, payload)).await;
                    }
                    Ok(Err(reason)) => return reason,
                    Err(_) => return format!("it was silent for {max_silence:?}"),
                }
            }
        };
        tokio::select! {
            reason = write => reason,
            reason = read => reason,
        }
    }
}

/// A request's entry in the pending table, removed even if the caller gives up.
struct Pending<'a> {
    shared: &'a Shared,
    id: &'a str,
}

impl<'a> Pending<'a> {
    fn new(shared: &'a Shared, id: &'a str, answer: Answer) -> Self {
        shared.pending().insert(id.to_owned(), answer);
        Self { shared, id }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.shared.pending().remove(self.id);
    }
}
