//! `history`: who called what, and what became of it.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::Duration;

use clawmcp_oversight::history::{Filter, Outcome, Record};
use clawmcp_oversight::{Time, visible_line};

use super::{Switch, word};
use crate::context::Context;
use crate::output::{self, BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const SHOWN_BY_DEFAULT: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp history --since 2d --client codex
  clawmcp history --server github -f
  clawmcp history --keep-arguments on")]
pub(crate) struct HistoryArgs {
    /// Only calls since then: a span such as 2d, a date, or a time as in RFC 3339
    #[arg(long, value_name = "WHEN", value_parser = str::parse::<Time>)]
    since: Option<Time>,
    /// Only this client's
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// Only this server's
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only those of the tool with this original name
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only the last COUNT [default: 200, and all with --json]
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Keep printing calls as they end
    #[arg(short, long)]
    follow: bool,
    /// Print one JSON object on each line
    #[arg(long)]
    json: bool,
    /// From now on, keep each call's arguments, with secrets masked
    #[arg(long, value_name = "STATE", ignore_case = true, help_heading = "Settings")]
    keep_arguments: Option<Switch>,
    /// Keep the history for this long; 0 turns it off
    #[arg(long, value_name = "DAYS", help_heading = "Settings")]
    keep_days: Option<u32>,
}

pub(crate) fn run(args: &HistoryArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let oversight = context.oversight();
    if args.keep_arguments.is_some() || args.keep_days.is_some() {
        let arguments =
            args.keep_arguments.map(|it| ("historyArguments", (it == Switch::On).into()));
        for (setting, value) in
            arguments.into_iter().chain(args.keep_days.map(|it| ("historyDays", it.into())))
        {
            oversight.set(setting, value)?;
        }
        let settings = oversight.read()?.settings().clone();
        output::line(match (settings.history_days, settings.history_arguments) {
            (0, _) => "No history is kept.".to_owned(),
            (days, true) => format!("The history is kept for {days} days, with arguments."),
            (days, false) => format!("The history is kept for {days} days, without arguments."),
        });
        return Ok(ExitCode::SUCCESS);
    }
    let filter = Filter {
        since: args.since.unwrap_or_default(),
        client: args.client.as_deref().map(str::to_lowercase),
        server: args.server.clone(),
        tool: args.tool.clone(),
    };
    // Begun first, so that no call falls between the two.
    let mut follower = oversight.follow(filter.clone())?;
    let limit = args.limit.unwrap_or(if args.json { usize::MAX } else { SHOWN_BY_DEFAULT });
    let past = oversight.history(&filter, limit)?;
    print(&past, args.json);
    if past.is_empty() && !args.follow && limit > 0 {
        output::hint("no such call is recorded");
    } else if past.len() == limit && args.limit.is_none() {
        output::hint(&format!("those are the last {limit}; -n shows more"));
    }
    if args.follow {
        let mut printed: HashSet<_> =
            past.iter().rev().take(1000).map(|it| format!("{it:?}")).collect();
        while !output::has_failed() {
            let news =
                follower.read()?.into_iter().filter(|it| !printed.remove(&format!("{it:?}")));
            print(&news.collect::<Vec<_>>(), args.json);
            printed.clear();
            std::thread::sleep(POLL_INTERVAL);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print(records: &[Record], as_json: bool) {
    if as_json { output::json_lines(records) } else { records.iter().for_each(print_line) }
}

fn print_line(record: &Record) {
    let style = match record.outcome {
        Outcome::Ok => GOOD,
        Outcome::ToolError | Outcome::Failed | Outcome::Refused => BAD,
        _ => DOUBTFUL,
    };
    let mut details = Vec::new();
    if let Some(decision) = record.decision {
        let place =
            record.place.as_ref().map(|place| format!("{} in the {place}", word(&decision)));
        let unanswered = record.approval.as_ref().map(|_| word(&decision));
        details.extend(place.or(unanswered).into_iter().chain(record.rule.clone()));
        details.push(format!("{} ms", record.duration_ms));
        details.push(format!("{} B in, {} B out", record.request_bytes, record.response_bytes));
    }
    // No name that a server chooses can pass for another record.
    output::styled(&[
        (FAINT, &format!("{} ", record.time)),
        (PLAIN, format!("{} ", record.client).trim_start()),
        (STRONG, &visible_line(&format!("{}/{} ", record.server, record.tool))),
        (style, &word(&record.outcome)),
        (
            FAINT,
            &visible_line(&details.iter().flat_map(|detail| [", ", detail]).collect::<String>()),
        ),
    ]);
    if let Some(arguments) = &record.arguments {
        output::styled(&[(PLAIN, "    "), (PLAIN, arguments)]);
    }
}
