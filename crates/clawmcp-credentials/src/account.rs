use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use clawmcp_config::redact::shell_word;
use clawmcp_config::schema::{Identity, OAuth};
use clawmcp_config::{Digest, HttpLaunch, Launch, Server};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Mutex, OnceCell};
use tokio_util::task::TaskTracker;

use crate::record::{self, Record, Summary};
use crate::unsaved::Unsaved;
use crate::{Error, ErrorKind, ProfileSource, Store};

/// The sign-ins of all servers. Cheap to clone.
#[derive(Clone)]
pub struct Credentials {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) profiles: Option<Arc<dyn ProfileSource>>,
    /// Token requests, which must reach the store even if their caller has given up.
    pub(crate) renewals: TaskTracker,
    pub(crate) unsaved: Unsaved,
}

/// One HTTP server's sign-in. Cheap to clone.
#[derive(Clone)]
pub struct Account {
    pub(crate) credentials: Credentials,
    pub(crate) server: Arc<Server>,
    pub(crate) launch: Arc<HttpLaunch>,
    pub(crate) id: Arc<str>,
    /// Whether the token that was handed out last has been refused before.
    pub(crate) is_doubted: Arc<AtomicBool>,
    revealed: Arc<OnceCell<Arc<Server>>>,
    /// Of many calls that find the token old, only one at a time goes for the store's lock.
    pub(crate) renewing: Arc<Mutex<Option<(Instant, Error)>>>,
}

impl Credentials {
    /// Sign-ins that are kept in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, profiles: None, renewals: TaskTracker::new(), unsaved: Unsaved::default() }
    }

    /// Also takes tokens from another program.
    #[must_use]
    pub fn with_profiles(self, profiles: Arc<dyn ProfileSource>) -> Self {
        Self { profiles: Some(profiles), ..self }
    }

    /// The sign-in of a server that has a URL, whether or not its entry asks for OAuth.
    pub fn account(&self, server: &Arc<Server>) -> Result<Account, Error> {
        let Some(Launch::Http(launch)) = server.launch() else {
            return Err(Error::new(
                ErrorKind::Settings,
                format!("`{}` has no URL, and only remote servers have a sign-in", server.name()),
            ));
        };
        let digest = Digest::of(format!("{}\0{}", server.name(), launch.url.expose_secret()));
        let id = format!("{:.32}", digest.to_string());
        Ok(Account {
            credentials: self.clone(),
            server: server.clone(),
            launch: Arc::new(launch.clone()),
            id: id.into(),
            is_doubted: Arc::default(),
            revealed: Arc::default(),
            renewing: Arc::default(),
        })
    }

    /// Waits for token requests that are under way. Exiting before then could lose a sign-in.
    pub async fn settle(&self) {
        self.renewals.close();
        self.renewals.wait().await;
        self.save_unsaved().await;
    }
}

impl Account {
    /// Signs out. From now on another program's sign-in to this server is not borrowed either.
    ///
    /// Blocks until a refresh that is under way has ended, so that it cannot bring tokens back.
    pub fn logout(&self) -> Result<(), Error> {
        self.refuse_per_requester()?;
        let _guard = self.lock()?;
        self.credentials.store.remove(&self.id)?;
        if matches!(self.borrowed(), Ok(Some(_))) {
            self.write(&Record { logged_out: true, ..Record::default() })
        } else {
            Ok(())
        }
    }

    /// Erases whatever is stored, for a server that is no longer in the config. Blocks.
    #[doc(hidden)]
    pub fn forget(&self) -> Result<(), Error> {
        if matches!(self.credentials.store.read_summary(&self.id), Ok(None)) {
            return Ok(());
        }
        let _guard = self.lock()?;
        self.credentials.store.remove(&self.id)
    }

    /// Hands whatever is stored to the same server under another name. Blocks.
    #[doc(hidden)]
    pub fn move_to(&self, renamed: &Self) -> Result<(), Error> {
        if self.id == renamed.id
            || matches!(self.credentials.store.read_summary(&self.id), Ok(None))
        {
            return Ok(());
        }
        // Held throughout, so that no renewal spends the refresh token of the copy.
        let _guards = (self.lock()?, renamed.lock()?);
        renamed.write(&self.read()?)?;
        self.credentials.store.remove(&self.id)
    }

    /// Opens the stored record to see that it can be used. Blocks, and may open the keychain.
    #[doc(hidden)]
    pub fn verify(&self) -> Result<(), Error> {
        self.read().map(drop)
    }

    /// The entry's headers, with their stored secrets.
    pub(crate) async fn headers(&self) -> Result<&[(String, SecretString)], Error> {
        let server = self.revealed.get_or_try_init(|| crate::reveal(&self.server)).await?;
        Ok(if let Some(Launch::Http(http)) = server.launch() { &http.headers } else { &[] })
    }

    /// The entry's OAuth settings, if it may use a shared sign-in.
    pub(crate) fn settings(&self) -> Result<&OAuth, Error> {
        self.refuse_per_requester()?;
        let off = || {
            Error::new(
                ErrorKind::Settings,
                format!(
                    "OAuth is off for `{}`; run `clawmcp configure {} --auth oauth`",
                    self.server.name(),
                    self.word()
                ),
            )
        };
        self.launch.oauth.as_ref().ok_or_else(off)
    }

    fn refuse_per_requester(&self) -> Result<(), Error> {
        if self
            .launch
            .oauth
            .as_ref()
            .is_some_and(|oauth| oauth.identity == Some(Identity::PerRequester))
        {
            let reason = "its `oauth.identity` is \"per-requester\": each chat sender signs in through the Gateway, and no shared sign-in may stand in";
            return Err(Error::new(ErrorKind::Settings, reason));
        }
        Ok(())
    }

    pub(crate) fn borrowed(&self) -> Result<Option<crate::AccessToken>, Error> {
        self.credentials
            .profiles
            .as_ref()
            .map_or(Ok(None), |profiles| profiles.sign_in(self.server.name(), &self.launch.url))
    }

    /// The server's name, for a command that we suggest.
    pub(crate) fn word(&self) -> String {
        shell_word(self.server.name())
    }

    pub(crate) fn login_required(&self, reason: &str) -> Error {
        Error::new(
            ErrorKind::LoginRequired,
            format!("{reason}; run `clawmcp login {}`", self.word()),
        )
    }

    pub(crate) fn lock(&self) -> Result<Box<dyn Send>, Error> {
        self.credentials.store.lock(&self.id)
    }

    pub(crate) fn read(&self) -> Result<Record, Error> {
        let text =
            self.credentials.store.read(&self.id).map_err(|error| self.with_remedy(error))?;
        let record = text.map(|text| self.parse(text.expose_secret())).transpose()?;
        Ok(self.with_unsaved(record.unwrap_or_default()))
    }

    pub(crate) fn summary(&self) -> Result<Summary, Error> {
        let text = self
            .credentials
            .store
            .read_summary(&self.id)
            .map_err(|error| self.with_remedy(error))?;
        text.map_or_else(|| Ok(Summary::default()), |text| self.parse(&text))
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, text: &str) -> Result<T, Error> {
        record::decode(text).map_err(|error| self.with_remedy(error))
    }

    fn with_remedy(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Damaged => {
                Error::new(ErrorKind::Damaged, self.login_required(&error.to_string()).to_string())
            }
            _ => error,
        }
    }

    /// The caller holds [`Self::lock`].
    pub(crate) fn write(&self, record: &Record) -> Result<(), Error> {
        self.credentials.store.write(
            &self.id,
            &record::encode(record).into(),
            &record::encode(&record.summary()),
        )?;
        self.forget_unsaved();
        Ok(())
    }

    /// Runs store calls, which block, away from the async runtime.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || work(&this)).await.map_err(interrupted)?
    }

    /// Runs `work` to its end even if the returned future is dropped.
    pub(crate) async fn uninterrupted<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.credentials.renewals.spawn(work).await.map_err(interrupted)?
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn interrupted(error: tokio::task::JoinError) -> Error {
    Error::new(ErrorKind::Store, format!("the work on the sign-in was interrupted: {error}"))
}
