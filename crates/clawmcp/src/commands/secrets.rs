//! `secrets`: the values that `${NAME}` finds in the encrypted store.

use std::io::{IsTerminal, Read, stdin};
use std::process::ExitCode;

use anyhow::{Context as _, bail};
use clawmcp_config::{Config, closest, redact};
use clawmcp_credentials::{KeyStore, MAX_SECRET_BYTES, Secrets, without_line_end};
use clawmcp_registry::internal::clients::{MovedSecrets, SecretMove};
use clawmcp_registry::internal::{SecretUse, has_openclaw, secret_users, unreadable_to_openclaw};
use secrecy::SecretString;
use serde_json::json;

use super::clients::{keep_own_program, planned_program, print_notes};
use crate::context::Context;
use crate::failure::Advised;
use crate::output::{self, Table, counted};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp secrets set GITHUB_TOKEN
  clawmcp secrets set DOCS_KEY --command op --arg read --arg op://work/docs/key
  clawmcp secrets move")]
pub(crate) struct SecretsArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the secrets' names, and the servers that use them
    List,
    /// Store a secret from a hidden prompt or standard input
    Set(SetArgs),
    /// Erase a secret
    Remove { name: String },
    /// Take the literal secrets out of the config and its backups, and leave references
    Move {
        /// [default: every server]
        #[arg(value_name = "SERVER")]
        servers: Vec<String>,
        /// Show what would move, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
struct SetArgs {
    /// What entries call it, in upper case
    name: String,
    /// Taken only so that no usage error prints it
    #[arg(hide = true)]
    value: Vec<String>,
    /// Run this each time a server starts, without a shell, and use what it prints
    #[arg(long, value_name = "PROGRAM")]
    command: Option<String>,
    /// An argument for the program; repeat it for more
    #[arg(long = "arg", value_name = "ARG", requires = "command", allow_hyphen_values = true)]
    args: Vec<String>,
}

pub(crate) fn run(args: &SecretsArgs, context: &Context) -> anyhow::Result<ExitCode> {
    match args.command.as_ref().unwrap_or(&Command::List) {
        Command::List => list(&context.config()?, args.json),
        Command::Set(set_args) => set(set_args, args.json, context)?,
        Command::Remove { name } => remove(name, args.json, &context.config()?)?,
        Command::Move { servers, dry_run } => {
            let program =
                if *dry_run { planned_program(context) } else { keep_own_program(context) }?;
            let moving = SecretMove { program, names: servers.clone() };
            let config = context.config()?;
            let report = if *dry_run {
                moving.preview(&config)?
            } else {
                moving.apply(&context.registry())?
            };
            if args.json {
                output::json(&report);
            } else {
                print_move(&report, *dry_run, &config);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// For a command that has just saved these servers.
pub(super) fn offer_move<'n>(config: &Config, servers: impl IntoIterator<Item = &'n str>) {
    let mut saved = servers.into_iter().filter_map(|name| config.server(name));
    if saved.any(|saved| !redact::literal_secrets(saved.written()).is_empty()) {
        output::hint(
            "the config now holds secrets in plain text; `clawmcp secrets move` encrypts them",
        );
    }
}

fn list(config: &Config, as_json: bool) {
    let secrets = SecretUse::all(config);
    if as_json {
        return output::json(&json!({"secrets": secrets}));
    } else if secrets.is_empty() {
        return output::line("No secrets. `clawmcp secrets set NAME` stores one.");
    }
    let mut table = Table::new(&["SECRET", "FROM", "USED BY"]);
    for SecretUse { name, source, servers, .. } in &secrets {
        let servers = if servers.is_empty() { "-".to_owned() } else { servers.join(", ") };
        table.row([name.into(), source.as_deref().unwrap_or("-").into(), servers.into()]);
    }
    table.print();
    secrets.iter().for_each(warn_about);
}

fn warn_about(SecretUse { name, overridden, problem, .. }: &SecretUse) {
    if *overridden {
        output::warn(&format!("{name} is also set in this shell, and that value comes first"));
    }
    if let Some(problem) = problem {
        output::warn(problem);
    }
}

fn set(args: &SetArgs, as_json: bool, context: &Context) -> anyhow::Result<()> {
    let name = &args.name;
    if !args.value.is_empty() || name.contains('=') {
        bail!(Advised {
            message: "a value on the command line would stay in your shell's history".to_owned(),
            hint: "give only the name, and type the value at the prompt or pipe it in".to_owned(),
        });
    }
    Secrets::check_name(name)?;
    let store = clawmcp_registry::internal::secrets(&context.config()?);
    match &args.command {
        // An agent that starts a server may have another `PATH`.
        Some(program) => {
            let found = which::which(program).ok().and_then(|it| std::path::absolute(it).ok());
            let hint = "give the program alone, and each of its arguments with --arg".to_owned();
            let message = "the program for --command was not found".to_owned();
            store.set_command(name, found.ok_or(Advised { message, hint })?, args.args.clone())?;
        }
        None => store.set(name, &read_value(name)?)?,
    }
    let config = context.registry().config()?;
    let stored = SecretUse::all(&config).into_iter().find(|it| it.name == *name);
    let stored = stored.with_context(|| format!("{name} was removed at once"))?;
    if as_json {
        output::json(&stored);
    } else if stored.servers.is_empty() {
        output::line(format!("Stored {name}. Write ${{{name}}} in an entry to use it."));
    } else {
        output::line(format!("Stored {name}, for {}.", stored.servers.join(", ")));
    }
    warn_about(&stored);
    warn_of_key(&store);
    for saved in secret_users(&config, name) {
        let problems = saved.issues().iter().map(ToString::to_string);
        for problem in problems.chain(unreadable_to_openclaw(&config, saved)) {
            output::warn(&format!("{}: {problem}", saved.name()));
        }
    }
    Ok(())
}

fn read_value(name: &str) -> anyhow::Result<SecretString> {
    let mut text = String::new();
    let read = if stdin().is_terminal() {
        rpassword::prompt_password(format!("Value for {name}: ")).map(|typed| text = typed)
    } else {
        stdin().take(MAX_SECRET_BYTES as u64 + 8).read_to_string(&mut text).map(drop)
    };
    read.context("could not read the value")?;
    Ok(without_line_end(&text).into())
}

pub(super) fn warn_of_key(store: &Secrets) {
    if store.key_store() == Some(KeyStore::File) {
        output::hint("the store's key is in an owner-only file, not in a keychain");
    }
}

fn remove(name: &str, as_json: bool, config: &Config) -> anyhow::Result<()> {
    Secrets::check_name(name)?;
    let all = SecretUse::all(config);
    let Some(secret) = all.iter().find(|it| it.name == name) else {
        let meant = closest(name, all.iter().map(|it| it.name.as_str()));
        let hint = meant.map_or("`clawmcp secrets list` shows them".to_owned(), |meant| {
            format!("did you mean `{meant}`?")
        });
        bail!(Advised { message: format!("no secret is named {name}"), hint });
    };
    clawmcp_registry::internal::secrets(config).remove(name)?;
    if as_json {
        output::json(&json!({"removed": name, "servers": secret.servers}));
    } else {
        output::line(format!("Removed {name}."));
    }
    if !secret.servers.is_empty() {
        output::warn(&format!("it is still referred to by {}", secret.servers.join(", ")));
    }
    Ok(())
}

fn print_move(report: &MovedSecrets, dry_run: bool, config: &Config) {
    if report.moved.is_empty() {
        output::line("No secret to move.");
    } else {
        let mut table = Table::new(&["SERVER", "PLACE", "SECRET"]);
        for moved in &report.moved {
            table.row([&moved.server, &moved.place, &moved.name].map(Into::into));
        }
        table.print();
        let verb = if dry_run { "Would move" } else { "Moved" };
        output::line(format!("\n{verb} {} to the store.", counted(report.moved.len(), "secret")));
    }
    if !report.backups.is_empty() {
        output::line(format!("Took them out of {}.", counted(report.backups.len(), "backup")));
    }
    if !report.through_clawmcp.is_empty() {
        output::line(format!(
            "OpenClaw cannot read the store, so its agent {} {} through clawmcp, as after `export openclaw`.",
            if dry_run { "would reach" } else { "now reaches" },
            report.through_clawmcp.join(", ")
        ));
    } else if !report.moved.is_empty() && !has_openclaw(config) {
        output::hint(
            "OpenClaw cannot read the store; if you take it up, run `clawmcp export openclaw --write`",
        );
    }
    if !report.moved.is_empty() && !dry_run {
        warn_of_key(&clawmcp_registry::internal::secrets(config));
    }
    print_notes(&report.notes);
    for file in &report.remaining {
        output::warn(&format!(
            "{} still holds a secret, and is yours to edit or delete",
            file.display()
        ));
    }
}
