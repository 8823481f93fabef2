//! Signing in to and out of a server that uses OAuth.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use clawmcp_registry::sign_in::{self, Account};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinSet;

use super::{Named, Settings, config, server, upstream, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

/// The task that waits for the browser's return. One at a time, as servers share the redirect port.
#[derive(Clone, Default)]
pub(super) struct Waiting(Arc<Mutex<JoinSet<()>>>);

/// The page learns of the outcome from the server's row.
pub(super) async fn begin(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Extension(waiting): Extension<Waiting>,
    Body(named): Body<Named>,
) -> Answer {
    let login = account(&settings, &named.server).await?.begin_login(None).await?;
    let url = login.url().to_owned();
    let (bound, is_bound) = oneshot::channel();
    let mut waiting = waiting.0.lock().await;
    waiting.shutdown().await;
    waiting.spawn(async move {
        if let Ok(callback) = login.listen().await {
            let _ = bound.send(());
            // A failure is shown in the tab that came back.
            let _ = callback.finish().await;
        }
    });
    Ok(Json(json!({"url": url, "listening": is_bound.await.is_ok()})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Return {
    server: String,
    /// The code, or the whole address that the browser ended on.
    answer: String,
}

/// For a browser on another machine, which cannot reach the redirect's loopback port.
pub(super) async fn finish(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(body): Body<Return>,
) -> Answer {
    account(&settings, &body.server).await?.finish_login(&body.answer).await?;
    Ok(Json(json!({})))
}

pub(super) async fn end(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(named): Body<Named>,
) -> Answer {
    let account = account(&settings, &named.server).await?;
    with_registry(&settings, move |_| Ok(account.logout()?)).await?;
    Ok(Json(json!({})))
}

async fn account(settings: &Settings, name: &str) -> Result<Account, ApiError> {
    let config = config(settings).await?;
    Ok(clawmcp_registry::credentials(&config).account(&server(&config, name)?)?)
}

impl From<sign_in::Error> for ApiError {
    fn from(error: sign_in::Error) -> Self {
        upstream("login", &error)
    }
}
