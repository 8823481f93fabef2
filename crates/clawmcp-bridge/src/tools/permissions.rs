//! Listing and answering approvals.

use clawmcp_gateway::{Approval, ApprovalKind, Decision};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::Text;
use super::{Effect, Outcome, Reply, Tool, ToolError, record};
use crate::Bridge;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListOpen {}

impl Tool for ListOpen {
    const NAME: &str = "permissions_list_open";
    const DESCRIPTION: &str =
        "List the commands and plugin actions that wait for approval, oldest first.";

    fn output() -> Value {
        let approval = record(&[("kind", "string"), ("id", "string"), ("request", "object")]);
        json!({"approvals": {"type": "array", "items": approval}, "incomplete": {"type": "string"}})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        bridge.gateway.caught_up().await?;
        let (approvals, why_incomplete) = bridge.feed.approvals.list();
        Ok(Reply::new(format!("approvals: {}", approvals.len()), json!({"approvals": approvals}))
            .lines(approvals)
            .note("incomplete", why_incomplete))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Respond {
    /// The approval's kind.
    #[schemars(with = "String", extend("enum" = [ApprovalKind::Exec, ApprovalKind::Plugin]))]
    kind: ApprovalKind,
    /// The approval's id.
    id: Text,
    /// One of the approval's allowedDecisions.
    #[schemars(with = "String", extend("enum" = [Decision::AllowOnce, Decision::AllowAlways, Decision::Deny]))]
    decision: Decision,
}

impl Respond {
    /// The Gateway would turn a wrong kind or decision into a denial, which cannot be taken back.
    fn check(&self, approval: &Approval) -> Result<(), ToolError> {
        if approval.is_ours() {
            return Err(self
                .refusal("is about an agent's tool call, and only a person may answer it".into()));
        }
        if approval.kind != self.kind {
            return Err(self.refusal(format!("is of kind {}, not {}", approval.kind, self.kind)));
        }
        if self.decision != Decision::Deny && !approval.allowed_decisions.contains(&self.decision) {
            return Err(self.refusal(format!(
                "does not offer {}; choose from {}",
                self.decision,
                json!(approval.allowed_decisions)
            )));
        }
        Ok(())
    }

    fn refusal(&self, problem: String) -> ToolError {
        ToolError::Approval { id: self.id.0.clone(), problem }
    }
}

impl Tool for Respond {
    const NAME: &str = "permissions_respond";
    const DESCRIPTION: &str = "Allow or deny an open approval. Allowing lets the Gateway's agent run the command or action.";
    const EFFECT: Effect = Effect::MayDestroy;

    fn output() -> Value {
        json!({"result": record(&[("ok", "boolean")])})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        if bridge.feed.options.is_narrowed() {
            bridge.gateway.caught_up().await?;
            if !bridge.feed.approvals.knows(&self.id.0) {
                return Err(
                    self.refusal("is not open in the conversations of this bridge".to_owned())
                );
            }
        }
        let connection = bridge.gateway.connection().await?;
        let approval = connection.approval(&self.id.0).await?;
        self.check(&approval)?;
        let settled = connection.resolve_approval(&approval, self.decision).await?;
        bridge.feed.approvals.record(settled.clone());
        // Repeating the decision that stands is no failure.
        if settled.decision != Some(self.decision) {
            return Err(self.refusal(format!("was already settled: {}", settled.status)));
        }
        Ok(Reply::new("approval resolved", json!({"result": {"ok": true}})))
    }
}
