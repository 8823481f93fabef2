//! Takes other clients' servers into the registry.

mod entry;
mod other_projects;
mod placing;
mod references;
mod snippet;
mod sources;

use std::fmt;
use std::path::{Path, PathBuf};

use clawmcp_config::redact::{self, SENTINEL};
use clawmcp_config::{Config, SavedServer, Server};
use serde::Serialize;
use serde_json::{Map, Value};

use self::placing::{Placed, place};
use self::sources::Found;
use super::file::ClientFile;
use super::naming::add_project;
use super::own::is_ours;
use super::rules::{Effect, Rules};
use super::{Client, ClientError, Locations, Note, Notes};
use crate::{Error, Level, Registry};

/// Servers that were found in other clients' files.
pub struct Import {
    locations: Locations,
    files: Vec<PathBuf>,
    unreadable: Vec<String>,
    found: Vec<Found>,
}

/// What an import did, or would do.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ImportReport {
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// For each file that could not be read, its path and the cause.
    pub unreadable: Vec<String>,
    /// Every entry in the files.
    pub servers: Vec<Imported>,
    /// What did not carry over as it was.
    pub notes: Vec<Note>,
}

/// One entry of another client.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// Its name here. A project's entry gets a longer one if its own is taken.
    pub name: String,
    /// What became of it.
    pub status: ImportStatus,
    /// Whose file it is in, if that is known.
    pub client: Option<Client>,
    /// The file.
    pub file: PathBuf,
    /// Its command line or URL without credentials. Empty if it was skipped.
    pub launch: String,
    /// The entry in our format with its secrets redacted, unless it was skipped.
    pub entry: Option<Value>,
}

/// What became of an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ImportStatus {
    /// It is new, or new to its project.
    Added,
    /// The registry has the same entry.
    Unchanged,
    /// A different entry has its name, and stays.
    Conflict,
    /// It is broken, or of a kind that we cannot use.
    Skipped,
}

impl Import {
    /// Reads the user's and the project's files of these clients. A bad file costs only itself.
    pub fn from_clients(clients: &[Client], locations: &Locations) -> Self {
        let mut import = Self::new(locations);
        for client in clients {
            import.read_client(*client);
        }
        import
    }

    /// Reads one file. Its path, or else its keys, tell whose it is.
    pub fn from_file(path: &Path, locations: &Locations) -> Result<Self, ClientError> {
        let mut import = Self::new(locations);
        import.read_file(path)?;
        Ok(import)
    }

    /// Reads pasted JSON or TOML. `name` is for a snippet that is one entry alone.
    pub fn from_snippet(
        input: impl std::io::Read,
        name: Option<&str>,
        locations: &Locations,
    ) -> Result<Self, ClientError> {
        let mut import = Self::new(locations);
        import.read_snippet(snippet::read(Path::new("-"), input, name)?)?;
        Ok(import)
    }

    /// The names of the servers that were found.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.found.iter().map(|found| found.name.trim())
    }

    /// Forgets the servers that have none of these names.
    pub fn keep_only(&mut self, names: &[String]) {
        self.found.retain(|found| names.iter().any(|name| name == found.name.trim()));
    }

    fn new(locations: &Locations) -> Self {
        let locations = locations.clone();
        Self { locations, files: Vec::new(), unreadable: Vec::new(), found: Vec::new() }
    }

    /// What [`Self::apply`] would do.
    pub fn preview(&self, config: &Config) -> ImportReport {
        self.plan(config).0
    }

    /// Saves the new servers in one atomic edit. A saved entry at most gains a project.
    pub fn apply(&self, registry: &Registry) -> Result<ImportReport, Error> {
        registry.edit(|draft| {
            let (report, additions) = self.plan(draft.before());
            for (name, entry) in additions {
                draft.set_server(&name, entry)?;
            }
            Ok(report)
        })
    }

    fn plan(&self, config: &Config) -> (ImportReport, Map<String, Value>) {
        let mut additions = Map::new();
        let mut report = ImportReport {
            files: self.files.clone(),
            unreadable: self.unreadable.clone(),
            servers: Vec::new(),
            notes: Vec::new(),
        };
        // The servers for all projects have the first claim to their names.
        let (scoped, general): (Vec<_>, Vec<_>) =
            self.found.iter().partition(|found| found.scope().is_some());
        for found in general.into_iter().chain(scoped) {
            let mut name = found.name.trim().to_owned();
            let mut notes = Notes::about(&name);
            let converted = self.convert(found, config, &mut notes);
            let launch = converted.as_ref().map_or("", |(_, server)| server.summary()).to_owned();
            let entry = converted.map(|(entry, _)| entry);
            let status = match &entry {
                Err(reason) => {
                    notes.leave_out(
                        if is_ours(&found.entry) { Level::Info } else { Level::Error },
                        reason,
                    );
                    ImportStatus::Skipped
                }
                Ok(entry) => {
                    let placed;
                    (name, placed) = place(&name, entry, found.scope(), config, &additions);
                    match placed {
                        Placed::Unchanged => {
                            notes.list.clear();
                            report_unscoped(found, config, &mut notes);
                            ImportStatus::Unchanged
                        }
                        Placed::Conflict(taken) => {
                            notes.leave_out(Level::Error, &conflict(found, entry, &taken));
                            ImportStatus::Conflict
                        }
                        Placed::Save(entry) => {
                            report_scope(found, &name, &mut notes);
                            additions.insert(name.clone(), entry);
                            ImportStatus::Added
                        }
                    }
                }
            };
            if status != ImportStatus::Skipped {
                report_rules(found, status, &mut notes);
            }
            report.notes.extend(notes.list);
            report.servers.push(Imported {
                name,
                status,
                client: found.client,
                file: found.file.clone(),
                launch,
                entry: entry.ok().as_ref().map(redact::entry),
            });
        }
        (report, additions)
    }

    /// One entry as it would be saved, tied to no project, and with its fallbacks where the
    /// client reads them as we do. Fails with the reason to skip it.
    pub(super) fn convert_alone(
        named: (String, Value),
        client: Client,
        rules: Rules,
        locations: &Locations,
        config: &Config,
    ) -> Result<(Value, Server, Vec<Note>), String> {
        let mut notes = Notes::about(named.0.trim());
        let file = ClientFile::empty(Path::new(""));
        let found = Found::new(named, Some(client), &file, None);
        let found = Found { rules, keeps_fallbacks: client == Client::Claude, ..found };
        let (entry, server) = Self::new(locations).convert(&found, config, &mut notes)?;
        Ok((entry, server, notes.list))
    }

    /// Fails with the reason to skip the entry.
    fn convert(
        &self,
        found: &Found,
        config: &Config,
        notes: &mut Notes,
    ) -> Result<(Value, Server), String> {
        if notes.server.is_empty() {
            return Err(Error::BlankName.to_string());
        }
        if is_ours(&found.entry) {
            return Err("it starts clawmcp itself".to_owned());
        }
        let mut entry = entry::convert(found, &self.locations, config.environment(), notes)?;
        if let Some(project) = found.scope() {
            add_project(&mut entry, project);
        }
        if entry.to_string().contains(SENTINEL) {
            return Err(format!("it holds {SENTINEL} in the place of a secret"));
        }
        let server = Server::new(&notes.server, &entry, config.environment())
            .map_err(|error| error.to_string())?;
        if let Some(issue) = config.url_issue_for_openclaw(&notes.server, &entry) {
            return Err(issue.to_string());
        }
        let dotenv = config.paths().state_dir().join(".env");
        for variable in server.unset_variables() {
            notes.warn(format!("{variable} is not set; add it to {}", dotenv.display()));
        }
        Ok((entry, server))
    }
}

fn report_scope(found: &Found, saved_as: &str, notes: &mut Notes) {
    if let Some(project) = found.scope().filter(|_| saved_as != notes.server) {
        let project = project.display();
        notes.add(Level::Info, format!("the name is taken, so that of {project} is `{saved_as}`"));
    }
}

/// An earlier release saved a project's server for every project.
fn report_unscoped(found: &Found, config: &Config, notes: &mut Notes) {
    let saved = config.server(&notes.server).map(SavedServer::written);
    if let (Some(project), Some(saved)) = (found.scope(), saved)
        && saved["clawmcp"]["projects"].is_null()
        && saved["cwd"].as_str().map(Path::new) == Some(project)
    {
        let [name, project] = [&notes.server, &*project.to_string_lossy()].map(redact::shell_word);
        let cure = format!("clawmcp configure {name} --project {project}");
        notes.warn(format!("it is saved for every project; `{cure}` keeps it to its own"));
    }
}

/// Names each rule about the server, and what became of it.
fn report_rules(found: &Found, status: ImportStatus, notes: &mut Notes) {
    for rule in found.rules.iter() {
        match (rule.effect, status) {
            (Effect::Other(does), _) => {
                notes.warn(format!("{rule} is not carried over, since it {does}"));
            }
            (Effect::Deny, ImportStatus::Conflict) => {
                notes.warn(format!("{rule} is not carried over, since the saved entry stays"));
            }
            (Effect::Deny, ImportStatus::Added) => {
                notes.add(Level::Info, format!("{rule} is carried into `toolFilter`"));
            }
            _ => {}
        }
    }
}

fn conflict(found: &Found, entry: &Value, taken: &Value) -> String {
    let keys = [entry, taken].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let differing: std::collections::BTreeSet<_> =
        keys.filter(|key| entry[key] != taken[key]).map(|key| format!("`{key}`")).collect();
    format!(
        "the name is taken, and the entry in {} differs in {}; rename it there, or unset ours first",
        found.file.display(),
        Vec::from_iter(differing).join(", ")
    )
}

/// Shows no entry, since they may hold secrets.
impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Import").field("files", &self.files).finish_non_exhaustive()
    }
}
