//! The user's home, and what of ours no confined program may reach.

use std::path::{Path, PathBuf};

use clawmcp_config::common::{RULES_FILE, STORE_KEY_FILE_VARIABLE};
use clawmcp_config::{Digest, Environment, Paths};

use crate::paths::real;

/// Where a user's files and ours are.
#[derive(Debug, Clone)]
pub struct Places {
    pub(crate) user_home: PathBuf,
    own_state: PathBuf,
    /// Whoever reads these has the servers' keys, and whoever writes them can lift confinement.
    config_files: Vec<PathBuf>,
}

impl Places {
    /// `included` are the files that the config includes.
    pub fn new<'a>(
        paths: &Paths,
        environment: &Environment,
        included: impl IntoIterator<Item = &'a Path>,
    ) -> Self {
        let stated = environment.var("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let mut config_files = vec![paths.config_file().to_owned(), paths.state_dir().join(".env")];
        // These may lie elsewhere than the rest of our state, or be links that lead elsewhere.
        config_files.push(paths.own_state_dir().join(RULES_FILE));
        let key_file = environment.var(STORE_KEY_FILE_VARIABLE).filter(|it| !it.is_empty());
        config_files.extend(key_file.and_then(|file| std::path::absolute(file).ok()));
        config_files.extend(included.into_iter().map(Path::to_owned));
        Self {
            user_home: stated.unwrap_or_else(|| paths.expand_home("~")),
            own_state: paths.own_state_dir(),
            config_files,
        }
    }

    /// The directory that holds this server's home and downloads.
    pub fn directory_of(&self, server: &str) -> PathBuf {
        let readable = server.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c));
        // The digest keeps apart names that differ in case, or in what was left out.
        let digest = Digest::of(server).to_string();
        let name = format!("{}-{digest:.16}", readable.take(40).collect::<String>());
        self.own_state.join("confined").join(name)
    }

    pub(crate) fn guarded(&self) -> Guarded {
        let named = self.config_files.iter().chain([&self.own_state]);
        // A link could be replaced, so its own place counts as well as its target.
        let place = |path: &Path| Some(real(path.parent()?).join(path.file_name()?));
        Guarded {
            paths: named.flat_map(|path| [Some(real(path)), place(path)]).flatten().collect(),
            user_home: real(&self.user_home),
        }
    }
}

/// The real paths of [`Places`].
#[derive(Debug, Clone)]
pub(crate) struct Guarded {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) user_home: PathBuf,
}

impl Guarded {
    /// What of ours a grant of the real `path` would expose.
    pub(crate) fn exposed_by(&self, path: &Path) -> Option<&Path> {
        let overlaps = |ours: &&PathBuf| ours.starts_with(path) || path.starts_with(ours);
        self.paths.iter().find(overlaps).map(PathBuf::as_path)
    }

    /// Whether the real `path` is too much to grant or suggest unless the user names it.
    pub(crate) fn is_too_wide(&self, path: &Path) -> bool {
        self.user_home.starts_with(path)
            || [".ssh", ".gnupg"].iter().any(|keys| path.starts_with(self.user_home.join(keys)))
            || self.exposed_by(path).is_some()
    }
}
