//! Dynamic client registration, RFC 7591.

use reqwest::StatusCode;
use serde_json::json;

use super::discovery::Authority;
use super::{fetch, post_json, reason};
use crate::record::Client;
use crate::{Account, Error};

pub(crate) async fn register(
    account: &Account,
    authority: &Authority,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Client, Error> {
    let advice = format!(
        "register one with the redirect URL {redirect_uri}, then run `clawmcp login {} --client-id ID`",
        account.word()
    );
    let endpoint = authority.registration_endpoint.as_ref().ok_or_else(|| {
        Error::refused(format!("its authorization server does not register clients; {advice}"))
    })?;
    let method = ["none", "client_secret_basic", "client_secret_post"]
        .into_iter()
        .find(|method| authority.supports(method))
        .unwrap_or("none");

    let mut redirect_uri = redirect_uri.to_owned();
    loop {
        let mut metadata = json!({
            "client_name": "clawmcp",
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if !scopes.is_empty() {
            metadata["scope"] = scopes.join(" ").into();
        }
        let (status, answer) = fetch(account, post_json(endpoint.clone(), &metadata)).await?;
        if let Some(id) = answer["client_id"].as_str().filter(|_| status.is_success()) {
            let granted = answer["token_endpoint_auth_method"].as_str();
            let mut client = authority.client(
                id,
                answer["client_secret"]
                    .as_str()
                    .filter(|secret| !secret.is_empty() && granted != Some("none")),
                &redirect_uri,
            );
            client.posts_secret =
                granted.map_or(client.posts_secret, |method| method == "client_secret_post");
            return Ok(client);
        }
        // Some servers take `localhost` but not its address. The user's own choice is never changed.
        let is_our_default =
            account.settings()?.redirect_url.is_none() && redirect_uri.contains("127.0.0.1");
        if status != StatusCode::BAD_REQUEST || !is_our_default {
            return Err(Error::refused(format!(
                "its authorization server would not register a client ({}); {advice}",
                reason(account, status, &answer, &[])
            )));
        }
        redirect_uri = redirect_uri.replace("127.0.0.1", "localhost");
    }
}
