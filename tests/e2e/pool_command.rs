//! What only a whole process shows of the pool: signals, the environment, and its output.

use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script, StdioMock, Step};
use clawmcp_testkit::tls::Authority;
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

use crate::home;

fn probe(home: &TestHome, entry: &Value, variables: &[(&str, &str)]) -> Outcome {
    home.write_servers(&json!({"s": entry}));
    home.finish(home.command().args(["probe", "--json"]).envs(variables.iter().copied()))
}

#[cfg(unix)]
mod process_trees {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use clawmcp_testkit::{eventually, mcp};

    use super::*;

    /// A server that ignores the end of its input and SIGTERM, behind a shell that does not `exec`.
    fn wrapped(steps: &[Step], timeout: u64) -> (StdioMock, Value) {
        let script = Script::with_tools(["a"]).on("initialize", steps.to_vec());
        let mock = StdioMock::new(&Script { stubborn: true, ..script });
        let [flag, directory] = mock.args();
        let args = json!(["-c", r#""$0" "$@"; true"#, mcp::program(), flag, directory]);
        (mock, json!({"command": "sh", "args": args, "connectionTimeoutMs": timeout}))
    }

    fn assert_gone(mock: &StdioMock) {
        assert!(!mock.starts().is_empty());
        eventually("the server to go", || (mock.running() == 0).then_some(()));
    }

    #[test]
    fn end_after_success() {
        let (mock, entry) = wrapped(&[], 30_000);
        probe(&home(), &entry, &[]).success();
        assert_gone(&mock);
    }

    #[test]
    fn end_after_an_error() {
        let (mock, entry) = wrapped(&[Step::Error(1, "no licence".into())], 30_000);
        probe(&home(), &entry, &[]).failure("no licence");
        assert_gone(&mock);
    }

    #[test]
    fn end_after_a_timeout() {
        let (mock, entry) = wrapped(&[Step::Hang], 2000);
        probe(&home(), &entry, &[]).failure("connectionTimeoutMs");
        assert_gone(&mock);
    }

    #[test]
    fn end_after_a_signal() {
        let interrupted = ["-INT", "-TERM", "-HUP"].map(|signal| {
            let (home, (mock, entry)) = (home(), wrapped(&[Step::Hang], 600_000));
            home.write_servers(&json!({"s": entry}));
            let child = home.command().arg("probe").stderr(Stdio::null()).spawn().unwrap();
            eventually("the handshake", || mock.received().pop());
            assert!(
                Command::new("kill")
                    .args([signal, &child.id().to_string()])
                    .status()
                    .unwrap()
                    .success()
            );
            (home, mock, child)
        });
        for (_home, mock, mut child) in interrupted {
            assert!(!eventually("the exit", || child.try_wait().unwrap()).success());
            assert_gone(&mock);
        }
    }

    #[test]
    fn end_after_our_whole_group_is_killed() {
        let (home, servers) = (home(), [(); 2].map(|()| wrapped(&[Step::Hang], 600_000)));
        home.write_servers(&json!({"a": servers[0].1, "b": servers[1].1}));
        let mut child = home.command().arg("probe").process_group(0).spawn().unwrap();
        for (mock, _) in &servers {
            eventually("the handshake", || mock.received().pop());
        }
        let group = format!("-{}", child.id());
        assert!(Command::new("kill").args(["-KILL", "--", &group]).status().unwrap().success());
        child.wait().unwrap();
        for (mock, _) in &servers {
            assert_gone(mock);
        }
    }
}

#[test]
fn a_failure_shows_no_secret() {
    let secrets = ["pw-sesame", "key-sesame", "c2VzYW1l"];
    let program =
        StdioMock::new(&Script::default().on(
            "initialize",
            [Step::Stderr(format!("refused {}\n", secrets[2]), 1), Step::Exit(1)],
        ));
    let [flag, directory] = program.args();
    let remote = HttpMock::start(Script::default());
    remote.intercept(|sent| {
        Some(
            Reply::status(500)
                .body("text/plain", format!("{} {:?}", sent.target, sent.header("authorization"))),
        )
    });
    let url = remote.url("/mcp?apiKey=key-sesame").replace("//", "//u:pw-sesame@");
    let home = home();
    home.write_servers(&json!({
        "program": program.entry_with(json!({"args": [flag, directory, "--header", "Authorization: Basic c2VzYW1l"]})),
        "remote": {"url": url},
        "not-tls": {"url": url.replace("http:", "https:")},
    }));
    for args in [&["probe", "--json"][..], &["probe", "--verbose"]] {
        let outcome =
            home.run(args).failure("refused ***").failure("500").failure("could not connect");
        // The last is the URL's user and password as a Basic credential.
        assert!(
            !secrets.iter().chain(&["dTpwdy1zZXNhbWU"]).any(|secret| outcome.mentions(secret)),
            "{outcome}"
        );
    }
}

#[test]
fn proxy_variables_count_in_both_cases() {
    let authority = Authority::default();
    let secure =
        HttpMock::start_tls(Script::default(), authority.server_config(&authority.issue(), false));
    let secure = secure.entry_with(json!({"sslVerify": false}));
    let (home, plain) = (home(), HttpMock::start(Script::default()));
    // Loopback, in a spelling that gets no exemption from the proxy.
    let remote = plain
        .entry_with(json!({"url": plain.url("/mcp").replace("127.0.0.1", "[::ffff:127.0.0.1]")}));
    for [http, https, none] in
        [["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"], ["http_proxy", "https_proxy", "no_proxy"]]
    {
        let proxy = HttpMock::start(Script::with_tools(["proxied"]));
        let address = proxy.url("");
        probe(&home, &plain.entry(), &[(http, &address)]).success();
        probe(&home, &secure, &[(https, &address), (none, "localhost,127.0.0.1")]).success();
        assert!(proxy.received().is_empty());

        probe(&home, &secure, &[(https, &address)]).failure("could not connect");
        assert_eq!(proxy.received()[0].verb, "CONNECT");
        assert_eq!(
            probe(&home, &remote, &[(http, &address)]).success().json()["tools"],
            json!(["s__proxied"])
        );
    }
}

#[test]
fn an_unknown_authority_is_refused_unless_checks_are_off() {
    let (home, authority) = (home(), Authority::default());
    let mock =
        HttpMock::start_tls(Script::default(), authority.server_config(&authority.issue(), false));
    let other = home.write("other.pem", Authority::default().root_pem());
    probe(&home, &mock.entry(), &[("SSL_CERT_FILE", other.to_str().unwrap())])
        .failure("certificate");
    assert!(mock.received().is_empty());
    probe(&home, &mock.entry_with(json!({"sslVerify": false})), &[]).success();
}

#[test]
fn variables_name_further_authorities_and_self_signed_certificates() {
    let (home, authority) = (home(), Authority::default());
    let own = |host, last_year| Authority::self_signed(host, last_year);
    for (identity, named, refusal) in [
        (authority.issue(), Some(authority.root_pem()), None),
        (own("127.0.0.1", 2999), None, None),
        (own("127.0.0.1", 2001), None, Some("expired")),
        (own("other.test", 2999), None, Some("not valid for name")),
        (own("127.0.0.1", 2999), Some(own("127.0.0.1", 2999).certificate_pem), Some("authority")),
    ] {
        let mock =
            HttpMock::start_tls(Script::default(), authority.server_config(&identity, false));
        let file = home.write("named.pem", named.unwrap_or(identity.certificate_pem));
        for variable in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"] {
            let outcome = probe(&home, &mock.entry(), &[(variable, file.to_str().unwrap())]);
            match refusal {
                Some(cause) => outcome.failure(cause),
                None => outcome.success(),
            };
        }
    }
}

#[test]
fn a_socks_proxy_is_used_unless_every_host_is_exempt() {
    use std::io::{Read, Write, copy};
    use std::net::{TcpListener, TcpStream};

    let (home, authority) = (home(), Authority::default());
    let mock =
        HttpMock::start_tls(Script::default(), authority.server_config(&authority.issue(), false));
    let entry = mock.entry_with(json!({"sslVerify": false}));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5://{}", listener.local_addr().unwrap());
    let (target, (connected, connections)) =
        (mock.url("").replace("https://", ""), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            // The greeting without a password, then a request for an IPv4 address.
            for (length, answer) in [(3, &[5, 0][..]), (10, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
                client.read_exact(&mut vec![0; length]).unwrap();
                client.write_all(answer).unwrap();
            }
            connected.send(()).unwrap();
            let server = TcpStream::connect(&target).unwrap();
            let clones = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [clones, (client, server)] {
                std::thread::spawn(move || copy(&mut from, &mut to));
            }
        }
    });
    probe(&home, &entry, &[("ALL_PROXY", &proxy), ("NO_PROXY", "*")]).success();
    assert!(connections.try_recv().is_err());
    probe(&home, &entry, &[("ALL_PROXY", &proxy)]).success();
    assert!(connections.try_recv().is_ok());
}

#[test]
fn a_proxy_that_fails_is_named_without_its_password() {
    let (home, proxy) = (home(), HttpMock::start(Script::default()));
    let entry = json!({"url": proxy.url("/mcp").replace("http:", "https:")});
    let address = proxy.url("").replace("//", "//u:sesame@");
    for (status, advice) in [(407, "wants a sign-in"), (502, "NO_PROXY")] {
        proxy.intercept(move |_| Some(Reply::status(status)));
        let outcome = probe(&home, &entry, &[("HTTPS_PROXY", &address)]).failure(advice);
        let named = format!("the proxy {}", proxy.url(""));
        assert!(outcome.mentions(&named) && !outcome.mentions("sesame"), "{outcome}");
    }
}

#[test]
fn mutual_tls_takes_a_certificate_and_its_key() {
    let (home, authority) = (home(), Authority::default());
    let (ours, stranger) = (authority.issue(), Authority::default().issue());
    home.write("cert.pem", &ours.certificate_pem);
    home.write("key.pem", &ours.key_pem);
    home.write(
        "both.pem",
        format!("\u{feff}{}{}", ours.key_pem, ours.certificate_pem).replace('\n', "\r\n"),
    );
    home.write("stranger.pem", stranger.certificate_pem + &stranger.key_pem);
    let start = || {
        HttpMock::start_tls(Script::default(), authority.server_config(&authority.issue(), true))
    };
    for mock in [start(), start().legacy()] {
        let with = |mut files: Value| {
            files["sslVerify"] = false.into();
            probe(&home, &mock.entry_with(files), &[])
        };
        with(json!({})).failure("could not probe");
        with(json!({"clientCert": "stranger.pem"})).failure("could not probe");
        with(json!({"clientCert": "cert.pem"})).failure("unencrypted key");
        with(json!({"clientCert": "cert.pem", "clientKey": "lost.pem"})).failure("lost.pem");
        assert!(mock.received().is_empty());
        with(json!({"clientCert": "cert.pem", "clientKey": "key.pem"})).success();
        with(json!({"clientCert": "both.pem"})).success();
    }
}
