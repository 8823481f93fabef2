use clawmcp_config::{Environment, Paths};

/// What every command starts from.
pub(crate) struct Context {
    pub(crate) paths: Paths,
    pub(crate) environment: Environment,
}

impl Context {
    pub(crate) fn new(profile: Option<&str>) -> anyhow::Result<Self> {
        let environment = Environment::from_process();
        Ok(Self { paths: Paths::resolve(&environment, profile)?, environment })
    }
}
