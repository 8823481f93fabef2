//! One message a line, on a child's standard streams.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::StdioLaunch;
use tokio::io::AsyncRead;
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::output::{LINE_COST, MAX_LINE_BYTES, Output};
use super::process::ProcessTree;
use super::{Delivery, Inbox, confined, too_large};
use crate::instance::Instance;
use crate::pace::Pace;
use crate::rpc::{Line, Lines, MAX_MESSAGE_BYTES, queue, write_lines};
use crate::scope::Scope;
use crate::{Error, ErrorKind};

/// How long the last words of a dead server are awaited. A descendant may keep its pipes open.
pub(super) const LAST_WORDS: Duration = Duration::from_millis(250);

pub(crate) struct Stdio {
    pub(super) input: queue::Sender,
    pub(super) pid: Option<u32>,
    pub(super) output: Arc<Output>,
}

impl Stdio {
    pub(super) async fn start(
        instance: &Arc<Instance>,
        launch: &StdioLaunch,
        inbox: Inbox,
        scope: &Scope,
    ) -> Result<Self, Error> {
        let (options, output) = (instance.launch_options(), Arc::new(Output::new(instance)));
        let sandbox =
            Box::pin(confined::sandbox(&instance.server, launch, &options, &output)).await?;
        let (tree, stdin, stdout, stderr) = ProcessTree::spawn(launch, &options, sandbox)?;
        let (pid, (input, queued)) = (tree.leader, queue::new());
        // If the server is gone, `watch` is about to say why, which a broken pipe would not.
        scope.spawn_within(async move { _ = write_lines(queued, stdin).await });
        scope.spawn_within(output.clone().keep_logging());
        scope.spawn(watch(tree, stdout, stderr, output.clone(), inbox, scope.clone()));
        Ok(Self { input, pid, output })
    }
}

async fn watch(
    mut tree: ProcessTree,
    stdout: ChildStdout,
    stderr: ChildStderr,
    output: Arc<Output>,
    inbox: Inbox,
    scope: Scope,
) {
    let mut draining = AbortOnDropHandle::new(tokio::spawn(drain(stderr, output.clone())));
    let reading = tokio::spawn(read_messages(stdout, inbox, output.clone()));
    let mut reading = AbortOnDropHandle::new(reading);
    let ending = async {
        let status = tokio::select! {
            outcome = &mut reading => {
                if let Ok(Err(error)) = outcome {
                    return error;
                }
                timeout(LAST_WORDS * 4, tree.exited()).await.ok().flatten()
            }
            status = tree.exited() => {
                let _ = timeout(LAST_WORDS, &mut reading).await;
                status
            }
        };
        let _ = timeout(LAST_WORDS, &mut draining).await;
        let how = status.map_or_else(
            || "closed its output".to_owned(),
            |status| format!("ended with {}", status.to_string().replacen(':', "", 1)),
        );
        Error::new(ErrorKind::Closed, format!("the server {how}{}", output.quoted()))
    };
    tokio::select! {
        () = scope.ended() => {}
        cause = ending => scope.fail(cause),
    }
    tree.stop().await;
    drop((draining, reading));
    output.log_rest().await;
}

async fn read_messages(
    stdout: ChildStdout,
    inbox: Inbox,
    output: Arc<Output>,
) -> Result<(), Error> {
    let (mut lines, mut pace) = (Lines::new(stdout, MAX_MESSAGE_BYTES), Pace::default());
    while let Some(line) = lines.next().await {
        let Line::Whole(line) = line else { return Err(too_large()) };
        if inbox.deliver(line.clone(), None).await == Delivery::Noise {
            output.push(&line);
            // It has been tried as a message, which costs more than a line of stderr.
            pace.spend(4 * (LINE_COST + line.len())).await;
        }
    }
    Ok(())
}

/// Reads stderr from the start, so that the server never blocks on it for long.
pub(super) async fn drain(stderr: impl AsyncRead + Unpin, output: Arc<Output>) {
    let (mut lines, mut pace) = (Lines::new(stderr, MAX_LINE_BYTES), Pace::default());
    while let Some(line) = lines.next().await {
        let (Line::Whole(text) | Line::TooLong(text)) = &line;
        output.push(text);
        pace.spend(LINE_COST + text.len()).await;
        // The rest of a long line could begin in the middle of a secret.
        if matches!(line, Line::TooLong(_)) {
            lines.skip_rest().await;
        }
    }
}
