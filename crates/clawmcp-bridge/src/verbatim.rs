//! Keeps the Gateway from dropping or obeying parts of a message's text.
//!
//! It strips whatever looks like an HTML tag or a `[[directive]]` outside code, takes
//! `MEDIA:PATH` and `![](URL)` as orders to attach a file, and withholds what reads as its own
//! agent declining to answer.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

const JOINER: char = '\u{2060}';
const TAGS: &str = "an invisible U+2060 follows `<`, or the Gateway would drop the tag; put code in backticks to avoid it";
const DIRECTIVES: &str =
    "an invisible U+2060 splits `[[`, or the Gateway would take it for a directive";
const MEDIA: &str =
    "an invisible U+2060 splits `media:`, or the Gateway would take it for a file to attach";
const IMAGES: &str =
    "an invisible U+2060 splits `![`, or the Gateway would fetch the image; pass it as media";
const CITATIONS: &str =
    "an invisible U+2060 splits a citation marker, or the Gateway would drop it";
const SILENCE: &str =
    "an invisible U+2060 ends the text, or the Gateway would take it for silence and drop it";

/// Markdown that arrives as `text` reads, and each way in which what arrives differs from it.
pub(crate) fn protect(text: &str, channel: &str) -> (String, Vec<&'static str>) {
    let mut code = code_ranges(text).into_iter().peekable();
    let last_close = text.rfind('>').unwrap_or_default();
    let (mut protected, mut changes) = (String::with_capacity(text.len()), Vec::new());
    for (at, character) in text.char_indices() {
        while code.next_if(|range| range.end <= at).is_some() {}
        let is_prose = code.peek().is_none_or(|range| at < range.start);
        let (so_far, rest) = text.split_at(at + character.len_utf8());
        let change = match character {
            '<' if is_prose && at < last_close && opens_tag(rest) => {
                // Other channels may be handed the Markdown as it is, entity and all.
                if channel == "telegram" {
                    protected.push_str("&lt;");
                    continue;
                }
                Some(TAGS)
            }
            '[' if is_prose && rest.starts_with('[') => Some(DIRECTIVES),
            '!' if is_prose && rest.starts_with('[') => Some(IMAGES),
            '\u{e200}' if rest.starts_with("cite") => Some(CITATIONS),
            // Also in code, so that no file depends on two parsers agreeing about what is code.
            'a' | 'A' if rest.starts_with(':') && ends_with_media(so_far) => Some(MEDIA),
            _ => None,
        };
        protected.push(character);
        if let Some(change) = change {
            protected.push(JOINER);
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
    }
    if reads_as_silence(text) {
        protected.push(JOINER);
        changes.push(SILENCE);
    }
    (protected, changes)
}

fn reads_as_silence(text: &str) -> bool {
    // The Gateway does not count a backtick as punctuation.
    let is_padding = |character: char| !character.is_alphanumeric() && character != '`';
    let words = text.trim_matches(is_padding).to_lowercase();
    ["no_reply", "no channel reply", "replied in-thread"].iter().any(|end| words.ends_with(end))
        || words
            .strip_prefix("replied in #")
            .is_some_and(|name| !name.contains(char::is_whitespace))
}

fn code_ranges(text: &str) -> Vec<Range<usize>> {
    // Once protected, no `<` starts a block of HTML.
    Parser::new(&text.replace('<', "{"))
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))))
        .map(|(_, range)| range)
        .collect()
}

fn opens_tag(rest: &str) -> bool {
    rest.starts_with(|next: char| next.is_ascii_alphabetic() || next == '/')
        && !["http://", "https://", "mailto:"].iter().any(|link| rest.starts_with(link))
}

fn ends_with_media(text: &str) -> bool {
    text.as_bytes().last_chunk::<5>().is_some_and(|end| end.eq_ignore_ascii_case(b"media"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_what_the_gateway_would_drop_is_touched() {
        for (text, expected) in [
            ("Vec<String> </b>", "Vec&lt;String> &lt;/b>"),
            ("<div>\n`Vec<u8>`", "&lt;div>\n`Vec<u8>`"),
            ("a ` b<c>", "a ` b&lt;c>"),
        ] {
            assert_eq!(protect(text, "telegram"), (expected.to_owned(), vec![]));
        }
        for text in
            ["a < b > c<d", "<https://a.example> <@1>", "~~~\n<a> [[b]]\n~~~", "a\n\n    <b>"]
        {
            assert_eq!(protect(text, "slack"), (text.to_owned(), vec![]));
        }
    }

    #[test]
    fn images_citations_and_words_of_silence_stay_text() {
        for (text, expected, change) in [
            ("![a](https://a.example)", "!\u{2060}[a](https://a.example)", IMAGES),
            ("\u{e200}cite\u{e201}", "\u{e200}\u{2060}cite\u{e201}", CITATIONS),
            ("NO_REPLY", "NO_REPLY\u{2060}", SILENCE),
            ("Replied in #ops.", "Replied in #ops.\u{2060}", SILENCE),
        ] {
            assert_eq!(protect(text, "telegram"), (expected.to_owned(), vec![change]));
        }
        for text in ["`![a](b)`", "say `NO_REPLY`", "NO_REPLY is a token", "Replied in #ops today"]
        {
            assert_eq!(protect(text, "telegram"), (text.to_owned(), vec![]));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn nothing_is_lost_every_change_is_named_and_no_file_is_attached(text in r"(<|>|a|é|`|\[|\n| |:|/|!|NO_REPLY|MeDiA){0,24}") {
            let (protected, changes) = protect(&text, "slack");
            prop_assert_eq!(&protected.replace(JOINER, ""), &text);
            prop_assert_eq!(changes.is_empty(), protected == text);
            prop_assert!(!protected.to_lowercase().contains("media:"));
        }
    }
}
