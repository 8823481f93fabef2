//! Calls from many agents, while the service that they share is killed again and again.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use clawmcp_testkit::mcp::{HttpMock, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

use crate::Soak;
use crate::hub::behind_a_shell;
use crate::processes::Process;
use crate::random::Random;

const KILLS: usize = 200;
const AGENTS: usize = 32;
const DIRECTORIES: usize = 4;
/// The first three are programs, named for who shares them. The last is on HTTP.
const SERVERS: [&str; 4] = ["project", "user", "client", "remote"];
/// It outlives its input and SIGTERM, so the next service waits seconds for it. Only the first
/// agent calls it, and only in every tenth service.
const STUBBORN: &str = "stubborn";
const MAX_ANSWERS_BETWEEN_KILLS: usize = 400;
const LOST: &str = "the clawmcp service stopped before the answer came";
const UNSENT: &str = "clawmcp sent nothing";

#[derive(Default)]
struct Progress {
    kills: AtomicUsize,
    answers: AtomicUsize,
    is_over: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    /// It was under way, and may have run.
    Lost,
    /// The service was killed each time that the agent started it.
    Unsent,
}

pub(crate) fn run(soak: &Soak) {
    let (home, servers) = (TestHome::new(&soak.clawmcp), Servers::new());
    home.write_servers(&servers.entries());
    let mut agents: Vec<_> = (0..AGENTS).map(|number| Agent::start(&home, number)).collect();
    let progress = Progress::default();

    let mut seen = thread::scope(|scope| {
        let working: Vec<_> =
            agents.iter_mut().map(|agent| scope.spawn(|| agent.work(&progress))).collect();
        let killing = scope.spawn(|| kill_repeatedly(soak, &home, &progress));
        // An agent ends early only if it has failed.
        while !killing.is_finished() && !working.iter().any(ScopedJoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(50));
        }
        progress.is_over.store(true, SeqCst);
        killing.join().unwrap()
    });
    for agent in &mut agents {
        assert!(agent.round(false), "agent {} failed after the last kill", agent.number);
    }
    let service = Process::service(home.path()).expect("a service");
    for agent in &mut agents {
        assert!(agent.client.finish().0.success(), "agent {} did not end well", agent.number);
    }

    let calls: Vec<_> = agents.into_iter().flat_map(|agent| agent.calls).collect();
    let count = |fate| calls.iter().filter(|call| call.1 == fate).count();
    println!("  {} kills under {AGENTS} agents, which all stayed", progress.kills.load(SeqCst));
    println!(
        "  {} calls, each answered once and to its own agent: {} were lost with a service, {} not sent",
        calls.len(),
        count(Fate::Lost),
        count(Fate::Unsent)
    );
    let reached = servers.calls();
    for (call, fate) in &calls {
        let is_right = *fate == Fate::Lost || reached.contains(call) == (*fate == Fate::Answered);
        assert!(is_right, "the answer to {call} does not tell whether it ran");
    }
    let cut_short = reached.len() - count(Fate::Answered);
    assert!(cut_short > 0, "no kill came during a call");
    println!("  {} reached a server, none twice; {cut_short} of those were lost", reached.len());
    assert!(!servers.programs[1].has_overlapped(), "`user` had two processes at once");
    assert!(!servers.stubborn.has_overlapped(), "`{STUBBORN}` had two processes at once");

    seen.extend(service.descendants());
    service.assert_leaves_nothing("KILL", home.path());
    assert_eq!(seen.iter().find(|process| process.is_running()), None);
    println!("  none of the services' {} processes is left", seen.len());
}

/// Returns the processes that the killed services had.
fn kill_repeatedly(soak: &Soak, home: &TestHome, progress: &Progress) -> Vec<Process> {
    let (mut random, mut seen) = (Random(soak.seed), Vec::new());
    while progress.kills.load(SeqCst) < soak.scaled(KILLS) && !progress.is_over.load(SeqCst) {
        let service = eventually("a service", || Process::service(home.path()));
        // One in five is killed while it, or its servers, are still starting.
        if random.below(5) == 0 {
            thread::sleep(Duration::from_millis(random.below(200) as u64));
        } else {
            let enough = progress.answers.load(SeqCst) + random.below(MAX_ANSWERS_BETWEEN_KILLS);
            let is_due = || progress.answers.load(SeqCst) > enough || progress.is_over.load(SeqCst);
            eventually("answers", || is_due().then_some(()));
        }
        seen.extend(service.descendants());
        progress.kills.fetch_add(1, SeqCst);
        assert!(service.signal("KILL"), "the service ended by itself");
        eventually("the service to end", || (!service.is_running()).then_some(()));
    }
    seen
}

struct Agent {
    number: usize,
    client: Client,
    /// The one server of a `connect`. `None` for a hub.
    only: Option<&'static str>,
    calls: Vec<(String, Fate)>,
}

impl Agent {
    /// Each directory gets both commands in both protocol eras.
    fn start(home: &TestHome, number: usize) -> Self {
        let only = (number % 2 == 1).then(|| SERVERS[(number / 2 + number / 8) % SERVERS.len()]);
        let directory = home.path().join(format!("project{}", number * DIRECTORIES / AGENTS));
        std::fs::create_dir_all(&directory).unwrap();
        let mut command = home.command();
        command.args(only.map_or(vec!["hub"], |server| vec!["connect", server]));
        command.arg("--shared").current_dir(directory);
        let client = match number % 4 {
            0 | 1 => Client::spawn(command).initialize("2025-11-25", json!({})),
            _ => Client::spawn(command).stateless(json!({})),
        };
        let mut agent = Self { number, client, only, calls: Vec::new() };
        assert!(agent.round(false), "agent {number} failed before the first kill");
        agent
    }

    fn work(&mut self, progress: &Progress) {
        let mut failed_rounds = 0;
        while !progress.is_over.load(SeqCst) {
            let before = self.calls.len();
            if self.round(self.number == 0 && progress.kills.load(SeqCst).is_multiple_of(10)) {
                progress.answers.fetch_add(self.calls.len() - before, SeqCst);
            } else {
                failed_rounds += 1;
                assert!(failed_rounds <= progress.kills.load(SeqCst), "one kill failed two rounds");
            }
        }
    }

    /// Calls all of its servers at once, and returns whether each answered. All agents use the same
    /// request ids and progress tokens, so a message that went astray would be taken for its own.
    fn round(&mut self, with_stubborn: bool) -> bool {
        let mut servers = self.only.map_or(SERVERS.to_vec(), |server| vec![server]);
        servers.extend(with_stubborn.then_some(STUBBORN));
        let tool = format!("tool{}", self.number);
        let begin = |server| {
            let call = format!("{} {} {server}", self.number, self.calls.len());
            let name = self.only.map_or_else(|| format!("{server}__{tool}"), |_| tool.clone());
            let params = json!({"name": name, "arguments": {"call": call}, "_meta": {"progressToken": server}});
            (self.client.begin("tools/call", params), call)
        };
        let begun: Vec<_> = servers.into_iter().map(begin).collect();
        let mut is_whole = true;
        for (id, call) in begun {
            let fate = fate(&self.client.response(id), &call);
            is_whole &= fate == Fate::Answered;
            self.calls.push((call, fate));
        }
        for message in self.client.unclaimed.drain(..) {
            assert!(message["method"].is_string(), "a second answer, or a stray one: {message}");
            if message["method"] == "notifications/progress" {
                let reported = message["params"]["progress"].as_u64();
                assert_eq!(reported, Some(self.number as u64), "another agent's progress");
            }
        }
        is_whole
    }
}

fn fate(response: &Value, call: &str) -> Fate {
    let result = &response["result"];
    match result["content"][0]["text"].as_str().filter(|_| result["isError"] == true) {
        Some(cause) if cause.starts_with(LOST) => Fate::Lost,
        Some(cause) if cause.starts_with(UNSENT) => Fate::Unsent,
        _ => {
            assert_eq!(result["structuredContent"]["arguments"]["call"], call, "{response}");
            Fate::Answered
        }
    }
}

struct Servers {
    programs: [StdioMock; 3],
    remote: HttpMock,
    stubborn: StdioMock,
}

impl Servers {
    /// Each agent has a tool of its own, which reports the agent's number as its progress.
    fn new() -> Self {
        let script = (0..AGENTS as u64).fold(Script::default(), |script, number| {
            script.tool(&format!("tool{number}"), [Step::Progress(number), Step::Sleep(20)])
        });
        Self {
            programs: [(); 3].map(|()| StdioMock::new(&script)),
            stubborn: StdioMock::new(&Script { stubborn: true, ..script.clone() }),
            remote: HttpMock::start(script),
        }
    }

    fn entries(&self) -> Value {
        let mut entries =
            json!({SERVERS[3]: self.remote.entry(), STUBBORN: behind_a_shell(&self.stubborn)});
        for (share, program) in SERVERS.into_iter().zip(&self.programs) {
            entries[share] = program.entry_with(json!({"clawmcp": {"share": share}}));
        }
        entries
    }

    /// Those that have reached a server, which each may do once.
    fn calls(&self) -> HashSet<String> {
        let programs = self.programs.iter().chain([&self.stubborn]);
        let messages = programs.flat_map(|program| program.messages("tools/call"));
        let mut seen = HashSet::new();
        for message in messages.chain(self.remote.messages("tools/call")) {
            let call = message["params"]["arguments"]["call"].as_str().unwrap();
            assert!(seen.insert(call.to_owned()), "sent twice: {message}");
        }
        seen
    }
}
