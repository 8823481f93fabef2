//! Starts the servers that a setup is to move.

use std::collections::BTreeSet;
use std::path::Path;

use clawmcp_registry::internal::clients::Plan;
use clawmcp_registry::{ProbeReport, Registry, internal, pool_options};

use crate::context::Context;
use crate::probing;

/// A project's servers are tried in that project, where its client would start them. Each is asked
/// for its tools twice, side by side: with no capabilities, and with those of a shared copy.
pub(super) fn try_servers(
    plan: &mut Plan,
    directory: Option<&Path>,
    context: &Context,
) -> anyhow::Result<()> {
    let mut environment = context.environment.clone();
    if let Some(directory) = directory {
        environment = environment.working_in(directory.to_owned());
    }
    let config = Registry::at(context.paths.clone(), environment).config()?;
    let (tried, compared) = (plan.to_try(directory), plan.to_compare(directory));
    let plainly = |names: &BTreeSet<String>| {
        plan.trial(names, &config, internal::probing(&config, pool_options(&config)))
    };
    let as_shared = |names: &BTreeSet<String>| {
        plan.trial(names, &config, clawmcp_hub::listing_options(&config))
    };
    let (mut plain, mut able) = probing::run_both(plainly(&tried), as_shared(&compared))?;

    // A server that holds a port or a lock cannot run twice, so the copy that lost is tried alone.
    let (lost_plainly, lost_as_shared) =
        (only_in(&able, &plain), &only_in(&plain, &able) & &compared);
    if !lost_plainly.is_empty() || !lost_as_shared.is_empty() {
        let again = probing::run_both(plainly(&lost_plainly), as_shared(&lost_as_shared))?;
        plain.diagnostics.retain(|fault| !lost_plainly.contains(&fault.server_name));
        plain.diagnostics.extend(again.0.diagnostics);
        plain.servers.extend(again.0.servers);
        able.servers.extend(again.1.servers);
    }
    plan.settle(directory, &plain);
    plan.compare(directory, &plain, &able);
    Ok(())
}

/// The servers that have answered in one report and not in the other.
fn only_in(one: &ProbeReport, other: &ProbeReport) -> BTreeSet<String> {
    one.servers.keys().filter(|name| !other.servers.contains_key(*name)).cloned().collect()
}
