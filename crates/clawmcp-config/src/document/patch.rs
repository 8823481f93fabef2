//! Turns the difference between two values into the smallest splices of a text.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value};

use super::outline::{self, Member, Node};
use super::tokens::{has_comment, is_newline, tokens};

const BLANKS: [char; 2] = [' ', '\t'];

/// `old` is what `text` reads as.
pub(super) fn apply(text: &str, old: &Value, new: &Value) -> String {
    let root = outline::read(text);
    let indent = root.members.first().and_then(|member| own_line_indent(text, member.start));
    let mut patch = Patch {
        text,
        newline: newline_of(text),
        indent: indent.filter(|indent| !indent.is_empty()).unwrap_or("  "),
        splices: Vec::new(),
    };
    patch.value(&root, old, new, true);
    patch.finish()
}

pub(super) fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

struct Patch<'t> {
    text: &'t str,
    newline: &'static str,
    /// One level of the file's indentation.
    indent: &'t str,
    splices: Vec<(Range<usize>, String)>,
}

impl Patch<'_> {
    /// `spread` says whether new values here are written over several lines.
    fn value(&mut self, node: &Node, old: &Value, new: &Value, spread: bool) {
        match (old, new) {
            _ if old == new => {}
            (Value::Object(old), Value::Object(new)) => self.object(node, old, new, spread),
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for ((item, old), new) in node.members.iter().zip(old).zip(new) {
                    self.value(&item.value, old, new, spread);
                }
            }
            (Value::Array(old), Value::Array(new)) => self.list(node, old, new, spread),
            _ => self.replace(node, new, spread),
        }
    }

    fn replace(&mut self, node: &Node, new: &Value, spread: bool) {
        let margin = spread.then(|| line_indent(self.text, node.span.start));
        self.splices.push((node.span.clone(), self.render(new, margin)));
    }

    fn object(
        &mut self,
        node: &Node,
        old: &Map<String, Value>,
        new: &Map<String, Value>,
        spread: bool,
    ) {
        let source = &self.text[node.span.clone()];
        if (old.is_empty() || new.is_empty()) && !has_comment(source) {
            return self.replace(node, &Value::Object(new.clone()), spread);
        }
        let spread = source.contains(is_newline);
        // Of duplicate keys, readers keep the last.
        let in_force: HashMap<&str, usize> =
            node.members.iter().map(|member| (member.key.as_str(), member.start)).collect();
        let mut last_kept = None;
        for member in &node.members {
            let (Some(old), Some(new)) = (old.get(&member.key), new.get(&member.key)) else {
                self.remove(member, last_kept.is_none());
                continue;
            };
            last_kept = Some(member);
            if in_force[member.key.as_str()] == member.start {
                self.value(&member.value, old, new, spread);
            }
        }

        let added = new.iter().filter(|(key, _)| !old.contains_key(*key));
        let added: Vec<_> =
            added.map(|(key, value)| (format!("{}: ", Value::from(key.as_str())), value)).collect();
        self.close(node, last_kept, &added, spread);
    }

    /// Items that are in both lists stay where they are, and so does every comment.
    fn list(&mut self, node: &Node, old: &[Value], new: &[Value], spread: bool) {
        let source = &self.text[node.span.clone()];
        if (old.is_empty() || new.is_empty()) && !has_comment(source) {
            return self.replace(node, &new.into(), spread);
        }
        let spread = source.contains(is_newline);
        let (last_in_old, last_in_new) = (last_places(old), last_places(new));
        let (mut next, mut last_kept, mut gap_start) = (0, None, node.span.start + 1);
        for (index, (member, item)) in node.members.iter().zip(old).enumerate() {
            let is_wanted = last_in_new.get(item).is_some_and(|place| *place >= next);
            while is_wanted && new[next] != *item {
                self.insert(gap_start..member.start, &new[next]);
                next += 1;
            }
            let comes_later = |item| last_in_old.get(item).is_some_and(|place| *place > index);
            match new.get(next).filter(|successor| is_wanted || !comes_later(*successor)) {
                Some(successor) => {
                    self.value(&member.value, item, successor, spread);
                    (next, last_kept) = (next + 1, Some(member));
                }
                None => self.remove(member, last_kept.is_none()),
            }
            gap_start = member.comma.map_or(member.value.span.end, |comma| comma + 1);
        }
        let added: Vec<_> = new[next..].iter().map(|item| (String::new(), item)).collect();
        self.close(node, last_kept, &added, spread);
    }

    /// Puts an item into the gap before another, without parting either neighbour from its comment.
    fn insert(&mut self, gap: Range<usize>, item: &Value) {
        let between = &self.text[gap.clone()];
        let mut ends = std::iter::once(0).chain(tokens(between).map(|comment| comment.span.end));
        let line_end =
            ends.find(|end| between[*end..].trim_start_matches(BLANKS).starts_with(is_newline));
        let (at, text) = match line_end.zip(own_line_indent(self.text, gap.end)) {
            Some((end, margin)) => {
                let item = self.render(item, Some(margin));
                (gap.start + end, format!("{}{margin}{item},", self.newline))
            }
            None => (gap.end - between.trim_start_matches(BLANKS).len(), format!("{item}, ")),
        };
        self.splices.push((at..at, text));
    }

    /// Mends the last comma, and adds values at the end, each after its label.
    fn close(
        &mut self,
        node: &Node,
        last_kept: Option<&Member>,
        added: &[(String, &Value)],
        spread: bool,
    ) {
        let trailing_comma = node.members.last().is_some_and(|member| member.comma.is_some());
        match last_kept.map(|member| (member.comma, member.value.span.end)) {
            Some((None, end)) if !added.is_empty() => self.splices.push((end..end, ",".to_owned())),
            Some((Some(comma), _)) if added.is_empty() && !trailing_comma => {
                self.delete(comma..comma + 1)
            }
            _ => {}
        }
        if !added.is_empty() {
            self.append(node, added, spread, trailing_comma);
        }
    }

    fn append(
        &mut self,
        node: &Node,
        added: &[(String, &Value)],
        spread: bool,
        trailing_comma: bool,
    ) {
        let sibling_margin =
            node.members.last().and_then(|member| own_line_indent(self.text, member.start));
        let margin = match sibling_margin {
            Some(margin) => margin.to_owned(),
            None => format!("{}{}", line_indent(self.text, node.span.start), self.indent),
        };
        let gap = if spread { format!("{}{margin}", self.newline) } else { " ".to_owned() };
        let members: Vec<String> = added
            .iter()
            .map(|(label, value)| {
                format!("{gap}{label}{}", self.render(value, spread.then_some(&margin)))
            })
            .collect();
        let text = members.join(",") + if trailing_comma { "," } else { "" };
        self.splices.push((node.content_end..node.content_end, text));
    }

    /// Removes a member, its comma and the space it stood in. Comments around it stay.
    fn remove(&mut self, member: &Member, is_first: bool) {
        let mut end = member.value.span.end;
        match member.comma {
            Some(comma) if has_comment(&self.text[end..comma]) => self.delete(comma..comma + 1),
            Some(comma) => end = comma + 1,
            None => {}
        }
        let before = self.text[..member.start].trim_end_matches(BLANKS);
        let after = self.text[end..].trim_start_matches(BLANKS);
        let line_above =
            before.strip_suffix('\n').map(|above| above.strip_suffix('\r').unwrap_or(above));
        let ends_line = after.starts_with(is_newline);
        let range = match line_above {
            Some(above) if ends_line => above.len()..end,
            None if ends_line || !is_first => before.len()..end,
            _ if member.comma.is_some() => member.start..self.text.len() - after.len(),
            _ => member.start..end,
        };
        self.delete(range);
    }

    fn delete(&mut self, range: Range<usize>) {
        self.splices.push((range, String::new()));
    }

    /// JSON for `value`: over several lines that start with `margin`, or else on one.
    fn render(&self, value: &Value, margin: Option<&str>) -> String {
        let Some(margin) = margin else { return value.to_string() };
        let formatter = PrettyFormatter::with_indent(self.indent.as_bytes());
        let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
        value.serialize(&mut serializer).expect("a JSON value serializes into memory");
        String::from_utf8_lossy(&serializer.into_inner())
            .replace('\n', &format!("{}{margin}", self.newline))
    }

    fn finish(mut self) -> String {
        self.splices.sort_by_key(|(range, _)| range.start);
        let mut result = String::new();
        let mut done = 0;
        for (range, replacement) in &self.splices {
            // Two neighbouring removals may both claim the space between them.
            result.push_str(&self.text[done..range.start.max(done)]);
            result.push_str(replacement);
            done = done.max(range.end);
        }
        result + &self.text[done..]
    }
}

fn last_places(items: &[Value]) -> HashMap<&Value, usize> {
    items.iter().zip(0..).collect()
}

/// The indentation of the line that holds `offset`.
pub(super) fn line_indent(text: &str, offset: usize) -> &str {
    let line = text[..offset].rsplit(is_newline).next().unwrap_or_default();
    &line[..line.len() - line.trim_start_matches(BLANKS).len()]
}

/// The indentation before `offset`, if nothing else precedes it on its line.
fn own_line_indent(text: &str, offset: usize) -> Option<&str> {
    let before = text[..offset].trim_end_matches(BLANKS);
    before.ends_with(is_newline).then(|| &text[before.len()..offset])
}
