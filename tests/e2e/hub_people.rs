//! People who sign in to a hub at their company's identity provider.

use clawmcp_testkit::http::{Endpoint, Response};
use clawmcp_testkit::identity::{Provider, SigningKey, now, unsigned};
use clawmcp_testkit::mcp::{HttpMock, Mock, Script};
use clawmcp_testkit::{Client, Replica, TestHome};
use serde_json::{Value, json};

use crate::hub_client::{INITIALIZE, capable, echo, home_with, tools};
use crate::oversight_client::{await_approval, await_history, refusal, run};

const ORIGIN: &str = "https://mcp.example.com";
const AUDIENCE: &str = "https://mcp.example.com/hub";

struct Company {
    hub: Replica,
    home: TestHome,
    server: HttpMock,
    provider: Provider,
    key: SigningKey,
}

impl Company {
    fn new(flags: &[&str]) -> Self {
        let (key, server) =
            (SigningKey::new("one"), HttpMock::start(Script::with_tools(["drop", "read"])));
        let (provider, home) = (Provider::start(&[&key]), home_with(&json!({"s": server.entry()})));
        let issuer = format!("{}/", provider.issuer());
        let hub = Replica::start(
            &home,
            &[&["--origin", ORIGIN, "--oidc-issuer", &issuer], flags].concat(),
        );
        Self { hub, home, server, provider, key }
    }

    fn token(&self, more: &Value) -> String {
        self.key.sign(&self.provider.claims(AUDIENCE, more))
    }

    fn knock(&self, token: &str) -> Response {
        self.hub.endpoint(token).send("POST", INITIALIZE)
    }

    fn client(&self, more: &Value) -> Client {
        capable(self.hub.endpoint(&self.token(more)).client())
    }
}

#[test]
fn a_client_without_a_token_is_led_to_the_provider() {
    let company = Company::new(&["--oidc-scope", "mcp"]);
    let refused =
        Endpoint::new(&company.hub.url).with("host", "mcp.example.com").send("POST", INITIALIZE);
    let path = "/.well-known/oauth-protected-resource/hub";
    let challenge = format!(r#"Bearer resource_metadata="{ORIGIN}{path}", scope="mcp""#);
    assert_eq!((refused.status, &refused.headers["www-authenticate"]), (401, &challenge));
    for path in [path, path.trim_end_matches("/hub")] {
        let text = Endpoint::new(&company.hub.url.replace("/hub", path)).send("GET", "").text();
        let expected = json!({
            "resource": AUDIENCE, "authorization_servers": [company.provider.issuer()],
            "bearer_methods_supported": ["header"], "scopes_supported": ["mcp"],
        });
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
    }
    for (more, status) in [
        (json!({"scope": "openid mcp"}), 200),
        (json!({"scp": ["mcp"]}), 200),
        (json!({"scope": "mcp:more"}), 403),
    ] {
        let response = company.knock(&company.token(&more));
        let challenge = response.headers.get("www-authenticate").cloned().unwrap_or_default();
        assert_eq!(
            (response.status, challenge.contains("insufficient_scope")),
            (status, status == 403)
        );
    }
}

#[test]
fn only_a_current_token_of_that_provider_for_this_hub_is_taken() {
    let company = Company::new(&["--oidc-user-claim", "email"]);
    let email = |mut more: Value| {
        more.as_object_mut().unwrap().entry("email").or_insert("ann@example.com".into());
        company.provider.claims(AUDIENCE, &more)
    };
    let (good, signed) = (email(json!({})), |more| company.key.sign(&email(more)));
    assert_eq!(company.knock(&signed(json!({"aud": ["other", AUDIENCE]}))).status, 200);
    for (token, reason) in [
        (signed(json!({"exp": now() - 40})), "has expired"),
        (signed(json!({"exp": null})), "lacks an issuer, an audience or an expiry"),
        (signed(json!({"nbf": now() + 600})), "not valid yet"),
        (signed(json!({"aud": ORIGIN})), "its audience is not this hub"),
        (signed(json!({"aud": null})), "lacks an issuer, an audience or an expiry"),
        (signed(json!({"iss": "https://other.example"})), "another issuer"),
        (signed(json!({"email": null})), "lacks the claim"),
        (signed(json!({"email": "a\nb"})), "all of them visible"),
        (signed(json!({"email_verified": false})), "not verified"),
        (signed(json!({"cnf": {"jkt": "x"}})), "bound to a key"),
        (signed(json!({"_claim_names": {"groups": "src1"}})), "left out its groups"),
        (unsigned(&json!({"alg": "none"}), &good) + ".", "not a signed JWT"),
        (unsigned(&json!({"alg": "ES256", "kid": "one"}), &good) + ".", "has not signed it"),
        (unsigned(&json!({"alg": "HS256", "kid": "one"}), &good) + ".AAAA", "has not signed it"),
        (SigningKey::new("one").sign(&good), "has not signed it"),
        ("opaque".to_owned(), "neither a client's token nor a JWT"),
    ] {
        let refused = company.knock(&token);
        let challenge = refused.headers.get("www-authenticate").cloned().unwrap_or_default();
        let is_explained = challenge.contains("invalid_token") && challenge.contains(reason);
        assert!(refused.status == 401 && is_explained, "{reason}: {} {challenge}", refused.status);
    }
}

#[test]
fn keys_are_followed_as_they_rotate_and_kept_while_the_provider_is_down() {
    let (company, next) = (Company::new(&[]), SigningKey::new("two"));
    let (old, new) =
        (company.token(&json!({})), next.sign(&company.provider.claims(AUDIENCE, &json!({}))));
    company.provider.publish(None);
    assert_eq!([&new, &old].map(|token| company.knock(token).status), [503, 200]);

    company.provider.publish(Some(&[&next]));
    assert_eq!([&new, &new].map(|token| company.knock(token).status), [200, 200]);
    assert_eq!(company.provider.fetches(), 3);
    assert_eq!(company.knock(&old).status, 401);
}

#[test]
fn rules_name_people_and_groups_and_the_history_names_the_person() {
    let company = Company::new(&["--oidc-groups-claim", "access.roles"]);
    let home = &company.home;
    run(home, "clients add group:everyone --default deny");
    run(home, "rules allow s/read --client group:everyone");
    run(home, "rules ask s/drop --client group:Admins");
    let mut ann = company.client(&json!({"sub": "Ann|1", "access": {"roles": ["x", "admins"]}}));
    let mut bob = company.client(&json!({"sub": "bob"}));
    assert_eq!((tools(&mut ann).len(), tools(&mut bob)), (2, vec!["s__read".to_owned()]));
    assert!(refusal(&mut bob, "s__drop").contains("default"));
    let call = ann.begin_call("s__drop", json!({}));
    run(home, &format!("approvals allow {} --for 1h", await_approval(home)));
    ann.result(call);
    echo(&mut ann, "s__drop");
    await_history(
        home,
        &["user:bob drop deny refused", "user:ann|1 drop approved ok", "user:ann|1 drop allow ok"],
    );
    assert!(
        run(home, "rules explain s/drop --client user:eve --group admins")
            .mentions("ask: by rule 2")
    );
    let sent = format!("{:?}", company.server.received());
    assert!(!sent.contains("authorization") && !sent.contains("eyJ"), "{sent}");

    run(home, "clients remove user:bob");
    assert_eq!(company.knock(&company.token(&json!({"sub": "bob"}))).status, 403);
    home.run(&["clients", "rotate", "user:bob"]).failure("no token of ours");
    run(home, "clients add user:bob");
    echo(&mut company.client(&json!({"sub": "bob"})), "s__drop");
}

#[test]
fn a_session_outlasts_a_token_but_its_stream_does_not_and_it_is_nobody_elses() {
    let company = Company::new(&[]);
    let id = company.knock(&company.token(&json!({}))).headers["mcp-session-id"].clone();
    let with = |more| company.hub.endpoint(&company.token(&more)).with("mcp-session-id", &id);
    // Within the leeway for clocks. It ends, or this would not return.
    let stream = with(json!({"exp": now() - 25})).send("GET", "");
    assert_eq!(stream.status, 200);
    stream.text();
    assert_eq!(
        [json!({"sub": "bob"}), json!({})].map(|it| with(it).send("DELETE", "").status),
        [404, 200]
    );
}

#[test]
fn a_provider_that_cannot_be_used_stops_the_start() {
    let (home, provider) = (crate::home(), Provider::start(&[]));
    let by_name = provider.issuer().replace("127.0.0.1", "localhost");
    for (issuer, cause) in [
        (provider.issuer(), "has no RSA, EC or Ed25519 key"),
        (provider.issuer() + "/other", "404"),
        (by_name, "it calls itself"),
        ("http://id.example.com".to_owned(), "must be https://"),
    ] {
        home.run(&["hub", "--http", "0", "--origin", ORIGIN, "--oidc-issuer", &issuer])
            .failure(cause);
    }
    home.run(&["hub", "--http", "0", "--oidc-issuer", &provider.issuer()]).failure("--origin");
}
