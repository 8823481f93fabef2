//! Cuts text into JSON5's tokens without judging them: validity is the parser's business.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Open,
    Close,
    Comma,
    Colon,
    Comment,
    /// A string, number, keyword or bare key.
    Atom,
}

#[derive(Debug)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Range<usize>,
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = Token> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = text[end..].trim_start_matches(is_space);
        let start = text.len() - rest.len();
        let (kind, length) = match rest.chars().next()? {
            '{' | '[' => (Kind::Open, 1),
            '}' | ']' => (Kind::Close, 1),
            ',' => (Kind::Comma, 1),
            ':' => (Kind::Colon, 1),
            '"' | '\'' => (Kind::Atom, string_length(rest.as_bytes())),
            '/' if rest.starts_with("//") => {
                (Kind::Comment, rest.find(is_newline).unwrap_or(rest.len()))
            }
            '/' if rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(inside) => (Kind::Comment, inside + 4),
                None => (Kind::Atom, rest.len()),
            },
            _ => (
                Kind::Atom,
                rest.find(|c| is_space(c) || "{}[],:\"'/".contains(c)).unwrap_or(rest.len()).max(1),
            ),
        };
        end = start + length;
        Some(Token { kind, span: start..end })
    })
}

fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    (at + 1).min(bytes.len())
}

/// JSON5's white space is Unicode's, with the byte-order mark and without "next line".
pub(super) fn is_space(c: char) -> bool {
    (c.is_whitespace() && c != '\u{85}') || c == '\u{feff}'
}

pub(super) fn is_newline(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

pub(crate) fn is_blank(text: &str) -> bool {
    tokens(text).all(|token| token.kind == Kind::Comment)
}

/// Where each string, bare word and comment lies.
pub(crate) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    tokens(text).filter(|token| matches!(token.kind, Kind::Atom | Kind::Comment)).map(|it| it.span)
}

pub(super) fn has_comment(text: &str) -> bool {
    tokens(text).any(|token| token.kind == Kind::Comment)
}

pub(super) fn first_deeper_than(text: &str, limit: usize) -> Option<usize> {
    let mut depth = 0_usize;
    tokens(text).find_map(|token| {
        match token.kind {
            Kind::Open => depth += 1,
            Kind::Close => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth > limit).then_some(token.span.start)
    })
}
