use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::{ConfigError, Issue, KeyPath, Paths, StoredSecrets, dotenv, files, platform};

const MAX_DOTENV_BYTES: u64 = 1024 * 1024;
/// How much the variables may add to all entries together.
const MAX_EXPANSION: usize = 16 * 1024 * 1024;

/// The variables that locate the config and fill in its `${VAR}` references.
#[derive(Clone, Default)]
pub struct Environment {
    vars: BTreeMap<String, String>,
    /// The directory whose `.env` is read besides the state directory's.
    pub(crate) project_dir: Option<PathBuf>,
    /// It is another process's, so relative paths start from `project_dir` and not from here.
    is_foreign: bool,
    /// Only servers' entries are filled in from it.
    store: Option<Arc<StoredSecrets>>,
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
            is_foreign: false,
            store: None,
        }
    }

    /// These variables, for a process that works in `directory`.
    #[doc(hidden)]
    #[must_use]
    pub fn working_in(self, directory: PathBuf) -> Self {
        Self { project_dir: Some(directory), is_foreign: true, ..self }
    }

    /// With these variables besides.
    #[doc(hidden)]
    #[must_use]
    pub fn with_vars(&self, vars: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut more = self.clone();
        more.vars.extend(vars);
        more
    }

    /// What a path means to the process whose environment this is.
    #[doc(hidden)]
    pub fn locate(&self, path: impl AsRef<Path>) -> PathBuf {
        match &self.project_dir {
            Some(directory) if self.is_foreign => directory.join(path).components().collect(),
            _ => path.as_ref().to_owned(),
        }
    }

    /// Every variable, **secrets included**.
    #[doc(hidden)]
    pub fn expose_vars(&self) -> &BTreeMap<String, String> {
        &self.vars
    }

    /// The value of one variable.
    pub fn var(&self, name: &str) -> Option<&str> {
        let other_case = || {
            let mut vars = platform::VARIABLES_IGNORE_CASE.then_some(&self.vars)?.iter();
            vars.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
        };
        self.vars.get(name).or_else(other_case).map(String::as_str)
    }

    /// The value of a variable that is really set.
    pub(crate) fn stated(&self, name: &str) -> Option<&str> {
        // OpenClaw hands `clawmcp connect` an unset variable as the reference to it.
        self.var(name).filter(|value| !value.is_empty() && *value != format!("${{{name}}}"))
    }

    /// The stored secrets, if there are any.
    #[doc(hidden)]
    pub fn store(&self) -> Option<&StoredSecrets> {
        self.store.as_deref()
    }

    /// Whether `${name}` in an entry stands for a stored secret.
    #[doc(hidden)]
    pub fn is_stored(&self, name: &str) -> bool {
        self.store().is_some_and(|store| store.answers(name))
    }

    /// With these values in place of the store.
    pub(crate) fn unsealed(&self, values: Vec<(String, String)>) -> Self {
        let mut unsealed = Self { store: None, ..self.clone() };
        unsealed.vars.extend(values);
        unsealed
    }

    /// Adds what is not set yet from the store, `./.env`, then the state directory's, then
    /// the config's `env`.
    pub(crate) fn layered(&self, paths: &Paths, config: &Value) -> Result<Self, ConfigError> {
        let mut layered = Self { store: StoredSecrets::read(paths, self)?, ..self.clone() };
        let mut add = |pairs: Vec<(String, String)>| {
            // Within one source the last line wins.
            for (name, value) in pairs.into_iter().rev() {
                if layered.var(&name).is_none() {
                    layered.vars.insert(name, value);
                }
            }
        };
        // This one may be anything, such as a Python environment or a pipe that nobody writes to.
        if let Some(directory) = self.project_dir.as_ref().filter(|it| it.join(".env").is_file()) {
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

    /// Fills in the references in every string of `value`, which is at `path`, as OpenClaw does.
    pub(crate) fn expand(&self, path: KeyPath, value: &Value) -> Result<Value, Issue> {
        let unsealed = self.store.is_some().then(|| self.unsealed(Vec::new()));
        unsealed.as_ref().unwrap_or(self).expand_within(
            &mut ExpansionBudget::default(),
            path,
            value,
            &mut |_, _| (),
        )
    }

    /// [`Self::expand`], where several values share one limit. `seen` hears of each reference, set
    /// or not, unless its fallback is used. That of a stored secret stays, and counts as not set.
    pub(crate) fn expand_within(
        &self,
        budget: &mut ExpansionBudget,
        path: KeyPath,
        value: &Value,
        seen: &mut impl FnMut(&str, Option<&str>),
    ) -> Result<Value, Issue> {
        // Measured first, so that nothing is built for a value that is refused.
        budget.0 = budget.0.checked_sub(self.growth(value)).ok_or_else(|| {
            let message = format!(
                "variables would add more than the limit of {} MiB to the config; refer to large \
                 ones less often",
                MAX_EXPANSION >> 20
            );
            Issue::new(path, message)
        })?;
        Ok(self.fill(value, seen))
    }

    fn growth(&self, value: &Value) -> usize {
        match value {
            Value::String(text) => references(text)
                .filter(|reference| !reference.is_escaped)
                .filter_map(|reference| self.var(reference.name))
                .map(str::len)
                .fold(0, usize::saturating_add),
            Value::Array(items) => {
                items.iter().map(|item| self.growth(item)).fold(0, usize::saturating_add)
            }
            Value::Object(members) => {
                members.values().map(|member| self.growth(member)).fold(0, usize::saturating_add)
            }
            _ => 0,
        }
    }

    fn fill(&self, value: &Value, seen: &mut impl FnMut(&str, Option<&str>)) -> Value {
        match value {
            Value::String(text) => Value::String(self.expand_text(text, seen)),
            Value::Array(items) => items.iter().map(|item| self.fill(item, seen)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (key.clone(), self.fill(member, seen))).collect()
            }
            other => other.clone(),
        }
    }

    fn expand_text(&self, text: &str, seen: &mut impl FnMut(&str, Option<&str>)) -> String {
        let (mut expanded, mut done) = (String::new(), 0);
        for Reference { span, name, fallback, is_escaped } in references(text) {
            let is_stored = self.is_stored(name);
            let value = self.var(name).filter(|value| !value.is_empty() && !is_stored);
            let filling = match fallback {
                _ if is_escaped => &text[span.start + 1..span.end],
                Some(fallback) if !is_stored && self.stated(name).is_none() => fallback,
                _ => {
                    seen(name, value);
                    value.unwrap_or(&text[span.clone()])
                }
            };
            expanded.extend([&text[done..span.start], filling]);
            done = span.end;
        }
        expanded + &text[done..]
    }
}

/// Shows names only: the values are often secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.vars.keys()).finish()
    }
}

/// The bytes that variables may still add.
pub(crate) struct ExpansionBudget(usize);

impl Default for ExpansionBudget {
    fn default() -> Self {
        Self(MAX_EXPANSION)
    }
}

fn read_dotenv(directory: &Path) -> Result<Vec<(String, String)>, ConfigError> {
    let path = directory.join(".env");
    match files::if_present(files::read_bytes(&path, MAX_DOTENV_BYTES).and_then(dotenv::decode)) {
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

/// Splits text at each `${NAME}`. `$${NAME}` is the literal `${NAME}`. A reference with a fallback
/// is left as it is written.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for reference in references(text).filter(|reference| reference.fallback.is_none()) {
        pieces.push(Piece::Literal(&text[done..reference.span.start]));
        if reference.is_escaped {
            done = reference.span.start + 1;
        } else {
            pieces.push(Piece::Reference(reference.name));
            done = reference.span.end;
        }
    }
    pieces.push(Piece::Literal(&text[done..]));
    pieces
}

/// The variables that `text` refers to, with or without a fallback.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    references(text).filter(|reference| !reference.is_escaped).map(|reference| reference.name)
}

/// Whether `${name}` is a reference.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

/// Whether `text` has a `${NAME:-fallback}`.
pub fn has_fallback(text: &str) -> bool {
    references(text).any(|reference| reference.fallback.is_some() && !reference.is_escaped)
}

/// How to write `text` in the config so that nothing in it is a reference.
pub fn escape_references(text: &str) -> String {
    let (mut escaped, mut done) = (String::new(), 0);
    for Reference { span, .. } in references(text) {
        escaped.extend([&text[done..span.start], "$"]);
        done = span.start;
    }
    escaped + &text[done..]
}

/// `${NAME}` or `${NAME:-fallback}`.
struct Reference<'t> {
    /// With the `$` that escapes it, if one does.
    span: Range<usize>,
    name: &'t str,
    fallback: Option<&'t str>,
    is_escaped: bool,
}

fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    text.match_indices("${").filter_map(|(start, _)| {
        let after = &text[start + 2..];
        let end = after.find(['}', '{', '$']).filter(|end| after[*end..].starts_with('}'))?;
        let inside = &after[..end];
        let (name, fallback) =
            inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
        let is_escaped = text[..start].ends_with('$');
        let span = start - usize::from(is_escaped)..start + end + 3;
        is_variable_name(name).then_some(Reference { span, name, fallback, is_escaped })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_live_reference_has_a_fallback() {
        for (text, expected) in
            [("${A} ${B:-}", true), ("${A}:-x", false), ("$${A:-x}", false), ("${a:-x}", false)]
        {
            assert_eq!(has_fallback(text), expected, "{text}");
        }
    }

    #[test]
    fn expands_only_upper_case_references() {
        let environment = Environment::from_vars([
            ("A", "1"),
            ("a", "2"),
            ("B", "${A}"),
            ("EMPTY", ""),
            ("PASSED", "${PASSED}"),
        ]);
        for (text, expected) in [
            ("x${A}y${A}", "x1y1"),
            ("$${A}", "${A}"),
            ("${B}", "${A}"),
            ("${a} $A ${A-x} ${} ${1A} ${", "${a} $A ${A-x} ${} ${1A} ${"),
            ("${A:-x} ${UNSET:-http://y:-} ${EMPTY:-z}${UNSET:-}", "1 http://y:- z"),
            (
                "$${A:-x} ${UNSET:-$x} ${UNSET:-{x} ${a:-x}",
                "${A:-x} ${UNSET:-$x} ${UNSET:-{x} ${a:-x}",
            ),
            ("${UNSET:-${A}} ${PASSED:-x}", "${UNSET:-1} x"),
            ("${UNSET}${EMPTY}", "${UNSET}${EMPTY}"),
        ] {
            assert_eq!(environment.expand_text(text, &mut |_, _| ()), expected);
            assert_eq!(environment.expand_text(&escape_references(text), &mut |_, _| ()), text);
        }
    }
}
