//! The store that `CLAWMCP_STORE` names. All that depends on the feature `postgres` is here.

pub(crate) const VARIABLE: &str = "CLAWMCP_STORE";

#[cfg(feature = "postgres")]
pub(crate) use clawmcp_postgres::Postgres;

#[cfg(not(feature = "postgres"))]
pub(crate) use self::absent::Postgres;

#[cfg(not(feature = "postgres"))]
mod absent {
    use std::sync::Arc;

    use clawmcp_config::{Environment, SharedStore};

    pub(crate) enum Postgres {}

    impl Postgres {
        pub(crate) fn new(_: &str, _: &Environment) -> anyhow::Result<Self> {
            anyhow::bail!(
                "{} is set, but this clawmcp was built without the feature `postgres`",
                super::VARIABLE
            )
        }

        pub(crate) fn store(&self) -> SharedStore {
            match *self {}
        }

        pub(crate) fn peers(&self) -> anyhow::Result<Arc<dyn clawmcp_hub::Peers>> {
            match *self {}
        }

        pub(crate) fn status(&self) -> anyhow::Result<serde_json::Value> {
            match *self {}
        }
    }
}
