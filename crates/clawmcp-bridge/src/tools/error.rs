//! Why a tool fails. A model reads these, so they say what to do next.

use rmcp::model::{CallToolResult, ContentBlock};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    #[error("there is no tool named {0}")]
    UnknownTool(String),
    #[error("{tool} is not available: the bridge was started with {flag}")]
    Withheld { tool: &'static str, flag: &'static str },
    #[error("invalid arguments for {tool}: {problem}")]
    Arguments { tool: &'static str, problem: String },
    #[error("{0} calls are already running; wait for one to finish")]
    Busy(usize),
    #[error("conversation not found: {0}. conversations_list has the session keys")]
    NoConversation(String),
    #[error("Conversation not found for session {0}")]
    NoRoute(String),
    #[error("message not found: {0}")]
    NoMessage(String),
    #[error(
        "the Gateway has not recorded the channel's id of message {0}. It does so for messages \
         from people; for one of yours, use the messageId that messages_send returned"
    )]
    NoChannelId(String),
    #[error("{channel} could not {action}: {source}")]
    Channel { channel: String, action: &'static str, source: clawmcp_gateway::Error },
    #[error(
        "{0}. The message may have been delivered: check with messages_read before sending it again"
    )]
    UncertainSend(clawmcp_gateway::Error),
    #[error(
        "{0}. The message may have been delivered, and messages_read will not show it, as it has \
         a button: ask before sending it again"
    )]
    UncertainButton(clawmcp_gateway::Error),
    #[error("approval {id} {problem}")]
    Approval { id: String, problem: String },
    #[error(transparent)]
    Gateway(#[from] clawmcp_gateway::Error),
}

impl From<ToolError> for CallToolResult {
    fn from(error: ToolError) -> Self {
        Self::error(vec![ContentBlock::text(error.to_string())])
    }
}
