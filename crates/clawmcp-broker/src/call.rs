//! A call's way through the door: it is resolved, decided, approved, sent and recorded.

use std::sync::Arc;

use clawmcp_oversight::history::Decision;
use clawmcp_oversight::{Action, Cause, Subject};
use clawmcp_pool::rpc::{Json, Object};
use clawmcp_pool::{Caller, Error};

use crate::asking::Question;
use crate::decide::{Decided, generated_name, refusal};
use crate::recording::Recording;
use crate::{Client, Tool, Verdict};

/// What goes with a tool call.
pub struct Call<'c> {
    /// All the parameters of `tools/call`. Any `name` is replaced.
    pub params: Object,
    /// Hears progress and answers the server's questions.
    pub caller: Arc<dyn Caller>,
    /// Whether an App's page has shown the user this call, and they said yes.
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
    /// The verdict is [`Verdict::ConfirmInApp`].
    #[error("this call needs the user's approval")]
    NotApproved,
    /// A rule, a pin or a person has said no. The text tells a model why.
    #[error("{0}")]
    Refused(String),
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
        if let Self::Server { error, .. } = self { error.rpc() } else { None }
    }
}

impl Client {
    /// Decides by the config and the rules as they are now, not as they were when `tool` was listed
    /// or the user was asked. Dropping the future cancels the call.
    pub async fn call(&self, tool: &Tool, call: Call<'_>) -> Result<Json, CallError> {
        let names = (tool.server(), tool.original_name());
        let mut recording = Recording::begin(self, names, call.params.get("arguments"));
        if self.core.rounds.take(&recording, &call.params)
            && !self.core.oversight().current().is_stale()
        {
            recording.record.decision = Some(Decision::Approved);
        }
        let outcome = loop {
            let successor = self.successor();
            match self.pass(tool, &call, &mut recording).await {
                Err(CallError::Server { error, .. })
                    if error.is_superseded() && successor.await => {}
                outcome => break outcome,
            }
        };
        match &outcome {
            Ok(result) if recording.is_approved() => {
                self.core.rounds.expect(&recording, &call.params, result)
            }
            Err(CallError::Refused(_)) => self.note_held(),
            _ => {}
        }
        recording.end(&outcome);
        outcome
    }

    async fn pass(
        &self,
        tool: &Tool,
        call: &Call<'_>,
        recording: &mut Recording<'_>,
    ) -> Result<Json, CallError> {
        let tool = loop {
            let (current, decided) = self.decide_as_running(tool).await?;
            let question = || Question {
                arguments: call.params.get("arguments"),
                caller: &call.caller,
                decide: Box::new(|| self.decide_again(tool).ok().map(|(_, decided)| decided)),
            };
            match decided.verdict {
                Verdict::ConfirmInApp if !call.is_approved => return Err(CallError::NotApproved),
                _ if self.admits(&decided, recording)? => break current,
                _ => Box::pin(self.ask(question(), &decided, recording)).await?,
            }
        };
        match (&tool, &self.core.options.bridge) {
            (Tool::Served(served), _) => {
                (served.send(call.params.clone(), Some(call.caller.clone())).await)
                    .map_err(CallError::of(tool.server()))
            }
            (Tool::Bridged { name, .. }, Some(bridge)) => {
                let arguments = call.params.get("arguments").and_then(|it| it.parse().ok());
                let link = || call.app_link?();
                let calling = bridge.call_tool_with_app(name, arguments.unwrap_or_default(), link);
                Ok(Json::of(&Box::pin(calling).await))
            }
            (Tool::Bridged { .. }, None) => Err(CallError::NotOffered),
        }
    }

    /// Says why a rule or a pin keeps this tool from the list, and records that as a refused call.
    /// `None` if neither does. It never sends anything.
    pub async fn refuse(&self, server: &str, name: &str, arguments: &Json) -> Option<CallError> {
        let tools = self.all_own_tools(server).await.ok()?;
        let tool = tools.iter().find(|tool| tool.original_name() == name)?;
        let decided = self.core.state().decide(&self.principal, tool);
        let cause = decided.cause.as_ref().filter(|_| decided.verdict == Verdict::Deny)?;
        let mut recording = Recording::begin(self, (server, name), Some(arguments));
        let outcome = Err(refusal(&self.principal, recording.names, cause));
        recording.note(&decided);
        recording.end(&outcome);
        outcome.err()
    }

    /// Sends any request but `tools/call`, which is refused here. To read a resource or get a prompt
    /// is ruled like a call of the tool that is generated for it.
    pub async fn request(
        &self,
        server: &str,
        method: &str,
        params: Object,
        caller: Arc<dyn Caller>,
    ) -> Result<Json, CallError> {
        if method == "tools/call" {
            return Err(CallError::NotOffered);
        }
        let sending = self.with_member(server, |member| {
            let (params, caller) = (params.clone(), caller.clone());
            async move { member.request(method, params, Some(caller)).await }
        });
        let decide = || self.decide_request(server, method, params.text("uri").as_deref());
        if decide().verdict == Verdict::Allow {
            return sending.await.map_err(CallError::of(server));
        }
        let (names, arguments) = ((server, generated_name(method)), params.to_json());
        let mut recording = Recording::begin(self, names, Some(&arguments));
        let passing = async {
            while let decided = decide()
                && !self.admits(&decided, &mut recording)?
            {
                let (arguments, decide) = (Some(&arguments), Box::new(|| Some(decide())));
                let question = Question { arguments, caller: &caller, decide };
                Box::pin(self.ask(question, &decided, &mut recording)).await?;
            }
            sending.await.map_err(CallError::of(server))
        };
        let outcome = passing.await;
        recording.end(&outcome);
        outcome
    }

    /// What becomes of a request that is no tool call.
    pub(crate) fn decide_request(&self, server: &str, method: &str, uri: Option<&str>) -> Decided {
        let (tool, hints) =
            (generated_name(method), Json::object([("readOnlyHint", &Json::of(&true))]));
        let annotations = Some(&hints).filter(|_| tool != method);
        let subject = Subject { server, tool, annotations, is_held: false };
        let ruling =
            self.core.oversight().current().judge(self.name(), &self.principal.groups, &subject);
        let has_tool = || {
            let state = self.core.state();
            let mut own =
                state.toolbox.tools().filter(|it| it.server() == server && it.own().is_some());
            own.any(|tool| self.offers(&state, &Tool::Served(tool.clone())))
        };
        // These only serve a tool that it may call.
        let is_auxiliary = method.starts_with("tasks/")
            || (method == "resources/read"
                && uri.is_some_and(|uri| uri.starts_with("ui://"))
                && (ruling.action == Action::Allow || has_tool()));
        let decided = Decided::from(ruling);
        match (decided.verdict, &decided.cause) {
            (_, Some(Cause::Removed | Cause::Broken(_) | Cause::Away(_))) => decided,
            (Verdict::Deny, _) if !is_auxiliary => decided,
            (Verdict::Ask, _) if !is_auxiliary && method != "completion/complete" => decided,
            _ => Decided { verdict: Verdict::Allow, cause: None },
        }
    }

    /// False if a person has yet to be asked.
    fn admits(&self, decided: &Decided, recording: &mut Recording) -> Result<bool, CallError> {
        recording.note(decided);
        match (decided.verdict, &decided.cause) {
            (Verdict::Deny, Some(cause)) => Err(refusal(&self.principal, recording.names, cause)),
            (Verdict::Deny, None) => Err(CallError::NotOffered),
            (Verdict::Ask, _) => Ok(recording.is_approved()),
            (Verdict::Allow | Verdict::ConfirmInApp, _) => Ok(true),
        }
    }

    /// Pins and annotations are judged by what the running server lists, and not by the cache.
    async fn decide_as_running(&self, tool: &Tool) -> Result<(Tool, Decided), CallError> {
        let (current, decided) = self.decide_again(tool)?;
        let is_settled = decided.verdict == Verdict::Deny
            && !matches!(
                &decided.cause,
                Some(Cause::Pin | Cause::Rule(_, clawmcp_oversight::Rule { only: Some(_), .. }))
            );
        let matters = self.core.oversight().current().reads_definitions(tool.server());
        match current.served().filter(|_| matters && !is_settled) {
            Some(served) => {
                let member = served.member();
                Box::pin(member.confirm_tools()).await.map_err(CallError::of(member.name()))?;
                self.decide_again(tool)
            }
            None => Ok((current, decided)),
        }
    }

    fn decide_again(&self, tool: &Tool) -> Result<(Tool, Decided), CallError> {
        let state = self.core.state();
        let current = match tool.served() {
            None => tool.clone(),
            Some(before) => {
                let is_same = |now: &clawmcp_pool::OfferedTool| {
                    (now.server(), now.original_name(), now.own().is_some())
                        == (before.server(), before.original_name(), before.own().is_some())
                };
                let named = state.toolbox.tool(before.name()).filter(|now| is_same(now)).cloned();
                let found = named.or_else(|| {
                    let member = state.snapshot.pool.member(before.server()).ok()?;
                    member.own_tools(&member.known_catalog().ok()?).into_iter().find(is_same)
                });
                Tool::Served(found.ok_or(CallError::NotOffered)?)
            }
        };
        let decided = state.decide(&self.principal, &current);
        Ok((current, decided))
    }
}
