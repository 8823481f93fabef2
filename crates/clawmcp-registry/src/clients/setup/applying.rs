//! Carries out a plan. Each write is atomic, and is recorded before it is made.

use std::path::Path;

use clawmcp_config::{Config, SavedServer};

use super::change::{Change, Editor};
use super::entries::Entries;
use super::record::Record;
use super::{Action, Plan, Setup, SetupError, Step};
use crate::clients::export::{HUB_NAME, back_up};
use crate::clients::{Client, ClientError};

impl Setup {
    /// The caller holds [`Self::lock`]. A file that cannot be written costs only itself: its steps
    /// become [`Action::Leave`], and the plan gains a failure.
    pub fn apply(&self, plan: &mut Plan) -> Result<(), SetupError> {
        let paths = self.registry.paths();
        let mut record = Record::read(paths)?;
        // What a client brings to its first setup is no news to the others, even if it moves later.
        let brought = plan.steps.iter().filter(|step| {
            plan.newcomers.contains(&step.client)
                && self.is_in_user_file(step)
                && plan.config.server(&step.server).is_none()
        });
        let brought: Vec<_> = brought.map(|step| step.server.clone()).collect();
        for known in record.clients.values_mut().filter_map(|client| client.known.as_mut()) {
            known.extend(brought.iter().cloned());
        }
        self.save_servers(plan, &mut record)?;
        let config = self.registry.config()?;
        for client in plan.clients.clone() {
            for path in self.locations.user_files(client) {
                if let Err(error) = self.rewrite(client, &path, plan, &config, &mut record) {
                    plan.failures.push(error.to_string());
                    for step in plan.steps.iter_mut().filter(|it| it.file == path && it.is_change())
                    {
                        step.action = Action::Leave("its file could not be written".to_owned());
                    }
                }
            }
        }
        // Last, so that after an interruption a first setup is still the first for every client.
        for client in plan.clients.iter().copied() {
            let saved = config.servers().iter().map(|saved| saved.name().to_owned());
            let first = || saved.chain(brought.iter().cloned()).collect();
            let known = record.of(client).known.get_or_insert_with(first);
            let own =
                plan.steps.iter().filter(|it| it.client == client && self.is_in_user_file(it));
            let has = |step: &&Step| step.is_change() || !step.held.entry.is_null();
            known.extend(own.filter(has).map(|step| step.server.clone()));
        }
        Ok(record.write(paths)?)
    }

    fn is_in_user_file(&self, step: &Step) -> bool {
        self.locations.user_files(step.client).contains(&step.file)
    }

    fn save_servers(&self, plan: &Plan, record: &mut Record) -> Result<(), SetupError> {
        let savings = plan.savings();
        if savings.is_empty() {
            return Ok(());
        }
        record.servers.retain(|earlier| !savings.contains(earlier));
        record.servers.extend(savings.iter().cloned());
        record.write(self.registry.paths())?;
        let is_saved = self.registry.edit(|draft| {
            let now = |name: &str| draft.before().server(name).map(SavedServer::modernized);
            let is_as_planned = savings.iter().all(|saving| now(&saving.name) == saving.before);
            for saving in savings.into_iter().filter(|_| is_as_planned) {
                draft.set_server(&saving.name, saving.after)?;
            }
            Ok(is_as_planned)
        })?;
        if is_saved { Ok(()) } else { Err(SetupError::Outdated) }
    }

    /// The file is read anew, since the client may have written it while its servers were tried.
    fn rewrite(
        &self,
        client: Client,
        path: &Path,
        plan: &mut Plan,
        config: &Config,
        record: &mut Record,
    ) -> Result<(), ClientError> {
        let mut editor = Editor::open(client, path)?;
        let entries = Entries::new(self, config, client, &editor.file)?;
        let (original, mut changes) = (editor.file.clone(), Vec::new());
        for step in plan.steps.iter_mut().filter(|step| step.file == path && step.is_change()) {
            let planned = Some(&step.held.entry).filter(|entry| !entry.is_null());
            let successor = if editor.file.at(&step.held.keys) == planned {
                entries.successor(step)
            } else {
                Err("it was edited meanwhile; run setup again".to_owned())
            };
            match successor {
                Ok(entry) => changes.extend(editor.change(&step.held.keys, entry)?),
                Err(reason) => step.action = Action::Leave(reason),
            }
        }
        changes.extend(self.update_hub(client, &mut editor, &entries, plan, record)?);
        if changes.is_empty() {
            return Ok(());
        }
        if !original.text.is_empty() {
            back_up(client, &original, config.paths())?;
        }
        record.of(client).hub |= self.hub;
        record.of(client).add(path, changes);
        record.write(config.paths())?;
        crate::clients::file::commit(&editor.file.path, &original.text, Some(&editor.file.text))
    }

    /// A hub offers every saved server, so it is told to hide those that the client is not to get
    /// from it.
    fn update_hub(
        &self,
        client: Client,
        editor: &mut Editor,
        entries: &Entries,
        plan: &Plan,
        record: &Record,
    ) -> Result<Option<Change>, ClientError> {
        let file = &editor.file;
        let steps = || plan.steps.iter().filter(|step| step.file == file.path);
        let offered: Vec<_> = steps().filter(|step| step.action == Action::Hub).collect();
        let keys = [file.servers_block(client), vec![HUB_NAME.to_owned()]].concat();
        let existing = file.at(&keys);
        match existing.map(|entry| self.is_open_hub(client, entry)) {
            None | Some(false) if offered.is_empty() => return Ok(None),
            Some(false) => return Err(file.malformed(format!("`{HUB_NAME}` was edited meanwhile"))),
            _ => {}
        }
        let is_hidden = |name: &str| {
            if existing.is_none() || plan.config.server(name).is_none() {
                true
            } else if self.wants_hub(client, record) {
                steps().any(|step| step.server == name && !step.held.entry.is_null())
            } else {
                // A setup that saved it may have been stopped before it came to this file.
                record.has_added(name) && record.known(client).is_none_or(|it| !it.contains(name))
            }
        };
        let hub = entries.hub(existing, &offered, is_hidden).map_err(|why| file.malformed(why))?;
        editor.change(&keys, Some(hub))
    }
}
