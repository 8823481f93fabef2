//! Policies for launches in a scratch home.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use clawmcp_config::{Environment, Launch, Paths, Server};
use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::paths::around;
use crate::{Error, Places, Policy, Request, Sandbox};

struct Home(PathBuf, #[expect(dead_code, reason = "it removes the directory")] TempDir);

impl Home {
    /// With these files, which can be executed.
    fn with(files: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = Self(directory.path().canonicalize().unwrap(), directory);
        for file in files {
            home.write(file, "");
        }
        home
    }

    fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.0.join(file).parent().unwrap()).unwrap();
        fs::write(self.0.join(file), text).unwrap();
        fs::set_permissions(self.0.join(file), PermissionsExt::from_mode(0o700)).unwrap();
    }

    fn link(&self, place: &str, target: &str) {
        fs::create_dir_all(self.0.join(place).parent().unwrap()).unwrap();
        symlink(self.0.join(target), self.0.join(place)).unwrap();
    }

    /// `line` begins with the program's path in the home, and its directory is the whole `PATH`.
    fn policy(&self, line: &str, confine: &Value) -> Result<Policy, Error> {
        let environment = Environment::from_vars([("HOME", self.0.to_str().unwrap())]);
        let words: Vec<_> = line.split(' ').collect();
        let program = self.0.join(words[0]);
        let entry =
            json!({"command": program, "args": words[1..], "clawmcp": {"confine": confine}});
        let server = Server::new("s", &entry, &environment).unwrap();
        let Some(Launch::Stdio(launch)) = server.launch() else { panic!("no program") };
        Policy::new(&Request {
            server: "s",
            confine: launch.confine.as_ref().unwrap(),
            launch,
            program: Some(program.clone()),
            directory: &self.0,
            search_path: program.parent().unwrap().into(),
            certificates: ["ca.pem", "key.pem", ".aws"].map(|it| self.0.join(it)).into(),
            places: &Places::new(&Paths::resolve(&environment, None).unwrap(), &environment, []),
        })
    }

    fn readable<'f>(&self, policy: &Policy, files: &[&'f str]) -> Vec<&'f str> {
        files.iter().copied().filter(|file| policy.may_read(&self.0.join(file))).collect()
    }
}

#[test]
fn a_runtime_under_the_home_is_readable_and_its_neighbours_are_not() {
    let needed = [
        ".nvm/v24/bin/node",
        ".nvm/v24/lib/node_modules/npm/bin/npx-cli.js",
        ".local/bin/uv",
        ".local/share/uv/python/cpython-3.9.1-linux/bin/python3",
        ".local/share/uv/python/cpython-3.13.0-linux/bin/python3",
        ".local/share/uv/tools/t/pyvenv.cfg",
        ".local/share/uv/tools/t/lib/module.py",
    ];
    let others = [".nvm/.npmrc", ".local/share/keyrings/login", ".ssh/id", "bin/private"];
    let all = [&needed[..], &others].concat();
    let home = Home::with(&all);
    home.write(needed[1], "#!/usr/bin/env -S node --flag\n");
    home.link(".nvm/v24/bin/npx", needed[1]);
    let tool = ".local/share/uv/tools/t/bin/tool";
    home.write(tool, &format!("#!{}/.local/share/uv/tools/t/bin/python\n", home.0.display()));
    home.link(".local/share/uv/tools/t/bin/python", needed[4]);
    home.link(".local/bin/tool", tool);
    home.write("bin/script", &format!("#!{}/.ssh/id\n", home.0.display()));

    let policy = |program| home.policy(program, &json!({})).unwrap();
    let readable = |program| home.readable(&policy(program), &all);
    assert_eq!(readable(".nvm/v24/bin/npx"), [&needed[..2], &needed[3..5]].concat());
    assert_eq!(readable(".local/bin/tool"), needed[2..]);
    assert_eq!(readable("bin/script"), needed[3..5]);
    let path: Vec<_> = std::env::split_paths(&policy("bin/script").search_path).collect();
    assert_eq!(path[1..], [4, 3].map(|index| home.0.join(needed[index]).with_file_name("")));
}

#[test]
fn a_grant_that_would_expose_the_config_or_our_state_is_refused() {
    let home = Home::with(&[".openclaw/clawmcp/key", ".openclaw/workspace/a", "dotfiles/config"]);
    home.link(".openclaw/openclaw.json", "dotfiles/config");
    home.link("alias", ".openclaw");
    home.write("repo/rules", "");
    home.link(".openclaw/clawmcp/rules.json5", "repo/rules");
    for path in
        ["/", "~", ".", "~/.openclaw", "~/.openclaw/clawmcp/key", "dotfiles", "alias", "repo"]
    {
        for key in ["read", "write"] {
            let error = home.policy("x", &json!({key: [path]})).unwrap_err().to_string();
            assert!(error.contains("would expose"), "{path}: {error}");
        }
    }
    home.policy("x", &json!({"write": ["~/.openclaw/workspace"]})).unwrap();
}

#[test]
fn a_link_that_the_server_could_have_made_grants_nothing() {
    let home = Home::with(&["work/real/a", "private/bin/tool", "private/lib/secret"]);
    home.link("work/link", "private");
    home.link("outside", "work/link");
    for path in ["work/link", "outside"] {
        let error = home.policy("x", &json!({"write": ["work"], "read": [path]})).unwrap_err();
        assert!(error.to_string().contains("a link that the server can change"), "{error}");
    }
    let nested = json!({"write": ["work"], "read": ["work/real"]});
    let policy = home.policy("work/link/bin/tool", &nested).unwrap();
    assert_eq!(home.readable(&policy, &["work/real/a", "private/lib/secret"]), ["work/real/a"]);
}

#[test]
fn only_certificates_are_granted_as_certificates() {
    let home = Home::with(&[".aws/credentials"]);
    home.write("ca.pem", "-----BEGIN CERTIFICATE-----");
    home.write("key.pem", "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----");
    let policy = home.policy("x", &json!({})).unwrap();
    assert_eq!(home.readable(&policy, &["ca.pem", "key.pem", ".aws/credentials"]), ["ca.pem"]);
}

#[test]
fn a_system_directory_is_granted_around_what_is_ours() {
    let home = Home::with(&["opt/node/a", "opt/app/lib/a", "opt/app/state/key"]);
    home.link("opt/alias", "opt/app/state");
    let mut granted = around(home.0.join("opt"), &[home.0.join("opt/app/state")]);
    granted.sort();
    assert_eq!(granted, ["opt/app/lib", "opt/node"].map(|path| home.0.join(path)));
}

#[test]
fn granted_files_appear_in_its_own_home_for_as_long_as_they_are_granted() {
    let home = Home::with(&[".config/tool/settings", "elsewhere/a"]);
    let start = |confine: Value| Sandbox::new(home.policy("x", &confine).unwrap());
    let own = start(json!({})).unwrap().policy().home().to_owned();
    fs::create_dir_all(own.join(".config/tool")).unwrap();
    let granted = json!({"read": ["~/.config/tool", "~/.config/tool/settings"]});
    start(granted.clone()).unwrap();
    assert_eq!(own.join(".config/tool").read_link().unwrap(), home.0.join(".config/tool"));
    start(json!({})).unwrap();
    let left: Vec<_> = own.join(".config").read_dir().unwrap().flatten().collect();
    assert!(matches!(&left[..], [it] if it.file_name().to_str().unwrap().starts_with("tool.own-")));

    fs::remove_dir_all(own.join(".config")).unwrap();
    symlink(home.0.join("elsewhere"), own.join(".config")).unwrap();
    start(granted).unwrap_err();
    assert!(!home.0.join("elsewhere/tool").exists());
}

#[test]
fn an_interrupted_download_keeps_its_cache_and_loses_its_lock() {
    let home = Home::with(&[]);
    let download = home.policy("npx a", &json!({"network": false})).unwrap().download().unwrap();
    let left = [".npm/_cacache/a", ".npm/_npx/1/concurrency.lock"];
    let left = left.map(|place| download.policy.home().join(place));
    for directory in &left {
        fs::create_dir_all(directory).unwrap();
    }
    download.begin().unwrap();
    assert_eq!(left.map(|path| path.exists()), [true, false]);
}

#[test]
fn a_complaint_becomes_the_flag_that_would_help() {
    let home = Home::with(&["my notes/a", "docs/a", ".ssh/id", ".aws/config", "data/a"]);
    let policy = home.policy("x", &json!({"read": ["~/docs"], "network": false})).unwrap();
    let own = policy.home().display();
    for (complaint, expected) in [
        (
            "Error: EACCES: permission denied, open '~/my notes/a'",
            Some("--allow-read '~/my notes/a'"),
        ),
        (
            "PermissionError: [Errno 13] Permission denied: '~/data/new'",
            Some("--allow-write ~/data"),
        ),
        ("/bin/sh: 1: cannot create ~/docs/a: Permission denied", Some("--allow-write ~/docs/a")),
        ("/bin/cat: ~/data/a: Permission denied", Some("--allow-read ~/data/a")),
        (&format!("ENOENT: open '{own}/.aws/config'"), Some("--allow-read ~/.aws/config")),
        ("getaddrinfo EAI_AGAIN example.com", Some("--allow-network")),
        ("EACCES: permission denied, open '~/.ssh/id'", None),
        ("EACCES: permission denied, scandir '~/'", None),
        ("EACCES: permission denied, open '/etc/passwd'", None),
        ("could not parse '~/data/a'", None),
    ] {
        let path = home.0.to_str().unwrap();
        let hint =
            policy.hint(&complaint.replace('~', path)).unwrap_or_default().replace(path, "~");
        assert_eq!(hint.split('`').nth(1), expected, "{complaint}: {hint}");
    }
    let hint = home.policy("x --root=./data", &json!({})).unwrap().argument_hint().unwrap();
    assert!(hint.contains(&format!("--allow-read {}/data`", home.0.display())), "{hint}");
}

#[test]
fn no_complaint_makes_it_panic() {
    let home = Home::with(&[]);
    let policy = home.policy("x", &json!({})).unwrap();
    proptest!(ProptestConfig { failure_persistence: None, ..Default::default() }, |(text in "(EACCES|ENOENT|['\"`/ .\0é\n]|\\PC){0,40}")| {
        prop_assert!(policy.hint(&text).is_none_or(|hint| hint.starts_with("it is confined")));
    });
}

#[test]
fn it_starts_in_its_own_home_unless_it_needs_the_clients_directory() {
    let home = Home::with(&["data/a"]);
    for (line, confine, stays) in [
        ("x word", json!({"read": ["~/data"]}), false),
        ("x ./data", json!({}), true),
        ("x", json!({"read": ["data"]}), true),
    ] {
        let directory = home.policy(line, &confine).unwrap().directory;
        assert_eq!(directory.as_deref(), stays.then_some(Path::new(&home.0)), "{line}");
    }
}
