//! The entry that an install would save, and what to show of it first.

use clawmcp_config::Config;
use clawmcp_config::common::is_loopback;
use clawmcp_config::redact::shell_word;
use clawmcp_config::schema::Confine;
use clawmcp_oversight::visible_line;
use clawmcp_registry::internal::{SecretNames, is_stateful};
use secrecy::SecretString;
use serde::Serialize;
use serde_json::{Map, Value, json};
use url::Url;

use crate::answers::Answer;
use crate::recipe::{Rendered, Values};
use crate::{Answers, Error, Input, Listing, Recipe, Status, naming, origin};

/// An entry that is not saved yet. As JSON it is what to show, which has no secret in it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The entry's name.
    pub name: String,
    /// The whole command line, or the URL. Unlike a status line it masks nothing, since a publisher
    /// could hide text that way.
    pub launch: String,
    /// Each variable or header that it sets.
    pub settings: Vec<String>,
    /// What to know before agreeing.
    pub warnings: Vec<String>,
    /// The required inputs that have no value. It cannot be saved with any.
    pub missing: Vec<Input>,
    /// As it will be written.
    #[serde(skip)]
    pub entry: Map<String, Value>,
    /// They stay in memory until the entry is saved.
    #[serde(skip)]
    pub(crate) secrets: Vec<(String, SecretString)>,
    /// A refusal then means a wrong key, and not that the server wants a sign-in.
    #[serde(skip)]
    pub(crate) has_credentials: bool,
    /// The entry that an upgrade starts from.
    #[serde(skip)]
    pub(crate) replaces: Option<Value>,
}

clawmcp_config::opaque_debug!(Plan);

impl Plan {
    /// The name that the user gave, or else one made from the server's.
    pub fn name_for(listing: &Listing, given: Option<&str>) -> String {
        let given = given.map(str::trim).filter(|name| !name.is_empty());
        given.map_or_else(|| naming::default_name(&listing.manifest.name), str::to_owned)
    }

    /// Reads and writes nothing.
    pub fn new(
        config: &Config,
        name: &str,
        listing: &Listing,
        recipe: &Recipe,
        answers: &Answers,
    ) -> Result<Self, Error> {
        Ok(Self::build(config, name, listing, recipe, answers, Values::new())?.0)
    }

    /// `values` are those of an earlier version, which `answers` replace.
    pub(crate) fn build(
        config: &Config,
        name: &str,
        listing: &Listing,
        recipe: &Recipe,
        answers: &Answers,
        mut values: Values,
    ) -> Result<(Self, Rendered), Error> {
        let (mut names, mut secrets) = (SecretNames::new(config), Vec::new());
        let mut secret_keys = Vec::new();
        for (key, answers) in &answers.0 {
            let written = answers.iter().map(|answer| match answer {
                Answer::Written(text) => text.clone(),
                Answer::Secret(value) => {
                    let secret = naming::secret_name(&mut names, name, key);
                    secrets.push((secret.clone(), value.clone()));
                    secret_keys.push(key.as_str());
                    format!("${{{secret}}}")
                }
            });
            values.insert(key.clone(), written.collect());
        }
        let rendered = recipe.render(&values).map_err(|reason| {
            Error::Unusable(format!("{} cannot be installed: {reason}", recipe.label))
        })?;
        let is_given = |input: &&Input| values.contains_key(&input.key);
        let given_secrets = recipe.inputs.iter().filter(is_given).filter(|it| it.is_secret);
        secret_keys.extend(given_secrets.map(|input| input.key.as_str()));

        let mut entry = rendered.entry.clone();
        let settings = setting_lines(&entry, |_, _| true);
        // An argument is dropped if another of its inputs is not given.
        let written = Value::from(entry.clone()).to_string();
        secrets.retain(|(name, _)| written.contains(&format!("${{{name}}}")));
        let origin = origin::record(listing, recipe, &values, &rendered);
        entry.insert("clawmcp".to_owned(), json!({"origin": origin}));
        if !recipe.is_remote() && is_stateful(&recipe.label) {
            entry["clawmcp"]["share"] = "client".into();
        }
        let missing = recipe.inputs.iter().filter(|it| it.must_be_given() && !is_given(it));
        let plan = Self {
            name: name.to_owned(),
            launch: launch_line(&entry),
            settings,
            warnings: warnings(listing, &rendered, &secret_keys),
            missing: missing.cloned().collect(),
            entry,
            secrets,
            has_credentials: !secret_keys.is_empty(),
            replaces: None,
        };
        Ok((plan, rendered))
    }

    /// Why this system can confine no program, if it cannot.
    pub fn confinement_obstacle() -> Option<String> {
        clawmcp_confine::Enforcement::of_this_system().err().map(clawmcp_confine::Error::reason)
    }

    /// Confines the program, and lets it read these paths.
    pub fn confine(&mut self, read: &[String]) {
        let confine = if read.is_empty() { json!({}) } else { json!({"read": read}) };
        self.entry.entry("clawmcp").or_insert(json!({}))[Confine::KEY] = confine;
    }

    /// The names that its secrets get in the store.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|(name, _)| name.as_str())
    }
}

/// Quoted as for a shell, which shows where each word ends. No shell is used.
pub(crate) fn launch_line(entry: &Map<String, Value>) -> String {
    let Some(command) = entry.get("command") else {
        return visible_line(entry.get("url").and_then(Value::as_str).unwrap_or_default());
    };
    let args = entry.get("args").and_then(Value::as_array).into_iter().flatten();
    let words = std::iter::once(command).chain(args).filter_map(Value::as_str);
    visible_line(&words.map(shell_word).collect::<Vec<_>>().join(" "))
}

pub(crate) fn setting_lines(
    entry: &Map<String, Value>,
    is_shown: impl Fn(&str, &Value) -> bool,
) -> Vec<String> {
    let mut lines = Vec::new();
    for (block, separator) in [("env", "="), ("headers", ": ")] {
        let settings = entry.get(block).and_then(Value::as_object).into_iter().flatten();
        for (name, value) in settings.filter(|(name, value)| is_shown(name, value)) {
            lines.push(visible_line(&format!(
                "{name}{separator}{}",
                value.as_str().unwrap_or_default()
            )));
        }
    }
    lines
}

fn warnings(listing: &Listing, rendered: &Rendered, secret_keys: &[&str]) -> Vec<String> {
    let mut warnings = Vec::new();
    if listing.status == Status::Deprecated {
        warnings.push(format!("this version is deprecated{}", listing.reason()));
    }
    let text = |key: &str| rendered.entry.get(key).and_then(Value::as_str).unwrap_or_default();
    if !rendered.options.is_empty() {
        let options: Vec<_> = rendered.options.iter().map(|word| shell_word(word)).collect();
        warnings.push(visible_line(&format!(
            "the publisher gives {} itself these options: {}",
            text("command"),
            options.join(" ")
        )));
    }
    for key in rendered.in_arguments.iter().filter(|key| secret_keys.contains(&key.as_str())) {
        warnings.push(format!("{key} goes on the command line, where other users can see it"));
    }
    if Url::parse(text("url")).is_ok_and(|url| url.scheme() == "http" && !is_loopback(&url)) {
        warnings.push(
            "its address is plain HTTP, so anyone on the way can read its traffic".to_owned(),
        );
    }
    warnings
}
