//! How a long-running program hears from its pool, and spares it work.

use clawmcp_config::Server;
use serde_json::Value;

use crate::Error;

/// Something that happened to a server outside any one request. Errors and output are redacted.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'e> {
    /// It has been started or connected to.
    Started,
    /// It could not be started, or it has died.
    Failed(&'e Error),
    /// It printed a line that is not a message.
    Output(&'e str),
    /// It sent a notification, of this method and with these parameters, that no caller took.
    Notification(&'e str, &'e Value),
}

/// What a server lists besides its tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum List {
    /// `prompts/list`.
    Prompts,
    /// `resources/list`.
    Resources,
    /// `resources/templates/list`.
    ResourceTemplates,
}

impl List {
    /// The MCP method that returns it.
    #[doc(hidden)]
    pub fn method(self) -> &'static str {
        match self {
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::ResourceTemplates => "resources/templates/list",
        }
    }

    /// The member of that method's result that holds it.
    #[doc(hidden)]
    pub fn key(self) -> &'static str {
        match self {
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::ResourceTemplates => "resourceTemplates",
        }
    }

    pub(crate) fn capability(self) -> &'static str {
        if self == Self::Prompts { "prompts" } else { "resources" }
    }
}

/// Remembers what servers listed, so that a pool need not start them to know. Both calls may block.
///
/// `kind` is a short word that names the list.
pub trait ListCache: Send + Sync {
    /// What was stored for exactly this entry.
    fn load(&self, server: &Server, kind: &str) -> Option<Value>;

    /// Stores a list. A failure costs only time later, so there is none to report.
    fn store(&self, server: &Server, kind: &str, list: &Value);
}
