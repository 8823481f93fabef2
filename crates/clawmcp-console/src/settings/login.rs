//! Signing in to and out of a server that uses OAuth.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Json, Router};
use clawmcp_registry::sign_in::{self, Account, GivenClient};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, oneshot, watch};
use tokio::task::JoinSet;

use super::{Named, Settings, config, server, upstream, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

/// The login that waits for the browser's return. One at a time, as servers share the redirect port.
type Waiting = Arc<Mutex<Option<Attempt>>>;

struct Attempt {
    server: String,
    listening: JoinSet<()>,
    outcome: watch::Receiver<Option<Result<(), sign_in::Error>>>,
}

pub(super) fn routes() -> Router<Arc<Settings>> {
    Router::new()
        .route("/api/servers/login", post(begin))
        .route("/api/servers/login/wait", post(wait))
        .route("/api/servers/login/finish", post(finish))
        .route("/api/servers/logout", post(end))
        .layer(Extension(Waiting::default()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Beginning {
    server: String,
    /// One that the user has registered with the provider.
    client: Option<Client>,
    /// Sign in with the client's own credentials, which takes no browser.
    #[serde(default)]
    as_client: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Client {
    id: String,
    secret: Option<String>,
}

async fn begin(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Extension(waiting): Extension<Waiting>,
    Body(Beginning { server, client, as_client }): Body<Beginning>,
) -> Answer {
    let account = account(&settings, &server).await?;
    let client = client.map(|it| GivenClient::new(it.id, it.secret.map(Into::into)));
    if as_client {
        account.login_as_client(client).await?;
        return Ok(Json(json!({"url": null, "listening": false})));
    }
    let login = account.begin_login(client).await?;
    let url = login.url().to_owned();
    let (bound, is_bound) = oneshot::channel();
    let (ended, outcome) = watch::channel(None);
    let mut waiting = waiting.lock().await;
    if let Some(earlier) = waiting.as_mut() {
        earlier.listening.shutdown().await;
    }
    let attempt = waiting.insert(Attempt { server, listening: JoinSet::new(), outcome });
    attempt.listening.spawn(async move {
        let listening = async {
            let callback = login.listen().await?;
            let _ = bound.send(());
            callback.finish().await
        };
        ended.send_replace(Some(listening.await));
    });
    Ok(Json(json!({"url": url, "listening": is_bound.await.is_ok()})))
}

/// Answers once the browser has returned, with the provider's refusal if that is what it brought.
async fn wait(
    _: Operator,
    Extension(waiting): Extension<Waiting>,
    Body(named): Body<Named>,
) -> Answer {
    let replaced =
        || ApiError::new(StatusCode::CONFLICT, "login", "another sign-in has begun since");
    let own = |attempt: &Attempt| (attempt.server == named.server).then(|| attempt.outcome.clone());
    let mut outcome = waiting.lock().await.as_ref().and_then(own).ok_or_else(replaced)?;
    let ended = outcome.wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone());
    ended.ok_or_else(replaced)??;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Return {
    server: String,
    /// The code, or the whole address that the browser ended on.
    answer: String,
}

/// For a browser on another machine, which cannot reach the redirect's loopback port.
async fn finish(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(body): Body<Return>,
) -> Answer {
    account(&settings, &body.server).await?.finish_login(&body.answer).await?;
    Ok(Json(json!({})))
}

async fn end(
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
