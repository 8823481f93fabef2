//! The config file and the files that it `$include`s.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::document::{self, Excerpt, Locator, MAX_DEPTH};
use crate::{ConfigError, Environment, Issue, KeyPath, Paths, files};

/// For the config, and again for all that it includes.
const MAX_BYTES: u64 = 16 * 1024 * 1024;
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 4096;
const INCLUDE: &str = "$include";

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    /// `None` when there is no such file yet.
    pub(crate) text: Option<String>,
    pub(crate) value: Value,
}

/// The config file first, then each included file once.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) files: Vec<Source>,
    /// The paths that name included files, which may be links.
    pub(crate) included_as: BTreeSet<PathBuf>,
    /// The directories that included files must lie in.
    roots: Vec<PathBuf>,
}

/// What one pass over the includes has used up. A file counts each time that it is included.
#[derive(Default)]
struct Budget {
    includes: usize,
    bytes: u64,
}

impl Source {
    pub(crate) fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
        files::if_present(files::read_exact_text(path, MAX_BYTES))
            .map_err(|source| ConfigError::Read { path: path.to_owned(), source })
    }

    fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = Self::read_text(path)?;
        let value = document::parse(text.as_deref().unwrap_or_default())
            .map_err(|error| ConfigError::Syntax { path: path.to_owned(), error })?;
        Ok(Self { path: path.to_owned(), text, value })
    }

    /// The file's text for its current `value`, with `section` as the wording of its `mcp` section.
    pub(crate) fn rewritten(&self, section: Option<&str>) -> Result<String, ConfigError> {
        let reworded = |text: String| match section.zip(Excerpt::find(&text, "mcp")) {
            // The second pass puts the hidden secrets back, and checks the result.
            Some((section, excerpt)) => document::rewrite(&excerpt.replaced(section), &self.value),
            None => Ok(text),
        };
        let text = document::rewrite(self.text.as_deref().unwrap_or_default(), &self.value)
            .and_then(reworded)
            .map_err(|error| ConfigError::Syntax { path: self.path.clone(), error })?;
        if text.len() as u64 > MAX_BYTES {
            let source = std::io::Error::other(format!(
                "it would exceed the limit of {} MiB",
                MAX_BYTES >> 20
            ));
            return Err(ConfigError::Write { path: self.path.clone(), source });
        }
        Ok(text)
    }
}

impl Sources {
    pub(crate) fn read(paths: &Paths, environment: &Environment) -> Result<Self, ConfigError> {
        Ok(Self::starting_at(Source::read(paths.config_file())?, paths, environment))
    }

    /// As if there were no config file.
    pub(crate) fn none(paths: &Paths, environment: &Environment) -> Self {
        let path = paths.config_file().to_owned();
        Self::starting_at(Source { path, text: None, value: Map::new().into() }, paths, environment)
    }

    fn starting_at(file: Source, paths: &Paths, environment: &Environment) -> Self {
        let extra_roots =
            std::env::split_paths(environment.var("OPENCLAW_INCLUDE_ROOTS").unwrap_or_default());
        let extra_roots = extra_roots
            .filter(|root| !root.as_os_str().is_empty())
            .map(|root| paths.expand_home(&root.to_string_lossy()));
        let roots = std::iter::once(files::directory_of(paths.config_file()).to_owned())
            .chain(extra_roots)
            .collect();
        Self { files: vec![file], included_as: BTreeSet::new(), roots }
    }

    /// The whole config with its includes followed.
    pub(crate) fn merged(&mut self) -> Result<Value, ConfigError> {
        let root = self.files[0].value.clone();
        self.resolve(root, &mut vec![0], 0, &mut Budget::default())
    }

    /// `chain` lists the files that led here, the one that holds `value` last.
    fn resolve(
        &mut self,
        mut value: Value,
        chain: &mut Vec<usize>,
        depth: usize,
        budget: &mut Budget,
    ) -> Result<Value, ConfigError> {
        let file = chain[chain.len() - 1];
        if depth > MAX_DEPTH {
            return Err(self.refusal(file, format!("nested more than {MAX_DEPTH} levels deep")));
        }
        let include = value.as_object_mut().and_then(|members| members.shift_remove(INCLUDE));
        let children: Vec<&mut Value> = match &mut value {
            Value::Object(members) => members.values_mut().collect(),
            Value::Array(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        };
        for child in children {
            *child = self.resolve(child.take(), chain, depth + 1, budget)?;
        }
        let Some(include) = include else { return Ok(value) };

        let mut merged = Value::Object(Map::new());
        for included in self.open_all(file, &include)? {
            budget.includes += 1;
            budget.bytes += self.files[included].text.as_ref().map_or(0, String::len) as u64;
            if chain.contains(&included) {
                return Err(self.refusal(
                    file,
                    format!("`$include` leads back to {}", self.files[included].path.display()),
                ));
            } else if chain.len() > MAX_INCLUDE_DEPTH {
                return Err(self.refusal(
                    file,
                    format!("`$include` goes more than {MAX_INCLUDE_DEPTH} files deep"),
                ));
            } else if budget.includes > MAX_INCLUDES || budget.bytes > MAX_BYTES {
                return Err(self.refusal(
                    file,
                    format!(
                        "`$include` brings in more than {MAX_INCLUDES} files or {} MiB",
                        MAX_BYTES >> 20
                    ),
                ));
            }
            chain.push(included);
            merge(
                &mut merged,
                self.resolve(self.files[included].value.clone(), chain, depth, budget)?,
            );
            chain.pop();
        }
        if value.as_object().is_some_and(|siblings| !siblings.is_empty()) {
            merge(&mut merged, value);
        }
        Ok(merged)
    }

    fn open_all(&mut self, from: usize, include: &Value) -> Result<Vec<usize>, ConfigError> {
        let names = include.as_array().map_or(std::slice::from_ref(include), Vec::as_slice);
        let open = |name: &Value| match name.as_str() {
            Some(name) => self.open(from, name),
            None => {
                Err(self.refusal(from, "`$include` takes a path or a list of paths".to_owned()))
            }
        };
        names.iter().map(open).collect()
    }

    fn open(&mut self, from: usize, name: &str) -> Result<usize, ConfigError> {
        let path = files::directory_of(&self.files[from].path).join(name);
        let real = path
            .canonicalize()
            .map_err(|error| self.refusal(from, format!("cannot include {name}: {error}")))?;
        if !self
            .roots
            .iter()
            .filter_map(|root| root.canonicalize().ok())
            .any(|root| real.starts_with(root))
        {
            return Err(self.refusal(from, format!("{name} is outside the config's directory; add its directory to OPENCLAW_INCLUDE_ROOTS")));
        }
        self.included_as.insert(path);
        if let Some(known) = self.files.iter().position(|file| file.path == real) {
            return Ok(known);
        }
        self.files.push(Source::read(&real)?);
        Ok(self.files.len() - 1)
    }

    fn refusal(&self, file: usize, reason: String) -> ConfigError {
        ConfigError::Include { path: self.files[file].path.clone(), reason }
    }

    /// The file that holds `path` of the merged config, or would hold it, and its path in there.
    pub(crate) fn owner(&mut self, path: &KeyPath) -> (usize, KeyPath) {
        let (file, local, _) = self.follow(0, path.steps());
        (file, local)
    }

    /// Also returns how many of `steps` exist there. Only for sources that have been merged once.
    fn follow(&mut self, file: usize, steps: &[String]) -> (usize, KeyPath, usize) {
        let mut local = KeyPath::default();
        let mut best = None;
        let mut found = 0;
        for (taken, step) in steps.iter().enumerate() {
            let include =
                local.get(&self.files[file].value).and_then(|node| node.get(INCLUDE)).cloned();
            let included = include.and_then(|include| self.open_all(file, &include).ok());
            for candidate in included.unwrap_or_default() {
                let (owner, path, depth) = self.follow(candidate, &steps[taken..]);
                // Later files override earlier ones.
                if best.as_ref().is_none_or(|(_, _, deepest)| taken + depth >= *deepest) {
                    best = Some((owner, path, taken + depth));
                }
            }
            local = local.join(step);
            found += usize::from(local.get(&self.files[file].value).is_some());
        }
        // Keys beside an `$include` override it, but a key that is new everywhere goes inside.
        best.filter(|(_, _, depth)| *depth >= found && found < steps.len())
            .unwrap_or((file, local, found))
    }

    /// Fills in the file, line and column of each issue.
    pub(crate) fn locate<'i>(&mut self, issues: impl IntoIterator<Item = &'i mut Issue>) {
        let mut by_file: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for issue in issues {
            let (file, local) = self.owner(&issue.path);
            by_file.entry(file).or_default().push((local, issue));
        }
        for (file, owned) in by_file {
            let Source { path, text: Some(text), .. } = &self.files[file] else { continue };
            let positions = Locator::new(text).positions(owned.iter().map(|(at, _)| at.steps()));
            for ((_, issue), (line, column)) in owned.into_iter().zip(positions) {
                issue.location = Some(format!("{}:{line}:{column}", path.display()));
            }
        }
    }
}

/// OpenClaw's merge: objects by key, lists end to end, anything else replaced.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (base, over) => *base = over,
    }
}
