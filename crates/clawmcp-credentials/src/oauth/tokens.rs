//! The token endpoint.

use std::pin::Pin;

use oauth2::basic::{BasicClient, BasicErrorResponse, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, PkceCodeVerifier, RefreshToken, RequestTokenError,
    Scope, TokenResponse, TokenUrl,
};
use reqwest::StatusCode;
use reqwest::header::AUTHORIZATION;
use serde_json::json;

use super::{fetch, reason};
use crate::record::{Grant, Renewal, Terms, now};
use crate::{Account, Error, ErrorKind};

/// Why the token endpoint gave no token.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(crate) struct Failure {
    pub(crate) error: Error,
    /// It said that the grant or the client is no longer valid.
    pub(crate) is_revoked: bool,
    /// It may have looked for the client's secret in another place.
    may_have_missed_secret: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, is_revoked: false, may_have_missed_secret: false }
    }
}

impl From<Failure> for Error {
    fn from(Failure { error, .. }: Failure) -> Self {
        Self::new(error.kind(), format!("could not get a token: {error}"))
    }
}

/// What a token is asked for with.
#[derive(Clone, Copy)]
pub(crate) enum Proof<'a> {
    Code { code: &'a str, verifier: &'a str },
    RefreshToken(&'a str),
    ClientCredentials,
}

/// Some servers offer both ways to send a client's secret, and read only one. The grant keeps the
/// way that worked.
pub(crate) async fn request(
    account: &Account,
    terms: &Terms,
    proof: Proof<'_>,
) -> Result<Grant, Failure> {
    let first = match request_once(account, terms, proof).await {
        Err(failure) if failure.may_have_missed_secret && terms.client.secret.is_some() => failure,
        outcome => return outcome,
    };
    let mut terms = terms.clone();
    terms.client.posts_secret = !terms.client.posts_secret;
    let second = request_once(account, &terms, proof).await;
    second.map_err(|second| if second.may_have_missed_secret { first } else { second })
}

async fn request_once(
    account: &Account,
    terms: &Terms,
    proof: Proof<'_>,
) -> Result<Grant, Failure> {
    let client = client(terms)?;
    match proof {
        Proof::Code { code, verifier } => {
            let mut request = client
                .exchange_code(AuthorizationCode::new(code.to_owned()))
                .set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()))
                .add_extra_param("redirect_uri", &terms.client.redirect_uri);
            if let Some(resource) = &terms.resource {
                request = request.add_extra_param("resource", resource);
            }
            let endpoint = Endpoint::new(account, terms, &[code, verifier]);
            grant(request.request_async(&endpoint).await, terms, Renewal::Impossible)
        }
        Proof::RefreshToken(secret) => {
            let token = RefreshToken::new(secret.to_owned());
            let mut request = client.exchange_refresh_token(&token);
            if let Some(resource) = &terms.resource {
                request = request.add_extra_param("resource", resource);
            }
            let endpoint = Endpoint::new(account, terms, &[secret]);
            // A response without a refresh token means that the old one stays good.
            let unchanged = Renewal::RefreshToken(secret.to_owned());
            grant(request.request_async(&endpoint).await, terms, unchanged)
        }
        Proof::ClientCredentials => {
            let mut request = client
                .exchange_client_credentials()
                .add_scopes(terms.scopes.iter().cloned().map(Scope::new));
            if let Some(resource) = &terms.resource {
                request = request.add_extra_param("resource", resource);
            }
            let endpoint = Endpoint::new(account, terms, &[]);
            let grant = grant(request.request_async(&endpoint).await, terms, Renewal::Impossible)?;
            Ok(Grant { renewal: Renewal::ClientCredentials, ..grant })
        }
    }
}

type TokenClient =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

fn client(terms: &Terms) -> Result<TokenClient, Error> {
    let endpoint = TokenUrl::new(terms.token_endpoint.clone())
        .map_err(|_| Error::refused("the token endpoint is not a URL"))?;
    let client = BasicClient::new(ClientId::new(terms.client.id.clone()))
        .set_token_uri(endpoint)
        .set_auth_type(if terms.client.posts_secret {
            AuthType::RequestBody
        } else {
            AuthType::BasicAuth
        });
    Ok(match &terms.client.secret {
        Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
        None => client,
    })
}

fn grant(
    response: Result<BasicTokenResponse, RequestTokenError<Failure, BasicErrorResponse>>,
    terms: &Terms,
    otherwise: Renewal,
) -> Result<Grant, Failure> {
    let response = response.map_err(|error| match error {
        RequestTokenError::Request(failure) => failure,
        // The other variants carry the response's body.
        _ => Error::refused("the token endpoint's answer is not a token").into(),
    })?;
    let issued_at = now();
    Ok(Grant {
        terms: terms.clone(),
        access_token: response.access_token().secret().clone(),
        renewal: response
            .refresh_token()
            .map_or(otherwise, |token| Renewal::RefreshToken(token.secret().clone())),
        issued_at,
        expires_at: response
            .expires_in()
            .map(|life| issued_at.saturating_add(life.as_secs().saturating_mul(1000))),
        renewal_refused: false,
    })
}

/// Carries oauth2's request, and tidies the answer into the form that it insists on.
struct Endpoint<'a> {
    account: &'a Account,
    secrets: Vec<&'a str>,
}

impl<'a> Endpoint<'a> {
    fn new(account: &'a Account, terms: &'a Terms, sent: &[&'a str]) -> Self {
        Self {
            account,
            secrets: sent.iter().copied().chain(terms.client.secret.as_deref()).collect(),
        }
    }

    async fn post(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let basic = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let basic = basic.map(str::to_owned);
        let request =
            request.try_into().map_err(|_| Error::refused("the token endpoint is not a URL"))?;
        let (status, body) = fetch(self.account, request).await?;
        if status.is_success()
            && body["access_token"].as_str().is_some_and(|token| !token.is_empty())
        {
            let lifetime = body["expires_in"]
                .to_string()
                .trim_matches('"')
                .split('.')
                .next()
                .and_then(|seconds| seconds.parse::<u64>().ok());
            let refresh_token = body["refresh_token"].as_str().filter(|token| !token.is_empty());
            let tidy = json!({"token_type": "Bearer", "access_token": body["access_token"], "refresh_token": refresh_token, "expires_in": lifetime});
            return Ok(HttpResponse::new(tidy.to_string().into_bytes()));
        }
        let secrets: Vec<&str> = self.secrets.iter().copied().chain(basic.as_deref()).collect();
        let reason = reason(self.account, status, &body, &secrets);
        let code = body["error"].as_str();
        if is_outage(status, code) {
            return Err(Error::new(ErrorKind::Unreachable, reason).into());
        }
        let blames_client = matches!(code, Some("invalid_client" | "unauthorized_client"));
        Err(Failure {
            error: Error::refused(reason),
            is_revoked: blames_client || code == Some("invalid_grant"),
            may_have_missed_secret: blames_client
                || code == Some("invalid_request")
                || (status == StatusCode::UNAUTHORIZED && code != Some("invalid_grant")),
        })
    }
}

/// Whether the answer says nothing about the request, like the page of a hotel's network.
fn is_outage(status: StatusCode, code: Option<&str>) -> bool {
    matches!(status.as_u16(), 407 | 408 | 429 | 500..)
        || matches!(code, Some("temporarily_unavailable" | "server_error"))
        || (code.is_none() && !status.is_client_error())
}

impl<'c> AsyncHttpClient<'c> for Endpoint<'_> {
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, Failure>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.post(request))
    }
}
