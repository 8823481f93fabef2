use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::document::MAX_DEPTH;
use crate::{ConfigError, Issue};

/// A place in the config, written like `mcp.servers["my.docs"].args[0]`.
///
/// A step is a key in an object and an index in a list, so `args.0` and `args[0]` are the same.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KeyPath(Vec<String>);

impl KeyPath {
    pub(crate) fn mcp() -> Self {
        Self::default().join("mcp")
    }

    pub(crate) fn server(name: &str) -> Self {
        Self::mcp().join("servers").join(name)
    }

    pub(crate) fn join(&self, step: &str) -> Self {
        let mut joined = self.clone();
        joined.0.push(step.to_owned());
        joined
    }

    /// Refuses a path outside the `mcp` section.
    #[doc(hidden)]
    pub fn require_mcp(&self) -> Result<(), Issue> {
        if self.0.first().is_some_and(|section| section == "mcp") {
            Ok(())
        } else {
            Err(Issue::new(
                self.clone(),
                "only paths under `mcp` are handled here; use `openclaw config` for the rest",
            ))
        }
    }

    /// The keys and indexes, outermost first.
    pub fn steps(&self) -> &[String] {
        &self.0
    }

    /// The value at this path in `root`.
    #[doc(hidden)]
    pub fn get<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(root, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    /// Sets the value at this path, creating the objects above it.
    pub(crate) fn set(&self, root: &mut Value, new: Value) -> Result<(), Issue> {
        let refuse = |message: &str| Issue::new(self.clone(), message);
        let mut value = root;
        for step in &self.0 {
            value = match value {
                Value::Object(members) => members.entry(step).or_insert(Value::Object(Map::new())),
                Value::Array(items) => {
                    let index = step.parse::<usize>().ok().filter(|index| *index <= items.len());
                    let index = index.ok_or_else(|| refuse("no such place in the list"))?;
                    if index == items.len() {
                        items.push(Value::Object(Map::new()));
                    }
                    &mut items[index]
                }
                _ => return Err(refuse("a value above it is neither an object nor a list")),
            };
        }
        *value = new;
        Ok(())
    }

    /// Removes the value at this path and returns it.
    pub(crate) fn remove(&self, root: &mut Value) -> Option<Value> {
        let (last, parents) = self.0.split_last()?;
        let parent = parents.iter().try_fold(root, |value, step| match value {
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            _ => value.get_mut(step),
        })?;
        match parent {
            Value::Object(members) => members.shift_remove(last),
            Value::Array(items) => {
                let index = last.parse::<usize>().ok().filter(|index| *index < items.len())?;
                Some(items.remove(index))
            }
            _ => None,
        }
    }
}

#[doc(hidden)]
impl FromStr for KeyPath {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        parse_steps(text.trim())
            .filter(|steps| (1..MAX_DEPTH).contains(&steps.len()))
            .map(Self)
            .ok_or_else(|| ConfigError::KeyPath(text.to_owned()))
    }
}

fn parse_steps(mut rest: &str) -> Option<Vec<String>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = match rest.strip_prefix('[') {
            Some(inner) if inner.starts_with('"') => {
                let mut strings = serde_json::Deserializer::from_str(inner).into_iter::<String>();
                let key = strings.next()?.ok()?;
                (key, inner[strings.byte_offset()..].strip_prefix(']')?)
            }
            Some(inner) => {
                let (step, after) = inner.split_once(']')?;
                (step.trim_matches('\'').to_owned(), after)
            }
            None => {
                let bare = if steps.is_empty() { rest } else { rest.strip_prefix('.')? };
                let (step, after) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
                (Some(step).filter(|step| !step.is_empty())?.to_owned(), after)
            }
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            if step.is_empty() || step.contains(['.', '[']) || step.trim() != step {
                write!(f, "[{}]", Value::from(step.as_str()))?;
            } else {
                write!(f, "{}{step}", if position == 0 { "" } else { "." })?;
            }
        }
        Ok(())
    }
}

impl Serialize for KeyPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_every_spelling() {
        for text in [r#"a["b.c"].d[0]"#, "a['b.c'].d.0", "[a][b.c][d][0]"] {
            assert_eq!(text.parse::<KeyPath>().unwrap().steps(), ["a", "b.c", "d", "0"], "{text}");
        }
        for text in ["", "a..b", "a.", "a[0", "a[0]b", r#"a["b"#] {
            assert!(text.parse::<KeyPath>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::document::tests::seeded())]
        #[test]
        fn a_printed_path_reads_back(steps in prop::collection::vec(r#"[a-c0-1.\[\]"' é]{0,4}"#, 1..5)) {
            let path = KeyPath(steps);
            prop_assert_eq!(path.to_string().parse::<KeyPath>().unwrap(), path);
        }
    }
}
