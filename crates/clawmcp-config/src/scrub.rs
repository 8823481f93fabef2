//! Takes secrets that are now in the store out of the config's backups.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::sources::Source;
use crate::{Config, ConfigError, document, files, redact, variables_in};

/// A shorter secret counts only as a word by itself.
const DISTINCT_LENGTH: usize = 8;

type Secret<'s> = (&'s str, &'s str);

/// What became of the backups.
#[derive(Debug, Default)]
pub struct Scrubbed {
    /// The backups that were rewritten.
    pub rewritten: Vec<PathBuf>,
    /// The files, backups or not, that still hold a secret: in a comment, outside `mcp`, or one
    /// that the config no longer has.
    pub remaining: Vec<PathBuf>,
}

impl Config {
    /// Puts `${NAME}` in the place of each of these secrets in the backups, so each still means what
    /// it did. The caller holds the config's lock. `others` are only searched.
    #[doc(hidden)]
    pub fn scrub_backups(
        &self,
        secrets: &[(String, SecretString)],
        others: &[PathBuf],
    ) -> Result<Scrubbed, ConfigError> {
        let mut all: Vec<Secret> =
            secrets.iter().map(|(name, value)| (&**name, value.expose_secret())).collect();
        all.sort_by_key(|(_, value)| Reverse(value.len()));
        let holds_one = |text: &str| {
            let mut distinct = all.iter().filter(|(_, value)| value.len() >= DISTINCT_LENGTH);
            distinct.any(|(_, value)| text.contains(value) || text.contains(&escaped(value)))
        };
        let mut scrubbed = Scrubbed::default();
        for (index, file) in self.sources.files.iter().enumerate() {
            let text = file.text.as_deref().unwrap_or_default();
            scrubbed.remaining.extend(holds_one(text).then(|| file.path.clone()));
            // An included file may be another section's, which only OpenClaw reads.
            if index > 0 && !variables_in(text).any(|it| all.iter().any(|(name, _)| *name == it)) {
                continue;
            }
            for path in self.backups_of(&file.path) {
                let Ok(Some(old)) = Source::read_text(&path) else { continue };
                let new = without(&old, if index == 0 { "/mcp" } else { "" }, &all);
                if new != old {
                    files::replace(&path, &new)
                        .map_err(|it| ConfigError::write(path.clone(), it))?;
                    scrubbed.rewritten.push(path.clone());
                }
                scrubbed
                    .remaining
                    .extend((holds_one(&new) || has_older_secret(&new)).then_some(path));
            }
        }
        let is_holder = |path: &&PathBuf| {
            Source::read_text(path).ok().flatten().is_some_and(|it| holds_one(&it))
        };
        scrubbed.remaining.extend(others.iter().filter(is_holder).cloned());
        Ok(scrubbed)
    }

    /// Ours, and OpenClaw's `.last-good`, `.clobbered.TIME` and the like.
    fn backups_of(&self, file: &Path) -> Vec<PathBuf> {
        let prefix = format!("{}.", file.file_name().unwrap_or_default().to_string_lossy());
        let is_backup = |entry: &fs::DirEntry| {
            entry.file_type().is_ok_and(|it| it.is_file())
                && (entry.file_name().to_string_lossy().strip_prefix(&prefix))
                    .is_some_and(|rest| rest != "lock")
                && self.files().all(|it| it != entry.path())
        };
        let listing = fs::read_dir(files::directory_of(file)).into_iter().flatten().flatten();
        let mut backups: Vec<_> = listing.filter(is_backup).map(|entry| entry.path()).collect();
        backups.sort();
        backups
    }
}

fn without(text: &str, section: &str, secrets: &[Secret]) -> String {
    let by_value = document::parse(text).ok().and_then(|mut value| {
        value.pointer_mut(section).into_iter().for_each(|it| refer(it, secrets));
        document::rewrite(text, &value).ok()
    });
    // OpenClaw also keeps copies of a config that was damaged.
    by_value.unwrap_or_else(|| {
        secrets.iter().fold(text.to_owned(), |text, (name, value)| {
            replace(&replace(&text, (name, value)), (name, &escaped(value)))
        })
    })
}

fn refer(value: &mut Value, secrets: &[Secret]) {
    match value {
        Value::String(text) => secrets.iter().for_each(|secret| *text = replace(text, *secret)),
        Value::Array(items) => items.iter_mut().for_each(|item| refer(item, secrets)),
        Value::Object(members) => members.values_mut().for_each(|it| refer(it, secrets)),
        _ => {}
    }
}

fn replace(text: &str, (name, value): Secret) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let (mut replaced, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(value) {
        let (before, after) = (&text[..at], &text[at + value.len()..]);
        let is_word = !before.ends_with(is_in_word) && !after.starts_with(is_in_word);
        if (is_word || value.len() >= DISTINCT_LENGTH) && !before.ends_with("${") {
            replaced.extend([&text[done..at], "${", name, "}"]);
            done = at + value.len();
        }
    }
    replaced + &text[done..]
}

fn escaped(value: &str) -> String {
    let quoted = Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn has_older_secret(text: &str) -> bool {
    let root = document::parse(text).unwrap_or_default();
    let mut entries = root["mcp"]["servers"].as_object().into_iter().flatten();
    entries.any(|(_, entry)| !redact::literal_secrets(entry).is_empty())
}
