//! Secrets in the encrypted store, and the move of literal ones into it.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::path::Path;

use clawmcp_testkit::mcp::{HttpMock, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Outcome, TestHome, eventually};
use serde_json::{Value, json};

use crate::hub_client::{connect, echo, home_with};
use crate::oversight_client::run;

const VALUE: &str = "correct horse battery";

pub(crate) fn set(home: &TestHome, name: &str, value: &str) -> Outcome {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, value).unwrap();
    home.finish(home.command().args(["secrets", "set", name]).stdin(input.reopen().unwrap()))
}

fn using_key(script: &Script) -> (TestHome, StdioMock) {
    let mock = StdioMock::new(script);
    (home_with(&json!({"s": mock.entry_with(json!({"env": {"GIVEN": "${KEY}"}}))})), mock)
}

fn given(mock: &StdioMock) -> Vec<String> {
    mock.starts().into_iter().map(|start| start.env["GIVEN"].clone()).collect()
}

pub(crate) fn files_holding(directory: &Path, text: &str) -> Vec<String> {
    let search = |path: &Path| match fs::read(path) {
        _ if path.is_dir() => files_holding(path, text),
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains(text) => {
            vec![path.file_name().unwrap().to_string_lossy().into_owned()]
        }
        _ => Vec::new(),
    };
    fs::read_dir(directory).unwrap().flat_map(|entry| search(&entry.unwrap().path())).collect()
}

fn saved(home: &TestHome) -> Value {
    clawmcp_config::document::parse(&home.read_config()).unwrap()["mcp"]["servers"].take()
}

#[test]
fn a_secret_comes_after_the_environment_and_before_any_dotenv() {
    let (home, mock) = using_key(&Script::with_tools(["echo"]));
    home.write(".env", "KEY=project");
    home.write(".openclaw/.env", "KEY=state");
    assert!(set(&home, "KEY", &format!("\u{feff}{VALUE}\r\n")).success().mentions("for s"));
    run(&home, "call s echo");
    // OpenClaw passes on a variable that it lacks as the reference to it.
    for value in ["shell", "${KEY}", ""] {
        home.finish(home.command().args(["call", "s", "echo"]).env("KEY", value)).success();
    }
    let listed = json!([{"name": "KEY", "source": "value", "servers": ["s"], "overridden": false}]);
    assert_eq!(run(&home, "secrets list --json").json()["secrets"], listed);
    assert!(run(&home, "secrets remove KEY").mentions("referred to by s"));
    run(&home, "call s echo");
    assert_eq!(given(&mock), [VALUE, "shell", VALUE, VALUE, "project"]);
    home.run(&["secrets", "remove", "KEY"]).failure("no secret is named KEY");
}

#[test]
fn only_reaching_a_server_needs_the_key() {
    let (home, mock) = using_key(&Script::with_tools(["echo"]));
    set(&home, "KEY", VALUE).success();
    let key = r#"{"version":1,"store":"file","key":"not a key"}"#;
    home.write(".openclaw/clawmcp/credentials/key.json", key);
    for line in ["list", "status", "show s", "secrets list", "export claude"] {
        assert!(!run(&home, line).mentions("not set"), "{line}");
    }
    home.run(&["call", "s", "echo"]).failure("could not read the secret KEY");
    assert!(mock.starts().is_empty());
}

#[test]
fn a_change_restarts_only_the_servers_that_use_it() {
    for flags in [&[][..], &["--shared"]] {
        let [user, other] = [(); 2].map(|()| StdioMock::new(&Script::with_tools(["echo"])));
        let entry = user.entry_with(json!({"env": {"GIVEN": "${KEY:-none}"}}));
        let home = home_with(&json!({"s": entry, "t": other.entry()}));
        let mut client = connect(&home, flags);
        echo(&mut client, "t__echo");
        echo(&mut client, "s__echo");
        for value in ["first", "later"] {
            set(&home, "KEY", value).success();
            eventually("a start with the new value", || {
                client.try_call("s__echo", json!({}));
                given(&user).pop().filter(|it| it == value)
            });
        }
        echo(&mut client, "t__echo");
        assert_eq!(given(&user), ["none", "first", "later"]);
        assert_eq!((other.starts().len(), user.has_overlapped()), (1, false));
    }
}

#[test]
fn a_server_that_repeats_a_secret_gets_it_into_no_file_or_message() {
    let failure =
        json!({"isError": true, "content": [{"type": "text", "text": format!("bad: {VALUE}")}]});
    let mut script = Script::default()
        .tool("die", [Step::Stderr(format!("using {VALUE}\n"), 1), Step::Exit(1)])
        .tool("fail", [Step::Result(failure)]);
    script.tools[0]["description"] = VALUE.into();
    for flags in [&[][..], &["--shared"]] {
        let (home, _mock) = using_key(&script);
        set(&home, "KEY", VALUE).success();
        run(&home, "probe s --json");
        home.run(&[&["call", "s", "fail"], flags].concat()).failure("bad: ${KEY}");
        home.run(&[&["call", "s", "die"], flags].concat()).failure("using ${KEY}");
        run(&home, "service stop");
        assert_eq!(files_holding(home.path(), VALUE), [""; 0]);
    }
}

#[test]
fn a_url_and_a_header_take_secrets() {
    let mock = HttpMock::start(Script::with_tools(["echo"]));
    let entry = json!({"url": "${ADDRESS}", "headers": {"Authorization": "Bearer ${KEY}"}});
    let home = home_with(&json!({"s": entry}));
    set(&home, "KEY", VALUE).success();
    set(&home, "ADDRESS", "no address").success();
    home.run(&["call", "s", "echo"]).failure("expected an http");
    set(&home, "ADDRESS", mock.entry()["url"].as_str().unwrap()).success();
    run(&home, "call s echo");
    assert_eq!(mock.received()[0].header("authorization"), Some(&*format!("Bearer {VALUE}")));
    let exported = run(&home, "export claude --with-secrets");
    assert!(exported.mentions("stored secret") && !exported.mentions(VALUE), "{exported}");
}

#[cfg(unix)]
#[test]
fn a_command_is_run_at_each_start_and_its_output_is_never_quoted() {
    let (home, mock) = using_key(&Script::with_tools(["echo"]));
    let vault = home.write("$HOME; vault", "first\n");
    home.run(&["secrets", "set", "KEY", "--command", "cat", "--arg", vault.to_str().unwrap()])
        .success();
    run(&home, "call s echo");
    fs::write(&vault, "later\n").unwrap();
    run(&home, "call s echo");
    assert_eq!(given(&mock), ["first", "later"]);

    let failing = format!("echo {VALUE}; echo {VALUE} >&2; exit 3");
    for (script, cause) in [(&*failing, "exit status: 3"), ("true", "is empty"), ("yes", "96 KiB")]
    {
        home.run(&["secrets", "set", "KEY", "--command", "sh", "--arg", "-c", "--arg", script])
            .success();
        assert!(!home.run(&["call", "s", "echo"]).failure(cause).mentions(VALUE));
        assert_eq!(files_holding(home.path(), VALUE), [""; 0]);
    }
    home.run(&["secrets", "set", "KEY", "--command", "op read x"]).failure("--arg");
}

#[test]
fn bad_input_is_refused_and_not_repeated() {
    let home = crate::home();
    for (words, cause) in [
        (&["KEY", "hunter2"][..], "history"),
        (&["KEY=hunter2"], "history"),
        (&["hunter2"], "upper-case"),
        (&["../KEY"], "upper-case"),
    ] {
        assert!(
            !home.run(&[&["secrets", "set"], words].concat()).failure(cause).mentions("hunter2")
        );
    }
    for (value, cause) in [("\n", "is empty"), ("a\0b", "zero"), (&"a".repeat(100_000), "96 KiB")] {
        set(&home, "KEY", value).failure(cause);
    }
    assert!(run(&home, "secrets list").mentions("No secrets"));
}

#[test]
fn version_1_opens_and_a_newer_one_is_kept() {
    let (home, mock) = using_key(&Script::with_tools(["echo"]));
    home.write(".openclaw/clawmcp/credentials/key.json", include_str!("fixtures/secrets/key.json"));
    let (path, sealed) =
        (".openclaw/clawmcp/secrets/KEY.json", include_str!("fixtures/secrets/KEY.v1.json"));
    home.write(path, sealed);
    run(&home, "call s echo");
    assert_eq!(given(&mock), [VALUE]);
    home.write(path, r#"{"version":2}"#);
    home.run(&["call", "s", "echo"]).failure("upgrade clawmcp");
    set(&home, "KEY", VALUE).failure("upgrade clawmcp");
    home.write(path, "{");
    home.run(&["doctor"]).failure("clawmcp secrets set KEY");
    set(&home, "KEY", VALUE).success();
}

/// Without `PATH`, so that an OpenClaw on this machine makes no difference.
fn move_secrets(home: &TestHome, flags: &[&str]) -> Outcome {
    home.finish(home.command().args(["secrets", "move"]).args(flags).env_remove("PATH")).success()
}

#[test]
fn move_leaves_references_in_the_config_and_its_backups() {
    let mock = StdioMock::new(&Script::with_tools(["echo"]));
    let entry = mock.entry_with(json!({"env": {"GIVEN": format!("Password={VALUE};Host=db")}}));
    let home = crate::home();
    home.write_config(format!("// mine\n{}", json!({"mcp": {"servers": {"s": entry}}})));
    run(&home, "configure s --timeout 9");
    home.write(".openclaw/openclaw.json.last-good", home.read_config());
    home.write(".openclaw/openclaw.json.clobbered.1", format!("{{ broken: '{VALUE}"));
    assert!(run(&home, "doctor").mentions("clawmcp secrets move s"));

    let before = home.read_config();
    assert!(move_secrets(&home, &["--dry-run"]).mentions("S_GIVEN"));
    assert_eq!(home.read_config(), before);
    let report = move_secrets(&home, &["--json"]).json();
    assert_eq!(report["moved"], json!([{"server": "s", "place": "env.GIVEN", "name": "S_GIVEN"}]));
    assert_eq!(home.read_config(), before.replace(VALUE, "${S_GIVEN}"));
    assert_eq!((files_holding(home.path(), VALUE), &report["remaining"]), (vec![], &json!([])));

    // As after a move that was cut short.
    home.write(".openclaw/openclaw.json.bak.4", &before);
    assert!(move_secrets(&home, &[]).mentions("1 backup"));
    home.write_config(home.read(".openclaw/openclaw.json.bak.4"));
    run(&home, "call s echo");
    assert_eq!(given(&mock), [format!("Password={VALUE};Host=db")]);
}

#[test]
fn move_breaks_nothing_for_openclaw() {
    let mock = StdioMock::new(&Script::with_tools(["echo"]));
    let env = json!({"GIVEN": format!("Bearer {VALUE}")});
    let each = json!({"url": "https://a.test", "auth": "oauth", "oauth": {"identity": "per-requester"}, "headers": {"X-Key": "its own key"}});
    let servers = json!({"s": mock.entry_with(json!({"env": env})), "each": each});
    let home = crate::home();
    home.write_config(
        json!({"models": {"apiKey": VALUE}, "mcp": {"servers": servers}}).to_string(),
    );

    let moved = move_secrets(&home, &[]);
    for part in ["now reaches s through clawmcp", "each: left out", "openclaw.json still holds"] {
        assert!(moved.mentions(part), "{moved}");
    }
    assert_eq!(saved(&home)["s"]["args"], json!(["connect", "s", "--client", "openclaw"]));
    assert_eq!(saved(&home)["each"], each);
    assert_eq!(home.read(".openclaw/openclaw.json.bak").matches(VALUE).count(), 1);
    echo(&mut home.client(&["connect", "s"]), "echo");
    assert_eq!(given(&mock), [format!("Bearer {VALUE}")]);

    assert!(run(&home, "export openclaw --undo").mentions("cannot read the stored S_GIVEN"));
    assert!(run(&home, "doctor s").mentions("clawmcp export openclaw s --write"));
}

#[test]
fn a_move_that_cannot_be_saved_leaves_no_secret_behind() {
    let home = home_with(&json!({"s": {"command": "run", "env": {"A_TOKEN": VALUE}}}));
    let mut command = home.command();
    home.finish(command.args(["secrets", "move"]).env("OPENCLAW_CONFIG_READONLY", "1"))
        .failure("READONLY");
    assert!(run(&home, "secrets list").mentions("No secrets"));
}
