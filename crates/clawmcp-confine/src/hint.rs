//! Reads from a program's complaint what it was refused, and names the flag that would allow it.
//!
//! The system does not tell us of a refusal, so the program's own words are all there is.

use std::path::{Path, PathBuf};

use clawmcp_config::redact::shell_word;

use crate::paths::real;
use crate::{Policy, platform};

/// These are all in lower case.
const REFUSED: [&str; 5] =
    ["eacces", "eperm", "permission denied", "not permitted", "permissionerror"];
const MISSING: [&str; 3] = ["enoent", "no such file", "not found"];
const WRITING: [&str; 7] = ["mkdir", "rename", "unlink", "write", "writing", "create", "remove"];
const OFFLINE: [&str; 10] = [
    "connect eacces",
    "could not resolve host",
    "eai_again",
    "enotcached",
    "fetch failed",
    "getaddrinfo",
    "name resolution",
    "name or service not known",
    "network was disabled",
    "connecterror",
];
const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 4096;
const MAX_PATHS_IN_LINE: usize = 8;

impl Policy {
    /// What would help, if `complaint` tells of something that confinement has refused.
    pub fn hint(&self, complaint: &str) -> Option<String> {
        let lines = complaint.lines().rev().take(MAX_LINES);
        let mut lines = lines.map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)]);
        lines.find_map(|line| {
            let words = line.to_lowercase();
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
            let mut paths = paths_in(line).into_iter().take(MAX_PATHS_IN_LINE);
            if !self.has_network && says(&OFFLINE) {
                Some(format!("it has no network; {} gives it that", self.cure("--allow-network")))
            } else if says(&REFUSED) {
                paths.find_map(|path| self.refusal(&real(&path), says(&WRITING)))
            } else if says(&MISSING) {
                paths.find_map(|path| self.refusal(&self.users_own(&path)?, false))
            } else {
                None
            }
        })
    }

    /// What would help, if one of its arguments is a path that it cannot read.
    pub fn argument_hint(&self) -> Option<String> {
        let path = self.arguments.iter().find(|path| !self.may_read(path))?;
        self.refusal(path, false)
    }

    fn refusal(&self, path: &Path, is_writing: bool) -> Option<String> {
        if self.may_write(path) {
            return None;
        }
        let is_writing = is_writing || self.may_read(path) || !path.exists();
        let (verb, flag) =
            if is_writing { ("write", "--allow-write") } else { ("read", "--allow-read") };
        let existing = path.ancestors().find(|it| it.exists())?;
        let fact = format!("it is confined, and may not {verb} {}", path.display());
        // The words are the server's, so they must not talk the user out of confinement.
        let is_unwise = self.guarded.is_too_wide(existing)
            || platform::is_socket(existing)
            || is_writing && self.implied.iter().any(|it| existing.starts_with(it));
        if is_unwise {
            return Some(fact);
        }
        let cure = self.cure(&format!("{flag} {}", shell_word(&existing.to_string_lossy())));
        Some(format!("{fact}; {cure} allows that"))
    }

    fn cure(&self, flag: &str) -> String {
        format!("`{flag}` on `add` or `clawmcp configure {}`", shell_word(&self.server))
    }

    /// The file in the user's home that the program has missed in its own.
    fn users_own(&self, missed: &Path) -> Option<PathBuf> {
        let users = self.guarded.user_home.join(missed.strip_prefix(&self.home).ok()?);
        users.canonicalize().ok().filter(|path| !self.may_read(path))
    }
}

/// The absolute paths in a line: first those in quotes, and then the others from the last.
fn paths_in(line: &str) -> Vec<PathBuf> {
    let quoted = ['\'', '"', '`'].into_iter().flat_map(|quote| {
        let pieces: Vec<_> = line.split(quote).collect();
        pieces.get(1..pieces.len() - 1).unwrap_or_default().to_vec()
    });
    let bare = line.split_whitespace().rev().map(|word| word.trim_matches([':', ',', '(', ')']));
    quoted.chain(bare).filter(|word| word.starts_with('/')).map(PathBuf::from).collect()
}
