//! Sending a message once, and recognizing it in the transcript afterwards.

use std::sync::Mutex;
use std::time::Duration;

use clawmcp_gateway::{Connection, Error, Outgoing, Route, Supervisor};
use serde_json::{Value, json};

use crate::lock;
use crate::recent::Recent;
use crate::tools::ToolError;

/// Long enough for a restart, and short of the minute after which most clients give a call up.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(50);
const SEARCH_DEPTH: usize = 200;

#[derive(Default)]
pub(crate) struct Outbox {
    /// The channel's id for each idempotency key. The transcript records only the key.
    sent: Mutex<Recent<String, Option<String>>>,
}

impl Outbox {
    /// Whether this row of a transcript is the echo of a message of ours.
    pub(crate) fn has_sent(&self, row: &Value) -> bool {
        row["idempotencyKey"].as_str().is_some_and(|key| lock(&self.sent).entries.contains_key(key))
    }

    /// The id by which the channel knows this row of a transcript.
    pub(crate) fn channel_id(&self, row: &Value) -> Option<String> {
        match row["__openclaw"]["transport"]["messageId"].as_str() {
            Some(id) => Some(id.to_owned()),
            None => lock(&self.sent).entries.get(row["idempotencyKey"].as_str()?)?.clone(),
        }
    }

    pub(crate) async fn send(
        &self,
        gateway: &Supervisor,
        connection: &Connection,
        (key, route): (&str, &Route),
        message: &Outgoing,
    ) -> Result<Value, ToolError> {
        // The echo comes before the answer.
        lock(&self.sent).insert(message.idempotency_key.clone(), None);
        let mut cause = Error::TimedOut { method: "send".to_owned(), after: SEND_TIMEOUT };
        let sending = async {
            match connection.send(key, route, message).await {
                Err(lost) if lost.is_uncertain() => {
                    cause = lost;
                    recover(gateway, connection, (key, route), message).await.map(Ok)
                }
                result => Some(result),
            }
        };
        let outcome = tokio::time::timeout(SEND_TIMEOUT, sending).await.ok().flatten();
        let result = outcome.ok_or(ToolError::UncertainSend(cause))??;
        let id = result["messageId"].as_str().map(str::to_owned);
        lock(&self.sent).insert(message.idempotency_key.clone(), id);
        Ok(result)
    }
}

/// The result of a send whose answer was lost, if it can be had without risking a second copy.
async fn recover(
    gateway: &Supervisor,
    first: &Connection,
    (key, route): (&str, &Route),
    message: &Outgoing,
) -> Option<Value> {
    loop {
        let connection = gateway.reconnected().await.ok()?;
        let outcome = if connection.is_same_run(first) {
            connection.send(key, route, message).await.map(Some)
        } else {
            // A restart forgets the key. It may also have come between delivery and its record,
            // so a message that the transcript lacks is not sent again.
            connection.recent_messages(key, SEARCH_DEPTH).await.map(|rows| {
                let is_recorded =
                    rows.iter().any(|row| row["idempotencyKey"] == message.idempotency_key);
                is_recorded
                    .then(|| json!({"runId": message.idempotency_key, "channel": route.channel}))
            })
        };
        if !outcome.as_ref().is_err_and(Error::is_uncertain) {
            return outcome.ok().flatten();
        }
    }
}

#[cfg(test)]
mod tests {
    use clawmcp_config::{Environment, Paths};
    use clawmcp_gateway::{Client, Endpoint, Overrides};
    use clawmcp_testkit::gateway::{Fault, Gateway, TOKEN};

    use super::*;
    use crate::{Bridge, Options};

    #[test]
    fn a_send_that_hangs_is_called_uncertain_before_its_client_gives_up() {
        let (gateway, home) = (Gateway::start(), tempfile::tempdir().unwrap());
        gateway.add_session("chat", json!({"channel": "slack", "to": "C1"}));
        gateway.fail_next("send", Fault::Hang);
        let environment =
            Environment::from_vars([("OPENCLAW_HOME", home.path().to_str().unwrap())]);
        let (paths, mut overrides) =
            (Paths::resolve(&environment, None).unwrap(), Overrides::default());
        (overrides.url, overrides.token) = (Some(gateway.url()), Some(TOKEN.into()));
        let endpoint = Endpoint::resolve(&paths, &environment, overrides).unwrap();

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let result = runtime.block_on(async {
            let options = Options::default();
            let bridge = Bridge::start(Client::new(endpoint, &paths, &options.scopes()), &options);
            let arguments = rmcp::model::object(json!({"session_key": "chat", "text": "hi"}));
            let a_minute = async {
                while gateway.requests("send").is_empty() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                tokio::time::pause();
                tokio::time::sleep(Duration::from_secs(59)).await;
            };
            tokio::select! {
                result = bridge.call_tool("messages_send", arguments) => json!(result).to_string(),
                () = a_minute => "no answer".to_owned(),
            }
        });
        assert!(result.contains("may have been delivered"), "{result}");
    }
}
