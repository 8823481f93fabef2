//! Signing in. The two halves of a browser login meet in the store, so they may be two processes.

use std::collections::HashMap;

use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use secrecy::{ExposeSecret, SecretString};

use crate::oauth::discovery::{self, Authority};
use crate::oauth::tokens::{self, Proof};
use crate::oauth::{issuer, registration};
use crate::record::{Client, Pending, Record, Terms, add_scopes};
use crate::{Account, Callback, Error, ErrorKind};

const DEFAULT_REDIRECT: &str = "http://127.0.0.1:8989/oauth/callback";

/// A client that the user registered with the authorization server by hand.
#[derive(Debug, Clone)]
pub struct GivenClient {
    id: String,
    secret: Option<SecretString>,
}

impl GivenClient {
    /// A public client has no secret.
    pub fn new(id: impl Into<String>, secret: Option<SecretString>) -> Self {
        Self { id: id.into(), secret }
    }
}

/// A login that waits for the user's approval in a browser.
pub struct PendingLogin {
    pub(crate) account: Account,
    pub(crate) redirect_uri: String,
    url: String,
}

impl PendingLogin {
    /// The page where the user approves.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Listens on the loopback address that the browser will return to.
    pub async fn listen(&self) -> Result<Callback<'_>, Error> {
        Callback::bind(self).await
    }
}

impl Account {
    /// Finds the authorization server and starts a login. An earlier sign-in works until it ends.
    ///
    /// A `client` is stored, and later logins use it too.
    pub async fn begin_login(&self, client: Option<GivenClient>) -> Result<PendingLogin, Error> {
        let (authority, terms, given_client) = self.negotiate(client, true).await?;
        let invalid =
            |_| Error::refused("the authorization endpoint or the redirect URL is not valid");
        let endpoint = authority.authorization_endpoint.ok_or_else(|| {
            Error::refused(
                "its authorization server offers no browser login; try --client-credentials",
            )
        })?;
        let oauth = oauth2::basic::BasicClient::new(ClientId::new(terms.client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint))
            .set_redirect_uri(
                RedirectUrl::new(terms.client.redirect_uri.clone()).map_err(invalid)?,
            );
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = oauth
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(terms.scopes.iter().cloned().map(Scope::new));
        if let Some(resource) = &terms.resource {
            request = request.add_extra_param("resource", resource);
        }
        // OpenID Connect ignores `offline_access` without this.
        if terms.scopes.iter().any(|scope| scope == "offline_access") {
            request = request.add_extra_param("prompt", "consent");
        }
        let (url, state) = request.url();

        let login = PendingLogin {
            account: self.clone(),
            redirect_uri: terms.client.redirect_uri.clone(),
            url: url.into(),
        };
        let pending = Pending {
            terms,
            state: state.into_secret(),
            verifier: verifier.into_secret(),
            promises_issuer: authority.promises_issuer,
        };
        self.update(move |record| {
            (record.pending, record.given_client) = (Some(pending), given_client)
        })
        .await?;
        Ok(login)
    }

    /// Ends the login that was begun last. `answer` is the code, or the whole URL that the browser
    /// was sent to. After a failure the login is still open.
    pub async fn finish_login(&self, answer: &str) -> Result<(), Error> {
        self.own_settings()?;
        let (this, answer) = (self.clone(), answer.trim().to_owned());
        self.uninterrupted(async move {
            let _guard = this.blocking(Self::lock).await?;
            let mut record = this.blocking(Self::read).await?;
            let pending = record
                .pending
                .as_ref()
                .ok_or_else(|| this.login_required("no login is waiting for a code"))?;
            let code = code_in(&answer, pending)?;
            let proof = Proof::Code { code: &code, verifier: &pending.verifier };
            let grant = tokens::request(&this, &pending.terms, proof).await?;
            record.signed_in(grant);
            this.blocking(move |account| account.write(&record)).await
        })
        .await
    }

    /// Signs in as the client itself, with no user and no browser.
    pub async fn login_as_client(&self, client: Option<GivenClient>) -> Result<(), Error> {
        let (_, terms, given_client) = self.negotiate(client, false).await?;
        let grant = tokens::request(self, &terms, Proof::ClientCredentials).await?;
        self.update(move |record| {
            record.given_client = given_client;
            record.signed_in(grant);
        })
        .await
    }

    /// Settles whom to ask, as which client and for which scopes. Also returns the given client.
    async fn negotiate(
        &self,
        given: Option<GivenClient>,
        for_user: bool,
    ) -> Result<(Authority, Terms, Option<Client>), Error> {
        let settings = self.own_settings()?;
        let record = self.blocking(Self::read_or_start_over).await?;
        let authority = discovery::discover(self).await?;
        let redirect_uri = settings.redirect_url.as_deref().map_or(DEFAULT_REDIRECT, str::trim);
        let grant =
            record.grant.as_ref().filter(|grant| grant.terms.client.issuer == authority.issuer);

        let mut scopes = Vec::new();
        add_scopes(&mut scopes, settings.scope.as_deref().unwrap_or(&authority.suggested_scopes));
        // Scopes that were added on the server's demand stay, unless the entry names its own.
        if settings.scope.is_none() || !record.missing_scopes.is_empty() {
            add_scopes(
                &mut scopes,
                &grant.map(|grant| grant.terms.scopes.join(" ")).unwrap_or_default(),
            );
            add_scopes(&mut scopes, &record.missing_scopes.join(" "));
        }
        // Alone, it would replace the default scopes that asking for none gives.
        if for_user && authority.offers_offline_access && !scopes.is_empty() {
            add_scopes(&mut scopes, "offline_access");
        }

        let given_client = match (given, record.given_client.clone()) {
            (Some(given), _) => Some(authority.client(
                &given.id,
                given.secret.as_ref().map(ExposeSecret::expose_secret),
                redirect_uri,
            )),
            (None, Some(stored)) if stored.issuer == authority.issuer => {
                Some(Client { redirect_uri: redirect_uri.to_owned(), ..stored })
            }
            (None, _) => None,
        };
        let document =
            settings.client_metadata_url.as_deref().filter(|_| authority.reads_client_documents);
        // A registration is used again only while its tokens show that the server still knows it.
        let proven = grant.filter(|grant| {
            grant.terms.client.redirect_uri == redirect_uri
                && grant.terms.scopes == scopes
                && !grant.has_expired()
        });
        let client = match (&given_client, document, proven) {
            (Some(client), ..) if for_user || client.secret.is_some() => client.clone(),
            _ if !for_user => {
                return Err(Error::new(
                    ErrorKind::Settings,
                    "client credentials need --client-id and --client-secret-file",
                ));
            }
            _ if let Some(id) = self.server.client_id() => authority.client(id, None, redirect_uri),
            (_, Some(url), _) => authority.client(url.trim(), None, redirect_uri),
            (_, _, Some(grant)) => grant.terms.client.clone(),
            _ => registration::register(self, &authority, redirect_uri, &scopes).await?,
        };
        let terms = Terms {
            client,
            token_endpoint: authority.token_endpoint.to_string(),
            resource: authority.resource.clone(),
            scopes,
        };
        Ok((authority, terms, given_client))
    }

    fn own_settings(&self) -> Result<&clawmcp_config::schema::OAuth, Error> {
        let settings = self.settings()?;
        match &settings.auth_profile_id {
            Some(id) => Err(Error::new(
                ErrorKind::Settings,
                format!(
                    "its token comes from auth profile `{id}`; sign in with `openclaw models auth login`"
                ),
            )),
            None => Ok(settings),
        }
    }

    /// The store sets a damaged record aside when it writes the new one.
    fn read_or_start_over(&self) -> Result<Record, Error> {
        self.read().or_else(|error| {
            if error.kind() == ErrorKind::Damaged { Ok(Record::default()) } else { Err(error) }
        })
    }

    async fn update(&self, change: impl FnOnce(&mut Record) + Send + 'static) -> Result<(), Error> {
        self.blocking(|account| {
            let _guard = account.lock()?;
            let mut record = account.read_or_start_over()?;
            change(&mut record);
            account.write(&record)
        })
        .await
    }
}

/// The parameters of a redirect, from its URL or its query alone.
pub(crate) fn parameters(redirect: &str) -> HashMap<String, String> {
    let query = redirect.split_once('?').map_or(redirect, |(_, query)| query);
    url::form_urlencoded::parse(query.split('#').next().unwrap_or_default().as_bytes())
        .into_owned()
        .collect()
}

fn code_in(answer: &str, pending: &Pending) -> Result<String, Error> {
    let mut parameters = parameters(answer);
    if !["code", "state", "error"]
        .iter()
        .any(|name| parameters.contains_key(*name) && answer.contains('='))
    {
        // A code copied from the address bar is still percent-encoded.
        return Ok(percent_encoding::percent_decode_str(answer).decode_utf8_lossy().into_owned());
    }
    if parameters.get("state") != Some(&pending.state) {
        return Err(Error::refused(
            "that URL's `state` is not of the login that was begun last; use the newest link",
        ));
    }
    match parameters.get("iss") {
        Some(named) if !issuer::stands_for(&pending.terms.client.issuer, named) => {
            return Err(Error::refused(
                "the answer names another issuer than the one that was asked",
            ));
        }
        None if pending.promises_issuer => {
            return Err(Error::refused(
                "the answer does not name its issuer, although the server promised to",
            ));
        }
        _ => {}
    }
    parameters.remove("code").ok_or_else(|| {
        let reason = ["error", "error_description"]
            .map(|name| parameters.remove(name))
            .into_iter()
            .flatten();
        Error::refused(format!(
            "the sign-in was not approved: {}",
            reason.collect::<Vec<_>>().join(": ")
        ))
    })
}
