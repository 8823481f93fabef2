//! How a long-running program hears from its pool, and spares it work.

use clawmcp_config::Server;
use serde_json::Value;

use crate::rpc::Json;
use crate::{Catalog, Error};

/// A call that is about to be sent, for [`crate::PoolOptions::before_call`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ToolCall {
    /// The server's name in the config.
    pub server: String,
    /// The tool's name on its server.
    pub tool: String,
    /// Null if it has none.
    pub arguments: Value,
}

/// Something that happened to a server outside any one request. Errors and output are redacted.
#[derive(Debug, Clone, Copy)]
pub enum Event<'e> {
    /// It has been started or connected to.
    Started,
    /// It could not be started, or it has died.
    Failed(&'e Error),
    /// It printed a line that is not a message.
    Output(&'e str),
    /// It sent a notification, of this method and with these parameters, that no caller took.
    Notification(&'e str, &'e Json),
    /// One of its lists differs from what was known.
    Listed,
    /// Its tools were these, and are now those.
    Revised(&'e Catalog, &'e Catalog),
    /// It runs, but did not give one of its lists.
    NotListed(&'e Error),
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
    #[doc(hidden)]
    Tools,
}

impl List {
    #[doc(hidden)]
    pub const ALL: [Self; 4] =
        [Self::Tools, Self::Prompts, Self::Resources, Self::ResourceTemplates];

    /// The MCP method that returns it.
    #[doc(hidden)]
    pub fn method(self) -> &'static str {
        match self {
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::ResourceTemplates => "resources/templates/list",
            Self::Tools => "tools/list",
        }
    }

    /// The member of that method's result that holds it.
    #[doc(hidden)]
    pub fn key(self) -> &'static str {
        match self {
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::ResourceTemplates => "resourceTemplates",
            Self::Tools => "tools",
        }
    }

    /// The member of an item that names it.
    #[doc(hidden)]
    pub fn item_key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::ResourceTemplates => "uriTemplate",
        }
    }

    /// The capability that it belongs to, which also names its `list_changed`.
    #[doc(hidden)]
    pub fn capability(self) -> &'static str {
        if self == Self::ResourceTemplates { "resources" } else { self.key() }
    }
}

/// Remembers what servers listed, so that a pool need not start them to know. Both calls may block.
pub trait ListCache: Send + Sync {
    /// What was stored for this entry.
    fn load(&self, server: &Server, list: List) -> Option<Cached>;

    /// Stores a list. A failure costs only time later, so there is none to report.
    fn store(&self, server: &Server, list: List, content: &Json);
}

/// A list from a [`ListCache`].
pub struct Cached {
    /// What was stored. Null stands for a server that did not answer.
    pub content: Json,
    /// It was listed under other circumstances, so the server is started to confirm it.
    pub is_guess: bool,
}
