//! The projects that Claude Code remembers, besides the one that the import runs in.

use std::path::Path;

use serde_json::{Value, json};

use super::Import;
use super::sources::Found;
use crate::clients::file::ClientFile;
use crate::clients::rules::words;
use crate::clients::switches::{project_in, projects};
use crate::clients::{Client, ClientError, Locations};

impl Import {
    /// `file` is the client's user file.
    pub(super) fn take_other_projects(&mut self, client: Option<Client>, file: &ClientFile) {
        if client != Some(Client::Claude) {
            return;
        }
        let here = project_in(&file.root, &self.locations.project).map(|(path, _)| path);
        for (project, settings) in projects(&file.root).filter(|(path, _)| Some(*path) != here) {
            let (first, locations) = (self.found.len(), self.locations.working_in(project));
            let private = settings["mcpServers"].as_object().cloned().into_iter().flatten();
            self.found.extend(private.map(|named| Found::new(named, client, file, Some(project))));
            let committed = self.found.len();
            if let Err(error) = self.take_committed(project) {
                self.report(&error);
            }
            if self.found.len() == first {
                continue;
            }
            // With the whole file, the rules of every project would be read again for each.
            let mut own = ClientFile::empty(&file.path);
            own.root = json!({"projects": {project.to_string_lossy(): settings}});
            self.apply_switches(first, Client::Claude, &[own], &locations);
            for found in self.found.iter_mut().skip(committed) {
                if !is_approved(&found.name, settings, &locations) {
                    found.switched_off.get_or_insert("it is not approved in Claude Code");
                }
            }
        }
    }

    fn take_committed(&mut self, project: &Path) -> Result<(), ClientError> {
        let path = project.join(".mcp.json");
        if path.is_file()
            && !self.files.contains(&path)
            && let Some(file) = ClientFile::read(&path, false)?
        {
            let layout = file.layout(Some(Client::Claude))?.unwrap_or_default();
            self.take(Some(Client::Claude), &file, layout, Some(project));
        }
        Ok(())
    }
}

/// Anyone may have written a project's `.mcp.json`, and the user is not there to look at it.
fn is_approved(name: &str, project: &Value, locations: &Locations) -> bool {
    let approves = |settings: &Value| {
        settings["enableAllProjectMcpServers"] == true
            || words(&settings["enabledMcpjsonServers"]).any(|it| it == name)
    };
    let read = |path: &Path| ClientFile::read(path, false).ok().flatten();
    let mut settings = locations.claude_settings().into_iter().filter_map(|path| read(&path));
    approves(project)
        || (project["hasTrustDialogAccepted"] == true && settings.any(|it| approves(&it.root)))
}
