//! Who may call what. Lists are filtered by the same function that guards calls.

use clawmcp_config::schema::ApprovalMode;
use clawmcp_registry::AgentPolicy;
use serde_json::Value;

use crate::Tool;

/// An agent that could answer approvals could approve its own commands.
const WITHHELD: &str = "permissions_respond";

/// Who is calling.
#[derive(Clone)]
pub struct Principal {
    /// Where the call comes from.
    pub surface: Surface,
    /// The policy of the agent in whose conversation it is made.
    pub policy: Option<AgentPolicy>,
}

/// Where a call comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Surface {
    /// A client of the hub.
    Hub,
    /// A client of the hub that shows Apps itself, and so makes their calls too.
    HubWithApps,
    /// The client of `connect`, which gets a server's own tools as they are.
    Connect,
    /// `clawmcp call`.
    Shell,
    /// An App, or the page that opens one.
    Apps,
    /// The operator, trying a tool on the settings page.
    Console,
}

/// What becomes of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It is sent.
    Allow,
    /// It is sent once the user has approved it.
    Ask,
    /// It is neither listed nor sent.
    Deny,
}

impl From<Surface> for Principal {
    fn from(surface: Surface) -> Self {
        Self { surface, policy: None }
    }
}

/// `policy` is the one that holds for everybody.
pub(crate) fn decide(who: &Principal, tool: &Tool, policy: Option<&AgentPolicy>) -> Verdict {
    if policy.into_iter().chain(&who.policy).any(|policy| !policy.allows(tool.name())) {
        return Verdict::Deny;
    }
    let Some(served) = tool.served() else {
        let is_offered =
            matches!(who.surface, Surface::Hub | Surface::HubWithApps) && tool.name() != WITHHELD;
        return if is_offered { Verdict::Allow } else { Verdict::Deny };
    };
    let mode =
        || served.member().server().codex().and_then(|codex| codex.default_tools_approval_mode);
    match (who.surface, served.own()) {
        (Surface::Hub, Some(own)) if !own.is_visible_to_model() => Verdict::Deny,
        (Surface::Shell, Some(own)) if !own.is_for_model() => Verdict::Deny,
        (Surface::Apps | Surface::Console, Some(own)) if own.runs_only_as_task() => Verdict::Deny,
        (Surface::Connect, None) => Verdict::Deny,
        (Surface::Apps, Some(own))
            if needs_approval(mode().unwrap_or_default(), own.definition()) =>
        {
            Verdict::Ask
        }
        _ => Verdict::Allow,
    }
}

/// Whether an App's call of the tool with this definition waits for the user.
pub fn needs_approval(mode: ApprovalMode, tool: &Value) -> bool {
    let hints = &tool["annotations"];
    let is_harmless = (hints["readOnlyHint"] == true && hints["destructiveHint"] != true)
        || (hints["destructiveHint"] == false && hints["openWorldHint"] == false);
    mode != ApprovalMode::Approve && !(mode == ApprovalMode::Auto && is_harmless)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_mode_and_the_hints_decide_who_is_asked() {
        use ApprovalMode::{Approve, Auto, Prompt};
        for (mode, hints, expected) in [
            (Auto, json!({}), true),
            (Auto, json!({"readOnlyHint": true}), false),
            (Auto, json!({"readOnlyHint": true, "destructiveHint": true}), true),
            (Auto, json!({"destructiveHint": false}), true),
            (Auto, json!({"destructiveHint": false, "openWorldHint": false}), false),
            (Prompt, json!({"readOnlyHint": true}), true),
            (Approve, json!({"destructiveHint": true}), false),
        ] {
            assert_eq!(
                needs_approval(mode, &json!({"annotations": hints})),
                expected,
                "{mode:?} {hints}"
            );
        }
    }
}
