//! What the user is asked: approvals, forms and confirmations. The page draws them outside the sandbox.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use clawmcp_pool::{Caller, RpcError};
use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use url::Url;

use crate::document::title_of;
use crate::outbox::Outbox;
use crate::wire::{Answer, Asked, Asker, Choice, Event, FormAnswer, Question};
use crate::{Outcome, random_id, refusal, text};

const DECISION_TIMEOUT: Duration = Duration::from_mins(2);
const FORM_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_OPEN: usize = 32;
const MAX_URL_BYTES: usize = 8192;

/// Open questions, for any number of pages. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Board(watch::Sender<IndexMap<String, Open>>);

struct Open {
    asked: Arc<Asked>,
    reply: oneshot::Sender<Answer>,
}

/// Takes a question off the board, however its wait ended.
struct Posted<'b>(&'b Board, String);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.0.take(&self.1);
    }
}

impl Board {
    /// The user's answer, if there is one in time.
    async fn ask(&self, asker: &Asker, question: Question) -> Option<Answer> {
        let is_form = matches!(question, Question::Form { .. });
        let is_call = is_form || matches!(question, Question::Approval { .. });
        let (posted, (reply, answer)) = (Posted(self, random_id()), oneshot::channel());
        self.0.send_if_modified(|open| {
            // A double click in an App asks the same twice.
            let is_twin = |it: &Open| it.asked.asker == *asker && it.asked.question == question;
            let has_room = open.len() < MAX_OPEN && (is_call || !open.values().any(is_twin));
            if has_room {
                let asked = Asked { id: posted.1.clone(), asker: asker.clone(), question };
                open.insert(asked.id.clone(), Open { asked: Arc::new(asked), reply });
            }
            has_room
        });
        let limit = if is_form { FORM_TIMEOUT } else { DECISION_TIMEOUT };
        tokio::time::timeout(limit, answer).await.ok()?.ok()
    }

    fn take(&self, id: &str) -> Option<Open> {
        let mut taken = None;
        self.0.send_if_modified(|open| {
            taken = open.shift_remove(id);
            taken.is_some()
        });
        taken
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.0.borrow().contains_key(id)
    }

    /// The first answer stands.
    pub(crate) fn answer(&self, id: &str, answer: Answer) {
        if let Some(open) = self.take(id) {
            let _ = open.reply.send(answer);
        }
    }

    /// Keeps a page showing exactly the open questions.
    pub(crate) async fn show_on(self, outbox: Outbox) {
        let (mut changes, mut shown) = (self.0.subscribe(), HashSet::<String>::new());
        loop {
            let open: Vec<_> =
                changes.borrow_and_update().values().map(|it| it.asked.clone()).collect();
            for id in shown.extract_if(|id| open.iter().all(|asked| asked.id != *id)) {
                outbox.send(&Event::Settled { id: &id });
            }
            for asked in open.into_iter().filter(|asked| shown.insert(asked.id.clone())) {
                outbox.send(&Event::Ask(&asked));
            }
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub(crate) async fn confirm(&self, asker: &Asker, question: Question) -> bool {
        matches!(self.ask(asker, question).await, Some(Answer::Agrees(true)))
    }

    /// Only an App that is open can be given more than one call.
    pub(crate) async fn approve(
        &self,
        asker: &Asker,
        tool: &Value,
        arguments: &Value,
    ) -> Outcome<Choice> {
        let mut choices = vec![Choice::AllowOnce, Choice::AllowAlways, Choice::Deny];
        choices.retain(|choice| *choice != Choice::AllowAlways || asker.view.is_some());
        let question = Question::Approval {
            tool: text(tool, "name")?.to_owned(),
            title: title_of(tool).to_owned(),
            arguments: arguments.clone(),
            choices: choices.clone(),
        };
        match self.ask(asker, question).await {
            Some(Answer::Choice(choice)) if choices.contains(&choice) => Ok(choice),
            Some(_) => Ok(Choice::Deny),
            None => Err(refusal("the call was not approved in time")),
        }
    }

    /// Answers the parameters of an `elicitation/create`, plain or extended.
    pub(crate) async fn elicit(&self, asker: &Asker, params: &Value) -> Outcome {
        let message = params["message"].as_str().map(str::to_owned);
        if params["mode"] == "url" {
            let url = web_url(params)?.into();
            let is_opened = self.confirm(asker, Question::Link { url, message }).await;
            return Ok(json!({"action": if is_opened { "accept" } else { "cancel" }}));
        }
        // On protocol 2026-07-28 an extended form hides behind a plain one.
        let extended = params["_meta"]["openai/elicitation"].get("requestedSchema");
        let schema = extended.unwrap_or(&params["requestedSchema"]).clone();
        Ok(json!(match self.ask(asker, Question::Form { message, schema }).await {
            Some(Answer::Form(answer)) => answer,
            _ => FormAnswer::Cancel,
        }))
    }
}

pub(crate) fn denied() -> RpcError {
    refusal("the user denied this call")
}

pub(crate) fn web_url(params: &Value) -> Outcome<Url> {
    let is_fine = |url: &Url| {
        ["http", "https"].contains(&url.scheme()) && url.as_str().len() <= MAX_URL_BYTES
    };
    let url = Url::parse(text(params, "url")?).ok().filter(is_fine);
    url.ok_or_else(|| refusal("only http and https links of up to 8 KiB are opened"))
}

/// Puts the forms that a server raises during a call on a board.
pub(crate) struct FormCaller {
    pub(crate) board: Board,
    pub(crate) asker: Asker,
    pub(crate) client_id: u64,
    pub(crate) is_operator: bool,
}

impl Caller for FormCaller {
    fn answer<'a>(&'a self, method: &'a str, params: Value) -> clawmcp_pool::Answer<'a> {
        Box::pin(async move {
            match method {
                "elicitation/create" | "openai/elicitation/create" => {
                    self.board.elicit(&self.asker, &params).await
                }
                _ => RpcError::decline(method),
            }
        })
    }

    fn client_id(&self) -> Option<u64> {
        Some(self.client_id)
    }

    fn is_operator(&self) -> bool {
        self.is_operator
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_web_links_open() {
        assert!(web_url(&json!({"url": "https://example.org/a"})).is_ok());
        for url in ["javascript:alert(1)", "file:///etc/passwd", "data:text/html,x", "/relative"] {
            assert!(web_url(&json!({"url": url})).is_err(), "{url}");
        }
    }

    #[tokio::test]
    async fn a_confirmation_that_is_open_is_not_asked_a_second_time() {
        let (board, asker) =
            (Board::default(), Asker { server: "s".into(), view: None, title: None });
        let confirm = |path: &str| board.confirm(&asker, Question::File { path: path.into() });
        let mut asked = ["a", "a", "b"].map(|path| Box::pin(confirm(path)));

        assert_eq!(asked.each_mut().map(FutureExt::now_or_never), [None, Some(false), None]);
    }
}
