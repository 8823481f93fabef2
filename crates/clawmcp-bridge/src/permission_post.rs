//! Posting Claude's permission request to a conversation, so that its owner learns the id.

use clawmcp_config::redact::Redactor;
use clawmcp_gateway::Outgoing;

use crate::claude::PermissionRequest;
use crate::outbox::SEND_TIMEOUT;
use crate::tools::ToolError;
use crate::{Bridge, verbatim};

/// Keeps the post within one chat message.
const MAX_FIELD_CHARS: usize = 1000;

pub(crate) async fn post(
    bridge: &Bridge,
    key: &str,
    request: &PermissionRequest,
) -> Result<(), ToolError> {
    let _slot = bridge.call_slot()?;
    let connection = match tokio::time::timeout(SEND_TIMEOUT, bridge.gateway.reconnected()).await {
        Ok(connection) => connection?,
        Err(_) => bridge.gateway.connection().await?,
    };
    let route = connection.session(key).await?.and_then(|session| session.route);
    let route = route.ok_or_else(|| ToolError::NoConversation(key.to_owned()))?;
    let message = Outgoing::new(Some(verbatim::protect(&text(request), &route.channel).0));
    bridge.feed.outbox.send(&bridge.gateway, &connection, (key, &route), &message).await.map(drop)
}

fn text(request: &PermissionRequest) -> String {
    let PermissionRequest { request_id: id, tool_name, description, input_preview } = request;
    let details = [tool_name, description, input_preview]
        .map(|field| Redactor::default().apply_narrowly(field))
        .map(|field| match field.char_indices().nth(MAX_FIELD_CHARS) {
            Some((end, _)) => format!("{}… (cut: see the rest in Claude)", &field[..end]),
            None => field,
        })
        .join("\n");
    // A fence longer than any inside, so that the request cannot pass for our own words.
    let longest = details.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "Claude asks for permission:\n{fence}\n{details}\n{fence}\nAnswer `yes {id}` or `no {id}`."
    )
}
