use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Home;
use crate::{backups, files};

fn contents(directory: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read_to_string(path).ok())).collect()
}

#[test]
fn root_leaves_every_file_to_its_user() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("SKIPPED: only root can write another user's files");
    }
    let home = Home::with("{mcp: {servers: {$include: 'more/a.json5'}}}");
    let (state, included) = (home.paths.state_dir(), home.write(".openclaw/more/a.json5", "{}"));
    chown(state, Some(1234), Some(1235)).unwrap();
    chown(&included, Some(1236), Some(1237)).unwrap();
    home.set("a", json!({"command": "a"})).unwrap();
    files::write_private(&state.join("clawmcp/cache/a.json"), "{}").unwrap();
    files::open_private(&state.join("clawmcp/log")).unwrap();
    let owner = |path| fs::metadata(state.join(path)).map(|it| (it.uid(), it.gid())).unwrap();
    assert_eq!(["more/a.json5", "more/a.json5.bak"].map(owner), [(1236, 1237); 2]);
    let made = ["clawmcp", "clawmcp/cache", "clawmcp/cache/a.json", "clawmcp/log"];
    assert_eq!(made.map(owner), [(1234, 1235); 4]);

    // A link must not be a way to be given one of root's files.
    symlink(home.write("roots", ""), state.join("link")).unwrap();
    files::open_private(&state.join("link")).unwrap();
    assert_eq!(owner("link").0, 0);
}

#[test]
fn a_refused_write_leaves_the_backups_alone() {
    for earlier_edits in [0, 2, 6] {
        let home = Home::with("{}");
        for count in 0..earlier_edits {
            home.set(&format!("s{count}"), json!({"command": "a"})).unwrap();
        }
        // Not even root can put a file in a directory's place.
        fs::remove_file(home.paths.config_file()).unwrap();
        fs::create_dir(home.paths.config_file()).unwrap();
        let before = contents(home.paths.state_dir());
        assert_eq!(before.len(), 1 + earlier_edits.min(5));
        backups::replace(home.paths.config_file(), &" ".repeat(600), "{}").unwrap_err();
        assert_eq!(contents(home.paths.state_dir()), before);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_config_that_is_mounted_by_itself_is_edited() {
    use std::process::Command;

    const INSIDE: &str = "CLAWMCP_TEST_HAS_OWN_MOUNTS";
    let succeeds = |command: &mut Command| command.status().is_ok_and(|status| status.success());
    if std::env::var_os(INSIDE).is_none() {
        if !succeeds(Command::new("unshare").args(["-rm", "true"])) {
            return eprintln!("SKIPPED: this system allows no mount namespace");
        }
        let mut again = Command::new("unshare");
        again.arg("-rm").arg(std::env::current_exe().unwrap()).arg("mounted_by_itself");
        return assert!(succeeds(again.env(INSIDE, "1")));
    }
    let home = Home::with("{}");
    let (host, config) = (home.write("host.json", "{} // mine"), home.paths.config_file());
    assert!(succeeds(Command::new("mount").arg("--bind").args([&host, config])));
    for command in ["a longer one", "short"] {
        home.set("a", json!({"command": command})).unwrap();
        let text = fs::read_to_string(&host).unwrap();
        assert!(text.contains(command) && text.ends_with("} // mine"), "{text}");
    }
    assert!(succeeds(Command::new("umount").arg(config)));
}

#[test]
fn a_file_with_hard_links_is_written_in_place() {
    let home = Home::with("{}");
    let (file, twin) = (home.write("a", "old"), home.directory.path().join("twin"));
    fs::hard_link(&file, &twin).unwrap();
    for text in ["longer", "s", ""] {
        files::replace(&file, text).unwrap();
        assert_eq!(fs::read_to_string(&twin).unwrap(), text);
    }
}

#[test]
fn old_temporary_files_go_wherever_we_stage() {
    let home = Home::with("{}");
    let real = home.write("dotfiles/config", "{mcp: {apps: {$include: 'more/apps.json5'}}}");
    fs::remove_file(home.paths.config_file()).unwrap();
    symlink(real, home.paths.config_file()).unwrap();
    home.write(".openclaw/more/apps.json5", "{}");
    let left = [".openclaw", ".openclaw/more", "dotfiles", "cache", "client"].map(|directory| {
        let path = home.write(&format!("{directory}/.clawmcp-a1B2c3"), "secret");
        File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        path
    });
    home.set("a", json!({"command": "a"})).unwrap();
    files::write_private(&left[3].with_file_name("a.json"), "{}").unwrap();
    files::replace(&left[4].with_file_name("a.json"), "{}").unwrap();
    assert_eq!(left.map(|path| path.exists()), [false; 5]);
}
