//! Sorts `runtimeArguments`. Publishers put the server's own arguments there, where npx and uvx
//! would take a bare word for the package, and run a stranger's code.

use super::pinning::{Pin, is_word};
use super::runner::{Role, Runner, is_interpreter};
use crate::manifest::{Field, Format, prose};

#[derive(Default)]
pub(super) struct Sorted {
    /// Those that the runner may be given. Each is named.
    pub(super) options: Vec<(Role, Field)>,
    /// The value of `--from` or `--package`.
    pub(super) package: Option<String>,
    /// With `package`, what to run of it.
    pub(super) executable: Option<String>,
    /// The server's own, which go after the package.
    pub(super) others: Vec<Field>,
}

pub(super) fn sort(fields: &[Field], runner: Runner, pin: &Pin) -> Result<Sorted, String> {
    let is_repeat = |field: &Field| match bare_word(field) {
        Some("--") => true,
        Some(word) if runner == Runner::Docker => {
            ["docker", "run"].contains(&word) || pin.is_named_by(word, runner)
        }
        _ => false,
    };
    let fields = fields.iter().filter(|field| !is_repeat(field));
    let mut fields = fields.map(|field| as_option(field, runner)).peekable();
    let mut sorted = Sorted::default();
    while let Some(mut field) = fields.next() {
        let role = runner.role(&field.name).filter(|_| field.is_named);
        let takes_value = matches!(role, Some(Role::Valued | Role::Package | Role::Environment));
        if takes_value
            && field.value.is_none()
            && let Some(next) = fields.next_if(|it| !it.is_named)
        {
            field = Field { name: field.name, is_named: true, ..next };
        }
        match role {
            Some(Role::Implied) => {}
            Some(Role::Switch) if is_off(&field) => {}
            Some(Role::Package) if field.value.is_some() => match sorted.package {
                None => sorted.package = field.value,
                Some(_) => return Err("it asks for more than one package".to_owned()),
            },
            None if runner == Runner::Docker && field.is_named => {
                return Err(format!(
                    "it gives docker `{}`, which a publisher may not",
                    prose(&field.name)
                ));
            }
            Some(Role::Package) | None => sorted.others.push(field),
            Some(role) => sorted.options.push((role, field)),
        }
    }
    match &sorted.package {
        Some(package) if pin.is_named_by(package, runner) => {
            sorted.executable = take_executable(&mut sorted.others, pin)?;
        }
        Some(other) => return Err(format!("it runs `{}` in place of its package", prose(other))),
        None => {
            sorted.others.retain(|it| !bare_word(it).is_some_and(|it| pin.is_named_by(it, runner)))
        }
    }
    Ok(sorted)
}

/// An option may be written as a positional, and with its value after `=`.
fn as_option(field: &Field, runner: Runner) -> Field {
    let written =
        if field.is_named { &field.name } else { field.value.as_deref().unwrap_or_default() };
    let (name, value) = written.split_once('=').map_or((written, None), |(a, b)| (a, Some(b)));
    let is_option =
        runner.role(name).is_some() || (runner == Runner::Docker && name.starts_with('-'));
    if !is_option || (field.is_named && value.is_none()) {
        return field.clone();
    }
    Field {
        name: name.to_owned(),
        is_named: true,
        value: value.map(str::to_owned),
        ..field.clone()
    }
}

fn is_off(switch: &Field) -> bool {
    let is_for_the_user = switch.format == Some(Format::Boolean) && !switch.is_required;
    switch.value.as_deref().map_or(is_for_the_user, |value| value == "false")
}

fn bare_word(field: &Field) -> Option<&str> {
    field.value.as_deref().filter(|_| !field.is_named)
}

/// The runner looks on `PATH` for an executable that the package lacks, so it must be named like
/// the package or like a server.
fn take_executable(others: &mut Vec<Field>, pin: &Pin) -> Result<Option<String>, String> {
    let is_bare = |field: &Field| bare_word(field).is_some_and(|word| !word.starts_with('-'));
    let Some(place) = others.iter().position(is_bare) else { return Ok(None) };
    let word = others.remove(place).value.unwrap_or_default();
    let lower = word.to_lowercase();
    let is_alike = lower.contains("mcp") || pin.name.to_lowercase().contains(&lower);
    if is_word(&word, "._-") && is_alike && !is_interpreter(&word) {
        Ok(Some(word))
    } else {
        Err(format!("it runs `{}`, which is not plainly a program of its package", prose(&word)))
    }
}
