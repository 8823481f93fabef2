//! What the user is asked: approvals, forms and confirmations. The page draws them outside the sandbox.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_pool::{Answer, Caller, RpcError};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::document::title_of;
use crate::page::Tab;
use crate::{Outcome, lock, random_id, refusal};

const DECISION_TIMEOUT: Duration = Duration::from_mins(2);
const FORM_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_OPEN: usize = 32;

#[derive(Default)]
pub(crate) struct Questions(Mutex<HashMap<String, oneshot::Sender<Value>>>);

impl Questions {
    pub(crate) fn answer(&self, id: &str, answer: Value) {
        if let Some(waiting) = lock(&self.0).remove(id) {
            let _ = waiting.send(answer);
        }
    }
}

/// Takes a question off the page, however its wait ended.
struct Asked<'t> {
    tab: &'t Tab,
    id: String,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        lock(&self.tab.questions.0).remove(&self.id);
        self.tab.emit("settled", json!({"id": self.id}));
    }
}

/// How far an approval reaches.
#[derive(PartialEq, Eq)]
pub(crate) enum Approval {
    Once,
    WhileOpen,
}

impl Tab {
    /// The user's answer, or null if there is none in time. `view` says whose question it is.
    pub(crate) async fn ask(&self, kind: &str, view: &Value, details: Value) -> Value {
        let (reply, answer) = oneshot::channel();
        let asked = Asked { tab: self, id: random_id() };
        {
            let mut open = lock(&self.questions.0);
            if open.len() >= MAX_OPEN {
                return Value::Null;
            }
            open.insert(asked.id.clone(), reply);
        }
        self.emit("ask", json!({"id": asked.id, "kind": kind, "view": view, "details": details}));
        let limit = if kind == "form" { FORM_TIMEOUT } else { DECISION_TIMEOUT };
        tokio::time::timeout(limit, answer).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    pub(crate) async fn confirm(&self, kind: &str, view: &Value, details: Value) -> bool {
        self.ask(kind, view, details).await == true
    }

    /// Only a view that `is_open` can be given more than one call.
    pub(crate) async fn approve(
        &self,
        view: &Value,
        tool: &Value,
        arguments: &Value,
        is_open: bool,
    ) -> Outcome<Approval> {
        if self.is_guest() {
            return Err(refusal("this call needs approval, which only the console can give"));
        }
        let choices: &[&str] =
            if is_open { &["allow-once", "allow-always", "deny"] } else { &["allow-once", "deny"] };
        let details = json!({"tool": tool["name"], "title": title_of(tool), "arguments": arguments, "choices": choices});
        match self.ask("approval", view, details).await.as_str() {
            Some("allow-once") => Ok(Approval::Once),
            Some("allow-always") if is_open => Ok(Approval::WhileOpen),
            Some(_) => Err(refusal("the user denied this call")),
            None => Err(refusal("the call was not approved in time")),
        }
    }
}

/// Puts the forms that a server raises during a call to the page that made it.
pub(crate) struct PageCaller {
    pub(crate) tab: Arc<Tab>,
    pub(crate) view: Value,
}

impl Caller for PageCaller {
    fn answer<'a>(&'a self, method: &'a str, params: Value) -> Answer<'a> {
        Box::pin(async move {
            let is_form = ["elicitation/create", "openai/elicitation/create"].contains(&method);
            if !is_form {
                return RpcError::decline(method);
            }
            if params["mode"] == "url" {
                let url = crate::app::web_url(&params)?;
                let details = json!({"url": url.as_str(), "message": params["message"]});
                let is_opened = self.tab.confirm("link", &self.view, details).await;
                return Ok(json!({"action": if is_opened { "accept" } else { "decline" }}));
            }
            // On protocol 2026-07-28 an extended form hides behind a plain one.
            let extended = params["_meta"]["openai/elicitation"].get("requestedSchema");
            let schema = extended.unwrap_or(&params["requestedSchema"]);
            let details = json!({"message": params["message"], "schema": schema});
            let answer = self.tab.ask("form", &self.view, details).await;
            Ok(match answer["action"].as_str() {
                Some("accept") => json!({"action": "accept", "content": answer["content"]}),
                Some("decline") => json!({"action": "decline"}),
                _ => json!({"action": "cancel"}),
            })
        })
    }

    fn client_id(&self) -> Option<u64> {
        Some(self.tab.client_id)
    }
}
