//! What Apps have selected for a conversation's next turn, and the sending of that turn.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::content::{blocks, title_of_block, without_presentation};
use crate::view::View;
use crate::wire::Selection;
use crate::{Conversations, Outcome, Turn, invalid, random_id, refusal};

const MAX_BYTES_OF_A_CONVERSATION: usize = 6 * 1024 * 1024;
const MAX_BYTES: usize = 64 * 1024 * 1024;
const MAX_SELECTIONS: usize = 256;

pub(crate) struct Attachments {
    conversations: Arc<dyn Conversations>,
    /// By conversation and view.
    kept: watch::Sender<IndexMap<(String, String), Kept>>,
    /// Held during a send, so that two turns cannot both carry one selection.
    sending: tokio::sync::Mutex<()>,
}

pub(crate) struct Kept {
    selection: Selection,
    /// Of the content and the structured content, as JSON.
    bytes: usize,
}

/// A message as the user saw it when they pressed Send.
pub(crate) struct Draft {
    pub(crate) conversation: String,
    pub(crate) run: String,
    pub(crate) text: String,
    pub(crate) is_from_app: bool,
    /// Those of an App's message itself.
    pub(crate) blocks: Vec<Value>,
    /// The selections that were shown with it, by their updates.
    pub(crate) updates: Vec<String>,
}

impl Attachments {
    pub(crate) fn new(conversations: Arc<dyn Conversations>) -> Self {
        Self {
            conversations,
            kept: watch::Sender::default(),
            sending: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn changes(&self) -> watch::Receiver<impl Send + Sync + use<>> {
        self.kept.subscribe()
    }

    pub(crate) fn new_conversation_beside(&self, conversation: &str) -> String {
        self.conversations.new_beside(conversation)
    }

    /// Replaces a view's selection, and returns the id of the update.
    pub(crate) fn update(
        &self,
        conversation: &str,
        view: &View,
        params: &Value,
    ) -> Outcome<String> {
        let new = Kept::new(Selection {
            update_id: random_id(),
            server: view.descriptor.server.clone(),
            content: blocks(&params["content"])?,
            structured_content: params
                .get("structuredContent")
                .filter(|it| it.is_object())
                .cloned(),
        });
        let update_id = new.selection.update_id.clone();
        let key = (conversation.to_owned(), view.id().to_owned());
        let fits = self.kept.send_if_modified(|kept| {
            let others = || kept.iter().filter(|(other, _)| **other != key);
            let here = others().filter(|((other, _), _)| other == conversation);
            let fits = new.bytes + here.map(|(_, it)| it.bytes).sum::<usize>()
                <= MAX_BYTES_OF_A_CONVERSATION
                && new.bytes + others().map(|(_, it)| it.bytes).sum::<usize>() <= MAX_BYTES
                && others().count() < MAX_SELECTIONS;
            if new.bytes == 0 {
                kept.shift_remove(&key);
                return true;
            }
            if fits {
                kept.insert(key, new);
            }
            fits
        });
        fits.then_some(update_id).ok_or_else(|| {
            refusal("a turn's attachments may have 6 MiB; send or remove some first")
        })
    }

    /// A view's `openai/modelContext`.
    pub(crate) fn state(&self, conversation: Option<String>, view: &str) -> Value {
        let kept = self.kept.borrow();
        let found = conversation.and_then(|key| kept.get(&(key, view.to_owned())));
        found.map_or(Value::Null, |Kept { selection, .. }| {
            let mut state = json!({"updateId": selection.update_id, "content": selection.content});
            if let Some(structured) = &selection.structured_content {
                state["structuredContent"] = structured.clone();
            }
            state
        })
    }

    pub(crate) fn forget(&self, view: &str) {
        self.kept.send_modify(|kept| kept.retain(|(_, owner), _| owner != view));
    }

    pub(crate) fn of(&self, conversation: &str) -> Vec<Selection> {
        let kept = self.kept.borrow();
        let own = kept.iter().filter(|((key, _), _)| key == conversation);
        own.map(|(_, it)| it.selection.clone()).collect()
    }

    pub(crate) fn detach(&self, update_id: &str, index: Option<usize>) -> Outcome<()> {
        let is_found = self.kept.send_if_modified(|kept| {
            let Some(one) = kept.values_mut().find(|it| it.selection.update_id == update_id) else {
                return false;
            };
            let mut rest = Selection { update_id: random_id(), ..one.selection.clone() };
            match index {
                Some(index) if index < rest.content.len() => drop(rest.content.remove(index)),
                Some(_) => return false,
                None => (rest.content, rest.structured_content) = (Vec::new(), None),
            }
            *one = Kept::new(rest);
            kept.retain(|_, it| it.bytes > 0);
            true
        });
        is_found.then_some(()).ok_or_else(|| refusal("the App has changed its selection meanwhile"))
    }

    /// Sends exactly what was shown, or nothing, and uses its selections up. They stay if the send
    /// fails. False if it began no turn.
    pub(crate) async fn send(self: &Arc<Self>, draft: Draft) -> Outcome<bool> {
        // A page that goes meanwhile must not leave behind chips that have been sent.
        let this = self.clone();
        let sending = tokio::spawn(async move { this.send_whole(draft).await });
        sending.await.map_err(|error| refusal(error.to_string()))?
    }

    async fn send_whole(&self, draft: Draft) -> Outcome<bool> {
        let Draft { conversation, run, text, is_from_app, mut blocks, updates } = draft;
        let _sending = self.sending.lock().await;
        let mut carried = self.of(&conversation);
        carried.retain(|selection| updates.contains(&selection.update_id));
        if carried.len() != updates.len() {
            return Err(refusal("the attachments have just changed; look at them, and send again"));
        }
        blocks.extend(carried.iter().flat_map(blocks_of));
        if text.trim().is_empty() && blocks.is_empty() {
            return Err(invalid("the message is empty"));
        }
        let titles = blocks.iter().map(title_of_block).collect();
        let attachments = blocks.iter().map(without_presentation).collect();
        let turn = Turn { run, text, is_from_app, attachments, titles };
        let has_begun = self.conversations.send(&conversation, turn).await?;
        self.kept
            .send_modify(|kept| kept.retain(|_, it| !updates.contains(&it.selection.update_id)));
        Ok(has_begun)
    }
}

impl Kept {
    fn new(selection: Selection) -> Self {
        let parts = selection.content.iter().chain(&selection.structured_content);
        Self { bytes: parts.map(|part| part.to_string().len()).sum(), selection }
    }
}

/// All that a turn takes from a selection.
pub(crate) fn blocks_of(selection: &Selection) -> impl Iterator<Item = Value> {
    let as_text = |data: &Value| json!({"type": "text", "text": data.to_string()});
    selection.content.iter().cloned().chain(selection.structured_content.iter().map(as_text))
}
