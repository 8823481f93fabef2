//! Changes to the documents. One process makes them at a time.

use clawmcp_config::{document, versioned};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::rulebook::Grants;
use crate::rules::{RulesFile, VERSION};
use crate::store::{Document, Turn};
use crate::{Error, Grant, Oversight, Rule, Time};

/// Reads and writes within one turn.
pub(crate) struct Editor<'o> {
    oversight: &'o Oversight,
    turn: Box<dyn Turn + 'o>,
}

impl Oversight {
    /// Returns its number, and whether it is new.
    pub fn add_rule(&self, rule: &Rule) -> Result<(usize, bool), Error> {
        self.edit_rules(|file, document| {
            if let Some(place) = file.rules.iter().position(|known| known == rule) {
                return Ok((place + 1, false));
            }
            let mut rules = document["rules"].as_array().cloned().unwrap_or_default();
            rules.push(json!(rule));
            document["rules"] = rules.into();
            Ok((file.rules.len() + 1, true))
        })
    }

    /// Removes and returns the rules for which `is_meant` holds, given their numbers.
    pub fn remove_rules(
        &self,
        is_meant: impl Fn(usize, &Rule) -> bool,
    ) -> Result<Vec<Rule>, Error> {
        self.edit_rules(|file, document| {
            let mut removed = Vec::new();
            for (place, rule) in file.rules.iter().enumerate().rev() {
                if let Some(rules) =
                    document["rules"].as_array_mut().filter(|_| is_meant(place + 1, rule))
                {
                    rules.remove(place);
                    removed.insert(0, rule.clone());
                }
            }
            Ok(removed)
        })
    }

    /// Puts this text, which came from `source`, in place of the rules if it can be used. Returns
    /// how many rules it has.
    pub fn replace_rules(&self, source: String, text: &str) -> Result<usize, Error> {
        let file = RulesFile::parse(text).map_err(Error::at(source))?;
        self.edit(|editor| editor.write(Document::Rules, text)).map(|()| file.rules.len())
    }

    /// Sets one member of [`crate::Settings`], by its name in the file.
    pub fn set(&self, setting: &str, value: Value) -> Result<(), Error> {
        self.edit_rules(|_, document| {
            document["settings"][setting] = value;
            Ok(())
        })
    }

    pub(crate) fn add_grant(&self, grant: Grant) -> Result<(), Error> {
        self.edit(|editor| {
            editor.state(Document::Grants, |all: &mut Grants| {
                all.grants.retain(|known| known.expires_at > Time::now());
                all.grants.push(grant);
            })
        })
    }

    /// `None` if there is no grant of this id.
    pub fn revoke_grant(&self, id: &str) -> Result<Option<Grant>, Error> {
        self.edit(|editor| {
            editor.state(Document::Grants, |all: &mut Grants| {
                all.grants.extract_if(.., |grant| grant.id.eq_ignore_ascii_case(id)).last()
            })
        })
    }

    pub(crate) fn edit<T>(
        &self,
        work: impl FnOnce(&mut Editor) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut editor = Editor { oversight: self, turn: self.store.documents.take_turn()? };
        let outcome = work(&mut editor)?;
        editor.turn.commit().map(|()| outcome)
    }

    fn edit_rules<T>(
        &self,
        change: impl FnOnce(&RulesFile, &mut Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.edit(|editor| editor.rules(change))
    }
}

impl Editor<'_> {
    /// Comments and layout stay. Broken rules are left as they are.
    pub(crate) fn rules<T>(
        &mut self,
        change: impl FnOnce(&RulesFile, &mut Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let place = || self.oversight.rules_place();
        let text = self.turn.read(Document::Rules)?;
        let text = text.unwrap_or_else(|| format!("{{\n  version: {VERSION},\n}}\n"));
        let file = RulesFile::parse(&text).map_err(Error::at(place()))?;
        let before = document::parse(&text).map_err(Error::at(place()))?;
        let mut after = before.clone();
        let outcome = change(&file, &mut after)?;
        // Indexing leaves a null where there was nothing.
        after.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        if after != before {
            let text = document::rewrite(&text, &after).map_err(Error::at(place()))?;
            RulesFile::parse(&text).map_err(Error::at(place()))?;
            self.write(Document::Rules, &text)?;
        }
        Ok(outcome)
    }

    /// Changes one of the documents that only we write.
    pub(crate) fn state<S: Default + Serialize + DeserializeOwned, T>(
        &mut self,
        document: Document,
        change: impl FnOnce(&mut S) -> T,
    ) -> Result<T, Error> {
        let mut state = self.load(document)?;
        let outcome = change(&mut state);
        let text = versioned(&state, matches!(document, Document::Clients | Document::Grants));
        self.write(document, &text.map_err(Error::at(self.place(document)))?).map(|()| outcome)
    }

    pub(crate) fn load<S: Default + DeserializeOwned>(&mut self, it: Document) -> Result<S, Error> {
        self.oversight.decode(it, self.turn.read(it)?.as_deref())
    }

    pub(crate) fn write(&mut self, document: Document, text: &str) -> Result<(), Error> {
        if text.len() as u64 > document.max_bytes() {
            let problem = format!("it would pass its limit of {} MiB", document.max_bytes() >> 20);
            return Err(Error::at(self.place(document))(problem));
        }
        self.turn.write(document, text)
    }

    fn place(&self, document: Document) -> String {
        self.oversight.store.documents.place(document)
    }
}
