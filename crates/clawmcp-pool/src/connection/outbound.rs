//! Sends our requests and cancels them. Through rmcp, each would be copied twice and pass two
//! more tasks, which shows in the time of a call through the hub.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::switchboard::{Line, Switchboard};
use crate::Error;
use crate::wire::{Scope, Wire};

pub(super) struct Outbound {
    pub(super) wire: Arc<Wire>,
    pub(super) switchboard: Arc<Switchboard>,
    pub(super) scope: Scope,
    /// What a stateless server is told of us in each request's `_meta`. Empty in a session.
    pub(super) introduction: Map<String, Value>,
}

/// A request that has been sent. Dropping it before its answer tells the server.
pub(super) struct Pending<'o> {
    outbound: &'o Outbound,
    id: u64,
    answer: Option<oneshot::Receiver<Result<Value, Error>>>,
    /// Ends its HTTP exchange.
    posting: Option<CancellationToken>,
}

#[derive(Serialize)]
struct Request<'r> {
    jsonrpc: &'static str,
    id: u64,
    method: &'r str,
    params: Map<String, Value>,
}

impl Outbound {
    pub(super) fn request(
        &self,
        line: &Line,
        method: &str,
        mut params: Map<String, Value>,
        headers: Vec<(String, String)>,
    ) -> Pending<'_> {
        let (id, answer) = line.expect_answer();
        let mut meta = self.introduction.clone();
        if let Some(Value::Object(given)) = params.shift_remove("_meta") {
            meta.extend(given);
        }
        meta.insert("progressToken".to_owned(), id.into());
        params.insert("_meta".to_owned(), meta.into());
        let request = Request { jsonrpc: "2.0", id, method, params };

        let mut pending = Pending { outbound: self, id, answer: Some(answer), posting: None };
        if let Wire::Stdio(stdio) = &*self.wire {
            stdio.send(&request);
        } else {
            let (wire, switchboard) = (self.wire.clone(), self.switchboard.clone());
            let (request, cancelled) = (json!(request), CancellationToken::new());
            pending.posting = Some(cancelled.clone());
            self.scope.spawn_within(async move {
                if let Some(Err(error)) =
                    cancelled.run_until_cancelled(wire.send(request, headers)).await
                {
                    switchboard.answer(id, Err(error));
                }
            });
        }
        pending
    }
}

impl Pending<'_> {
    pub(super) async fn answer(&mut self) -> Result<Value, Error> {
        let answer = match &mut self.answer {
            Some(answer) => answer.await.ok(),
            None => None,
        };
        self.answer = None;
        answer.unwrap_or_else(|| Err(self.outbound.scope.cause()))
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.answer.is_none() {
            return;
        }
        self.posting.iter().for_each(CancellationToken::cancel);
        if tokio::runtime::Handle::try_current().is_ok() {
            let wire = self.outbound.wire.clone();
            let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": self.id}});
            let telling = async move { drop(wire.send(notice, Vec::new()).await) };
            self.outbound.scope.spawn_before_end(telling);
        }
    }
}
