//! The authorization server's endpoints.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;

use aws_lc_rs::digest::{SHA256, digest};
use axum::body::Body;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use url::Url;

use super::{MARKER, Rules, World, form, query};
use crate::mcp::{Received, Reply};

type Form = BTreeMap<String, String>;

/// What has been issued.
#[derive(Default)]
pub(super) struct Ledger {
    clients: HashMap<String, Client>,
    /// Each with the authorization request that it answers.
    codes: HashMap<String, Form>,
    /// Each with its scopes, as are the refresh tokens.
    pub(super) access_tokens: HashMap<String, String>,
    refresh_tokens: HashMap<String, String>,
}

struct Client {
    secret: Option<String>,
    redirect_uri: String,
}

impl Ledger {
    pub(super) fn add_client(&mut self, id: &str, secret: Option<&str>, redirect_uri: &str) {
        let client = Client { secret: secret.map(Into::into), redirect_uri: redirect_uri.into() };
        self.clients.insert(id.to_owned(), client);
    }

    pub(super) fn revoke(&mut self) {
        self.access_tokens.clear();
        self.refresh_tokens.clear();
    }

    fn register(&mut self, rules: &Rules, metadata: &Value) -> Value {
        let id = format!("client-{}", self.clients.len());
        let secret = (rules.auth_method != "none").then(|| secret("client"));
        self.add_client(&id, secret.as_deref(), metadata["redirect_uris"][0].as_str().unwrap());
        json!({"client_id": id, "client_secret": secret, "token_endpoint_auth_method": rules.stated_auth_method.unwrap_or(rules.auth_method)})
    }

    fn knows_client(&self, rules: &Rules, request: &Received, form: &Form) -> Option<bool> {
        if rules.auth_method != "client_secret_basic" {
            let client = self.clients.get(form.get("client_id")?)?;
            return Some(client.secret.as_ref() == form.get("client_secret"));
        }
        let encoded = request.header("authorization")?.strip_prefix("Basic ")?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (id, secret) = pair.split_once(':')?;
        Some(self.clients.get(id)?.secret.as_deref() == Some(secret))
    }

    /// The scopes that a token request earns, and whether a refresh token goes with them.
    fn redeem(&mut self, rules: &Rules, form: &Form) -> Option<(String, bool)> {
        match form.get("grant_type")?.as_str() {
            "authorization_code" => {
                let asked = self.codes.remove(form.get("code")?)?;
                let hash = digest(&SHA256, form.get("code_verifier")?.as_bytes());
                let is_same = asked["code_challenge"] == BASE64_URL_SAFE_NO_PAD.encode(hash)
                    && asked.get("redirect_uri") == form.get("redirect_uri");
                is_same.then(|| (asked["scope"].clone(), rules.refreshable))
            }
            "refresh_token" => {
                let token = form.get("refresh_token")?;
                let Some(scopes) = self.refresh_tokens.get(token).cloned() else {
                    self.revoke();
                    return None;
                };
                if rules.rotates {
                    self.refresh_tokens.remove(token);
                }
                Some((scopes, rules.rotates))
            }
            "client_credentials" => Some((form.get("scope")?.clone(), false)),
            _ => None,
        }
    }
}

impl World {
    pub(super) fn answer(&self, request: &Received) -> Reply {
        let rules = self.rules.lock().unwrap();
        let metadata_path = match rules.issuer_path {
            "" => "/.well-known/oauth-authorization-server".to_owned(),
            path => format!("{path}/.well-known/openid-configuration"),
        };
        match request.target.as_str() {
            target if target == metadata_path => Reply::status(200).json(&self.metadata(&rules)),
            "/register" if rules.registration => Reply::status(201)
                .json(&self.ledger.lock().unwrap().register(&rules, &request.message)),
            "/token" => match &rules.token_fault {
                Some(fault) => fault(request),
                None => self.token(&rules, request),
            },
            target => Reply::status(if target.contains("openid") { 403 } else { 401 }),
        }
    }

    fn stated_issuer(&self, rules: &Rules) -> String {
        self.authority_origin.clone() + rules.stated_issuer_path.unwrap_or(rules.issuer_path)
    }

    fn metadata(&self, rules: &Rules) -> Value {
        let origin = &self.authority_origin;
        json!({
            "issuer": self.stated_issuer(rules),
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": rules.registration.then(|| format!("{origin}/register")),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": [rules.stated_auth_method.unwrap_or(rules.auth_method)],
            "authorization_response_iss_parameter_supported": true,
        })
    }

    pub(super) fn approve(&self, url: &str) -> String {
        let (rules, mut ledger) = (self.rules.lock().unwrap(), self.ledger.lock().unwrap());
        let asked = query(url);
        assert!(url.starts_with(&format!("{}/authorize?", self.authority_origin)), "{url}");
        assert_eq!(asked["response_type"], "code");
        assert_eq!(asked["code_challenge_method"], "S256");
        assert_eq!(asked["resource"], self.resource(&rules));
        assert_eq!(asked["redirect_uri"], ledger.clients[&asked["client_id"]].redirect_uri);
        // Real codes hold characters that a URL has to escape.
        let code = secret("code") + "/+=";
        let issuer = self.stated_issuer(&rules).replace("{tenantid}", "9188040d");
        let answer = [("code", &code), ("state", &asked["state"]), ("iss", &issuer)];
        let redirect = Url::parse_with_params(&asked["redirect_uri"], answer).unwrap();
        ledger.codes.insert(code, asked);
        redirect.into()
    }

    fn token(&self, rules: &Rules, request: &Received) -> Reply {
        let (form, mut ledger) = (form(&request.body), self.ledger.lock().unwrap());
        // As careless servers do, it repeats what it was sent.
        let refuse = |error| {
            let sent = format!("{form:?} {} {:?}", request.body, request.header("authorization"));
            Reply::status(400).json(&json!({"error": error, "error_description": sent}))
        };
        if ledger.knows_client(rules, request, &form) != Some(true) {
            return refuse("invalid_client");
        }
        if form.get("resource") != Some(&self.resource(rules)) {
            return refuse("invalid_target");
        }
        let Some((scopes, refreshable)) = ledger.redeem(rules, &form) else {
            return refuse("invalid_grant");
        };
        let (access_token, refresh_token) = (secret("access"), secret("refresh"));
        let mut answer = json!({"token_type": "bearer", "access_token": access_token});
        if let Some(lifetime) = rules.lifetime {
            answer["expires_in"] = lifetime.into();
        }
        if refreshable {
            answer["refresh_token"] = refresh_token.as_str().into();
            ledger.refresh_tokens.insert(refresh_token, scopes.clone());
        }
        ledger.access_tokens.insert(access_token, scopes);

        let mut holding = self.holding.subscribe();
        let body = futures::stream::once(async move {
            let _ = holding.wait_for(|held| !held).await;
            Ok::<_, Infallible>(answer.to_string())
        });
        Reply::status(200).body("application/json", Body::from_stream(body))
    }
}

fn secret(kind: &str) -> String {
    format!("{MARKER}-{kind}-{}", uuid::Uuid::new_v4().simple())
}
