//! One message a line, on a child's standard streams.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::{Server, StdioLaunch};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::process::ProcessTree;
use super::{Inbound, Inbox, MAX_MESSAGE_BYTES, Scope, message, too_large};
use crate::error::shortened;
use crate::{Error, ErrorKind, Event, PoolOptions, lock};

const TAIL_LINES: usize = 12;
const MAX_SHOWN_LINE_BYTES: usize = 300;
const MAX_READ_LINE_BYTES: usize = 16 * 1024;
/// How long the last words of a dead server are awaited. A descendant may keep its pipes open.
const LAST_WORDS: Duration = Duration::from_millis(250);

pub(crate) struct Stdio {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    tail: Arc<Tail>,
}

impl Stdio {
    pub(super) fn start(
        server: &Arc<Server>,
        launch: &StdioLaunch,
        options: &Arc<PoolOptions>,
        inbox: Inbox,
        scope: &Scope,
    ) -> Result<Self, Error> {
        let (tree, stdin, stdout, stderr) = ProcessTree::spawn(launch, options)?;
        let tail = Arc::new(Tail {
            server: server.clone(),
            options: options.clone(),
            lines: Mutex::default(),
        });
        let (lines, queued) = mpsc::unbounded_channel();
        scope.spawn_within(write_lines(stdin, queued));
        scope.spawn(supervise(tree, stdout, stderr, tail.clone(), inbox, scope.clone()));
        Ok(Self { lines, tail })
    }

    /// Queues the whole line, so a cancelled request never leaves half of one in the pipe.
    pub(crate) fn send(&self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        // If the server is gone, the supervisor is about to say why, which a broken pipe would not.
        let _ = self.lines.send(line);
    }

    pub(super) fn recent_output(&self) -> String {
        self.tail.quoted()
    }
}

async fn write_lines(mut stdin: ChildStdin, mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(line) = queued.recv().await {
        if stdin.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn supervise(
    mut tree: ProcessTree,
    stdout: ChildStdout,
    stderr: ChildStderr,
    tail: Arc<Tail>,
    inbox: Inbox,
    scope: Scope,
) {
    let mut draining = tokio::spawn(drain(stderr, tail.clone()));
    let mut reading = std::pin::pin!(read_messages(stdout, &inbox, &tail));
    let ending = async {
        let status = tokio::select! {
            outcome = &mut reading => {
                outcome?;
                timeout(LAST_WORDS * 4, tree.exited()).await.ok().flatten()
            }
            status = tree.exited() => {
                let _ = timeout(LAST_WORDS, &mut reading).await;
                status
            }
        };
        let _ = timeout(LAST_WORDS, &mut draining).await;
        Ok(status.map_or_else(
            || "closed its output".to_owned(),
            |status| format!("ended with {}", status.to_string().replacen(':', "", 1)),
        ))
    };
    tokio::select! {
        () = scope.ended() => {}
        how = ending => scope.fail(how.map_or_else(|error| error, |how| Error::new(ErrorKind::Closed, format!("the server {how}{}", tail.quoted())))),
    }
    tree.stop().await;
    draining.abort();
}

async fn read_messages(stdout: ChildStdout, inbox: &Inbox, tail: &Tail) -> Result<(), Error> {
    let mut reader = BufReader::with_capacity(64 * 1024, stdout);
    while let Some(line) = read_line(&mut reader, MAX_MESSAGE_BYTES + 1).await {
        if line.len() > MAX_MESSAGE_BYTES {
            return Err(too_large());
        }
        let messages = message::read(&line);
        if messages.is_empty() {
            tail.push(&line[..line.len().min(MAX_READ_LINE_BYTES)]);
        }
        drop(line);
        for message in messages {
            // Without a receiver, the connection is closing.
            let _ = inbox.send(Inbound { message, origin: None }).await;
        }
    }
    Ok(())
}

/// Reads stderr from the start, so that the server never blocks on it.
async fn drain(stderr: ChildStderr, tail: Arc<Tail>) {
    let mut reader = BufReader::new(stderr);
    let mut starts_line = true;
    while let Some(piece) = read_line(&mut reader, MAX_READ_LINE_BYTES).await {
        // The rest of a long line could begin in the middle of a secret.
        if std::mem::replace(&mut starts_line, piece.ends_with(b"\n")) {
            tail.push(&piece);
        }
    }
}

async fn read_line(
    reader: &mut BufReader<impl AsyncRead + Unpin>,
    max_bytes: usize,
) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    reader
        .take(max_bytes as u64)
        .read_until(b'\n', &mut line)
        .await
        .ok()
        .filter(|read| *read > 0)?;
    Some(line)
}

/// The last lines that a server printed and that were not messages.
struct Tail {
    server: Arc<Server>,
    options: Arc<PoolOptions>,
    lines: Mutex<VecDeque<String>>,
}

impl Tail {
    fn push(&self, bytes: &[u8]) {
        let plain = anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
        let line = shortened(self.server.redactor().apply(&plain).trim_end(), MAX_SHOWN_LINE_BYTES);
        if line.is_empty() {
            return;
        }
        tracing::debug!(server = ?self.server.name(), "{line:?}");
        self.options.report(&self.server, Event::Output(&line));
        let mut lines = lock(&self.lines);
        if lines.len() == TAIL_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    /// Text to append to an error.
    fn quoted(&self) -> String {
        let lines = Vec::from_iter(lock(&self.lines).clone());
        if lines.is_empty() {
            String::new()
        } else {
            format!("; it last printed:\n{}", lines.join("\n"))
        }
    }
}
