//! Lets any replica serve any request, so that a load balancer needs no sticky routing.
//!
//! A call runs where it arrives. Only what belongs to a call that is under way elsewhere travels.

mod errands;
mod sessions;

use std::sync::Arc;

use clawmcp_pool::rpc::{Json, Message};
use serde::{Deserialize, Serialize};

use self::errands::{Errand, Errands};
use super::holders::Holders;
use crate::peers::{Peers, Reached};

pub(super) struct Replicas {
    peers: Arc<dyn Peers>,
    holders: Arc<Holders>,
    errands: Errands,
}

/// During an upgrade other versions read these, so kinds and members are only ever added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Letter {
    /// For all that have the session: a client's message, or with `None` its end.
    InSession { from: u64, identity: String, session: String, message: Option<String> },
    /// A request for the replica that holds its task or its call.
    Errand(Errand),
    /// A message for the client of an errand. `None` if there will be no answer.
    Reply { number: u64, message: Option<String> },
    /// Asks for an empty reply, unless the errand is still being served.
    Reminder { from: u64, number: u64 },
    /// The client of an errand has cancelled it by hanging up.
    HangUp { from: u64, number: u64 },
}

impl Replicas {
    pub(super) fn join(peers: Arc<dyn Peers>, holders: &Arc<Holders>) -> Arc<Self> {
        let this = Arc::new(Self { peers, holders: holders.clone(), errands: Errands::default() });
        tokio::spawn(holders.hub.stopping.clone().run_until_cancelled_owned(this.clone().read()));
        this
    }

    async fn read(self: Arc<Self>) {
        while let Some(text) = self.peers.receive().await {
            match serde_json::from_str(&text) {
                Ok(Letter::InSession { from, .. }) if from == self.peers.own_id() => {}
                Ok(Letter::InSession { identity, session, message, .. }) => {
                    self.hear(&identity, &session, message.as_deref())
                }
                Ok(Letter::Errand(errand)) => self.serve(errand),
                Ok(Letter::Reply { number, message }) => self.errands.take_reply(number, message),
                Ok(Letter::Reminder { from, number }) => self.be_reminded(from, number),
                Ok(Letter::HangUp { from, number }) => self.errands.hang_up(from, number),
                Err(_) => {
                    tracing::warn!("a newer replica has sent a letter that this one cannot read")
                }
            }
        }
    }

    async fn send(&self, to: Option<u64>, letter: &Letter) -> Reached<bool> {
        self.peers.send(to, Json::of(letter).to_string()).await
    }
}

fn text_of(message: &Message) -> String {
    let text = match message {
        Message::Request { id, method, params } => {
            Message::notification(method, params).with("id", id.clone())
        }
        Message::Notification { method, params } => Message::notification(method, params),
        Message::Response { id, outcome } => Message::response(id, outcome.clone()),
    };
    text.to_string()
}

fn message_in(text: &str) -> Option<Message> {
    Message::read(&text.to_owned().into()).ok()?.pop()
}
