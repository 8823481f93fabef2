//! Lets a server that asks questions during a call serve a client that cannot be asked.
//!
//! The client gets an `input_required` result, and the server's call waits here until the client
//! repeats its request with the answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_registry::pool::RpcError;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::dispatch::Request;
use crate::lock;
use crate::relay::Relay;
use crate::rpc::{self, Outcome, Params};

/// Tells our `requestState` from a server's own, which passes through.
const STATE_PREFIX: &str = "clawmcp-parked:";
const INPUT_KEY: &str = "input";
const MAX_PARKED: usize = 1024;
const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct Parking(Mutex<HashMap<String, Parked>>);

/// A request to a server that is under way.
pub(crate) struct Conversation {
    pub(crate) working: BoxFuture<'static, Outcome>,
    pub(crate) relay: Arc<Relay>,
    pub(crate) questions: mpsc::Receiver<Question>,
}

pub(crate) struct Question {
    pub(crate) method: String,
    pub(crate) params: Value,
    pub(crate) reply: oneshot::Sender<Value>,
}

struct Parked {
    conversation: Conversation,
    question: Question,
    _expiry: AbortOnDropHandle<()>,
}

pub(crate) fn is_resumption(params: &Params) -> bool {
    params
        .get("requestState")
        .and_then(Value::as_str)
        .is_some_and(|state| state.starts_with(STATE_PREFIX))
}

impl Parking {
    /// Runs a conversation to its result or to its next question.
    pub(crate) async fn carry_on(self: &Arc<Self>, mut conversation: Conversation) -> Outcome {
        tokio::select! {
            outcome = &mut conversation.working => outcome,
            Some(question) = conversation.questions.recv() => self.park(conversation, question),
        }
    }

    pub(crate) async fn resume(self: &Arc<Self>, mut request: Request) -> Outcome {
        let parked = lock(&self.0).remove(&rpc::text(&request.params, "requestState")?);
        let Parked { conversation, question, .. } = parked.ok_or_else(|| {
            rpc::invalid_params("that `requestState` is used or has expired; make the request anew")
        })?;
        let Some(answer) = request
            .params
            .get_mut("inputResponses")
            .and_then(|answers| answers.get_mut(INPUT_KEY))
            .map(Value::take)
        else {
            return self.park(conversation, question);
        };
        conversation.relay.listen_at(Some(request.listener()));
        // If the server has given up on its question, its result says so.
        let _ = question.reply.send(answer);
        self.carry_on(conversation).await
    }

    fn park(self: &Arc<Self>, conversation: Conversation, question: Question) -> Outcome {
        let mut parked = lock(&self.0);
        if parked.len() >= MAX_PARKED {
            return Err(RpcError::new(
                rpc::INTERNAL_ERROR,
                format!("{MAX_PARKED} calls are waiting for input already"),
            ));
        }
        // Unguessable, since whoever holds it gets the call's result.
        let state = format!("{STATE_PREFIX}{}", uuid::Uuid::new_v4().simple());
        let asked = json!({"method": question.method, "params": rpc::object_or_empty(question.params.clone())});
        let result = json!({"resultType": "input_required", "inputRequests": {INPUT_KEY: asked}, "requestState": state});

        let (this, key) = (self.clone(), state.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            let abandoned = lock(&this.0).remove(&key);
            drop(abandoned);
        });
        conversation.relay.listen_at(None);
        parked.insert(
            state,
            Parked { conversation, question, _expiry: AbortOnDropHandle::new(expiry) },
        );
        Ok(result)
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }
}
