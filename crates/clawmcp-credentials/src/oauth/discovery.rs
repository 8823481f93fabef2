//! From a server's URL to its authorization server: RFC 9728, then RFC 8414 or OpenID discovery.

use clawmcp_config::redact;
use clawmcp_config::schema::Transport;
use reqwest::header::{ACCEPT, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Request};
use serde_json::{Value, json};
use url::Url;

use super::challenge::Challenge;
use super::issuer::stands_for;
use super::{fetch, post_json, send, server_url};
use crate::record::Client;
use crate::{Account, Error, ErrorKind};

/// What a login needs to know of the server and of its authorization server.
pub(crate) struct Authority {
    pub(crate) issuer: String,
    pub(crate) authorization_endpoint: Option<Url>,
    pub(crate) token_endpoint: Url,
    pub(crate) registration_endpoint: Option<Url>,
    pub(crate) auth_methods: Vec<String>,
    pub(crate) resource: Option<String>,
    /// The scopes to ask for when the entry names none, separated by spaces.
    pub(crate) suggested_scopes: String,
    pub(crate) offers_offline_access: bool,
    pub(crate) reads_client_documents: bool,
    pub(crate) promises_issuer: bool,
}

impl Authority {
    pub(crate) fn client(&self, id: &str, secret: Option<&str>, redirect_uri: &str) -> Client {
        Client {
            id: id.to_owned(),
            secret: secret.map(str::to_owned),
            posts_secret: self.supports("client_secret_post")
                && !self.supports("client_secret_basic"),
            issuer: self.issuer.clone(),
            redirect_uri: redirect_uri.to_owned(),
        }
    }

    pub(crate) fn supports(&self, auth_method: &str) -> bool {
        self.auth_methods.iter().any(|method| method == auth_method)
    }
}

pub(crate) async fn discover(account: &Account) -> Result<Authority, Error> {
    let server = server_url(account)?;
    let challenge = challenge(account, &server).await?;
    let advertised =
        challenge.resource_metadata.as_deref().map(|url| endpoint(&server, url)).transpose()?;
    let candidates = advertised.into_iter().chain([
        well_known(&server, "oauth-protected-resource", server.path()),
        well_known(&server, "oauth-protected-resource", ""),
    ]);
    let protected = first_document(account, candidates, &["resource", "authorization_servers"])
        .await?
        .unwrap_or_default();
    let resource = protected["resource"].as_str();
    if let Some(other) = resource.filter(|resource| !covers(resource, &server)) {
        return Err(Error::refused(format!(
            "its metadata describes {}, which is not this server",
            redact::url(other)
        )));
    }

    let named = protected["authorization_servers"][0].as_str();
    let (issuer, metadata) = match account.server.oauth_issuer() {
        Some(expected) => metadata_stating(account, &server, named, expected.trim()).await?,
        None => named_metadata(account, &server, named).await?,
    };
    if metadata["code_challenge_methods_supported"]
        .as_array()
        .is_some_and(|methods| !methods.contains(&json!("S256")))
    {
        return Err(Error::refused("its authorization server does not support PKCE with S256"));
    }

    let url_of = |key: &str| metadata[key].as_str().map(|url| endpoint(&server, url)).transpose();
    Ok(Authority {
        issuer,
        authorization_endpoint: url_of("authorization_endpoint")?,
        token_endpoint: endpoint(&server, metadata["token_endpoint"].as_str().unwrap_or_default())?,
        registration_endpoint: url_of("registration_endpoint")?,
        auth_methods: strings(&metadata["token_endpoint_auth_methods_supported"]),
        resource: resource
            .map(str::to_owned)
            .or_else(|| named.map(|_| server[..url::Position::AfterPath].to_owned())),
        suggested_scopes: challenge
            .scope
            .unwrap_or_else(|| strings(&protected["scopes_supported"]).join(" ")),
        offers_offline_access: strings(&metadata["scopes_supported"])
            .iter()
            .any(|scope| scope == "offline_access"),
        reads_client_documents: metadata["client_id_metadata_document_supported"] == true,
        promises_issuer: metadata["authorization_response_iss_parameter_supported"] == true,
    })
}

/// The issuer and the metadata of the authorization server that the server has `named`.
async fn named_metadata(
    account: &Account,
    server: &Url,
    named: Option<&str>,
) -> Result<(String, Value), Error> {
    // Protocol 2025-03-26 named none, and the server's own origin signed users in.
    let issuer = named.map_or_else(|| server.origin().ascii_serialization(), str::to_owned);
    let metadata = match (metadata_of(account, server, &issuer).await?, named) {
        (Some(metadata), _) => metadata,
        (None, None) => {
            json!({"authorization_endpoint": format!("{issuer}/authorize"), "token_endpoint": format!("{issuer}/token"), "registration_endpoint": format!("{issuer}/register")})
        }
        (None, Some(_)) => {
            return Err(Error::refused(format!(
                "its authorization server, {}, publishes no metadata; if another one signs its users in, put that in the entry's `clawmcp.oauthIssuer`",
                redact::url(&issuer)
            )));
        }
    };
    let stated = metadata["issuer"].as_str().unwrap_or(&issuer).to_owned();
    if named.is_some() && !is_same_issuer(&stated, &issuer) {
        return Err(Error::refused(format!(
            "the metadata of {} names another issuer, {}; if that one is right, put it in the entry's `clawmcp.oauthIssuer`",
            redact::url(&issuer),
            redact::url(&stated)
        )));
    }
    Ok((stated, metadata))
}

/// Metadata that states the issuer of the user's choice: where the server points, else its own.
async fn metadata_stating(
    account: &Account,
    server: &Url,
    named: Option<&str>,
    expected: &str,
) -> Result<(String, Value), Error> {
    let origin = server.origin().ascii_serialization();
    let mut failure = None;
    for place in [named.unwrap_or(&origin), expected] {
        match metadata_of(account, server, place).await {
            Ok(Some(metadata)) => {
                let stated = metadata["issuer"].as_str().unwrap_or(place).to_owned();
                if is_same_issuer(&stated, expected) {
                    return Ok((stated, metadata));
                }
            }
            Ok(None) => {}
            Err(error) => failure = Some(error),
        }
    }
    let cause = failure.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    Err(Error::new(
        failure.map_or(ErrorKind::Settings, |error| error.kind()),
        format!(
            "found no metadata that states its `clawmcp.oauthIssuer`, {}{cause}",
            redact::url(expected)
        ),
    ))
}

async fn metadata_of(
    account: &Account,
    server: &Url,
    issuer: &str,
) -> Result<Option<Value>, Error> {
    first_document(account, metadata_urls(&endpoint(server, issuer)?), &["token_endpoint"]).await
}

fn is_same_issuer(stated: &str, issuer: &str) -> bool {
    stands_for(stated.trim_end_matches('/'), issuer.trim_end_matches('/'))
}

/// What the server says to a request without a token. Some let `initialize` through, so we list.
async fn challenge(account: &Account, server: &Url) -> Result<Challenge, Error> {
    let post = post_json(
        server.clone(),
        &json!({"jsonrpc": "2.0", "id": 0, "method": "tools/list", "params": {}}),
    );
    let get = (account.launch.transport != Some(Transport::StreamableHttp))
        .then(|| Request::new(Method::GET, server.clone()));
    for mut request in [post].into_iter().chain(get) {
        request
            .headers_mut()
            .insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let response = send(account, request).await?;
        let headers: Vec<&str> = response
            .headers()
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .collect();
        if !headers.is_empty() {
            return Ok(Challenge::parse(&headers.join(", ")));
        }
    }
    Ok(Challenge::default())
}

/// The first JSON document that has one of `keys`. A 4xx or another page means "try the next".
async fn first_document(
    account: &Account,
    candidates: impl IntoIterator<Item = Url>,
    keys: &[&str],
) -> Result<Option<Value>, Error> {
    let mut tried = Vec::new();
    let mut outage = None;
    for url in candidates {
        if tried.contains(&url) {
            continue;
        }
        tried.push(url.clone());
        match fetch(account, Request::new(Method::GET, url.clone())).await? {
            (status, document)
                if status.is_success() && keys.iter().any(|key| !document[key].is_null()) =>
            {
                return Ok(Some(document));
            }
            (status, _) if status.is_server_error() => {
                outage = Some(format!("{} answered {status}", redact::url(url.as_str())))
            }
            _ => {}
        }
    }
    outage.map_or(Ok(None), |outage| Err(Error::new(ErrorKind::Unreachable, outage)))
}

fn metadata_urls(issuer: &Url) -> [Url; 3] {
    let mut appended = issuer.clone();
    appended.set_path(&format!(
        "{}/.well-known/openid-configuration",
        issuer.path().trim_end_matches('/')
    ));
    [
        well_known(issuer, "oauth-authorization-server", issuer.path()),
        well_known(issuer, "openid-configuration", issuer.path()),
        appended,
    ]
}

fn well_known(base: &Url, name: &str, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("/.well-known/{name}{}", path.trim_end_matches('/')));
    url.set_query(None);
    url
}

/// A URL that a server named. It is opened or sent secrets, so it is as protected as the server.
fn endpoint(server: &Url, text: &str) -> Result<Url, Error> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.scheme() == "https" || url.scheme() == server.scheme());
    url.ok_or_else(|| {
        Error::refused(format!(
            "its metadata names {}, which is not an https URL",
            redact::url(text)
        ))
    })
}

/// Whether a token for `resource` is meant for `server`.
fn covers(resource: &str, server: &Url) -> bool {
    let directory = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource).is_ok_and(|resource| {
        resource.origin() == server.origin() && directory(server).starts_with(&directory(&resource))
    })
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_the_paths_below_it() {
        let server = Url::parse("https://host/api/mcp?src=x").unwrap();
        for (resource, expected) in [
            ("https://host", true),
            ("https://HOST/api/mcp/", true),
            ("https://host/ap", false),
            ("https://host:8443", false),
            ("http://host", false),
        ] {
            assert_eq!(covers(resource, &server), expected, "{resource}");
        }
    }

    #[test]
    fn an_https_server_cannot_name_a_weaker_endpoint() {
        let server = Url::parse("https://host/mcp").unwrap();
        for url in
            ["http://127.0.0.1/token", "file:///etc/passwd", "javascript:alert(1)", "/relative"]
        {
            assert!(endpoint(&server, url).is_err(), "{url}");
        }
    }
}
