//! A session that outlives the replica that opened it.
//!
//! Its id holds the client's capabilities, so any replica can take it up, even while the database is
//! away. Its log level, its subscriptions and its end are notes in the database.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use clawmcp_config::{Digest, Token};
use clawmcp_pool::rpc::{Json, Message};
use tokio::time::timeout;

use super::{Letter, Replicas, message_in, text_of};
use crate::http::holders::Holder;
use crate::http::in_session;
use crate::http::responses::{answer, plain, refuse};
use crate::http::sessions::Open;
use crate::outbox::Outbox;
use crate::peers::Reached;
use crate::session::Session;

/// As base64, it still fits the 4 KiB that nginx has for a response's head.
const MAX_CAPABILITIES_BYTES: usize = 2048;
/// A database that hangs must not hold up a known client.
const NOTES_WAIT: Duration = Duration::from_secs(2);
const ENDED: &str = "ended";

impl Replicas {
    /// Anyone could make up such an id for themselves, and gains no more than by `initialize`.
    pub(in crate::http) fn session_id(
        holder: &Holder,
        params: &Json,
    ) -> Result<String, &'static str> {
        let capabilities =
            params.get("capabilities").filter(Json::is_object).unwrap_or(Json::EMPTY);
        if capabilities.bytes().len() > MAX_CAPABILITIES_BYTES {
            return Err("`capabilities` is larger than the limit of 2 KiB");
        }
        let encoded = BASE64_URL_SAFE_NO_PAD.encode(capabilities.bytes());
        let body = format!("{}.{encoded}", Token::random_hex().expose());
        Ok(format!("{}.{body}", tag(holder, &body)))
    }

    /// `None` if it is another's, or has ended.
    pub(in crate::http) async fn session(&self, holder: &Holder, id: &str) -> Option<Open> {
        // Here first, so that a note that is made meanwhile comes by letter.
        let open = holder.sessions.get(id).or_else(|| Self::resume(holder, id))?;
        // If this request is given up, the next one reads them.
        let mut lacks_notes = open.lacks_notes.lock().await;
        if *lacks_notes {
            let notes = timeout(NOTES_WAIT, self.peers.recall(id)).await;
            for note in notes.into_iter().flatten().flatten() {
                if note == ENDED {
                    holder.sessions.end(id);
                    return None;
                }
                replay(&open.session, &note);
            }
            *lacks_notes = false;
        }
        drop(lacks_notes);
        Some(open)
    }

    fn resume(holder: &Holder, id: &str) -> Option<Open> {
        let (_, body) = id.split_once('.').filter(|(stated, body)| *stated == tag(holder, body))?;
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(body.split_once('.')?.1).ok()?;
        let capabilities = Some(bytes)
            .filter(|it| it.len() <= MAX_CAPABILITIES_BYTES)
            .and_then(Json::read)
            .filter(Json::is_object)?;
        let open = holder.sessions.create(id, &holder.hub, true)?;
        open.session.resume(capabilities);
        Some(open)
    }

    pub(in crate::http) async fn post(
        self: &Arc<Self>,
        holder: &Holder,
        (id, session): (&str, &Arc<Session>),
        mut messages: Vec<Message>,
    ) -> Response {
        for message in messages.extract_if(.., |it| session.has_no_use_for(it)).collect::<Vec<_>>()
        {
            if let Err(reason) = self.tell_others(holder, id, Some(text_of(&message))).await {
                tracing::warn!("an answer or a cancellation could not be passed on: {reason}");
                let reason = "the replica that waits for this cannot be reached; send it again";
                return refuse(StatusCode::SERVICE_UNAVAILABLE, &Json::NULL, reason);
            }
        }
        if let [message] = &messages[..] {
            if let Some(replies) = self.forward(holder, Some(id), message).await {
                return answer(replies, 1, None, |_| StatusCode::OK).await;
            }
            if let Some((name, is_kept)) = lasting(message) {
                let (text, (out, mut outgoing)) = (text_of(message), Outbox::new());
                session.receive(messages.remove(0), &out);
                drop(out);
                let Some(response) = outgoing.next().await else {
                    return answer(outgoing, 0, None, |_| StatusCode::OK).await;
                };
                if response.get("result").is_some() {
                    self.share(holder, id, &name, is_kept.then_some(&text), Some(text.clone()))
                        .await;
                }
                return plain(StatusCode::OK, &response);
            }
        }
        in_session(session, messages).await
    }

    pub(in crate::http) async fn end_session(&self, holder: &Holder, id: &str) {
        self.share(holder, id, ENDED, Some(ENDED), None).await;
    }

    /// In an outage it holds only here, which is no reason to fail its request.
    async fn share(
        &self,
        holder: &Holder,
        id: &str,
        name: &str,
        note: Option<&str>,
        message: Option<String>,
    ) {
        let sharing = async {
            self.peers.remember(id, name, note).await?;
            self.tell_others(holder, id, message).await
        };
        let _ = timeout(NOTES_WAIT, sharing).await;
    }

    async fn tell_others(&self, holder: &Holder, id: &str, message: Option<String>) -> Reached<()> {
        let (from, identity) = (self.peers.own_id(), holder.bearer.identity().to_owned());
        let letter = Letter::InSession { from, identity, session: id.to_owned(), message };
        self.send(None, &letter).await.map(drop)
    }

    pub(super) fn hear(&self, identity: &str, id: &str, message: Option<&str>) {
        for holder in self.holders.known_as(identity) {
            match (holder.sessions.get(id), message) {
                (Some(open), Some(message)) => replay(&open.session, message),
                (Some(_), None) => drop(holder.sessions.end(id)),
                (None, _) => {}
            }
        }
    }
}

fn tag(holder: &Holder, body: &str) -> String {
    format!("{:.16}", Digest::of(format!("{}\n{body}", holder.bearer.identity())).to_string())
}

/// For a request whose effect lasts: the name of its note, and whether there is one afterwards.
fn lasting(message: &Message) -> Option<(String, bool)> {
    let Message::Request { method, params, .. } = message else { return None };
    let subscription = || Some(format!("uri {}", params.get("uri")?.text()?));
    match method.as_str() {
        "logging/setLevel" => Some(("level".to_owned(), true)),
        "resources/subscribe" => Some((subscription()?, true)),
        "resources/unsubscribe" => Some((subscription()?, false)),
        _ => None,
    }
}

/// Another replica has answered it.
fn replay(session: &Arc<Session>, text: &str) {
    let Some(mut message) = message_in(text) else { return };
    if let Message::Request { id, .. } = &mut message {
        *id = Json::of(Token::random_hex().expose());
    }
    session.receive(message, &Outbox::new().0);
}
