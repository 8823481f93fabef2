//! What agents and shell commands gain when they share their servers through the service.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::Ahead;
use crate::row::{Ours, Row};
use crate::sample::Sample;
use crate::usage;

const AGENTS: usize = 10;
/// Each server's name, the least number of its tools, and a call of one with its arguments.
const SERVERS: [(&str, usize, &str, &str); 4] = [
    ("memory", 9, "read_graph", "{}"),
    ("filesystem", 14, "list_allowed_directories", "{}"),
    ("everything", 12, "echo", r#"{"message": "hello"}"#),
    (
        "thinking",
        1,
        "sequentialthinking",
        r#"{"thought": "a", "nextThoughtNeeded": false, "thoughtNumber": 1, "totalThoughts": 1}"#,
    ),
];
/// Node gives memory back for some seconds after it has started.
const SETTLING: Duration = Duration::from_secs(15);
const END_WAIT: Duration = Duration::from_secs(20);

/// How an agent gets to the four servers.
#[derive(Clone, Copy)]
enum Route {
    Direct,
    Mcporter,
    Hub,
    Connect,
}

/// A home whose daemons are stopped when it is dropped.
struct Site<'p> {
    programs: &'p Programs,
    home: Home,
}

pub(super) fn agents(programs: &Programs) -> Result<Vec<Row>> {
    // One route at a time, or they would divide the pages of Node among them.
    let memory = |route| Site::new(programs)?.memory_of_agents(route);
    let [direct, mcporter, hub, connect] = Sample::without_warming(3, || {
        Ok([
            memory(Route::Direct)?,
            memory(Route::Mcporter)?,
            memory(Route::Hub)?,
            memory(Route::Connect)?,
        ])
    })?;
    let mut rows = Vec::new();
    for (work, ours) in [
        ("Ten agents on four servers, with `hub --shared`", hub),
        ("The same, with four `connect --shared` each", connect),
    ] {
        let ours = Ours::memory(work, ours);
        rows.push(ours.beside("Directly", &direct, Ahead(6.0)));
        rows.push(ours.beside("`mcporter serve`", &mcporter, Ahead(2.5)));
    }
    rows.extend(further_agent(programs)?);
    Ok(rows)
}

fn further_agent(programs: &Programs) -> Result<[Row; 2]> {
    let sites = [Site::new(programs)?, Site::new(programs)?, Site::new(programs)?];
    let [mcporter, hub, connect] = &sites;
    let _working = [
        mcporter.agents(Route::Mcporter)?,
        hub.agents(Route::Hub)?,
        connect.agents(Route::Connect)?,
    ];
    let [mcporter, hub, connect] = Sample::in_turn(41, || {
        Ok([
            mcporter.agent(Route::Mcporter)?.1,
            hub.agent(Route::Hub)?.1,
            connect.agent(Route::Connect)?.1,
        ])
    })?;
    let row =
        |work, ours| Ours::time(work, ours).beside("`mcporter serve`", &mcporter, Ahead(30.0));
    Ok([
        row("A further agent has its tools, with `hub --shared`", hub),
        row("The same, with four `connect --shared`", connect),
    ])
}

pub(super) fn shell_calls(programs: &Programs) -> Result<Vec<Row>> {
    let site = Site::new(programs)?;
    let (home, Programs { clawmcp, mcporter, mcpc, .. }) = (&site.home, programs);
    home.time(mcpc, "connect .mcporter/mcporter.json:memory @memory", "")?;
    let samples = Sample::in_turn(41, || {
        Ok([
            home.time(clawmcp, "call --shared memory read_graph", "entities")?,
            home.time(mcporter, "call memory.read_graph", "entities")?,
            home.time(mcpc, "@memory tools-call read_graph {}", "entities")?,
        ])
    });
    // Or the time would be that of a cold call.
    let is_kept = home.time(mcporter, "daemon status", "memory: connected");
    home.time(mcpc, "close @memory", "")?;
    let [ours, mcporter, mcpc] = is_kept.and(samples)?;
    let ours = Ours::time("A warm `call --shared` of server-memory", ours);
    Ok(vec![
        ours.beside("mcporter's daemon", &mcporter, Ahead(30.0)),
        ours.beside("mcpc", &mcpc, Ahead(30.0)),
    ])
}

impl<'p> Site<'p> {
    fn new(programs: &'p Programs) -> Result<Self> {
        let entry = |name| {
            let (program, arguments) = server(programs, name);
            let args: Vec<_> = arguments.split_whitespace().collect();
            // mcporter shares only what its daemon keeps running.
            (name, json!({"command": program, "args": args, "lifecycle": "keep-alive"}))
        };
        Ok(Self {
            programs,
            home: Home::with_servers(&SERVERS.iter().map(|it| entry(it.0)).collect())?,
        })
    }

    fn memory_of_agents(&self, route: Route) -> Result<f64> {
        let _agents = self.agents(route)?;
        thread::sleep(SETTLING);
        let processes = self.home.processes()?;
        let least = match route {
            Route::Direct => AGENTS * SERVERS.len(),
            Route::Mcporter | Route::Hub => AGENTS + 1 + SERVERS.len(),
            Route::Connect => AGENTS * SERVERS.len() + 1 + SERVERS.len(),
        };
        ensure!(processes.len() >= least, "found {} processes, not {least}", processes.len());
        usage::proportional(&processes)
    }

    /// Each has called every server, so that none is still to be started.
    fn agents(&self, route: Route) -> Result<Vec<Client>> {
        if matches!(route, Route::Hub | Route::Connect) {
            // It fills the cache, as `setup` does.
            self.home.time(&self.programs.clawmcp, "probe --json", "read_graph")?;
        }
        let mut all = Vec::new();
        for _ in 0..AGENTS {
            let (mut clients, _) = self.agent(route)?;
            for (index, (name, _, tool, arguments)) in SERVERS.into_iter().enumerate() {
                let arguments: Value = serde_json::from_str(arguments)?;
                match &mut clients[..] {
                    [only] => only.call(&format!("{name}__{tool}"), &arguments)?,
                    each => each[index].call(tool, &arguments)?,
                };
            }
            all.extend(clients);
        }
        Ok(all)
    }

    /// Starts an agent's programs side by side. Returns the seconds until it has all of its tools.
    fn agent(&self, route: Route) -> Result<(Vec<Client>, f64)> {
        let start = |(mut command, tools): (Command, usize)| {
            move || {
                let began = Instant::now();
                let (client, seconds) = Client::start(&mut command, tools)?;
                anyhow::Ok((client, began, began + Duration::from_secs_f64(seconds)))
            }
        };
        let started = thread::scope(|scope| {
            let commands = self.commands(route).into_iter();
            let threads: Vec<_> = commands.map(|command| scope.spawn(start(command))).collect();
            let ends = threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a panic"))?);
            ends.collect::<Result<Vec<_>>>()
        })?;
        let (first, last) =
            (started.iter().map(|it| it.1).min(), started.iter().map(|it| it.2).max());
        let seconds = last.zip(first).map_or(0.0, |(last, first)| (last - first).as_secs_f64());
        Ok((started.into_iter().map(|it| it.0).collect(), seconds))
    }

    /// What an agent starts, each with the least number of tools that it must list.
    fn commands(&self, route: Route) -> Vec<(Command, usize)> {
        let (home, Programs { clawmcp, mcporter, .. }) = (&self.home, self.programs);
        let all_tools = SERVERS.iter().map(|server| server.1).sum();
        let each = |command: &dyn Fn(&str) -> Command| {
            SERVERS.iter().map(|(name, tools, ..)| (command(name), *tools)).collect()
        };
        match route {
            Route::Direct => each(&|name| {
                let (program, arguments) = server(self.programs, name);
                home.command(program, arguments)
            }),
            Route::Mcporter => vec![(home.command(mcporter, "serve"), all_tools)],
            Route::Hub => vec![(home.command(clawmcp, "hub --shared"), all_tools)],
            Route::Connect => {
                each(&|name| home.command(clawmcp, &format!("connect {name} --shared")))
            }
        }
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        let _ = self.home.time(&self.programs.clawmcp, "service stop", "");
        let _ = self.home.time(&self.programs.mcporter, "daemon stop", "");
        // What is still ending would share pages with the next contestant.
        let deadline = Instant::now() + END_WAIT;
        while self.home.processes().is_ok_and(|left| !left.is_empty()) {
            if Instant::now() >= deadline {
                return eprintln!("warning: processes of {} stay", self.home.path("").display());
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

fn server<'p>(programs: &'p Programs, name: &str) -> (&'p Path, &'static str) {
    match name {
        "memory" => (&programs.memory, ""),
        "filesystem" => (&programs.filesystem, "."),
        "everything" => (&programs.everything, "stdio"),
        _ => (&programs.thinking, ""),
    }
}
