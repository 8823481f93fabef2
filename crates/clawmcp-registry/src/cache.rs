//! What servers listed, on disk, so that a hub can answer before it has started any.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use clawmcp_config::{Launch, Paths, Server, StateFile, files};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::{Cached, List, ListCache};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

const MAX_FILE_BYTES: u64 = 80 * 1024 * 1024;
/// Directories come and go.
const DIRECTORY_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// One file for each server name and list, and one more for each further directory that a program
/// has run in. A file that does not fit is simply not used.
pub(crate) struct DiskCache {
    directory: PathBuf,
    working_directory: PathBuf,
    /// Servers list other tools to clients that can do more.
    capabilities: Value,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// A hash of the entry, which holds secrets.
    fingerprint: String,
    scope: Option<String>,
    list: Box<RawValue>,
}

impl DiskCache {
    pub(crate) fn new(paths: &Paths, capabilities: Value) -> Self {
        let working_directory = std::env::current_dir().unwrap_or_default();
        Self { directory: paths.own_state_dir().join("cache"), working_directory, capabilities }
    }

    pub(crate) fn clear(paths: &Paths) -> io::Result<()> {
        files::if_present(std::fs::remove_dir_all(Self::new(paths, Value::Null).directory))
            .map(drop)
    }

    /// The file of the first directory, and that of this one.
    fn files(&self, server: &Server, list: List) -> [StateFile<Record>; 2] {
        let name = format!("{}.{}.json", &hash(server.name())[..22], list.key());
        let scoped = format!("{}.{name}", self.scope(server).unwrap_or_default());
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
        (!is_fixed).then(|| hash(&self.working_directory.to_string_lossy())[..22].to_owned())
    }

    fn read(&self, file: &StateFile<Record>, server: &Server) -> Option<Record> {
        file.current().filter(|record| record.fingerprint == self.fingerprint(server))
    }
}

impl ListCache for DiskCache {
    fn load(&self, server: &Server, list: List) -> Option<Cached> {
        let [first, scoped] = self.files(server, list);
        let record = self.read(&scoped, server).or_else(|| self.read(&first, server))?;
        let is_guess = record.scope != self.scope(server);
        let content = Json::read(String::from(Box::<str>::from(record.list)))?;
        (!is_guess || !names_local_file(server)).then_some(Cached { content, is_guess })
    }

    fn store(&self, server: &Server, list: List, content: &Json) {
        let ([first, scoped], scope) = (self.files(server, list), self.scope(server));
        let taken_by = self.read(&first, server).and_then(|record| record.scope);
        let file = if taken_by.is_some() && taken_by != scope {
            remove_old_files(&self.directory.join("scoped"));
            scoped
        } else {
            let _ = std::fs::remove_file(scoped.path());
            first
        };
        // A server may repeat its credentials in a description, and this file is not encrypted.
        if let Ok(list) = RawValue::from_string(content.to_string())
            && !server.redactor().finds_secret_in(list.get())
            && !file.is_newer()
        {
            let _ = file.write(&Record { fingerprint: self.fingerprint(server), scope, list });
        }
    }
}

fn remove_old_files(directory: &Path) {
    for file in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        let age = file.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        if age > Some(DIRECTORY_LIFETIME) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

/// Whether the entry plainly runs something else in another directory.
fn names_local_file(server: &Server) -> bool {
    let Some(Launch::Stdio(launch)) = server.launch() else { return false };
    let arguments = launch.args.iter().map(ExposeSecret::expose_secret);
    let is_local =
        |word: &str| word != "." && Path::new(word).is_relative() && Path::new(word).exists();
    launch.cwd.is_some() || arguments.chain([launch.command.as_str()]).any(is_local)
}

fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
