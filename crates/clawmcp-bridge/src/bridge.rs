//! The bridge itself, apart from any transport.

use std::sync::Arc;

use clawmcp_gateway::{Client, Connection, Session, Supervisor};
use rmcp::model::{CallToolResult, JsonObject, Tool};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::feed::Feed;
use crate::tools::{self, ToolError};

const MAX_CALLS_IN_FLIGHT: usize = 256;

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

    /// The definitions of the tools that the options leave.
    pub fn tools(&self) -> Vec<Tool> {
        tools::definitions(&self.feed.options)
    }

    /// Runs a tool. Every failure, bad arguments included, is a result with `is_error` set.
    pub async fn call_tool(&self, name: &str, arguments: JsonObject) -> CallToolResult {
        tools::call(self, name, arguments).await.map_or_else(Into::into, Into::into)
    }

    /// Like [`Self::call_tool`], but `messages_send` gains an "Open app" action if `link` gives a URL.
    /// That is asked for only once the message is ready to go.
    pub async fn call_tool_with_app(
        &self,
        name: &str,
        arguments: JsonObject,
        link: impl FnOnce() -> Option<String>,
    ) -> CallToolResult {
        tools::call_with_app(self, name, arguments, link).await.map_or_else(Into::into, Into::into)
    }

    pub(crate) fn call_slot(&self) -> Result<SemaphorePermit<'_>, ToolError> {
        self.calls.try_acquire().map_err(|_| ToolError::Busy(MAX_CALLS_IN_FLIGHT))
    }

    /// Every tool finds its session here. One that the options hide looks like one that is not there.
    pub(crate) async fn session(&self, key: &str) -> Result<(Connection, Session), ToolError> {
        let connection = self.gateway.connection().await?;
        let session = connection.session(key).await?;
        let session =
            session.filter(|session| self.feed.options.shows(&session.key, session.route.as_ref()));
        Ok((connection, session.ok_or_else(|| ToolError::NoConversation(key.to_owned()))?))
    }
}
