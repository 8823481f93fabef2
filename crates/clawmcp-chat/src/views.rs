//! Views that the Gateway's agent made. The Gateway answers their requests, under its own limits.

use std::sync::Arc;

use clawmcp_apps::{Descriptor, ForeignView, Host, Outcome, Source};
use clawmcp_gateway::Error;
use clawmcp_pool::{Caller, RpcError};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::entries::views_in;
use crate::transcript::MAX_ROWS;
use crate::{Chat, failure, items};

const MAX_TOOL_PAGES: usize = 16;
const EXPIRED: &str = "MCP_APP_VIEW_EXPIRED";

impl Chat {
    /// Gives `host` a view that this conversation's transcript names, as the Gateway has it now.
    pub async fn adopt_view(&self, host: &Host, conversation: &str, view: &str) -> Outcome<()> {
        let connection = self.connection().await?;
        let page = connection.history(conversation, 0, MAX_ROWS).await.map_err(failure)?;
        let named = page.messages.iter().flat_map(views_in).find(|named| named.view == view);
        let named = named.ok_or_else(|| failure("This conversation has no such view."))?;
        let id = named.id(conversation);
        let descriptor = Descriptor::new(named.server, named.tool, named.resource, &id)
            .ok_or_else(|| failure("The App's name or URI is too long."))?;

        let address = json!({"sessionKey": conversation, "viewId": view});
        let held = match connection.request("mcp.app.view", address.clone()).await {
            Err(Error::Refused { refusal, .. }) if refusal.code() == EXPIRED => {
                let advice = "The Gateway no longer has this view. Send a new message to open the App again.";
                return host.lapse(&id).then_some(()).ok_or_else(|| failure(advice));
            }
            answer => answer.map_err(failure)?,
        };
        let document = json!({
            "mimeType": "text/html;profile=mcp-app",
            "text": held["html"],
            "_meta": {"ui": {"csp": held["csp"]}},
        });
        let source = Arc::new(GatewayView {
            chat: self.clone(),
            address,
            document,
            lapsed: CancellationToken::new(),
        });
        let mut foreign = ForeignView::new(descriptor, conversation.to_owned(), source);
        foreign.arguments = held["toolInput"].clone();
        foreign.finished_at = named.at;
        foreign.result = held["toolResult"].clone();
        // The Gateway takes no messages from a view that it has rebuilt.
        foreign.is_read_only = held["messageSupported"] != true;
        host.adopt(foreign);
        Ok(())
    }
}

struct GatewayView {
    chat: Chat,
    /// The parameters that every method takes.
    address: Value,
    document: Value,
    lapsed: CancellationToken,
}

impl GatewayView {
    async fn call(&self, method: &str, more: &[(&str, &Value)]) -> Outcome {
        let mut params = self.address.clone();
        for &(key, value) in more {
            params[key] = value.clone();
        }
        // The cause names the Gateway's address, which is none of an App's business.
        let unanswered = || failure("the Gateway did not answer");
        match self.chat.connection().await.map_err(|_| unanswered())?.request(method, params).await
        {
            Err(Error::Refused { refusal, .. }) => {
                // It has no code for a view that another client has had rebuilt.
                if refusal.code() == EXPIRED || refusal.to_string() == "MCP App view is read-only" {
                    self.lapsed.cancel();
                }
                Err(failure(refusal))
            }
            answer => answer.map_err(|_| unanswered()),
        }
    }
}

impl Source for GatewayView {
    fn has_lapsed(&self) -> bool {
        self.lapsed.is_cancelled()
    }

    fn changed(&self) -> BoxFuture<'static, ()> {
        if self.has_lapsed() {
            Box::pin(std::future::pending())
        } else {
            Box::pin(self.lapsed.clone().cancelled_owned())
        }
    }

    fn document<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Outcome> {
        Box::pin(async { Ok(self.document.clone()) })
    }

    fn tools(&self) -> BoxFuture<'_, Outcome<Vec<Value>>> {
        Box::pin(async {
            let (mut tools, mut cursor) = (Vec::new(), Value::Null);
            for _ in 0..MAX_TOOL_PAGES {
                let page = self.call("mcp.app.listTools", &[("cursor", &cursor)]).await?;
                tools.extend_from_slice(items(&page["tools"]));
                cursor = page["nextCursor"].clone();
                if !cursor.is_string() {
                    return Ok(tools);
                }
            }
            Err(failure(format!("the server lists more than {MAX_TOOL_PAGES} pages of tools")))
        })
    }

    fn request<'a>(
        &'a self,
        method: &'a str,
        params: Value,
        _: Arc<dyn Caller>,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let cursor = [("cursor", &params["cursor"])];
            match method {
                "tools/call" => {
                    let call = [("toolName", &params["name"]), ("arguments", &params["arguments"])];
                    self.call("mcp.app.callTool", &call).await
                }
                "resources/read" => {
                    self.call("mcp.app.readResource", &[("uri", &params["uri"])]).await
                }
                "resources/list" => self.call("mcp.app.listResources", &cursor).await,
                "resources/templates/list" => {
                    self.call("mcp.app.listResourceTemplates", &cursor).await
                }
                _ => Err(RpcError::new(
                    clawmcp_pool::rpc::code::METHOD_NOT_FOUND,
                    format!("the Gateway does not pass on {method}"),
                )),
            }
        })
    }
}
