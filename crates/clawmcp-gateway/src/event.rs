//! What the Gateway tells us unasked.

use serde_json::{Value, json};

use crate::{Approval, Route, Session, frame};

/// An event from the Gateway.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A message was added to a transcript. Needs [`crate::Connection::subscribe_sessions`].
    Message(SessionMessage),
    /// A session was created or changed. Needs [`crate::Connection::subscribe_sessions`].
    SessionChanged {
        /// The session's key.
        key: String,
        /// Where its replies go, if the event says.
        route: Option<Route>,
        /// Whether the change is that the agent has finished a turn.
        has_ended_turn: bool,
    },
    /// An approval was raised or settled. Needs [`crate::Connection::watch_approvals`], or the admin scope.
    Approval(Approval),
    /// Any other event.
    Other {
        /// Its name, such as `tick`.
        name: String,
        /// Its payload.
        payload: Value,
    },
}

/// A message that was added to a session's transcript.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionMessage {
    /// The session's key.
    pub session_key: String,
    /// Where replies go, if the session belongs to a channel.
    pub route: Option<Route>,
    /// Whether the Gateway counts the sender among its owners.
    pub sender_is_owner: bool,
    /// The whole payload. The message itself is its `message`.
    pub payload: Value,
}

impl SessionMessage {
    /// A message of the session's transcript, as the Gateway would have announced it.
    pub fn from_transcript(session: &Session, message: Value) -> Self {
        let meta = &message["__openclaw"];
        let mut payload = json!({
            "sessionKey": session.key,
            "senderIsOwner": meta["senderIsOwner"],
            "messageId": meta["id"],
            "messageSeq": meta["seq"],
        });
        payload["message"] = message;
        Self {
            session_key: session.key.clone(),
            route: session.route.clone(),
            sender_is_owner: payload["senderIsOwner"] == true,
            payload,
        }
    }
}

impl Event {
    pub(crate) fn parse(name: String, payload: Value) -> Self {
        let key = frame::text(&payload["sessionKey"]).map(str::to_owned);
        let route = || Route::from_row(&payload).or_else(|| Route::from_row(&payload["session"]));
        match (name.as_str(), key) {
            ("session.message", Some(session_key)) => Self::Message(SessionMessage {
                session_key,
                route: route(),
                sender_is_owner: payload["senderIsOwner"] == true,
                payload,
            }),
            ("sessions.changed", Some(key)) => Self::SessionChanged {
                key,
                route: route(),
                has_ended_turn: payload["phase"] == "end",
            },
            ("session.approval", Some(key)) => {
                let source = frame::text(&payload["sourceSessionKey"]).unwrap_or(&key);
                match Approval::from_snapshot(&payload["approval"], Some(source)) {
                    Some(approval) => {
                        Self::Approval(Approval { watched_session: Some(key), ..approval })
                    }
                    None => Self::Other { name, payload },
                }
            }
            _ => match Approval::from_admin_event(&name, &payload) {
                Some(approval) => Self::Approval(approval),
                None => Self::Other { name, payload },
            },
        }
    }
}
