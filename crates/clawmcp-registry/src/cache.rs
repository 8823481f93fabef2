//! What servers listed, on disk, so that a hub can answer before it has started any.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use clawmcp_config::schema::Share;
use clawmcp_config::{Config, Launch, Paths, Server, StateFile, files};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::{Cached, List, ListCache, PoolOptions};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

const MAX_FILE_BYTES: u64 = 80 * 1024 * 1024;
/// Directories come and go.
const DIRECTORY_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// One file for each server name and list, and one more for each further directory that a program
/// has run in, or set of capabilities that it was told of. A file that does not fit is simply not used.
pub(crate) struct DiskCache {
    directory: PathBuf,
    working_directory: PathBuf,
    /// Servers list other tools to clients that can do more.
    capabilities: Value,
    is_for_one_client: bool,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Anything that is known will do until the server has started.
    Serve,
    /// Only what was listed under the same circumstances spares a start.
    Fill,
    /// Nothing is read, and what is written replaces all that was known.
    Probe,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// A hash of the entry, which holds secrets, with the capabilities.
    fingerprint: String,
    /// And of the entry alone.
    launch: Option<String>,
    scope: Option<String>,
    list: Box<RawValue>,
}

impl DiskCache {
    fn new(config: &Config, options: &PoolOptions, purpose: Purpose) -> Self {
        let here = std::path::absolute(config.environment().locate("."));
        let working_directory = here.unwrap_or_default().components().collect();
        Self {
            directory: directory(config.paths()),
            working_directory,
            capabilities: options.capabilities().clone(),
            is_for_one_client: options.relays_capabilities(),
            purpose,
        }
    }

    /// Forgets all servers, or `only` these.
    pub(crate) fn clear(paths: &Paths, only: Option<&[&str]>) -> io::Result<()> {
        let directory = directory(paths);
        let only: Option<Vec<_>> =
            only.map(|names| names.iter().copied().map(short_hash).collect());
        let is_meant = |file: &str| {
            only.as_ref().is_none_or(|hashes| hashes.iter().any(|it| file.contains(it)))
        };
        // The directories stay, since a running hub may be writing into them.
        let listings = [directory.join("scoped"), directory].map(std::fs::read_dir);
        for file in listings.into_iter().flatten().flatten().flatten() {
            let is_list = file.path().extension().is_some_and(|it| it == "json");
            if is_list && is_meant(&file.file_name().to_string_lossy()) {
                files::if_present(std::fs::remove_file(file.path()))?;
            }
        }
        Ok(())
    }

    /// The first file, and the one for these circumstances.
    fn files(&self, server: &Server, list: List) -> [StateFile<Record>; 2] {
        let name = format!("{}.{}.json", short_hash(server.name()), list.key());
        let circumstances = short_hash(&json!([self.scope(server), self.capabilities]).to_string());
        let scoped = format!("{circumstances}.{name}");
        [self.directory.join(name), self.directory.join("scoped").join(scoped)]
            .map(|path| StateFile::new(path, MAX_FILE_BYTES))
    }

    fn fingerprint(&self, server: &Server) -> String {
        hash(&json!([server.expose_launch(), self.capabilities]).to_string())
    }

    /// Names the directory that a program runs in, unless its entry fixes that.
    fn scope(&self, server: &Server) -> Option<String> {
        let Launch::Stdio(launch) = server.launch()? else { return None };
        let is_fixed = launch.cwd.as_deref().is_some_and(Path::is_absolute);
        (!is_fixed).then(|| short_hash(&self.working_directory.to_string_lossy()))
    }

    fn read(&self, file: &StateFile<Record>, server: &Server) -> Option<Record> {
        file.current().filter(|it| {
            it.fingerprint == self.fingerprint(server) || it.launch == Some(launch(server))
        })
    }
}

impl ListCache for DiskCache {
    fn load(&self, server: &Server, list: List) -> Option<Cached> {
        let [first, scoped] =
            Some(self.files(server, list)).filter(|_| self.purpose != Purpose::Probe)?;
        let record = self.read(&scoped, server).or_else(|| self.read(&first, server))?;
        let was_told_otherwise = record.fingerprint != self.fingerprint(server);
        // This is how a server is marked whose tools depend on its client, which waits as it would
        // without us.
        if was_told_otherwise && self.is_for_one_client && server.share() == Some(Share::Client) {
            return None;
        }
        let is_elsewhere = record.scope != self.scope(server);
        let is_guess = is_elsewhere || (self.purpose == Purpose::Fill && was_told_otherwise);
        let content = Json::read(String::from(Box::<str>::from(record.list)))?;
        (!is_elsewhere
            || !(names_local_file(server, &self.working_directory) || content == Json::NULL))
            .then_some(Cached { content, is_guess })
    }

    fn store(&self, server: &Server, list: List, content: &Json) {
        let ([first, scoped], scope, fingerprint) =
            (self.files(server, list), self.scope(server), self.fingerprint(server));
        let is_taken = self.purpose != Purpose::Probe
            && self.read(&first, server).is_some_and(|it| {
                it.launch.is_some() && (&it.scope, &it.fingerprint) != (&scope, &fingerprint)
            });
        let name = first.path().file_name().unwrap_or_default().to_string_lossy();
        for file in std::fs::read_dir(self.directory.join("scoped")).into_iter().flatten().flatten()
        {
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            if file.file_name().to_string_lossy().ends_with(&*name)
                && (!is_taken || age() > Some(DIRECTORY_LIFETIME))
            {
                let _ = std::fs::remove_file(file.path());
            }
        }
        let file = if is_taken { scoped } else { first };
        // A server may repeat its credentials in a description, and this file is not encrypted.
        if let Ok(list) = RawValue::from_string(content.to_string())
            && !server.redactor().finds_secret_in(list.get())
            && !file.is_newer()
        {
            let _ = file.write(&Record { fingerprint, launch: Some(launch(server)), scope, list });
        }
    }
}

/// `options` for a probe, which also leaves all that it lists in the cache.
pub fn probing(config: &Config, options: PoolOptions) -> PoolOptions {
    caching(config, options, Purpose::Probe)
}

/// `options` for a pool that starts only the servers of which the cache knows too little.
pub fn filling(config: &Config, options: PoolOptions) -> PoolOptions {
    caching(config, options, Purpose::Fill)
}

/// `options` for a pool that starts no server to list what the cache knows.
pub fn serving(config: &Config, options: PoolOptions) -> PoolOptions {
    caching(config, options, Purpose::Serve)
}

fn caching(config: &Config, options: PoolOptions, purpose: Purpose) -> PoolOptions {
    let cache = DiskCache::new(config, &options, purpose);
    options.cache(Arc::new(cache))
}

fn launch(server: &Server) -> String {
    hash(&server.expose_launch().to_string())
}

/// Whether the entry plainly runs something else in another directory.
fn names_local_file(server: &Server, here: &Path) -> bool {
    let Some(Launch::Stdio(launch)) = server.launch() else { return false };
    let arguments = launch.args.iter().map(ExposeSecret::expose_secret);
    let is_local =
        |word: &str| word != "." && Path::new(word).is_relative() && here.join(word).exists();
    launch.cwd.is_some() || arguments.chain([launch.command.as_str()]).any(is_local)
}

fn directory(paths: &Paths) -> PathBuf {
    paths.own_state_dir().join("cache")
}

fn short_hash(text: &str) -> String {
    hash(text)[..22].to_owned()
}

fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
