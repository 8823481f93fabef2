//! `setup`: put clawmcp between the installed clients and their servers.

mod report;
mod trial;

use std::io::stdin;
use std::process::ExitCode;

use anyhow::Context as _;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clawmcp_registry::internal::clients::{Client, Export, OwnCommand, Setup, Step};

use super::clients::{keep_own_program, locations, planned_program};
use crate::context::Context;
use crate::{keyboard, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp setup --dry-run
  clawmcp setup
  clawmcp setup claude codex --yes
  clawmcp setup --undo")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct SetupArgs {
    /// The clients [default: all that are installed]
    #[arg(value_name = "CLIENT", ignore_case = true, value_parser = client())]
    clients: Vec<Client>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Restore what setup changed, and keep later edits
    #[arg(long, conflicts_with = "hub")]
    undo: bool,
    /// Leave one entry, which starts a hub, in the place of a client's entries
    #[arg(long)]
    hub: bool,
}

fn client() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(Export::TARGETS.iter().map(|client| client.id()))
        .try_map(|id| Client::named(&id).ok_or("there is no such client"))
}

pub(crate) fn run(args: &SetupArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let setup = Setup {
        registry: context.registry(),
        locations: locations(context)?,
        own: OwnCommand::new(planned_program(context)?, context.profile.clone()),
        clients: args.clients.clone(),
        hub: args.hub,
    };
    let waiting = || output::hint("waiting for another `clawmcp setup` to end");
    let _lock = args.may_write().then(|| setup.lock(waiting)).transpose()?;
    let failures =
        if args.undo { undo(&setup, args, context)? } else { set_up(&setup, args, context)? };
    for failure in &failures {
        output::error(failure);
    }
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns the failures that cost only one file each.
fn set_up(setup: &Setup, args: &SetupArgs, context: &Context) -> anyhow::Result<Vec<String>> {
    let mut plan = setup.plan()?;
    report::missing_clients(&plan, &args.clients);
    if !plan.steps.iter().any(Step::is_change) {
        // From now on, a server that is added is news to these clients.
        if args.may_write() {
            keep_own_program(context)?;
            setup.apply(&mut plan)?;
        }
        report::outcome(&plan, context)?;
        return Ok(plan.failures);
    }
    report::plan(&plan, context);
    if args.confirm()? {
        for directory in plan.trials() {
            trial::try_servers(&mut plan, directory.as_deref(), context)?;
        }
        keep_own_program(context)?;
        setup.apply(&mut plan)?;
        output::line("");
        report::outcome(&plan, context)?;
    }
    Ok(plan.failures)
}

fn undo(setup: &Setup, args: &SetupArgs, context: &Context) -> anyhow::Result<Vec<String>> {
    let preview = setup.undo(false)?;
    let is_change = report::undo(&preview, context);
    let goes_ahead = if is_change { args.confirm()? } else { args.may_write() };
    if !goes_ahead {
        return Ok(preview.failures);
    }
    let undone = setup.undo(true)?;
    if is_change && undone.failures.is_empty() {
        output::line("Undone. Restart the agents that are running.");
    }
    Ok(undone.failures)
}

impl SetupArgs {
    fn may_write(&self) -> bool {
        !self.dry_run && (self.yes || keyboard::has_terminal())
    }

    /// Whether to carry out the plan that has been shown.
    fn confirm(&self) -> anyhow::Result<bool> {
        let mut answer = String::new();
        if self.may_write() && !self.yes {
            output::aside("Go ahead? [y/N] ");
            stdin().read_line(&mut answer).context("could not read the answer")?;
        }
        let goes_ahead = self.may_write() && (self.yes || keyboard::is_yes(&answer));
        if !goes_ahead {
            output::line("Nothing was changed.");
        }
        if !self.may_write() && !self.dry_run {
            output::hint("there is no terminal to ask on; give --yes to go ahead");
        }
        Ok(goes_ahead)
    }
}
