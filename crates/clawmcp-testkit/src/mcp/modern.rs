//! An independent peer: rmcp's own server, accepting protocol 2026-07-28 and no other.
//!
//! `locate` has an `x-mcp-header` parameter, `greet` asks for a name through its result, and `grow`
//! adds the tool `grown`.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, InputRequiredResult,
    ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, from_value, json};
use tokio::sync::watch;

use super::{Step, program, tool};

/// A config entry for it over stdio.
pub fn stdio() -> Value {
    json!({"command": program(), "args": ["--modern"]})
}

/// A config entry for it over HTTP. It lives as long as the current runtime.
pub async fn http() -> Value {
    let server = Modern::default();
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).into_future(),
    );
    json!({"url": url})
}

pub(super) async fn serve_stdio() {
    Modern::default().serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
}

#[derive(Clone, Default)]
struct Modern {
    has_grown: watch::Sender<bool>,
}

impl Modern {
    fn tools(&self) -> Vec<Tool> {
        let mut locate = tool("locate");
        locate["inputSchema"]["properties"] =
            json!({"region": {"type": "string", "x-mcp-header": "Region"}});
        let grown = self.has_grown.borrow().then(|| tool("grown"));
        [locate, tool("greet"), tool("grow")]
            .into_iter()
            .chain(grown)
            .map(|tool| from_value(tool).unwrap())
            .collect()
    }
}

impl ServerHandler for Modern {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        )
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![ProtocolVersion::V_2026_07_28].into()
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.tools().into_iter().find(|tool| tool.name == name)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name == "greet" && request.request_state.is_none() {
            let Step::Ask(method, params) = Step::form("Who is it?") else { unreachable!() };
            let requests =
                from_value(json!({"who": {"method": method, "params": params}})).unwrap();
            return Ok(InputRequiredResult::new(Some(requests), Some("asked".into())).into());
        }
        if request.name == "grow" {
            self.has_grown.send_replace(true);
        }
        let echo = json!({"arguments": request.arguments, "state": request.request_state, "responses": request.input_responses});
        let mut result = CallToolResult::success(vec![ContentBlock::text(echo.to_string())]);
        result.structured_content = Some(echo);
        Ok(result.into())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        drop(self.has_grown.subscribe().wait_for(|has_grown| *has_grown).await);
        // The client may have left.
        let _ = context.sink().notify_tool_list_changed().await;
        context.cancelled().await;
        Ok(())
    }
}
