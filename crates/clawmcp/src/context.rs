use std::io::IsTerminal;
use std::sync::Arc;

use clawmcp_config::{Config, Environment, Paths};
use clawmcp_oversight::Oversight;
use clawmcp_registry::Registry;
use clawmcp_service::Service;

use crate::team::{self, Postgres};
use crate::{output, platform};

/// What every command starts from.
pub(crate) struct Context {
    pub(crate) paths: Paths,
    pub(crate) environment: Environment,
    pub(crate) profile: Option<String>,
    /// The store of `paths`, if that is a team's.
    pub(crate) postgres: Option<Postgres>,
}

impl Context {
    pub(crate) fn new(profile: Option<&str>) -> anyhow::Result<Self> {
        let environment = Environment::from_process();
        let url = environment.var(team::VARIABLE).filter(|url| !url.trim().is_empty());
        let postgres = url.map(|url| Postgres::new(url, &environment)).transpose()?;
        let paths = Paths::resolve(&environment, profile)?;
        let paths = paths.with_shared_store(postgres.as_ref().map(Postgres::store));
        Ok(Self { paths, environment, profile: profile.map(str::to_owned), postgres })
    }

    pub(crate) fn registry(&self) -> Registry {
        Registry::at(self.paths.clone(), self.environment.clone())
    }

    pub(crate) fn oversight(&self) -> Arc<Oversight> {
        Oversight::of(&self.paths)
    }

    pub(crate) fn service(&self) -> Service {
        Service::of(&self.paths)
    }

    /// Whether every server is to be used through the service. `flag` is the command's `--shared`.
    pub(crate) fn is_shared(&self, flag: bool) -> bool {
        let stated = self.environment.var("CLAWMCP_SHARED").unwrap_or_default().trim();
        flag || stated == "1" || stated.eq_ignore_ascii_case("true")
    }

    /// Reads the config, and warns of what is wrong outside its entries.
    pub(crate) fn config(&self) -> anyhow::Result<Config> {
        let config = self.registry().config()?;
        for issue in config.settings_issues() {
            output::warn(&issue.to_string());
        }
        Ok(config)
    }

    /// For a URL that has been printed, so a browser that does not open is no failure.
    pub(crate) fn open_browser(&self, url: &str) {
        let _ = match self.environment.var("BROWSER").filter(|browser| !browser.is_empty()) {
            Some(browser) => open::with_detached(url, browser),
            None if std::io::stderr().is_terminal() && platform::has_desktop(&self.environment) => {
                open::that_detached(url)
            }
            None => Ok(()),
        };
    }

    /// The config file, for messages.
    pub(crate) fn file(&self) -> std::path::Display<'_> {
        self.paths.config_file().display()
    }
}
