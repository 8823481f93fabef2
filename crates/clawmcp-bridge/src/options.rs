//! What a client may see and do.

use clawmcp_gateway::{Route, Scope};

/// How a [`crate::Bridge`] behaves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Push messages and permission verdicts to the client as Claude channel notifications.
    pub claude_channel: bool,
    /// The session key of a conversation to which Claude's permission requests are posted.
    pub permission_conversation: Option<String>,
    /// Offer no tool that changes anything.
    pub read_only: bool,
    /// Which approvals the client sees.
    pub approvals: ApprovalAccess,
    /// The only channels to show, unless empty.
    pub channels: Vec<String>,
    /// The session keys of the only conversations to show, unless empty.
    pub conversations: Vec<String>,
}

/// Which approvals a client sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApprovalAccess {
    /// None, and Claude's permission requests are not relayed.
    None,
    /// Those of the sessions that it sees.
    #[default]
    Sessions,
    /// Also those without a session, which takes the admin scope. With `channels` or
    /// `conversations` it is the same as `Sessions`.
    All,
}

impl Options {
    /// The scopes that the Gateway client must ask for.
    pub fn scopes(&self) -> Vec<Scope> {
        [
            (Scope::Read, true),
            (Scope::Write, !self.read_only),
            (Scope::Approvals, self.has_approvals()),
            (Scope::Admin, self.has_all_approvals()),
        ]
        .into_iter()
        .filter_map(|(scope, is_needed)| is_needed.then_some(scope))
        .collect()
    }

    /// Whether the client may see the session with this key and route.
    pub fn shows(&self, key: &str, route: Option<&Route>) -> bool {
        let on_channel =
            |name: &String| route.is_some_and(|route| route.channel.eq_ignore_ascii_case(name));
        (self.channels.is_empty() || self.channels.iter().any(on_channel))
            && (self.conversations.is_empty()
                || self.conversations.iter().any(|shown| shown == key))
    }

    pub(crate) fn is_narrowed(&self) -> bool {
        !self.channels.is_empty() || !self.conversations.is_empty()
    }

    /// Whether its messages matter: they are shown, or may answer a permission request.
    pub(crate) fn follows(&self, key: &str, route: Option<&Route>) -> bool {
        self.shows(key, route) || self.permission_conversation.as_deref() == Some(key)
    }

    pub(crate) fn has_approvals(&self) -> bool {
        self.approvals != ApprovalAccess::None
    }

    pub(crate) fn has_all_approvals(&self) -> bool {
        self.approvals == ApprovalAccess::All && !self.is_narrowed()
    }
}
