//! Reading and editing real files.

mod reading;
#[cfg(unix)]
mod writing;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Config, ConfigError, Environment, Paths, files};

struct Home {
    directory: TempDir,
    environment: Environment,
    paths: Paths,
}

impl Home {
    fn with(config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut environment =
            Environment::from_vars([("HOME", directory.path().to_str().unwrap())]);
        environment.project_dir = Some(directory.path().to_owned());
        let paths = Paths::resolve(&environment, None).unwrap();
        files::write_private(paths.config_file(), config).unwrap();
        Self { directory, environment, paths }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn load(&self) -> Config {
        Config::load(&self.paths, &self.environment).unwrap()
    }

    fn set(&self, name: &str, entry: Value) -> Result<(), ConfigError> {
        Config::edit(&self.paths, &self.environment, |draft| draft.set_server(name, entry))
    }
}
