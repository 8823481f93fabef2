//! Decides what becomes of each entry, and which servers each client is given.

use std::path::Path;

use clawmcp_config::{SavedServer, Server};
use serde_json::Value;

use super::adopting::Saves;
use super::record::Record;
use super::survey::{Survey, is_off};
use super::{Action, Plan, Setup, SetupError, Step};
use crate::clients::export::{Denials, HUB_NAME};
use crate::clients::file::ClientFile;
use crate::clients::held::{Held, project_block};
use crate::clients::own::{OwnEntry, is_hub};
use crate::clients::{Client, ClientError, Export};

/// One client, while it is planned for.
struct Planner<'s> {
    setup: &'s Setup,
    record: &'s Record,
    survey: Survey,
    /// Present if its entries are to go behind a hub.
    denials: Option<Denials>,
}

impl Setup {
    /// Changes and starts nothing. A client with a bad file costs only itself.
    pub fn plan(&self) -> Result<Plan, SetupError> {
        let (config, record) = (self.registry.config()?, Record::read(self.registry.paths())?);
        let (mut planners, mut failures) = (Vec::new(), Vec::new());
        for client in self.chosen() {
            match Planner::new(self, client, &record) {
                Ok(planner) => planners.extend(planner),
                Err(error) => failures.push(format!("{client} is left alone: {error}")),
            }
        }
        let clients: Vec<_> = planners.iter().map(|planner| planner.survey.client).collect();
        let newcomers = clients.iter().copied().filter(|it| record.known(*it).is_none()).collect();
        let mut plan =
            Plan { clients, newcomers, steps: Vec::new(), failures, saves: Saves::new(), config };
        // The servers for all projects have the first claim to their names.
        for in_projects in [false, true] {
            for planner in &planners {
                planner.take_entries(in_projects, &mut plan);
            }
        }
        for planner in &planners {
            planner.give_servers(&mut plan);
        }
        for planner in &planners {
            planner.name_committed(&mut plan);
        }
        Ok(plan)
    }

    /// Whether the entry starts a hub that offers every server of our config.
    pub(super) fn is_open_hub(&self, client: Client, entry: &Value) -> bool {
        let is_open =
            |own: OwnEntry| !["--server", "--agent", "--http"].iter().any(|it| own.has(it));
        is_hub(entry) && !is_off(entry) && self.serving(client, entry).is_some_and(is_open)
    }

    /// Once a client has been given a hub, later setups keep to it.
    pub(super) fn wants_hub(&self, client: Client, record: &Record) -> bool {
        self.hub || record.clients.get(client.id()).is_some_and(|it| it.hub)
    }
}

impl<'s> Planner<'s> {
    fn new(
        setup: &'s Setup,
        client: Client,
        record: &'s Record,
    ) -> Result<Option<Self>, ClientError> {
        let Some(survey) = Survey::read(client, &setup.locations)? else { return Ok(None) };
        let denials =
            setup.wants_hub(client, record).then(|| Denials::read(client, &setup.locations, None));
        Ok(Some(Self { setup, record, survey, denials: denials.transpose()? }))
    }

    fn take_entries(&self, in_projects: bool, plan: &mut Plan) {
        let client = self.survey.client;
        for file in &self.survey.files {
            let obstacle = self.survey.obstacle(file);
            let held = file.held(client).into_iter();
            for held in held.filter(|held| held.project.is_some() == in_projects) {
                let mut step = Step::new(client, &file.path, held, Action::Connect);
                if let Err(reason) = self.decide(file, obstacle.clone(), &mut step, plan) {
                    step.action = Action::Leave(reason);
                }
                plan.steps.push(step);
            }
        }
    }

    /// Fails with the reason to leave the entry alone.
    fn decide(
        &self,
        file: &ClientFile,
        obstacle: Option<String>,
        step: &mut Step,
        plan: &mut Plan,
    ) -> Result<(), String> {
        let (client, held) = (self.survey.client, &step.held.clone());
        let Some(own) = OwnEntry::of(&held.entry) else {
            obstacle.map_or(Ok(()), Err)?;
            if held.entry["command"] == self.setup.own.program {
                return Err("it starts clawmcp itself".to_owned());
            }
            let rules = self.survey.rules_about(file, held)?;
            step.server = self.setup.adopt(client, held, rules, &plan.config, &mut plan.saves)?;
            self.try_hub(file, step);
            return Ok(());
        };
        // After the first setup, an entry without the flag is as its user wants it.
        let is_behind = lacks_shared(&own) && self.record.known(client).is_none();
        step.action = if own.has_moved() || is_behind { Action::Mend } else { Action::Done };
        if let Some(server) = self.setup.serving(client, &held.entry).and_then(|it| it.server()) {
            server.clone_into(&mut step.server);
            let is_usable = plan.config.server(server).is_some_and(SavedServer::is_enabled);
            if !is_usable && !own.has_moved() {
                return Err(format!("it connects to `{server}`, which is disabled or not saved"));
            } else if is_usable
                && !own.has("--agent")
                && self.survey.rules_about(file, held).is_ok()
            {
                self.try_hub(file, step);
            }
        }
        obstacle.filter(|_| step.is_change()).map_or(Ok(()), Err)
    }

    fn try_hub(&self, file: &ClientFile, step: &mut Step) {
        let Some(denials) = &self.denials else { return };
        let is_taken = self.hub_in(file).is_some_and(|it| !self.setup.is_open_hub(step.client, it));
        step.needs_own_name = is_taken
            .then(|| format!("the entry `{HUB_NAME}` is not a hub of all servers"))
            .or_else(|| self.survey.own_name_needed(&step.held, denials));
        if step.needs_own_name.is_none() {
            (step.action, step.filter) = (Action::Hub, denials.of_entry(step.name()));
        }
    }

    fn hub_in<'f>(&self, file: &'f ClientFile) -> Option<&'f Value> {
        file.at(&file.servers_block(self.survey.client))?.get(HUB_NAME)
    }

    /// Gives the client the servers that were added since its last setup.
    fn give_servers(&self, plan: &mut Plan) {
        let client = self.survey.client;
        let target = self.setup.locations.file_to_write(client, false);
        let file = self.survey.files.iter().find(|file| Some(&file.path) == target.as_ref());
        let (Some(known), Some(file), Ok(export)) =
            (self.record.known(client), file, Export::to(client))
        else {
            return;
        };
        let has_hub = self.hub_in(file).is_some_and(|it| self.setup.is_open_hub(client, it));
        for server in candidates(plan) {
            let name = server.name();
            let mut own = plan.steps.iter().filter(|step| step.client == client);
            let is_served = has_hub && self.denials.is_none() && plan.config.server(name).is_some();
            if known.contains(name)
                || is_served
                || !export.is_for_agent(&server)
                || own.any(|step| step.server == name)
            {
                continue;
            }
            for held in self.places(file, &server) {
                let is_taken = file.at(&held.keys).is_some();
                let mut step = Step::new(client, &file.path, held, Action::Connect);
                self.try_hub(file, &mut step);
                if let Some(obstacle) = self.survey.obstacle(file) {
                    step.action = Action::Leave(format!("it is not added: {obstacle}"));
                } else if is_taken && step.action == Action::Connect {
                    step.action = Action::Leave("it is not added: its name is taken".to_owned());
                }
                plan.steps.push(step);
            }
        }
    }

    /// Where a new entry for this server goes. Only Claude Code has a place for one project's.
    fn places(&self, file: &ClientFile, server: &Server) -> Vec<Held> {
        let held = |block: Vec<String>, project: Option<&Path>| Held {
            keys: [block, vec![server.name().to_owned()]].concat(),
            project: project.map(Path::to_owned),
            entry: Value::Null,
        };
        let Some(projects) = server.projects() else {
            return vec![held(file.servers_block(self.survey.client), None)];
        };
        let is_usable = |project: &&String| {
            let path = Path::new(project);
            self.survey.client == Client::Claude && path.is_absolute() && path.is_dir()
        };
        // It writes its keys with forward slashes on Windows too.
        let block = |project: &str| project_block(&project.replace(std::path::MAIN_SEPARATOR, "/"));
        projects.iter().filter(is_usable).map(|it| held(block(it), Some(Path::new(it)))).collect()
    }

    fn name_committed(&self, plan: &mut Plan) {
        for file in &self.survey.committed {
            if plan.steps.iter().any(|step| step.file == file.path) {
                continue;
            }
            let reason = "it is in a file that its project may commit".to_owned();
            plan.steps.extend(file.held(self.survey.client).into_iter().map(|held| {
                Step::new(self.survey.client, &file.path, held, Action::Leave(reason.clone()))
            }));
        }
    }
}

pub(super) fn lacks_shared(own: &OwnEntry) -> bool {
    own.subcommand().is_some() && !own.has("--shared") && !own.has("--http")
}

/// The usable servers that will be saved. Those that a client brings to its first setup are not
/// news, so that a first setup changes no client's tools.
fn candidates(plan: &Plan) -> Vec<Server> {
    let config = &plan.config;
    let is_brought = |name: &str| {
        plan.steps.iter().any(|step| step.server == name && plan.newcomers.contains(&step.client))
    };
    let saved = config.servers().iter().filter_map(|saved| Some(Server::clone(saved.server()?)));
    let added = plan.additions().into_iter().filter(|name| !is_brought(name));
    let added = added
        .filter_map(|name| Server::new(&name, plan.saves.get(&name)?, config.environment()).ok());
    saved.chain(added).filter(|it| it.is_enabled() && it.launch().is_some()).collect()
}
