//! Who may call what. Lists are filtered by the same function that guards calls.

use std::sync::Arc;

use clawmcp_config::redact::shell_word;
use clawmcp_config::schema::ApprovalMode;
use clawmcp_oversight::{Action, Cause, ClientName, Ruling, Subject};
use clawmcp_registry::AgentPolicy;
use serde_json::Value;

use crate::broker::State;
use crate::{CallError, Tool, lock};

/// An agent that could answer approvals could approve its own commands.
const WITHHELD: &str = "permissions_respond";

/// Who is calling.
#[derive(Clone)]
pub struct Principal {
    /// Where the call comes from.
    pub surface: Surface,
    /// The policy of the agent in whose conversation it is made.
    pub policy: Option<AgentPolicy>,
    /// The name that rules and the history know it by.
    pub client: Option<ClientName>,
    /// Those of a person who has signed in.
    pub groups: Arc<[ClientName]>,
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
    /// It is sent if the App's page has asked the user.
    ConfirmInApp,
    /// It waits for a person's answer, from any place.
    Ask,
    /// It is neither listed nor sent.
    Deny,
}

impl From<Surface> for Principal {
    fn from(surface: Surface) -> Self {
        Self { surface, policy: None, client: None, groups: Arc::default() }
    }
}

/// A verdict, and what it comes from unless that is the surface or OpenClaw's policy.
pub(crate) struct Decided {
    pub(crate) verdict: Verdict,
    pub(crate) cause: Option<Cause>,
}

impl Principal {
    /// Its name, or else where it calls from.
    pub(crate) fn label(&self) -> &str {
        let surface = match self.surface {
            Surface::Hub | Surface::HubWithApps => "(hub)",
            Surface::Connect => "(connect)",
            Surface::Shell => "(shell)",
            Surface::Apps => "(app)",
            Surface::Console => "(console)",
        };
        self.client.as_ref().map_or(surface, ClientName::as_str)
    }
}

impl Verdict {
    pub(crate) fn action(self) -> Action {
        match self {
            Self::Allow | Self::ConfirmInApp => Action::Allow,
            Self::Ask => Action::Ask,
            Self::Deny => Action::Deny,
        }
    }
}

impl From<Ruling> for Decided {
    fn from(Ruling { action, cause }: Ruling) -> Self {
        let verdict = match action {
            Action::Allow => Verdict::Allow,
            Action::Ask => Verdict::Ask,
            Action::Deny => Verdict::Deny,
        };
        Self { verdict, cause: Some(cause) }
    }
}

impl State {
    /// The one decision, for lists and for calls.
    pub(crate) fn decide(&self, who: &Principal, tool: &Tool) -> Decided {
        let verdict = by_surface(who, tool, self.policy.as_ref());
        if verdict == Verdict::Deny || self.rulebook.revision() == 0 {
            return Decided { verdict, cause: None };
        }
        let (server, name) = (tool.server(), tool.original_name());
        let definition = self.rulebook.reads_annotations(server, name).then(|| tool.json(name));
        let annotations = definition.and_then(|definition| definition.get("annotations"));
        let subject = Subject {
            server,
            tool: name,
            annotations: annotations.as_ref(),
            is_held: self.holds(tool),
        };
        let ruled = Decided::from(self.rulebook.judge(who.client.as_ref(), &who.groups, &subject));
        if ruled.verdict == Verdict::Allow { Decided { verdict, ..ruled } } else { ruled }
    }

    /// Whether only a rule or a pin could deny it.
    pub(crate) fn is_on_surface(&self, who: &Principal, tool: &Tool) -> bool {
        by_surface(who, tool, self.policy.as_ref()) != Verdict::Deny
    }

    fn holds(&self, tool: &Tool) -> bool {
        let own = tool.served().and_then(|served| served.own());
        let Some((pin, own)) = self.rulebook.pin(tool.server()).zip(own) else { return false };
        let mut held = lock(&self.held);
        if let Some((_, is_held)) = held.get(tool.name()).filter(|(judged, _)| judged == own.json())
        {
            return *is_held;
        }
        let is_held = pin.holds_back(own);
        lock(&self.unnoted).extend(tool.served().filter(|_| is_held).cloned());
        held.insert(tool.name().to_owned(), (own.json().clone(), is_held));
        is_held
    }
}

/// The generated tool that does what a request does, or else the request's own name.
pub(crate) fn generated_name(method: &str) -> &str {
    match method {
        "resources/read" | "resources/subscribe" => "resources_read",
        "resources/list" | "resources/templates/list" => "resources_list",
        "prompts/get" => "prompts_get",
        "prompts/list" | "completion/complete" => "prompts_list",
        other => other,
    }
}

/// For a model, with what its user can do.
pub(crate) fn refusal(who: &Principal, (server, tool): (&str, &str), cause: &Cause) -> CallError {
    let word = shell_word(server);
    CallError::Refused(match cause {
        Cause::Pin => format!(
            "{server}/{tool} is held back, because it is new or has changed since the user pinned \
             the server. Ask them to review it with `clawmcp pin {word} --diff`. A copy that \
             runs since before an update needs `clawmcp reload {word}`."
        ),
        Cause::Removed => format!("The user has removed the client `{}`.", who.label()),
        Cause::Broken(problem) => {
            format!("Every tool is denied until the user mends a file of clawmcp's: {problem}")
        }
        Cause::Away(reason) => {
            format!("Every tool is denied until clawmcp can use its database again: {reason}")
        }
        _ => format!("The user does not allow {server}/{tool}: it is denied by {cause}."),
    })
}

/// `policy` is the one that holds for everybody.
fn by_surface(who: &Principal, tool: &Tool, policy: Option<&AgentPolicy>) -> Verdict {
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
            Verdict::ConfirmInApp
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
