//! Lets a caller make one kind of request, whichever side of protocol 2026-07-28 its server is on.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::router::Outcome;
use super::{Connection, Request};
use crate::rpc::{Json, Object, meta, severity};
use crate::{Error, ErrorKind, Unattended};

const MAX_INPUT_ROUNDS: usize = 32;

impl Connection {
    /// A session has one log level, so it is kept at the lowest that any request has asked for.
    pub(super) async fn request_in_session(&self, mut request: Request<'_>) -> Outcome {
        if !self.wire().is_dialed()
            && let Some(level) = request.params.edit_meta(|meta| meta.remove(meta::LOG_LEVEL))
            && let Some(wanted) = level.text().as_deref().and_then(severity)
            && self.greeting["capabilities"]["logging"].is_object()
            && self.log_severity.fetch_min(wanted, Ordering::Relaxed) > wanted
        {
            // A server that refuses still serves the request.
            let _ =
                Box::pin(self.exchange(Request::new("logging/setLevel", [("level", level)]))).await;
        }
        self.exchange(request).await
    }

    /// Repeats a request with the caller's answers for as long as the server asks for more.
    pub(super) async fn request_stateless(&self, mut request: Request<'_>) -> Outcome {
        let caller = request.caller.clone().unwrap_or_else(|| Arc::new(Unattended));
        if let Some(capabilities) = caller.capabilities() {
            request.params.edit_meta(|meta| meta.insert(meta::CLIENT_CAPABILITIES, capabilities));
        }
        if caller.is_stateless() {
            return self.exchange(request).await;
        }
        let mut round = request.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.exchange(round).await?;
            let [kind, questions, state] =
                result.pick(["resultType", "inputRequests", "requestState"]);
            if kind.and_then(|kind| kind.text()).as_deref() != Some("input_required") {
                return Ok(result);
            }
            round = request.clone();
            if let Some(state) = state {
                round.params.insert("requestState", state);
            }
            let mut answers = Object::default();
            for (key, question) in questions.unwrap_or(Json::EMPTY).members().iter() {
                let [method, params] = question.pick(["method", "params"]);
                let method = method.and_then(|method| method.text()).unwrap_or_default();
                answers.push(key, caller.answer_raw(&method, params.unwrap_or(Json::EMPTY)).await?);
            }
            if answers.iter().next().is_some() {
                round.params.insert("inputResponses", answers.to_json());
            }
        }
        let message = format!("the server asked for input more than {MAX_INPUT_ROUNDS} times");
        Err(Error::new(ErrorKind::TooLarge, message))
    }
}
