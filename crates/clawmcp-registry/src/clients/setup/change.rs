//! One change to one entry of a client's file, and how it is taken back.

use std::path::Path;

use clawmcp_config::document;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::clients::export::LAUNCH_KEYS;
use crate::clients::file::ClientFile;
use crate::clients::{Client, ClientError, toml};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Change {
    /// From the file's root to the entry.
    pub(super) keys: Vec<String>,
    before: Option<Value>,
    after: Option<Value>,
    /// The stretch of the file that was replaced, so that comments and layout come back too.
    old_text: String,
    /// What replaced it. The file held this only once.
    new_text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reverted {
    Now,
    /// The entry is as it was before the change.
    Already,
    /// The user has since removed it or made it start something else.
    Superseded,
}

/// A client's file while it is changed in memory.
pub(super) struct Editor {
    pub(super) file: ClientFile,
    is_toml: bool,
}

impl Editor {
    /// A missing file is an empty one.
    pub(super) fn open(client: Client, path: &Path) -> Result<Self, ClientError> {
        let is_toml = client == Client::Codex;
        let file = ClientFile::read(path, is_toml)?.unwrap_or_else(|| ClientFile::empty(path));
        Ok(Self { file, is_toml })
    }

    /// Sets or removes the entry at `keys`. `None` if that changes nothing.
    pub(super) fn change(
        &mut self,
        keys: &[String],
        after: Option<Value>,
    ) -> Result<Option<Change>, ClientError> {
        let before = self.file.at(keys).cloned();
        if before == after {
            return Ok(None);
        }
        let old = self.put(keys, after.as_ref())?;
        let (old_text, new_text) = differing(&old.text, &self.file.text);
        let (old_text, new_text) = (old_text.to_owned(), new_text.to_owned());
        Ok(Some(Change { keys: keys.to_vec(), before, after, old_text, new_text }))
    }

    pub(super) fn revert(&mut self, change: &Change) -> Result<Reverted, ClientError> {
        let (keys, now) = (&change.keys, self.file.at(&change.keys));
        if now.map(launch) == change.before.as_ref().map(launch) {
            return Ok(Reverted::Already);
        } else if now.map(launch) != change.after.as_ref().map(launch) {
            return Ok(Reverted::Superseded);
        }
        let mut restored = change.before.clone();
        if let (Some(restored), Some(after), Some(now)) = (&mut restored, &change.after, now) {
            keep_edits(restored, after, now);
        }
        let mut intended = self.file.root.clone();
        set(&mut intended, keys, restored.as_ref());
        let text = self.file.text.replacen(&change.new_text, &change.old_text, 1);
        match ClientFile::parse(&self.file.path, text, self.is_toml) {
            Ok(file) if pruned(&file.root, keys) == pruned(&intended, keys) => self.file = file,
            _ => drop(self.put(keys, restored.as_ref())?),
        }
        Ok(Reverted::Now)
    }

    /// Returns the file as it was.
    fn put(&mut self, keys: &[String], entry: Option<&Value>) -> Result<ClientFile, ClientError> {
        let (file, mut intended) = (&self.file, self.file.root.clone());
        set(&mut intended, keys, entry);
        let text = match keys {
            [key, name] if self.is_toml => {
                toml::rewrite(&file.text, key, &Map::from_iter([(name.clone(), json!(entry))]))
            }
            // A blank text has no style to follow, and these clients need strict JSON.
            _ if file.text.trim().is_empty() => Ok(format!("{intended:#}\n")),
            _ => document::rewrite(&file.text, &intended).map_err(|error| error.to_string()),
        };
        let text = text.map_err(|reason| file.malformed(reason))?;
        let new = ClientFile::parse(&file.path, text, self.is_toml)?;
        if pruned(&new.root, keys) != pruned(&intended, keys) || new.at(keys) != entry {
            let block = keys[..keys.len().saturating_sub(1)].join(".");
            return Err(file.malformed(format!("`{block}` cannot be edited in place")));
        }
        Ok(std::mem::replace(&mut self.file, new))
    }
}

/// What an entry starts. A client that saves it again may add its `type` or an empty list.
fn launch(entry: &Value) -> Map<String, Value> {
    let mut members = entry.as_object().cloned().unwrap_or_default();
    members.retain(|key, value| {
        let is_blank = *value == json!([]) || *value == json!({});
        LAUNCH_KEYS.contains(&key.as_str()) && key != "type" && !is_blank
    });
    members
}

/// Does to `restored` what has been done to the client's own settings between `after` and `now`.
fn keep_edits(restored: &mut Value, after: &Value, now: &Value) {
    let Value::Object(restored) = restored else { return };
    let keys = [after, now].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    for key in keys.filter(|key| !LAUNCH_KEYS.contains(&key.as_str()) && after[key] != now[key]) {
        match now.get(key) {
            Some(value) => restored.insert(key.clone(), value.clone()),
            None => restored.shift_remove(key),
        };
    }
}

/// Does nothing if something other than an object is in the way.
fn set(value: &mut Value, keys: &[String], entry: Option<&Value>) {
    let Value::Object(members) = value else { return };
    match (keys, entry) {
        ([], _) => {}
        ([name], Some(entry)) => drop(members.insert(name.clone(), entry.clone())),
        ([name], None) => drop(members.shift_remove(name)),
        ([key, rest @ ..], _) => set(members.entry(key).or_insert_with(|| json!({})), rest, entry),
    }
}

/// Without the empty objects along `keys`, which mean the same as none.
fn pruned(root: &Value, keys: &[String]) -> Value {
    let mut root = root.clone();
    for depth in (1..keys.len()).rev() {
        let block = keys[..depth].iter().try_fold(&root, |value, key| value.get(key));
        if block == Some(&json!({})) {
            set(&mut root, &keys[..depth], None);
        }
    }
    root
}

/// The stretch in which two texts differ, with enough around it to be found only once in `new`.
fn differing<'t>(old: &'t str, new: &'t str) -> (&'t str, &'t str) {
    let head = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let ends = old.bytes().skip(head).rev().zip(new.bytes().skip(head).rev());
    let tail = ends.take_while(|(a, b)| a == b).count();
    let mut margin = 8;
    loop {
        let start = new.floor_char_boundary(head.saturating_sub(margin));
        let rest = new.len() - new.ceil_char_boundary(new.len() - tail.saturating_sub(margin));
        let stretch = &new[start..new.len() - rest];
        if new.find(stretch) == new.rfind(stretch) {
            return (&old[start..old.len() - rest], stretch);
        }
        margin *= 2;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_stretch_gives_the_old_text_back(parts in prop::array::uniform4("[aéê]{0,40}")) {
            let [head, old, new, tail] = parts;
            let [old, new] = [old, new].map(|middle| format!("{head}{middle}{tail}"));
            let (old_text, new_text) = differing(&old, &new);
            prop_assert_eq!(&new.replacen(new_text, old_text, 1), &old);
        }
    }
}
