//! `upgrade`: move an installed server to another version, if that answers its probe.

use std::process::ExitCode;

use anyhow::anyhow;
use clawmcp_catalog::{CatalogUrl, Installed, Plan, Standing, Trial, Upgrade};
use clawmcp_config::redact::shell_word;
use clawmcp_config::{Config, Server};
use clawmcp_oversight::pins::{Change, Difference, Pin};
use clawmcp_registry::{Probe, ProbeReport, pool_options};
use serde_json::json;

use super::dialogue::Dialogue;
use super::install;
use crate::commands::oversight::word;
use crate::context::Context;
use crate::output::{self, BAD, FAINT, GOOD, PLAIN, STRONG, counted};
use crate::probing;

/// Of one tool's definition. `--json` has them all.
const LINES_SHOWN: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp upgrade context7
  clawmcp upgrade context7 --to 2.0.0

It asks only if more changes than the package's version.")]
pub(crate) struct UpgradeArgs {
    /// The server
    name: String,
    /// This version, even an older one [default: the latest]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// Look in this catalog [default: where the server came from]
    #[arg(long, value_name = "URL")]
    catalog: Option<CatalogUrl>,
    /// Give up your own edits of its arguments or its URL
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    dialogue: Dialogue,
}

pub(crate) fn run(args: &UpgradeArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.config()?;
    let installed = Installed::named(&config, &args.name)?.looking_in(args.catalog.as_ref());
    let (listing, (standing, _)) = super::ask(async {
        tokio::try_join!(installed.listing(args.to.as_deref()), installed.standing())
    })?;
    let (name, from) = (installed.saved.name().to_owned(), installed.version.clone());
    if args.to.is_none() && !installed.is_behind(&listing) && !args.dialogue.has_inputs() {
        report_current(args, &name, &from, standing);
        return Ok(ExitCode::SUCCESS);
    }
    let listing = if args.to.is_some() || installed.is_behind(&listing) {
        listing
    } else {
        super::ask(installed.listing(Some(&from)))?
    };
    let upgrade = Upgrade::new(installed, listing, &config)?;
    let mut plan = agree(args, &upgrade, &config)?;

    let before = tools_before(&upgrade.installed, standing, &config)?;
    let report = probing::run(plan.probe(&config)?)?;
    let trial = plan.judge(&report).map_err(|error| {
        anyhow!(
            "`{name}` stays at {from}, because {} failed its probe: {error}",
            upgrade.listing.manifest.version
        )
    })?;
    let after = tools_in(&report, &*plan.server(&config)?);
    plan.save(&context.registry())?;
    install::warn_of_saved(&plan, true, context);

    let differences = before.zip(after).map(|(before, after)| before.differences(&after));
    if args.dialogue.json {
        let mut document = install::document(&plan, &upgrade.listing, Some(&report), context);
        (document["from"], document["differences"]) = (json!(from), json!(differences));
        output::json(&document);
    } else {
        print_tools(differences.as_deref(), &report);
        output::line(format!(
            "Moved \"{name}\" from {from} to {}.",
            upgrade.listing.manifest.version
        ));
    }
    if trial == Trial::NeedsSignIn {
        output::hint(&format!("its address is new, so run `clawmcp login {}`", shell_word(&name)));
    }
    if context.oversight().read().is_ok_and(|rulebook| rulebook.pin(&name).is_some()) {
        output::hint(&format!(
            "its pin holds back what has changed, until `clawmcp pin {}`",
            shell_word(&name)
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn report_current(args: &UpgradeArgs, name: &str, version: &str, standing: Standing) {
    if args.dialogue.json {
        output::json(
            &json!({"ok": true, "name": name, "from": version, "version": version, "differences": []}),
        );
    } else {
        output::line(format!("\"{name}\" is at {version}, and there is no newer version."));
    }
    if standing != Standing::Active {
        output::warn(&format!("that version is {}; --to moves to another", word(&standing)));
    }
}

fn agree(args: &UpgradeArgs, upgrade: &Upgrade, config: &Config) -> anyhow::Result<Plan> {
    let dialogue = &args.dialogue;
    dialogue.show_listing(&upgrade.listing);
    let answers =
        dialogue.answers(&upgrade.recipe, |input| upgrade.keeps(input), config.paths())?;
    let (plan, changes_more) = upgrade.plan(config, &answers, args.force)?;
    dialogue.show("Was", &upgrade.launch_before());
    dialogue.show_plan(&plan, &upgrade.recipe);
    plan.warnings.iter().for_each(|warning| output::warn(warning));
    plan.server(config)?;
    if changes_more {
        dialogue.require_consent("More changes than the version. Go ahead?")?;
    }
    Ok(plan)
}

/// A version that is switched off or withdrawn is not started just to compare it.
fn tools_before(
    installed: &Installed,
    standing: Standing,
    config: &Config,
) -> anyhow::Result<Option<Pin>> {
    let server = installed.saved.require_valid()?;
    if !server.is_enabled() || standing == Standing::Withdrawn {
        return Ok(None);
    }
    let report =
        probing::run(Probe::new([server.clone()], pool_options(config).await_downloads()))?;
    Ok(tools_in(&report, server))
}

fn tools_in(report: &ProbeReport, server: &Server) -> Option<Pin> {
    report.servers.values().next().map(|probed| Pin::of(&probed.catalog, server.redactor()))
}

fn print_tools(differences: Option<&[Difference]>, report: &ProbeReport) {
    for (name, server) in &report.servers {
        probing::print_summary(name, server);
        match differences {
            Some([]) => output::line("  Its tools are the same."),
            Some(differences) => differences.iter().for_each(print_difference),
            None => {
                probing::print_tools(server);
                output::line(
                    "  The old version did not list its tools, so there is nothing to compare.",
                );
            }
        }
    }
}

fn print_difference(difference: &Difference) {
    let subject =
        difference.tool.as_ref().map_or("its instructions".into(), |it| it.replace('\n', "\\n"));
    output::styled(&[
        (PLAIN, "  "),
        (STRONG, &subject),
        (PLAIN, ": "),
        (PLAIN, &word(&difference.change)),
    ]);
    if difference.change != Change::Changed {
        return;
    }
    let (gone, new): (Vec<_>, Vec<_>) =
        difference.lines.iter().partition(|line| line.starts_with('-'));
    for (style, lines) in [(BAD, gone), (GOOD, new)] {
        let (shown, rest) = lines.split_at(lines.len().min(LINES_SHOWN / 2));
        for line in shown {
            output::styled(&[(PLAIN, "    "), (style, line)]);
        }
        if !rest.is_empty() {
            output::styled(&[(FAINT, &format!("      and {}", counted(rest.len(), "more line")))]);
        }
    }
}
