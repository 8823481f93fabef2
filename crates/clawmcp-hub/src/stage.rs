//! Where the Apps of the tools that clients call are shown.

use std::sync::Arc;

use clawmcp_apps::Host;
use clawmcp_broker::{Call, CallError, Client, Tool};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::{Caller, RawAnswer};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::Hub;

/// A console, in this process or another.
pub trait Stage: Send + Sync {
    /// Makes a call. If that opens a view and succeeds, the view's id comes with the result.
    fn call<'a>(
        &'a self,
        door: &'a Client,
        tool: &'a Tool,
        call: Call<'a>,
    ) -> BoxFuture<'a, Result<(Json, Option<String>), CallError>>;
}

impl Stage for Host {
    fn call<'a>(
        &'a self,
        door: &'a Client,
        tool: &'a Tool,
        call: Call<'a>,
    ) -> BoxFuture<'a, Result<(Json, Option<String>), CallError>> {
        Box::pin(Self::call(self, door, tool, call))
    }
}

/// The same caller, except that `ask` gets the forms if its client takes none. Where that gives no
/// answer, they are declined as ever.
pub fn with_forms_elsewhere(
    caller: Arc<dyn Caller>,
    ask: impl Fn(Value) -> BoxFuture<'static, Option<Value>> + Send + Sync + 'static,
) -> Arc<dyn Caller> {
    let takes_forms =
        caller.capabilities().is_some_and(|it| clawmcp_pool::rpc::takes_forms(&it.value()));
    if takes_forms || caller.is_stateless() {
        caller
    } else {
        Arc::new(FormsElsewhere { caller, ask })
    }
}

struct FormsElsewhere<F> {
    caller: Arc<dyn Caller>,
    ask: F,
}

impl<F: Fn(Value) -> BoxFuture<'static, Option<Value>> + Send + Sync> Caller for FormsElsewhere<F> {
    fn answer_raw<'a>(&'a self, method: &'a str, params: Json) -> RawAnswer<'a> {
        Box::pin(async move {
            let opens_links = || self.capabilities()?.get("elicitation")?.get("url");
            let is_theirs = params.get("mode") == Some(Json::of("url")) && opens_links().is_some();
            if method.ends_with("elicitation/create")
                && !is_theirs
                && let Some(answer) = (self.ask)(params.value()).await
            {
                return Ok(Json::of(&answer));
            }
            self.caller.answer_raw(method, params).await
        })
    }

    fn notify_raw(&self, method: &str, params: Json) {
        self.caller.notify_raw(method, params);
    }

    fn client_id(&self) -> Option<u64> {
        self.caller.client_id()
    }

    fn capabilities(&self) -> Option<Json> {
        self.caller.capabilities()
    }

    fn has_left(&self) -> bool {
        self.caller.has_left()
    }
}

impl Hub {
    /// From now on, servers' tools are called through `stage`.
    pub fn set_stage(&self, stage: Arc<dyn Stage>) {
        let _ = self.0.stage.set(stage);
    }
}
