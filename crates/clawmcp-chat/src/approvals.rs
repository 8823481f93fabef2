//! What the agent wants to do in a conversation, and may not without the user.

use clawmcp_apps::Outcome;
use clawmcp_gateway::{Decision, Error};
use serde::Serialize;

use crate::{Chat, failure};

/// An open request for approval.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    id: String,
    /// Of a shell command.
    command: Option<String>,
    /// Where that would run.
    host: Option<String>,
    /// Of a plugin's action.
    title: Option<String>,
    description: Option<String>,
    decisions: Vec<Decision>,
}

impl Chat {
    /// The approvals that are open in a conversation. From now on, its changes include theirs.
    pub async fn approvals(&self, conversation: &str) -> Outcome<Vec<Approval>> {
        let open = match self.connection().await?.watch_approvals(conversation).await {
            // The conversation can be read all the same.
            Err(error @ Error::Refused { .. }) => {
                tracing::warn!("the chat cannot show approvals: {error}");
                Vec::new()
            }
            open => open.map_err(failure)?,
        };
        let shown = |approval: clawmcp_gateway::Approval| {
            let text = |key| Some(approval.request.get(key)?.as_str()?.to_owned());
            Approval {
                command: text("command"),
                host: text("nodeId").or(text("host")),
                title: text("title"),
                description: text("description").or(text("warningText")),
                decisions: approval.allowed_decisions,
                id: approval.id,
            }
        };
        Ok(open.into_iter().map(shown).collect())
    }

    /// Answers an approval. It fails if that was settled otherwise before.
    pub async fn decide(&self, id: &str, decision: Decision) -> Outcome<()> {
        let connection = self.connection().await?;
        let approval = connection.approval(id).await.map_err(failure)?;
        if !approval.allowed_decisions.contains(&decision) {
            return Err(failure(format!("this approval does not take `{decision}`")));
        }
        let settled = connection.resolve_approval(&approval, decision).await.map_err(failure)?;
        let is_ours = settled.decision == Some(decision);
        is_ours.then_some(()).ok_or_else(|| failure(format!("it was already {}", settled.status)))
    }
}
