//! What one launch of a confined program may reach.

use std::collections::BTreeMap;
use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use clawmcp_config::schema::Confine;
use clawmcp_config::{StdioLaunch, files};
use secrecy::ExposeSecret;

use crate::download::Package;
use crate::grants::Grants;
use crate::paths::{around, is_within, passes_through, real};
use crate::places::Guarded;
use crate::runtime::{Runtime, Search};
use crate::{Enforcement, Error, Places, platform};

/// They only ask their engine to start the server, which is then outside.
const CONTAINER_ENGINES: [&str; 2] = ["docker", "podman"];
const MAX_CERTIFICATES_BYTES: u64 = 8 * 1024 * 1024;

/// A launch that is to be confined.
pub struct Request<'a> {
    /// The server's name.
    pub server: &'a str,
    /// What its entry asks for.
    pub confine: &'a Confine,
    /// What its entry starts.
    pub launch: &'a StdioLaunch,
    /// The executable, if it was found.
    pub program: Option<PathBuf>,
    /// The absolute directory that it would start in unconfined.
    pub directory: &'a Path,
    /// The `PATH` that it would get unconfined.
    pub search_path: OsString,
    /// The files of certificates that it is told to trust.
    pub certificates: Vec<PathBuf>,
    /// Where the user's files and ours are.
    pub places: &'a Places,
}

/// What one launch may reach. Its paths are real ones.
#[derive(Clone)]
pub struct Policy {
    pub(crate) server: String,
    pub(crate) grants: Grants,
    /// The system and the runtime, which it can read.
    pub(crate) implied: Vec<PathBuf>,
    pub(crate) has_network: bool,
    pub(crate) enforcement: Enforcement,
    pub(crate) guarded: Guarded,
    pub(crate) home: PathBuf,
    /// By their places under `home`, the links to what it may reach of the user's home.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// `None` if it starts in `home`.
    pub(crate) directory: Option<PathBuf>,
    pub(crate) search_path: OsString,
    /// The paths among its arguments.
    pub(crate) arguments: Vec<PathBuf>,
    /// What has to be downloaded for it, since it has no network to do that itself.
    pub(crate) package: Option<Package>,
}

clawmcp_config::opaque_debug!(Policy);

impl Policy {
    /// Fails if the system cannot enforce the request, or if granting it would defeat confinement.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let Request { server, confine, launch, directory, places, .. } = *request;
        let enforcement = Enforcement::of_this_system()?;
        let name = Path::new(&launch.command).file_stem().unwrap_or_default();
        if CONTAINER_ENGINES.iter().any(|engine| name.eq_ignore_ascii_case(engine)) {
            return Err(Error(
                "a container runs in its engine, out of our reach; limit it with the engine's own \
                 options, and do not confine it"
                    .to_owned(),
            ));
        }
        let guarded = places.guarded();
        let grants = Grants::new(confine, directory, &places.user_home, &guarded)?;
        enforcement.check(&grants.write)?;

        let mut implied = system(&guarded);
        let search = Search {
            path: &request.search_path,
            user_home: &places.user_home,
            writable: &grants.write,
            system: &implied,
        };
        let runtime = Runtime::of(request.program.as_deref(), &search);
        let harmless = |path: &PathBuf| {
            let real = path.canonicalize().ok().filter(|real| !guarded.is_too_wide(real))?;
            (!passes_through(path, &grants.write)).then_some(real)
        };
        implied.extend(runtime.paths.iter().filter_map(harmless));
        for path in request.certificates.iter().filter_map(harmless) {
            if !is_within(&path, &implied) && holds_only_certificates(&path) {
                implied.push(path);
            }
        }
        let linked = runtime.in_home.iter().filter(|path| harmless(path).is_some());
        let links = links(grants.named.iter().chain(linked), &places.user_home);

        // With a home of its own, uv no longer knows of the Pythons that it has installed.
        let search_path = split_paths(&request.search_path).chain(runtime.uv_pythons);
        let words: Vec<_> = launch.args.iter().map(ExposeSecret::expose_secret).collect();
        let own = real(&places.directory_of(server));
        let has_network = confine.network != Some(false);
        let mut policy = Self {
            server: server.to_owned(),
            implied,
            has_network,
            enforcement,
            guarded,
            home: own.join("home"),
            links,
            directory: None,
            search_path: join_paths(search_path).unwrap_or_else(|_| request.search_path.clone()),
            arguments: words.iter().filter_map(|word| path_in(word, directory)).collect(),
            package: if has_network { None } else { Package::of(name, &words, &own) },
            grants,
        };
        // Many programs fail in a directory that they cannot read, as over its `.env`.
        let needs_directory = launch.cwd.is_some()
            || policy.may_read(&real(directory))
            || confine.read.iter().chain(&confine.write).any(|it| !it.starts_with(['/', '~']))
            || words.iter().any(|word| is_explicitly_relative(value_of(word)));
        policy.directory = needs_directory.then(|| directory.to_owned());
        Ok(policy)
    }

    /// The named paths that it may read.
    pub fn readable(&self) -> &[PathBuf] {
        &self.grants.read
    }

    /// The named paths that it may read and change.
    pub fn writable(&self) -> &[PathBuf] {
        &self.grants.write
    }

    /// Whether it may use the network.
    pub fn has_network(&self) -> bool {
        self.has_network
    }

    /// Its own home directory, which need not exist yet.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// What enforces it.
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    pub(crate) fn may_write(&self, real: &Path) -> bool {
        is_within(real, &self.grants.write)
            || real.starts_with(&self.home)
            || self.package.as_ref().is_some_and(|package| real.starts_with(&package.directory))
            || platform::DEVICES.iter().any(|device| real == Path::new(device))
    }

    pub(crate) fn may_read(&self, real: &Path) -> bool {
        self.may_write(real) || is_within(real, &self.grants.read) || is_within(real, &self.implied)
    }
}

/// The system's files, without the user's and ours where those are among them.
fn system(guarded: &Guarded) -> Vec<PathBuf> {
    let holes = [&guarded.paths[..], std::slice::from_ref(&guarded.user_home)].concat();
    let roots = platform::SYSTEM.iter().filter_map(|root| Path::new(root).canonicalize().ok());
    roots.flat_map(|root| around(root, &holes)).collect()
}

/// A project's `.env` can name any file as certificates, and the server may be able to write that.
fn holds_only_certificates(path: &Path) -> bool {
    let text =
        path.is_file().then(|| files::read_text(path, MAX_CERTIFICATES_BYTES).ok()).flatten();
    text.is_some_and(|text| text.contains("-BEGIN CERTIFICATE-") && !text.contains("PRIVATE KEY"))
}

fn links<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
    user_home: &Path,
) -> BTreeMap<PathBuf, PathBuf> {
    let real_home = real(user_home);
    let link = |path: &PathBuf| {
        let place = path.strip_prefix(user_home).or_else(|_| path.strip_prefix(&real_home)).ok()?;
        let is_plain = place.components().all(|part| matches!(part, Component::Normal(_)));
        (is_plain && place.file_name().is_some()).then(|| (place.to_owned(), path.clone()))
    };
    let all: BTreeMap<_, _> = paths.filter_map(link).collect();
    let is_outermost = |place: &Path| !place.ancestors().skip(1).any(|it| all.contains_key(it));
    all.clone().into_iter().filter(|(place, _)| is_outermost(place)).collect()
}

/// The word, or what follows the `=` of an option.
fn value_of(word: &str) -> &str {
    word.split_once('=').filter(|_| word.starts_with('-')).map_or(word, |(_, value)| value)
}

fn is_explicitly_relative(word: &str) -> bool {
    matches!(Path::new(word).components().next(), Some(Component::CurDir | Component::ParentDir))
}

/// The real path that an argument names. A bare word counts only as a file, as in `node server.js`.
fn path_in(word: &str, directory: &Path) -> Option<PathBuf> {
    let value = value_of(word);
    let path = directory.join(value).canonicalize().ok()?;
    (Path::new(value).is_absolute() || is_explicitly_relative(value) || path.is_file())
        .then_some(path)
}
