//! What counts as a secret. Each `mask_…` function hands the secrets that it finds to `mask` and
//! puts the answer in their place, so one rule serves showing, collecting and auditing.

use crate::environment::{Piece, pieces};

pub(super) type Mask<'m> = dyn FnMut(&str) -> String + 'm;

const SECRET_WORDS: [&str; 20] = [
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "cred",
    "credential",
    "credentials",
    "creds",
    "dsn",
    "jwt",
    "key",
    "pass",
    "passphrase",
    "pat",
    "pin",
    "pwd",
    "session",
    "sig",
    "signature",
    "webhook",
];
/// These count even when they are joined to the word before, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 7] =
    ["token", "secret", "password", "passwd", "apikey", "accesskey", "privatekey"];
const TOKEN_PREFIXES: [&str; 22] = [
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "AIza",
    "ya29.",
    "hf_",
    "npm_",
    "ntn_",
    "pplx-",
    "eyJ",
];

/// Whether a variable, header, flag or parameter of this name holds a credential.
pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    // The last word starts after a separator, or at a capital that follows a small letter.
    let bytes = name.as_bytes();
    let starts_word = |at: &usize| {
        !bytes[at - 1].is_ascii_alphanumeric()
            || (bytes[at - 1].is_ascii_lowercase() && bytes[*at].is_ascii_uppercase())
    };
    let start = (1..bytes.len()).rev().find(starts_word).unwrap_or(0);
    let word = name.get(start..).unwrap_or_default().to_ascii_lowercase();
    SECRET_WORDS.contains(&word.as_str())
        || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

pub(super) fn is_known_token(word: &str) -> bool {
    word.len() >= 16
        && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.chars().all(is_token_character)
        && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}

pub(super) fn is_token_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// A long run of letters and digits, as generated keys are.
pub(super) fn looks_generated(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= 24
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// Whether `text` holds only `${VAR}` references, perhaps after a scheme such as `Bearer`.
pub(super) fn is_reference(text: &str) -> bool {
    // An empty fallback holds nothing.
    let text = text.replace(":-}", "}");
    let pieces = pieces(&text);
    let is_glue = |literal: &str| {
        ["", ":", "bearer", "basic", "token"]
            .contains(&literal.trim().to_ascii_lowercase().as_str())
    };
    pieces.len() > 1
        && pieces.iter().all(|piece| !matches!(piece, Piece::Literal(literal) if !is_glue(literal)))
}

pub(super) fn mask_literal(text: &str, mask: &mut Mask) -> String {
    if text.trim().is_empty() || is_reference(text) { text.to_owned() } else { mask(text) }
}

/// The value of a variable or header.
pub(super) fn mask_named(name: &str, value: &str, mask: &mut Mask) -> String {
    if is_secret_name(name) || (looks_generated(value) && !value.contains(['/', '\\'])) {
        mask_literal(value, mask)
    } else {
        mask_value(value, mask)
    }
}

/// A value that only its own shape can give away.
fn mask_value(text: &str, mask: &mut Mask) -> String {
    let scheme = text.split_once(' ').map(|(scheme, _)| scheme.to_ascii_lowercase());
    if is_known_token(text) || matches!(scheme.as_deref(), Some("bearer" | "basic")) {
        return mask_literal(text, mask);
    }
    if let Ok(mut json @ serde_json::Value::Object(_)) = serde_json::from_str(text) {
        return if mask_json("", &mut json, mask) { json.to_string() } else { text.to_owned() };
    }
    mask_pairs(text, mask, mask_shapes)
}

/// Masks the `Password=…` of a connection string and the like. `other` gets the text around them.
pub(super) fn mask_pairs(
    text: &str,
    mask: &mut Mask,
    other: fn(&str, &mut Mask) -> String,
) -> String {
    let (url, has_semicolons) = (text.find("://"), text.contains(';'));
    let (mut masked, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices('=') {
        let Some(before) = text.get(done..at).map(str::trim_end) else { continue };
        let (lead, name) = before.split_at(before.trim_end_matches(is_token_character).len());
        // A URL has rules of its own for its password and parameters.
        let is_in_url =
            url.is_some_and(|url| (done..at).contains(&url)) && !lead.ends_with([';', ',', ' ']);
        if is_in_url || !is_secret_name(name) {
            continue;
        }
        let value = text[at + 1..].trim_start_matches(' ');
        let (value, length) = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => (&value[1..], quoted_length(&value[1..], quote)),
            Some('{') => (&value[1..], quoted_length(&value[1..], '}')),
            _ if has_semicolons => (value, value.find(';').unwrap_or(value.len())),
            _ => (value, value.find(char::is_whitespace).unwrap_or(value.len())),
        };
        let start = text.len() - value.len();
        masked.extend([other(&text[done..start], mask), mask_literal(&value[..length], mask)]);
        done = start + length;
    }
    masked + &other(&text[done..], mask)
}

/// How far it is to the closing `quote`. One that is doubled or follows a backslash is none.
pub(super) fn quoted_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        if c == '\\' {
            characters.next();
        } else if c == quote && characters.next_if(|(_, next)| *next == quote).is_none() {
            return at;
        }
    }
    text.len()
}

/// Masks each word that has the shape of a key, and the credentials in a URL.
fn mask_shapes(text: &str, mask: &mut Mask) -> String {
    let is_separator = |c: char| c.is_whitespace() || "\"'`,;:=&|()[]{}<>".contains(c);
    let (words, url) = text.split_at(text.find("://").unwrap_or(text.len()));
    let mut masked = String::new();
    for piece in words.split_inclusive(is_separator) {
        let (word, end) = piece.split_at(piece.trim_end_matches(is_separator).len());
        // An image's digest and a variable's name are public.
        if is_key(word) && !masked.ends_with("@sha256:") && !masked.ends_with("${") {
            masked.extend([&mask(word), end]);
        } else {
            masked.push_str(piece);
        }
    }
    masked + &mask_url(url, mask)
}

pub(crate) fn is_key(word: &str) -> bool {
    // Nothing random is made of so few characters.
    let is_varied = || word.chars().collect::<std::collections::BTreeSet<_>>().len() > 4;
    is_known_token(word) || (looks_generated(word) && !is_path(word) && is_varied())
}

/// Package stores and caches name their directories by hashes.
pub(super) fn is_path(text: &str) -> bool {
    ["/", "\\", "~/", "./", "../", ".\\"].iter().any(|start| text.starts_with(start))
        || matches!(text.get(1..3), Some(":\\" | ":/"))
}

/// Masks strings by their keys, at any depth. True if it changed any.
pub(super) fn mask_json(key: &str, value: &mut serde_json::Value, mask: &mut Mask) -> bool {
    match value {
        serde_json::Value::String(text) => {
            let masked = mask_named(key, text, mask);
            std::mem::replace(text, masked) != *text
        }
        serde_json::Value::Number(number) if is_secret_name(key) => {
            *value = mask(&number.to_string()).into();
            true
        }
        serde_json::Value::Array(items) => {
            items.iter_mut().fold(false, |changed, item| mask_json(key, item, mask) | changed)
        }
        serde_json::Value::Object(members) => members
            .iter_mut()
            .fold(false, |changed, (key, member)| mask_json(key, member, mask) | changed),
        _ => false,
    }
}

/// Works on the text, so that references and the user's own spelling survive.
pub(super) fn mask_url(text: &str, mask: &mut Mask) -> String {
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + 3));
    let (authority, rest) = rest.split_at(authority_length(rest));
    let (path, parameters) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let mut masked = scheme.to_owned();
    match authority.rsplit_once('@') {
        Some((userinfo, host)) => {
            let parts: Vec<String> =
                userinfo.splitn(2, ':').map(|part| mask_literal(part, mask)).collect();
            masked.extend([&parts.join(":"), "@", host]);
        }
        None => masked.push_str(authority),
    }
    // Several hosted servers put the key in the path.
    let segments = path.split('/').map(|segment| {
        if is_known_token(segment) || looks_generated(segment) {
            mask(segment)
        } else {
            segment.to_owned()
        }
    });
    masked.push_str(&segments.collect::<Vec<_>>().join("/"));
    for parameter in parameters.split_inclusive(['?', '&', '#']) {
        let (pair, separator) =
            parameter.split_at(parameter.trim_end_matches(['?', '&', '#']).len());
        match pair.split_once('=') {
            Some((name, value)) if name.eq_ignore_ascii_case("code") => {
                masked.extend([name, "=", &mask_literal(value, mask)])
            }
            Some((name, value)) => masked.extend([name, "=", &mask_named(name, value, mask)]),
            None => masked.push_str(pair),
        }
        masked.push_str(separator);
    }
    masked
}

/// A password may be typed with a bare `/`, `?` or `#`. It then shows as a port that is no number.
fn authority_length(text: &str) -> usize {
    let end_from =
        |start: usize| text[start..].find(['/', '?', '#']).map_or(text.len(), |at| start + at);
    let authority = &text[..end_from(0)];
    let has_odd_port = !authority.contains(['@', '['])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err() && !is_reference(port));
    end_from(text.find('@').filter(|_| has_odd_port).unwrap_or(0))
}

pub(super) fn mask_arguments<'a>(
    words: impl IntoIterator<Item = &'a str>,
    mask: &mut Mask,
) -> Vec<String> {
    let mut after_secret_flag = false;
    let mask_next = |word: &str| {
        let is_secret_flag = word.starts_with('-')
            && !word.contains(['=', ' '])
            && !word.starts_with("--no-")
            && is_secret_name(word);
        if std::mem::replace(&mut after_secret_flag, is_secret_flag) && !word.starts_with("--") {
            mask_literal(word, mask)
        } else {
            mask_argument(word, mask)
        }
    };
    words.into_iter().map(mask_next).collect()
}

/// One argument: `--flag=value`, `NAME=value`, `Header: value`, a shell script or a plain value.
fn mask_argument(word: &str, mask: &mut Mask) -> String {
    let mut masked = String::new();
    let mut rest = word;
    // Peels `--header=Authorization: …` one name at a time.
    while let Some(at) = rest.find(|c| !is_token_character(c)).filter(|at| {
        *at > 0 && rest[*at..].starts_with(['=', ':']) && !rest[*at..].starts_with("://")
    }) {
        let (name, value) = (&rest[..at], rest[at + 1..].trim_start());
        masked.push_str(&rest[..rest.len() - value.len()]);
        if is_secret_name(name) {
            return masked + &mask_literal(value, mask);
        }
        rest = value;
    }
    let value = mask_value(rest, mask);
    if value.contains(' ') {
        return masked + &mask_arguments(value.split(' '), mask).join(" ");
    }
    masked + &value
}
