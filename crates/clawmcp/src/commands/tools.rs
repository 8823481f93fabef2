//! `tools`: which of a server's tools are offered.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clawmcp_config::{Config, Server};
use clawmcp_pool::{ToolPatterns, ToolSelector};
use serde_json::Map;

use super::entry_flags::{FilterFlags, merge};
use super::saving;
use crate::context::Context;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  clawmcp tools files --include 'read_*,list_directory' --exclude read_secret
  clawmcp tools files --hide write_file

--include and --exclude each replace their list. --hide and --show change no other tool.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ToolsArgs {
    /// The server
    name: String,
    #[command(flatten)]
    filter: FilterFlags,
    /// Hide this tool too
    #[arg(long, value_name = "TOOL", value_delimiter = ',', conflicts_with_all = ["include", "exclude", "clear"])]
    hide: Vec<String>,
    /// Offer this tool too
    #[arg(long, value_name = "TOOL", value_delimiter = ',', conflicts_with_all = ["include", "exclude", "clear"])]
    show: Vec<String>,
    /// Remove the filter, and offer every tool
    #[arg(long)]
    clear: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &ToolsArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let shown = args.show.iter().map(|tool| (tool.trim(), true));
    let switches = shown.chain(args.hide.iter().map(|tool| (tool.trim(), false)));
    let switches: Vec<_> = switches.filter(|(tool, _)| !tool.is_empty()).collect();
    anyhow::ensure!(
        args.clear || args.filter.is_given() || !switches.is_empty(),
        "give --hide, --show, --include, --exclude or --clear; `clawmcp probe NAME` lists the tools"
    );
    let before = context.registry().config()?;
    if switches.is_empty() {
        replace_lists(args, context)?;
    } else {
        context.registry().switch_tools(&args.name, &switches)?;
    }
    report_visible(&args.name, &before, context);
    Ok(saving::confirm(
        &format!("Updated the tools of \"{}\" in", args.name),
        &args.name,
        None,
        args.json,
        context,
    ))
}

fn replace_lists(args: &ToolsArgs, context: &Context) -> anyhow::Result<()> {
    let lists = args.filter.lists(|names| {
        names.sort_unstable();
        names.dedup();
    });
    if args.clear && !lists.is_empty() {
        output::warn("--clear wins, so --include and --exclude are not saved");
    }
    Ok(context.registry().update(&args.name, |entry| {
        if args.clear || lists.is_empty() {
            entry.shift_remove("toolFilter");
        } else {
            merge(entry, &Map::from_iter([("toolFilter".to_owned(), lists.into())]));
        }
    })?)
}

/// Says what a saved change has let through, in the filters' own words: no server is started.
pub(super) fn report_visible(name: &str, before: &Config, context: &Context) {
    let server = |config: &Config| config.server(name.trim())?.server().cloned();
    let after = context.registry().config().ok().as_ref().and_then(server);
    let Some((before, after)) = server(before).zip(after) else { return };
    let visible = Vec::from_iter(newly_visible(&before, &after));
    if !visible.is_empty() {
        output::hint(&format!("{}: now visible: {}", after.name(), visible.join(", ")));
    }
}

fn newly_visible(before: &Server, after: &Server) -> BTreeSet<String> {
    let [old, new] = [before, after].map(|it| it.tool_filter().cloned().unwrap_or_default());
    let (was, is) = (ToolSelector::of(before), ToolSelector::of(after));
    let still_hidden = ToolPatterns::new(new.exclude.iter().flatten());
    let included = new.include.unwrap_or_else(|| vec!["*".to_owned()]);
    // Two wildcards may share tools although neither covers the other.
    let may_overlap = |pattern: &str| {
        pattern.contains('*')
            && included.iter().any(|other| other.contains('*'))
            && still_hidden.matches(pattern) != Some(true)
    };
    let lifted = old.exclude.iter().flatten().filter(|it| is.allows(it) || may_overlap(it));
    let added = included.iter().filter(|it| is.allows(it) && !was.allows(it));
    let words = |pattern: &String| match pattern.as_str() {
        "*" => "every tool that the filter does not hide".to_owned(),
        _ => pattern.clone(),
    };
    lifted.chain(added).map(words).collect()
}
