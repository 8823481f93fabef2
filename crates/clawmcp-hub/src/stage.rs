//! Where the Apps of the tools that clients call are shown.

use std::sync::Arc;

use clawmcp_apps::Host;
use clawmcp_broker::{Call, CallError, Client, Tool};
use clawmcp_pool::rpc::Json;
use futures::future::BoxFuture;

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

impl Hub {
    /// From now on, servers' tools are called through `stage`.
    pub fn set_stage(&self, stage: Arc<dyn Stage>) {
        let _ = self.0.stage.set(stage);
    }
}
