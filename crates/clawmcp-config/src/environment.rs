use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{ConfigError, Paths, dotenv, files, platform};

const MAX_DOTENV_BYTES: u64 = 1024 * 1024;

/// The variables that locate the config and fill in its `${VAR}` references.
#[derive(Clone, Default)]
pub struct Environment {
    vars: BTreeMap<String, String>,
    /// The directory whose `.env` is read besides the state directory's.
    pub(crate) project_dir: Option<PathBuf>,
}

impl Environment {
    /// This process's variables and working directory.
    pub fn from_process() -> Self {
        let vars = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self { project_dir: std::env::current_dir().ok(), ..Self::from_vars(vars) }
    }

    /// Exactly these variables.
    pub fn from_vars(
        vars: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self {
            vars: vars.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            project_dir: None,
        }
    }

    /// The value of one variable.
    pub fn var(&self, name: &str) -> Option<&str> {
        let other_case = || {
            let mut vars = platform::VARIABLES_IGNORE_CASE.then_some(&self.vars)?.iter();
            vars.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
        };
        self.vars.get(name).or_else(other_case).map(String::as_str)
    }

    /// Adds what is not set yet from `./.env`, then the state directory's, then the config's `env`.
    pub(crate) fn layered(&self, paths: &Paths, config: &Value) -> Result<Self, ConfigError> {
        let mut layered = self.clone();
        let mut add = |pairs: Vec<(String, String)>| {
            // Within one source the last line wins.
            for (name, value) in pairs.into_iter().rev() {
                layered.vars.entry(name).or_insert(value);
            }
        };
        if let Some(directory) = &self.project_dir {
            // This one may be anything, such as a Python environment, and is not ours to judge.
            let mut pairs = read_dotenv(directory).unwrap_or_default();
            pairs.retain(|(name, _)| dotenv::project_may_set(name));
            add(pairs);
        }
        add(read_dotenv(paths.state_dir())?);
        for vars in [&config["env"]["vars"], &config["env"]] {
            let pairs = vars.as_object().into_iter().flatten();
            add(pairs
                .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
                .collect());
        }
        Ok(layered)
    }

    /// Expands every string in `value`. `seen` hears of each reference, set or not.
    pub(crate) fn expand(&self, value: &Value, seen: &mut impl FnMut(&str, Option<&str>)) -> Value {
        match value {
            Value::String(text) => Value::String(self.expand_text(text, seen)),
            Value::Array(items) => items.iter().map(|item| self.expand(item, seen)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (key.clone(), self.expand(member, seen)))
                .collect(),
            other => other.clone(),
        }
    }

    fn expand_text(&self, text: &str, seen: &mut impl FnMut(&str, Option<&str>)) -> String {
        let mut expanded = String::new();
        for piece in pieces(text) {
            match piece {
                Piece::Literal(literal) => expanded.push_str(literal),
                Piece::Reference(name) => {
                    let value = self.var(name).filter(|value| !value.is_empty());
                    seen(name, value);
                    match value {
                        Some(value) => expanded.push_str(value),
                        None => expanded.extend(["${", name, "}"]),
                    }
                }
            }
        }
        expanded
    }
}

/// Shows names only: the values are often secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.vars.keys()).finish()
    }
}

fn read_dotenv(directory: &Path) -> Result<Vec<(String, String)>, ConfigError> {
    let path = directory.join(".env");
    match files::if_present(files::read_text(&path, MAX_DOTENV_BYTES)) {
        Ok(text) => Ok(dotenv::parse(&text.unwrap_or_default())),
        Err(source) => Err(ConfigError::Read { path, source }),
    }
}

/// Part of a string in the config.
#[derive(Debug, PartialEq)]
pub enum Piece<'t> {
    /// Text that stands for itself.
    Literal(&'t str),
    /// The name in a `${NAME}`.
    Reference(&'t str),
}

/// Splits text at each `${NAME}`. `$${NAME}` is the literal `${NAME}`.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (start, _) in text.match_indices("${") {
        let after = &text[start + 2..];
        let length =
            after.bytes().take_while(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_')).count();
        let (name, tail) = after.split_at(length);
        if !tail.starts_with('}') || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            continue;
        }
        if let Some(before) = text[done..start].strip_suffix('$') {
            pieces.push(Piece::Literal(before));
            done = start;
        } else {
            pieces.extend([Piece::Literal(&text[done..start]), Piece::Reference(name)]);
            done = start + length + 3;
        }
    }
    pieces.push(Piece::Literal(&text[done..]));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_only_upper_case_references() {
        let environment =
            Environment::from_vars([("A", "1"), ("a", "2"), ("B", "${A}"), ("EMPTY", "")]);
        for (text, expected) in [
            ("x${A}y${A}", "x1y1"),
            ("$${A}", "${A}"),
            ("${B}", "${A}"),
            ("${a} $A ${A:-x} ${} ${1A} ${", "${a} $A ${A:-x} ${} ${1A} ${"),
            ("${UNSET}${EMPTY}", "${UNSET}${EMPTY}"),
        ] {
            assert_eq!(environment.expand_text(text, &mut |_, _| ()), expected);
        }
    }
}
