//! What Apps have selected for a conversation's next turn.

use std::mem::take;
use std::sync::Mutex;

use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::content::{blocks, is_command, without_presentation};
use crate::page::Tab;
use crate::view::View;
use crate::{Conversations, Outcome, Turn, invalid, lock, random_id, refusal, text};

const MAX_BYTES_OF_A_CONVERSATION: usize = 6 * 1024 * 1024;
const MAX_BYTES: usize = 64 * 1024 * 1024;
const MAX_SELECTIONS: usize = 256;

#[derive(Default)]
pub(crate) struct Attachments {
    /// By conversation and view.
    selections: Mutex<IndexMap<(String, String), Selection>>,
    pub(crate) changes: watch::Sender<()>,
    /// Held during a send, so that two turns cannot both carry one selection.
    sending: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Selection {
    update_id: String,
    server: String,
    content: Vec<Value>,
    structured: Option<Value>,
    /// Of the content and the structured content, as JSON.
    bytes: usize,
}

impl Attachments {
    /// Replaces a view's selection, and returns the id of the update.
    pub(crate) fn update(
        &self,
        conversation: &str,
        view: &View,
        params: &Value,
    ) -> Outcome<String> {
        let selection = Selection::new(
            view.descriptor.server.clone(),
            blocks(&params["content"])?,
            params.get("structuredContent").filter(|value| value.is_object()).cloned(),
        );
        let key = (conversation.to_owned(), view.id().to_owned());
        let mut selections = lock(&self.selections);
        let others = || selections.iter().filter(|(other, _)| **other != key);
        let here = others().filter(|((other, _), _)| other == conversation);
        let is_too_much = selection.bytes + here.map(|(_, other)| other.bytes).sum::<usize>()
            > MAX_BYTES_OF_A_CONVERSATION
            || selection.bytes + others().map(|(_, other)| other.bytes).sum::<usize>() > MAX_BYTES
            || others().count() >= MAX_SELECTIONS;
        if is_too_much && !selection.is_empty() {
            return Err(refusal("a turn's attachments may have 6 MiB; send or remove some first"));
        }
        let update_id = selection.update_id.clone();
        selections.insert(key, selection);
        selections.retain(|_, selection| !selection.is_empty());
        self.changes.send_replace(());
        Ok(update_id)
    }

    /// A view's `openai/modelContext`.
    pub(crate) fn state(&self, conversation: &str, view: &str) -> Value {
        let selections = lock(&self.selections);
        selections.get(&(conversation.to_owned(), view.to_owned())).map_or(
            Value::Null,
            |selection| {
                let mut state =
                    json!({"updateId": selection.update_id, "content": selection.content});
                if let Some(structured) = &selection.structured {
                    state["structuredContent"] = structured.clone();
                }
                state
            },
        )
    }

    pub(crate) fn forget(&self, view: &str) {
        lock(&self.selections).retain(|(_, owner), _| owner != view);
        self.changes.send_replace(());
    }

    fn of(&self, conversation: &str) -> Vec<(String, Selection)> {
        let selections = lock(&self.selections);
        let own = selections.iter().filter(|((key, _), _)| key == conversation);
        own.map(|((_, view), selection)| (view.clone(), selection.clone())).collect()
    }

    /// The blocks that a turn would carry now, and the updates that they come from.
    pub(crate) fn pending(&self, conversation: &str) -> (Vec<Value>, Vec<String>) {
        let selections = self.of(conversation);
        let blocks =
            selections.iter().flat_map(|(_, selection)| selection.for_the_model()).collect();
        (blocks, selections.into_iter().map(|(_, selection)| selection.update_id).collect())
    }

    /// Sends a turn with the selections of these `updates` that still stand, and uses them up.
    /// They stay if the send fails.
    pub(crate) async fn send(
        &self,
        conversations: &dyn Conversations,
        conversation: &str,
        mut turn: Turn,
        updates: &[String],
    ) -> Outcome {
        let _sending = self.sending.lock().await;
        let is_carried = |selection: &Selection| updates.contains(&selection.update_id);
        for (_, selection) in self.of(conversation).iter().filter(|(_, one)| is_carried(one)) {
            turn.attachments.extend(selection.for_the_model());
        }
        if turn.text.trim().is_empty() && turn.attachments.is_empty() {
            return Err(invalid("the message is empty"));
        }
        let started = conversations.send(conversation, turn).await?;
        lock(&self.selections).retain(|_, selection| !is_carried(selection));
        self.changes.send_replace(());
        Ok(started)
    }
}

impl Selection {
    fn new(server: String, content: Vec<Value>, structured: Option<Value>) -> Self {
        let bytes = content.iter().chain(&structured).map(|part| part.to_string().len()).sum();
        Self { update_id: random_id(), server, content, structured, bytes }
    }

    fn is_empty(&self) -> bool {
        self.content.is_empty() && self.structured.is_none()
    }

    fn for_the_model(&self) -> impl Iterator<Item = Value> {
        let structured =
            self.structured.iter().map(|data| json!({"type": "text", "text": data.to_string()}));
        self.content.iter().map(without_presentation).chain(structured)
    }
}

impl Tab {
    pub(crate) fn report_attachments(&self) {
        let conversation = self.conversation();
        let selections = conversation.iter().flat_map(|key| self.host.attachments.of(key));
        let selections: Vec<Value> = selections
            .map(|(view, selection)| {
                json!({
                    "view": view,
                    "server": selection.server,
                    "updateId": selection.update_id,
                    "content": selection.content,
                    "structuredContent": selection.structured,
                })
            })
            .collect();
        self.emit("attachments", json!({"conversation": conversation, "selections": selections}));
    }

    /// Removes the block at `index` from a selection, or without one the whole selection.
    pub(crate) fn detach(&self, params: &Value) -> Outcome {
        let (attachments, update_id) = (&self.host.attachments, text(params, "updateId")?);
        let mut selections = lock(&attachments.selections);
        let selection = selections.values_mut().find(|selection| selection.update_id == update_id);
        let selection =
            selection.ok_or_else(|| refusal("the App has changed its selection meanwhile"))?;
        match params["index"].as_u64().and_then(|index| usize::try_from(index).ok()) {
            Some(index) if index < selection.content.len() => drop(selection.content.remove(index)),
            Some(_) => return Err(invalid("there is no such attachment")),
            None => (selection.content, selection.structured) = (Vec::new(), None),
        }
        let (content, structured) = (take(&mut selection.content), selection.structured.take());
        *selection = Selection::new(take(&mut selection.server), content, structured);
        selections.retain(|_, selection| !selection.is_empty());
        attachments.changes.send_replace(());
        Ok(Value::Null)
    }

    /// Sends what the user typed, with the attachments.
    pub(crate) async fn send_turn(&self, conversation: &str, text: &str) -> Outcome {
        let conversations =
            self.host.conversations.get().ok_or_else(|| refusal("no Gateway is connected"))?;
        let attachments = &self.host.attachments;
        // A command is answered without the model, so it would use the attachments up for nothing.
        let updates =
            if is_command(text) { Vec::new() } else { attachments.pending(conversation).1 };
        let turn = Turn { text: text.to_owned(), is_from_app: false, attachments: Vec::new() };
        attachments.send(&**conversations, conversation, turn, &updates).await
    }
}
