//! What a client is denied now, restated for a hub, whose names for tools would escape it.
//!
//! The hub enforces the denials itself, so they also hold behind `--search`.

use std::collections::BTreeMap;
use std::path::Path;

use clawmcp_config::schema::ToolFilter;
use clawmcp_config::{Config, Environment, SavedServer, narrowing};
use clawmcp_pool::{Catalog, Pool, PoolOptions};
use serde_json::{Map, Value};

use super::Export;
use super::own_entry::HUB_NAME;
use crate::Level;
use crate::clients::file::ClientFile;
use crate::clients::own::is_hub;
use crate::clients::rules::{Effect, Rules, filter_of, words};
use crate::clients::switches::Switches;
use crate::clients::{Client, ClientError, Locations, Notes};

/// A client's entries, switches and rules.
#[derive(Default)]
pub(in crate::clients) struct Denials {
    entries: Vec<Map<String, Value>>,
    switches: Switches,
    rules: Rules,
    /// What earlier exports carried over. The entries that it came from may be gone.
    carried: Vec<BTreeMap<String, ToolFilter>>,
}

impl Denials {
    pub(in crate::clients) fn read(
        client: Client,
        locations: &Locations,
        destination: Option<&Path>,
    ) -> Result<Self, ClientError> {
        let mut paths = [locations.project_files(client), locations.user_files(client)].concat();
        paths.extend(destination.map(Path::to_owned));
        let mut files = Vec::new();
        for path in paths {
            if !files.iter().any(|file: &ClientFile| file.path == path) {
                files.extend(ClientFile::read(&path, client == Client::Codex)?);
            }
        }
        let mut denials = Self {
            switches: Switches::read(client, &files, locations)?,
            rules: Rules::read(client, &files, locations)?,
            ..Self::default()
        };
        for file in &files {
            let entries = file.layout(Some(client))?.unwrap_or_default().servers;
            let hub = entries.get(HUB_NAME).unwrap_or(&Value::Null);
            if let Some(text) = hub[client.env_key()][narrowing::VARIABLE].as_str() {
                denials.carried.push(narrowing::parse(text).map_err(|why| file.malformed(why))?);
            }
            denials.entries.push(entries);
        }
        Ok(denials)
    }

    /// The filters for the hub's entry, by server. Names each rule that they do not cover.
    pub(super) fn filters(
        &self,
        export: &Export,
        config: &Config,
        notes: &mut Notes,
    ) -> BTreeMap<String, ToolFilter> {
        let servers = config.servers().iter().filter_map(SavedServer::server).cloned();
        let pool = Pool::new(servers, PoolOptions::new(Environment::default()).every_project());
        // Rules for the hub's own names stop matching once one tool calls all the others.
        let starts_searching = export.search
            && !self.named(HUB_NAME).any(|hub| {
                words(&hub["command"]).chain(words(&hub["args"])).any(|it| it == "--search")
            });
        let mut filters = BTreeMap::new();
        for name in config.servers().iter().map(SavedServer::name).filter(|it| *it != HUB_NAME) {
            let prefix = pool.member(name).map_or(name.to_owned(), |it| it.prefix().to_owned());
            let mut filter = self.of_entry(name);
            if self.named(name).any(is_hub) {
                filter = without_prefix(filter, &prefix);
            }
            if starts_searching {
                filter = narrowing::both(filter, without_prefix(self.of_entry(HUB_NAME), &prefix));
            }
            // Beside a hub, an entry is usually switched off so as not to have its tools twice.
            if self.named(HUB_NAME).next().is_none() && self.is_off(name) {
                filter = filter_of(Some(Vec::new()), Vec::new());
            }
            if let Some(catalog) = export.catalogs.get(name) {
                filter = with_real_names(filter, catalog);
            }
            let earlier = self.carried.iter().filter_map(|filters| filters.get(name)).cloned();
            filter = narrowing::both(earlier.fold(ToolFilter::default(), narrowing::both), filter);
            if filter != ToolFilter::default() {
                notes.add(Level::Info, describe(export.reader, name, &filter));
                filters.insert(name.to_owned(), filter);
            }
        }
        self.name_the_rest(export, config, notes);
        filters
    }

    /// Whether a denial may spell one of this server's tools otherwise than the server does.
    pub(super) fn needs_real_names(&self, server: &str, search: bool) -> bool {
        let names = std::iter::once(server).chain(search.then_some(HUB_NAME));
        let mut hidden = names.filter_map(|name| self.of_entry(name).exclude).flatten();
        hidden.any(|pattern| pattern.contains(['_', '-']))
    }

    /// A rule about this server that would stop matching behind a hub, and that no filter restates.
    pub(in crate::clients) fn escaped_rule(&self, server: &str) -> Option<String> {
        self.rules.iter().find_map(|rule| {
            let Effect::Other(does) = rule.effect else { return None };
            let escapes = !rule.tools(server).is_empty() && rule.tools(HUB_NAME) != ["*"];
            escapes.then(|| format!("{rule} {does}"))
        })
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.entries.iter().filter_map(move |entries| entries.get(name))
    }

    fn is_off(&self, name: &str) -> bool {
        let says_so = |entry: &Value| entry["enabled"] == false || entry["disabled"] == true;
        self.named(name).any(says_so) || self.switches.reason(name, false).is_some()
    }

    /// What the client's rules and its entries of this name leave of that server's tools.
    pub(in crate::clients) fn of_entry(&self, name: &str) -> ToolFilter {
        let list = |entry: &Value, keys: [&str; 3]| {
            let list = keys.iter().map(|key| &entry[key]).find(|list| list.is_array())?;
            Some(words(list).map(str::to_owned).collect::<Vec<_>>())
        };
        let stated = self.named(name).map(|entry| {
            let include = list(entry, ["enabled_tools", "includeTools", "tools"]);
            let exclude = list(entry, ["disabled_tools", "excludeTools", "disabledTools"]);
            filter_of(include, exclude.unwrap_or_default())
        });
        stated.fold(self.rules.filter(name), narrowing::both)
    }

    fn name_the_rest(&self, export: &Export, config: &Config, notes: &mut Notes) {
        let names: Vec<_> = config.servers().iter().map(SavedServer::name).collect();
        let new_names = if export.search {
            "with --search, one tool calls all the others"
        } else {
            "the hub is the server `clawmcp`, and names each tool SERVER__TOOL"
        };
        for rule in self.rules.iter() {
            let Effect::Other(does) = rule.effect else { continue };
            let in_the_hub = rule.tools(HUB_NAME);
            let is_concerned = names.iter().any(|name| !rule.tools(name).is_empty())
                || export.search && !in_the_hub.is_empty();
            if is_concerned && in_the_hub != ["*"] {
                notes.warn(format!(
                    "{rule} is not carried over, since it {does}; write it again for the hub: \
                     {new_names}"
                ));
            }
        }
        let asks = |entry: &Value| entry["default_tools_approval_mode"] == "prompt";
        for saved in config.servers() {
            let name = saved.name();
            if self.named(name).any(asks)
                && saved.written()["codex"]["defaultToolsApprovalMode"] != "prompt"
            {
                notes.warn(format!(
                    "`mcp_servers.{name}.default_tools_approval_mode` is not carried over; set it \
                     for `clawmcp`"
                ));
            }
        }
    }
}

/// A filter over a hub's `prefix__tool` names, as one over that server's own.
fn without_prefix(filter: ToolFilter, prefix: &str) -> ToolFilter {
    let start = format!("{prefix}__");
    let cut = |patterns: Vec<String>| -> Vec<String> {
        patterns.iter().flat_map(|pattern| narrowing::after(pattern, &start)).collect()
    };
    filter_of(filter.include.map(cut), filter.exclude.map(cut).unwrap_or_default())
}

/// Clients and hubs replace a name's punctuation, so `a_b` in a rule may be the tool `a.b`.
pub(in crate::clients) fn with_real_names(filter: ToolFilter, catalog: &Catalog) -> ToolFilter {
    let hidden = filter.exclude.clone().unwrap_or_default();
    let is_hidden = |name: &str| hidden.iter().any(|pattern| narrowing::covers(pattern, name));
    let names = catalog.tools().map(|tool| tool.name().to_owned()).filter(|name| {
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
        !is_hidden(name) && ["_", "-"].iter().any(|mark| is_hidden(&name.replace(is_odd, mark)))
    });
    narrowing::both(filter, filter_of(None, names.collect()))
}

fn describe(client: Client, server: &str, filter: &ToolFilter) -> String {
    let only = filter.include.iter().map(|names| format!("only {}", names.join(", ")));
    let not = filter.exclude.iter().map(|names| match names.as_slice() {
        [all] if all == "*" => "no tools".to_owned(),
        names => format!("not {}", names.join(", ")),
    });
    format!(
        "as before, {client} gets from {server} {}; {} in the entry says so",
        only.chain(not).collect::<Vec<_>>().join(", and "),
        narrowing::VARIABLE
    )
}
