//! Lets a pool in this process use the service's instances.

use std::sync::Arc;

use clawmcp_config::{Server, Token};
use clawmcp_hub::SENDER_HEADER;
use clawmcp_pool::PoolOptions;
use clawmcp_pool::sharing::{Dialer, Stream};
use clawmcp_registry::Registry;
use futures::future::BoxFuture;

use crate::protocol::{Client, Intent};
use crate::{Error, Service};

/// Who dials, and for which servers.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// A shell command, for its server. All those of one directory count as one client.
    Shell,
    /// A hub, for the entries that state `share`.
    Stated,
    /// A hub, for all servers.
    All,
    /// A console, for all servers. Those that only it has used end with it.
    Console,
}

struct ServiceDialer {
    service: Service,
    registry: Registry,
    reach: Reach,
    id: String,
    like: Option<String>,
}

impl Service {
    /// For [`PoolOptions::dialer`]. The service is started when a server is needed.
    pub fn dialer(&self, registry: &Registry, reach: Reach) -> Arc<dyn Dialer> {
        self.dialer_like(registry, reach, None)
    }

    /// `like` is the id of the agent whose instances are wanted.
    pub(crate) fn dialer_like(
        &self,
        registry: &Registry,
        reach: Reach,
        like: Option<String>,
    ) -> Arc<dyn Dialer> {
        let (service, id) = (self.clone(), Token::random_hex().expose().to_owned());
        Arc::new(ServiceDialer { service, registry: registry.clone(), reach, id, like })
    }
}

impl ServiceDialer {
    fn intent(&self, server: &Server, options: &PoolOptions) -> Result<Intent, Error> {
        let (id, name) = match self.reach {
            Reach::Shell => (None, "shell"),
            Reach::Stated | Reach::All => (Some(self.id.clone()), "hub"),
            Reach::Console => (Some(self.id.clone()), "console"),
        };
        let mut client = Client::new(&self.registry, id, name).map_err(Error::at(".".as_ref()))?;
        (client.lingers, client.like) = (self.reach != Reach::Console, self.like.clone());
        Ok(Intent::Guest {
            client,
            server: server.name().to_owned(),
            capabilities: options.capabilities().clone(),
            sender: options.marked_header(SENDER_HEADER).unwrap_or(&self.id).to_owned(),
        })
    }
}

impl Dialer for ServiceDialer {
    fn takes(&self, server: &Server) -> bool {
        self.reach != Reach::Stated || server.share().is_some()
    }

    fn dial<'a>(
        &'a self,
        server: &'a Server,
        options: &'a PoolOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Stream>, String>> {
        let opening = async move { self.service.open(&self.intent(server, options)?).await };
        Box::pin(async move {
            match opening.await {
                Ok(link) => Ok(Box::new(link) as Box<dyn Stream>),
                Err(error) => Err(error.with_hint()),
            }
        })
    }
}
