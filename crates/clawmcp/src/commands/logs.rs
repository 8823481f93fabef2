//! `logs`: the record.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use clawmcp_broker::activity::{Entry, Event, Outcome, Reader};

use crate::context::Context;
use crate::output::{self, BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG, counted};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clawmcp logs\n  clawmcp logs memory -f")]
pub(crate) struct LogsArgs {
    /// The server [default: all]
    server: Option<String>,
    /// Keep printing new entries
    #[arg(short, long)]
    follow: bool,
    /// Start with only the last COUNT entries
    #[arg(short = 'n', long, value_name = "COUNT")]
    lines: Option<usize>,
    /// Print one JSON object on each line
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &LogsArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let mut reader = Reader::open(&context.paths);
    let past = read(&mut reader, args, context)?;
    if reader.skipped() > 0 {
        let lines = counted(reader.skipped(), "line");
        output::warn(&format!("skipped {lines}: damaged, or written by a newer clawmcp"));
    }
    if past.is_empty() {
        // The config is read only now, so that logs can be had while it is broken.
        if let Some(name) = &args.server {
            clawmcp_registry::internal::find(&context.config()?, name)?;
        }
        output::hint("nothing is recorded yet; `clawmcp hub` records what its servers do");
    }
    let first = args.lines.map_or(0, |count| past.len().saturating_sub(count));
    past[first..].iter().for_each(|entry| print(entry, args.json));
    while args.follow && !output::has_failed() {
        std::thread::sleep(POLL_INTERVAL);
        read(&mut reader, args, context)?.iter().for_each(|entry| print(entry, args.json));
    }
    Ok(ExitCode::SUCCESS)
}

fn read(reader: &mut Reader, args: &LogsArgs, context: &Context) -> anyhow::Result<Vec<Entry>> {
    let mut entries = reader.read().with_context(|| {
        format!("could not read the logs in {}", context.paths.own_state_dir().display())
    })?;
    entries.retain(|entry| args.server.as_ref().is_none_or(|name| *name == entry.server));
    Ok(entries)
}

fn print(entry: &Entry, as_json: bool) {
    if as_json {
        return output::json_line(entry);
    }
    let (style, label, text) = match &entry.event {
        Event::Output { text } => (FAINT, "stderr", text.clone()),
        Event::Note { text } => (DOUBTFUL, "note", text.clone()),
        Event::Call { tool, duration_ms, outcome, .. } => {
            let (style, ending) = match outcome {
                Outcome::Ok => (GOOD, "ok"),
                Outcome::ToolError => (BAD, "tool error"),
                Outcome::Cancelled => (DOUBTFUL, "cancelled"),
                _ => (BAD, "failed"),
            };
            (style, "call", format!("{tool}: {ending}, {duration_ms} ms"))
        }
        _ => return,
    };
    output::styled(&[
        (FAINT, &format!("{} ", humantime::format_rfc3339_millis(entry.time))),
        (STRONG, &entry.server),
        (style, &format!(" {label} ")),
        // Indented, so that no line of a server's can pass for an entry.
        (PLAIN, &output::indented(&text, 4)),
    ]);
}
