//! Renewing a token while the store takes nothing, as on a full disk.

use std::sync::{Arc, Mutex, MutexGuard};

use clawmcp_config::{Environment, Server};
use clawmcp_credentials::{Account, Credentials, Error, ErrorKind, Store};
use clawmcp_testkit::mcp::Mock;
use clawmcp_testkit::oauth::OAuthMock;
use secrecy::{ExposeSecret, SecretString};

use crate::support::until;

#[derive(Default)]
struct Disk(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    record: Option<SecretString>,
    writes_left: usize,
}

impl Disk {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }
}

impl Store for Disk {
    fn lock(&self, _: &str) -> Result<Box<dyn Send>, Error> {
        Ok(Box::new(()))
    }

    fn read(&self, _: &str) -> Result<Option<SecretString>, Error> {
        Ok(self.contents().record.clone())
    }

    fn read_summary(&self, _: &str) -> Result<Option<String>, Error> {
        Ok(None)
    }

    fn write(&self, _: &str, record: &SecretString, _: &str) -> Result<(), Error> {
        let mut contents = self.contents();
        let full = || Error::new(ErrorKind::Store, "no space left");
        contents.writes_left = contents.writes_left.checked_sub(1).ok_or_else(full)?;
        contents.record = Some(record.clone());
        Ok(())
    }

    fn remove(&self, _: &str) -> Result<(), Error> {
        self.contents().record = None;
        Ok(())
    }
}

/// The sign-in as a new process sees it.
fn account(disk: &Arc<Disk>, mock: &OAuthMock) -> Account {
    let server = Server::new("s", &mock.entry(), &Environment::default()).unwrap();
    Credentials::new(disk.clone()).account(&Arc::new(server)).unwrap()
}

async fn signed_in() -> (Arc<Disk>, OAuthMock) {
    let (disk, mock) = (Arc::new(Disk::default()), OAuthMock::start());
    disk.contents().writes_left = usize::MAX;
    let account = account(&disk, &mock);
    let login = account.begin_login(None).await.unwrap();
    account.finish_login(&mock.approve(login.url())).await.unwrap();
    (disk, mock)
}

async fn renew(account: &Account) -> Result<String, Error> {
    let renewed = account.token_instead_of(&account.token().await?).await?;
    Ok(renewed.secret.expose_secret().to_owned())
}

#[tokio::test]
async fn a_refresh_token_is_not_spent_while_the_store_is_full() {
    let (disk, mock) = signed_in().await;
    disk.contents().writes_left = 0;
    let error = renew(&account(&disk, &mock)).await.unwrap_err().to_string();
    assert!(error.ends_with("the sign-in is kept: no space left"), "{error}");
    assert!(mock.token_requests("refresh_token").is_empty());
    disk.contents().writes_left = usize::MAX;
    renew(&account(&disk, &mock)).await.unwrap();
}

#[tokio::test]
async fn tokens_that_arrive_as_the_store_fills_are_used_and_stored_later() {
    let (disk, mock) = signed_in().await;
    disk.contents().writes_left = 1;
    let running = account(&disk, &mock);
    let renewed = renew(&running).await.unwrap();
    let is_stored = || disk.contents().record.as_ref().unwrap().expose_secret().contains(&renewed);
    assert!(!is_stored());
    assert_eq!(running.token().await.unwrap().secret.expose_secret(), renewed);
    disk.contents().writes_left = usize::MAX;
    until("the tokens to be stored", async || is_stored()).await;
    renew(&account(&disk, &mock)).await.unwrap();
}
