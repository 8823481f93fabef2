//! Lets a server that asks questions during a call serve a client that cannot be asked.
//!
//! The client gets an `input_required` result, and the server's call waits here until the client
//! repeats its request with the answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::Token;
use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::{Json, Object, code};
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::relay::Relay;
use crate::request::Request;
use crate::{Outcome, invalid_params, lock, shapes};

/// Tells our `requestState` from a server's own, which passes through.
const STATE_PREFIX: &str = "clawmcp-parked:";
const INPUT_KEY: &str = "input";
const MAX_PARKED: usize = 1024;
const ANSWER_TIMEOUT: Duration = Duration::from_mins(10);

pub(crate) struct Parking {
    parked: Mutex<HashMap<String, Parked>>,
    unsettled: TaskTracker,
}

/// A request to a server that is under way.
pub(crate) struct Forwarded {
    pub(crate) working: BoxFuture<'static, Outcome>,
    pub(crate) relay: Arc<Relay>,
    pub(crate) questions: mpsc::Receiver<Question>,
}

pub(crate) struct Question {
    pub(crate) method: String,
    pub(crate) params: Json,
    pub(crate) reply: oneshot::Sender<Json>,
}

struct Parked {
    forwarded: Forwarded,
    question: Question,
    _expiry: AbortOnDropHandle<()>,
}

pub(crate) fn is_resumption(params: &Object) -> bool {
    params.text("requestState").is_some_and(|state| state.starts_with(STATE_PREFIX))
}

impl Parking {
    /// `unsettled` has a task for as long as a call is parked.
    pub(crate) fn new(unsettled: &TaskTracker) -> Arc<Self> {
        Arc::new(Self { parked: Mutex::default(), unsettled: unsettled.clone() })
    }

    /// Runs a request to its result or to its next question.
    pub(crate) async fn carry_on(self: &Arc<Self>, mut forwarded: Forwarded) -> Outcome {
        tokio::select! {
            outcome = &mut forwarded.working => outcome,
            Some(question) = forwarded.questions.recv() => self.park(forwarded, question),
        }
    }

    pub(crate) async fn resume(self: &Arc<Self>, request: Request) -> Outcome {
        let parked = lock(&self.parked).remove(&request.text("requestState")?);
        let Parked { forwarded, question, .. } = parked.ok_or_else(|| {
            invalid_params("that `requestState` is used or has expired; make the request anew")
        })?;
        let Some(answer) = request.params.get("inputResponses").and_then(|it| it.get(INPUT_KEY))
        else {
            return self.park(forwarded, question);
        };
        forwarded.relay.listen_at(Some(request.listener()));
        // If the server has given up on its question, its result says so.
        let _ = question.reply.send(answer);
        self.carry_on(forwarded).await
    }

    fn park(self: &Arc<Self>, forwarded: Forwarded, question: Question) -> Outcome {
        let mut parked = lock(&self.parked);
        if parked.len() >= MAX_PARKED {
            return Err(RpcError::new(
                code::INTERNAL_ERROR,
                format!("{MAX_PARKED} calls are waiting for input already"),
            ));
        }
        // Unguessable, since whoever holds it gets the call's result.
        let state = format!("{STATE_PREFIX}{}", Token::random_hex().expose());
        let asked = (INPUT_KEY.to_owned(), question.method.as_str(), question.params.clone());
        let result = shapes::input_required([asked], &state);

        let (this, key) = (self.clone(), state.clone());
        let expiry = self.unsettled.spawn(async move {
            tokio::time::sleep(ANSWER_TIMEOUT).await;
            let abandoned = lock(&this.parked).remove(&key);
            drop(abandoned);
        });
        forwarded.relay.listen_at(None);
        parked
            .insert(state, Parked { forwarded, question, _expiry: AbortOnDropHandle::new(expiry) });
        Ok(result)
    }

    pub(crate) fn clear(&self) {
        lock(&self.parked).clear();
    }
}
