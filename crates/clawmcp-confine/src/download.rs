//! Downloads the package of a server that has no network, before that server first runs.
//!
//! The download has the network but none of the server's paths or keys. It happens once, into a
//! directory that the server has never touched, so the server can leave nothing there to be sent.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use clawmcp_config::{Digest, files};

use crate::grants::Grants;
use crate::paths::real;
use crate::{Error, Policy, platform};

/// Where the user says which registry to use. A download reads them if the server may.
const REGISTRY_SETTINGS: [&str; 2] = [".npmrc", ".config/uv"];

/// An interrupted npx leaves a lock here, for which the next waits a minute. Its cache is elsewhere.
const NPX_INSTALLS: &str = ".npm/_npx";

/// How a runner's command line is read. After an option that is not here, the next word could be
/// its value or the package, so nothing is downloaded.
struct Runner {
    name: &'static str,
    switches: &'static [&'static str],
    with_value: &'static [&'static str],
    /// Options that name the package, so that the first word names only its program.
    naming: &'static [&'static str],
    /// What to run in the server's place.
    nothing: &'static [&'static str],
}

const RUNNERS: [Runner; 2] = [
    Runner {
        name: "npx",
        switches: &["-y", "--yes", "-q", "--quiet", "--silent", "--prefer-offline", "--"],
        with_value: &["--registry", "--loglevel"],
        naming: &["--package", "-p"],
        nothing: &["--yes", "--call", "exit 0"],
    },
    Runner {
        name: "uvx",
        switches: &["-q", "--quiet", "--isolated", "--native-tls", "--system-certs", "--"],
        with_value: &[
            "--python",
            "-p",
            "--with",
            "-w",
            "--index",
            "--default-index",
            "--index-url",
        ],
        naming: &["--from"],
        nothing: &["python", "-c", ""],
    },
];

/// What `npx` or `uvx` is told to run.
#[derive(Clone)]
pub(crate) struct Package {
    /// With these the runner installs it, and runs none of its programs.
    arguments: Vec<String>,
    /// The home of the download, and from then on the server's package cache.
    pub(crate) directory: PathBuf,
}

impl Package {
    /// `own` is the server's own directory.
    pub(crate) fn of(program: &OsStr, words: &[&str], own: &Path) -> Option<Self> {
        let runner = RUNNERS.iter().find(|runner| program == runner.name)?;
        let (mut arguments, mut is_named, mut words) = (Vec::new(), false, words.iter().copied());
        let first = loop {
            let word = words.next()?;
            let (option, value) =
                word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            is_named |= runner.naming.contains(&option);
            if !word.starts_with('-') {
                break word;
            } else if value.is_some() || runner.switches.contains(&option) {
                arguments.extend(Some(word).filter(|word| *word != "--"));
            } else if runner.with_value.contains(&option) || runner.naming.contains(&option) {
                arguments.extend([word, words.next()?]);
            } else {
                return None;
            }
        };
        if !is_named {
            arguments.extend([runner.naming[0], first]);
        }
        arguments.extend(runner.nothing);
        let digest = Digest::of(arguments.join("\0")).to_string();
        Some(Self {
            arguments: arguments.into_iter().map(str::to_owned).collect(),
            directory: own.join(format!("package-{digest:.16}")),
        })
    }

    /// What has the runners use the download.
    pub(crate) fn variables(&self) -> [(&'static str, PathBuf); 3] {
        [
            ("npm_config_cache", self.directory.join(".npm")),
            ("UV_CACHE_DIR", self.directory.join(".cache/uv")),
            ("UV_PYTHON_INSTALL_DIR", self.directory.join(".local/share/uv/python")),
        ]
    }
}

/// A run of the server's own runner that has to succeed before the server starts.
#[derive(Debug)]
pub struct Download {
    /// How that run is confined.
    pub policy: Policy,
    /// Its arguments.
    pub arguments: Vec<String>,
}

impl Policy {
    /// The download that is still to be made, if there is one.
    pub fn download(&self) -> Option<Download> {
        let package = self.package.as_ref()?;
        let mut links = self.links.clone();
        let is_setting = |place: &Path| REGISTRY_SETTINGS.iter().any(|it| place.starts_with(it));
        links.retain(|place, target| is_setting(place) || !self.grants.named.contains(target));
        let mut read: Vec<_> = links.values().map(|target| real(target)).collect();
        // A setting that the server can change could have the download send what it has seen.
        read.retain(|path| !self.may_write(path));
        let policy = Self {
            grants: Grants { read, ..Grants::default() },
            has_network: true,
            home: package.directory.clone(),
            links,
            directory: None,
            arguments: Vec::new(),
            package: None,
            ..self.clone()
        };
        Some(Download { policy, arguments: package.arguments.clone() }).filter(|it| !it.is_done())
    }
}

impl Download {
    /// Whether a variable of the entry's `env` says how to reach the registry.
    pub fn needs_variable(name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        name.ends_with("_PROXY") || ["NPM_CONFIG_", "UV_"].iter().any(|it| name.starts_with(it))
    }

    /// The file to hold locked from before [`Self::is_done`] until [`Self::finish`].
    pub fn lock_file(&self) -> Result<File, Error> {
        let path = self.policy.home.with_extension("lock");
        files::open_private(&path).map_err(Error::at(&path))
    }

    /// Whether it has been made, perhaps by another process.
    pub fn is_done(&self) -> bool {
        self.marker().exists() && self.policy.home.is_dir()
    }

    /// Records that the run has succeeded.
    pub fn finish(&self) -> Result<(), Error> {
        files::write_private(&self.marker(), "").map_err(Error::at(&self.marker()))
    }

    /// Forgets an earlier download that was interrupted, or whose directory has been removed.
    pub fn begin(&self) -> Result<(), Error> {
        let (marker, home) = (self.marker(), &self.policy.home);
        files::if_present(std::fs::remove_file(&marker)).map_err(Error::at(&marker))?;
        let removed = files::if_present(platform::remove_beneath(home, NPX_INSTALLS));
        removed.map(drop).map_err(Error::at(home))
    }

    /// Beside the directory, where the server cannot remove it.
    fn marker(&self) -> PathBuf {
        self.policy.home.with_extension("done")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_package_is_found_and_the_servers_own_arguments_are_left_out() {
        for (line, expected) in [
            ("npx -y a@1 --key secret", Some("-y --package a@1 --yes --call exit 0")),
            ("npx --registry r -- a", Some("--registry r --package a --yes --call exit 0")),
            ("npx --package=a b c", Some("--package=a --yes --call exit 0")),
            ("uvx a==1 --repository x", Some("--from a==1 python -c ")),
            ("uvx -p 3.12 --from a b", Some("-p 3.12 --from a python -c ")),
            ("npx --unknown value a", None),
            ("npx -y", None),
            ("uvx --from", None),
            ("node a", None),
        ] {
            let words: Vec<_> = line.split(' ').collect();
            let package = Package::of(words[0].as_ref(), &words[1..], "/own".as_ref());
            assert_eq!(package.map(|it| it.arguments.join(" ")).as_deref(), expected, "{line}");
        }
    }
}
