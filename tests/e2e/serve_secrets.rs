//! The Gateway's token from a program, or from OpenClaw's secret store.

use clawmcp_testkit::Outcome;
use clawmcp_testkit::gateway::TOKEN;
use clawmcp_testkit::openclaw_database::OpenClawDatabase;
use serde_json::{Value, json};

use crate::serve_client::Scene;

/// Connects with the token `GATEWAY` of this provider.
fn check(scene: &Scene, provider: &Value) -> Outcome {
    let token = json!({"source": provider["source"], "provider": "vault", "id": "GATEWAY"});
    let gateway = json!({"port": scene.gateway.port(), "auth": {"token": token}});
    let config = json!({"gateway": gateway, "secrets": {"providers": {"vault": provider}}});
    scene.home.write_config(config.to_string());
    scene.home.finish(scene.command(&["--check"]).envs([("PASSED", "yes"), ("OTHER", "no")]))
}

#[test]
fn the_store_gives_its_live_value_for_the_team() {
    let (scene, provider) = (Scene::new(), json!({"source": "store"}));
    check(&scene, &provider).failure("OpenClaw has no database in");
    let database = OpenClawDatabase::state(&scene.home.path().join(".openclaw"));
    check(&scene, &provider).failure("no such value");
    database.execute(&format!(
        "CREATE TABLE secret_store_entries (scope_kind, scope_id, name, value, deleted_at_ms);
        INSERT INTO secret_store_entries VALUES
            ('identity', 'ada', 'GATEWAY', 'hers', NULL), ('team', '', 'GATEWAY', '{TOKEN}', 1)"
    ));
    check(&scene, &provider).failure("no such value");
    database.execute("UPDATE secret_store_entries SET deleted_at_ms = NULL");
    check(&scene, &provider).success();
    drop(database);
    check(&scene, &provider).success();
    assert!(!scene.home.path().join(".openclaw/state/openclaw.sqlite-wal").exists());
    assert!(scene.gateway.requests("connect").iter().all(|sent| sent["auth"]["token"] == TOKEN));

    OpenClawDatabase::state(&scene.home.path().join(".openclaw"))
        .execute("DROP TABLE secret_store_entries; PRAGMA user_version = 99");
    check(&scene, &provider).failure("version 99 has no table secret_store_entries");
}

#[cfg(unix)]
#[test]
fn a_trusted_program_gives_the_token_within_its_limits() {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scene = Scene::new();
    let program = scene.home.write("bin/vault", "#!/bin/sh\neval \"$1\"\n");
    let link = scene.home.path().join("link");
    symlink(&program, &link).unwrap();
    let run = |script: &str, settings: Value| {
        let mut provider = json!({"source": "exec", "command": program, "args": [script], "passEnv": ["PATH", "PASSED"], "env": {"OWN": "own"}, "timeoutMs": 20_000});
        provider.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        check(&scene, &provider)
    };
    let (plain, none) = (format!("echo {TOKEN}"), || json!({}));
    set_permissions(&program, Permissions::from_mode(0o775)).unwrap();
    run(&plain, none()).failure("can be written by others");
    set_permissions(&program, Permissions::from_mode(0o755)).unwrap();

    let answer = json!({"protocolVersion": 1, "values": {"GATEWAY": TOKEN}});
    run(&format!("cat > seen; echo \" $OWN $PASSED $OTHER\" >> seen; echo '{answer}'"), none())
        .success();
    let request = r#"{"protocolVersion":1,"provider":"vault","ids":["GATEWAY"]}"#;
    assert_eq!(scene.home.read("bin/seen"), format!("{request} own yes \n"));
    run(&plain, json!({"jsonOnly": false, "trustedDirs": ["~/bin"]})).success();
    run(&format!("head -c 2000000 /dev/zero >&2; echo '{answer}'"), none()).success();
    assert!(scene.gateway.requests("connect").iter().all(|sent| sent["auth"]["token"] == TOKEN));

    let missing = json!({"protocolVersion": 1, "errors": {"GATEWAY": {"code": "NOT_FOUND", "message": TOKEN}}});
    for (script, settings, cause) in [
        (plain.clone(), none(), "jsonOnly"),
        (format!("echo '{missing}'"), none(), "NOT_FOUND"),
        (format!("echo '{answer}'; {plain} >&2; exit 3"), none(), "ended with"),
        ("exec sleep 60".to_owned(), json!({"timeoutMs": 50}), "`timeoutMs`"),
        ("exec sleep 60".to_owned(), json!({"noOutputTimeoutMs": 50}), "`noOutputTimeoutMs`"),
        (plain.clone(), json!({"maxOutputBytes": 4}), "maxOutputBytes"),
        (plain.clone(), json!({"trustedDirs": ["~/.openclaw"]}), "trustedDirs"),
        (plain.clone(), json!({"command": link}), "is a link"),
        (plain.clone(), json!({"command": "bin/vault"}), "absolute"),
    ] {
        assert!(!run(&script, settings).failure(cause).mentions(TOKEN));
    }
}
