//! Moves an installed entry to another version, and keeps what its user gave or changed.

use clawmcp_config::{Config, Server, redact};
use serde_json::{Map, Value, json};

use crate::plan::{launch_line, setting_lines};
use crate::recipe::Values;
use crate::{Answers, Error, Input, Installed, Listing, Offer, Plan, Recipe};

/// An installed entry, and the version to move it to.
pub struct Upgrade {
    /// The entry as it is.
    pub installed: Installed,
    /// The other version.
    pub listing: Listing,
    /// The same package or remote, in that version.
    pub recipe: Recipe,
    kept: Values,
}

clawmcp_config::opaque_debug!(Upgrade);

impl Upgrade {
    /// Fails if that version was withdrawn, or no longer has the installed package or remote.
    pub fn new(installed: Installed, listing: Listing, config: &Config) -> Result<Self, Error> {
        installed.saved.require_valid()?;
        let recipe = Offer::of(&listing)?.successor(&installed.via, config.environment())?.clone();
        let mut kept = installed.embedded_values();
        // `configure` may have changed a setting, so the entry is the one to ask.
        let settings = installed.saved.written()[recipe.settings_key()].as_object();
        for (name, value) in settings.into_iter().flatten() {
            if recipe.is_setting(name) && !installed.is_as_installed(name, value) {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                kept.insert(name.clone(), vec![text]);
            }
        }
        Ok(Self { installed, listing, recipe, kept })
    }

    /// Whether the installed version gives this input its value.
    pub fn keeps(&self, input: &Input) -> bool {
        self.kept.contains_key(&input.key)
    }

    /// The new entry, and whether it differs in more than the package's version. `force` gives up
    /// the user's edits of `args` or `url` where the new version changes them too.
    pub fn plan(
        &self,
        config: &Config,
        answers: &Answers,
        force: bool,
    ) -> Result<(Plan, bool), Error> {
        let saved = &self.installed.saved;
        let (mut plan, rendered) = Plan::build(
            config,
            saved.name(),
            &self.listing,
            &self.recipe,
            answers,
            self.kept.clone(),
        )?;
        let (old, new) = (saved.modernized(), Value::from(plan.entry));
        let mut entry = old.clone();
        if self.recipe.is_remote() {
            entry["url"] = self.merged_url(&old["url"], &new["url"], force)?;
        } else {
            entry["args"] = self.merged_args(&old["args"], &new["args"], force)?;
        }
        let block = self.recipe.settings_key();
        let settings = self.merged_settings(&old[block], &new[block], answers, &mut plan.warnings);
        if !settings.is_empty() || !old[block].is_null() {
            entry[block] = settings.into();
        }
        let mut routine = old.clone();
        if let Some(at) = rendered.pinned_at
            && let Some(word) = routine.get_mut("args").and_then(|args| args.get_mut(at))
        {
            *word = new["args"][at].clone();
        }
        let changes_more = routine != entry;
        entry["clawmcp"]["origin"] = new["clawmcp"]["origin"].clone();

        for key in
            self.kept.keys().filter(|key| self.recipe.inputs.iter().all(|it| it.key != **key))
        {
            plan.warnings
                .push(format!("this version no longer takes {key}, so its value is dropped"));
        }
        plan.entry = entry.as_object().cloned().unwrap_or_default();
        // The user's own additions may be secrets.
        let mask = |line: &str| {
            self.server().map_or(line.to_owned(), |it| it.redactor().apply_known(line))
        };
        plan.launch = mask(&launch_line(&plan.entry));
        let changed = setting_lines(&plan.entry, |name, value| old[block][name] != *value);
        plan.settings = changed.iter().map(|line| mask(line)).collect();
        plan.replaces = Some(saved.written().clone());
        Ok((plan, changes_more))
    }

    /// The installed command line or URL.
    pub fn launch_before(&self) -> String {
        let entry = redact::entry(&self.installed.saved.modernized());
        launch_line(&entry.as_object().cloned().unwrap_or_default())
            .replace(redact::SENTINEL, "***")
    }

    fn server(&self) -> Option<&Server> {
        self.installed.saved.server().map(AsRef::as_ref)
    }

    fn merged_url(&self, old: &Value, new: &Value, force: bool) -> Result<Value, Error> {
        if force || self.installed.is_as_installed("url", old) {
            Ok(new.clone())
        } else if self.installed.is_as_installed("url", new) {
            Ok(old.clone())
        } else {
            Err(Error::Edited("url"))
        }
    }

    /// Words that the user has added at the end stay there.
    fn merged_args(&self, old: &Value, new: &Value, force: bool) -> Result<Value, Error> {
        let [old_words, new_words] =
            [old, new].map(|it| it.as_array().map_or(&[][..], Vec::as_slice));
        let is_ours =
            |count: &usize| self.installed.is_as_installed("args", &json!(old_words[..*count]));
        match (0..=old_words.len()).rev().find(is_ours) {
            Some(count) => Ok([new_words, &old_words[count..]].concat().into()),
            None if force => Ok(new.clone()),
            None if self.installed.is_as_installed("args", new) => Ok(old.clone()),
            None => Err(Error::Edited("args")),
        }
    }

    /// What the publisher set follows the publisher, and what the user set stays.
    fn merged_settings(
        &self,
        old: &Value,
        new: &Value,
        answers: &Answers,
        warnings: &mut Vec<String>,
    ) -> Map<String, Value> {
        let is_ours = |name: &str, value: &Value| self.installed.is_as_installed(name, value);
        let mut merged = old.as_object().cloned().unwrap_or_default();
        merged.retain(|name, value| !is_ours(name, value) || new.get(name).is_some());
        for (name, value) in new.as_object().into_iter().flatten() {
            let is_kept_input = self.recipe.is_setting(name) && !answers.0.contains_key(name);
            match merged.get(name) {
                // The publisher has not changed it, whatever the user has done.
                _ if is_ours(name, value) => {}
                Some(own) if !is_ours(name, own) && is_kept_input => {}
                Some(own)
                    if !is_ours(name, own) && !self.recipe.is_setting(name) && own != value =>
                {
                    warnings.push(format!("this version sets {name}, but your own value stays"));
                }
                _ => drop(merged.insert(name.clone(), value.clone())),
            }
        }
        merged
    }
}
