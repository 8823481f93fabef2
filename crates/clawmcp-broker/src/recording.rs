//! What is written of one call, to the log and to the history.

use std::time::Instant;

use clawmcp_config::redact::Redactor;
use clawmcp_oversight::history::{Decision, Outcome, Record};
use clawmcp_oversight::{Action, Cause};
use clawmcp_pool::rpc::Json;

use crate::decide::Decided;
use crate::{CallError, Client, Verdict, activity, lock};

/// Written when it is dropped, so that a cancelled call is recorded too.
pub(crate) struct Recording<'r> {
    door: &'r Client,
    /// The server and the tool.
    pub(crate) names: (&'r str, &'r str),
    began: Instant,
    pub(crate) record: Record,
}

impl<'r> Recording<'r> {
    pub(crate) fn begin(
        door: &'r Client,
        names: (&'r str, &'r str),
        arguments: Option<&Json>,
    ) -> Self {
        let mut record = Record::new(door.principal.label(), names.0, names.1, Outcome::Cancelled);
        record.decision = Some(Decision::Allow);
        record.request_bytes = arguments.map_or(0, |it| it.bytes().len() as u64);
        if door.core.oversight().current().settings().history_arguments {
            record.keep_arguments(arguments, &door.redactor(names.0));
        }
        Self { door, names, began: Instant::now(), record }
    }

    pub(crate) fn is_approved(&self) -> bool {
        self.record.decision == Some(Decision::Approved)
    }

    pub(crate) fn note(&mut self, decided: &Decided) {
        if self.is_approved() && decided.verdict != Verdict::Deny {
            return;
        }
        let action = decided.verdict.action();
        self.record.place = None;
        self.record.decision = Some(match action {
            Action::Allow => Decision::Allow,
            Action::Ask => Decision::Unanswered,
            Action::Deny => Decision::Deny,
        });
        let is_telling = |cause: &&Cause| **cause != Cause::Default || action != Action::Allow;
        self.record.rule = decided.cause.as_ref().filter(is_telling).map(Cause::label);
    }

    pub(crate) fn end(&mut self, outcome: &Result<Json, CallError>) {
        self.record.response_bytes = outcome.as_ref().map_or(0, |it| it.bytes().len() as u64);
        self.record.outcome = match outcome {
            Ok(result) if result.get("isError").is_some_and(|it| it.is_true()) => {
                Outcome::ToolError
            }
            Ok(_) => Outcome::Ok,
            Err(CallError::Server { .. }) => Outcome::Failed,
            Err(CallError::Refused(_)) => Outcome::Refused,
            Err(CallError::NotOffered | CallError::NotApproved) => {
                self.record.decision = Some(Decision::Deny);
                Outcome::Refused
            }
        };
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        let (core, duration) = (&self.door.core, self.began.elapsed());
        let outcome = match self.record.outcome {
            Outcome::Ok => activity::Outcome::Ok,
            Outcome::ToolError => activity::Outcome::ToolError,
            Outcome::Cancelled => activity::Outcome::Cancelled,
            _ => activity::Outcome::Failed,
        };
        core.events.recorder.call(self.names.0, self.names.1, duration, outcome);
        self.record.duration_ms = duration.as_millis().try_into().unwrap_or(u64::MAX);
        core.oversight().record(&self.record);
        core.call_observer.get().inspect(|observe| observe(&self.record, duration));
    }
}

impl Client {
    /// Leaves what pins have held back where `pin --diff` finds it.
    pub(crate) fn note_held(&self) {
        let held = std::mem::take(&mut *lock(&self.core.state().unnoted));
        for tools in held.chunk_by(|a, b| a.server() == b.server()) {
            let (oversight, member) = (self.core.oversight().clone(), tools[0].member().clone());
            let own: Vec<_> = tools.iter().filter_map(|tool| tool.own().cloned()).collect();
            self.core.errands.spawn_blocking(move || {
                let _ = oversight.note_held(member.name(), &own, member.server().redactor());
            });
        }
    }

    /// Knows the secrets of this server's entry.
    pub(crate) fn redactor(&self, server: &str) -> Redactor {
        self.member(server).map(|member| member.server().redactor().clone()).unwrap_or_default()
    }
}
