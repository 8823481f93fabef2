use super::*;

/// The URL and `auth` that result, or the error. Nothing is dialled.
fn resolve(config: &str, variables: &[(&str, &str)], overrides: Overrides) -> String {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".openclaw")).unwrap();
    std::fs::write(home.path().join(".openclaw/openclaw.json"), config).unwrap();
    std::fs::write(home.path().join("secrets.json"), "\u{feff}{\"gateway\": \"filed\"}\r\n")
        .unwrap();
    let variables = variables.iter().copied().chain([("HOME", home.path().to_str().unwrap())]);
    let environment =
        Environment::from_vars(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    match Endpoint::resolve(&Paths::resolve(&environment, None).unwrap(), &environment, overrides) {
        Ok(endpoint) => format!("{endpoint} {}", serde_json::json!(endpoint.credentials.to_auth())),
        Err(error) => error.to_string(),
    }
}

const TOKEN: (&str, &str) = ("OPENCLAW_GATEWAY_TOKEN", "env");
const LOCAL: &str = "{gateway: {port: 5, auth: {token: ' local '}}}";
const REMOTE: &str = "{gateway: {mode: 'remote', remote: {url: 'wss://gw.example', token: 'far'}, auth: {token: 'local'}}}";

#[test]
fn finds_the_gateway_and_its_secret() {
    let cases: &[(_, &[_], _)] = &[
        ("{}", &[], "ws://127.0.0.1:18789 null"),
        ("{}", &[TOKEN], r#"ws://127.0.0.1:18789 {"token":"env"}"#),
        ("{}", &[("OPENCLAW_PROFILE", "a")], "ws://127.0.0.1:22220 null"),
        (LOCAL, &[TOKEN], r#"ws://127.0.0.1:5 {"token":"local"}"#),
        (
            LOCAL,
            &[("OPENCLAW_GATEWAY_PORT", "127.0.0.1:6")],
            r#"ws://127.0.0.1:6 {"token":"local"}"#,
        ),
        (LOCAL, &[("OPENCLAW_GATEWAY_URL", "https://gw.example")], "wss://gw.example null"),
        (REMOTE, &[TOKEN], r#"wss://gw.example {"token":"far"}"#),
        (
            "{gateway: {auth: {mode: 'password', token: 'old', password: 'p'}}}",
            &[],
            r#"{"password":"p"}"#,
        ),
        ("{gateway: {auth: {token: '$T'}}}", &[("T", "named")], r#"{"token":"named"}"#),
        (
            "{gateway: {auth: {token: {source: 'env', id: 'T'}}}}",
            &[("T", "named")],
            r#"{"token":"named"}"#,
        ),
        (
            "{gateway: {auth: {token: {source: 'file', provider: 'f', id: '/gateway'}}},
              secrets: {providers: {f: {source: 'file', path: '~/secrets.json'}}}}",
            &[],
            r#"{"token":"filed"}"#,
        ),
        (
            "{gateway: {auth: {token: '${T}'}}}",
            &[TOKEN],
            "refers to the variable T, which is not set",
        ),
        ("{gateway: {auth: {token: {source: 'exec', id: 'x'}}}}", &[], "is not there"),
        ("{gateway: {auth: {token: {source: 'moon', id: 'x'}}}}", &[], "has the source `moon`"),
        ("{gateway: {mode: 'remote'}}", &[], "gateway.remote.url must be set"),
        ("{gateway: {port: 70000}}", &[], "gateway.port must be a port number"),
        ("{gateway: {tls: {enabled: true}}}", &[], "gateway-cert.pem cannot be read"),
        (
            "{gateway: {mode: 'remote', remote: {url: 'wss://gw.example', tlsFingerprint: 'ab'}}}",
            &[],
            "64 hexadecimal",
        ),
    ];
    for (config, variables, expected) in cases {
        let found = resolve(config, variables, Overrides::default());
        assert!(found.contains(expected), "{config} with {variables:?} gave {found}");
    }
}

#[test]
fn flags_replace_every_other_secret() {
    let url = Overrides { url: Some("wss://other.example".to_owned()), ..Overrides::default() };
    assert_eq!(resolve(LOCAL, &[TOKEN], url), "wss://other.example null");
    let password = Overrides { password: Some("flag".into()), ..Overrides::default() };
    assert_eq!(resolve(REMOTE, &[TOKEN], password), r#"wss://gw.example {"password":"flag"}"#);
}

#[test]
fn plain_text_stays_on_private_networks() {
    for (host, allowed, allowed_when_names_are_trusted) in [
        ("LOCALHOST", true, true),
        ("[::1]", true, true),
        ("192.168.1.9", true, true),
        ("100.100.1.1", true, true),
        ("[fd00::1]", true, true),
        ("box.tail1.ts.net", true, true),
        ("box.local", true, true),
        ("box.local.example", false, true),
        ("127.0.0.1.example", false, true),
        ("203.0.113.7", false, false),
        ("[2001:db8::1]", false, false),
    ] {
        let url = Url::parse(&format!("ws://{host}")).unwrap();
        assert_eq!(
            (is_private(&url, false), is_private(&url, true)),
            (allowed, allowed_when_names_are_trusted),
            "{host}"
        );
    }
    let url = Overrides { url: Some("ws://gw.example".to_owned()), ..Overrides::default() };
    assert!(resolve("{}", &[], url).starts_with("refusing to use unencrypted"));
}
