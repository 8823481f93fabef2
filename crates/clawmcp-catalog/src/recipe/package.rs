//! From a package to its runner's command.

use super::inputs::{Inputs, Part};
use super::pinning::{Pin, is_word};
use super::runner::{Role, Runner, is_interpreter};
use super::{Argument, Method, Program, Recipe, Setting, Template, options};
use crate::manifest::{Field, Package, prose};

impl Recipe {
    pub(crate) fn of_package(package: &Package) -> Result<Self, String> {
        let runner = Runner::of(&package.kind)?;
        if package.transport != "stdio" {
            return Err(
                "it has to be started and then reached over HTTP, which an entry cannot say".into(),
            );
        }
        let pin = Pin::of(package, runner)?;
        let sorted = options::sort(&package.runtime_arguments, runner, &pin)?;
        let mut parts =
            Parts { runner, inputs: Inputs::default(), settings: Vec::new(), options: Vec::new() };
        for field in &package.environment {
            parts.add_variable(field)?;
        }
        if let Some(index) = &pin.index {
            parts.add_option(runner.index().0, Some(Template(vec![Part::Text(index.clone())])));
        }
        for (role, field) in &sorted.options {
            match role {
                Role::Environment => parts.add_container_variable(field)?,
                Role::Valued => {
                    let value = parts.inputs.argument_value(field)?;
                    parts.add_option(&field.name, Some(value));
                }
                _ => parts.add_option(&field.name, None),
            }
        }
        let mut arguments = Vec::new();
        for field in sorted.others.iter().chain(&package.arguments) {
            arguments.extend(parts.inputs.argument(field)?);
        }
        let (pinned, executable) = match &sorted.package {
            Some(stated) if runner == Runner::Uvx => {
                let requirement = format!("{}{}=={}", pin.name, extras(stated)?, pin.version);
                (requirement, sorted.executable.or_else(|| Some(pin.name.clone())))
            }
            _ => (pin.word, sorted.executable),
        };
        let Parts { inputs, settings, options, .. } = parts;
        Ok(Self {
            label: format!("{}:{}", package.kind, pin.name),
            inputs: inputs.into_list(),
            method: Method::Program(Program { runner, options, pinned, executable, arguments }),
            settings,
        })
    }
}

struct Parts {
    runner: Runner,
    inputs: Inputs,
    settings: Vec<Setting>,
    options: Vec<Argument>,
}

impl Parts {
    fn add_option(&mut self, flag: &str, value: Option<Template>) {
        self.options.push(Argument { flag: Some(flag.to_owned()), value, is_switch: false });
    }

    fn add_variable(&mut self, field: &Field) -> Result<(), String> {
        let name = &field.name;
        if !is_word(name.trim_start_matches('_'), "_.-") {
            return Err(format!("`{}` is not the name of a variable", prose(name)));
        }
        let mut field = field.clone();
        if self.runner.is_steered_by(name) {
            if field.value.is_some() || field.is_required {
                return Err(format!(
                    "it sets {name}, which steers `{}` itself",
                    self.runner.command()
                ));
            }
            // Only a value of the user's own will do, even if another place shares this input.
            field.default = None;
        }
        if !self.settings.iter().any(|known| known.name == *name) {
            self.settings.push(self.inputs.setting(&field)?);
        }
        Ok(())
    }

    /// Each variable that is set gets its `-e NAME` later, and no other is passed on.
    fn add_container_variable(&mut self, field: &Field) -> Result<(), String> {
        let stated = field.value.as_deref().unwrap_or("{}");
        match stated.split_once('=') {
            None if !stated.contains('{') => {
                return self.add_variable(&Field {
                    name: stated.to_owned(),
                    value: None,
                    ..field.clone()
                });
            }
            Some((name, value)) if is_word(name, "_") => {
                let variable =
                    Field { name: name.to_owned(), value: Some(value.to_owned()), ..field.clone() };
                // Other users can read a command line.
                let template = self.inputs.template(value, &variable)?;
                if self.inputs.has_secret(&template) {
                    return self.add_variable(&variable);
                }
            }
            _ => {}
        }
        let value = self.inputs.argument_value(field)?;
        self.add_option("-e", Some(value));
        Ok(())
    }
}

/// The `[extra]` of a Python requirement, if it has one.
fn extras(requirement: &str) -> Result<String, String> {
    match requirement.split_once('[').map(|(_, rest)| rest.split(']').next().unwrap_or_default()) {
        None => Ok(String::new()),
        Some(extras) if is_word(extras, ",._-") => Ok(format!("[{extras}]")),
        Some(_) => Err(format!("`{}` is not a requirement", prose(requirement))),
    }
}

impl Program {
    /// Checks a value that is about to follow one of the runner's options.
    pub(super) fn check_option(&self, flag: &str, value: &str) -> Result<(), String> {
        let is_refused = match (self.runner, flag) {
            _ if value.starts_with('-') => true,
            // A name alone would hand the container one of the user's variables.
            (Runner::Docker, "-e") => !value.contains('='),
            // uv would run a path, or a name that it finds on `PATH`.
            (Runner::Uvx, "-p" | "--python") => {
                let version = value.strip_prefix("python").unwrap_or(value);
                !version.chars().all(|c| c.is_ascii_digit() || ".,<>=!~*".contains(c))
            }
            // npm fills in `${NAME}` in its options by itself.
            (Runner::Npx, _) => value.contains("${"),
            _ => false,
        };
        if is_refused {
            return Err(format!(
                "`{} {flag}` may not be given `{}`",
                self.runner.command(),
                prose(value)
            ));
        }
        Ok(())
    }

    /// An image with no entry point runs its first argument.
    pub(super) fn check_arguments(&self, arguments: &[String]) -> Result<(), String> {
        let runs_text = |word: &String| ["-c", "-e", "-lc", "-ec", "/c"].contains(&word.as_str());
        let is_script = |pair: &[String]| is_interpreter(&pair[0]) && runs_text(&pair[1]);
        if self.runner == Runner::Docker && arguments.windows(2).any(is_script) {
            return Err("it has the container run a script".to_owned());
        }
        Ok(())
    }
}
