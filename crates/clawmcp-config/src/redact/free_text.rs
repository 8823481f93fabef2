use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::{MASK, SENTINEL, entries, rules};

/// Shorter values would mask ordinary words.
const SHORTEST_SECRET: usize = 4;
const REMEMBERED_TOKENS: usize = 4;

/// Masks secrets in free text, such as a server's stderr: those it was told of, and anything that
/// has the shape of one.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Each secret with what replaces it, longest first so that none is left half shown.
    secrets: Vec<(String, String)>,
    /// The latest access tokens, which all clones share.
    tokens: Arc<Mutex<VecDeque<String>>>,
}

impl Redactor {
    /// Masks `secret` from now on.
    pub fn add(&mut self, secret: &str) {
        self.insert(secret, MASK);
        // `Bearer TOKEN` may be echoed without its scheme, and a URL's password decoded.
        if let Some((_, credential)) = secret.trim().rsplit_once(' ') {
            self.insert(credential, MASK);
        }
        if let Some((decoded, _)) =
            url::form_urlencoded::parse(secret.as_bytes()).next().filter(|_| secret.contains('%'))
        {
            self.insert(&decoded, MASK);
        }
    }

    /// Masks an access token that is about to be sent, here and in every clone.
    pub fn add_token(&self, token: &str) {
        let mut tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        if token.len() >= SHORTEST_SECRET && !tokens.iter().any(|known| known == token) {
            tokens.truncate(REMEMBERED_TOKENS - 1);
            tokens.push_front(token.to_owned());
        }
    }

    /// Any variable may hold a secret, so its value is shown as the reference that it came from.
    pub(crate) fn add_variable(&mut self, name: &str, value: &str) {
        if rules::is_secret_name(name) || value.len() >= 2 * SHORTEST_SECRET {
            self.insert(value, &format!("${{{name}}}"));
        }
    }

    pub(crate) fn add_entry(&mut self, expanded: &Value) {
        entries::mask_entry(&mut expanded.clone(), &mut |secret| {
            self.add(secret);
            String::new()
        });
    }

    fn insert(&mut self, secret: &str, shown: &str) {
        // Output is often handled a line at a time, so each line of a key counts by itself.
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            let place = self.secrets.partition_point(|(known, _)| known.len() >= line.len());
            self.secrets.insert(place, (line.to_owned(), shown.to_owned()));
        }
    }

    /// Whether `text` holds a credential of the entry, or a token.
    pub fn finds_secret_in(&self, text: &str) -> bool {
        let tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let credentials =
            self.secrets.iter().filter(|(_, shown)| shown == MASK).map(|(secret, _)| secret);
        // Short ones, such as a URL's user name, turn up in any text.
        credentials
            .chain(&*tokens)
            .any(|secret| secret.len() >= 2 * SHORTEST_SECRET && text.contains(secret))
    }

    /// `text` without secrets.
    pub fn apply(&self, text: &str) -> String {
        let known = self
            .secrets
            .iter()
            .fold(text.to_owned(), |text, (secret, shown)| text.replace(secret, shown));
        let tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let known = tokens.iter().fold(known, |text, token| text.replace(token, MASK));
        let mut after_scheme = false;
        let mask_word = |word: &str| {
            let (word, end) = word.split_at(word.trim_end_matches(is_separator).len());
            let follows_scheme =
                std::mem::replace(&mut after_scheme, word == "Bearer" || word == "Basic");
            let is_credential = follows_scheme
                && word.len() >= 8
                && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
                && !word.contains("${");
            let masked = match word.split_once('=') {
                _ if is_credential || rules::is_known_token(word) => MASK.to_owned(),
                _ if word.contains("://") => super::url(word),
                Some((name, value))
                    if !value.is_empty()
                        && (rules::is_secret_name(name) || rules::is_known_token(value)) =>
                {
                    format!("{name}={}", rules::mask_literal(value, &mut |_| MASK.to_owned()))
                }
                _ => word.to_owned(),
            };
            masked + end
        };
        known.split_inclusive(is_separator).map(mask_word).collect()
    }

    /// One line of a config's comment, with the sentinel in place of all from its first secret on.
    pub(crate) fn comment_line(&self, line: &str) -> String {
        let masked = self.apply(line);
        let mut pairs = line.char_indices().zip(masked.chars());
        let known =
            (masked != line).then(|| pairs.find(|((_, a), b)| a != b).map_or(0, |((at, _), _)| at));
        let mut end = 0;
        let suspected = line.split_inclusive(|c| !rules::is_token_character(c)).find_map(|piece| {
            let (start, word) = (end, piece.trim_end_matches(|c| !rules::is_token_character(c)));
            end += piece.len();
            let after = line[start + word.len()..].trim_start_matches(['"', '\'', ' ']);
            let names_one = word.starts_with('-') || after.starts_with([':', '=']);
            if names_one && rules::is_secret_name(word) && !after.is_empty() {
                Some(line.len() - after.trim_start_matches([':', '=', ',', ' ']).len())
            } else {
                (rules::looks_generated(word) || rules::is_known_token(word)).then_some(start)
            }
        });
        match known.into_iter().chain(suspected).min() {
            Some(at) => format!("{}{SENTINEL}", &line[..at]),
            None => line.to_owned(),
        }
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "\"'`,()<>".contains(c)
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}
