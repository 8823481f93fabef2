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
use crate::record::{Grant, Pending, Renewal, Terms, now};
use crate::{Account, Error, ErrorKind};

/// Why the token endpoint gave no token.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// It said that the grant or the client is no longer valid.
    #[error(transparent)]
    Revoked(Error),
    /// Anything else, which may pass.
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Revoked(error) | Failure::Other(error)) = failure;
        Self::new(error.kind(), format!("could not get a token: {error}"))
    }
}

pub(crate) async fn exchange(
    account: &Account,
    pending: &Pending,
    code: &str,
) -> Result<Grant, Failure> {
    let terms = &pending.terms;
    let client = client(terms)?;
    let mut request = client
        .exchange_code(AuthorizationCode::new(code.to_owned()))
        .set_pkce_verifier(PkceCodeVerifier::new(pending.verifier.clone()))
        .add_extra_param("redirect_uri", &terms.client.redirect_uri);
    if let Some(resource) = &terms.resource {
        request = request.add_extra_param("resource", resource);
    }
    grant(
        request.request_async(&Endpoint::new(account, terms, &[code, &pending.verifier])).await,
        terms,
        Renewal::Impossible,
    )
}

pub(crate) async fn refresh(
    account: &Account,
    terms: &Terms,
    refresh_token: &str,
) -> Result<Grant, Failure> {
    let (client, token) = (client(terms)?, RefreshToken::new(refresh_token.to_owned()));
    let mut request = client.exchange_refresh_token(&token);
    if let Some(resource) = &terms.resource {
        request = request.add_extra_param("resource", resource);
    }
    // A response without a refresh token means that the old one stays good.
    grant(
        request.request_async(&Endpoint::new(account, terms, &[refresh_token])).await,
        terms,
        Renewal::RefreshToken(refresh_token.to_owned()),
    )
}

pub(crate) async fn for_client(account: &Account, terms: &Terms) -> Result<Grant, Failure> {
    let client = client(terms)?;
    let mut request = client
        .exchange_client_credentials()
        .add_scopes(terms.scopes.iter().cloned().map(Scope::new));
    if let Some(resource) = &terms.resource {
        request = request.add_extra_param("resource", resource);
    }
    let grant = grant(
        request.request_async(&Endpoint::new(account, terms, &[])).await,
        terms,
        Renewal::Impossible,
    )?;
    Ok(Grant { renewal: Renewal::ClientCredentials, ..grant })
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
        Err(match body["error"].as_str() {
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Error::new(ErrorKind::Unreachable, reason).into()
            }
            Some("invalid_grant" | "invalid_client" | "unauthorized_client") => {
                Failure::Revoked(Error::refused(reason))
            }
            _ => Error::refused(reason).into(),
        })
    }
}

impl<'c> AsyncHttpClient<'c> for Endpoint<'_> {
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, Failure>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.post(request))
    }
}
