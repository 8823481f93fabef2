//! The bridge itself, apart from any transport.

use std::sync::Arc;

use clawmcp_gateway::{Client, Scope, Supervisor};
use rmcp::model::{CallToolResult, JsonObject, Tool};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::feed::Feed;
use crate::tools::{self, ToolError};

const MAX_CALLS_IN_FLIGHT: usize = 256;

/// How a [`Bridge`] behaves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Push messages and permission verdicts to the client as Claude channel notifications.
    pub claude_channel: bool,
}

impl Options {
    /// The scopes that the Gateway client must ask for.
    pub fn scopes(&self) -> Vec<Scope> {
        vec![Scope::Read, Scope::Write, Scope::Approvals]
    }
}

/// A Gateway's conversations, events and approvals as MCP tools. Dropping it disconnects.
pub struct Bridge {
    pub(crate) gateway: Supervisor,
    pub(crate) feed: Arc<Feed>,
    /// Cancelled when the client has gone, so that open waits end.
    pub(crate) closing: CancellationToken,
    calls: Semaphore,
}

impl Bridge {
    /// Returns at once, and connects in the background on the current Tokio runtime.
    pub fn start(client: Client, options: &Options) -> Self {
        let feed = Arc::new(Feed::new(options));
        Self {
            gateway: Supervisor::spawn(client, feed.clone()),
            feed,
            closing: CancellationToken::new(),
            calls: Semaphore::new(MAX_CALLS_IN_FLIGHT),
        }
    }

    /// The definitions of the tools.
    pub fn tools(&self) -> Vec<Tool> {
        tools::definitions()
    }

    /// Runs a tool. Every failure, bad arguments included, is a result with `is_error` set.
    pub async fn call_tool(&self, name: &str, arguments: JsonObject) -> CallToolResult {
        let outcome = match self.calls.try_acquire() {
            Ok(_slot) => tools::call(self, name, arguments).await,
            Err(_) => Err(ToolError::Busy(MAX_CALLS_IN_FLIGHT)),
        };
        outcome.map_or_else(Into::into, Into::into)
    }
}
