//! An MCP server that wants a token, and a strict authorization server on another origin.
//!
//! Every secret that they make begins with [`MARKER`].

mod authority;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use authority::Ledger;
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::sync::watch;
use url::{Position, Url};

use crate::mcp::{HttpMock, Mock, Received, Reply, Script};

/// The start of every code, token and client secret.
pub const MARKER: &str = "s3cr3t";

/// How the two servers behave. It may be changed at any time, through [`OAuthMock::rules`].
pub struct Rules {
    /// What follows the origin in the advertised `resource`, which is compared as a string.
    pub resource_path: &'static str,
    /// What follows the origin in the issuer. With a path, only OpenID's own form has metadata.
    pub issuer_path: &'static str,
    /// What follows the origin in the issuer that the metadata states, if that is another.
    pub stated_issuer_path: Option<&'static str>,
    /// Whether clients may register themselves.
    pub registration: bool,
    /// The one way for a client to authenticate, such as `none` or `client_secret_basic`.
    pub auth_method: &'static str,
    /// The way that the metadata and registration name, if that is another.
    pub stated_auth_method: Option<&'static str>,
    /// The scopes without which the MCP server answers 403.
    pub required_scope: &'static str,
    /// The `expires_in` of new access tokens.
    pub lifetime: Option<u64>,
    /// Whether a login gives a refresh token.
    pub refreshable: bool,
    /// Whether a refresh gives a new refresh token. Using the old one again revokes the grant.
    pub rotates: bool,
    /// Answers token requests in the authorization server's place.
    pub token_fault: Option<Fault>,
    /// Answers requests that have a good token in the MCP server's place.
    pub server_fault: Option<Fault>,
}

/// An answer in a server's place.
pub type Fault = Box<dyn Fn(&Received) -> Reply + Send>;

/// The two servers. As a [`Mock`] it is the MCP server, which has one tool, `a`.
pub struct OAuthMock {
    server: HttpMock,
    authority: HttpMock,
    redirect_url: String,
    world: Arc<World>,
}

struct World {
    server_origin: String,
    authority_origin: String,
    rules: Mutex<Rules>,
    ledger: Mutex<Ledger>,
    holding: watch::Sender<bool>,
}

impl OAuthMock {
    /// Listens without TLS.
    pub fn start() -> Self {
        Self::on(HttpMock::start)
    }

    /// Both servers listen with these TLS settings.
    pub fn start_tls(tls: &Arc<ServerConfig>) -> Self {
        Self::on(|script| HttpMock::start_tls(script, tls.clone()))
    }

    fn on(listen: impl Fn(Script) -> HttpMock) -> Self {
        let (server, authority) = (listen(Script::with_tools(["a"])), listen(Script::default()));
        let world = Arc::new(World {
            server_origin: server.url(""),
            authority_origin: authority.url(""),
            rules: Mutex::new(Rules {
                resource_path: "/mcp",
                issuer_path: "",
                stated_issuer_path: None,
                stated_auth_method: None,
                registration: true,
                auth_method: "none",
                required_scope: "read",
                lifetime: Some(3600),
                refreshable: true,
                rotates: true,
                token_fault: None,
                server_fault: None,
            }),
            ledger: Mutex::default(),
            holding: watch::Sender::new(false),
        });
        let (for_server, for_authority) = (world.clone(), world.clone());
        server.intercept(move |request| for_server.guard(request));
        authority.intercept(move |request| Some(for_authority.answer(request)));
        Self { server, authority, redirect_url: free_redirect_url(), world }
    }

    /// The rules, to change.
    pub fn rules(&self) -> MutexGuard<'_, Rules> {
        self.world.rules.lock().unwrap()
    }

    /// The address of `path` on the MCP server.
    pub fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    /// The address of `path` on the authorization server.
    pub fn authority_url(&self, path: &str) -> String {
        self.authority.url(path)
    }

    /// The `oauth.redirectUrl` of its entry.
    pub fn redirect_url(&self) -> &str {
        &self.redirect_url
    }

    /// Registers a client by hand, for [`Self::redirect_url`].
    pub fn add_client(&self, id: &str, secret: Option<&str>) {
        self.world.ledger.lock().unwrap().add_client(id, secret, &self.redirect_url);
    }

    /// Plays the user who approves at `url`, and returns where the browser is sent.
    pub fn approve(&self, url: &str) -> String {
        self.world.approve(url)
    }

    /// Makes the MCP server refuse the access tokens given so far.
    pub fn expire_access_tokens(&self) {
        self.world.ledger.lock().unwrap().access_tokens.clear();
    }

    /// Ends every grant.
    pub fn revoke(&self) {
        self.world.ledger.lock().unwrap().revoke();
    }

    /// While set, a token request takes effect but its answer does not arrive.
    pub fn hold_tokens(&self, hold: bool) {
        self.world.holding.send_replace(hold);
    }

    /// All that the authorization server has been sent.
    pub fn authority_received(&self) -> Vec<Received> {
        self.authority.received()
    }

    /// The forms of the token requests of one `grant_type`.
    pub fn token_requests(&self, grant_type: &str) -> Vec<BTreeMap<String, String>> {
        let forms = self.authority_received().into_iter().map(|request| form(&request.body));
        forms.filter(|form| form.get("grant_type").is_some_and(|kind| kind == grant_type)).collect()
    }
}

impl Mock for OAuthMock {
    fn entry(&self) -> Value {
        self.server
            .entry_with(json!({"auth": "oauth", "oauth": {"redirectUrl": self.redirect_url}}))
    }

    fn received(&self) -> Vec<Received> {
        self.server.received()
    }
}

impl World {
    fn resource(&self, rules: &Rules) -> String {
        format!("{}{}", self.server_origin, rules.resource_path)
    }

    fn issuer(&self, rules: &Rules) -> String {
        format!("{}{}", self.authority_origin, rules.issuer_path)
    }

    /// `None` lets the request through to the MCP server.
    fn guard(&self, request: &Received) -> Option<Reply> {
        let rules = self.rules.lock().unwrap();
        if request.target == "/metadata" {
            let (resource, issuer) = (self.resource(&rules), self.issuer(&rules));
            let metadata = json!({"resource": resource, "authorization_servers": [issuer], "scopes_supported": ["read"]});
            return Some(Reply::status(200).json(&metadata));
        }
        let challenge = |status, detail: &str| {
            let header =
                format!(r#"Bearer {detail}resource_metadata="{}/metadata""#, self.server_origin);
            Reply::status(status).header("www-authenticate", &header)
        };
        let ledger = self.ledger.lock().unwrap();
        let sent = request.header("authorization").unwrap_or_default();
        let granted =
            sent.strip_prefix("Bearer ").and_then(|token| ledger.access_tokens.get(token));
        let Some(granted) = granted else {
            return Some(challenge(401, "").body("text/plain", format!("refused: {sent}")));
        };
        let required = rules.required_scope;
        if !required.split(' ').all(|scope| granted.split(' ').any(|has| has == scope)) {
            return Some(challenge(
                403,
                &format!(r#"error="insufficient_scope", scope="{required}", "#),
            ));
        }
        rules.server_fault.as_ref().map(|fault| fault(request))
    }
}

/// A loopback redirect URL whose port was free a moment ago.
pub fn free_redirect_url() -> String {
    format!("http://127.0.0.1:{}/oauth/callback", crate::http::free_port())
}

/// The parameters in a URL's query.
pub fn query(url: &str) -> BTreeMap<String, String> {
    form(url.split_once('?').unwrap().1)
}

fn form(text: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

/// Plays the browser that is sent to a loopback `url`, and returns the whole response.
pub fn visit(url: &str) -> String {
    let url = Url::parse(url).unwrap();
    let (host, target) = (url.authority(), &url[Position::BeforePath..]);
    let mut stream = TcpStream::connect(host).unwrap();
    let request = format!("GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}
