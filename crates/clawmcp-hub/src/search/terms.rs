//! Cuts text into the terms by which a tool is found.

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// Anything longer is data, which nobody searches for.
const MAX_WORD_BYTES: usize = 128;

/// Lower-case stems, in order. `readFile` gives `read`, `file` and `readfil`, so that `GitHub` is
/// also found as `github`.
pub(super) fn terms(text: &str) -> Vec<String> {
    // Japanese text has wide Latin letters and narrow kana.
    let characters: Vec<char> = text.nfkc().collect();
    let mut terms = Vec::new();
    for run in characters.chunk_by(|a, b| Script::of(*a) == Script::of(*b)) {
        match Script::of(run[0]) {
            Script::Spaced => add_word(&String::from_iter(run), &mut terms),
            Script::Unspaced => add_pairs(run, &mut terms),
            Script::Separator => {}
        }
    }
    terms
}

#[derive(PartialEq)]
enum Script {
    Spaced,
    /// Chinese, Japanese, Thai, and Korean, whose particles join the word.
    Unspaced,
    Separator,
}

impl Script {
    fn of(character: char) -> Self {
        match character {
            '\u{e01}'..='\u{e4e}' => Self::Unspaced,
            _ if !character.is_alphanumeric() => Self::Separator,
            '\u{3005}'..='\u{30ff}' | '\u{ac00}'..='\u{d7a3}' => Self::Unspaced,
            _ if is_ideograph(character) => Self::Unspaced,
            _ => Self::Spaced,
        }
    }
}

fn is_ideograph(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

fn add_word(word: &str, terms: &mut Vec<String>) {
    if word.len() > MAX_WORD_BYTES {
        return;
    }
    let stemmer = Stemmer::create(Algorithm::English);
    let parts = word.to_snake_case();
    terms.extend(parts.split('_').map(|part| stemmer.stem(part).into_owned()));
    if parts.contains('_') {
        terms.push(stemmer.stem(&word.to_lowercase()).into_owned());
    }
}

/// Without a dictionary, every two neighbours stand for a word. An ideograph can be one alone.
fn add_pairs(run: &[char], terms: &mut Vec<String>) {
    terms.extend(run.windows(2).map(String::from_iter));
    terms.extend(run.iter().filter(|it| run.len() == 1 || is_ideograph(**it)).map(char::to_string));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_split_folded_and_stemmed() {
        for (text, expected) in [
            ("git__list-Branches.v2", "git list branch v2"),
            ("getHTTPHeaders", "get http header gethttphead"),
            ("Searching, searches", "search search"),
            ("查天气", "查天 天气 查 天 气"),
            ("ＰＤＦをﾒｰﾙ", "pdf をメ メー ール"),
            ("?! \u{0}", ""),
            (&"x".repeat(200), ""),
        ] {
            assert_eq!(terms(text).join(" "), expected);
        }
    }
}
