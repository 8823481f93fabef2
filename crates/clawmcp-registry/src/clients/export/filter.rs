//! Tool filters for clients that know only exact names.

use clawmcp_config::Server;
use clawmcp_pool::ToolSelector;

use super::portable::Portable;
use crate::clients::Client;

/// Exact tool names to offer, then to hide.
pub(super) struct ExactFilter {
    pub(super) include: Option<Vec<String>>,
    pub(super) exclude: Option<Vec<String>>,
}

pub(super) fn takes_names(client: Client) -> bool {
    matches!(client, Client::Codex | Client::Gemini)
}

pub(super) fn has_globs(server: &Server) -> bool {
    let lists =
        server.tool_filter().into_iter().flat_map(|it| it.include.iter().chain(&it.exclude));
    lists.flatten().any(|pattern| pattern.contains('*'))
}

/// The filter in exact names. Fails with the reason that the client cannot state it.
pub(super) fn exact(client: Client, portable: &Portable) -> Result<ExactFilter, String> {
    let filter = portable.server.tool_filter().cloned().unwrap_or_default();
    let [(include, include_globs), (exclude, exclude_globs)] =
        [&filter.include, &filter.exclude].map(|list| split(list.as_deref()));
    let is_all = |globs: &[String]| globs.iter().any(|glob| glob == "*");
    let include = filter.include.filter(|_| !is_all(&include_globs)).map(|_| include);
    let exclude = Some(exclude).filter(|names| !names.is_empty());
    let needs_globs = !exclude_globs.is_empty() || include.is_some() && !include_globs.is_empty();
    if !takes_names(client) && (needs_globs || include.is_some() || exclude.is_some()) {
        return Err(format!("{client} cannot take `toolFilter`"));
    }
    let include = match portable.catalog {
        _ if is_all(&exclude_globs) => Some(Vec::new()),
        _ if !needs_globs => include,
        // A list of what passes today also hides any later tool that a glob would have hidden.
        Some(catalog) => {
            let selector = ToolSelector::of(portable.server);
            let names = catalog.tools().map(|tool| tool.name().to_owned());
            Some(names.filter(|name| selector.allows(name)).collect())
        }
        None => return Err(format!("{client} has no globs for `toolFilter`")),
    };
    Ok(ExactFilter { include, exclude })
}

/// Exact names, then globs.
fn split(patterns: Option<&[String]>) -> (Vec<String>, Vec<String>) {
    let patterns = patterns.into_iter().flatten().map(|pattern| pattern.trim().to_owned());
    patterns.partition(|pattern| !pattern.contains('*'))
}
