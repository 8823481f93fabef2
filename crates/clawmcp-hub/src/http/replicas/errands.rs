//! A request that goes on with a task or a call is served by the replica that holds that.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::{Json, Message, code, queue};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Letter, Replicas, message_in, text_of};
use crate::http::holders::{Bearer, Holder};
use crate::outbox::Outbox;
use crate::session::Session;
use crate::{lock, peers};

/// How soon the death of the other replica, or the loss of a letter, is noticed.
const REMINDER_INTERVAL: Duration = Duration::from_secs(2);
const LOST: &str = "the replica that held this request has stopped or cannot be reached, \
    so it may or may not have been served";

#[derive(Serialize, Deserialize)]
pub(super) struct Errand {
    from: u64,
    number: u64,
    bearer: Bearer,
    session: Option<String>,
    message: String,
}

#[derive(Default)]
pub(super) struct Errands {
    last_number: AtomicU64,
    /// Those that were sent from here and have no answer yet.
    sent: Mutex<HashMap<u64, Sent>>,
    /// Cancels one that is served here, by its sender and its number.
    served: Mutex<HashMap<(u64, u64), CancellationToken>>,
}

struct Sent {
    id: Json,
    out: Outbox,
    ended: CancellationToken,
}

impl Errands {
    pub(super) fn take_reply(&self, number: u64, message: Option<String>) {
        let mut all = lock(&self.sent);
        let Some(Sent { id, out, ended }) = all.get(&number) else { return };
        match message.and_then(Json::read) {
            Some(message) if !Message::is_response(&message) => return out.pass_on(message),
            Some(response) => out.0.push(response),
            None => out.respond(id, Err(RpcError::new(code::INTERNAL_ERROR, LOST))),
        }
        ended.cancel();
        all.remove(&number);
    }

    pub(super) fn hang_up(&self, from: u64, number: u64) {
        lock(&self.served).get(&(from, number)).inspect(|cancels| cancels.cancel());
    }
}

impl Replicas {
    /// What another replica says to this request. `None` if it is to be served here, since no other
    /// that still runs holds anything of it.
    pub(in crate::http) async fn forward(
        self: &Arc<Self>,
        holder: &Holder,
        session: Option<&str>,
        message: &Message,
    ) -> Option<queue::Receiver> {
        let (Message::Request { id, params, .. }, from) = (message, self.peers.own_id()) else {
            return None;
        };
        let to = peers::holder_of(params).filter(|holder| *holder != from)?;
        let number = self.errands.last_number.fetch_add(1, Ordering::Relaxed);
        let ((out, replies), ended) = (Outbox::new(), CancellationToken::new());
        let sent = Sent { id: id.clone(), out: out.clone(), ended: ended.clone() };
        lock(&self.errands.sent).insert(number, sent);
        let (bearer, session) = (holder.bearer.clone(), session.map(str::to_owned));
        let is_stateless = session.is_none();
        let letter =
            Letter::Errand(Errand { from, number, bearer, session, message: text_of(message) });

        // A task, which clears up even if the client hangs up while the letter is on its way.
        let (this, (delivered, delivery)) = (self.clone(), tokio::sync::oneshot::channel());
        tokio::spawn(async move {
            let outcome = this.send(Some(to), &letter).await;
            let _ = delivered.send(outcome != Ok(false));
            let reminding = async {
                let mut outcome = outcome;
                while outcome == Ok(true) {
                    sleep(REMINDER_INTERVAL).await;
                    outcome = this.send(Some(to), &Letter::Reminder { from, number }).await;
                }
            };
            tokio::select! {
                biased;
                () = ended.cancelled() => return,
                () = reminding => {}
                () = out.0.closed() => if is_stateless {
                    let _ = this.send(Some(to), &Letter::HangUp { from, number }).await;
                },
            }
            this.errands.take_reply(number, None);
        });
        delivery.await.unwrap_or(true).then_some(replies)
    }

    pub(super) fn serve(self: &Arc<Self>, errand: Errand) {
        let (key, hung_up, this) =
            ((errand.from, errand.number), CancellationToken::new(), self.clone());
        lock(&self.errands.served).insert(key, hung_up.clone());
        self.holders.hub.unsettled.spawn(async move {
            hung_up.run_until_cancelled(this.reply_to(errand)).await;
            lock(&this.errands.served).remove(&key);
        });
    }

    /// If it ends without an answer, the next reminder finds that out.
    async fn reply_to(
        &self,
        Errand { from, number, bearer, session, message }: Errand,
    ) -> Option<()> {
        let holder = self.holders.of(bearer);
        let (session, _cancels) = if let Some(id) = session {
            (self.session(&holder, &id).await?.session, None)
        } else {
            let session = Session::new(&holder.hub, Outbox::new().0);
            (session.clone(), Some(session.ended.clone().drop_guard()))
        };
        let (out, mut outgoing) = Outbox::new();
        session.receive(message_in(&message)?, &out);
        drop(out);
        loop {
            let message = outgoing.next().await?;
            let reply = Letter::Reply { number, message: Some(message.to_string()) };
            if self.send(Some(from), &reply).await != Ok(true) || Message::is_response(&message) {
                return Some(());
            }
        }
    }

    pub(super) fn be_reminded(self: &Arc<Self>, from: u64, number: u64) {
        if !lock(&self.errands.served).contains_key(&(from, number)) {
            let (this, reply) = (self.clone(), Letter::Reply { number, message: None });
            tokio::spawn(async move { this.send(Some(from), &reply).await });
        }
    }
}
