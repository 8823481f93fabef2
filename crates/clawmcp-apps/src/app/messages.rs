//! What an App gives to its conversation: attachments, and messages that the user has read.

use std::sync::Arc;

use clawmcp_config::Digest;
use serde_json::{Value, json};

use super::Mount;
use super::outward::verdict;
use crate::attachments::{Draft, blocks_of};
use crate::content::{blocks, may_be_command, without_presentation};
use crate::source::next;
use crate::wire::{Event, Question, Selection};
use crate::{Outcome, invalid, lock, random_id, refusal};

const MAX_MESSAGE_BYTES: usize = 6 * 1024 * 1024;

/// Where, and under which id, a request's message was sent.
#[derive(Clone)]
pub(super) struct Attempt {
    request: Digest,
    conversation: String,
    run: String,
}

impl Mount {
    pub(super) fn may_converse(&self) -> bool {
        !self.view.is_read_only() && self.conversation().is_ok()
    }

    /// The one that the page shows, which is where the user sees the chips.
    fn conversation(&self) -> Outcome<String> {
        self.tab.conversation().ok_or_else(|| refusal("this App has no conversation"))
    }

    /// Its `openai/modelContext`.
    pub(super) fn selection(&self) -> Value {
        self.services.attachments.state(self.tab.conversation(), self.view.id())
    }

    pub(super) fn update_attachments(&self, params: &Value) -> Outcome {
        let update_id =
            self.services.attachments.update(&self.conversation()?, &self.view, params)?;
        Ok(json!({"_meta": {"openai/modelContext": {"updateId": update_id}}}))
    }

    /// Tells the App when its selection changes, as when a chip is removed, a turn takes it or the
    /// page shows another conversation. `known` is what it was last told.
    pub(super) async fn follow_attachments(self: Arc<Self>, known: Option<Value>) {
        let mut changes = self.services.attachments.changes();
        let mut switches = self.tab.conversation.subscribe();
        let mut known = known.map(|mut state| state.get_mut("updateId").map(Value::take));
        loop {
            let state = self.selection();
            let update_id = Some(state.get("updateId").cloned());
            if std::mem::replace(&mut known, update_id.clone()) != update_id {
                self.notify(
                    "ui/notifications/host-context-changed",
                    json!({"openai/modelContext": state}),
                );
            }
            drop(state);
            tokio::select! {
                () = next(&mut changes) => {}
                () = next(&mut switches) => {}
            }
            self.tab.outbox.room().await;
        }
    }

    pub(super) async fn send_message(&self, params: &Value) -> Outcome {
        let (own, attachments) = (self.conversation()?, &self.services.attachments);
        self.view.budget.messages.count()?;
        let (text, blocks) = read_message(params)?;
        let is_new = params["_meta"]["openai/message"]["target"] == "new";
        let request = Digest::of(json!([own, params]).to_string());
        // Under the same id, a message that has arrived after all is not run again.
        let earlier = lock(&self.unconfirmed).clone().filter(|it| it.request == request);
        let attempt = earlier.unwrap_or_else(|| Attempt {
            request,
            conversation: if is_new { attachments.new_conversation_beside(&own) } else { own },
            run: random_id(),
        });
        let mut draft = Draft {
            conversation: attempt.conversation.clone(),
            run: attempt.run.clone(),
            text,
            is_from_app: true,
            blocks,
            updates: Vec::new(),
        };
        // A draft is previewed like any message. In the composer it would count as the user's own text.
        if !self.preview_message(&mut draft, is_new).await {
            return Ok(verdict(false));
        }
        let conversation = &draft.conversation.clone();
        // Noted first: the sending goes on if the App gives this request up.
        *lock(&self.unconfirmed) = Some(attempt);
        // The cause is for the user. It may name the Gateway's address.
        attachments.send(draft).await.map_err(|error| {
            self.tab.emit(&Event::Unsent { reason: &error.message });
            refusal("the message could not be sent")
        })?;
        *lock(&self.unconfirmed) = None;
        self.tab.emit(&Event::Sent { conversation });
        Ok(verdict(true))
    }

    /// Asks anew whenever the selections change, and notes in the draft those that the user saw.
    async fn preview_message(&self, draft: &mut Draft, is_new: bool) -> bool {
        let attachments = &self.services.attachments;
        let mut changes = attachments.changes();
        let ids = |all: &[Selection]| all.iter().map(|it| it.update_id.clone()).collect::<Vec<_>>();
        loop {
            let selections = attachments.of(&draft.conversation);
            draft.updates = ids(&selections);
            let shown = draft.blocks.iter().cloned().chain(selections.iter().flat_map(blocks_of));
            let question = Question::Message {
                is_new,
                conversation: draft.conversation.clone(),
                text: draft.text.clone(),
                attachments: shown.map(|block| without_presentation(&block)).collect(),
            };
            let outdated = async {
                while ids(&attachments.of(&draft.conversation)) == draft.updates {
                    next(&mut changes).await;
                }
            };
            tokio::select! {
                biased;
                () = outdated => {}
                agrees = self.confirm(question) => return agrees,
            }
        }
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
    let (texts, others): (Vec<_>, Vec<_>) =
        blocks(&params["content"])?.into_iter().partition(|block| block["type"] == "text");
    let text =
        texts.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n\n");
    if may_be_command(&text) {
        return Err(refusal(
            "an App's message may not start with / or !, which would make it a command",
        ));
    }
    if text.trim().is_empty() && others.is_empty() {
        return Err(invalid("the message is empty"));
    }
    Ok((text, others))
}
