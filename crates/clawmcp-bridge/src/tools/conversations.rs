//! Finding conversations: the sessions that have a route to a chat.

use clawmcp_gateway::{Session, SessionQuery};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Count, Cursor, Filter, Text};
use super::{Outcome, Reply, Tool, ToolError, record};
use crate::Bridge;

/// Keeps a small `limit` with a rare `channel` from costing a round trip for each session.
const MIN_PAGE_SIZE: usize = 50;

fn conversation() -> Value {
    record(&[("sessionKey", "string"), ("channel", "string"), ("to", "string")])
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct List {
    /// How many conversations to return.
    #[serde(default)]
    limit: Count<500, 50>,
    /// The `next_offset` of the page before.
    #[serde(default)]
    offset: Cursor,
    /// Text that the session key or name contains.
    #[serde(default)]
    search: Filter,
    /// Only this channel, such as telegram.
    #[serde(default)]
    channel: Filter,
    /// Include titles made from the transcript.
    #[serde(default = "yes")]
    include_derived_titles: bool,
    /// Include the start of each last message.
    #[serde(default = "yes")]
    include_last_message: bool,
}

fn yes() -> bool {
    true
}

impl List {
    fn wants(&self, session: &Session) -> bool {
        let route = session.route.as_ref();
        route.is_some_and(|route| {
            self.channel.get().is_none_or(|channel| route.channel.eq_ignore_ascii_case(channel))
        })
    }
}

impl Tool for List {
    const NAME: &str = "conversations_list";
    const DESCRIPTION: &str = "List chat conversations, most recently active first. The other tools take their session keys.";

    fn output() -> Value {
        json!({"conversations": {"type": "array", "items": conversation()}, "next_offset": {"type": "integer"}})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let Count(limit) = self.limit;
        let mut query = SessionQuery::default();
        // One more than is wanted shows whether there is another page.
        query.page_size = limit.max(MIN_PAGE_SIZE) + 1;
        query.offset = self.offset.0;
        query.search = self.search.get().map(str::to_owned);
        query.derived_titles = self.include_derived_titles;
        query.last_message = self.include_last_message;

        let connection = bridge.gateway.connection().await?;
        let mut pages = connection.sessions(query);
        let (mut found, mut offset, mut next_offset) = (Vec::new(), self.offset.0, None);
        'pages: while let Some(page) = pages.next_page().await? {
            for session in page {
                if self.wants(&session)
                    && bridge.feed.options.shows(&session.key, session.route.as_ref())
                {
                    if found.len() == limit {
                        next_offset = Some(offset);
                        break 'pages;
                    }
                    found.push(json!(session));
                }
                offset = offset.saturating_add(1);
            }
        }
        Ok(Reply::new(format!("conversations: {}", found.len()), json!({"conversations": found}))
            .lines(found)
            .note("next_offset", next_offset))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Get {
    /// The conversation's session key.
    session_key: Text,
}

impl Tool for Get {
    const NAME: &str = "conversation_get";
    const DESCRIPTION: &str = "Get one conversation: its channel, recipient and latest activity.";

    fn output() -> Value {
        json!({"conversation": conversation()})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let Text(key) = self.session_key;
        let (_, session) = bridge.session(&key).await?;
        if session.route.is_none() {
            return Err(ToolError::NoConversation(key));
        }
        Ok(Reply::new(format!("conversation {}", session.key), json!({"conversation": session}))
            .lines([json!(session)]))
    }
}
