//! The listener, and the life of one connection.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::Message;

use super::world::{Peer, World, lock, now_ms};
use super::{Fault, PHOTO, TOKEN, handshake, methods};

pub(super) async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    world: Arc<Mutex<World>>,
) {
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, world) = (tls.clone(), world.clone());
        let _ = stream.set_nodelay(true);
        tokio::spawn(async move {
            match tls {
                Some(tls) => serve(tls.accept(stream).await.ok()?, &world).await,
                None => serve(stream, &world).await,
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, world: &Mutex<World>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head = String::from_utf8_lossy(stream.fill_buf().await.ok()?);
    if head.starts_with("GET /__openclaw__/") {
        let response = media_response(&lock(world), &head);
        stream.write_all(&response).await.ok()?;
        return stream.shutdown().await.ok();
    }
    let mut socket = tokio_tungstenite::accept_async(stream).await.ok()?;
    let nonce = uuid::Uuid::new_v4().to_string();
    let (outgoing, mut to_send) = mpsc::unbounded_channel();
    let mut ticks = {
        let mut world = lock(world);
        if world.is_down {
            return None;
        }
        let peer = Peer::new(outgoing);
        // The one event without a number.
        let payload = json!({"nonce": nonce, "ts": now_ms()});
        peer.send(
            &json!({"type": "event", "event": "connect.challenge", "payload": payload}).to_string(),
        );
        world.peers.insert(nonce.clone(), peer);
        tokio::time::interval(world.tick_interval())
    };
    let exchange = async {
        loop {
            tokio::select! {
                text = to_send.recv() => socket.send(Message::text(text?)).await.ok()?,
                _ = ticks.tick() => lock(world).peers.get(&nonce)?.emit("tick", &json!({"ts": now_ms()})),
                message = socket.next() => {
                    if let Message::Text(text) = message?.ok()? {
                        answer(&mut lock(world), &nonce, &serde_json::from_str(&text).ok()?)?;
                    }
                }
            }
        }
    };
    let ended = exchange.await;
    lock(world).peers.remove(&nonce);
    ended
}

fn media_response(world: &World, head: &str) -> Vec<u8> {
    let is_right = head.contains("/assistant-media?source=photo.png&sessionKey=")
        && head.contains(&format!("Bearer {TOKEN}\r\n"));
    let (status, body) =
        if is_right { (200, world.photo.as_deref().unwrap_or(PHOTO)) } else { (404, &[][..]) };
    [format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

/// Answers one request. `None` drops the connection.
fn answer(world: &mut World, nonce: &str, request: &Value) -> Option<()> {
    let (method, params) = (request["method"].as_str()?, &request["params"]);
    world.peers.get(nonce)?;
    world.requests.push((method.to_owned(), params.clone()));
    let result = match world.faults.get_mut(method).and_then(VecDeque::pop_front) {
        Some(Fault::Hang) => return Some(()),
        Some(Fault::HangUp) => return None,
        Some(fault @ (Fault::LoseAnswer | Fault::CrashBefore | Fault::CrashAfter)) => {
            if !matches!(fault, Fault::CrashBefore) {
                methods::call(world, nonce, method, params).ok()?;
            }
            if !matches!(fault, Fault::LoseAnswer) {
                world.restart();
            }
            return None;
        }
        Some(Fault::Refuse(error)) => Err(error),
        None if method == "connect" => handshake::connect(world, nonce, params),
        None => methods::call(world, nonce, method, params),
    };
    let response = match result {
        Ok(payload) => json!({"type": "res", "id": request["id"], "ok": true, "payload": payload}),
        Err(error) => json!({"type": "res", "id": request["id"], "ok": false, "error": error}),
    };
    world.peers.get(nonce)?.send(&response.to_string());
    Some(())
}
