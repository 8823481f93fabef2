//! The paths that an entry names, checked and resolved.

use std::path::{Path, PathBuf};

use clawmcp_config::schema::Confine;

use crate::Error;
use crate::paths::{is_within, passes_through};
use crate::places::Guarded;

/// Real paths, none of them beneath one that can be written.
#[derive(Debug, Clone, Default)]
pub(crate) struct Grants {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    /// All of them as they are named, made absolute.
    pub(crate) named: Vec<PathBuf>,
}

impl Grants {
    /// A relative path starts from `directory`.
    pub(crate) fn new(
        confine: &Confine,
        directory: &Path,
        user_home: &Path,
        guarded: &Guarded,
    ) -> Result<Self, Error> {
        let resolve = |key: &str, written: &[String]| {
            let one = |text: &String| {
                let named: PathBuf = match Path::new(text).strip_prefix("~") {
                    Ok(rest) => user_home.join(rest).components().collect(),
                    Err(_) => directory.join(text).components().collect(),
                };
                check(&named, guarded).map(|real| (named.clone(), real)).map_err(|fault| {
                    Error(format!("{}, in `clawmcp.confine.{key}`, {fault}", named.display()))
                })
            };
            written.iter().map(one).collect::<Result<Vec<_>, _>>()
        };
        let (read, write) = (resolve("read", &confine.read)?, resolve("write", &confine.write)?);
        let writable: Vec<_> = write.iter().map(|(_, real)| real.clone()).collect();
        let is_fixed = |(named, _): &&(PathBuf, PathBuf)| !passes_through(named, &writable);
        let fixed = |all: &[_]| all.iter().filter(is_fixed).map(|it| it.1.clone()).collect();
        let mut grants = Self { read: fixed(&read), write: fixed(&write), named: Vec::new() };
        for (named, real) in read.into_iter().chain(write) {
            if passes_through(&named, &writable) && !is_within(&real, &grants.write) {
                return Err(Error(format!(
                    "{} leads to {} through a link that the server can change; if you mean that \
                     path, name it instead",
                    named.display(),
                    real.display()
                )));
            }
            grants.named.push(named);
        }
        Ok(grants)
    }
}

/// The real path, or else what is wrong with it.
fn check(named: &Path, guarded: &Guarded) -> Result<PathBuf, String> {
    let real = named.canonicalize().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => "does not exist; create it, or take it out".to_owned(),
        _ => format!("cannot be reached: {error}"),
    })?;
    match guarded.exposed_by(&real) {
        Some(ours) => Err(format!(
            "would expose {}, which holds your servers' settings or keys; name only the \
             directories that it needs",
            ours.display()
        )),
        None => Ok(real),
    }
}
