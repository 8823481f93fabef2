//! Lets a caller make one kind of request, whichever side of protocol 2026-07-28 its server is on.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Map, Value, json};

use super::switchboard::Line;
use super::{Connection, ask};
use crate::{Caller, Error, ErrorKind};

const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const MAX_INPUT_ROUNDS: usize = 32;

/// Where a log level stands, from 0 for `debug` to 7 for `emergency`.
pub fn severity(level: &str) -> Option<usize> {
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
        .iter()
        .position(|known| *known == level)
}

impl Connection {
    /// A session has one log level, so it is kept at the lowest that any request has asked for.
    pub(super) async fn request_in_session(
        &self,
        method: &str,
        mut params: Map<String, Value>,
        caller: Option<&Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let level = params
            .get_mut("_meta")
            .and_then(Value::as_object_mut)
            .and_then(|meta| meta.shift_remove(LOG_LEVEL));
        if let Some(wanted) = level.as_ref().and_then(Value::as_str).and_then(severity)
            && self.greeting["capabilities"]["logging"].is_object()
            && self.log_severity.fetch_min(wanted, Ordering::Relaxed) > wanted
        {
            // A server that refuses still serves the request.
            let params = Map::from_iter([("level".to_owned(), json!(level))]);
            let _ = self.exchange("logging/setLevel", params, Vec::new(), None).await;
        }
        self.exchange(method, params, Vec::new(), caller).await
    }

    /// Repeats a request with the caller's answers for as long as the server asks for more.
    pub(super) async fn request_stateless(
        &self,
        method: &str,
        mut params: Map<String, Value>,
        headers: Vec<(String, String)>,
        caller: Option<&Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        if let Some(capabilities) = caller.and_then(|caller| caller.capabilities())
            && let Value::Object(meta) = params.entry("_meta").or_insert_with(|| json!({}))
        {
            meta.insert(CLIENT_CAPABILITIES.to_owned(), capabilities);
        }
        if caller.is_some_and(|caller| caller.relays_input_required()) {
            return self.exchange(method, params, headers, caller).await;
        }
        // The connection is not idle while the caller thinks.
        let _in_use = Line::new(&self.switchboard, None);
        let mut round = params.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.exchange(method, round, headers.clone(), caller).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let mut responses = Map::new();
            for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
                let method = request["method"].as_str().unwrap_or_default();
                responses
                    .insert(key.clone(), ask(caller, method, request["params"].clone()).await?);
            }
            round = params.clone();
            round.extend(
                result.get("requestState").map(|state| ("requestState".to_owned(), state.clone())),
            );
            if !responses.is_empty() {
                round.insert("inputResponses".to_owned(), responses.into());
            }
        }
        Err(Error::new(
            ErrorKind::TooLarge,
            format!("the server asked for input more than {MAX_INPUT_ROUNDS} times"),
        ))
    }
}
