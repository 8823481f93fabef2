//! Sessions, their routes and their latest messages.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Connection, Error, frame};

/// A session of the Gateway's agent.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// The key that names it in every call.
    #[serde(rename = "sessionKey")]
    pub key: String,
    /// Where replies go, if it belongs to a channel.
    #[serde(flatten)]
    pub route: Option<Route>,
    /// The label that a user gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The name of the chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// A title that the Gateway made up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derived_title: Option<String>,
    /// The start of the last message.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_message_preview: Option<String>,
    /// When it last changed, in milliseconds since 1970.
    pub updated_at: Option<u64>,
}

/// The chat that a session's replies go to. It comes only from the Gateway.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Route {
    /// The channel in lower case, such as `telegram`.
    pub channel: String,
    /// The recipient, in the channel's own form.
    pub to: String,
    /// The account that sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<Value>,
}

impl Session {
    fn from_row(row: &Value) -> Option<Self> {
        let text = |name| frame::text(&row[name]).map(str::to_owned);
        Some(Self {
            key: text("key")?,
            route: Route::from_row(row),
            label: text("label"),
            display_name: text("displayName"),
            derived_title: text("derivedTitle"),
            last_message_preview: text("lastMessagePreview"),
            updated_at: row["updatedAt"].as_u64(),
        })
    }
}

impl Route {
    pub(crate) fn from_row(row: &Value) -> Option<Self> {
        let (delivery, origin) = (&row["deliveryContext"], &row["origin"]);
        let first = |fields: &[&Value]| {
            fields.iter().find_map(|field| frame::text(field)).map(str::to_owned)
        };
        Some(Self {
            channel: first(&[
                &delivery["channel"],
                &row["lastChannel"],
                &row["channel"],
                &origin["provider"],
            ])?
            .to_lowercase(),
            to: first(&[&delivery["to"], &row["lastTo"]])?,
            account_id: first(&[
                &delivery["accountId"],
                &row["lastAccountId"],
                &origin["accountId"],
            ]),
            thread_id: [&delivery["threadId"], &row["lastThreadId"], &origin["threadId"]]
                .into_iter()
                .find(|id| id.is_number() || frame::text(id).is_some())
                .cloned(),
        })
    }

    /// The thread or topic, as text. The Gateway gives some as numbers, and they serialize so.
    pub fn thread_id(&self) -> Option<String> {
        self.thread_id.as_ref().map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))
    }
}

/// Which sessions to list, and in how much detail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionQuery {
    /// How many to fetch at a time.
    pub page_size: usize,
    /// How many of the newest to leave out.
    pub offset: u64,
    /// Text that the key or a name must contain.
    pub search: Option<String>,
    /// Whether to fill in [`Session::derived_title`].
    pub derived_titles: bool,
    /// Whether to fill in the start of each session's last message.
    pub last_message: bool,
}

impl Default for SessionQuery {
    fn default() -> Self {
        Self { page_size: 200, offset: 0, search: None, derived_titles: false, last_message: false }
    }
}

/// The pages of a listing, newest session first.
#[derive(Debug)]
pub struct SessionPages<'a> {
    connection: &'a Connection,
    query: SessionQuery,
    offset: Option<u64>,
    /// A session that changes during the listing pushes others onto the next page again.
    seen: HashSet<String>,
}

impl SessionPages<'_> {
    /// The next sessions, or `None` after the last.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Session>>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            sessions: Vec<Value>,
            has_more: Option<bool>,
            next_offset: Option<u64>,
        }

        let Some(offset) = self.offset else { return Ok(None) };
        let params = json!({
            "limit": self.query.page_size,
            "offset": (offset > 0).then_some(offset),
            "search": self.query.search,
            "includeDerivedTitles": self.query.derived_titles,
            "includeLastMessage": self.query.last_message,
        });
        let page: Page = self.connection.call("sessions.list", params).await?;
        let has_more = page.has_more == Some(true) && !page.sessions.is_empty();
        self.offset = page.next_offset.filter(|&next| has_more && next > offset);
        let sessions = page.sessions.iter().filter_map(Session::from_row);
        Ok(Some(sessions.filter(|session| self.seen.insert(session.key.clone())).collect()))
    }
}

impl Connection {
    /// Starts message and change events for every session, until the connection ends.
    pub async fn subscribe_sessions(&self) -> Result<(), Error> {
        self.request("sessions.subscribe", json!({})).await.map(drop)
    }

    /// Lists sessions a page at a time.
    pub fn sessions(&self, query: SessionQuery) -> SessionPages<'_> {
        SessionPages { connection: self, offset: Some(query.offset), query, seen: HashSet::new() }
    }

    /// The session with this key, if there is one.
    pub async fn session(&self, key: &str) -> Result<Option<Session>, Error> {
        let params = json!({"key": key, "includeDerivedTitles": true, "includeLastMessage": true});
        Ok(Session::from_row(&self.request("sessions.describe", params).await?["session"]))
    }

    /// The last `limit` messages of a transcript, oldest first. An unknown session has none.
    pub async fn recent_messages(&self, key: &str, limit: usize) -> Result<Vec<Value>, Error> {
        #[derive(Deserialize)]
        struct Tail {
            messages: Vec<Value>,
        }
        Ok(self.call::<Tail>("sessions.get", json!({"key": key, "limit": limit})).await?.messages)
    }

    /// One message, by its transcript id. An older Gateway is searched `depth` messages back.
    pub async fn message(&self, key: &str, id: &str, depth: usize) -> Result<Option<Value>, Error> {
        if !self.supports("chat.message.get") {
            let recent = self.recent_messages(key, depth).await?;
            return Ok(recent.into_iter().find(|message| message["__openclaw"]["id"] == id));
        }
        let answer =
            self.request("chat.message.get", json!({"sessionKey": key, "messageId": id})).await?;
        Ok(answer.get("message").filter(|message| message.is_object()).cloned())
    }
}
