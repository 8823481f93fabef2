use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{MASK, SENTINEL, entries, revealed, rules, spellings};
use crate::common::lock;

/// Shorter values would mask ordinary words.
const SHORTEST_SECRET: usize = 4;
/// Enough that a connection's cookies do not push out its access token.
const REMEMBERED_TOKENS: usize = 64;

/// Masks secrets in free text, such as a server's stderr: those it was told of, and anything that
/// has the shape of one.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that none is left half shown.
    secrets: BTreeMap<(Reverse<usize>, String), Known>,
    /// The latest access tokens and cookies, which all clones share.
    tokens: Arc<Mutex<VecDeque<String>>>,
    /// The names of stored secrets, whose values are known once they have been read.
    stored: Vec<String>,
}

#[derive(Clone)]
struct Known {
    shown: String,
    /// False for a variable that is hidden only in case.
    is_credential: bool,
}

impl Redactor {
    /// Masks `secret` from now on.
    pub fn add(&mut self, secret: &str) {
        self.insert(secret, MASK, true);
        // `Bearer TOKEN` may be echoed without its scheme, and a URL's password decoded.
        if let Some((_, credential)) = secret.trim().rsplit_once(' ') {
            self.insert(credential, MASK, true);
        }
        if let Some((decoded, _)) =
            url::form_urlencoded::parse(secret.as_bytes()).next().filter(|_| secret.contains('%'))
        {
            self.insert(&decoded, MASK, true);
        }
    }

    /// Masks an access token that is about to be sent, here and in every clone.
    pub fn add_token(&self, token: &str) {
        let mut tokens = lock(&self.tokens);
        if token.len() >= SHORTEST_SECRET && !tokens.iter().any(|known| known == token) {
            tokens.truncate(REMEMBERED_TOKENS - 1);
            tokens.push_front(token.to_owned());
        }
    }

    /// Any variable may hold a secret, so its value is shown as the reference that it came from.
    pub(crate) fn add_variable(&mut self, name: &str, value: &str) {
        if rules::is_secret_name(name) || value.len() >= 2 * SHORTEST_SECRET {
            let is_credential =
                !rules::is_path(value) && (rules::is_secret_name(name) || rules::is_key(value));
            self.insert(value, &format!("${{{name}}}"), is_credential);
        }
    }

    pub(crate) fn add_stored(&mut self, name: &str) {
        self.stored.push(name.to_owned());
    }

    /// Tells every redactor that has the stored secret `name` of its value.
    pub(crate) fn reveal(name: &str, value: &str) {
        // It may be a connection string, whose password a server repeats by itself.
        let mut parts = Self::default();
        parts.add(value);
        rules::mask_named("", value, &mut |part| {
            parts.add(part);
            String::new()
        });
        revealed::remember(name, parts.secrets.keys().map(|(_, part)| part.as_str()));
    }

    pub(crate) fn add_entry(&mut self, expanded: &Value) {
        let mut credentials = String::new();
        entries::mask_entry(&mut expanded.clone(), &mut |secret| {
            self.add(secret);
            credentials.extend([secret, "\n"]);
            String::new()
        });
        // A variable may be only a part of a credential.
        for ((_, value), known) in self.secrets.iter_mut().filter(|(_, it)| !it.is_credential) {
            known.is_credential = !rules::is_path(value) && credentials.contains(value);
        }
    }

    fn insert(&mut self, secret: &str, shown: &str, is_credential: bool) {
        // Output is often handled a line at a time, so each line of a key counts by itself.
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            let place = self.secrets.entry((Reverse(line.len()), line.to_owned()));
            let known = place.or_insert_with(|| Known { shown: shown.to_owned(), is_credential });
            known.is_credential |= is_credential;
        }
    }

    /// Whether `text` holds a credential of the entry or of its variables, or a token.
    pub fn finds_secret_in(&self, text: &str) -> bool {
        let tokens = lock(&self.tokens);
        let credentials = self.secrets.iter().filter(|(_, known)| known.is_credential);
        let stored = revealed::parts(&self.stored);
        credentials
            .map(|((_, secret), _)| secret)
            .chain(&*tokens)
            .chain(stored.iter().map(|(_, part)| part))
            // Short ones, such as a URL's user name, turn up in any text.
            .filter(|secret| secret.len() >= 2 * SHORTEST_SECRET)
            .any(|secret| text.contains(secret) || spellings::find(text, 0, secret).is_some())
    }

    /// `text` without the secrets that it has been told of.
    pub fn apply_known(&self, text: &str) -> String {
        let stored = revealed::parts(&self.stored);
        let text = stored.iter().fold(text.to_owned(), |text, (name, part)| {
            replace(&text, part, &format!("${{{name}}}"))
        });
        let known = self
            .secrets
            .iter()
            .fold(text, |text, ((_, secret), known)| replace(&text, secret, &known.shown));
        let tokens = lock(&self.tokens);
        tokens.iter().fold(known, |text, token| replace(&text, token, MASK))
    }

    /// `text` without secrets.
    pub fn apply(&self, text: &str) -> String {
        let known = self.apply_known(text);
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
                Some(_) => rules::mask_pairs(word, &mut |_| MASK.to_owned(), |it, _| it.to_owned()),
                None => word.to_owned(),
            };
            masked + end
        };
        mask_fields(&known.split_inclusive(is_separator).map(mask_word).collect::<String>())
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

/// `text` with `shown` for `secret`, however that is spelt.
fn replace(text: &str, secret: &str, shown: &str) -> String {
    let text = text.replace(secret, shown);
    if !text.contains(['\\', '%', '+']) {
        return text;
    }
    let (mut replaced, mut done) = (String::new(), 0);
    while let Some(found) = spellings::find(&text, done, secret) {
        replaced.extend([&text[done..found.start], shown]);
        done = found.end;
    }
    replaced + &text[done..]
}

/// Masks the value in `"access_token": "…"`, as JSON, Python and Node print it.
fn mask_fields(text: &str) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(':') {
        let Some(before) = text.get(done..at) else { continue };
        let before = before.trim_end_matches(['"', '\'', '\\', ' ']);
        let name = &before[before.trim_end_matches(rules::is_token_character).len()..];
        let after = text[at + 1..].trim_start_matches(' ');
        let Some(value) = after.trim_start_matches('\\').strip_prefix(['"', '\'']) else {
            continue;
        };
        // A plain `key` is most often a map's.
        if name == "key" || !rules::is_secret_name(name) {
            continue;
        }
        let length = match &after[..after.len() - value.len()] {
            "\"" => rules::quoted_length(value, '"'),
            "'" => rules::quoted_length(value, '\''),
            escaped_quote => value.find(escaped_quote).unwrap_or(value.len()),
        };
        let start = text.len() - value.len();
        let value = rules::mask_literal(&value[..length], &mut |_| MASK.to_owned());
        masked.extend([&text[done..start], &value]);
        done = start + length;
    }
    masked + &text[done..]
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "\"'`,()<>".contains(c)
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}
