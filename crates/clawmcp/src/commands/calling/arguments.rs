//! `KEY=VALUE` words and `--args`, as the arguments of a tool or a prompt.
//!
//! No message here repeats a value, since it may be a secret.

use std::io::Read;

use anyhow::{Context, ensure};
use clawmcp_config::{closest, document, files};
use clawmcp_pool::rpc::{Json, Object};
use unicode_width::UnicodeWidthStr;

use super::schema::{Schema, plain};
use super::text;
use crate::failure::Advised;
use crate::output;

const MAX_INPUT_BYTES: u64 = 64 * 1024 * 1024;

/// The object of `--args`, where `-` is standard input.
pub(super) fn given(json: Option<&str>) -> anyhow::Result<Object> {
    let mut input = String::new();
    let json = match json {
        None => return Ok(Object::default()),
        Some("-") => {
            let mut stdin = std::io::stdin().take(MAX_INPUT_BYTES + 1);
            let read = stdin.read_to_string(&mut input);
            ensure!(stdin.limit() > 0, "--args is larger than {} MiB", MAX_INPUT_BYTES >> 20);
            read.context("could not read --args from standard input")?;
            &input
        }
        Some(json) => json,
    };
    // JSON5 is read too, but only plain JSON can keep every digit.
    let written = match Json::read(json.trim_start_matches('\u{feff}').to_owned()) {
        Some(written) => written,
        None => Json::of(&document::parse(json).context("--args is not JSON")?),
    };
    ensure!(written.is_object(), "--args must be a JSON object, such as {{\"key\": \"value\"}}");
    Ok(written.members())
}

/// `KEY=PATH` as a `KEY=VALUE` word.
pub(super) fn from_file(word: &str) -> anyhow::Result<String> {
    let pair = word.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, path) = pair.context("--file takes KEY=PATH")?;
    let content = files::read_text(path.as_ref(), MAX_INPUT_BYTES)
        .with_context(|| format!("could not read the file for `{key}`"))?;
    Ok(format!("{key}={content}"))
}

/// `given`, with `words` over it. A mistake is answered with the parameters of `owner`.
pub(super) fn build(
    owner: &str,
    schema: &Schema,
    mut given: Object,
    words: &[String],
) -> Result<Json, Advised> {
    let refuse = |message| Advised { message, hint: describe(owner, schema) };
    for (key, value) in typed(schema, words).map_err(refuse)?.iter() {
        given.insert(key, value.clone());
    }
    let is_missing = |name: &&str| {
        let has_default = schema.property(name).is_some_and(|it| it.get("default").is_some());
        schema.requires(name) && !given.iter().any(|(key, _)| key == *name) && !has_default
    };
    let missing: Vec<_> = schema.property_names().into_iter().filter(is_missing).collect();
    if missing.is_empty() {
        Ok(given.to_json())
    } else {
        Err(refuse(format!("`{owner}` needs `{}`", missing.join("`, `"))))
    }
}

fn typed(schema: &Schema, words: &[String]) -> Result<Object, String> {
    let mut arguments = Object::default();
    for (index, word) in words.iter().enumerate() {
        let (key, typed) = (word.split_once('=').filter(|(key, _)| !key.is_empty()))
            .ok_or_else(|| format!("argument {} is not KEY=VALUE", index + 1))?;
        let property = schema.property(key).ok_or_else(|| {
            let meant = closest(key, schema.property_names());
            let guess = meant.map(|meant| format!("; did you mean `{meant}`?"));
            format!("there is no parameter `{key}`{}", guess.unwrap_or_default())
        })?;
        let one_item = || Some(Json::array([as_typed(&property.item()?, typed)?]));
        let value = (as_typed(&property, typed).or_else(one_item))
            .ok_or_else(|| format!("`{key}` takes {}", property.summary()))?;
        let value = match arguments.remove(key).map(|earlier| earlier.items().zip(value.items())) {
            None => value,
            Some(Some((list, more))) => Json::array(list.into_iter().chain(more)),
            Some(None) => return Err(format!("`{key}` is given twice")),
        };
        arguments.insert(key, value);
    }
    Ok(arguments)
}

/// A word that is JSON goes as it was typed, with all its digits.
fn as_typed(schema: &Schema, typed: &str) -> Option<Json> {
    let written = Json::read(typed.to_owned());
    let is_long_integer =
        typed.len() > 18 && typed.bytes().all(|b| b.is_ascii_digit() || b == b'-');
    if is_long_integer && written.is_some() && schema.allows("integer") {
        return written;
    }
    let value = schema.parse(typed)?;
    Some(written.filter(|written| written.value() == value).unwrap_or_else(|| Json::of(&value)))
}

/// The parameters' names on one line, with the optional ones in brackets.
pub(super) fn signature(schema: &Schema) -> String {
    let word =
        |name: &str| if schema.requires(name) { name.to_owned() } else { format!("[{name}]") };
    schema.property_names().into_iter().map(word).collect::<Vec<_>>().join(" ")
}

/// One parameter, with what it takes.
pub(super) fn usage(name: &str, property: &Schema, is_required: bool) -> String {
    let need = match property.get("default") {
        Some(default) => format!(" (default {})", plain(default)),
        None if is_required => " (required)".to_owned(),
        None => String::new(),
    };
    format!("{name}=<{}>{need}", property.summary())
}

/// The parameters, one on each line.
pub(super) fn describe(owner: &str, schema: &Schema) -> String {
    let row = |name: &str| {
        let property = schema.property(name)?;
        let description = property.get("description").map(text).unwrap_or_default();
        Some((usage(name, &property, schema.requires(name)), output::first_sentence(description)))
    };
    let rows: Vec<_> = schema.property_names().into_iter().filter_map(row).collect();
    let Some(width) = rows.iter().map(|(usage, _)| usage.width().min(40)).max() else {
        return format!("`{owner}` names no parameters");
    };
    let lines = rows
        .iter()
        .map(|(usage, description)| format!("{usage:width$}  {description}").trim_end().to_owned());
    format!("`{owner}` takes\n{}", lines.collect::<Vec<_>>().join("\n"))
}
