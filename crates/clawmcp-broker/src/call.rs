//! A call's way through the door: it is resolved, decided, sent and recorded.

use std::sync::Arc;
use std::time::Instant;

use clawmcp_pool::rpc::{Json, Object};
use clawmcp_pool::{Caller, Error};

use crate::activity::{Outcome, Recorder};
use crate::decide::decide;
use crate::{Client, Tool, Verdict};

/// What goes with a tool call.
pub struct Call<'c> {
    /// All the parameters of `tools/call`. Any `name` is replaced.
    pub params: Object,
    /// Hears progress and answers the server's questions.
    pub caller: Arc<dyn Caller>,
    /// Whether the user was shown this call and said yes.
    pub is_approved: bool,
    /// Gives the "Open app" link for a message that the bridge sends.
    pub app_link: Option<&'c (dyn Fn() -> Option<String> + Sync)>,
}

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// There is no such tool for this principal.
    #[error("that tool is not offered; check the server's filter and the tool policy")]
    NotOffered,
    /// The verdict is [`Verdict::Ask`].
    #[error("this call needs the user's approval")]
    NotApproved,
    /// The server failed, or answered with an error.
    #[error("{error}")]
    Server {
        /// Its name.
        server: String,
        /// What happened.
        error: Error,
    },
}

impl Call<'_> {
    /// One that nobody has approved.
    pub fn new(params: Object, caller: Arc<dyn Caller>) -> Self {
        Self { params, caller, is_approved: false, app_link: None }
    }
}

impl CallError {
    /// For `map_err` on what a server did.
    pub fn of(server: &str) -> impl FnOnce(Error) -> Self {
        move |error| Self::Server { server: server.to_owned(), error }
    }

    /// The server's own error.
    pub fn rpc(&self) -> Option<&clawmcp_pool::RpcError> {
        match self {
            Self::Server { error, .. } => error.rpc(),
            Self::NotOffered | Self::NotApproved => None,
        }
    }
}

impl Client {
    /// Decides by the config as it is now, not as it was when `tool` was listed or the user was
    /// asked. Dropping the future cancels the call.
    pub async fn call(&self, tool: &Tool, call: Call<'_>) -> Result<Json, CallError> {
        let mut record = Record {
            recorder: &self.core.events.recorder,
            tool,
            began: Instant::now(),
            outcome: Outcome::Cancelled,
        };
        let outcome = loop {
            match self.send(tool, &call).await {
                Err(CallError::Server { error, .. }) if error.is_superseded() => {}
                outcome => break outcome,
            }
        };
        record.outcome = match &outcome {
            Ok(result) if result.get("isError").is_some_and(|it| it.is_true()) => {
                Outcome::ToolError
            }
            Ok(_) => Outcome::Ok,
            Err(_) => Outcome::Failed,
        };
        outcome
    }

    async fn send(&self, tool: &Tool, call: &Call<'_>) -> Result<Json, CallError> {
        let (tool, verdict) = self.decide_again(tool).ok_or(CallError::NotOffered)?;
        match (verdict, &tool, &self.core.options.bridge) {
            (Verdict::Ask, ..) if !call.is_approved => Err(CallError::NotApproved),
            (Verdict::Deny, ..) | (_, Tool::Bridged { .. }, None) => Err(CallError::NotOffered),
            (_, Tool::Served(served), _) => {
                (served.send(call.params.clone(), Some(call.caller.clone())).await)
                    .map_err(CallError::of(tool.server()))
            }
            (_, Tool::Bridged { name, .. }, Some(bridge)) => {
                let arguments = call.params.get("arguments").and_then(|it| it.parse().ok());
                let link = || call.app_link?();
                let calling = bridge.call_tool_with_app(name, arguments.unwrap_or_default(), link);
                Ok(Json::of(&Box::pin(calling).await))
            }
        }
    }

    fn decide_again(&self, tool: &Tool) -> Option<(Tool, Verdict)> {
        let state = self.core.state();
        let current = match tool.served() {
            None => tool.clone(),
            Some(before) => {
                let is_same = |now: &clawmcp_pool::OfferedTool| {
                    (now.server(), now.original_name(), now.own().is_some())
                        == (before.server(), before.original_name(), before.own().is_some())
                };
                let named = state.toolbox.tool(before.name()).filter(|now| is_same(now)).cloned();
                Tool::Served(named.or_else(|| {
                    let member = state.snapshot.pool.member(before.server()).ok()?;
                    member.own_tools(&member.known_catalog().ok()?).into_iter().find(is_same)
                })?)
            }
        };
        let verdict = decide(&self.principal, &current, state.policy.as_ref());
        Some((current, verdict))
    }
}

/// Written when it is dropped, so that a cancelled call is recorded too.
struct Record<'r> {
    recorder: &'r Recorder,
    tool: &'r Tool,
    began: Instant,
    outcome: Outcome,
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let Self { recorder, tool, began, outcome } = *self;
        recorder.call(tool.server(), tool.original_name(), began.elapsed(), outcome);
    }
}
