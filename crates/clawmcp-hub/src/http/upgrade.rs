//! The `hub --shared` of the first release comes this way, and its lines are passed on as they are.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::{CONNECTION, UPGRADE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::guard::header;
use crate::hub::HubState;
use crate::stdio;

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
