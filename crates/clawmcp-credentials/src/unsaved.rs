//! Renewed tokens that the store did not take. The old refresh token is spent by then, so they are
//! used from memory and offered to the store until it takes them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::record::{Grant, Record};
use crate::{Account, Credentials, Error};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// By the id of their record.
#[derive(Clone, Default)]
pub(crate) struct Unsaved(Arc<Mutex<HashMap<Arc<str>, Renewed>>>);

struct Renewed {
    account: Account,
    spent: Grant,
    grant: Grant,
}

impl Unsaved {
    fn all(&self) -> MutexGuard<'_, HashMap<Arc<str>, Renewed>> {
        clawmcp_config::common::lock(&self.0)
    }
}

impl Account {
    pub(crate) fn hold_unsaved(&self, spent: Grant, grant: Grant) {
        let account = self.clone();
        let renewed = Renewed { account: account.clone(), spent, grant };
        self.credentials.unsaved.all().insert(self.id.clone(), renewed);
        tokio::spawn(async move {
            while account.blocking(Self::save_unsaved).await.is_err() {
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
        });
    }

    /// The record with its renewed grant, unless a login or a logout has come in between.
    pub(crate) fn with_unsaved(&self, mut record: Record) -> Record {
        if let Some(renewed) = self.credentials.unsaved.all().get(&self.id)
            && let Some(stored) = record.grant.as_mut().filter(|it| it.is_same(&renewed.spent))
        {
            stored.clone_from(&renewed.grant);
        }
        record
    }

    pub(crate) fn forget_unsaved(&self) {
        self.credentials.unsaved.all().remove(&self.id);
    }

    fn save_unsaved(&self) -> Result<(), Error> {
        let _guard = self.lock()?;
        let record = self.read()?;
        if record.grant.is_some() {
            self.write(&record)?;
        }
        self.forget_unsaved();
        Ok(())
    }
}

impl Credentials {
    /// The last attempt, before the process ends.
    pub(crate) async fn save_unsaved(&self) {
        let accounts: Vec<_> = self.unsaved.all().values().map(|it| it.account.clone()).collect();
        for account in accounts {
            if let Err(error) = account.blocking(Account::save_unsaved).await {
                let reason = format!("a renewed token could not be stored ({error})");
                tracing::warn!("{}", account.login_required(&reason));
            }
        }
    }
}
