use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Redirect;
use axum::routing::get;
use clawmcp_config::Token;
use clawmcp_hub::Hub;
use clawmcp_oversight::Oversight;
use clawmcp_registry::Registry;
use clawmcp_service::ConsoleListener;
use futures::future::{FutureExt, OptionFuture};

use crate::access::{self, Access};
use crate::apps::{Apps, Neighbours, Sandbox};
use crate::launch::{LaunchPort, LaunchSite};
use crate::listener::Listener;
use crate::running::Announcement;
use crate::settings::Settings;
use crate::{Error, Options, approvals, assets, headers, history, page, settings};

/// Room for the largest config, escaped as a JSON string.
const MAX_BODY_BYTES: usize = 32 << 20;

/// A console that has its port, and is ready to serve.
pub struct Console {
    listener: Listener,
    router: Router,
    sandbox: Sandbox,
    launch: Option<LaunchSite>,
    stage: Option<ConsoleListener>,
    warnings: Vec<String>,
    access: Arc<Access>,
    origin: String,
    announcement: Announcement,
}

impl Console {
    /// Takes the port and announces itself to [`RunningConsole`](crate::RunningConsole).
    pub async fn bind(registry: Registry, hub: Hub, options: Options) -> Result<Self, Error> {
        options.check()?;
        let listener = Listener::bind(options.address, options.tls.clone()).await?;
        let origin =
            options.origin.as_ref().map_or_else(|| listener.local_origin(), ToString::to_string);
        let mut warnings = Vec::new();
        let launch = LaunchPort::bind(&options).await?;
        let neighbours = Neighbours {
            console: listener.address(),
            origin: origin.clone(),
            local_origin: listener.local_origin(),
            launch: launch.iter().flat_map(LaunchPort::urls).collect(),
        };
        let apps = Apps::start(&registry, &hub, &options, neighbours, &mut warnings).await?;
        let launch =
            launch.map(|port| port.open(&hub, &apps, &origin, &mut warnings)).transpose()?;
        let (apps_routes, sandbox) = (apps.routes(&hub, &options), apps.sandbox);
        let hub_token = options.hub_token.as_ref().map_or_else(Token::random, Token::from);
        let announcement = Announcement::write(
            registry.paths(),
            &origin,
            format!("{}/hub", listener.local_origin()),
            &hub_token,
            options.tls.as_ref().map(|tls| tls.fingerprint.to_string()),
        )?;
        let hub_router = hub.router(access::guard(hub_token, &options));
        let access = Arc::new(Access::new(registry.paths(), &options, listener.address().port()));
        let stage = ConsoleListener::bind(&registry, &hub, apps.host, options.offer)
            .map_err(|error| warnings.push(format!("agents' Apps will not appear: {error}")))
            .ok();
        let settings = Settings {
            registry: registry.clone(),
            broker: hub.broker().clone(),
            gateway: options.gateway,
            catalog: options.catalog,
            profile: options.profile,
        };
        let router = pages(&access, settings, apps_routes).merge(hub_router);
        Ok(Self {
            listener,
            router,
            sandbox,
            launch,
            stage,
            warnings,
            access,
            origin,
            announcement,
        })
    }

    /// What the operator should know about how it has started.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where the launch origin must lead, if messages get "Open app" links.
    pub fn launch_address(&self) -> Option<SocketAddr> {
        self.launch.as_ref().and_then(LaunchSite::address)
    }

    /// A new link that signs one browser in.
    pub fn sign_in_link(&self) -> Result<String, Error> {
        self.access.links.issue(&self.origin)
    }

    /// Serves until the future is dropped.
    pub async fn serve(self) -> std::io::Result<()> {
        let _announced = self.announcement;
        let pages = self.listener.serve(self.router);
        let sandbox = self.sandbox.serve();
        let launch = OptionFuture::from(self.launch.map(LaunchSite::serve)).map(Option::transpose);
        let stage = OptionFuture::from(self.stage.map(ConsoleListener::serve)).map(Ok);
        tokio::try_join!(pages, sandbox, launch, stage).map(drop)
    }
}

/// Each handler says who may use it, by taking an [`access::Reader`] or an [`access::Operator`].
fn pages(access: &Arc<Access>, settings: Settings, apps: Router) -> Router {
    let oversight = Oversight::of(settings.registry.paths());
    Router::new()
        .route("/", get(async || Redirect::to(settings::PATH)))
        .route("/assets/{*name}", get(assets::serve))
        .merge(access::routes(access.clone()))
        .merge(settings::routes(settings))
        .merge(apps)
        .merge(approvals::routes(oversight.clone()))
        .merge(history::routes(oversight))
        .fallback(page::not_found)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(access.clone(), access::identify))
        .layer(map_response(headers::protect))
}
