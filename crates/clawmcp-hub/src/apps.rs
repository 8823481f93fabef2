//! Lends the hub's servers to an Apps host, which then shows the Apps that clients call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clawmcp_apps::{Host, Outcome, Servers, ToolPolicy};
use clawmcp_registry::pool::{Pool, RpcError};
use clawmcp_registry::{AgentPolicy, Error, Registry};

use crate::offering::Offering;
use crate::{Hub, rpc};

impl Hub {
    /// The host of this hub's Apps. From now on, a call of a tool that has an App opens a view.
    pub fn host_apps(&self, registry: Registry, options: clawmcp_apps::Options) -> Host {
        let (offering, are_enabled) = (self.0.offering.clone(), self.0.apps_are_enabled.clone());
        let servers = Arc::new(HubServers { registry, offering, are_enabled });
        self.0.apps.get_or_init(|| Host::new(servers, options)).clone()
    }
}

struct HubServers {
    registry: Registry,
    offering: Arc<Offering>,
    are_enabled: Arc<AtomicBool>,
}

impl Servers for HubServers {
    fn pool(&self) -> Option<Arc<Pool>> {
        self.are_enabled.load(Ordering::Relaxed).then(|| self.offering.pool())
    }

    fn policy(&self, conversation: &str) -> Outcome<ToolPolicy> {
        // A session's key is `agent:ID:…`.
        let agent = conversation.strip_prefix("agent:").and_then(|rest| rest.split(':').next());
        let policy = self.registry.config().and_then(|config| {
            match AgentPolicy::new(&config, agent.unwrap_or("main")) {
                // The agent of a remote Gateway is not in this config.
                Err(Error::UnknownAgent { .. }) => AgentPolicy::global(&config),
                known => known,
            }
        });
        let policy =
            policy.map_err(|error| RpcError::new(rpc::INTERNAL_ERROR, error.to_string()))?;
        Ok(Arc::new(move |name| policy.allows(name)))
    }
}
