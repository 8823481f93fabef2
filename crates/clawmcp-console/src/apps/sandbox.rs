//! Finds the sandbox its port and its origin.

use std::net::SocketAddr;

use clawmcp_apps::Host;
use clawmcp_hub::Hub;
use clawmcp_registry::Registry;
use clawmcp_registry::config::Config;
use serde_json::Value;
use url::Url;

use super::protected::gateway_listeners;
use crate::launch::{self, LaunchPort};
use crate::listener::Listener;
use crate::{Error, Options, PublicOrigin};

pub(crate) struct Sandbox {
    pub(crate) host: Host,
    pub(crate) public_origin: Option<String>,
    listener: Listener,
}

impl Sandbox {
    /// `None` while Apps are off. `origin` is where browsers reach `console`.
    pub(crate) async fn bind(
        registry: &Registry,
        hub: &Hub,
        options: &Options,
        console: &Listener,
        origin: &str,
        launch: Option<&LaunchPort>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>, Error> {
        let Some(config) = registry.config().ok().filter(Config::apps_enabled) else {
            return Ok(None);
        };
        let settings = config.section("mcp").unwrap_or_default()["apps"].clone();
        let (listener, configured_origin) =
            listen(options, console.address(), &settings, warnings).await?;
        let public =
            options.sandbox_origin.clone().or(configured_origin).map(|public| public.to_string());
        if public
            .as_deref()
            .is_some_and(|public| [origin, &console.local_origin()].contains(&public))
        {
            return Err(Error::Sandbox(
                "it is the console's own origin, so Apps could act as the console".into(),
            ));
        }
        if public.is_none() && options.origin.is_some() && options.tls.is_none() {
            warnings.push(
                "behind a proxy, Apps need --sandbox-origin or mcp.apps.sandboxOrigin".to_owned(),
            );
        }

        let page = format!("{origin}{}", super::PATH)
            .parse()
            .map_err(|error| Error::Sandbox(format!("{error}")))?;
        let descriptors = registry.paths().own_state_dir().join("console").join("views.json");
        let mut hosting = clawmcp_apps::Options::new(page, listener.address().port(), descriptors);
        hosting.sandbox_origin = public.as_ref().and_then(|public| public.parse().ok());
        hosting.protected = gateway_listeners(&config, options);
        hosting.protected.extend(console.local_origin().parse::<Url>());
        hosting.protected.extend(launch.into_iter().flat_map(LaunchPort::urls));
        hosting.guest_ancestors = vec![launch::FRAME_ANCESTORS.to_owned()];
        hosting.workspace.clone_from(&options.workspace);
        Ok(Some(Self { host: hub.host_apps(hosting), public_origin: public, listener }))
    }

    pub(crate) async fn serve(self) -> std::io::Result<()> {
        self.listener.serve(self.host.sandbox_router()).await
    }
}

/// The listener, and the config's `sandboxOrigin` if that leads to it.
async fn listen(
    options: &Options,
    console: SocketAddr,
    settings: &Value,
    warnings: &mut Vec<String>,
) -> Result<(Listener, Option<PublicOrigin>), Error> {
    let bind = |port| Listener::bind((console.ip(), port).into(), options.tls.clone());
    // A console on any free port has no claim to the next one.
    let beside = if options.address.port() == 0 { 0 } else { console.port().wrapping_add(1) };
    let configured = settings["sandboxPort"].as_u64().and_then(|port| u16::try_from(port).ok());
    let listener = match (options.sandbox_port, configured) {
        (Some(port), _) => bind(port).await,
        (None, Some(port)) => match bind(port).await {
            Err(Error::PortTaken(_)) => {
                let listener = bind(beside).await.map_err(name_the_flag)?;
                warnings.push(format!(
                    "mcp.apps.sandboxPort {port} is taken, as it is by a local Gateway; \
                     the sandbox is on port {}, and mcp.apps.sandboxOrigin is ignored",
                    listener.address().port()
                ));
                return Ok((listener, None));
            }
            bound => bound,
        },
        (None, None) => bind(beside).await,
    };
    let origin = settings["sandboxOrigin"].as_str().map(str::parse).transpose();
    let origin =
        origin.map_err(|problem| Error::Sandbox(format!("mcp.apps.sandboxOrigin: {problem}")))?;
    Ok((listener.map_err(name_the_flag)?, origin))
}

fn name_the_flag(error: Error) -> Error {
    match error {
        Error::PortTaken(address) => Error::SandboxPortTaken(address),
        other => other,
    }
}
