//! Reads a `server.json` of any revision. `$schema` is often absent or wrong, so every spelling of
//! a key is tried, and what is unknown or of the wrong type is ignored.

use clawmcp_oversight::visible;
use heck::ToSnakeCase;
use serde::Serialize;
use serde_json::Value;

/// For a file, and for one server in a catalog's answer.
pub(crate) const MAX_BYTES: usize = 1024 * 1024;
const MAX_LIST_ITEMS: usize = 256;
const MAX_PROSE_CHARS: usize = 500;

/// What a publisher says of a server. The public texts are one line each, with nothing invisible.
#[derive(Debug, Clone, Serialize)]
pub struct Manifest {
    /// Such as `io.github.octocat/notes`.
    pub name: String,
    /// A name for people. It may be empty, like the rest.
    pub title: String,
    /// What it does.
    pub description: String,
    /// The server's version, which need not be its package's.
    pub version: String,
    /// Where its source is said to be.
    pub repository: String,
    #[serde(skip)]
    pub(crate) packages: Vec<Package>,
    #[serde(skip)]
    pub(crate) remotes: Vec<Remote>,
}

#[derive(Debug, Clone)]
pub(crate) struct Package {
    /// Such as `npm`.
    pub(crate) kind: String,
    pub(crate) identifier: String,
    pub(crate) version: String,
    pub(crate) base_url: String,
    pub(crate) transport: String,
    pub(crate) runtime_arguments: Vec<Field>,
    pub(crate) arguments: Vec<Field>,
    pub(crate) environment: Vec<Field>,
}

#[derive(Debug, Clone)]
pub(crate) struct Remote {
    pub(crate) transport: String,
    pub(crate) url: String,
    pub(crate) headers: Vec<Field>,
    pub(crate) variables: Vec<Field>,
}

/// An argument, a header, an environment variable, or a `{variable}` in one of those.
#[derive(Debug, Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "the format has them")]
pub(crate) struct Field {
    pub(crate) name: String,
    /// For an argument: `name` is a flag.
    pub(crate) is_named: bool,
    /// Fixed by the publisher, but for its `variables`.
    pub(crate) value: Option<String>,
    pub(crate) value_hint: String,
    pub(crate) description: String,
    pub(crate) is_required: bool,
    pub(crate) is_secret: bool,
    pub(crate) is_repeated: bool,
    pub(crate) default: Option<String>,
    pub(crate) placeholder: String,
    pub(crate) choices: Vec<String>,
    pub(crate) format: Option<Format>,
    pub(crate) variables: Vec<Field>,
}

/// What an input's value must be.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Format {
    String,
    Number,
    Boolean,
    Filepath,
}

impl Manifest {
    /// The error says what is wrong with "it".
    pub(crate) fn read(server: &Value) -> Result<Self, String> {
        let name = prose(&text(server, &["name"]));
        if name.is_empty() {
            return Err("it has no `name`, so it is not a server.json".to_owned());
        }
        let version = optional(server, &["version"])
            .unwrap_or_else(|| text(member(server, &["versionDetail"]), &["version"]));
        Ok(Self {
            name,
            title: prose(&text(server, &["title"])),
            description: prose(&text(server, &["description"])),
            version: prose(&version),
            repository: prose(&text(&server["repository"], &["url"])),
            packages: list(server, "packages", Package::read)?,
            remotes: list(server, "remotes", Remote::read)?,
        })
    }

    /// The kinds of its packages, and `remote` if it has one.
    pub fn kinds(&self) -> Vec<String> {
        let packages = self.packages.iter().map(|package| prose(&package.kind));
        let all = packages.chain(self.remotes.first().map(|_| "remote".to_owned()));
        all.filter(|kind| !kind.is_empty()).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

impl Package {
    fn read(package: &Value) -> Result<Self, String> {
        let kind = text(package, &["registryType", "registryName"]).to_lowercase();
        let transport = optional(&package["transport"], &["type"]);
        Ok(Self {
            kind: if kind == "docker" { "oci".to_owned() } else { kind },
            identifier: text(package, &["identifier", "name"]),
            version: text(package, &["version"]),
            base_url: text(package, &["registryBaseUrl"]),
            transport: (transport.or_else(|| optional(package, &["transport"])))
                .unwrap_or_else(|| "stdio".to_owned()),
            runtime_arguments: list(package, "runtimeArguments", Field::read)?,
            arguments: list(package, "packageArguments", Field::read)?,
            environment: list(package, "environmentVariables", Field::read)?,
        })
    }
}

impl Remote {
    fn read(remote: &Value) -> Result<Self, String> {
        Ok(Self {
            transport: text(remote, &["type", "transportType"]),
            url: text(remote, &["url"]),
            headers: list(remote, "headers", Field::read)?,
            variables: variables(remote)?,
        })
    }
}

impl Field {
    fn read(field: &Value) -> Result<Self, String> {
        let flag = |keys| optional(field, keys).is_some_and(|it| it == "true");
        let name = text(field, &["name"]);
        Ok(Self {
            is_named: match text(field, &["type"]).as_str() {
                "named" => !name.is_empty(),
                "positional" => false,
                _ => name.starts_with('-'),
            },
            name,
            value: optional(field, &["value"]),
            value_hint: text(field, &["valueHint"]),
            description: prose(&text(field, &["description"])),
            is_required: flag(&["isRequired", "required"]),
            is_secret: flag(&["isSecret", "secret"]),
            is_repeated: flag(&["isRepeated"]),
            default: optional(field, &["default"]).filter(|default| !default.is_empty()),
            placeholder: prose(&text(field, &["placeholder"])),
            choices: list(field, "choices", |choice| Ok(scalar(choice).unwrap_or_default()))?,
            format: match text(field, &["format"]).as_str() {
                "" => None,
                "number" => Some(Format::Number),
                "boolean" => Some(Format::Boolean),
                "filepath" | "file_path" => Some(Format::Filepath),
                _ => Some(Format::String),
            },
            variables: variables(field)?,
        })
    }
}

fn variables(owner: &Value) -> Result<Vec<Field>, String> {
    let Some(variables) = owner["variables"].as_object() else { return Ok(Vec::new()) };
    check_length("variables", variables.len())?;
    let read =
        |(name, field): (&String, _)| Ok(Field { name: name.clone(), ..Field::read(field)? });
    variables.iter().map(read).collect()
}

fn list<T>(
    owner: &Value,
    key: &str,
    read: impl Fn(&Value) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let items = member(owner, &[key]).as_array().map_or(&[][..], Vec::as_slice);
    check_length(key, items.len())?;
    items.iter().map(read).collect()
}

fn check_length(key: &str, length: usize) -> Result<(), String> {
    if length > MAX_LIST_ITEMS {
        return Err(format!("its `{key}` has more than the limit of {MAX_LIST_ITEMS} items"));
    }
    Ok(())
}

/// The first of `keys` that is there, in camel case or in snake case.
fn member<'v>(owner: &'v Value, keys: &[&str]) -> &'v Value {
    let find = |key: &&str| owner.get(key).or_else(|| owner.get(key.to_snake_case()));
    keys.iter().find_map(find).unwrap_or(&Value::Null)
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn optional(owner: &Value, keys: &[&str]) -> Option<String> {
    scalar(member(owner, keys))
}

pub(crate) fn text(owner: &Value, keys: &[&str]) -> String {
    optional(owner, keys).unwrap_or_default()
}

/// A publisher's text as one short line, without what is invisible or moves other text.
pub(crate) fn prose(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut kept = words.flat_map(str::chars).filter(|c| is_plain(c.encode_utf8(&mut [0; 4])));
    let mut line: String = kept.by_ref().take(MAX_PROSE_CHARS).collect();
    line.extend(kept.next().map(|_| '…'));
    line
}

/// Whether a reader sees all of it, on one line.
pub(crate) fn is_plain(text: &str) -> bool {
    !text.contains('\n') && visible(text) == text
}
