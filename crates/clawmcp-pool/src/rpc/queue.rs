//! Messages on their way to a peer, counted in bytes. Each sender says how much may be waiting.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::Json;

/// About what a waiting message takes beside its text.
const OVERHEAD: usize = 64;

/// Adds to a queue. What is added once the peer has gone is dropped.
#[derive(Clone)]
pub struct Sender {
    messages: mpsc::UnboundedSender<Option<Json>>,
    backlog: Arc<watch::Sender<Backlog>>,
}

/// Empties a queue.
pub struct Receiver {
    messages: mpsc::UnboundedReceiver<Option<Json>>,
    backlog: Arc<watch::Sender<Backlog>>,
}

#[derive(Default)]
struct Backlog {
    bytes: usize,
    /// Those of the waiting messages that need not be sent twice.
    distinct: HashSet<Json>,
}

/// An empty queue.
pub fn new() -> (Sender, Receiver) {
    let ((sender, messages), backlog) = (mpsc::unbounded_channel(), Arc::default());
    (Sender { messages: sender, backlog: Arc::clone(&backlog) }, Receiver { messages, backlog })
}

impl Sender {
    /// Adds a message, whatever is waiting.
    pub fn push(&self, message: Json) {
        self.backlog.send_if_modified(|backlog| {
            backlog.bytes += message.bytes().len() + OVERHEAD;
            false
        });
        let _ = self.messages.send(Some(message));
    }

    /// Adds a message, unless the same one is waiting.
    pub fn push_once(&self, message: Json) {
        if self.backlog.send_if_modified(|backlog| backlog.distinct.insert(message.clone())) {
            self.push(message);
        }
    }

    /// Ends the queue behind what is waiting.
    pub fn close(&self) {
        let _ = self.messages.send(None);
    }

    /// How many bytes are waiting.
    pub fn backlog(&self) -> usize {
        self.backlog.borrow().bytes
    }

    /// Waits until at most `bytes` are waiting, or the peer has gone.
    pub async fn drained_to(&self, bytes: usize) {
        if self.backlog() > bytes {
            let mut backlog = self.backlog.subscribe();
            tokio::select! {
                _ = backlog.wait_for(|backlog| backlog.bytes <= bytes) => {}
                () = self.closed() => {}
            }
        }
    }

    /// Waits until the peer has gone.
    pub async fn closed(&self) {
        self.messages.closed().await;
    }
}

impl Receiver {
    /// `None` once it is empty and closed, or every sender has gone.
    pub async fn next(&mut self) -> Option<Json> {
        let message = self.messages.recv().await??;
        self.backlog.send_modify(|backlog| {
            backlog.bytes -= message.bytes().len() + OVERHEAD;
            if !backlog.distinct.is_empty() {
                backlog.distinct.remove(&message);
            }
        });
        Some(message)
    }

    /// Whether nothing is waiting.
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }
}
