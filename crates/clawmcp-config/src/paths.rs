use std::path::{Path, PathBuf};

use crate::{ConfigError, Environment, SharedStore};

/// Where OpenClaw keeps its config and state, and where we keep ours.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Paths {
    home: PathBuf,
    state_dir: PathBuf,
    config_file: PathBuf,
    shared_store: Option<SharedStore>,
}

impl Paths {
    /// Finds the paths as OpenClaw does. `profile` is its `--profile NAME`.
    pub fn resolve(environment: &Environment, profile: Option<&str>) -> Result<Self, ConfigError> {
        let setting = |name| environment.var(name).map(str::trim).filter(|value| !value.is_empty());
        let user_home = setting("HOME").or_else(|| setting("USERPROFILE")).map(PathBuf::from);
        let user_home = user_home.or_else(std::env::home_dir);
        let home = match setting("OPENCLAW_HOME") {
            Some(home) => expand(home, &user_home.unwrap_or_default()),
            None => user_home.ok_or(ConfigError::NoHome)?,
        };
        let state_dir = match (setting("OPENCLAW_STATE_DIR"), profile) {
            (Some(directory), _) => expand(directory, &home),
            (None, Some(profile)) => home.join(profile_directory(profile)?),
            (None, None) => current_or_legacy(&home, ".openclaw", ".clawdbot"),
        };
        let config_file = match setting("OPENCLAW_CONFIG_PATH") {
            Some(file) => expand(file, &home),
            None => current_or_legacy(&state_dir, "openclaw.json", "clawdbot.json"),
        };
        Ok(Self { home, state_dir, config_file, shared_store: None })
    }

    /// The home directory, the state directory and the config file, for another process.
    #[doc(hidden)]
    pub fn to_parts(&self) -> [PathBuf; 3] {
        [self.home.clone(), self.state_dir.clone(), self.config_file.clone()]
    }

    /// What [`Self::to_parts`] was made from.
    #[doc(hidden)]
    pub fn from_parts([home, state_dir, config_file]: [PathBuf; 3]) -> Self {
        Self { home, state_dir, config_file, shared_store: None }
    }

    /// With rules, approvals, the history, secrets and sign-ins in this store, if there is one.
    #[doc(hidden)]
    #[must_use]
    pub fn with_shared_store(self, shared_store: Option<SharedStore>) -> Self {
        Self { shared_store, ..self }
    }

    /// What [`Self::with_shared_store`] was given.
    #[doc(hidden)]
    pub fn shared_store(&self) -> Option<&SharedStore> {
        self.shared_store.as_ref()
    }

    /// The config file, which need not exist.
    pub fn config_file(&self) -> &Path {
        &self.config_file
    }

    /// OpenClaw's state directory.
    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// The directory of clawmcp's own files, inside OpenClaw's.
    #[doc(hidden)]
    pub fn own_state_dir(&self) -> PathBuf {
        self.state_dir.join("clawmcp")
    }

    /// Makes a path from the config absolute, with a leading `~` as the home directory.
    #[doc(hidden)]
    pub fn expand_home(&self, path: &str) -> PathBuf {
        expand(path, &self.home)
    }
}

fn expand(path: &str, home: &Path) -> PathBuf {
    let expanded = match Path::new(path).strip_prefix("~") {
        Ok(rest) => home.components().chain(rest.components()).collect(),
        Err(_) => PathBuf::from(path),
    };
    std::path::absolute(&expanded).unwrap_or(expanded)
}

fn profile_directory(profile: &str) -> Result<String, ConfigError> {
    if profile.eq_ignore_ascii_case("default") {
        Ok(".openclaw".to_owned())
    } else if crate::validate::is_identifier(profile) {
        Ok(format!(".openclaw-{profile}"))
    } else {
        Err(ConfigError::Profile(profile.to_owned()))
    }
}

fn current_or_legacy(directory: &Path, current: &str, legacy: &str) -> PathBuf {
    let (current, legacy) = (directory.join(current), directory.join(legacy));
    if !current.exists() && legacy.exists() { legacy } else { current }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_config_as_openclaw_does() {
        let home = tempfile::tempdir().unwrap();
        let find = |vars: &[(&str, &str)], profile| {
            let vars = vars.iter().copied().chain([("HOME", home.path().to_str().unwrap())]);
            Paths::resolve(&Environment::from_vars(vars), profile).map(|paths| paths.config_file)
        };
        for (vars, profile, expected) in [
            (&[][..], None, ".openclaw/openclaw.json"),
            (&[], Some("work"), ".openclaw-work/openclaw.json"),
            (&[], Some("Default"), ".openclaw/openclaw.json"),
            (&[("OPENCLAW_PROFILE", "work")], None, ".openclaw/openclaw.json"),
            (&[("OPENCLAW_HOME", "~/h")], None, "h/.openclaw/openclaw.json"),
            (&[("OPENCLAW_STATE_DIR", "~/s")], Some("work"), "s/openclaw.json"),
            (&[("OPENCLAW_CONFIG_PATH", " ~/c.json5 ")], None, "c.json5"),
            (&[("OPENCLAW_CONFIG_PATH", "")], None, ".openclaw/openclaw.json"),
        ] {
            assert_eq!(find(vars, profile).unwrap(), home.path().join(expected), "{vars:?}");
        }
        assert!(find(&[], Some("../x")).is_err());

        let legacy = home.path().join(".clawdbot/clawdbot.json");
        crate::files::write_private(&legacy, "{}").unwrap();
        assert_eq!(find(&[], None).unwrap(), legacy);
    }
}
