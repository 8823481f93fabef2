//! JSON5 text: reading it, and changing it so that every byte outside the change survives.

mod excerpt;
mod outline;
mod patch;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;

use serde_json::Value;

pub(crate) use self::excerpt::{Excerpt, comments};
pub(crate) use self::tokens::{is_blank, words};

/// How deep objects and lists may nest.
pub(crate) const MAX_DEPTH: usize = 100;

/// Where and why a text is not JSON5. It quotes nothing of the text, which may hold secrets.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {reason}")]
#[non_exhaustive]
pub struct SyntaxError {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
    /// What is wrong there.
    pub reason: String,
}

impl SyntaxError {
    pub(crate) fn at(text: &str, offset: usize, reason: String) -> Self {
        let (line, column) = line_and_column(text, offset);
        Self { line, column, reason }
    }
}

/// Parses JSON5, which includes JSON and JSON with comments. A blank text is an empty object.
pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    // The parser recurses, so depth is checked before it runs.
    if let Some(offset) = tokens::first_deeper_than(text, MAX_DEPTH) {
        return Err(SyntaxError::at(
            text,
            offset,
            format!("nested more than {MAX_DEPTH} levels deep"),
        ));
    }
    if tokens::is_blank(text) {
        return Ok(Value::Object(serde_json::Map::new()));
    }
    json5::from_str(text).map_err(|error| {
        let reason =
            error.code().map_or_else(|| "invalid value".to_owned(), |code| code.to_string());
        match error.position() {
            Some(at) => SyntaxError { line: at.line + 1, column: at.column + 1, reason },
            None => SyntaxError::at(text, text.len(), reason),
        }
    })
}

/// Changes `text` as little as possible so that it reads as `new`. Strict JSON stays strict.
pub fn rewrite(text: &str, new: &Value) -> Result<String, SyntaxError> {
    let old = parse(text)?;
    let rewritten = if tokens::is_blank(text) {
        let newline = patch::newline_of(text);
        let gap =
            if text.ends_with('\n') || text.chars().all(tokens::is_space) { "" } else { newline };
        patch::apply(&format!("{text}{gap}{{}}{newline}"), &old, new)
    } else {
        patch::apply(text, &old, new)
    };
    // The last defence of a user's file: never hand out a text that reads as something else.
    if parse(&rewritten)? == *new {
        Ok(rewritten)
    } else {
        Err(SyntaxError::at(
            text,
            0,
            "cannot be edited in place; make this change by hand".to_owned(),
        ))
    }
}

/// Refuses a valid text in which a later key hides an earlier one from readers.
pub(crate) fn refuse_repeated_keys(text: &str) -> Result<(), SyntaxError> {
    let Some((first, second)) = outline::read(text).repeated_key() else { return Ok(()) };
    let (line, _) = line_and_column(text, first);
    let reason = format!("this key is on line {line} too, and only one of the two would count");
    Err(SyntaxError::at(text, second, reason))
}

/// Finds values in one valid text.
pub(crate) struct Locator<'t> {
    text: &'t str,
    /// Members are sorted by key. Of duplicates, the one in force is still the last.
    root: outline::Node,
}

impl<'t> Locator<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        fn sort(node: &mut outline::Node) {
            node.members.sort_by(|a, b| a.key.cmp(&b.key));
            node.members.iter_mut().for_each(|member| sort(&mut member.value));
        }
        let mut root = outline::read(text);
        sort(&mut root);
        Self { text, root }
    }

    /// The line and column of the key at each path, or of the nearest key above it.
    pub(crate) fn positions<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p [String]>,
    ) -> Vec<(usize, usize)> {
        let offset = |steps| {
            self.members_along(steps).last().map_or(self.root.span.start, |member| member.start)
        };
        let mut offsets: Vec<(usize, usize)> = paths.into_iter().map(offset).zip(0..).collect();
        // In the text's order, each is counted on from the one before.
        offsets.sort_unstable();
        let mut positions = vec![(1, 1); offsets.len()];
        let (mut done, mut line, mut column) = (0, 1, 1);
        for (offset, index) in offsets {
            let step = json5::Position::from_offset(offset - done, &self.text[done..]);
            column = step.column + if step.line == 0 { column } else { 1 };
            (done, line) = (offset, line + step.line);
            positions[index] = (line, column);
        }
        positions
    }

    /// Whether the value at `steps` holds a comment.
    pub(crate) fn has_comment(&self, steps: &[String]) -> bool {
        let member = self.members_along(steps).last();
        member.is_some_and(|member| tokens::has_comment(&self.text[member.value.span.clone()]))
    }

    fn members_along(&self, steps: &[String]) -> impl Iterator<Item = &outline::Member> {
        steps.iter().scan(&self.root, |node, step| {
            let end = node.members.partition_point(|member| member.key <= *step);
            let member = node.members[..end].last().filter(|member| member.key == *step)?;
            *node = &member.value;
            Some(member)
        })
    }
}

fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let position = json5::Position::from_offset(offset, text);
    (position.line + 1, position.column + 1)
}
