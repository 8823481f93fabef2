//! What the user is asked for, and the texts that the answers go into.

use clawmcp_config::redact::{self, SENTINEL};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::{Argument, Setting};
use crate::manifest::{Field, Format, is_plain, prose};

const MAX_TEXT_BYTES: usize = 4096;
const MAX_INPUTS: usize = 512;

/// Something that the user must or may give.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// The `KEY` of `--input KEY=VALUE`.
    pub key: String,
    /// The publisher's words.
    pub description: String,
    /// Whether the entry needs a value, which may be the default.
    pub is_required: bool,
    /// Whether its value goes to the store of secrets.
    pub is_secret: bool,
    /// Whether it takes several values.
    pub is_repeated: bool,
    /// Used if it is required. Otherwise the server is left to apply it.
    pub default: Option<String>,
    /// An example.
    pub placeholder: String,
    /// The values that it takes, unless this is empty.
    pub choices: Vec<String>,
    /// What a value must be.
    pub format: Format,
}

impl Input {
    /// Whether nothing can be saved until the user gives it.
    pub fn must_be_given(&self) -> bool {
        self.is_required && self.default.is_none()
    }

    /// Its key and its description.
    pub fn summary(&self) -> String {
        let secret = if self.is_secret { " (secret)" } else { "" };
        let colon = if self.description.is_empty() { "" } else { ": " };
        format!("{}{secret}{colon}{}", self.key, self.description)
    }
}

/// A publisher's text with inputs in it.
#[derive(Debug, Clone)]
pub(crate) struct Template(pub(super) Vec<Part>);

#[derive(Debug, Clone)]
pub(super) enum Part {
    Text(String),
    Input(String),
}

impl Template {
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Input(key) => Some(key.as_str()),
            Part::Text(_) => None,
        })
    }

    pub(super) fn only_input(&self) -> Option<&str> {
        self.keys().next().filter(|_| self.0.len() == 1)
    }
}

/// Gathers the inputs of one recipe, while it turns fields into templates.
#[derive(Default)]
pub(super) struct Inputs(IndexMap<String, Input>);

impl Inputs {
    pub(super) fn into_list(self) -> Vec<Input> {
        self.0.into_values().collect()
    }

    pub(super) fn setting(&mut self, field: &Field) -> Result<Setting, String> {
        Ok(Setting { name: field.name.clone(), value: self.value_of(field, &field.name)? })
    }

    /// One of the server's own arguments. `None` if it comes to nothing.
    pub(super) fn argument(&mut self, field: &Field) -> Result<Option<Argument>, String> {
        let flag = field.is_named.then(|| checked(&field.name).map(str::to_owned)).transpose()?;
        let is_boolean = field.is_named && field.format == Some(Format::Boolean);
        let value = match field.value.as_deref() {
            Some("") if !field.is_named => return Ok(None),
            Some("false") if is_boolean => return Ok(None),
            Some("true") if is_boolean => None,
            Some("") => None,
            _ => Some(self.argument_value(field)?),
        };
        // Switches are often declared with nothing but a name.
        let is_vague =
            field.format.is_none() && field.default.is_none() && field.choices.is_empty();
        let is_switch = field.is_named && field.value.is_none() && (is_boolean || is_vague);
        Ok(Some(Argument { flag, value, is_switch }))
    }

    /// Arguments of one name, such as two `-v`, are separate inputs.
    pub(super) fn argument_value(&mut self, field: &Field) -> Result<Template, String> {
        let labels = if field.is_named {
            [&field.name, &field.value_hint]
        } else {
            [&field.value_hint, &field.name]
        };
        let label = labels.into_iter().find(|it| !it.is_empty()).map_or("argument", String::as_str);
        let (mut key, mut count) = (key_of(label)?, 1);
        while field.value.is_none() && self.0.contains_key(&key) {
            count += 1;
            key = format!("{}-{count}", key_of(label)?);
        }
        self.value_of(field, &key)
    }

    fn value_of(&mut self, field: &Field, key: &str) -> Result<Template, String> {
        match &field.value {
            Some(value) => self.template(value, field),
            None => Ok(Template(vec![self.declare(key, field)?])),
        }
    }

    /// Splits `text` at each `{variable}` that `owner` declares. Other braces stay.
    pub(super) fn template(&mut self, text: &str, owner: &Field) -> Result<Template, String> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for (start, _) in checked(text)?.match_indices('{').filter(|_| !owner.variables.is_empty())
        {
            let name = text[start + 1..].split_once('}').map(|(name, _)| name);
            let declared = owner.variables.iter().find(|it| Some(it.name.as_str()) == name);
            let Some(variable) = declared.filter(|_| start >= done) else { continue };
            // Some publishers write `${variable}`.
            let before = &text[done..start];
            parts.push(Part::Text(before.strip_suffix('$').unwrap_or(before).to_owned()));
            parts.push(self.variable(variable, owner)?);
            done = start + variable.name.len() + 2;
        }
        parts.push(Part::Text(text[done..].to_owned()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        let length = |part: &Part| match part {
            Part::Text(text) | Part::Input(text) => text.len(),
        };
        if parts.iter().map(length).sum::<usize>() > MAX_TEXT_BYTES {
            return Err(too_long());
        }
        Ok(Template(parts))
    }

    fn variable(&mut self, variable: &Field, owner: &Field) -> Result<Part, String> {
        if let Some(value) = &variable.value {
            return Ok(Part::Text(checked(value)?.to_owned()));
        }
        let description = [&variable.description, &owner.description];
        let field = Field {
            // The text around it is fixed, so the server has no default of its own to apply.
            is_required: variable.is_required || owner.is_required || variable.default.is_some(),
            is_secret: variable.is_secret || owner.is_secret || looks_secret(&owner.name, "x"),
            is_repeated: owner.is_repeated,
            description: description
                .into_iter()
                .find(|it| !it.is_empty())
                .cloned()
                .unwrap_or_default(),
            ..variable.clone()
        };
        self.declare(&variable.name, &field)
    }

    /// One key in several places is one input.
    fn declare(&mut self, label: &str, field: &Field) -> Result<Part, String> {
        let key = key_of(label)?;
        for text in field.default.iter().chain(&field.choices) {
            checked(text)?;
        }
        let format = field.format.unwrap_or(Format::String);
        let is_open = format != Format::Boolean && field.choices.is_empty();
        let is_secret = is_open && (field.is_secret || looks_secret(&key, "x"));
        let input = self.0.entry(key.clone()).or_insert_with(|| Input {
            key: key.clone(),
            description: field.description.clone(),
            is_required: false,
            is_secret,
            is_repeated: field.is_repeated,
            default: None,
            placeholder: field.placeholder.clone(),
            choices: field.choices.clone(),
            format,
        });
        input.is_required |= field.is_required;
        input.is_secret |= is_secret;
        input.is_repeated &= field.is_repeated;
        input.default = input.default.take().or_else(|| field.default.clone());
        if self.0.len() > MAX_INPUTS {
            return Err(format!("it has more than the limit of {MAX_INPUTS} inputs"));
        }
        Ok(Part::Input(key))
    }

    pub(super) fn has_secret(&self, template: &Template) -> bool {
        template.keys().any(|key| self.0.get(key).is_some_and(|input| input.is_secret))
    }
}

/// Whether the redactor would hide this value under this name. Publishers often leave out `isSecret`.
pub(crate) fn looks_secret(name: &str, value: &str) -> bool {
    !redact::literal_secrets(&json!({"env": {name: value}})).is_empty()
}

/// A key stands before the `=` of `KEY=VALUE`, in the config too.
fn key_of(label: &str) -> Result<String, String> {
    let key = checked(label)?.trim().replace(['=', '$'], "_");
    Ok(if key.is_empty() { "input".to_owned() } else { key })
}

/// Text that may go into an entry: all of it can be seen when the entry is shown.
fn checked(text: &str) -> Result<&str, String> {
    if text.len() > MAX_TEXT_BYTES {
        Err(too_long())
    } else if !is_plain(text) || text.contains(SENTINEL) {
        Err(format!("`{}` has a control character or hidden text in it", prose(text)))
    } else {
        Ok(text)
    }
}

fn too_long() -> String {
    format!("it has a value longer than the limit of {} KiB", MAX_TEXT_BYTES / 1024)
}
