//! The database itself: its tables, its key, and the move there.

use std::thread;

use clawmcp_testkit::mcp::{Mock, Script, StdioMock};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::postgres::{KEY, PASSWORD, Postgres, sql};
use clawmcp_testkit::tls::Authority;
use clawmcp_testkit::{Replica, TestHome};
use serde_json::{Value, json};

use super::machine;
use crate::hub_client::{capable, connect, echo, tools};
use crate::oversight_client::{await_history, history, run};
use crate::secrets::set;
use crate::sign_in::{assert_works, probe, sign_in};

fn keyed(mock: &StdioMock) -> Value {
    mock.entry_with(json!({"env": {"GIVEN": "${KEY}"}}))
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn processes_that_start_together_migrate_once_and_lose_no_edit() {
    let postgres = Postgres::start();
    let home = &machine(&postgres, &json!({}));
    thread::scope(|scope| {
        for number in 0..12 {
            scope.spawn(move || run(home, &format!("rules deny s/{number}")));
        }
    });
    assert_eq!(run(home, "rules list --json").json()["rules"].as_array().unwrap().len(), 12);
    assert!(!home.path().join(".openclaw/clawmcp/rules.json5").exists());

    sql(&postgres.url(), "update clawmcp.state set version = 2");
    assert!(run(home, "store status").mentions("tables of version 2"));
    sql(&postgres.url(), "update clawmcp.state set oldest_reader = 2");
    home.run(&["rules", "list"]).failure("a newer clawmcp");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn a_laptops_state_is_copied_once_and_its_sign_in_is_moved() {
    let (postgres, remote, local) = (
        Postgres::start(),
        OAuthMock::start(),
        StdioMock::new(&Script::with_tools(["echo", "drop"])),
    );
    let servers = json!({"s": remote.entry(), "t": keyed(&local)});
    let (mut laptop, replica) = (machine(&postgres, &servers), machine(&postgres, &servers));
    laptop.store = None;
    laptop.run(&["store", "copy"]).failure("set CLAWMCP_STORE");
    sign_in(&laptop, &remote);
    set(&laptop, "KEY", "a-s3cr3t-value").success();
    let token = run(&laptop, "clients add me").stdout;
    for line in ["rules deny t/drop", "pin t", "call t echo", "call t echo"] {
        run(&laptop, line);
    }
    let records = history(&laptop, "");

    laptop.store = Some(postgres.url());
    run(&replica, "rules deny other/x");
    laptop.run(&["store", "copy"]).failure("the store has its own rules.json5");
    assert!(run(&laptop, "store copy --dry-run").mentions("Would move 1 sign-in"));
    assert_eq!(run(&replica, "store status --json").json()["secrets"], 0);
    run(&laptop, "store copy --force");
    assert_eq!(run(&laptop, "store copy --json").json()["records"], 2);

    assert_eq!(history(&replica, ""), records);
    assert_works(&replica);
    let hub = Replica::start(&replica, &["--server", "t"]);
    let mut client = capable(hub.endpoint(token.trim()).client());
    assert_eq!(tools(&mut client), ["t__echo"]);
    echo(&mut client, "t__echo");
    assert_eq!(local.starts().pop().unwrap().env["GIVEN"], "a-s3cr3t-value");
    assert!(run(&replica, "pin").mentions("t: 2 tools"));
    let stored = sql(&postgres.url(), "select * from clawmcp.documents, clawmcp.state");
    assert!(stored.contains("t/drop") && !stored.contains("s3cr3t") && !stored.contains(KEY));
    laptop.store = None;
    probe(&laptop).failure("clawmcp login s");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn another_key_opens_and_replaces_nothing_but_rules_need_none() {
    let (postgres, mock) = (Postgres::start(), StdioMock::new(&Script::with_tools(["echo"])));
    let [own, mut other]: [TestHome; 2] =
        [(); 2].map(|()| machine(&postgres, &json!({"s": keyed(&mock)})));
    set(&own, "KEY", "first").success();
    for (key, cause) in [
        ("", "needs its key in CLAWMCP_STORE_KEY"),
        ("another-key-of-thirty-two-letters", "is not the key"),
    ] {
        other.variables = vec![("CLAWMCP_STORE_KEY", key)];
        set(&other, "KEY", "second").failure(cause);
        other.run(&["call", "s", "echo"]).failure(cause);
        other.run(&["hub", "--http", "0"]).failure(cause);
        assert!(run(&other, "store status").mentions(cause));
        run(&other, "rules deny s/other");
    }
    other.variables = vec![("CLAWMCP_STORE_KEY", ""), ("CLAWMCP_STORE_KEY_FILE", "key")];
    other.write("key", format!("\u{feff}{KEY}\r\n"));
    run(&other, "call s echo");
    assert_eq!(mock.starts().pop().unwrap().env["GIVEN"], "first");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn the_history_takes_any_name_is_read_in_pages_and_forgets_what_is_old() {
    let (postgres, mock) = (Postgres::start(), StdioMock::new(&Script::with_tools(["a\0'b"])));
    let home = machine(&postgres, &json!({"s": mock.entry()}));
    let mut client = connect(&home, &[]);
    let name = tools(&mut client).remove(0);
    echo(&mut client, &name);
    await_history(&home, &["(hub) a\\u0000'b allow ok"]);
    sql(&postgres.url(), "insert into clawmcp.history (key, time, client, server, tool, outcome, duration_ms, request_bytes, response_bytes)
        select n, now() - interval '1 day' * (n % 2 * 100), 'c', 's', 't', 'ok', 0, 0, 0 from generate_series(1, 1200) n");
    assert_eq!(history(&home, "--client c").len(), 600);
    echo(&mut client, &name);
    client.finish();
    assert_eq!(sql(&postgres.url(), "select count(*) from clawmcp.history"), "602");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn tls_to_the_database_is_verified() {
    let (postgres, authority) = (Postgres::start(), Authority::default());
    let mut home = machine(&postgres, &json!({}));
    home.write("root.pem", authority.root_pem());
    let mut status = |url: String| {
        home.store = Some(url);
        home.run(&["store", "status"])
    };
    status(postgres.url() + "?sslmode=require").failure("sslmode=disable");
    let issued = authority.issue();
    let both = postgres.write_private("both.pem", &(issued.certificate_pem + &issued.key_pem));
    postgres.configure(&format!(
        "ssl = on\nssl_cert_file = '{0}'\nssl_key_file = '{0}'",
        both.display()
    ));
    postgres.crash();
    postgres.resume();
    status(postgres.url() + "?sslmode=require").failure("sslrootcert=FILE");
    status(postgres.url() + "?sslmode=verify-full&sslrootcert=root.pem").success();
    let refused =
        status(postgres.url().replace(PASSWORD, "wr0ng")).failure("password authentication failed");
    assert!(!refused.mentions("wr0ng"));
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn tables_of_version_1_open() {
    let (postgres, mock) =
        (Postgres::start(), StdioMock::new(&Script::with_tools(["echo", "drop"])));
    sql(&postgres.url(), include_str!("../fixtures/store-v1.sql"));
    let home = machine(&postgres, &json!({"s": keyed(&mock)}));
    await_history(&home, &["ci echo allow ok"]);
    home.run(&["call", "s", "drop"]).failure("deny s/drop");
    run(&home, "call s echo");
    assert_eq!(mock.starts().pop().unwrap().env["GIVEN"], "fixture-value");
}
