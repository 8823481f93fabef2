//! Changes to the files. One process makes them at a time, and each is one atomic write.

use std::fs::File;
use std::path::{Path, PathBuf};

use clawmcp_config::{StateFile, Stored, document, files};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::rules::{RulesFile, VERSION};
use crate::{ClientName, Grant, Oversight, Rule, Time};

/// Why nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read, understood or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        problem: String,
    },
    /// The name is taken.
    #[error(
        "there is a client named `{0}` already; `clawmcp clients rotate {0}` gives it a new token"
    )]
    ClientExists(ClientName),
    /// No client has the name.
    #[error("no client is named `{0}`; `clawmcp clients list` shows them")]
    UnknownClient(ClientName),
    /// Nothing waits under the id.
    #[error("no call waits for the approval `{0}`: it has been answered, cancelled or has expired")]
    NotWaiting(String),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn at<P: ToString>(path: &Path) -> impl FnOnce(P) -> Self {
        move |problem| Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}

impl Oversight {
    /// Returns its number, and whether it is new.
    pub fn add_rule(&self, rule: &Rule) -> Result<(usize, bool), Error> {
        let _turn = self.take_turn()?;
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
        let _turn = self.take_turn()?;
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

    /// Sets one member of [`crate::Settings`], by its name in the file.
    pub fn set(&self, setting: &str, value: Value) -> Result<(), Error> {
        let _turn = self.take_turn()?;
        self.edit_rules(|_, document| {
            document["settings"][setting] = value;
            Ok(())
        })
    }

    pub(crate) fn add_grant(&self, grant: Grant) -> Result<(), Error> {
        let _turn = self.take_turn()?;
        Self::edit_state(&self.grants_file(), |file| {
            file.grants.retain(|known| known.expires_at > Time::now());
            file.grants.push(grant);
        })
    }

    /// `None` if there is no grant of this id.
    pub fn revoke_grant(&self, id: &str) -> Result<Option<Grant>, Error> {
        let _turn = self.take_turn()?;
        Self::edit_state(&self.grants_file(), |file| {
            file.grants.extract_if(.., |grant| grant.id.eq_ignore_ascii_case(id)).last()
        })
    }

    /// Until it is dropped, no other process edits.
    pub(crate) fn take_turn(&self) -> Result<File, Error> {
        let path = self.directory.join("rules.lock");
        files::open_private(&path).and_then(|it| it.lock().map(|()| it)).map_err(Error::at(&path))
    }

    /// Comments and layout stay. A broken file is left as it is.
    pub(crate) fn edit_rules<T>(
        &self,
        change: impl FnOnce(&RulesFile, &mut Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let path = self.rules_path();
        let text = self.rules_text()?.unwrap_or_else(|| format!("{{\n  version: {VERSION},\n}}\n"));
        let file = RulesFile::parse(&text).map_err(Error::at(path))?;
        let before = document::parse(&text).map_err(Error::at(path))?;
        let mut after = before.clone();
        let outcome = change(&file, &mut after)?;
        // Indexing leaves a null where there was nothing.
        after.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        if after != before {
            let text = document::rewrite(&text, &after).map_err(Error::at(path))?;
            RulesFile::parse(&text).map_err(Error::at(path))?;
            // It may be a link into a repository.
            let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            files::replace(&real, text).map_err(Error::at(path))?;
        }
        Ok(outcome)
    }

    pub(crate) fn edit_state<S: Default + Serialize + DeserializeOwned, T>(
        file: &StateFile<S>,
        change: impl FnOnce(&mut S) -> T,
    ) -> Result<T, Error> {
        let mut state = load(file)?;
        let outcome = change(&mut state);
        file.write(&state).map_err(Error::at(file.path())).map(|()| outcome)
    }
}

pub(crate) fn load<S: Default + DeserializeOwned>(file: &StateFile<S>) -> Result<S, Error> {
    let problem = match file.read().map_err(Error::at(file.path()))? {
        Stored::Missing => return Ok(S::default()),
        Stored::Current(state) => return Ok(state),
        Stored::Newer(_) => "it is from a newer clawmcp; upgrade this one".to_owned(),
        Stored::Damaged(problem) => format!("{problem}; restore or remove it"),
    };
    Err(Error::at(file.path())(problem))
}
