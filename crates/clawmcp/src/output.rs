//! The one printer. Results go to standard output and everything else to standard error.
//!
//! A closed pipe is not an error here, so `clawmcp list | head` ends quietly.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use clawmcp_config::redact::printable;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();

pub(crate) fn error(message: &str) {
    note(BAD, "error", message);
}

pub(crate) fn warn(message: &str) {
    note(DOUBTFUL, "warning", message);
}

fn note(style: Style, label: &str, message: &str) {
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(message));
}

/// Shows our own crates' logs. Libraries stay silent, since theirs may hold secrets.
pub(crate) fn init_logging(verbose: bool) {
    let ours =
        Targets::new().with_target("clawmcp", if verbose { Level::DEBUG } else { Level::WARN });
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let _ = tracing_subscriber::registry().with(ours).with(lines).try_init();
}
