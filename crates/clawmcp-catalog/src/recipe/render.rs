//! Fills a recipe's gaps, and writes the result as the config spells it.

use std::collections::BTreeSet;

use clawmcp_config::{Piece, escape_references, pieces, variables_in};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::inputs::Part;
use super::{Argument, Method, Program, Recipe, Runner, Template};

/// Few enough for a person to look over.
const MAX_BYTES: usize = 64 * 1024;

/// The user's values by input, as the config spells them: a `${NAME}` in one is a reference.
pub(crate) type Values = IndexMap<String, Vec<String>>;

/// How a server is reached.
#[derive(Debug, Default)]
pub(crate) struct Rendered {
    /// `command`, `args` and `env`, or `url`, `transport` and `headers`.
    pub(crate) entry: Map<String, Value>,
    /// The words in `args` that the runner takes for itself, beyond those that we always give.
    pub(crate) options: Vec<String>,
    /// Where the package and its version are in `args`.
    pub(crate) pinned_at: Option<usize>,
    /// The inputs that have gone into `args`.
    pub(crate) in_arguments: BTreeSet<String>,
    /// The inputs that cannot be read back from a setting of their own name.
    pub(crate) embedded: BTreeSet<String>,
}

struct Writer<'r> {
    recipe: &'r Recipe,
    values: &'r Values,
    room: usize,
    used: BTreeSet<String>,
}

impl Recipe {
    /// A required input that has no value shows as `<KEY>`.
    pub(crate) fn render(&self, values: &Values) -> Result<Rendered, String> {
        let mut writer = Writer { recipe: self, values, room: MAX_BYTES, used: BTreeSet::new() };
        let mut settings = Map::new();
        let mut embedded = BTreeSet::new();
        for setting in &self.settings {
            let is_steering = self.runner().is_some_and(|it| it.is_steered_by(&setting.name));
            if is_steering && !values.contains_key(&setting.name) {
                continue;
            }
            let value = writer.write(&setting.value, 0)?.filter(|value| !value.is_empty());
            settings.extend(value.map(|value| (setting.name.clone(), value.into())));
            let used = std::mem::take(&mut writer.used);
            embedded.extend(used.into_iter().filter(|key| !self.is_setting(key)));
        }
        let mut rendered = match &self.method {
            Method::Program(program) => writer.command(program, &settings)?,
            Method::Remote { url, transport } => {
                let url = writer.write(url, 0)?.unwrap_or_default();
                let members = [("url", url.as_str()), ("transport", transport.as_str())];
                let entry = members.into_iter().map(|(key, value)| (key.to_owned(), value.into()));
                Rendered { entry: entry.collect(), ..Rendered::default() }
            }
        };
        embedded.extend(writer.used.into_iter().filter(|key| !self.is_setting(key)));
        if !settings.is_empty() {
            rendered.entry.insert(self.settings_key().to_owned(), settings.into());
        }
        Ok(Rendered { embedded, ..rendered })
    }
}

impl Writer<'_> {
    fn command(&mut self, program: &Program, env: &Map<String, Value>) -> Result<Rendered, String> {
        let mut options = Vec::new();
        for option in &program.options {
            for words in self.occurrences(option)? {
                if let [flag, value] = &words[..] {
                    program.check_option(flag, value)?;
                }
                options.extend(words);
            }
        }
        let mut arguments = Vec::new();
        for argument in &program.arguments {
            arguments.extend(self.occurrences(argument)?.concat());
        }
        program.check_arguments(&arguments)?;

        let (runner, executable) = (program.runner, program.executable.as_deref());
        let mut args = match runner {
            Runner::Npx => vec!["-y"],
            Runner::Docker => vec!["run", "-i", "--rm"],
            Runner::Uvx | Runner::Dnx => Vec::new(),
        };
        args.extend(options.iter().map(String::as_str));
        match runner {
            Runner::Docker => args.extend(env.keys().flat_map(|name| ["-e", name])),
            Runner::Npx if executable.is_some() => args.push("--package"),
            Runner::Uvx if executable.is_some() => args.push("--from"),
            _ => {}
        }
        let pinned_at = Some(args.len());
        args.push(&program.pinned);
        args.extend(executable);
        if runner == Runner::Dnx {
            args.push("--yes");
            args.extend(arguments.first().map(|_| "--"));
        }
        args.extend(arguments.iter().map(String::as_str));
        let members = [("command", Value::from(runner.command())), ("args", args.into())];
        let entry = members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Ok(Rendered {
            entry,
            options,
            pinned_at,
            in_arguments: self.used.clone(),
            ..Rendered::default()
        })
    }

    /// The words of an argument, each time that it is given.
    fn occurrences(&mut self, argument: &Argument) -> Result<Vec<Vec<String>>, String> {
        let flag = argument.flag.as_deref().map(escape_references);
        let Some(template) = &argument.value else { return Ok(vec![flag.into_iter().collect()]) };
        let counts = template.keys().filter_map(|key| self.values.get(key)).map(Vec::len);
        let mut all = Vec::new();
        for turn in 0..counts.max().unwrap_or(1) {
            let value = match self.write(template, turn)?.filter(|value| !value.is_empty()) {
                Some(value) if argument.is_switch && value == "true" => None,
                Some(value) if !(argument.is_switch && value == "false") => Some(value),
                _ => continue,
            };
            all.push(flag.clone().into_iter().chain(value).collect());
        }
        Ok(all)
    }

    /// `None` if an optional input in it has no value.
    ///
    /// Texts are joined before they are escaped, or `${` and `KEY}` from two places would meet as a
    /// reference to the user's variable.
    fn write(&mut self, template: &Template, turn: usize) -> Result<Option<String>, String> {
        let (mut written, mut literal, mut references) = (String::new(), String::new(), Vec::new());
        for part in &template.0 {
            match part {
                Part::Text(text) => literal.push_str(text),
                Part::Input(key) => match self
                    .values
                    .get(key)
                    .and_then(|it| it.get(turn).or(it.last()))
                {
                    Some(value) => {
                        for piece in pieces(value) {
                            match piece {
                                Piece::Literal(text) => literal.push_str(text),
                                Piece::Reference(name) => {
                                    let before = escape_references(&std::mem::take(&mut literal));
                                    written.extend([&before, "${", name, "}"]);
                                    references.push(name);
                                }
                            }
                        }
                    }
                    None => {
                        match self.recipe.inputs.iter().find(|it| it.key == *key && it.is_required)
                        {
                            Some(input) => literal.push_str(
                                &input.default.clone().unwrap_or_else(|| format!("<{key}>")),
                            ),
                            None => return Ok(None),
                        }
                    }
                },
            }
            if written.len() + literal.len() > self.room {
                return Err(format!(
                    "its entry would be larger than the limit of {} KiB",
                    MAX_BYTES / 1024
                ));
            }
        }
        self.room -= written.len() + literal.len();
        written.push_str(&escape_references(&literal));
        if !variables_in(&written).eq(references) {
            return Err(
                "it puts a `$` right before a secret or a variable, which the config cannot say"
                    .into(),
            );
        }
        self.used.extend(template.keys().map(str::to_owned));
        Ok(Some(written))
    }
}
