//! Finds the files that a program runs on, wherever its Node or Python is installed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::paths::{is_within, passes_through, real};

/// What a runner or a wrapper script starts by name.
const INTERPRETERS: [&str; 5] = ["node", "npx", "python3", "python", "uv"];
/// The parts of an installation beside its `bin`. Not `share` or `etc`, which under `~/.local` hold
/// the user's data.
const PARTS: [&str; 6] = ["bin", "include", "lib", "lib64", "libexec", "pyvenv.cfg"];
/// For a program under the first path in the user's home, what it looks for under `HOME`.
const MANAGERS: [(&str, &[&str]); 6] = [
    (".asdf", &[".asdf", ".tool-versions"]),
    (".local/bin", &[".local/lib"]),
    (".local/share/mise", &[".local/share/mise", ".config/mise", ".tool-versions"]),
    (".nodenv", &[".nodenv"]),
    (".pyenv", &[".pyenv"]),
    (".volta", &[".volta"]),
];
const UV_PYTHONS: &str = ".local/share/uv/python";
/// Programs, the links to them and their interpreters, in all.
const MAX_PROGRAMS: usize = 64;
/// As much of a `#!` line as Linux reads.
const MAX_FIRST_LINE_BYTES: u64 = 256;

/// Paths as they are found. Some do not exist.
#[derive(Default)]
pub(crate) struct Runtime {
    pub(crate) paths: BTreeSet<PathBuf>,
    /// Those of them that are looked for under `HOME`.
    pub(crate) in_home: BTreeSet<PathBuf>,
    /// The `bin` of each Python that uv has installed for the user, the newest first.
    pub(crate) uv_pythons: Vec<PathBuf>,
}

/// Where to look.
pub(crate) struct Search<'a> {
    pub(crate) path: &'a OsStr,
    pub(crate) user_home: &'a Path,
    /// What the server can change says nothing about what it may read.
    pub(crate) writable: &'a [PathBuf],
    pub(crate) system: &'a [PathBuf],
}

impl Runtime {
    pub(crate) fn of(program: Option<&Path>, search: &Search) -> Self {
        let mut runtime = Self::default();
        let mut pending: Vec<_> = INTERPRETERS.iter().filter_map(|it| search.find(it)).collect();
        pending.extend(program.map(Path::to_owned));
        let mut seen = BTreeSet::new();
        while let Some(program) = pending.pop().filter(|_| seen.len() < MAX_PROGRAMS) {
            if !seen.insert(program.clone()) || passes_through(&program, search.writable) {
                continue;
            }
            let directory = real(program.parent().unwrap_or(&program));
            if let Ok(target) = program.read_link() {
                pending.push(directory.join(target));
            } else {
                pending.extend(interpreter(&program).and_then(|name| search.find(&name)));
            }
            if program.ends_with("uvx") {
                pending.extend(search.find(directory.join("uv")));
            }
            if !is_within(&directory, search.system) {
                runtime.add_installation(&directory, search);
                runtime.paths.insert(program);
            }
        }
        let pythons = search.user_home.join(UV_PYTHONS);
        runtime.uv_pythons = newest_first(&pythons).iter().map(|it| it.join("bin")).collect();
        runtime.paths.insert(pythons);
        runtime
    }

    /// `directory` is the real one of a program.
    fn add_installation(&mut self, directory: &Path, search: &Search) {
        let packages = directory.ancestors().filter(|it| it.ends_with("node_modules")).last();
        self.paths.extend(packages.map(Path::to_owned));
        let user_home = real(search.user_home);
        if let Some(prefix) = directory.parent().filter(|prefix| *prefix != user_home) {
            if directory.ends_with("shims") || prefix.join("conda-meta").is_dir() {
                self.paths.insert(prefix.to_owned());
            } else if directory.ends_with("bin") {
                self.paths.extend(PARTS.map(|part| prefix.join(part)));
            }
        }
        for (_, needs) in MANAGERS.iter().filter(|it| directory.starts_with(user_home.join(it.0))) {
            let needs = needs.iter().map(|path| search.user_home.join(path));
            self.paths.extend(needs.clone());
            self.in_home.extend(needs);
        }
    }
}

impl Search<'_> {
    /// Only what can be executed, so that a `#!` line cannot name just any file.
    fn find(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        which::which_in(program, Some(self.path), "/").ok().filter(|it| it.is_absolute())
    }
}

/// What a script's `#!` line starts.
fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(MAX_FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = text.lines().next()?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => words.find(|it| !it.starts_with('-') && !it.contains('=')),
        program => Some(program),
    }
    .map(str::to_owned)
}

/// The entries of a directory that are named like `cpython-3.13.1-linux-x86_64-gnu`.
fn newest_first(directory: &Path) -> Vec<PathBuf> {
    let versioned = directory.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let version = name.strip_prefix("cpython-")?.split('-').next()?.split('.');
        Some((version.map(str::parse).collect::<Result<Vec<u32>, _>>().ok()?, entry.path()))
    });
    versioned.collect::<BTreeSet<_>>().into_iter().rev().map(|(_, path)| path).collect()
}
