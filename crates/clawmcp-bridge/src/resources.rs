//! Conversations and open approvals as MCP resources. Each reads as the text of a tool's result.

use std::collections::HashMap;
use std::sync::Mutex;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self};

use crate::events::Change;
use crate::tools::{self, ToolError};
use crate::{Bridge, lock};

const CONVERSATIONS: &str = "openclaw://conversations";
const APPROVALS: &str = "openclaw://approvals";
const MIME_TYPE: &str = "text/plain";
const MAX_SUBSCRIPTIONS: usize = 10_000;
const MAX_URI_BYTES: usize = 2048;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, PartialEq, Eq, Hash)]
enum Topic {
    Conversations,
    Conversation(String),
    Approvals,
}

impl Topic {
    fn parse(bridge: &Bridge, uri: &str) -> Result<Self, ErrorData> {
        let key = uri.strip_prefix(CONVERSATIONS).and_then(|rest| rest.strip_prefix('/'));
        match (uri, key) {
            (CONVERSATIONS, _) => Ok(Self::Conversations),
            (APPROVALS, _) if bridge.feed.options.has_approvals() => Ok(Self::Approvals),
            (_, Some(key)) if !key.is_empty() && uri.len() <= MAX_URI_BYTES => {
                Ok(Self::Conversation(percent_decode_str(key).decode_utf8_lossy().into_owned()))
            }
            _ => Err(ErrorData::resource_not_found(format!("there is no resource {uri}"), None)),
        }
    }
}

pub(crate) fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{CONVERSATIONS}/{{session_key}}"), "conversation")
        .with_description("The latest messages of a conversation")
        .with_mime_type(MIME_TYPE)
}

pub(crate) async fn list(
    bridge: &Bridge,
    cursor: Option<String>,
) -> Result<ListResourcesResult, ErrorData> {
    let offset: u64 = cursor.as_deref().unwrap_or("0").parse().map_err(|_| {
        ErrorData::invalid_params("the cursor is not one that resources/list gave", None)
    })?;
    let mut resources = Vec::new();
    if cursor.is_none() {
        resources.push(
            Resource::new(CONVERSATIONS, "conversations")
                .with_description("The latest conversations"),
        );
        if bridge.feed.options.has_approvals() {
            resources
                .push(Resource::new(APPROVALS, "approvals").with_description("The open approvals"));
        }
    }
    let query = json!({"offset": offset, "limit": 500, "includeDerivedTitles": false, "includeLastMessage": false});
    let page = match call(bridge, "conversations_list", query).await {
        Ok(reply) => reply.structured,
        // Clients list as they start, and some drop a server that fails. Reading these says why.
        Err(_) if cursor.is_none() => Value::Null,
        Err(error) => return Err(error),
    };
    for conversation in page["conversations"].as_array().into_iter().flatten() {
        let key = conversation["sessionKey"].as_str().unwrap_or_default();
        let uri = format!("{CONVERSATIONS}/{}", utf8_percent_encode(key, ESCAPED));
        resources.push(
            Resource::new(uri, key).with_title(conversation["displayName"].as_str().unwrap_or(key)),
        );
    }
    let mut result = ListResourcesResult::with_all_items(
        resources.into_iter().map(|resource| resource.with_mime_type(MIME_TYPE)).collect(),
    );
    result.next_cursor = page["next_offset"].as_u64().map(|offset| offset.to_string());
    Ok(result)
}

pub(crate) async fn read(bridge: &Bridge, uri: &str) -> Result<ResourceContents, ErrorData> {
    let (tool, arguments) = match Topic::parse(bridge, uri)? {
        Topic::Conversations => ("conversations_list", json!({})),
        Topic::Conversation(key) => ("messages_read", json!({"session_key": key})),
        Topic::Approvals => ("permissions_list_open", json!({})),
    };
    Ok(ResourceContents::text(call(bridge, tool, arguments).await?.text, uri)
        .with_mime_type(MIME_TYPE))
}

/// Refuses a conversation that is known not to exist. Without the Gateway, any key may be right.
pub(crate) async fn check(bridge: &Bridge, uri: &str) -> Result<(), ErrorData> {
    let _slot = bridge.call_slot().map_err(protocol_error)?;
    if let Topic::Conversation(key) = Topic::parse(bridge, uri)?
        && let Err(error @ ToolError::NoConversation(_)) = bridge.session(&key).await
    {
        return Err(protocol_error(error));
    }
    Ok(())
}

async fn call(bridge: &Bridge, tool: &str, arguments: Value) -> Result<tools::Reply, ErrorData> {
    tools::call(bridge, tool, rmcp::model::object(arguments)).await.map_err(protocol_error)
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
pub(crate) fn protocol_error(error: ToolError) -> ErrorData {
    match error {
        ToolError::NoConversation(_) => ErrorData::resource_not_found(error.to_string(), None),
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

/// What a client has subscribed to, with each URI as the client spelled it.
#[derive(Default)]
pub(crate) struct Subscriptions(Mutex<HashMap<Topic, String>>);

impl Subscriptions {
    pub(crate) fn add(&self, bridge: &Bridge, uri: &str) -> Result<(), ErrorData> {
        let topic = Topic::parse(bridge, uri)?;
        let mut uris = lock(&self.0);
        if uris.len() == MAX_SUBSCRIPTIONS {
            let problem =
                format!("there are {MAX_SUBSCRIPTIONS} subscriptions already; end one first");
            return Err(ErrorData::invalid_request(problem, None));
        }
        uris.insert(topic, uri.to_owned());
        Ok(())
    }

    pub(crate) fn remove(&self, bridge: &Bridge, uri: &str) -> Result<(), ErrorData> {
        lock(&self.0).remove(&Topic::parse(bridge, uri)?);
        Ok(())
    }

    /// Waits for a change, and returns the subscribed URIs that it affects.
    pub(crate) async fn next(
        &self,
        changes: &mut broadcast::Receiver<Change>,
    ) -> Option<Vec<String>> {
        let topics = match changes.recv().await {
            Ok(Change::Conversation(key)) => vec![Topic::Conversation(key), Topic::Conversations],
            Ok(Change::Approvals) => vec![Topic::Approvals],
            Ok(Change::Unknown) | Err(RecvError::Lagged(_)) => {
                return Some(lock(&self.0).values().cloned().collect());
            }
            Err(RecvError::Closed) => return None,
        };
        let uris = lock(&self.0);
        Some(topics.iter().filter_map(|topic| uris.get(topic).cloned()).collect())
    }
}
