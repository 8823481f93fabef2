//! `store`: the database that a team shares.

use std::process::ExitCode;

use anyhow::bail;
use clawmcp_credentials::{Stores, Transfer};
use clawmcp_oversight::Oversight;
use serde_json::json;

use crate::context::Context;
use crate::failure::Advised;
use crate::output::{self, counted};
use crate::team::{self, Postgres};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  export CLAWMCP_STORE=postgres://clawmcp:PASSWORD@db.example.com/clawmcp
  export CLAWMCP_STORE_KEY_FILE=~/team.key
  clawmcp store status
  clawmcp store copy --dry-run")]
pub(crate) struct StoreArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Connect to it, check the key, and say what it holds
    Status,
    /// Copy this machine's rules, clients, pins, history and secrets there, and move its sign-ins
    Copy {
        /// Show what would be copied, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Replace what the store has under the same names
        #[arg(long)]
        force: bool,
    },
}

pub(crate) fn run(args: &StoreArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let Some((postgres, shared)) = context.postgres.as_ref().zip(context.paths.shared_store())
    else {
        bail!(Advised {
            message: format!(
                "no store is set, so everything is kept in {}",
                context.paths.own_state_dir().display()
            ),
            hint: format!(
                "for a team, set {} to a URL such as postgres://USER:PASSWORD@HOST/DATABASE",
                team::VARIABLE
            ),
        });
    };
    let name = shared.inventory().name();
    match *args.command.as_ref().unwrap_or(&Command::Status) {
        Command::Status => status(postgres, name, args.json)?,
        Command::Copy { dry_run, force } => {
            let report = copy(dry_run, force, context)?;
            if args.json { output::json(&report) } else { print_copy(&report, name) }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn status(postgres: &Postgres, name: &str, as_json: bool) -> anyhow::Result<()> {
    let mut status = json!(postgres.status()?);
    status["store"] = name.into();
    if as_json {
        output::json(&status);
        return Ok(());
    }
    let number = |key: &str| status[key].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0);
    let server = status["serverVersion"].as_str().unwrap_or_default();
    output::line(format!(
        "{name}: PostgreSQL {server}, tables of version {}",
        number("schemaVersion")
    ));
    output::line(format!(
        "It holds {}, {} and {} KiB of history.",
        counted(number("secrets"), "secret"),
        counted(number("signIns"), "sign-in"),
        number("historyBytes") / 1024,
    ));
    output::line(format!(
        "Other replicas and commands that are connected: {}.",
        number("processes")
    ));
    status["keyProblem"].as_str().inspect(|problem| output::warn(problem));
    Ok(())
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Copied {
    dry_run: bool,
    documents: Vec<&'static str>,
    secrets: Vec<String>,
    sign_ins: usize,
    /// `None` in a dry run.
    records: Option<usize>,
    /// What the store had otherwise.
    replaced: Vec<String>,
}

fn copy(dry_run: bool, force: bool, context: &Context) -> anyhow::Result<Copied> {
    let here = context.paths.clone().with_shared_store(None);
    let (own, shared) = (Oversight::of(&here), context.oversight());
    let documents = own.compare(&shared)?;
    let stores = Stores::of(&context.paths, &context.environment);
    let transfers = stores.transfers(&here, &context.environment)?;

    let differing = documents.iter().filter(|(_, differs)| *differs);
    let mut replaced: Vec<_> = differing.map(|(name, _)| (*name).to_owned()).collect();
    for transfer @ Transfer { id, is_sign_in, .. } in &transfers {
        let kind = if *is_sign_in { "sign-in" } else { "secret" };
        replaced.extend(transfer.conflicts()?.then(|| format!("the {kind} {id}")));
    }
    if !replaced.is_empty() && !force && !dry_run {
        bail!(Advised {
            message: format!(
                "nothing was copied, because the store has its own {}",
                replaced.join(", ")
            ),
            hint: "--force replaces those with this machine's".to_owned(),
        });
    }
    let mut records = None;
    if !dry_run {
        transfers.iter().try_for_each(Transfer::run)?;
        records = Some(own.copy_to(&shared)?);
    }
    let (sign_ins, secrets): (Vec<_>, Vec<_>) = transfers.into_iter().partition(|it| it.is_sign_in);
    Ok(Copied {
        dry_run,
        documents: documents.into_iter().map(|(name, _)| name).collect(),
        secrets: secrets.into_iter().map(|secret| secret.id).collect(),
        sign_ins: sign_ins.len(),
        records,
        replaced,
    })
}

fn print_copy(report: &Copied, name: &str) {
    let (copied, moved, replaced) = if report.dry_run {
        ("Would copy", "Would move", "With --force, it would replace")
    } else {
        ("Copied", "Moved", "Replaced")
    };
    let history = report.records.map_or("the history".to_owned(), |it| counted(it, "record"));
    let documents: String = report.documents.iter().flat_map(|name| [name, ", "]).collect();
    let secrets = counted(report.secrets.len(), "secret");
    output::line(format!("{copied} {documents}{secrets} and {history} to {name}."));
    if report.sign_ins > 0 {
        output::line(format!(
            "{moved} {} there, since a refresh token works in only one place.",
            counted(report.sign_ins, "sign-in")
        ));
    }
    if !report.replaced.is_empty() {
        output::line(format!("{replaced} the store's own {}.", report.replaced.join(", ")));
    }
}
