//! Carries JSON between a page and the Apps host.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use clawmcp_apps::{Page, Visitor};
use clawmcp_config::mend_surrogates;
use futures::future::OptionFuture;
use serde_json::Value;
use tokio::sync::mpsc;

use super::chat::Pane;
use crate::access::Operator;
use crate::console::Shared;

/// Room for the largest file as base64. The page refuses more before it sends.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Shorter than the idle timeouts of proxies.
const PING_INTERVAL: Duration = Duration::from_secs(25);

pub(super) async fn upgrade(
    operator: Operator,
    State(shared): State<Arc<Shared>>,
    request: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let Some((host, origin)) = shared.apps.clone().zip(shared.page_origin(&request)) else {
        return (StatusCode::NOT_FOUND, "Apps are off\n").into_response();
    };
    limited(upgrade).on_upgrade(async move |socket| {
        let (page, outgoing) = host.connect(Visitor::Operator(operator.sign_in), origin);
        let pane = Some(Pane::new(shared.chat.clone(), host));
        operator.signed_out.run_until_cancelled(carry(socket, &page, outgoing, pane)).await;
    })
}

pub(crate) fn limited(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade
        .protocols(["clawmcp"])
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
}

/// Only a page with a `pane` can reach the Gateway's conversations.
pub(crate) async fn carry(
    mut socket: WebSocket,
    page: &Page,
    mut outgoing: mpsc::Receiver<Value>,
    mut pane: Option<Pane>,
) {
    let mut pings = tokio::time::interval(PING_INTERVAL);
    let carrying = async {
        loop {
            let message = tokio::select! {
                // What is queued goes first, so that a flood from an App cannot fill the queue.
                biased;
                Some(message) = outgoing.recv() => Message::text(message.to_string()),
                Some(message) = OptionFuture::from(pane.as_mut().map(Pane::next)) => {
                    Message::text(message.to_string())
                }
                _ = pings.tick() => Message::Ping(Vec::new().into()),
                incoming = socket.recv() => {
                    deliver(&incoming?.ok()?, page, pane.as_mut());
                    continue;
                }
            };
            socket.send(message).await.ok()?;
        }
    };
    tokio::select! {
        None::<()> = carrying => {}
        () = page.stalled() => {}
    }
}

fn deliver(incoming: &Message, page: &Page, pane: Option<&mut Pane>) {
    let Message::Text(text) = incoming else { return };
    let Ok(message) = serde_json::from_str(&mend_surrogates(text)) else { return };
    match pane {
        Some(pane) if Pane::takes(&message) => pane.receive(&message),
        _ => page.receive(message),
    }
}
