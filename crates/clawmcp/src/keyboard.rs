//! A yes or a no from the person at the terminal.

use std::io::{IsTerminal, stderr, stdin};
use std::time::Duration;

use tokio::io::{BufReader, Lines, Stdin};
use tokio::time::timeout;

use crate::{output, platform};

/// For a line that has been read from the terminal to arrive here.
const SETTLING: Duration = Duration::from_millis(50);

/// Whether a person could see a question and answer it.
pub(crate) fn has_terminal() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// Whether this answer agrees.
pub(crate) fn is_yes(answer: &str) -> bool {
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// `None` at the end of the input. Nothing that was typed before the question counts.
pub(crate) async fn confirm(lines: &mut Lines<BufReader<Stdin>>, question: &str) -> Option<bool> {
    platform::discard_typed_input();
    while let Ok(line) = timeout(SETTLING, lines.next_line()).await {
        line.ok()??;
    }
    output::aside(&format!("{question} [y/N] "));
    let line = lines.next_line().await.ok()??;
    Some(is_yes(&line))
}
