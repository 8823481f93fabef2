//! Keeps secrets and control characters out of everything that is shown.

mod entries;
mod free_text;
mod lifting;
mod narrow;
mod revealed;
mod rules;
mod spellings;

pub(crate) use entries::{editable, restore};
pub use entries::{entry, literal_secrets, section};
pub use free_text::Redactor;
pub use lifting::{Lifted, LiftedSecret, lift};
pub use narrow::is_secret_argument;
pub(crate) use rules::is_key;

/// What stands for a secret in config values. Written back, it means "keep the stored value".
pub const SENTINEL: &str = "__OPENCLAW_REDACTED__";
/// What stands for a secret in text for people.
const MASK: &str = "***";

/// Whether the last word of `line` is a flag that takes a credential.
pub(crate) fn ends_in_secret_flag(line: &str) -> bool {
    let last = line.rsplit(|c| !rules::is_token_character(c)).find(|word| !word.is_empty());
    last.is_some_and(|word| word.starts_with('-') && rules::is_secret_name(word))
}

/// A URL with its user, password and credential parameters masked.
pub fn url(text: &str) -> String {
    rules::mask_url(text, &mut |_| MASK.to_owned())
}

/// A command line with its credentials masked.
pub(crate) fn arguments<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    rules::mask_arguments(words, &mut |_| MASK.to_owned())
}

/// Text that cannot move a terminal's cursor or reorder its line. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `word` as it must be typed in a POSIX shell, for commands that we suggest.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:@+".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests;
