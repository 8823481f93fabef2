//! One top-level value as a text of its own, and the comments in a text.

use std::ops::Range;

use super::outline::{self, Node};
use super::patch::{line_indent, newline_of};
use super::tokens::{Kind, tokens};

/// The value of a top-level key of a valid text.
pub(crate) struct Excerpt<'t> {
    text: &'t str,
    value: Node,
    /// The indentation that all its lines after the first share.
    margin: &'t str,
}

impl<'t> Excerpt<'t> {
    pub(crate) fn find(text: &'t str, key: &str) -> Option<Self> {
        let member = outline::read(text).members.into_iter().rfind(|member| member.key == key)?;
        let margin = line_indent(text, member.start);
        let mut later_lines = text[member.value.span.clone()].lines().skip(1);
        let is_shared = later_lines.all(|line| line.is_empty() || line.starts_with(margin));
        Some(Self { text, value: member.value, margin: if is_shared { margin } else { "" } })
    }

    /// Without the margin, and with `\n` between lines.
    pub(crate) fn text(&self) -> String {
        let lines = self.text[self.value.span.clone()].lines();
        lines
            .map(|line| line.strip_prefix(self.margin).unwrap_or(line))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Whether it holds a value that a later one of the same key hides from readers.
    pub(crate) fn has_duplicate_keys(&self) -> bool {
        self.value.repeated_key().is_some()
    }

    /// The whole text with the valid `new` in the value's place.
    pub(crate) fn replaced(&self, new: &str) -> String {
        let new = new.trim_matches(super::tokens::is_space);
        let newline = newline_of(self.text);
        let mut result = self.text[..self.value.span.start].to_owned();
        for (index, line) in new.lines().enumerate() {
            if index > 0 {
                result.extend([newline, if line.is_empty() { "" } else { self.margin }]);
            }
            result.push_str(line);
        }
        // A `//` comment would swallow what follows the value on its line.
        if comments(new).last().is_some_and(|comment| comment.end == new.len()) {
            result.push_str(newline);
        }
        result + &self.text[self.value.span.end..]
    }
}

/// Where each comment lies, with its delimiters.
pub(crate) fn comments(text: &str) -> impl Iterator<Item = Range<usize>> {
    tokens(text).filter(|token| token.kind == Kind::Comment).map(|token| token.span)
}
