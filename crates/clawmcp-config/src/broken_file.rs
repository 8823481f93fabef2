//! A config file with a syntax error, as a text for a person to mend.
//!
//! Nothing tells where the secrets of such a file are, so each value and comment is shown as a
//! numbered marker. Lines are read one by one, so that a lost quote misleads only about its own.

use std::ops::Range;
use std::path::PathBuf;

use crate::document::{self, SyntaxError};
use crate::sources::Source;
use crate::{Config, ConfigError, Environment, Paths, backups, edit, redact, validate};

const OPEN: char = '‹';
const CLOSE: char = '›';

/// The config file, or one that it includes.
pub struct BrokenFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its keys and punctuation, with markers such as `‹1›` for all else.
    pub shown: String,
    text: String,
    hidden: Vec<String>,
}

crate::opaque_debug!(BrokenFile);

impl BrokenFile {
    /// The file whose syntax keeps the config from being read, if one does.
    pub fn find(paths: &Paths, environment: &Environment) -> Result<Option<Self>, ConfigError> {
        let Err(ConfigError::Syntax { path, .. }) = Config::load(paths, environment) else {
            return Ok(None);
        };
        Ok(Source::read_text(&path)?.map(|text| Self::new(path, text)))
    }

    /// Replaces the broken file with `edited`, if it would still be shown as `base`.
    pub fn mend(
        paths: &Paths,
        environment: &Environment,
        base: &str,
        edited: &str,
    ) -> Result<(), ConfigError> {
        let _lock = edit::lock_for_writing(paths, environment)?;
        let file = Self::find(paths, environment)?.filter(|file| file.shown == base);
        let file = file.ok_or_else(|| ConfigError::conflict(paths.config_file().to_owned()))?;
        let text = file.mended(edited).map_err(ConfigError::SectionSyntax)?;
        backups::replace(&file.path, &file.text, &text)
            .map_err(|source| ConfigError::write(file.path, source))
    }

    /// The first error of an edited [`Self::shown`], at its place in that text.
    pub fn error_in(&self, edited: &str) -> Option<SyntaxError> {
        self.mended(edited).err()
    }

    fn new(path: PathBuf, text: String) -> Self {
        let mut hidden = Vec::new();
        let mut mask = |line: &str| {
            let (mut shown, mut done) = (String::new(), 0);
            for span in private_spans(line) {
                hidden.push(line[span.clone()].to_owned());
                shown.extend([&line[done..span.start], &format!("{OPEN}{}{CLOSE}", hidden.len())]);
                done = span.end;
            }
            shown + &line[done..]
        };
        let shown =
            text.replace("\r\n", "\n").split(['\n', '\r']).map(&mut mask).collect::<Vec<_>>();
        Self { path, shown: shown.join("\n"), text, hidden }
    }

    fn mended(&self, edited: &str) -> Result<String, SyntaxError> {
        let mut text: String = self.pieces(edited).map(|(_, real)| real).collect();
        let value = document::parse(&text).map_err(|error| self.as_shown(error, edited))?;
        if document::is_blank(&text) || !value.is_object() {
            return Err(SyntaxError::at(edited, 0, "expected an object, `{ … }`".to_owned()));
        }
        if self.text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        Ok(text)
    }

    /// Each marker and each other character, with what it stands for.
    fn pieces<'t>(&'t self, mut rest: &'t str) -> impl Iterator<Item = (&'t str, &'t str)> {
        std::iter::from_fn(move || {
            let marker = rest.strip_prefix(OPEN).and_then(|inner| {
                let after = inner.trim_start_matches(|c: char| c.is_ascii_digit());
                let number: usize = inner[..inner.len() - after.len()].parse().ok()?;
                Some((after.strip_prefix(CLOSE)?, self.hidden.get(number.checked_sub(1)?)?))
            });
            let first = rest.chars().next()?;
            let length = marker.map_or(first.len_utf8(), |(after, _)| rest.len() - after.len());
            let (shown, after) = rest.split_at(length);
            rest = after;
            Some((shown, marker.map_or(shown, |(_, real)| real.as_str())))
        })
    }

    fn as_shown(&self, error: SyntaxError, edited: &str) -> SyntaxError {
        let line = edited.split('\n').nth(error.line - 1).unwrap_or_default();
        let (mut real_column, mut column) = (1, 1);
        for (shown, real) in self.pieces(line) {
            real_column += real.chars().count();
            if real_column > error.column {
                break;
            }
            column += shown.chars().count();
        }
        SyntaxError { column, ..error }
    }
}

/// The parts of a line that may be secret.
fn private_spans(line: &str) -> impl Iterator<Item = Range<usize>> {
    document::words(line).filter_map(move |span| {
        let word = &line[span.clone()];
        let name = word.trim_matches(['"', '\'']);
        let is_key = line[span.end..].trim_start().starts_with(':')
            && !line[..span.start].trim_end().ends_with(':')
            && name.chars().all(|c| c.is_alphanumeric() || "_-.$@".contains(c))
            && !redact::is_key(name);
        let is_known = ["true", "false", "null", "mcp", "servers"].contains(&name)
            || validate::server_keys().any(|key| key == name);
        if is_key || is_known {
            return None;
        }
        // The quotes and the punctuation around a value are what may need mending.
        let inner = match word.chars().next()? {
            quote @ ('"' | '\'') => match word[1..].strip_suffix(quote) {
                Some(inner) => inner,
                None => word[1..].trim_end_matches([',', '}', ']', ' ', '"', '\'']),
            },
            _ => word.trim_matches(|c: char| !c.is_alphanumeric() && c != OPEN && c != CLOSE),
        };
        let start = span.start + word.find(inner)?;
        (!inner.is_empty()).then(|| start..start + inner.len())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const WHOLE: &str = "{\n  gateway: { auth: { token: \"hunter2\", pin: 4242 } }, // or hunter2\n  \
        mcp: { servers: { a: { command: 'a', args: [\"--key\", \"hunter2\"], enabled: true } } },\n}\n";

    fn broken(text: &str) -> BrokenFile {
        BrokenFile::new(PathBuf::new(), text.to_owned())
    }

    #[test]
    fn the_error_is_placed_in_the_shown_text_and_mended_there() {
        let crlf = WHOLE.replace('\n', "\r\n");
        let file = broken(&crlf.replace("\", pin", "\" pin"));
        let line = file.shown.lines().nth(1).unwrap();
        assert_eq!(line, "  gateway: { auth: { token: \"‹1›\" pin: ‹2› } }, // ‹3›");
        let error = file.error_in(&file.shown).unwrap();
        assert_eq!((error.line, error.column), (2, 35));
        assert_eq!(file.mended(&file.shown.replace(" pin", ", pin")).unwrap(), crlf);
        assert!(file.error_in("// nothing").is_some());
    }

    proptest! {
        #![proptest_config(crate::document::tests::seeded())]

        #[test]
        fn no_slip_shows_a_secret_or_loses_a_byte(
            at in any::<prop::sample::Index>(),
            removed in 0..2_usize,
            typed in r#"(//|/\*|‹1›|[\n{}\[\],'"\\é])?"#,
        ) {
            let mut text = WHOLE.to_owned();
            let at = at.index(text.len());
            text.replace_range(at..at + removed, &typed);
            let file = broken(&text);
            prop_assert!(!file.shown.contains("hunter2") && !file.shown.contains("4242"), "{}", file.shown);
            prop_assert_eq!(file.pieces(&file.shown).map(|(_, real)| real).collect::<String>(), text);
        }
    }
}
