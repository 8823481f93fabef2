//! Reading the event queue. An outage is an error, so that it never reads as "nothing happened".

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Count, Cursor, Filter};
use super::{Outcome, Reply, Tool, ToolError, record};
use crate::Bridge;
use crate::events::Page;

/// For the look at a session that follows an empty result.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Poll {
    /// Return events after this cursor; 0 starts from the oldest.
    #[serde(default)]
    after_cursor: Cursor,
    /// Only the messages of this conversation.
    #[serde(default)]
    session_key: Filter,
    /// How many events to return.
    #[serde(default)]
    limit: Count<200, 20>,
}

impl Tool for Poll {
    const NAME: &str = "events_poll";
    const DESCRIPTION: &str = "Return the messages and approval events since a cursor, without waiting. \
        Pass next_cursor as after_cursor to go on.";

    fn output() -> Value {
        json!({"events": {"type": "array", "items": event()}, "next_cursor": {"type": "integer"}, "gap": gap(), "warning": {"type": "string"}})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let read =
            || bridge.feed.events.page(self.after_cursor.0, self.session_key.get(), self.limit.0);
        let mut page = read();
        let mut warning = None;
        if page.is_empty() {
            bridge.gateway.connection().await?;
            warning = empty_result_warning(bridge, &self.session_key).await?;
            page = read();
        }
        Ok(Reply::new(format!("events: {}", page.events.len()), json!({"events": page.events}))
            .lines(page.events.iter().map(|event| event.compact()))
            .note("next_cursor", Some(page.next_cursor))
            .note("gap", page.gap)
            .note("warning", warning))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wait {
    /// Wait for an event after this cursor; 0 starts from the oldest.
    #[serde(default)]
    after_cursor: Cursor,
    /// Only the messages of this conversation.
    #[serde(default)]
    session_key: Filter,
    /// How long to wait, in milliseconds.
    #[serde(default)]
    timeout_ms: Count<300_000, 30_000>,
}

impl Tool for Wait {
    const NAME: &str = "events_wait";
    const DESCRIPTION: &str = "Wait for the next message or approval event after a cursor. \
        Pass its cursor as after_cursor to wait for the one after.";

    fn output() -> Value {
        json!({"event": {"anyOf": [event(), {"type": "null"}]}, "next_cursor": {"type": "integer"}, "gap": gap(), "warning": {"type": "string"}})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let timeout = tokio::time::sleep(Duration::from_millis(self.timeout_ms.0 as u64));
        tokio::select! {
            biased;
            page = bridge.feed.events.next(self.after_cursor.0, self.session_key.get()) => return Ok(arrival(&page)),
            // A Gateway that is merely down may come back in time.
            Some(error) = async { bridge.gateway.connection().await.err().filter(clawmcp_gateway::Error::needs_user) } => {
                return Err(error.into());
            }
            () = timeout => {}
            () = bridge.closing.cancelled() => {}
        }
        match bridge.gateway.outage() {
            Some(error) => Err(error.into()),
            None => Ok(Reply::new("timeout", json!({"event": null}))
                .note("warning", empty_result_warning(bridge, &self.session_key).await?)),
        }
    }
}

fn event() -> Value {
    record(&[("cursor", "integer"), ("type", "string")])
}

fn gap() -> Value {
    record(&[("requested_after_cursor", "integer"), ("oldest_available_cursor", "integer")])
}

/// Why "no events" may not mean that nothing happened. It is no error to await a new conversation.
async fn empty_result_warning(
    bridge: &Bridge,
    session_key: &Filter,
) -> Result<Option<String>, ToolError> {
    if let Some(key) = session_key.get() {
        let Ok(found) = tokio::time::timeout(LOOKUP_TIMEOUT, bridge.session(key)).await else {
            return Ok(Some("the Gateway is slow to answer".to_owned()));
        };
        match found {
            Ok((_, session)) if session.key == key => {}
            Ok((_, session)) => {
                return Ok(Some(format!("events name this session {}", session.key)));
            }
            Err(error @ ToolError::NoConversation(_)) => return Ok(Some(error.to_string())),
            Err(error) => return Err(error),
        }
    }
    Ok(bridge.feed.is_catching_up().then(|| "still catching up after a disconnection".to_owned()))
}

fn arrival(page: &Page) -> Reply {
    let event = page.events.first();
    let headline = match event {
        Some(event) => format!("event {}", event.cursor),
        None => format!("event gap before {}", page.next_cursor + 1),
    };
    Reply::new(headline, json!({"event": event}))
        .lines(event.map(|event| event.compact()))
        .note("next_cursor", event.is_none().then_some(page.next_cursor))
        .note("gap", page.gap)
}
