//! Puts a [`Wire`] under rmcp, which makes the handshake and serves a server's requests. Results and
//! notifications go straight to the switchboard, as the server wrote them.

use std::sync::{Arc, OnceLock};

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientResult, CustomRequest, CustomResult, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerRequest, ServerResult,
};
use rmcp::transport::{DynamicTransportError, Transport};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::switchboard::{Switchboard, number_in};
use crate::wire::{Inbound, Scope, Wire};
use crate::{Error, ErrorKind, RpcError, caller};

pub(super) struct Lossless {
    pub(super) wire: Arc<Wire>,
    pub(super) received: mpsc::Receiver<Inbound>,
    pub(super) switchboard: Arc<Switchboard>,
    pub(super) greeting: Arc<OnceLock<Value>>,
    pub(super) scope: Scope,
}

/// The id of our request during which a server made one of its own.
#[derive(Clone)]
pub(super) struct Origin(pub(super) Value);

impl Transport<RoleClient> for Lossless {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        let (wire, scope, plain) = (self.wire.clone(), self.scope.clone(), json!(message));
        async move { scope.within(wire.send(plain, Vec::new())).await }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let inbound = tokio::select! {
                // A server's last answer counts even if it exits right after.
                biased;
                Some(inbound) = self.received.recv() => inbound,
                () = self.scope.ended() => {
                    self.switchboard.close();
                    return None;
                }
            };
            if let Some(message) = self.for_rmcp(inbound) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// However rmcp's task ends, no answer comes without it.
impl Drop for Lossless {
    fn drop(&mut self) {
        self.scope.end();
        self.switchboard.close();
    }
}

impl Lossless {
    fn for_rmcp(&self, Inbound { mut message, origin }: Inbound) -> Option<ServerJsonRpcMessage> {
        let Some(method) = message["method"].as_str().map(str::to_owned) else {
            return self.answered(message);
        };
        match RequestId::deserialize(&message["id"]).ok() {
            // A server may ping before it greets, and rmcp would not answer yet.
            Some(id) if self.greeting.get().is_none() => {
                let reply: ClientJsonRpcMessage = match caller::decline(&method) {
                    Ok(result) => JsonRpcMessage::response(
                        ClientResult::CustomResult(CustomResult(result)),
                        id,
                    ),
                    Err(error) => JsonRpcMessage::error(error.into_rmcp(), Some(id)),
                };
                let wire = self.wire.clone();
                self.scope
                    .spawn_within(async move { drop(wire.send(json!(reply), Vec::new()).await) });
                None
            }
            Some(id) => {
                let mut request = CustomRequest::new(method, Some(message["params"].take()));
                if let Some(origin) = origin {
                    request.extensions.insert(Origin(origin));
                }
                Some(JsonRpcMessage::request(ServerRequest::CustomRequest(request), id))
            }
            // A stateless server makes no requests, and ends a `subscriptions/listen` of ours so.
            None if method == "notifications/cancelled"
                && self.greeting.get().is_some_and(is_stateless) =>
            {
                let ended = Error::new(ErrorKind::Closed, "the server cancelled the request");
                self.switchboard.answer(number_in(&message["params"]["requestId"])?, Err(ended));
                None
            }
            None if method == "notifications/cancelled" => serde_json::from_value(message).ok(),
            // rmcp would hand each notification to a task of its own, which loses their order.
            None => {
                self.switchboard.notification(method, message["params"].take(), origin.as_ref());
                None
            }
        }
    }

    /// Only the handshake's answer is rmcp's.
    fn answered(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        // Our ids are numbers, which some servers turn into strings. Another is from a log line.
        let number = number_in(&message["id"]);
        let outcome = match &message["error"] {
            Value::Null => Ok(message.get_mut("result").map(Value::take).unwrap_or_default()),
            error => Err(RpcError::read(error)),
        };
        if self.greeting.get().is_some() {
            self.switchboard.answer(number?, outcome.map_err(Error::from));
            return None;
        }
        let id = RequestId::deserialize(&message["id"]).ok();
        match outcome {
            _ if number.is_none() && message["id"].is_string() => None,
            Ok(result) => Some(JsonRpcMessage::response(self.greeted(result), id?)),
            Err(error) => Some(JsonRpcMessage::error(error.into_rmcp(), id)),
        }
    }

    /// Keeps the handshake's result, and gives rmcp only the versions in it. Servers leave out
    /// fields that rmcp requires and we do not need.
    fn greeted(&self, result: Value) -> ServerResult {
        let typed = if is_stateless(&result) {
            let versions = json!({"supportedVersions": result["supportedVersions"], "resultType": "complete", "capabilities": {}, "ttlMs": 0, "cacheScope": "private"});
            serde_json::from_value(versions).map(ServerResult::DiscoverResult)
        } else {
            let version = result["protocolVersion"].as_str().unwrap_or("2024-11-05");
            serde_json::from_value(json!({"protocolVersion": version, "capabilities": {}, "serverInfo": {"name": "", "version": ""}})).map(ServerResult::InitializeResult)
        };
        let _ = self.greeting.set(result);
        typed.unwrap_or(ServerResult::CustomResult(CustomResult(Value::Null)))
    }
}

/// Whether a greeting answers `server/discover`, and not `initialize`.
pub(super) fn is_stateless(greeting: &Value) -> bool {
    greeting["supportedVersions"].is_array()
}

/// The error that [`Lossless::send`] gave to rmcp.
pub(super) fn recover(error: DynamicTransportError) -> Error {
    error
        .error
        .downcast()
        .map_or_else(|other| Error::new(ErrorKind::Protocol, other.to_string()), |error| *error)
}
