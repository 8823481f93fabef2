//! Puts the secrets back where an edited section has markers for them.

use serde_json::Value;

use crate::redact::{self, SENTINEL};
use crate::{Issue, KeyPath};

/// Gives whatever is still as it was shown its stored value, and each marker in an edited text or
/// list the secret that it stood for.
pub(super) fn restore(edited: &mut Value, shown: &Value, stored: &Value) -> Result<(), Issue> {
    let mut mended = Vec::new();
    walk(&KeyPath::mcp(), edited, shown, stored, &mut mended)?;
    let shown_next = serde_json::json!({"mcp": redact::editable(edited)});
    match mended.into_iter().find(|(at, markers)| at.get(&shown_next).map(count) < Some(*markers)) {
        Some((at, _)) => {
            Err(Issue::new(at, "a secret would not stay hidden there; type its value"))
        }
        None => Ok(()),
    }
}

/// `mended` gets the places that were edited around their markers, and how many those are.
fn walk(
    at: &KeyPath,
    edited: &mut Value,
    shown: &Value,
    stored: &Value,
    mended: &mut Vec<(KeyPath, usize)>,
) -> Result<(), Issue> {
    if edited == shown {
        edited.clone_from(stored);
    } else if let Value::Object(members) = edited {
        for (key, member) in members {
            walk(&at.join(key), member, &shown[key], &stored[key], mended)?;
        }
    } else if count(edited) > 0 {
        mended.push((at.clone(), count(edited)));
        *edited = filled(edited, shown, stored).ok_or_else(|| {
            let advice = "give the real one, or save a new name before any other change";
            Issue::new(at.clone(), format!("{SENTINEL} matches no stored value; {advice}"))
        })?;
    }
    Ok(())
}

fn count(value: &Value) -> usize {
    value.to_string().matches(SENTINEL).count()
}

/// `None` unless it is plain which secret each marker stands for.
fn filled(edited: &Value, shown: &Value, stored: &Value) -> Option<Value> {
    let (new_words, old_words) = (words(edited)?, words(shown)?);
    let secrets = old_words.iter().zip(words(stored)?).map(|(shown, stored)| hidden(shown, stored));
    let secrets = secrets.collect::<Option<Vec<_>>>()?.concat();
    let (old, new) = (labels(&old_words), labels(&new_words));
    let is_in_order = old.len() == new.len()
        && old.iter().zip(&new).all(|(was, is)| was == is || !old.contains(is));
    let places =
        |labels: &[String], label: &String| labels.iter().filter(|it| *it == label).count();
    let mut chosen = new.iter().enumerate().map(|(index, label)| {
        let is_unique = places(&old, label) == 1 && places(&new, label) == 1;
        let by_label = || old.iter().position(|it| it == label).filter(|_| is_unique);
        secrets.get(if is_in_order { index } else { by_label()? }).copied()
    });
    let mut result = new_words.iter().map(|word| {
        let mut pieces = word.split(SENTINEL);
        let start = pieces.next()?.to_owned();
        pieces.try_fold(start, |text, piece| Some(text + chosen.next()?? + piece)).map(Value::from)
    });
    if edited.is_array() { result.collect() } else { result.next()? }
}

fn words(value: &Value) -> Option<Vec<&str>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(Value::as_str).collect()
}

/// What `stored` has in the places of the markers of `shown`.
fn hidden<'s>(shown: &str, stored: &'s str) -> Option<Vec<&'s str>> {
    let pieces: Vec<_> = shown.split(SENTINEL).collect();
    let [first, between @ .., last] = pieces.as_slice() else { return Some(Vec::new()) };
    let mut rest = stored.strip_prefix(first)?.strip_suffix(last)?;
    let mut secrets = Vec::new();
    for piece in between {
        let (secret, after) = rest.split_once(piece)?;
        secrets.push(secret);
        rest = after;
    }
    secrets.push(rest);
    Some(secrets)
}

/// The name before each marker, such as a flag or a URL's parameter.
fn labels(words: &[&str]) -> Vec<String> {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let line = words.join(" ");
    let label = |(at, _)| {
        let before: &str = &line[..at];
        let name = before.rsplit(|c| !is_in_name(c)).find(|name| !name.is_empty());
        name.unwrap_or_default().to_owned()
    };
    line.match_indices(SENTINEL).map(label).collect()
}
