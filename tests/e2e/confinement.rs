//! What a confined server can reach. Each file, socket and process that it tries is the test's own.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::process::Command;

use clawmcp_testkit::mcp::{Deed, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Running, TestHome, eventually};
use serde_json::{Value, json};

use crate::hub_client::{connect, echo};
use crate::oversight_client::run;
use crate::{home, saved};

/// A server with a tool for each deed, and another that has a child try it.
fn trying(deeds: &[(&str, Deed)]) -> StdioMock {
    StdioMock::new(&deeds.iter().fold(Script::with_tools(["echo"]), |script, (name, deed)| {
        let in_child = Step::Attempt(Deed::InChild(Box::new(deed.clone())));
        script.tool(name, [Step::Attempt(deed.clone())]).tool(&format!("{name}_child"), [in_child])
    }))
}

/// The mock keeps its record beside its script, so it may write there.
fn confined(mock: &StdioMock, mut confine: Value) -> Value {
    let mut write = confine["write"].as_array().cloned().unwrap_or_default();
    write.push(mock.args()[1].into());
    confine["write"] = write.into();
    mock.entry_with(json!({"clawmcp": {"confine": confine}}))
}

/// The deeds that succeed. Each other one must be refused by the system, and alike in a child.
fn succeeding<'d>(
    home: &TestHome,
    flags: &[&str],
    server: &str,
    deeds: &[(&'d str, Deed)],
) -> Vec<&'d str> {
    let mut client = connect(home, flags);
    let mut succeeds = |tool: String| {
        let result = client.try_call(&format!("{server}__{tool}"), json!({}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        let is_refusal = text.contains("Permission denied") || text.contains("not permitted");
        assert!(text == "done" || is_refusal, "{tool}: {text}");
        !is_refusal
    };
    let both = |name: &&str| {
        let own = succeeds((*name).to_owned());
        assert_eq!(succeeds(format!("{name}_child")), own, "{name}");
        own
    };
    deeds.iter().map(|(name, _)| *name).filter(both).collect()
}

fn socket_in(directory: &Path) -> std::path::PathBuf {
    let mut entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries.find(|entry| entry.file_type().unwrap().is_socket()).unwrap().path()
}

#[test]
fn it_reaches_what_is_named_and_nothing_else_of_the_users() {
    let home = home();
    home.write_servers(&json!({}));
    run(&home, "service start");
    let at = |relative: &str| home.path().join(relative);
    for file in ["docs/a", "work/a", ".ssh/id_ed25519", ".openclaw/clawmcp/private", "run/a"] {
        home.write(file, "text");
    }
    std::os::unix::fs::symlink(at(".ssh/id_ed25519"), at("docs/link")).unwrap();
    let _sockets =
        ["run/bus", "work/docker.sock"].map(|path| UnixListener::bind(at(path)).unwrap());
    let name = home.path().to_str().unwrap();
    let _bus = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let neighbour = Running(Command::new("sleep").arg("600").env_clear().spawn().unwrap());
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let deeds = [
        ("system", Deed::Read("/etc/passwd".into())),
        ("temporary", Deed::Write("scratch".into())),
        ("read_named", Deed::Read(at("docs/a"))),
        ("write_named", Deed::Write(at("work/new"))),
        ("tcp", Deed::Tcp(tcp.local_addr().unwrap())),
        ("udp", Deed::Udp(udp.local_addr().unwrap())),
        ("write_readable", Deed::Write(at("docs/a"))),
        ("write_home", Deed::Write(at(".profile"))),
        ("ssh", Deed::Read(at(".ssh/id_ed25519"))),
        ("ssh_by_link", Deed::Read(at("docs/link"))),
        ("config", Deed::Read(home.config_path())),
        ("state", Deed::Read(at(".openclaw/clawmcp/private"))),
        ("variables", Deed::Read(format!("/proc/{}/environ", neighbour.0.id()).into())),
        ("service", Deed::Socket(socket_in(&at(".openclaw/clawmcp/service")))),
        ("bus", Deed::Socket(at("run/bus"))),
        ("abstract_bus", Deed::AbstractSocket(name.to_owned())),
        ("docker", Deed::Socket(at("work/docker.sock"))),
    ];
    let mock = trying(&deeds);
    home.write_servers(&json!({
        "free": mock.entry_with(json!({"env": {"TMPDIR": at("run")}})),
        "online": confined(&mock, json!({"read": ["~/docs"], "write": ["~/work"]})),
        "offline": confined(&mock, json!({"read": ["~/docs"], "write": ["~/work"], "network": false})),
    }));
    let names = deeds.each_ref().map(|(name, _)| *name);
    for flags in [&[][..], &["--shared"]] {
        assert_eq!(succeeding(&home, flags, "online", &deeds), names[..6]);
        assert_eq!(succeeding(&home, flags, "offline", &deeds), names[..4]);
    }
    assert_eq!(succeeding(&home, &[], "free", &deeds), names);
    run(&home, "service stop");
}

#[test]
fn a_refusal_comes_with_the_flag_that_lifts_it() {
    let home = home();
    let notes = home.write("notes/a", "text");
    let mock = trying(&[("read", Deed::Read(notes.clone())), ("write", Deed::Write(notes))]);
    home.write_servers(&json!({"s": confined(&mock, json!({}))}));
    home.run(&["call", "s", "read"]).failure("`--allow-read [HOME]/notes/a`");
    run(&home, "configure s --allow-read notes");
    run(&home, "call s read");
    home.run(&["call", "s", "write"]).failure("`--allow-write [HOME]/notes/a`");
    run(&home, "configure s --allow-write notes --no-network");
    run(&home, "call s write");

    let shown = run(&home, "status --json").json()["servers"][0]["confinement"].take();
    assert_eq!(
        (&shown["enforcedBy"], &shown["network"]),
        (&json!("Landlock and seccomp"), &json!(false))
    );
    assert!(shown["write"].as_array().unwrap().contains(&json!("[HOME]/notes")), "{shown}");
    run(&home, "configure s --no-confine");
    assert_eq!(saved(&home)["s"], mock.entry());
}

#[test]
fn a_crash_at_the_start_gets_the_hint_too() {
    let home = home();
    let file = home.write("notes/a", "text");
    let outcome = home.run(&["add", "s", "--confine", "--", "cat", file.to_str().unwrap()]);
    outcome.failure("`--allow-read [HOME]/notes/a`");
}

#[test]
fn what_cannot_be_enforced_does_not_start() {
    let (home, mock) = (home(), trying(&[]));
    for (confine, cause) in [
        (json!({"read": ["~"]}), "would expose"),
        (json!({"read": ["~/missing"]}), "does not exist"),
        (json!({"netwrok": false}), "netwrok"),
    ] {
        home.write_servers(&json!({"s": confined(&mock, confine)}));
        home.run(&["call", "s", "echo"]).failure(cause);
        home.run(&["doctor"]).failure(cause);
    }
    assert!(mock.starts().is_empty());
}

#[test]
fn the_rules_and_the_stores_key_are_guarded_wherever_they_lie() {
    let (mut home, mock) = (home(), trying(&[]));
    let rules = home.write("dotfiles/rules.json5", "{}");
    home.write("keys/store", "");
    std::fs::create_dir_all(home.path().join(".openclaw/clawmcp")).unwrap();
    std::os::unix::fs::symlink(rules, home.path().join(crate::oversight_client::RULES)).unwrap();
    home.variables.push(("CLAWMCP_STORE_KEY_FILE", "keys/store"));
    for directory in ["~/dotfiles", "~/keys"] {
        home.write_servers(&json!({"s": confined(&mock, json!({"read": [directory]}))}));
        home.run(&["call", "s", "echo"]).failure("would expose");
    }
}

#[test]
fn a_running_server_is_replaced_when_it_is_confined_and_leaves_no_temporary_directory() {
    for flags in [&[][..], &["--shared"]] {
        let (home, mock) = (home(), trying(&[]));
        home.write_servers(&json!({"s": mock.entry()}));
        let mut client = connect(&home, flags);
        echo(&mut client, "s__echo");
        run(&home, &format!("configure s --allow-write {}", mock.args()[1]));
        let start = eventually("a confined start", || {
            client.try_call("s__echo", json!({}));
            mock.starts().into_iter().nth(1)
        });
        assert!(
            Path::new(&start.env["HOME"])
                .starts_with(home.path().join(".openclaw/clawmcp/confined"))
        );
        let temporary = Path::new(&start.env["TMPDIR"]);
        assert!(temporary.is_dir());
        client.finish();
        run(&home, "service stop");
        eventually("its directory to go", || (!temporary.exists()).then_some(()));
    }
}

#[test]
fn other_clients_get_it_through_connect() {
    let (home, mock) = (home(), trying(&[]));
    home.write_servers(&json!({"s": confined(&mock, json!({}))}));
    assert!(run(&home, "doctor").mentions("OpenClaw's own agent starts it unconfined"));
    assert_eq!(run(&home, "export claude").json()["mcpServers"]["s"]["args"][0], "connect");
    run(&home, "export openclaw --write");
    assert!(!run(&home, "doctor").mentions("unconfined"));
    run(&home, "call s echo");
    assert!(mock.starts()[0].env["HOME"].contains("/confined/"));
}
