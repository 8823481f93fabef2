//! Finding conversations: the sessions that have a route to a chat.

use clawmcp_gateway::{Session, SessionQuery};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::arguments::{Count, Filter, Text};
use super::{Outcome, Reply, Tool, ToolError};
use crate::Bridge;

/// Keeps a small `limit` with a rare `channel` from costing a round trip for each session.
const MIN_PAGE_SIZE: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct List {
    /// How many conversations to return.
    #[serde(default)]
    limit: Count<500, 50>,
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

    async fn run(self, bridge: &Bridge) -> Outcome {
        let Count(limit) = self.limit;
        let mut query = SessionQuery::default();
        query.page_size = limit.max(MIN_PAGE_SIZE);
        query.search = self.search.get().map(str::to_owned);
        query.derived_titles = self.include_derived_titles;
        query.last_message = self.include_last_message;

        let connection = bridge.gateway.connection().await?;
        let mut pages = connection.sessions(query);
        let mut found = Vec::new();
        while found.len() < limit
            && let Some(page) = pages.next_page().await?
        {
            found.extend(
                page.iter().filter(|session| self.wants(session)).map(|session| json!(session)),
            );
        }
        found.truncate(limit);
        Ok(Reply::new(format!("conversations: {}", found.len()), json!({"conversations": found}))
            .lines(found))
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

    async fn run(self, bridge: &Bridge) -> Outcome {
        let Text(key) = self.session_key;
        let session = bridge.gateway.connection().await?.session(&key).await?;
        let session = session
            .filter(|session| session.route.is_some())
            .ok_or(ToolError::NoConversation(key))?;
        Ok(Reply::new(format!("conversation {}", session.key), json!({"conversation": session}))
            .lines([json!(session)]))
    }
}
