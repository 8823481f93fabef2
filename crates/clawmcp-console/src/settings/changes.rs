//! The socket that tells an open page what has changed.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use clawmcp_oversight::Oversight;
use clawmcp_registry::internal::FileWatcher;
use clawmcp_service::Service;
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::{Settings, with_registry};
use crate::access::Operator;

/// A sign-in expires without a file changing, and proxies close a socket that stays silent.
const LONGEST_SILENCE: Duration = Duration::from_secs(25);
/// The service announces nothing, so it is asked.
const SERVICE_INTERVAL: Duration = Duration::from_secs(1);
/// The page sends nothing.
const MAX_MESSAGE_BYTES: usize = 1024;

pub(super) async fn upgrade(
    operator: Operator,
    State(settings): State<Arc<Settings>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let upgrade = upgrade.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    upgrade.protocols(["clawmcp"]).on_upgrade(async move |socket| {
        operator.signed_out.run_until_cancelled(tell(socket, &settings)).await;
    })
}

async fn tell(socket: WebSocket, settings: &Settings) {
    let (mut outgoing, incoming) = socket.split();
    let (sender, mut changes) = mpsc::channel::<Value>(1);
    let sending = async {
        loop {
            outgoing.send(Message::text(changes.recv().await?.to_string())).await.ok()?;
        }
    };
    tokio::select! {
        None::<()> = sending => {}
        _ = follow_files(settings, &sender) => {}
        _ = follow_service(settings, &sender) => {}
        _ = incoming.take_while(|message| std::future::ready(message.is_ok())).count() => {}
    }
}

/// The config, the sign-ins, the secrets and the rules. The broker's own view of them stands still
/// while the config is broken, which is when the page must not.
async fn follow_files(settings: &Settings, changes: &mpsc::Sender<Value>) -> Option<()> {
    let watcher = FileWatcher::start().ok()?;
    loop {
        let watcher = watcher.clone();
        let watching = with_registry(settings, move |registry| {
            let oversight = Oversight::of(registry.paths());
            Ok(registry.clone().also_watching(oversight.inputs()).next_change(&watcher))
        });
        // The watch begins before the page reads, so that no change falls between the two.
        let change = watching.await.ok()?;
        changes.send(json!({"kind": "config"})).await.ok()?;
        let _ = timeout(LONGEST_SILENCE, change).await;
    }
}

async fn follow_service(settings: &Settings, changes: &mpsc::Sender<Value>) -> Option<()> {
    let service = Service::of(settings.registry.paths());
    let mut told = Value::Null;
    loop {
        let now = match service.status().await {
            Ok(it) => json!({"kind": "instances", "pid": it.pid, "instances": it.instances}),
            Err(it) => json!({"kind": "instances", "instances": [], "problem": it.to_string()}),
        };
        if now != told {
            told.clone_from(&now);
            changes.send(now).await.ok()?;
        }
        sleep(SERVICE_INTERVAL).await;
    }
}
