//! A message with one "Open app" action, in the best form that its chat has.

use clawmcp_gateway::{Button, Outgoing};
use serde_json::Value;

use super::ToolError;
use super::outgoing::Chat;
use crate::Bridge;

const LABEL: &str = "Open app";

/// The result, and the form that the action took: `button` or `link`.
pub(super) async fn send(
    bridge: &Bridge,
    chat: &Chat,
    mut message: Outgoing,
    link: &str,
) -> Result<(Value, &'static str), ToolError> {
    message.button = Button::new(&chat.route, LABEL, link);
    if message.button.is_some() {
        match chat.send(bridge, &message).await {
            Err(ToolError::Gateway(error)) if Button::was_declined(&error) => message.button = None,
            Err(ToolError::UncertainSend(lost)) => return Err(ToolError::UncertainButton(lost)),
            outcome => return Ok((outcome?, "button")),
        }
    }
    let above = message.text.map(|text| text + "\n\n").unwrap_or_default();
    message.text = Some(format!("{above}{LABEL}: {link}"));
    Ok((chat.send(bridge, &message).await?, "link"))
}
