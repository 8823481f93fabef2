//! The hub as an OAuth resource server: it takes an identity provider's access tokens, which are
//! JWTs, and tells clients where to get one.

mod keys;

use std::sync::Arc;
use std::time::Duration;

use clawmcp_oversight::ClientName;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header, get_current_timestamp};
use serde_json::{Value, json};
use url::Url;

use self::keys::Keys;
use crate::lock;

pub(super) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// For clocks that differ.
const LEEWAY_SECONDS: u64 = 30;
const MAX_TOKEN_BYTES: usize = 64 * 1024;
const MAX_GROUPS: usize = 1024;
const MAX_REMEMBERED_TOKENS: usize = 16 * 1024;

/// Whose tokens are taken, and how they are read.
pub struct Oidc {
    /// The identity provider.
    pub issuer: Url,
    /// Where clients reach the hub, with no path.
    pub origin: String,
    /// What a token's `aud` must hold, if not the hub's URL.
    pub audience: Option<String>,
    /// A token must have them all.
    pub scopes: Vec<String>,
    /// The claim that names the person.
    pub user_claim: String,
    /// The claim that lists their groups.
    pub groups_claim: String,
}

/// An identity provider whose keys are known.
pub struct Issuer {
    oidc: Oidc,
    /// Exactly as it calls itself.
    name: String,
    keys: Arc<Keys>,
}

#[derive(Clone)]
pub(super) struct Person {
    pub(super) name: ClientName,
    pub(super) groups: Arc<[ClientName]>,
    /// In seconds since 1970, with the leeway.
    good_until: u64,
}

/// Why a token is not taken. No reason quotes it, since reasons go into a header.
#[derive(Clone, Copy)]
pub(super) enum Rejection {
    Invalid(&'static str),
    Scope,
    NoKeys,
}

impl Person {
    pub(super) fn lifetime(&self) -> Duration {
        Duration::from_secs(self.good_until.saturating_sub(get_current_timestamp()))
    }
}

impl Issuer {
    /// Fetches its metadata and its keys. The error says what is wrong.
    pub async fn discover(oidc: Oidc) -> Result<Arc<Self>, String> {
        let is_plain = |scope: &&String| {
            scope.bytes().all(|it| it.is_ascii_graphic() && !b"\"\\".contains(&it))
        };
        if let Some(odd) = oidc.scopes.iter().find(|scope| !is_plain(scope)) {
            return Err(format!("`{odd}` is not one scope"));
        }
        let (name, keys) = Keys::discover(&oidc.issuer).await?;
        Ok(Arc::new(Self { oidc, name, keys }))
    }

    fn resource(&self) -> String {
        format!("{}/hub", self.oidc.origin)
    }

    /// As RFC 9728 has it.
    pub(super) fn metadata(&self) -> Value {
        let mut metadata = json!({
            "resource": self.resource(),
            "authorization_servers": [self.name],
            "bearer_methods_supported": ["header"],
        });
        if !self.oidc.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.oidc.scopes);
        }
        metadata
    }

    /// The parameters of `WWW-Authenticate` that lead a client to its sign-in.
    pub(super) fn challenge(&self) -> String {
        let (Oidc { origin, scopes, .. }, path) = (&self.oidc, METADATA_PATH);
        let scope = (!scopes.is_empty()).then(|| format!(r#", scope="{}""#, scopes.join(" ")));
        format!(r#"resource_metadata="{origin}{path}/hub"{}"#, scope.unwrap_or_default())
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Person, Rejection> {
        let (digest, mut set) = (clawmcp_config::Digest::of(token), self.keys.current());
        let known = lock(&set.verified).get(&digest).cloned();
        if let Some(person) = known.filter(|person| !person.lifetime().is_zero()) {
            return Ok(person);
        }
        let header = Some(token)
            .filter(|it| it.len() <= MAX_TOKEN_BYTES)
            .and_then(|it| decode_header(it).ok());
        let header = header.ok_or(Rejection::Invalid("it is not a signed JWT"))?;
        if !set.knows(header.kid.as_deref()) {
            set = self.keys.refreshed().await.ok_or(Rejection::NoKeys)?;
        }
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.name]);
        validation.set_audience(&[self.oidc.audience.clone().unwrap_or_else(|| self.resource())]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.leeway, validation.validate_nbf) = (LEEWAY_SECONDS, true);
        let attempts = set.fitting(&header).map(|key| decode::<Value>(token, key, &validation));
        let mut verdicts = attempts.filter_map(|attempt| match attempt {
            Ok(token) => Some(Ok(token.claims)),
            Err(error) => claims_fault(error.kind()).map(Err),
        });
        let claims = verdicts.next().unwrap_or(Err("the identity provider has not signed it"));
        let person = self.person(&claims.map_err(Rejection::Invalid)?)?;
        let mut verified = lock(&set.verified);
        if verified.len() >= MAX_REMEMBERED_TOKENS {
            verified.clear();
        }
        verified.insert(digest, person.clone());
        Ok(person)
    }

    fn person(&self, claims: &Value) -> Result<Person, Rejection> {
        let Oidc { scopes, user_claim, groups_claim, .. } = &self.oidc;
        let invalid = |reason| Err(Rejection::Invalid(reason));
        let granted: Vec<_> = [&claims["scope"], &claims["scp"]]
            .into_iter()
            .flat_map(texts)
            .flat_map(|it| it.split(' '))
            .collect();
        let is_unverified = [json!(false), json!("false")].contains(&claims["email_verified"]);
        let Some(name) = claim(claims, user_claim).as_str() else {
            return invalid("it lacks the claim that names a person");
        };
        if !claims["cnf"].is_null() {
            return invalid("it is bound to a key, and the hub takes only bearer tokens");
        } else if user_claim == "email" && is_unverified {
            return invalid("its email address is not verified");
        } else if !claims["_claim_names"][groups_claim].is_null() {
            // To go on without them would pass over the rules that deny them something.
            return invalid("the identity provider has left out its groups, as too many");
        } else if !scopes.iter().all(|scope| granted.contains(&&**scope)) {
            return Err(Rejection::Scope);
        }
        // No rule can name a group whose name is not valid.
        let stated = texts(claim(claims, groups_claim)).flat_map(ClientName::group);
        let mut groups: Vec<_> = stated.chain([ClientName::everyone()]).collect();
        if groups.len() > MAX_GROUPS + 1 {
            return invalid("it has more than 1024 groups");
        }
        groups.sort();
        let expiry = Duration::try_from_secs_f64(claims["exp"].as_f64().unwrap_or_default());
        Ok(Person {
            name: ClientName::person(name).map_err(Rejection::Invalid)?,
            groups: groups.into(),
            good_until: expiry.unwrap_or_default().as_secs().saturating_add(LEEWAY_SECONDS),
        })
    }
}

/// `None` if the token is not signed with that key.
fn claims_fault(error: &ErrorKind) -> Option<&'static str> {
    Some(match error {
        ErrorKind::ExpiredSignature => "it has expired",
        ErrorKind::ImmatureSignature => "it is not valid yet",
        ErrorKind::InvalidAudience => "its audience is not this hub",
        ErrorKind::InvalidIssuer => "it is from another issuer",
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) => {
            "it lacks an issuer, an audience or an expiry"
        }
        _ => return None,
    })
}

/// A name may hold dots, as a URL does, or be a path such as `realm_access.roles`.
fn claim<'c>(claims: &'c Value, name: &str) -> &'c Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |value, key| &value[key]))
}

/// Of a list, or of one text in its place.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
}
