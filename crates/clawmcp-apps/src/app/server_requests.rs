//! What an App asks of its own server.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Mount;
use crate::document::is_visible_to;
use crate::questions::{Approval, PageCaller};
use crate::{Outcome, lock, refusal, text};

impl Mount {
    pub(super) async fn list_tools(&self) -> Outcome {
        Ok(json!({"tools": self.callable_tools().await?}))
    }

    pub(super) async fn call_tool(&self, params: &Value) -> Outcome {
        let (name, source) = (text(params, "name")?, &self.view.source);
        self.view.budget.tool_calls.count_soon().await?;
        let arguments = params.get("arguments").cloned().unwrap_or_else(|| json!({}));
        let tool = self.callable_tool(name).await;
        if tool.is_err() {
            source.refuse_hidden(name, &arguments).await?;
        }
        let tool = tool?;
        let is_asked = source.needs_approval(&tool).await?;
        if is_asked && !lock(&self.approved).contains(name) {
            if self.tab.approve(&self.view.summary(), &tool, &arguments, true).await?
                == Approval::WhileOpen
            {
                lock(&self.approved).insert(name.to_owned());
            }
            // The config may have changed while the user decided.
            self.callable_tool(name).await?;
        }
        if let Some(file) = &self.view.file {
            // The call names the file to the server.
            file.check(&self.tab)?;
        }
        source.call(self.view.call_params(name, arguments), self.caller(), is_asked).await
    }

    /// Only `uri` and `cursor` pass, so an App cannot speak for the host in `_meta`.
    pub(super) async fn forward(&self, method: &str, params: &Value) -> Outcome {
        let passed =
            ["uri", "cursor"].into_iter().filter_map(|key| Some((key, params[key].as_str()?)));
        self.view.source.request(method, passed.collect(), self.caller()).await
    }

    async fn callable_tools(&self) -> Outcome<Vec<Value>> {
        let mut tools = self.view.source.tools().await?;
        tools.retain(|tool| is_visible_to(tool, "app"));
        Ok(tools)
    }

    pub(super) async fn callable_tool(&self, name: &str) -> Outcome {
        let mut tools = self.callable_tools().await?.into_iter();
        tools
            .find(|tool| tool["name"] == name)
            .ok_or_else(|| refusal(format!("this App may call no tool named `{name:.100}`")))
    }

    fn caller(&self) -> Arc<PageCaller> {
        Arc::new(PageCaller { tab: self.tab.clone(), view: self.view.summary() })
    }
}
