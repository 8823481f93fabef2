//! Lets a stdio client on this machine use a hub over HTTP, with its lines passed on as they are.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::{CONNECTION, UPGRADE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use clawmcp_registry::Registry;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::guard::header;
use crate::hub::{HubState, ancestors};
use crate::{Error, stdio};

const PROTOCOL: &str = "clawmcp-stdio/1";

/// The answer to a request for this upgrade, if it is one.
pub(super) fn accept(hub: &Arc<HubState>, request: &mut Parts) -> Option<Response> {
    header(&request.headers, UPGRADE).filter(|protocol| *protocol == PROTOCOL)?;
    let (upgrading, hub) = (request.extensions.remove::<OnUpgrade>()?, hub.clone());
    tokio::spawn(async move {
        if let Ok(connection) = upgrading.await {
            let (input, output) = tokio::io::split(TokioIo::new(connection));
            hub.stopping.run_until_cancelled(stdio::serve(&hub, input, output, false)).await;
        }
    });
    Some(
        (StatusCode::SWITCHING_PROTOCOLS, [(CONNECTION, "upgrade"), (UPGRADE, PROTOCOL)])
            .into_response(),
    )
}

/// A connection to a hub that another process serves.
pub struct SharedHub(reqwest::Upgraded);

impl SharedHub {
    /// Connects to the hub at `url`. Under HTTPS, `tls` says whom to trust.
    pub async fn connect(
        registry: &Registry,
        url: &str,
        token: &SecretString,
        tls: Option<rustls::ClientConfig>,
    ) -> Result<Self, Error> {
        ancestors(registry, None)?;
        let builder = reqwest::Client::builder().no_proxy().http1_only();
        let builder = match tls {
            Some(tls) => builder.tls_backend_preconfigured(tls),
            None => builder.tls_certs_only([]),
        };
        let connecting = async {
            let request = builder.build()?.get(url).bearer_auth(token.expose_secret());
            let request = request.header(CONNECTION, "upgrade").header(UPGRADE, PROTOCOL);
            request.send().await?.error_for_status()?.upgrade().await
        };
        connecting.await.map(Self).map_err(|_| Error::Unreachable(url.to_owned()))
    }

    /// Relays until the client's input has ended and its last answers have come.
    pub async fn relay(
        self,
        mut input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        let (mut from_hub, mut to_hub) = tokio::io::split(self.0);
        let mut answering = std::pin::pin!(tokio::io::copy(&mut from_hub, &mut output));
        tokio::select! {
            _ = tokio::io::copy(&mut input, &mut to_hub) => {}
            _ = &mut answering => return Err(Error::Gone),
        }
        let _ = to_hub.shutdown().await;
        let _ = answering.await;
        Ok(())
    }
}
