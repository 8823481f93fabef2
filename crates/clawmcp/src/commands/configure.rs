//! `configure`, which changes part of an entry.

use std::process::ExitCode;

use clawmcp_config::schema::Confine;
use clawmcp_registry::Registry;
use serde_json::{Map, Value};

use super::entry_flags::{EntryFlags, merge};
use super::{ignored, saving, tools};
use crate::context::Context;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  clawmcp configure docs --timeout 20 --include 'search,read_*'
  clawmcp configure files --env 'TOKEN=${FILES_TOKEN}' --unset-env DEBUG --probe
  clawmcp configure docs --disable

--env and --header change one key each. --project, --allow-read and --allow-write add a path.
--arg replaces the whole list.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct ConfigureArgs {
    /// The server
    name: String,
    /// Switch it on
    #[arg(long, conflicts_with = "disable")]
    enable: bool,
    /// Switch it off
    #[arg(long)]
    disable: bool,
    /// Connect with the new settings, and save them only if that works
    #[arg(long)]
    probe: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: EntryFlags,
    #[command(flatten, next_help_heading = "Removing settings")]
    removals: Removals,
}

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
struct Removals {
    /// Remove one environment variable
    #[arg(long, value_name = "KEY")]
    unset_env: Vec<String>,
    /// Remove one header
    #[arg(long, value_name = "KEY")]
    unset_header: Vec<String>,
    /// Remove the arguments
    #[arg(long)]
    clear_args: bool,
    /// Remove the tool filter
    #[arg(long)]
    clear_tools: bool,
    /// Go back to the default timeouts
    #[arg(long)]
    clear_timeouts: bool,
    /// Remove the OAuth settings
    #[arg(long)]
    clear_auth: bool,
    /// Remove the TLS settings
    #[arg(long)]
    clear_tls: bool,
    /// Offer it in every directory, or only in those of --project
    #[arg(long)]
    clear_projects: bool,
    /// Undo --share
    #[arg(long)]
    clear_share: bool,
    /// Stop confining it, or confine it only as the other flags say
    #[arg(long)]
    no_confine: bool,
    /// Undo --no-network
    #[arg(long, conflicts_with = "no_network")]
    allow_network: bool,
    /// Undo --parallel
    #[arg(long, overrides_with = "parallel")]
    no_parallel: bool,
}

pub(crate) fn run(args: &ConfigureArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let mut changes = args.flags.stdio.changes()?;
    changes.extend(args.flags.http.changes()?);
    changes.extend(args.flags.common.changes());
    super::absolute_paths::make_absolute(&mut changes)?;
    if args.disable {
        changes.insert("enabled".to_owned(), false.into());
    }
    if args.removals.clear_tools && changes.shift_remove("toolFilter").is_some() {
        output::warn("--clear-tools wins, so --include and --exclude are not saved");
    }
    let config = context.config()?;
    let saved = clawmcp_registry::internal::find(&config, &args.name)?.written();
    if changes.contains_key("url") && saved.get("command").is_some() {
        anyhow::bail!(
            "`{}` runs a command, which would win over --url; replace it with `clawmcp set`",
            args.name
        );
    }

    let change = |entry: &mut Map<String, Value>| {
        if args.enable {
            entry.shift_remove("enabled");
        }
        args.removals.apply(entry);
        // Header names ignore case, so a new spelling replaces the old.
        let new_headers =
            changes.get("headers").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        for new in new_headers {
            remove_from(entry, "headers", |old| old != new && old.eq_ignore_ascii_case(new));
        }
        let earlier = entry.get("clawmcp").and_then(|own| own["projects"].as_array()).cloned();
        merge(entry, &changes);
        keep_projects(entry, earlier.unwrap_or_default());
        args.flags.confine.apply(entry);
    };
    let server = Registry::preview_update(&config, &args.name, change)?;
    let probe = if args.probe {
        saving::probe_first(&server, &config, "without --probe it would be")?
    } else {
        None
    };
    context.registry().update(&args.name, change)?;
    tools::report_visible(&args.name, &config, context);
    ignored::warn_of_saved(&args.name, probe.is_some(), context);
    Ok(saving::confirm(
        &format!("Updated MCP server \"{}\" in", args.name),
        &args.name,
        probe.as_ref(),
        args.json,
        context,
    ))
}

impl Removals {
    fn apply(&self, entry: &mut Map<String, Value>) {
        let groups: [(bool, &[&str]); 6] = [
            (self.clear_args, &["args"]),
            (self.clear_tools, &["toolFilter"]),
            (self.clear_timeouts, &["requestTimeoutMs", "connectionTimeoutMs"]),
            (self.clear_auth, &["auth", "oauth"]),
            (self.clear_tls, &["sslVerify", "clientCert", "clientKey"]),
            (self.no_parallel, &["supportsParallelToolCalls"]),
        ];
        entry.retain(|key, _| {
            !groups.iter().any(|(chosen, keys)| *chosen && keys.contains(&key.as_str()))
        });
        remove_from(entry, "clawmcp", |key| {
            (self.clear_projects && key == "projects") || (self.clear_share && key == "share")
        });
        remove_from(entry, "clawmcp", |key| self.no_confine && key == Confine::KEY);
        let confine = entry.get_mut("clawmcp").and_then(|own| own.get_mut(Confine::KEY));
        if let Some(Value::Object(confine)) = confine.filter(|_| self.allow_network) {
            confine.shift_remove("network");
        }
        remove_from(entry, "env", |key| self.unset_env.iter().any(|name| name == key));
        remove_from(entry, "headers", |key| {
            self.unset_header.iter().any(|name| name.eq_ignore_ascii_case(key))
        });
    }
}

/// Puts the `earlier` projects back before those that --project gave.
fn keep_projects(entry: &mut Map<String, Value>, mut earlier: Vec<Value>) {
    let projects = entry.get_mut("clawmcp").and_then(|own| own.get_mut("projects"));
    if let Some(Value::Array(projects)) = projects {
        projects.retain(|project| !earlier.contains(project));
        earlier.append(projects);
        *projects = earlier;
    }
}

/// Removes keys from a block, and the block with its last key.
fn remove_from(entry: &mut Map<String, Value>, block: &str, is_unwanted: impl Fn(&str) -> bool) {
    if let Some(Value::Object(members)) = entry
        .get_mut(block)
        .filter(|members| members.as_object().is_some_and(|members| !members.is_empty()))
    {
        members.retain(|key, _| !is_unwanted(key));
        if members.is_empty() {
            entry.shift_remove(block);
        }
    }
}
