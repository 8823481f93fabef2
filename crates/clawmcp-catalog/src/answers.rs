//! The user's values for a recipe's inputs.

use clawmcp_config::{Paths, closest, escape_references, variables_in};
use indexmap::IndexMap;

use crate::manifest::{Format, prose};
use crate::recipe::looks_secret;
use crate::{Error, Input, Recipe};

const MAX_VALUE_BYTES: usize = 16 * 1024;
const MAX_VALUES: usize = 64;

/// Checked values, by their input's key.
#[derive(Default)]
pub struct Answers(pub(crate) IndexMap<String, Vec<Answer>>);

clawmcp_config::opaque_debug!(Answers);

pub(crate) enum Answer {
    /// As the config spells it, so a `${NAME}` is a reference.
    Written(String),
    /// For the store of secrets.
    Secret(secrecy::SecretString),
}

impl Recipe {
    /// The input of this key. Case does not matter where it leaves no doubt.
    pub fn input(&self, key: &str) -> Result<&Input, Error> {
        let mut alike = self.inputs.iter().filter(|input| input.key.eq_ignore_ascii_case(key));
        let only = alike.next().filter(|_| alike.next().is_none());
        self.inputs.iter().find(|input| input.key == key).or(only).ok_or_else(|| {
            let keys = || self.inputs.iter().map(|input| input.key.as_str());
            let known = match closest(key, keys()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if self.inputs.is_empty() => "it takes none".to_owned(),
                None => format!("it takes {}", keys().collect::<Vec<_>>().join(", ")),
            };
            // What stands in a key's place may be a secret.
            Error::Invalid(format!("{} has no input of that name; {known}", self.label))
        })
    }
}

impl Answers {
    /// Adds a value. An empty one counts as none. No error quotes it.
    pub fn give(&mut self, input: &Input, value: &str, paths: &Paths) -> Result<(), Error> {
        let value = value.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if value.is_empty() {
            return Ok(());
        }
        let given = self.0.get(&input.key).map_or(0, Vec::len);
        let answer = match given {
            1.. if !input.is_repeated => Err("takes only one value".to_owned()),
            MAX_VALUES.. => Err(format!("takes at most {MAX_VALUES} values")),
            _ => accept(input, value, paths),
        };
        let answer =
            answer.map_err(|problem| Error::Invalid(format!("`{}` {problem}", input.key)))?;
        self.0.entry(input.key.clone()).or_default().push(answer);
        Ok(())
    }

    /// Whether this input has a value.
    pub fn has(&self, input: &Input) -> bool {
        self.0.contains_key(&input.key)
    }

    /// The files and directories that the user has named, as the config spells them.
    pub fn paths(&self, recipe: &Recipe) -> Vec<String> {
        let inputs = recipe.inputs.iter().filter(|input| input.format == Format::Filepath);
        let answers = inputs.filter_map(|input| self.0.get(&input.key)).flatten();
        let written = |answer: &Answer| match answer {
            Answer::Written(path) => Some(path.clone()),
            Answer::Secret(_) => None,
        };
        answers.filter_map(written).collect()
    }
}

fn accept(input: &Input, value: &str, paths: &Paths) -> Result<Answer, String> {
    if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
        return Err(format!("takes text of at most {} KiB, with no NUL", MAX_VALUE_BYTES / 1024));
    }
    // Whoever picks or copies the publisher's text has not chosen to send a variable.
    let mut suggested = input.choices.iter().chain(&input.default).chain([&input.placeholder]);
    let is_suggested = suggested.any(|text| text.trim() == value);
    let refers = !is_suggested && variables_in(value).next().is_some();
    // A password may happen to have `${A}` in it.
    if refers && !(input.is_secret && looks_secret("token", value)) {
        return Ok(Answer::Written(value.to_owned()));
    }
    let value = normalized(input, value, paths)?;
    let is_switch = ["true", "false"].contains(&value.as_str());
    Ok(if !is_switch && (input.is_secret || looks_secret("value", &value)) {
        Answer::Secret(value.into())
    } else {
        Answer::Written(escape_references(&value))
    })
}

fn normalized(input: &Input, value: &str, paths: &Paths) -> Result<String, String> {
    if !input.choices.is_empty() {
        let choice = input.choices.iter().find(|choice| choice.trim() == value).cloned();
        return choice.ok_or_else(|| format!("takes one of {}", prose(&input.choices.join(", "))));
    }
    match (input.format, value.to_lowercase().as_str()) {
        (Format::Boolean, "true" | "yes" | "y" | "on" | "1") => Ok("true".to_owned()),
        (Format::Boolean, "false" | "no" | "n" | "off" | "0") => Ok("false".to_owned()),
        (Format::Boolean, _) => Err("takes true or false".to_owned()),
        (Format::Number, _) if !value.parse().is_ok_and(f64::is_finite) => {
            Err("takes a number".to_owned())
        }
        // Clients start a server from any directory, and nothing expands `~` there.
        (Format::Filepath, _) => std::path::absolute(paths.expand_home(value))
            .ok()
            .and_then(|path| path.into_os_string().into_string().ok())
            .ok_or_else(|| "takes an absolute path".to_owned()),
        _ => Ok(value.to_owned()),
    }
}
