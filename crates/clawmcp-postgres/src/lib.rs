//! A team's rules, approvals, history, secrets and sign-ins in PostgreSQL, and the way by which its
//! replicas reach one another.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! Each process keeps a mirror of the documents, so that a call costs no statement. A writer returns
//! only when every connected mirror has its change.

mod address;
mod approvals;
mod credentials;
mod database;
mod documents;
mod error;
mod history;
mod key;
mod leases;
mod letters;
mod mirror;
mod peers;
mod schema;
mod status;

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::common::lock;
use clawmcp_config::{Environment, SharedStore};

use self::address::Address;
use self::credentials::Vault;
use self::database::Database;
pub use self::error::Error;
use self::key::Key;
pub use self::status::Status;

const GRACE_VARIABLE: &str = "CLAWMCP_STORE_GRACE";
const DEFAULT_GRACE: Duration = Duration::from_mins(15);

/// One database.
pub struct Postgres(Database);

impl Postgres {
    /// `environment` has the key and the grace. It connects only when it is used.
    pub fn new(url: &str, environment: &Environment) -> Result<Self, Error> {
        let stated = environment.var(GRACE_VARIABLE).map(str::trim).filter(|it| !it.is_empty());
        let grace = stated.map_or(Ok(DEFAULT_GRACE), humantime::parse_duration).map_err(|_| {
            Error::Settings(format!("{GRACE_VARIABLE} must be a span of time, such as 15m"))
        })?;
        Database::new(Address::parse(url)?, Key::stated(environment)?, grace).map(Self)
    }

    /// For [`clawmcp_config::Paths::with_shared_store`].
    pub fn store(&self) -> SharedStore {
        let database = Arc::new(self.0.clone());
        let oversight = clawmcp_oversight::store::Store {
            documents: database.clone(),
            approvals: database.clone(),
            history: database.clone(),
        };
        let credentials = clawmcp_credentials::Stores {
            sign_ins: Arc::new(Vault::new(&self.0, documents::SIGN_IN)),
            secrets: Arc::new(Vault::new(&self.0, documents::SECRET)),
        };
        SharedStore::new(database, vec![Box::new(oversight), Box::new(credentials)])
    }

    /// For a hub that is one of several. It connects, and checks the key.
    pub fn peers(&self) -> Result<Arc<dyn clawmcp_hub::Peers>, Error> {
        Ok(Arc::new(peers::Replicas::join(&self.0)?))
    }
}
