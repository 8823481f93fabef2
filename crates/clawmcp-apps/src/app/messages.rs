//! What an App gives to its conversation: attachments, and messages that the user has read.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Mount;
use super::outward::verdict;
use crate::content::{blocks, is_command, without_presentation};
use crate::{Outcome, Turn, invalid, refusal};

const MAX_MESSAGE_BYTES: usize = 6 * 1024 * 1024;

impl Mount {
    fn conversation(&self) -> Outcome<&str> {
        self.conversation.as_deref().ok_or_else(|| refusal("this App has no conversation"))
    }

    pub(super) fn update_attachments(&self, params: &Value) -> Outcome {
        let update_id =
            self.tab.host.attachments.update(self.conversation()?, &self.view, params)?;
        Ok(json!({"_meta": {"openai/modelContext": {"updateId": update_id}}}))
    }

    /// Tells the App when its selection changes, as when a chip is removed or a turn takes it.
    pub(super) async fn follow_attachments(self: Arc<Self>) {
        let Ok(conversation) = self.conversation() else { return };
        let attachments = &self.tab.host.attachments;
        let mut changes = attachments.changes.subscribe();
        let mut known = attachments.state(conversation, self.view.id())["updateId"].clone();
        while changes.changed().await.is_ok() {
            let state = attachments.state(conversation, self.view.id());
            if state["updateId"] != known {
                known = state["updateId"].clone();
                self.notify(
                    "ui/notifications/host-context-changed",
                    json!({"openai/modelContext": state}),
                );
            }
        }
    }

    pub(super) async fn send_message(&self, params: &Value) -> Outcome {
        let (own, host) = (self.conversation()?, &self.tab.host);
        let conversations =
            host.conversations.get().ok_or_else(|| refusal("no Gateway is connected"))?;
        self.view.budget.messages.count()?;
        let (text, attachments) = read_message(params)?;
        let wishes = &params["_meta"]["openai/message"];
        let is_new = wishes["target"] == "new";
        let conversation = if is_new { conversations.new_beside(own) } else { own.to_owned() };
        let (selected, updates) = host.attachments.pending(&conversation);
        let shown: Vec<_> = attachments.iter().chain(&selected).collect();

        // A draft is previewed like any message. In the composer it would count as the user's own text.
        let preview = json!({"conversation": conversation, "isNew": is_new, "text": text, "attachments": shown});
        if !self.confirm("message", preview).await {
            return Ok(verdict(false));
        }
        // What was selected since the preview has not been seen, so it waits for the next turn.
        let turn = Turn { text, is_from_app: true, attachments };
        let sent = host.attachments.send(&**conversations, &conversation, turn, &updates).await;
        // The cause is for the user. It may name the Gateway's address.
        let started = sent.map_err(|error| {
            self.emit("unsent", json!({"reason": error.message}));
            refusal("the message could not be sent")
        })?;
        self.emit("sent", json!({"conversation": conversation, "started": started}));
        Ok(verdict(true))
    }
}

/// Its text, and its other blocks.
fn read_message(params: &Value) -> Outcome<(String, Vec<Value>)> {
    if params["role"] != "user" {
        return Err(invalid("`role` must be \"user\""));
    }
    if params.to_string().len() > MAX_MESSAGE_BYTES {
        return Err(refusal("a message may have 6 MiB"));
    }
    let (texts, others): (Vec<_>, Vec<_>) = blocks(&params["content"])?
        .iter()
        .map(without_presentation)
        .partition(|block| block["type"] == "text");
    let text =
        texts.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n\n");
    if is_command(&text) {
        return Err(refusal(
            "an App's message may not start with / or !, which would make it a command",
        ));
    }
    if text.trim().is_empty() && others.is_empty() {
        return Err(invalid("the message is empty"));
    }
    Ok((text, others))
}
