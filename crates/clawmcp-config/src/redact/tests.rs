use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{Environment, KeyPath, Server};

#[test]
fn masks_urls() {
    for (text, expected) in [
        ("https://u:p@w@host/mcp?token=t&team=a", "https://***:***@host/mcp?token=***&team=a"),
        (
            "https://host/?apiKey=k&X-Amz-Signature=s&code=c#access_token=a",
            "https://host/?apiKey=***&X-Amz-Signature=***&code=***#access_token=***",
        ),
        ("https://${HOST}/mcp?key=${KEY}&monkey=1", "https://${HOST}/mcp?key=${KEY}&monkey=1"),
        ("https://u:p/a#ss@host/mcp", "https://***:***@host/mcp"),
        ("https://host:${PORT}/@team/mcp", "https://host:${PORT}/@team/mcp"),
        ("https://host:8443/@team/mcp", "https://host:8443/@team/mcp"),
        ("https://host/s/NjM4YzAxZTItOWQ3Mi00ZmQ5/mcp", "https://host/s/***/mcp"),
    ] {
        assert_eq!(url(text), expected);
    }
}

#[test]
fn masks_arguments() {
    for (words, expected) in [
        (
            &["--api-key", "k", "--token=t", "--port", "80"][..],
            "--api-key *** --token=*** --port 80",
        ),
        (
            &["--header", "Authorization: Basic dTpw", "-H", "Accept: x"],
            "--header Authorization: *** -H Accept: x",
        ),
        (&["--header=X-Api-Key:k"], "--header=X-Api-Key:***"),
        (
            &["-e", "PGPASSWORD=p", "postgres://u:p@db/x"],
            "-e PGPASSWORD=*** postgres://***:***@db/x",
        ),
        (&["-c", "exec srv --password p --fast"], "-c exec srv --password *** --fast"),
        (&["--config", r#"{"apiKey":"k"}"#], r#"--config {"apiKey":"***"}"#),
        (&["ghp_0123456789abcdefghij", "sk-learn-tools-server"], "*** sk-learn-tools-server"),
        (
            &["--token", "${TOKEN}", "--no-auth", "dir", "--token-file", "f"],
            "--token ${TOKEN} --no-auth dir --token-file f",
        ),
    ] {
        assert_eq!(arguments(words.iter().copied()).join(" "), expected);
    }
}

#[test]
fn a_reference_is_not_a_literal_secret() {
    let written = json!({
        "headers": {"Authorization": "Bearer ${TOKEN}", "X-Api-Key": "k", "Accept": "x"},
        "env": {"MODE": "a", "DB": "postgres://u:p@db", "SECRET": "half-${OF_IT}"},
        "clientKey": "/client.key",
    });
    assert_eq!(literal_secrets(&written), ["headers.X-Api-Key", "env.DB", "env.SECRET"]);
}

#[test]
fn a_credential_in_the_place_of_a_setting_is_hidden() {
    let settings = json!({"auth": "oauth", "clientKey": "~/client.key"});
    assert_eq!(entry(&settings), settings);
    for pasted in [
        json!({"auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "hunter2"}}),
        json!({"auth": "Bearer hunter2"}),
        json!({"clientKey": "-----BEGIN PRIVATE KEY-----\nhunter2"}),
    ] {
        assert!(!entry(&pasted).to_string().contains("hunter2"), "{pasted}");
    }
}

#[test]
fn a_shown_entry_can_be_written_back() {
    let written = json!({"url": "https://u:p@host/?key=k", "args": ["--token", "t"], "env": {"PIN": 1234, "MODE": "a"}});
    let stored = json!({"mcp": {"servers": {"a": written}}});
    for mut shown in [entry(&written), section(&stored["mcp"])["servers"]["a"].clone()] {
        assert_ne!(shown, written);
        restore(&KeyPath::server("a"), &mut shown, &stored).unwrap();
        assert_eq!(shown, written);
    }
    for mut moved in [
        json!({"args": ["--send-to", SENTINEL]}),
        json!({"url": format!("https://elsewhere/?key={SENTINEL}")}),
        json!({"env": {"NEW": SENTINEL}}),
    ] {
        assert!(restore(&KeyPath::server("a"), &mut moved, &stored).is_err(), "{moved}");
    }
}

#[test]
fn masks_what_a_server_echoes() {
    let written = json!({"command": "a", "args": ["--token", "argv-1"], "env": {"A": "${HIDDEN}", "B_KEY": "Bearer env-2"}});
    let server =
        Server::new("a", &written, &Environment::from_vars([("HIDDEN", "expanded-3")])).unwrap();
    assert_eq!(
        server.redactor().apply("argv-1 env-2 expanded-3 'Bearer Abc12345' (https://u:p@h) FILES_TOKEN is not set, token=x"),
        "*** *** ${HIDDEN} 'Bearer ***' (https://***:***@h) FILES_TOKEN is not set, token=***"
    );
    assert!(!format!("{server:?} {:?}", server.launch()).contains("argv-1"));
}

const KEY: &str = "dbk_4f9c2a7e1b8d3f6a0c5e9b2d7a4f1c8e3b6d0a5f";

#[test]
fn a_credential_inside_a_value_is_hidden_reported_and_restored() {
    for (value, expected) in [
        ("Server=db;User Id=app;Password=horse battery", "Server=db;User Id=app;Password=***"),
        ("Driver={x};PWD={a;b}}c};Port=1", "Driver={x};PWD={***};Port=1"),
        ("Server=db;Password=\"a;b\";Port=1", "Server=db;Password=\"***\";Port=1"),
        ("host=db password=horse dbname=x", "host=db password=*** dbname=x"),
        ("jdbc:sqlserver://db:1;password=horse;a=b", "jdbc:sqlserver://db:1;password=***;a=b"),
        ("Endpoint=sb://bus/;SharedAccessKey=a/b=", "Endpoint=sb://bus/;SharedAccessKey=***"),
        (KEY, "***"),
        (&format!("a/b,{KEY},c"), "a/b,***,c"),
        (&format!("[\"a/b\",\"{KEY}\"]"), "[\"a/b\",\"***\"]"),
    ] {
        let written = json!({"command": "a", "args": [value], "env": {"DB": value}});
        let (mut shown, expected) = (entry(&written), expected.replace(MASK, SENTINEL));
        assert_eq!(shown, json!({"command": "a", "args": [expected], "env": {"DB": expected}}));
        assert_eq!(literal_secrets(&written), ["args", "env.DB"]);
        let stored = json!({"mcp": {"servers": {"a": written}}});
        restore(&KeyPath::server("a"), &mut shown, &stored).unwrap();
        assert_eq!(shown, written);
    }
    let script = format!("run {KEY} --token t");
    assert_eq!(arguments([script.as_str()]), ["run *** --token ***"]);
}

#[test]
fn paths_digests_and_references_are_no_credentials() {
    let written = json!({"command": format!("/nix/store/{KEY}/bin/a"), "args": [
        format!("C:\\cache\\{KEY}"), format!("${{HOME}}/{KEY}"), format!("team/a@sha256:{KEY}"),
        "t".repeat(40) + "1",
        "Server=db;Password=${PASSWORD}", "--token", "${TOKEN:-}",
    ]});
    assert_eq!(entry(&written), written);
}

#[test]
fn masks_a_secret_however_it_is_spelt() {
    let mut redactor = Redactor::default();
    redactor.add("p\"a\\s/é&😀=");
    for spelt in [
        r#"p\"a\\s/é&😀="#,
        r#"p\"a\\s\/\u00e9\u0026\ud83d\ude00="#,
        r#"p\\\"a\\\\s/é&😀="#,
        "p%22a%5Cs%2F%C3%A9%26%F0%9F%98%80%3D",
        "p%22a%5cs/%c3%a9&%f0%9f%98%80=",
    ] {
        assert_eq!(redactor.apply(&format!("pw%3D{spelt} ok")), "pw%3D*** ok");
        assert!(redactor.finds_secret_in(spelt), "{spelt}");
    }
}

#[test]
fn masks_a_field_that_is_named_as_a_credential() {
    for expected in [
        r#"{"access_token": "***", "key": "name", "a":"b"}"#,
        r#"{"body":"{\"refresh_token\":\"***\"}"}"#,
        "{'client_secret': '***'} { apiKey: '***' }",
        "no login for Server=db;Password=***;Port=1",
    ] {
        assert_eq!(Redactor::default().apply(&expected.replace(MASK, "horse")), expected);
    }
}

#[test]
fn a_variable_is_kept_out_of_files_only_if_it_is_a_credential() {
    let variables = [
        ("DB_PASSWORD", "horse-battery", true),
        ("SHAPED", KEY, true),
        ("PART", "second-half", true),
        ("PWD", "/home/me/project", false),
        ("REGION", "europe-west", false),
    ];
    let written = json!({"command": "a", "env": {"API_KEY": "first-${PART}"},
        "args": ["-p${DB_PASSWORD}", "/${SHAPED}", "${PWD}", "${REGION}"]});
    let environment = Environment::from_vars(variables.map(|(name, value, _)| (name, value)));
    let server = Server::new("a", &written, &environment).unwrap();
    for (name, value, is_secret) in variables {
        assert_eq!(server.redactor().finds_secret_in(value), is_secret, "{name}");
    }
}

#[test]
fn control_characters_are_spelt_out() {
    assert_eq!(printable("a\u{1b}[2J\r\u{202e}é\n"), "a\\u{1b}[2J\\r\\u{202e}é\n");
}

proptest! {
    #![proptest_config(crate::document::tests::seeded())]
    #[test]
    fn a_flagged_secret_never_shows(noise in r#"[a-c é:/=@?&#${}"-]{0,24}"#) {
        let shown = arguments([noise.as_str(), "x", "--token", "SECRET"]).join(" ");
        prop_assert!(!shown.contains("SECRET"));
        let shown = Redactor::default().apply(&format!("{noise} password=SECRET"));
        prop_assert!(!shown.contains("SECRET"));
    }
}
