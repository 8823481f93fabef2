//! Changes the `mcp` section: under the lock, validated, and atomically.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::document::Locator;
use crate::environment::ExpansionBudget;
use crate::lock::ConfigLock;
use crate::sources::{Source, Sources};
use crate::{
    Config, ConfigError, Environment, KeyPath, Paths, Rename, Server, Wrapper, backups, config,
    files, legacy, redact, validate, wrapper,
};

/// The config during an edit. Entries are as written, so `${VAR}` references stay references.
pub struct Draft<'c> {
    before: &'c Config,
    root: Value,
    /// How the config file is to word the section, if an editor has said.
    pub(crate) section_text: Option<String>,
    pub(crate) renames: Vec<Rename>,
}

impl Config {
    /// Reads the config under OpenClaw's lock, lets `change` edit it, and writes what differs.
    ///
    /// Changed entries are stored in their current spellings and must be valid. A broken entry
    /// that the edit leaves alone does not stand in its way.
    #[doc(hidden)]
    pub fn edit<T, E: From<ConfigError>>(
        paths: &Paths,
        environment: &Environment,
        change: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<T, E> {
        let _lock = lock_for_writing(paths, environment)?;
        let before = Self::load(paths, environment)?;
        // One file stands for its directory, which may hold thousands.
        let places: BTreeMap<_, _> = before.files().map(|file| (file.parent(), file)).collect();
        places.into_values().chain([paths.config_file()]).for_each(files::sweep_beside);
        let mut draft = Draft::new(&before);
        let outcome = change(&mut draft)?;
        draft.check()?;
        draft.write()?;
        Ok(outcome)
    }
}

/// OpenClaw's lock, unless the environment forbids writes.
pub(crate) fn lock_for_writing(
    paths: &Paths,
    environment: &Environment,
) -> Result<ConfigLock, ConfigError> {
    let read_only = ["OPENCLAW_CONFIG_READONLY", "OPENCLAW_NIX_MODE"]
        .into_iter()
        .find(|name| environment.var(name) == Some("1"));
    match read_only {
        Some(name) => Err(ConfigError::ReadOnly(name)),
        None => ConfigLock::acquire(paths),
    }
}

impl<'c> Draft<'c> {
    pub(crate) fn new(before: &'c Config) -> Self {
        Self { before, root: before.root.clone(), section_text: None, renames: Vec::new() }
    }

    /// The config as it was when the edit began.
    pub fn before(&self) -> &Config {
        self.before
    }

    /// Whether this server's entry differs from what it was.
    #[doc(hidden)]
    pub fn has_changed(&self, name: &str) -> bool {
        let path = KeyPath::server(name);
        path.get(&self.root) != path.get(&self.before.root)
    }

    /// Adds or replaces a server entry. One that is wrapped stays so.
    pub fn set_server(&mut self, name: &str, mut entry: Value) -> Result<(), ConfigError> {
        let path = KeyPath::server(name);
        let saved = self.before.server(name).filter(|saved| saved.wrapper().is_some());
        let Some(saved) = saved.filter(|_| Wrapper::of(name, &entry).is_none()) else {
            return self.set(&path, entry);
        };
        redact::restore(&path, &mut entry, &json!({"mcp": {"servers": {name: saved.written()}}}))?;
        let entry = self.stored_form(name, entry);
        Ok(path.set(&mut self.root, entry)?)
    }

    /// Replaces the section with one in which wrapped entries are given as their real servers.
    pub(crate) fn set_unwrapped_section(&mut self, mut section: Value) -> Result<(), ConfigError> {
        let servers = section.get_mut("servers").and_then(Value::as_object_mut);
        for (name, entry) in servers.into_iter().flatten() {
            *entry = self.stored_form(name, entry.take());
        }
        Ok(KeyPath::mcp().set(&mut self.root, section)?)
    }

    /// Has OpenClaw reach a saved server through `wrapper`, or by itself. True if that is a change.
    pub fn set_wrapper(&mut self, name: &str, wrapper: Option<&Wrapper>) -> bool {
        let (Some(saved), Some(stored)) =
            (self.before.server(name), entry_mut(&mut self.root, name))
        else {
            return false;
        };
        let entry = match wrapper {
            Some(wrapper) => wrapper.wrap(name, &saved.modernized()),
            None => saved.written().clone(),
        };
        std::mem::replace(stored, entry) != *stored
    }

    /// `entry` in the wrapper that the server has, if it has one.
    fn stored_form(&self, name: &str, mut entry: Value) -> Value {
        let rename = self.renames.iter().find(|rename| rename.to == name);
        let Some(saved) = self.before.server(rename.map_or(name, |it| &it.from)) else {
            return entry;
        };
        match saved.wrapper().filter(|_| Wrapper::of(name, &entry).is_none()) {
            None => entry,
            Some(_) if entry == *saved.written() && rename.is_none() => {
                self.before.root["mcp"]["servers"][name].clone()
            }
            Some(wrapper) => {
                legacy::modernize(name, &mut entry);
                wrapper.wrap(name, &entry)
            }
        }
    }

    /// Removes a server entry. False if there was none.
    pub fn remove_server(&mut self, name: &str) -> bool {
        KeyPath::server(name).remove(&mut self.root).is_some()
    }

    /// Sets a value under `mcp`. A redacted secret in it stands for the stored one.
    pub fn set(&mut self, path: &KeyPath, mut value: Value) -> Result<(), ConfigError> {
        path.require_mcp()?;
        redact::restore(path, &mut value, &self.before.root)?;
        Ok(path.set(&mut self.root, value)?)
    }

    /// Removes a value under `mcp`. False if there was none.
    pub fn remove(&mut self, path: &KeyPath) -> Result<bool, ConfigError> {
        path.require_mcp()?;
        Ok(path.remove(&mut self.root).is_some())
    }

    /// Rewrites an entry's older spellings, if it is valid afterwards. True if that changed it.
    pub fn repair(&mut self, name: &str) -> bool {
        let Some(entry) = entry_mut(&mut self.root, name) else { return false };
        let real = wrapper::unwrapped(entry);
        let mut mended = real.clone();
        legacy::repair(name, &mut mended);
        let helps = mended != real && Server::new(name, &mended, self.before.environment()).is_ok();
        if helps {
            *entry = match Wrapper::of(name, entry) {
                Some(wrapper) => wrapper.wrap(name, &mended),
                None => mended,
            };
        }
        helps
    }

    pub(crate) fn check(&mut self) -> Result<(), ConfigError> {
        let environment = self.before.environment();
        let mut issues = config::settings_issues(&self.root, environment);
        let known = config::settings_issues(&self.before.root, environment);
        issues.retain(|issue| {
            !known.contains(issue)
                || issue.path.get(&self.root) != issue.path.get(&self.before.root)
        });
        for (name, entry) in servers_mut(&mut self.root) {
            if self.before.root["mcp"]["servers"].get(name) != Some(entry) {
                let (wrapper, mut real) = (Wrapper::of(name, entry), wrapper::unwrapped(entry));
                legacy::modernize(name, &mut real);
                let mut found =
                    Server::resolve(name, &real, environment, &mut ExpansionBudget::default())
                        .err();
                *entry = match wrapper {
                    Some(wrapper) => wrapper.wrap(name, &real),
                    None => real,
                };
                // OpenClaw judges the wrapper.
                if found.is_none() && Wrapper::of(name, entry).is_some() {
                    found = Some(match environment.expand(KeyPath::server(name), entry) {
                        Ok(expanded) => validate::server(name, &expanded),
                        Err(issue) => vec![issue],
                    });
                }
                issues.extend(found.unwrap_or_default());
                if self.before.root["mcp"]["servers"][name]["url"] != entry["url"] {
                    issues.extend(self.before.url_issue_for_openclaw(name, entry));
                }
            }
        }
        if issues.is_empty() { Ok(()) } else { Err(ConfigError::Invalid(issues)) }
    }

    fn write(self) -> Result<(), ConfigError> {
        let original = &self.before.sources;
        let mut sources = original.clone();
        let mut changes = Vec::new();
        differences(&KeyPath::default(), &self.before.root, &self.root, &mut changes);
        for path in changes {
            let (file, local) = sources.owner(&path);
            match path.get(&self.root) {
                Some(value) => local.set(&mut sources.files[file].value, value.clone())?,
                None => drop(local.remove(&mut sources.files[file].value)),
            }
        }
        if sources.merged()? != self.root {
            return Err(ConfigError::Merged);
        }
        if self.section_text.is_none() {
            prune(&mut sources, &self.before.root);
        }

        // Every text is made before the first is written.
        let mut texts = Vec::new();
        for (index, (now, before)) in sources.files.iter().zip(&original.files).enumerate() {
            let section = self.section_text.as_deref().filter(|_| index == 0);
            if now.value != before.value || section.is_some() {
                texts.push((now, now.rewritten(section)?));
            }
        }
        texts.retain(|(file, text)| file.text.as_ref() != Some(text));
        for (file, _) in &texts {
            if Source::read_text(&file.path)? != file.text {
                return Err(ConfigError::Conflict { path: file.path.clone() });
            }
        }
        for (file, text) in texts {
            let written = match &file.text {
                Some(previous) => backups::replace(&file.path, previous, &text),
                None => files::replace(&file.path, &text),
            };
            written.map_err(|source| ConfigError::Write { path: file.path.clone(), source })?;
        }
        Ok(())
    }
}

fn entry_mut<'r>(root: &'r mut Value, name: &str) -> Option<&'r mut Value> {
    root.pointer_mut("/mcp/servers")?.get_mut(name)
}

fn servers_mut(root: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    root.pointer_mut("/mcp/servers").and_then(Value::as_object_mut).into_iter().flatten()
}

/// The outermost paths below which `old` and `new` are not both objects and differ.
fn differences(at: &KeyPath, old: &Value, new: &Value, found: &mut Vec<KeyPath>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            found.extend(old.keys().filter(|key| !new.contains_key(*key)).map(|key| at.join(key)));
            for (key, new) in new {
                match old.get(key) {
                    Some(old) => differences(&at.join(key), old, new, found),
                    None => found.push(at.join(key)),
                }
            }
        }
        _ => found.push(at.clone()),
    }
}

/// Drops `servers`, then `mcp`, when this edit emptied them and no comment would go with them.
fn prune(sources: &mut Sources, before: &Value) {
    let Source { text: Some(text), value, .. } = &mut sources.files[0] else { return };
    let is_empty = |value: Option<&Value>| {
        value.and_then(Value::as_object).is_some_and(serde_json::Map::is_empty)
    };
    for path in [KeyPath::mcp().join("servers"), KeyPath::mcp()] {
        let had_members = path.get(before).is_some() && !is_empty(path.get(before));
        if had_members && is_empty(path.get(value)) && !Locator::new(text).has_comment(path.steps())
        {
            path.remove(value);
        }
    }
}
