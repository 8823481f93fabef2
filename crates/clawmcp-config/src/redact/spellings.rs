//! Finds a secret in text that has JSON-escaped or percent-encoded it.
//!
//! Encoders differ in which characters they leave alone, so each character may be in any form.

use std::ops::Range;

/// What escapes a quote in JSON that is nested three deep.
const MOST_BACKSLASHES: usize = 7;

/// Where `text` first holds `secret` at or after `from`.
pub(super) fn find(text: &str, from: usize, secret: &str) -> Option<Range<usize>> {
    let first = secret.chars().next()?;
    text[from..].match_indices([first, '\\', '%']).find_map(|(at, _)| {
        let rest = secret.chars().try_fold(&text[from + at..], after)?;
        Some(from + at..text.len() - rest.len()).filter(|found| found.len() >= secret.len())
    })
}

/// What follows `c` at the start of `text`.
fn after(text: &str, c: char) -> Option<&str> {
    let percent = c
        .encode_utf8(&mut [0; 4])
        .bytes()
        .try_fold(text, |text, byte| after_hex(text.strip_prefix('%')?, 2, byte.into()));
    let unicode = || {
        c.encode_utf16(&mut [0; 2]).iter().try_fold(text, |text, unit| {
            after_hex(unescaped(text.strip_prefix('\\')?).strip_prefix('u')?, 4, *unit)
        })
    };
    percent.or_else(unicode).or_else(|| match c {
        // The next character takes the backslashes before it, however many they have become.
        '\\' => text.starts_with('\\').then_some(text),
        ' ' => text.strip_prefix([' ', '+']),
        '\t' => unescaped(text).strip_prefix(['\t', 't']),
        _ => unescaped(text).strip_prefix(c),
    })
}

fn unescaped(text: &str) -> &str {
    &text[text.bytes().take(MOST_BACKSLASHES).take_while(|byte| *byte == b'\\').count()..]
}

fn after_hex(text: &str, digits: usize, number: u16) -> Option<&str> {
    let (hex, rest) = text.split_at_checked(digits)?;
    (u16::from_str_radix(hex, 16) == Ok(number)).then_some(rest)
}
