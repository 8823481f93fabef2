//! What an App asks of its own server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use clawmcp_pool::rpc::Json;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Mount;
use crate::document::is_visible_to;
use crate::questions::denied;
use crate::view::Run;
use crate::wire::Choice;
use crate::{Outcome, lock, now_ms, refusal, text};

/// The user's last word on each tool while this App is open. A tool has one card at a time, and
/// the calls that wait behind it go by its answer, unless that was for once only.
#[derive(Default)]
pub(super) struct Approvals(Mutex<HashMap<String, Arc<LastWord>>>);

type LastWord = tokio::sync::Mutex<Option<(Choice, Instant)>>;

impl Mount {
    pub(super) async fn list_tools(&self) -> Outcome {
        Ok(json!({"tools": self.callable_tools().await?}))
    }

    pub(super) async fn call_tool(&self, params: &Value) -> Outcome {
        let (name, source) = (text(params, "name")?, self.view.source());
        self.view.budget.tool_calls.count_soon().await?;
        let arguments = params.get("arguments").cloned().unwrap_or_else(|| json!({}));
        let tool = self.callable_tool(name).await;
        if tool.is_err() {
            source.refuse_hidden(name, &arguments).await?;
        }
        let tool = tool?;
        let is_asked = source.needs_approval(&tool).await?;
        if is_asked {
            self.await_approval(name, &tool, &arguments).await?;
            // The config may have changed while the user decided.
            self.callable_tool(name).await?;
        }
        if let Some(file) = &self.view.file {
            // The call names the file to the server.
            file.check(&self.tab.visitor)?;
        }
        source.call(self.view.call_params(name, arguments), self.caller(), is_asked).await
    }

    async fn await_approval(&self, name: &str, tool: &Value, arguments: &Value) -> Outcome<()> {
        if self.tab.is_guest() {
            return Err(refusal("this call needs approval, which only the console can give"));
        }
        let began = Instant::now();
        let last_word = lock(&self.approvals.0).entry(name.to_owned()).or_default().clone();
        let mut last_word = last_word.lock().await;
        let choice = match *last_word {
            Some((Choice::AllowAlways, _)) => Choice::AllowAlways,
            Some((Choice::Deny, at)) if at > began => Choice::Deny,
            _ => {
                let choice =
                    self.tab.questions.approve(&self.view.asker(), tool, arguments).await?;
                last_word.insert((choice, Instant::now())).0
            }
        };
        if choice == Choice::Deny { Err(denied()) } else { Ok(()) }
    }

    /// Calls the view's own tool again, as its App might, and gives the App the new result.
    pub(crate) async fn refresh(self: &Arc<Self>) -> Outcome<()> {
        let view = &self.view;
        let _permit = view.budget.admit()?;
        if !view.arguments.is_object() {
            return Err(refusal("this view's arguments were not kept"));
        }
        let params = json!({"name": view.descriptor.tool, "arguments": view.arguments});
        let result = self.answer("tools/call", params).await?;
        if result["isError"] == true {
            let reason = result["content"][0]["text"].as_str().unwrap_or_default();
            return Err(refusal(format!("the tool reported an error. {reason:.500}")));
        }
        view.run.send_replace(Run::with(&Json::of(&result), now_ms()));
        self.services.leases.changed();
        self.clone().deliver_result().await;
        Ok(())
    }

    /// Only `uri` and `cursor` pass, so an App cannot speak for the host in `_meta`.
    pub(super) async fn forward(&self, method: &str, params: &Value) -> Outcome {
        let passed =
            ["uri", "cursor"].into_iter().filter_map(|key| Some((key, params[key].as_str()?)));
        self.view.source().request(method, passed.collect(), self.caller()).await
    }

    async fn callable_tools(&self) -> Outcome<Vec<Value>> {
        let mut tools = self.view.source().tools().await?;
        tools.retain(|tool| is_visible_to(tool, "app"));
        Ok(tools)
    }

    pub(super) async fn callable_tool(&self, name: &str) -> Outcome {
        let mut tools = self.callable_tools().await?.into_iter();
        tools
            .find(|tool| tool["name"] == name)
            .ok_or_else(|| refusal(format!("this App may call no tool named `{name:.100}`")))
    }

    fn caller(&self) -> Arc<dyn clawmcp_pool::Caller> {
        self.tab.caller(self.view.asker())
    }
}
