//! Tool filters for clients that know only exact names, or no filter at all.

use clawmcp_config::Server;
use clawmcp_pool::ToolSelector;

use super::portable::Portable;
use crate::clients::{Client, Notes};

/// Exact tool names to offer, then to hide.
pub(super) struct ExactFilter {
    pub(super) include: Option<Vec<String>>,
    pub(super) exclude: Option<Vec<String>>,
}

pub(super) fn has_globs(server: &Server) -> bool {
    let lists =
        server.tool_filter().into_iter().flat_map(|it| it.include.iter().chain(&it.exclude));
    lists.flatten().any(|pattern| pattern.contains('*'))
}

/// The filter in exact names. Says how the result differs.
pub(super) fn exact(client: Client, portable: &Portable, notes: &mut Notes) -> ExactFilter {
    let filter = portable.server.tool_filter().cloned().unwrap_or_default();
    let [(include, include_globs), (exclude, exclude_globs)] =
        [&filter.include, &filter.exclude].map(|list| split(list.as_deref()));
    let mut exact = ExactFilter {
        include: filter.include.map(|_| include),
        exclude: Some(exclude).filter(|names| !names.is_empty()),
    };
    if exclude_globs.iter().any(|glob| glob == "*") {
        exact.include = Some(Vec::new());
    } else if has_globs(portable.server) && portable.catalog.is_some() {
        // A list of what passes today also hides any later tool that a glob would have hidden.
        exact.include = Some(tools(portable, true));
    } else {
        let mut report = |list: &str, globs: &[String], outcome: &str| {
            if !globs.is_empty() {
                notes.warn(format!(
                    "{client} has no globs, so it {outcome} the tools that `toolFilter.{list}` \
                     matches with {}; --probe lists them by name",
                    globs.join(", ")
                ));
            }
        };
        if include_globs.iter().any(|glob| glob == "*") {
            exact.include = None;
        } else {
            report("include", &include_globs, "will not offer");
        }
        report("exclude", &exclude_globs, "will not hide");
    }
    exact
}

/// Says that the client offers every tool, and how to hide them there.
pub(super) fn report_unsupported(client: Client, portable: &Portable, notes: &mut Notes) {
    let Some(filter) = portable.server.tool_filter() else { return };
    if filter.include.is_none() && filter.exclude.is_none() {
        return;
    }
    let hidden = match (portable.catalog, &filter.include) {
        (Some(_), _) => tools(portable, false),
        (None, None) if !has_globs(portable.server) => split(filter.exclude.as_deref()).0,
        (None, _) => Vec::new(),
    };
    let advice = if client == Client::Claude && !hidden.is_empty() {
        let names: Vec<_> =
            hidden.iter().map(|tool| format!("mcp__{}__{tool}", notes.server)).collect();
        format!("start it with --disallowedTools {}", names.join(","))
    } else {
        "switch the others off in its own settings".to_owned()
    };
    notes.warn(format!("{client} cannot take `toolFilter` and will offer every tool; {advice}"));
}

/// Exact names, then globs.
fn split(patterns: Option<&[String]>) -> (Vec<String>, Vec<String>) {
    let patterns = patterns.into_iter().flatten().map(|pattern| pattern.trim().to_owned());
    patterns.partition(|pattern| !pattern.contains('*'))
}

fn tools(portable: &Portable, allowed: bool) -> Vec<String> {
    let selector = ToolSelector::of(portable.server);
    let tools = portable.catalog.into_iter().flat_map(clawmcp_pool::Catalog::tools);
    tools
        .map(|tool| tool.name().to_owned())
        .filter(|name| selector.allows(name) == allowed)
        .collect()
}
