//! `approvals`: the calls that wait for an answer, and the grants that answers have made.

use std::collections::HashSet;
use std::io::{IsTerminal, stdin};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use clawmcp_oversight::approvals::{Answer, Approval, Place};
use clawmcp_oversight::{Oversight, visible};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::sleep;

use super::{Switch, duration, time_until};
use crate::context::Context;
use crate::output::{self, FAINT, PLAIN, STRONG, Table};
use crate::{keyboard, runtime};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp approvals
  clawmcp approvals allow 3f9c21ab07 --for 1h
  clawmcp approvals chat on")]
pub(crate) struct ApprovalsArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the calls that wait, and the grants
    #[command(alias = "grants")]
    List,
    /// Let a call go ahead
    Allow {
        id: String,
        /// Also let that client call that tool unasked for this long
        #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
        span: Option<Duration>,
    },
    /// Refuse a call
    Deny { id: String },
    /// End a grant early
    Revoke { id: String },
    /// Show each call as it comes, and on a terminal ask about it
    Watch,
    /// Whether approvals also come to your chat, through the Gateway
    Chat {
        #[arg(ignore_case = true)]
        state: Switch,
    },
}

pub(crate) fn run(args: &ApprovalsArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let oversight = context.oversight();
    let done = |text: String| {
        if args.json { output::json(&json!({"ok": true})) } else { output::line(text) }
    };
    match args.command.as_ref().unwrap_or(&Command::List) {
        Command::List => list(&oversight, args.json)?,
        Command::Allow { id, span } => done(answer(&oversight, id, true, *span)?),
        Command::Deny { id } => done(answer(&oversight, id, false, None)?),
        Command::Revoke { id } => {
            let grant = oversight.revoke_grant(id.trim())?;
            let grant = grant.context("no grant has that id; `clawmcp approvals` lists them")?;
            done(format!("Calls of {}/{} are asked about again.", grant.server, grant.tool));
        }
        Command::Chat { state } => {
            oversight.set("askInChat", (*state == Switch::On).into())?;
            done(format!(
                "Approvals {} to your chat.",
                if *state == Switch::On { "also go" } else { "do not go" }
            ));
        }
        Command::Watch => runtime::block_on(async {
            runtime::interruptible(watch(&oversight, args.json)).await.unwrap_or(Ok(()))
        })?,
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(
    oversight: &Oversight,
    id: &str,
    allows: bool,
    span: Option<Duration>,
) -> anyhow::Result<String> {
    let Approval { client, server, tool, .. } =
        oversight.answer(id, Answer { allows, place: Place::Terminal }, span)?;
    let lasting = span.map(|it| format!(", and its like for {}", humantime::format_duration(it)));
    let verb = if allows { "Allowed" } else { "Denied" };
    Ok(visible(&format!(
        "{verb} the call of {server}/{tool} by {client}{}.",
        lasting.unwrap_or_default()
    )))
}

fn list(oversight: &Oversight, as_json: bool) -> anyhow::Result<()> {
    let (approvals, rulebook) = (oversight.approvals()?, oversight.current());
    let grants: Vec<_> = rulebook.grants().collect();
    if as_json {
        output::json(&json!({"approvals": approvals, "grants": grants}));
        return Ok(());
    }
    if approvals.is_empty() {
        output::line("No call waits for approval.");
    }
    approvals.iter().for_each(print);
    if !approvals.is_empty() {
        output::hint("answer with `clawmcp approvals allow ID` or `clawmcp approvals deny ID`");
    }
    if !grants.is_empty() {
        let mut table = Table::new(&["GRANT", "CLIENT", "TOOL", "ENDS IN"]);
        for grant in grants {
            let client = grant.client.as_ref().map_or("(unnamed)", |name| name.as_str());
            let (tool, left) =
                (format!("{}/{}", grant.server, grant.tool), time_until(grant.expires_at));
            table.row([&grant.id, client, &visible(&tool), &left].map(Into::into));
        }
        table.print();
    }
    Ok(())
}

fn print(approval: &Approval) {
    let left = format!(" ({} left)", time_until(approval.expires_at));
    output::styled(&[
        (STRONG, &approval.id),
        (PLAIN, "  "),
        (PLAIN, &approval.title()),
        (FAINT, &left),
    ]);
    output::styled(&[(PLAIN, "    "), (PLAIN, &approval.arguments)]);
}

async fn watch(oversight: &Oversight, as_json: bool) -> anyhow::Result<()> {
    // Later it waits out an outage.
    oversight.approvals()?;
    let (mut shown, asks) = (HashSet::new(), stdin().is_terminal() && !as_json);
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    output::hint("waiting for calls to approve; Ctrl-C stops");
    while !output::has_failed() {
        let Ok(waiting) = oversight.approvals() else {
            sleep(POLL_INTERVAL).await;
            continue;
        };
        shown.retain(|id| waiting.iter().any(|approval| approval.id == *id));
        let Some(approval) = waiting.into_iter().find(|it| shown.insert(it.id.clone())) else {
            sleep(POLL_INTERVAL).await;
            continue;
        };
        if as_json {
            output::json_line(&approval)
        } else {
            print(&approval)
        }
        if !asks {
            continue;
        }
        let settled = async {
            let has_gone = |all: Vec<Approval>| all.iter().all(|it| it.id != approval.id);
            while !oversight.approvals().is_ok_and(has_gone) {
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            allows = keyboard::confirm(&mut lines, "Allow it?") => match allows {
                Some(allows) => match answer(oversight, &approval.id, allows, None) {
                    Ok(done) => output::line(done),
                    Err(error) => output::warn(&error.to_string()),
                },
                None => break,
            },
            () = settled => {
                output::aside("\nThat call waits no longer.\n");
                // An answer that is already on its way must not meet the next question.
                sleep(Duration::from_secs(2)).await;
            }
        }
    }
    Ok(())
}
