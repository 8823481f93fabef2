//! Carries JSON between a page and the Apps host, over one socket after another.
//!
//! A page that connects with `?page=` can resume. Its first frame gives it an id, `{"page", "ack"}`.
//! Both sides count the messages that they get, and say so in `{"ack": N}`. After a break the page
//! connects with `?page=ID&seen=N`, and each side sends again what the other has not counted. If it
//! is given another id, it begins anew.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use clawmcp_apps::{Page, Visitor};
use clawmcp_config::{Token, mend_surrogates};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::chat::Pane;
use crate::lock;

/// Room for the largest file as base64. The page refuses more before it sends.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Shorter than the idle timeouts of proxies.
const PING_INTERVAL: Duration = Duration::from_secs(25);
const RETURN_WAIT: Duration = Duration::from_hours(1);
const MAX_AWAY: usize = 32;
/// The code with which a page closes a socket that seems dead. With any other, it has gone.
const WILL_RETURN: u16 = 4000;

pub(crate) fn limited(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade
        .protocols(["clawmcp"])
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
}

/// The query of a socket's URL.
#[derive(Deserialize)]
pub(crate) struct Resumption {
    page: Option<String>,
    /// How many messages it has had.
    #[serde(default)]
    seen: u64,
}

#[derive(Serialize)]
struct Ack<'a> {
    ack: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<&'a str>,
}

/// The host's end of one page. Only one with a pane can reach the Gateway's conversations.
pub(crate) struct Peer {
    page: Page,
    pane: Option<Pane>,
    /// How many messages it has sent. The socket that carries them holds the lock.
    received: tokio::sync::Mutex<u64>,
}

/// The pages of one listener that can resume.
#[derive(Clone, Default)]
pub(crate) struct Pages(Arc<Mutex<HashMap<Key, Slot>>>);

type Key = (Visitor, String);

struct Slot {
    peer: Arc<Peer>,
    /// Cancelled when the slot is dropped, as it is when another socket takes over.
    _replaced: tokio_util::sync::DropGuard,
    away_since: Option<Instant>,
}

#[derive(PartialEq)]
enum Ending {
    Gone,
    MayReturn,
}

impl Pages {
    /// Serves a socket to its end. `open` is for a page that does not resume, and `ended` ends the
    /// page for good.
    pub(crate) async fn serve(
        &self,
        socket: WebSocket,
        (visitor, Resumption { page, seen }): (Visitor, Resumption),
        ended: CancellationToken,
        open: impl FnOnce(Visitor) -> Peer,
    ) {
        let Some(page) = page else {
            ended.run_until_cancelled(open(visitor).carry(socket, None)).await;
            return;
        };
        let known = lock(&self.0).remove(&(visitor.clone(), page.clone())).map(|slot| slot.peer);
        let (peer, page, first) = match known.filter(|peer| peer.page.outbox().confirm(seen)) {
            Some(peer) => (peer, page, seen),
            None => (Arc::new(open(visitor.clone())), Token::random_hex().expose().to_owned(), 0),
        };
        let (key, replaced) = ((visitor, page), CancellationToken::new());
        let slot =
            Slot { peer: peer.clone(), _replaced: replaced.clone().drop_guard(), away_since: None };
        lock(&self.0).insert(key.clone(), slot);

        let carrying = replaced.run_until_cancelled(peer.carry(socket, Some((first, &key.1))));
        let may_return = ended.run_until_cancelled(carrying).await == Some(Some(Ending::MayReturn));
        let pages = self.clone();
        tokio::spawn(async move {
            if may_return {
                pages.note_away(&key, &replaced);
                tokio::select! {
                    () = tokio::time::sleep(RETURN_WAIT) => {}
                    () = peer.page.outbox().overflowed() => {}
                    () = ended.cancelled() => {}
                    () = replaced.cancelled() => {}
                }
            }
            lock(&pages.0).retain(|other, _| *other != key || replaced.is_cancelled());
        });
    }

    fn note_away(&self, key: &Key, replaced: &CancellationToken) {
        let mut slots = lock(&self.0);
        if let Some(slot) = slots.get_mut(key).filter(|_| !replaced.is_cancelled()) {
            slot.away_since = Some(Instant::now());
        }
        let away = || slots.values().filter_map(|slot| slot.away_since);
        if let Some(longest) = away().min().filter(|_| away().count() > MAX_AWAY) {
            slots.retain(|_, slot| slot.away_since != Some(longest));
        }
    }
}

impl Peer {
    pub(crate) fn new(page: Page, pane: Option<Pane>) -> Self {
        Self { page, pane, received: tokio::sync::Mutex::default() }
    }

    /// `hello` is the number of the first message to send, and the page's id.
    async fn carry(&self, mut socket: WebSocket, hello: Option<(u64, &str)>) -> Ending {
        let (outbox, mut received) = (self.page.outbox(), self.received.lock().await);
        let (mut next, mut acknowledged) = (hello.map_or(0, |(first, _)| first), *received);
        let mut pings = tokio::time::interval(PING_INTERVAL);
        let ack = |ack, page| Message::text(json!(Ack { ack, page }).to_string());
        let carrying = async {
            if let Some((_, page)) = hello {
                socket.send(ack(*received, Some(page))).await.ok()?;
            }
            loop {
                let message = tokio::select! {
                    // What is queued goes first, so that a flood from an App cannot fill the queue.
                    biased;
                    text = outbox.message(next) => {
                        next += 1;
                        if hello.is_none() {
                            outbox.confirm(next);
                        }
                        Message::text(&*text)
                    }
                    _ = pings.tick() => Message::Ping(Vec::new().into()),
                    incoming = socket.recv() => {
                        match incoming?.ok()? {
                            Message::Text(text) => *received += u64::from(self.deliver(&text)),
                            Message::Close(frame) => {
                                return frame.is_none_or(|it| it.code != WILL_RETURN).then_some(());
                            }
                            _ => {}
                        }
                        continue;
                    }
                    () = async {}, if hello.is_some() && acknowledged < *received => {
                        acknowledged = *received;
                        ack(acknowledged, None)
                    }
                };
                socket.send(message).await.ok()?;
            }
        };
        tokio::select! {
            has_left = carrying => has_left.map_or(Ending::MayReturn, |()| Ending::Gone),
            () = outbox.overflowed() => Ending::Gone,
        }
    }

    /// Whether it was a message, and not just an acknowledgement.
    fn deliver(&self, text: &str) -> bool {
        let Ok(message) = serde_json::from_str::<Value>(&mend_surrogates(text)) else {
            return true;
        };
        if let Some(count) = message["ack"].as_u64() {
            self.page.outbox().confirm(count);
            return false;
        }
        match &self.pane {
            Some(pane) if Pane::takes(&message) => pane.receive(message),
            _ => self.page.receive(message),
        }
        true
    }
}
