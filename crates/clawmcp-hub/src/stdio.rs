//! One client, one message a line.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_pool::{RpcError, read_messages};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use crate::Hub;
use crate::hub::Shared;
use crate::rpc::{self, MAX_MESSAGE_BYTES, Outbox};
use crate::session::Session;

/// How long answers are still awaited after the input ends, for `printf … | clawmcp hub`.
const GRACE: Duration = Duration::from_secs(3);

impl Hub {
    /// Serves one client until its input ends or its output breaks.
    pub async fn serve(&self, input: impl AsyncRead + Unpin, output: impl AsyncWrite + Unpin) {
        serve(&self.0, input, output, true).await;
    }
}

pub(crate) async fn serve(
    hub: &Arc<Shared>,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    is_sole_client: bool,
) {
    let (out, mut outgoing) = rpc::outbox();
    let session = Session::new(hub, out.clone());
    let _ends_session = session.ended.clone().drop_guard();
    if is_sole_client {
        hub.sole_client.set(&session);
    }
    let reading = async {
        read(input, &session, &out).await;
        session.requests.close();
        let _ = tokio::time::timeout(GRACE, session.requests.wait()).await;
        // Stands behind the last answer, and ends the writing.
        let _ = tokio::time::timeout(GRACE, out.send(Value::Null)).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = reading => {}
        _ = write(&mut outgoing, &mut output) => {}
    }
}

async fn read(input: impl AsyncRead + Unpin, session: &Arc<Session>, out: &Outbox) {
    let mut input = BufReader::with_capacity(64 * 1024, input);
    let mut is_skipping = false;
    loop {
        let mut line = Vec::new();
        if !matches!(
            (&mut input).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await,
            Ok(1..)
        ) {
            return;
        }
        let is_cut = line.len() == MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
        if std::mem::replace(&mut is_skipping, is_cut) || line.trim_ascii().is_empty() {
            continue;
        }
        let messages = if is_cut { Vec::new() } else { read_messages(&line) };
        drop(line);
        if messages.is_empty() {
            let _ = out.send(unreadable(is_cut)).await;
        }
        for message in messages {
            session.receive(message, out).await;
        }
    }
}

pub(crate) fn unreadable(is_too_large: bool) -> Value {
    let reason = if is_too_large {
        format!("the message is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
    } else {
        "that is not a JSON-RPC message, or it is nested more than 128 levels deep".to_owned()
    };
    rpc::response(Value::Null, Err(RpcError::new(rpc::PARSE_ERROR, reason)))
}

async fn write(
    outgoing: &mut mpsc::Receiver<Value>,
    output: &mut (impl AsyncWrite + Unpin),
) -> std::io::Result<()> {
    while let Some(message) = outgoing.recv().await.filter(|message| !message.is_null()) {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}
