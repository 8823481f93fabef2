//! A yes or a no from the person at the terminal.

use std::time::Duration;

use tokio::io::{BufReader, Lines, Stdin};
use tokio::time::timeout;

use crate::{output, platform};

/// For a line that has been read from the terminal to arrive here.
const SETTLING: Duration = Duration::from_millis(50);

/// `None` at the end of the input. Nothing that was typed before the question counts.
pub(crate) async fn confirm(lines: &mut Lines<BufReader<Stdin>>, question: &str) -> Option<bool> {
    platform::discard_typed_input();
    while let Ok(line) = timeout(SETTLING, lines.next_line()).await {
        line.ok()??;
    }
    output::aside(&format!("{question} [y/N] "));
    let line = lines.next_line().await.ok()??;
    Some(["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}
