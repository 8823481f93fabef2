//! The sandbox's listener: its port and its origin. It is open while the config has Apps on.

use std::net::SocketAddr;
use std::time::Duration;

use clawmcp_apps::{Host, Placement};
use clawmcp_broker::Client;
use clawmcp_gateway::Overrides;
use clawmcp_registry::config::Config;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;
use url::Url;

use super::protected::gateway_listeners;
use crate::listener::Listener;
use crate::{Error, Options, PublicOrigin, Tls};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Our other listeners, from which the sandbox must be apart.
pub(crate) struct Neighbours {
    pub(crate) console: SocketAddr,
    /// Where browsers reach the console.
    pub(crate) origin: String,
    pub(crate) local_origin: String,
    /// Where the page behind a link is reached.
    pub(crate) launch: Vec<Url>,
}

/// Whether Apps run.
#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Switch {
    Off,
    On {
        /// Whether the sandbox has a public HTTPS origin, as links need.
        #[serde(skip)]
        is_public: bool,
    },
    /// The config has them on, and the sandbox could not start.
    Failed {
        reason: String,
    },
}

pub(crate) struct Sandbox {
    host: Host,
    door: Client,
    neighbours: Neighbours,
    port: Option<u16>,
    /// For want of any other.
    default_port: u16,
    origin: Option<PublicOrigin>,
    tls: Option<Tls>,
    is_behind_proxy: bool,
    gateway: Overrides,
    switch: watch::Sender<Switch>,
    listener: Option<Listener>,
}

impl Sandbox {
    /// Takes its port at once if Apps are on.
    pub(super) async fn start(
        host: &Host,
        door: &Client,
        options: &Options,
        neighbours: Neighbours,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut sandbox = Self {
            host: host.clone(),
            door: door.clone(),
            port: options.sandbox_port,
            // A console on any free port has no claim to the next one.
            default_port: if options.address.port() == 0 {
                0
            } else {
                neighbours.console.port().wrapping_add(1)
            },
            origin: options.sandbox_origin.clone(),
            tls: options.tls.clone(),
            is_behind_proxy: options.origin.is_some() && options.tls.is_none(),
            gateway: options.gateway.clone(),
            switch: watch::Sender::new(Switch::Off),
            listener: None,
            neighbours,
        };
        if sandbox.is_wanted() {
            sandbox.listener = Some(sandbox.open(warnings).await?);
        }
        Ok(sandbox)
    }

    pub(crate) fn switch(&self) -> watch::Receiver<Switch> {
        self.switch.subscribe()
    }

    /// Follows the config until the future is dropped.
    pub(crate) async fn serve(mut self) -> std::io::Result<()> {
        loop {
            if let Some(listener) = self.listener.take() {
                tokio::select! {
                    served = listener.serve(self.host.sandbox_router()) => return served,
                    () = self.until_wanted_is(false) => self.host.place_sandbox(None),
                }
            }
            if !self.is_wanted() {
                self.switch.send_replace(Switch::Off);
            }
            self.until_wanted_is(true).await;
            let mut warnings = Vec::new();
            match self.open(&mut warnings).await {
                Ok(listener) => {
                    for warning in warnings {
                        tracing::warn!("{warning}");
                    }
                    self.listener = Some(listener);
                }
                Err(error) => {
                    let failed = Switch::Failed { reason: error.to_string() };
                    if self.switch.send_replace(failed.clone()) != failed {
                        tracing::warn!("Apps cannot start: {error}");
                    }
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    fn is_wanted(&self) -> bool {
        self.door.broker().with_config(Config::apps_enabled)
    }

    async fn until_wanted_is(&self, wanted: bool) {
        let mut revisions = self.door.revisions();
        while self.is_wanted() != wanted {
            // The door keeps the sender alive.
            let _ = revisions.changed().await;
        }
    }

    async fn open(&mut self, warnings: &mut Vec<String>) -> Result<Listener, Error> {
        let (settings, mut protected) = self.door.broker().with_config(|config| {
            (
                config.section("mcp").unwrap_or_default()["apps"].clone(),
                gateway_listeners(config, &self.gateway),
            )
        });
        let (listener, configured_origin) = self.listen(&settings, warnings).await?;
        let Neighbours { origin, local_origin, launch, .. } = &self.neighbours;
        let public = self.origin.clone().or(configured_origin);
        match &public {
            Some(public) if [origin, local_origin].contains(&&public.to_string()) => {
                let problem = "it is the console's own origin, so Apps could act as the console";
                return Err(Error::Sandbox(problem.into()));
            }
            Some(public) if launch.contains(public.url()) => {
                return Err(Error::LaunchOrigin(
                    "it is the sandbox's; give it a host or a port of its own",
                ));
            }
            None if self.is_behind_proxy => {
                warnings.push(
                    "behind a proxy, Apps need --sandbox-origin or mcp.apps.sandboxOrigin"
                        .to_owned(),
                );
            }
            _ => {}
        }
        protected.extend(local_origin.parse().into_iter().chain(launch.iter().cloned()));
        let port = listener.address().port();
        // Pages that are open may frame only the origin that they were loaded with.
        if self.default_port == 0 {
            self.default_port = port;
        }
        let origin = public.as_ref().map(|public| public.url().clone());
        self.host.place_sandbox(Some(Placement { port, origin, protected }));
        self.switch.send_replace(Switch::On { is_public: public.is_some_and(|it| it.is_https()) });
        Ok(listener)
    }

    /// The listener, and the config's `sandboxOrigin` if that leads to it.
    async fn listen(
        &self,
        settings: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<(Listener, Option<PublicOrigin>), Error> {
        let bind =
            |port| Listener::bind((self.neighbours.console.ip(), port).into(), self.tls.clone());
        let configured = settings["sandboxPort"].as_u64().and_then(|port| u16::try_from(port).ok());
        let listener = match (self.port, configured) {
            (Some(port), _) => bind(port).await,
            (None, Some(port)) => match bind(port).await {
                Err(Error::PortTaken(_)) => {
                    let listener = bind(self.default_port).await.map_err(name_the_flag)?;
                    warnings.push(format!(
                        "mcp.apps.sandboxPort {port} is taken, as it is by a local Gateway; \
                         the sandbox is on port {}, and mcp.apps.sandboxOrigin is ignored",
                        listener.address().port()
                    ));
                    return Ok((listener, None));
                }
                bound => bound,
            },
            (None, None) => bind(self.default_port).await,
        };
        let origin = settings["sandboxOrigin"].as_str().map(str::parse).transpose();
        let origin = origin
            .map_err(|problem| Error::Sandbox(format!("mcp.apps.sandboxOrigin: {problem}")))?;
        Ok((listener.map_err(name_the_flag)?, origin))
    }
}

fn name_the_flag(error: Error) -> Error {
    match error {
        Error::PortTaken(address) => Error::SandboxPortTaken(address),
        other => other,
    }
}
