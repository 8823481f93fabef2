//! The one printer. Results go to standard output and everything else to standard error.
//!
//! Text is made printable here, so nothing from a server or a file can control the terminal.

mod queue;
mod table;

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anstyle::{AnsiColor, Style};
use clawmcp_config::redact::printable;
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::queue::Queue;
pub(crate) use self::table::{Cell, Table};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
const HELPFUL: Style = AnsiColor::Cyan.on_default().bold();

/// The first failure to write a result, which [`finish`] reports.
static WRITE_FAILURE: OnceLock<io::Error> = OnceLock::new();
/// Once there are logs, all of standard error goes this way, which keeps it in order.
static STDERR: OnceLock<Arc<Queue>> = OnceLock::new();

pub(crate) fn line(text: impl AsRef<str>) {
    styled(&[(PLAIN, text.as_ref())]);
}

/// One line made of differently styled parts.
pub(crate) fn styled(parts: &[(Style, &str)]) {
    let mut line = String::new();
    for (style, text) in parts {
        let _ = write!(line, "{style}{}{style:#}", printable(text));
    }
    flush_stderr();
    check(writeln!(anstream::stdout(), "{line}"));
}

pub(crate) fn json(value: &impl Serialize) {
    write_json(serde_json::to_string_pretty(value));
}

pub(crate) fn json_line(value: &impl Serialize) {
    write_json(serde_json::to_string(value));
}

/// Many lines go in one write, which is much faster than a write for each.
pub(crate) fn json_lines(values: &[impl Serialize]) {
    for batch in values.chunks(256) {
        let mut text = Vec::new();
        let written = batch.iter().try_for_each(|value| {
            text.extend(text.first().map(|_| b'\n'));
            serde_json::to_writer(&mut text, value)
        });
        write_json(written.map(|()| String::from_utf8(text).expect("JSON is UTF-8")));
    }
}

fn write_json(text: serde_json::Result<String>) {
    let text = text.map_err(io::Error::from);
    // JSON leaves the controls above ASCII unescaped, and some terminals obey them.
    let escaped = text.map(|text| {
        let escape = |text: String, control: char| {
            if text.contains(control) {
                text.replace(control, &format!("\\u{:04x}", u32::from(control)))
            } else {
                text
            }
        };
        if text.is_ascii() { text } else { ('\u{80}'..='\u{9f}').fold(text, escape) }
    });
    flush_stderr();
    check(escaped.and_then(|text| io::stdout().write_all((text + "\n").as_bytes())));
}

/// Bytes as they are: our own text, such as a completion script, or anything if not to a terminal.
pub(crate) fn raw(bytes: &[u8]) {
    flush_stderr();
    check(io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()));
}

fn check(written: io::Result<()>) {
    if let Err(error) = written {
        let _ = WRITE_FAILURE.set(error);
    }
}

/// Whether results no longer reach anyone.
pub(crate) fn has_failed() -> bool {
    WRITE_FAILURE.get().is_some()
}

/// Fails the command if its result was lost. A closed pipe, as in `clawmcp list | head`, is no loss.
pub(crate) fn finish(code: ExitCode) -> ExitCode {
    flush_stderr();
    match WRITE_FAILURE.get() {
        Some(failure) if failure.kind() != io::ErrorKind::BrokenPipe => {
            error(&format!("could not write the result: {failure}"));
            ExitCode::FAILURE
        }
        _ => code,
    }
}

pub(crate) fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub(crate) fn error(message: &str) {
    note(BAD, "error", message);
}

pub(crate) fn warn(message: &str) {
    note(DOUBTFUL, "warning", message);
}

pub(crate) fn hint(message: &str) {
    note(HELPFUL, "hint", message);
}

/// Text on standard error, with no label and no newline added.
pub(crate) fn aside(text: &str) {
    write_stderr(&printable(text));
}

fn note(style: Style, label: &str, message: &str) {
    write_stderr(&format!("{style}{label}:{style:#} {}\n", printable(&indented(message, 2))));
}

fn write_stderr(text: &str) {
    if let Some(queue) = STDERR.get() {
        queue.push(text.as_bytes());
        // It may be a question, whose answer is read next.
        queue.wait_until_written();
    } else {
        let _ = anstream::stderr().write_all(text.as_bytes());
    }
}

/// Puts the logs so far before whatever comes next, unless nobody reads them.
fn flush_stderr() {
    if let Some(queue) = STDERR.get() {
        queue.wait_until_written();
    }
}

/// `text` with every line after the first indented.
pub(crate) fn indented(text: &str, columns: usize) -> String {
    text.replace('\n', &format!("\n{:columns$}", ""))
}

/// As much of a description as belongs in a list.
pub(crate) fn first_sentence(description: &str) -> &str {
    let first_line = description.trim().lines().next().unwrap_or_default();
    first_line.split_inclusive(". ").next().unwrap_or_default().trim_end()
}

/// `1 tool`, `2 tools`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Shows our own crates' logs. Libraries stay silent, since theirs may hold secrets.
///
/// A log line never waits for its reader: a client may pipe standard error and not read it.
pub(crate) fn init_logging(verbose: bool) {
    // Without a thread there are no logs, which is no reason to fail the command.
    let Ok(queue) = Queue::start(anstream::stderr()) else { return };
    let queue = STDERR.get_or_init(|| queue).clone();
    let ours =
        Targets::new().with_target("clawmcp", if verbose { Level::DEBUG } else { Level::WARN });
    // All that tells of a client's message that is too long, and whose id comes at its end.
    let ours = ours.with_target("rmcp::transport::async_rw", Level::ERROR);
    let lines = tracing_subscriber::fmt::layer().with_writer(queue).with_target(false);
    let _ = tracing_subscriber::registry().with(ours).with(lines).try_init();
}
