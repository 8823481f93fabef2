//! Holds a call until a person has answered, in whichever place they answer first.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::Config;
use clawmcp_gateway::{Endpoint, Overrides, Scope};
use clawmcp_oversight::approvals::{Answer, Approval, Place, ask_in_chat};
use clawmcp_oversight::history::{Decision, Outcome, Record};
use clawmcp_oversight::store::Pending;
use clawmcp_oversight::{Cause, Oversight, Time};
use clawmcp_pool::Caller;
use clawmcp_pool::rpc::Json;
use futures::future::BoxFuture;
use serde_json::json;
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

use crate::decide::Decided;
use crate::recording::Recording;
use crate::{CallError, Client, Verdict};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const POLLS_BETWEEN_PROGRESS: u32 = 20;

/// The person who has typed a command, and is still there.
pub trait Approver: Send + Sync {
    /// `None` leaves the answer to the other places. Dropping the future withdraws the question.
    fn ask<'a>(&'a self, approval: &'a Approval) -> BoxFuture<'a, Option<bool>>;
}

/// A call that must be approved.
pub(crate) struct Question<'q> {
    pub(crate) arguments: Option<&'q Json>,
    pub(crate) caller: &'q Arc<dyn Caller>,
    /// What would become of it now.
    pub(crate) decide: Box<dyn Fn() -> Option<Decided> + Send + Sync + 'q>,
}

/// The question in the person's chat. Dropping it takes that back.
struct Chat {
    settled: oneshot::Sender<bool>,
    /// Why it is not in the chat.
    failure: watch::Receiver<Option<String>>,
}

impl Client {
    /// Returns once the call is approved, or is no longer one to ask about.
    pub(crate) async fn ask(
        &self,
        question: Question<'_>,
        decided: &Decided,
        recording: &mut Recording<'_>,
    ) -> Result<(), CallError> {
        let settings = self.core.oversight().current().settings().clone();
        let wait = Duration::from_secs(settings.ask_seconds.into());
        let (server, tool) = recording.names;
        let approval = Approval::new(
            [self.principal.label(), server, tool],
            question.arguments,
            &self.redactor(server),
            decided.cause.as_ref().map(Cause::label).unwrap_or_default(),
            wait,
        );
        recording.record.approval.get_or_insert_with(|| approval.id.clone());
        let (oversight, begun) = (self.core.oversight().clone(), unfinished(&recording.record));
        let raised = approval.clone();
        let pending = blocking(move || {
            oversight.record_durably(&begun)?;
            oversight.raise(&raised)
        });
        let pending = pending.await?;
        let chat = settings.ask_in_chat.then(|| self.ask_in_chat(&approval));
        let takes_form = matches!(&decided.cause, Some(Cause::Rule(_, rule)) if rule.form);
        let is_expired = tokio::select! {
            is_expired = await_answer(&approval, &*pending, &question) => is_expired,
            never = self.ask_caller(&approval, &question, takes_form) => never,
        };
        let refused = |why: String| {
            CallError::Refused(format!("{why} The call of {server}/{tool} was not made."))
        };
        let Some(Answer { allows, place }) = blocking(move || pending.withdraw()).await? else {
            let failure =
                chat.and_then(|chat| Some(format!(" {}.", chat.failure.borrow().as_ref()?)));
            let (wait, failure) = (humantime::format_duration(wait), failure.unwrap_or_default());
            let why = format!(
                "The user's approval was needed, and no answer came within {wait}.{failure}"
            );
            return if is_expired { Err(refused(why)) } else { Ok(()) };
        };
        let _ = chat.map(|chat| chat.settled.send(allows));
        recording.record.place = Some(place.as_str().to_owned());
        recording.record.decision =
            Some(if allows { Decision::Approved } else { Decision::Rejected });
        if !allows {
            return Err(refused("The user was asked, and denied it.".to_owned()));
        }
        let (oversight, approved) = (self.core.oversight().clone(), unfinished(&recording.record));
        blocking(move || oversight.record_durably(&approved)).await
    }

    /// Puts the question to whoever is calling, where they may answer it. It never ends.
    async fn ask_caller(
        &self,
        approval: &Approval,
        question: &Question<'_>,
        takes_form: bool,
    ) -> bool {
        let answer = match &self.approver {
            Some(approver) => approver.ask(approval).await.zip(Some(Place::Terminal)),
            None if takes_form => {
                ask_in_form(approval, question.caller).await.zip(Some(Place::Form))
            }
            None => None,
        };
        if let Some((allows, place)) = answer {
            give(self.core.oversight(), approval, Answer { allows, place }).await;
        }
        std::future::pending().await
    }

    fn ask_in_chat(&self, approval: &Approval) -> Chat {
        let ((settled, was_allowed), (failed, failure)) =
            (oneshot::channel(), watch::channel(None));
        let (approval, overrides) = (approval.clone(), self.core.options.gateway.clone());
        let (events, snapshot) = (self.core.events.clone(), self.core.snapshot());
        self.core.errands.spawn(async move {
            let report = |error: Option<String>| {
                let problem = error.map(|error| format!("The chat could not be asked: {error}"));
                let is_new = failed.send_replace(problem.clone()) != problem;
                if let Some(problem) = problem.filter(|_| is_new) {
                    events.problem(&approval.server, &problem);
                }
            };
            let gateway = match find_gateway(&snapshot.config, overrides).await {
                Ok(gateway) => gateway,
                Err(error) => return report(Some(error.to_string())),
            };
            let settled = async { was_allowed.await.unwrap_or(false) };
            let asking = ask_in_chat(gateway, &approval, settled, |error| {
                report(error.map(ToString::to_string));
            });
            if let Some(allows) = asking.await {
                give(&events.oversight, &approval, Answer { allows, place: Place::Chat }).await;
            }
        });
        Chat { settled, failure }
    }
}

/// Keeps an answer through an outage of the store. Another answer may have come first.
async fn give(oversight: &Arc<Oversight>, approval: &Approval, answer: Answer) {
    while Time::now() < approval.expires_at {
        let (oversight, id) = (oversight.clone(), approval.id.clone());
        let giving = tokio::task::spawn_blocking(move || oversight.answer(&id, answer, None));
        if !matches!(giving.await, Ok(Err(clawmcp_oversight::Error::Away(_)))) {
            return;
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn find_gateway(
    config: &Config,
    overrides: Overrides,
) -> Result<clawmcp_gateway::Client, Failure> {
    let (paths, environment) = (config.paths().clone(), config.environment().clone());
    let finding = tokio::task::spawn_blocking(move || {
        let endpoint = Endpoint::resolve(&paths, &environment, overrides)?;
        Ok(clawmcp_gateway::Client::new(endpoint, &paths, &[Scope::Approvals]))
    });
    finding.await?
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Until there is an answer or the rules have changed, or else, with true, until its time is up.
async fn await_answer(approval: &Approval, pending: &dyn Pending, question: &Question<'_>) -> bool {
    for polls in 0_u32.. {
        let is_still_asked = (question.decide)().is_some_and(|it| it.verdict == Verdict::Ask);
        if pending.answer().is_some() || !is_still_asked {
            return false;
        }
        if Time::now() >= approval.expires_at || question.caller.has_left() {
            break;
        }
        if polls % POLLS_BETWEEN_PROGRESS == 0 {
            // So small that the server's own progress goes on from it.
            let progress = f64::from(polls + 1) / 1e9;
            let params =
                json!({"progress": progress, "message": "Waiting for the user's approval"});
            question.caller.notify_raw("notifications/progress", Json::of(&params));
        }
        sleep(POLL_INTERVAL).await;
    }
    true
}

/// `None` if the client has no forms, or its user has put this one aside.
async fn ask_in_form(approval: &Approval, caller: &Arc<dyn Caller>) -> Option<bool> {
    if !clawmcp_pool::rpc::takes_forms(&caller.capabilities()?.value()) {
        return None;
    }
    let form = json!({
        "message": format!("{} with {}\nAccept to allow it once.", approval.title(), approval.arguments),
        "requestedSchema": {"type": "object", "properties": {}},
    });
    let answer = caller.answer_raw("elicitation/create", Json::of(&form)).await.ok()?;
    match answer.get("action")?.text()?.as_str() {
        "accept" => Some(true),
        "decline" => Some(false),
        _ => None,
    }
}

fn unfinished(record: &Record) -> Record {
    Record { outcome: Outcome::Unfinished, ..record.clone() }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, clawmcp_oversight::Error> + Send + 'static,
) -> Result<T, CallError> {
    let outcome = async { Ok::<_, Failure>(tokio::task::spawn_blocking(work).await??) };
    outcome.await.map_err(|error| {
        CallError::Refused(format!(
            "The call needs approval and a record, and was not made: {error}"
        ))
    })
}
