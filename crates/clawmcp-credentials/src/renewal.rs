//! Hands out a current access token, renewing it once however many processes ask.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use secrecy::ExposeSecret;

use crate::oauth::challenge::Challenge;
use crate::oauth::tokens::{self, Failure, Proof};
use crate::record::{Grant, RENEWAL_MARGIN, Record, Renewal, add_scopes};
use crate::{AccessToken, Account, Error, ErrorKind, ProfileSource};

impl Account {
    /// The token to send now.
    #[doc(hidden)]
    pub async fn token(&self) -> Result<AccessToken, Error> {
        self.current(None).await
    }

    /// Another token, after the server answered 401 to `refused`.
    #[doc(hidden)]
    pub async fn token_instead_of(&self, refused: &AccessToken) -> Result<AccessToken, Error> {
        self.current(Some(refused.secret.expose_secret())).await
    }

    /// Explains the server's last word, a 401 or 403 with this `WWW-Authenticate` header.
    /// If it asks for more scopes, the next login requests them.
    #[doc(hidden)]
    pub async fn explain_refusal(&self, www_authenticate: &str) -> Error {
        let challenge = Challenge::parse(www_authenticate);
        if let Some(id) = self.settings().ok().and_then(|oauth| oauth.auth_profile_id.as_ref()) {
            return Error::new(
                ErrorKind::LoginRequired,
                format!(
                    "the server refused the token of auth profile `{id}`; sign in again with `openclaw models auth login`"
                ),
            );
        }
        let Some(scopes) =
            challenge.scope.filter(|_| challenge.error.as_deref() == Some("insufficient_scope"))
        else {
            let noted = self.blocking(|account| {
                let _guard = account.lock()?;
                account.note_refusal(account.read()?)
            });
            return noted
                .await
                .err()
                .unwrap_or(self.login_required("the server refused its token"));
        };
        let refusal = self.login_required(&format!("the server wants the scope `{scopes}`"));
        let noted = self.blocking(move |account| {
            let _guard = account.lock()?;
            let mut record = account.read()?;
            record.missing_scopes.clear();
            add_scopes(&mut record.missing_scopes, &scopes);
            if record.grant.is_some() { account.write(&record) } else { Ok(()) }
        });
        noted.await.err().unwrap_or(refusal)
    }

    /// Takes back the note of an earlier refusal, now that the server has accepted `token`.
    #[doc(hidden)]
    pub async fn note_acceptance(&self, token: &AccessToken) {
        if !self.is_doubted.swap(false, Ordering::Relaxed) {
            return;
        }
        let accepted = token.secret.clone();
        let noted = self.blocking(move |account| {
            let _guard = account.lock()?;
            let mut record = account.read()?;
            let grant = record.grant.as_mut();
            let Some(grant) = grant.filter(|it| it.access_token == accepted.expose_secret()) else {
                return Ok(());
            };
            grant.renewal_refused = false;
            account.write(&record)
        });
        if let Err(error) = noted.await {
            tracing::warn!("the sign-in works, but its status cannot say so: {error}");
        }
    }

    async fn current(&self, refused: Option<&str>) -> Result<AccessToken, Error> {
        let token = self.find_or_renew(refused).await?;
        self.server.redactor().add_token(token.secret.expose_secret());
        Ok(token)
    }

    async fn find_or_renew(&self, refused: Option<&str>) -> Result<AccessToken, Error> {
        if let Some(id) = &self.settings()?.auth_profile_id {
            return self.profile_token(id.trim().to_owned(), refused).await;
        }
        let record = self.blocking(Self::read).await?;
        let Some(grant) = record.grant else {
            let borrowed =
                if record.logged_out { None } else { self.blocking(Self::borrowed).await? };
            return match borrowed {
                Some(token) if is_usable(&token, refused, Duration::ZERO) => Ok(token),
                Some(_) => Err(self.login_required(
                    "OpenClaw's token for it is no longer good, and only OpenClaw may renew that",
                )),
                None => Err(self.login_required(if record.revoked {
                    "its sign-in was revoked"
                } else {
                    "it is not signed in"
                })),
            };
        };
        let was_refused = refused == Some(&grant.access_token);
        if !was_refused && !grant.is_due() {
            self.is_doubted.store(grant.renewal_refused, Ordering::Relaxed);
            return Ok(grant.token());
        }
        match self.uninterrupted(self.clone().renew(grant.clone())).await {
            // Renewing early is a precaution, and the old token still has some life in it.
            Err(error)
                if !was_refused
                    && !grant.has_expired()
                    && error.kind() != ErrorKind::LoginRequired =>
            {
                Ok(grant.token())
            }
            outcome => outcome,
        }
    }

    async fn renew(self, seen: Grant) -> Result<AccessToken, Error> {
        let asked_at = Instant::now();
        let mut last_failure = self.renewing.lock().await;
        // Behind a provider that hangs, each caller would otherwise wait out all those before it.
        if let Some((_, error)) = last_failure.as_ref().filter(|(at, _)| *at > asked_at) {
            return Err(error.clone());
        }
        let outcome = self.renew_in_turn(seen).await;
        *last_failure = outcome.as_ref().err().map(|error| (Instant::now(), error.clone()));
        outcome
    }

    async fn renew_in_turn(&self, seen: Grant) -> Result<AccessToken, Error> {
        let stored = self.blocking(Self::read).await?.grant;
        if let Some(renewed) = stored.filter(|grant| !grant.is_same(&seen)) {
            return Ok(renewed.token());
        }
        let _guard = self.blocking(Self::lock).await?;
        // Read again under the lock: another process may have spent this refresh token, or logged out.
        let mut record = self.blocking(Self::read).await?;
        let grant =
            record.grant.clone().ok_or_else(|| self.login_required("it is not signed in"))?;
        if !grant.is_same(&seen) {
            return Ok(grant.token());
        }
        let proof = match &grant.renewal {
            Renewal::RefreshToken(token) => Proof::RefreshToken(token),
            Renewal::ClientCredentials => Proof::ClientCredentials,
            Renewal::Impossible if grant.is_due() && !grant.has_expired() => {
                return Ok(grant.token());
            }
            Renewal::Impossible => {
                self.blocking(move |account| account.note_refusal(record)).await?;
                return Err(
                    self.login_required("its token is no longer good and cannot be renewed")
                );
            }
        };
        let kept = |error: Error| {
            let message = format!("could not renew its token, and the sign-in is kept: {error}");
            Error::new(error.kind(), message)
        };
        // A refresh token is spent only once the store has shown that it can take the next one.
        let unchanged = record.clone();
        self.blocking(move |account| account.write(&unchanged)).await.map_err(kept)?;
        match tokens::request(self, &grant.terms, proof).await {
            Ok(renewed) => {
                let token = record.grant.insert(renewed.clone()).token();
                if let Err(error) = self.blocking(move |account| account.write(&record)).await {
                    tracing::warn!("a renewed token is held in memory for now: {error}");
                    self.hold_unsaved(grant, renewed);
                }
                Ok(token)
            }
            Err(Failure { error, is_revoked: true, .. }) => {
                (record.grant, record.revoked) = (None, true);
                // The next login asks for what this one had.
                add_scopes(&mut record.missing_scopes, &grant.terms.scopes.join(" "));
                self.blocking(move |account| account.write(&record)).await?;
                Err(self.login_required(&format!("its sign-in has ended ({error})")))
            }
            // Many servers have their own words for a refresh token that has expired.
            Err(Failure { error, .. }) if error.kind() == ErrorKind::Refused => {
                self.blocking(move |account| account.note_refusal(record)).await?;
                let reason = format!("the renewal of its token was refused ({error})");
                Err(Error::refused(self.login_required(&reason).to_string()))
            }
            Err(Failure { error, .. }) => Err(kept(error)),
        }
    }

    /// Makes the status ask for a login, although the grant is still tried. The caller holds the lock.
    fn note_refusal(&self, mut record: Record) -> Result<(), Error> {
        let Some(grant) = record.grant.as_mut().filter(|grant| !grant.renewal_refused) else {
            return Ok(());
        };
        grant.renewal_refused = true;
        self.write(&record)
    }

    async fn profile_token(&self, id: String, refused: Option<&str>) -> Result<AccessToken, Error> {
        let wanted = id.clone();
        let stored =
            self.blocking(move |account| account.profile_source()?.profile(&wanted)).await?;
        if is_usable(&stored, refused, RENEWAL_MARGIN) {
            return Ok(stored);
        }
        match self.profile_source()?.renew_profile(&id).await {
            Ok(renewed) if is_usable(&renewed, refused, Duration::ZERO) => return Ok(renewed),
            _ if is_usable(&stored, refused, Duration::ZERO) => return Ok(stored),
            unusable => drop(unusable?),
        }
        let state = if refused.is_some() { "was refused" } else { "has expired" };
        Err(Error::new(
            ErrorKind::LoginRequired,
            format!(
                "the token of auth profile `{id}` {state} and was not renewed; sign in again with `openclaw models auth login`"
            ),
        ))
    }

    pub(crate) fn profile_source(&self) -> Result<&Arc<dyn ProfileSource>, Error> {
        let missing = || {
            Error::new(
                ErrorKind::Settings,
                "it has an `oauth.authProfileId`, but this program has no source of auth profiles",
            )
        };
        self.credentials.profiles.as_ref().ok_or_else(missing)
    }
}

fn is_usable(token: &AccessToken, refused: Option<&str>, margin: Duration) -> bool {
    !token.expires_within(margin) && refused != Some(token.secret.expose_secret())
}
