//! The `mcp` section as a text for a person to edit: with its comments, without its secrets.

mod markers;
mod merge;
mod renames;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::{Value, json};

pub use self::merge::{Conflict, Merge};
pub use self::renames::Rename;
use crate::document::{self, Excerpt, Locator, SyntaxError};
use crate::redact::{self, Redactor, SENTINEL};
use crate::{Config, ConfigError, Draft, Issue};

/// Keyed, so that a revision cannot be used to test guesses at a secret.
static REVISIONS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// What an editor shows, and hands back to [`Draft::set_section_text`].
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SectionText {
    /// JSON5, with [`SENTINEL`] for each secret.
    pub text: String,
    /// Changes whenever the section does. It means nothing to another process.
    pub revision: String,
    /// False if `$include` or a duplicate key leaves the section without a text of its own. Then only
    /// values are shown and saved, and the files keep their comments.
    pub has_comments: bool,
}

impl SectionText {
    /// The line and column in a valid `text` of each issue's value, or of the nearest one above it.
    pub fn locate(text: &str, issues: &[Issue]) -> Vec<(usize, usize)> {
        let paths = issues.iter().map(|issue| issue.path.steps().get(1..).unwrap_or_default());
        Locator::new(text).positions(paths)
    }
}

impl Config {
    /// The `mcp` section, for an editor.
    #[doc(hidden)]
    pub fn section_text(&self) -> Result<SectionText, ConfigError> {
        let stored = StoredSection::new(self);
        let text = match &stored.text {
            Some(text) => {
                let mut mask = stored.comment_masker();
                let masked = map_comments(text, |comment| Ok(mask(&text[comment])));
                masked.and_then(|masked| document::rewrite(&masked, &stored.shown))
            }
            None => Ok(format!("{:#}", stored.shown)),
        };
        Ok(SectionText {
            text: text.map_err(ConfigError::SectionSyntax)?,
            revision: stored.revision(),
            has_comments: stored.text.is_some(),
        })
    }

    /// Whether [`Draft::set_section_text`] would accept this text. Writes nothing.
    #[doc(hidden)]
    pub fn check_section_text(&self, text: &str) -> Result<(), ConfigError> {
        let mut draft = Draft::new(self);
        draft.set_section_text(text, &StoredSection::new(self).revision())?;
        draft.check()
    }
}

impl Draft<'_> {
    /// Replaces the section with an edited [`SectionText`], in which hidden secrets stand for the
    /// stored ones. Fails with [`ConfigError::Stale`] if the section has changed since `revision`.
    pub fn set_section_text(&mut self, text: &str, revision: &str) -> Result<(), ConfigError> {
        let stored = StoredSection::new(self.before());
        if stored.revision() != revision {
            return Err(ConfigError::Stale);
        }
        let text = text.replace("\r\n", "\n");
        let mut value = parse(&text).map_err(ConfigError::SectionSyntax)?;
        let unmasked = stored.unmask_comments(&text).map_err(ConfigError::SectionSyntax)?;
        self.renames = renames::find(&stored.shown, &value);
        let [shown, real] =
            [&stored.shown, &stored.value].map(|it| renames::applied(it, &self.renames));
        markers::restore(&mut value, &shown, &real)?;
        self.set_unwrapped_section(value)?;
        self.section_text = stored.text.is_some().then_some(unmasked);
        Ok(())
    }

    /// The servers that [`Self::set_section_text`] has renamed.
    pub fn renames(&self) -> &[Rename] {
        &self.renames
    }
}

struct StoredSection {
    /// With the real server in the place of each wrapped entry.
    value: Value,
    shown: Value,
    /// `None` if no one piece of text holds the value and nothing else.
    text: Option<String>,
    redactor: Redactor,
}

impl StoredSection {
    fn new(config: &Config) -> Self {
        let value = config.written_section().cloned().unwrap_or_else(|| json!({"servers": {}}));
        let file = config.sources.files[0].text.as_deref().unwrap_or_default();
        let text = match Excerpt::find(file, "mcp") {
            Some(excerpt) => (!excerpt.has_duplicate_keys()).then(|| excerpt.text()),
            None => (config.sources.files.len() == 1).then(|| format!("{value:#}")),
        };
        let includes_beside = config.sources.files[0].value.get("$include").is_some();
        let text = text.filter(|text| {
            !includes_beside && document::parse(text).is_ok_and(|read| read == value)
        });
        let value = config.unwrapped_section().unwrap_or(value);
        let mut redactor = Redactor::default();
        config.servers().iter().for_each(|server| redactor.add_entry(server.written()));
        Self { shown: redact::editable(&value), value, text, redactor }
    }

    fn revision(&self) -> String {
        format!("{:016x}", REVISIONS.hash_one((self.value.to_string(), &self.text)))
    }

    /// To be given the comments in order. People comment whole entries out, tokens and all, and a
    /// flag's value may be on the line after it.
    fn comment_masker(&self) -> impl FnMut(&str) -> String {
        let mut follows_flag = false;
        move |comment| {
            let end = comment.len() - if comment.starts_with("/*") { "*/".len() } else { 0 };
            let mask = |line: &str| {
                let is_value =
                    std::mem::replace(&mut follows_flag, redact::ends_in_secret_flag(line));
                let text = line.trim_start();
                if is_value && text.starts_with(['"', '\'']) {
                    format!("{}{SENTINEL}", &line[..line.len() - text.len()])
                } else {
                    self.redactor.comment_line(line)
                }
            };
            let lines: Vec<_> = comment[2..end].split('\n').map(mask).collect();
            [&comment[..2], &lines.join("\n"), &comment[end..]].concat()
        }
    }

    fn unmask_comments(&self, edited: &str) -> Result<String, SyntaxError> {
        let mut originals: HashMap<String, VecDeque<&str>> = HashMap::new();
        let stored = self.text.as_deref().unwrap_or_default();
        let mut mask = self.comment_masker();
        for comment in document::comments(stored).map(|span| &stored[span]) {
            originals.entry(mask(comment)).or_default().push_back(comment);
        }
        map_comments(edited, |span| {
            let refuse = |reason: &str| Err(SyntaxError::at(edited, span.start, reason.to_owned()));
            let comment = &edited[span.clone()];
            match originals.get_mut(comment).and_then(VecDeque::pop_front) {
                Some(original) => Ok(original.to_owned()),
                None if self.text.is_none() => refuse(
                    "this section uses `$include` or repeats a key, so add comments in the file itself",
                ),
                None if comment.contains(SENTINEL) => refuse(
                    "this comment would lose the secret that it hides; undo the change, or delete \
                     the marker. To switch a server off, set `enabled: false`",
                ),
                None => Ok(comment.to_owned()),
            }
        })
    }
}

fn parse(text: &str) -> Result<Value, SyntaxError> {
    let value = document::parse(text)?;
    document::refuse_repeated_keys(text)?;
    // A blank text would read as an empty object, and remove every server.
    if value.is_object() && !document::is_blank(text) {
        Ok(value)
    } else {
        Err(SyntaxError::at(text, 0, "expected an object, `{ … }`".to_owned()))
    }
}

fn map_comments(
    text: &str,
    mut replace: impl FnMut(Range<usize>) -> Result<String, SyntaxError>,
) -> Result<String, SyntaxError> {
    let (mut result, mut done) = (String::new(), 0);
    for span in document::comments(text) {
        result.push_str(&text[done..span.start]);
        done = span.end;
        result.push_str(&replace(span)?);
    }
    Ok(result + &text[done..])
}
