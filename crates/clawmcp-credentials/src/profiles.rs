use std::pin::Pin;
use std::time::SystemTime;

use secrecy::SecretString;

use crate::Error;

/// A bearer token.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AccessToken {
    /// The token itself.
    pub secret: SecretString,
    /// When it stops working, if that is known.
    pub expires_at: Option<SystemTime>,
}

impl AccessToken {
    /// A token, and when it stops working.
    pub fn new(secret: SecretString, expires_at: Option<SystemTime>) -> Self {
        Self { secret, expires_at }
    }
}

/// A token that is being fetched.
pub type PendingToken<'a> = Pin<Box<dyn Future<Output = Result<AccessToken, Error>> + Send + 'a>>;

/// Access tokens that another program holds and renews. We only ever read them.
pub trait ProfileSource: Send + Sync {
    /// The stored token of the profile that `oauth.authProfileId` names, even if it has expired.
    ///
    /// `status` calls this, so it must not use the network or need an async runtime.
    fn profile(&self, id: &str) -> Result<AccessToken, Error>;

    /// Has the profile's owner renew it, and returns the token that it has then.
    ///
    /// Called when the stored token is about to expire or a server has refused it.
    fn renew_profile<'a>(&'a self, id: &'a str) -> PendingToken<'a> {
        Box::pin(std::future::ready(self.profile(id)))
    }

    /// The token of the other program's own sign-in to a server, even if it has expired.
    fn sign_in(&self, _server: &str, _url: &SecretString) -> Result<Option<AccessToken>, Error> {
        Ok(None)
    }
}
