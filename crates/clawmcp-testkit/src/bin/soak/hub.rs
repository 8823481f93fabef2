//! Calls from many clients, while the service's servers die and the config changes.
//!
//! Clients come in three ways: through the console's hub in an HTTP session or over stateless HTTP,
//! and on stdio through `hub --shared`.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use clawmcp_testkit::mcp::{self, HttpMock, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

use crate::Soak;
use crate::console::Console;
use crate::processes::{Process, Usage};
use crate::random::Random;

const CALLS: usize = 100_000;
const CLIENTS: usize = 32;
const CALLS_BETWEEN_FAULTS: usize = 250;
/// The last is on HTTP. The first outlives its input and SIGTERM, behind a shell.
const SERVERS: [&str; 5] = ["stubborn", "one", "two", "three", "remote"];

pub(crate) fn run(soak: &Soak) {
    let (home, servers) = (TestHome::new(&soak.clawmcp), Servers::new());
    let console = Console::start(&home, &servers.entries(), &[]);
    let service = Process::service(home.path()).expect("a service");
    let usage = || (console.process().usage(), service.usage());
    let rounds = soak.scaled(CALLS) / CLIENTS / SERVERS.len();
    let calls = rounds * SERVERS.len() * CLIENTS;
    let answered = AtomicUsize::new(0);

    let (failed, samples) = thread::scope(|scope| {
        let start = |number| {
            let (client, answered) = (connect(&home, &console, number), &answered);
            scope.spawn(move || make_calls(client, number, rounds, answered))
        };
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        let (mut random, mut samples, mut faults) = (Random(soak.seed), Vec::new(), [0, 0]);
        while !clients.iter().all(thread::ScopedJoinHandle::is_finished) {
            if answered.load(Ordering::Relaxed) < samples.len() * CALLS_BETWEEN_FAULTS {
                thread::sleep(Duration::from_millis(5));
            } else if samples.len() % 2 == 0 {
                samples.push(usage());
                faults[0] += usize::from(servers.kill(random.below(SERVERS.len()), service));
            } else {
                samples.push(usage());
                faults[1] += 1;
                change_config(&home, &mut random, faults[1]);
            }
        }
        println!("  {} servers killed and {} config changes", faults[0], faults[1]);
        assert!(faults.iter().all(|count| count * CALLS_BETWEEN_FAULTS * 4 > calls), "too few");
        (clients.into_iter().map(|client| client.join().unwrap()).sum::<usize>(), samples)
    });
    println!(
        "  {calls} calls from {CLIENTS} clients, each answered once and to its own client; \
         {failed} with the error of a server that was killed"
    );
    assert!(failed < calls / 5, "too many calls failed");
    println!("  {} of them reached a program, none twice", servers.distinct_calls());
    let (of_console, of_service): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    Usage::assert_level("the console", &of_console);
    Usage::assert_level("the service", &of_service);

    assert_nothing_is_left(&home, console, "TERM");
    assert_nothing_is_left(&home, Console::start(&home, &servers.entries(), &[]), "KILL");
}

pub(crate) fn connect(home: &TestHome, console: &Console, number: usize) -> Client {
    match number % 3 {
        0 => console.hub().client().initialize("2025-11-25", json!({})),
        1 => console.hub().client().stateless(json!({})),
        _ => home.client(&["hub", "--shared"]),
    }
}

/// Calls every server at once in each round, and returns how many calls failed. All clients use the
/// same request ids, so an answer that went astray would be taken, and found to be another's.
fn make_calls(mut client: Client, number: usize, rounds: usize, answered: &AtomicUsize) -> usize {
    let mut failed = 0;
    for round in 0..rounds {
        let calls = SERVERS.map(|server| {
            let tool = if (round + number).is_multiple_of(4) { "slow" } else { "quick" };
            let arguments = json!({"call": format!("{number} {round} {server}")});
            let id = client.begin_call(&format!("{server}__{tool}"), arguments.clone());
            (server, id, json!({"tool": tool, "arguments": arguments}))
        });
        for (server, id, echo) in calls {
            let response = client.response(id);
            let result = &response["result"];
            if result["isError"] == true {
                let cause = result["content"][0]["text"].as_str().unwrap();
                assert!(cause.contains(&format!("`{server}`")), "{echo} got {response}");
                failed += 1;
            } else {
                assert_eq!(result["structuredContent"], echo, "{response}");
            }
        }
        assert_no_other_answer(&mut client);
        answered.fetch_add(SERVERS.len(), Ordering::Relaxed);
    }
    client.request("tools/list", json!({}));
    assert_no_other_answer(&mut client);
    failed
}

pub(crate) fn assert_no_other_answer(client: &mut Client) {
    for message in client.unclaimed.drain(..) {
        assert!(message["method"].is_string(), "a second answer, or a stray one: {message}");
    }
}

fn change_config(home: &TestHome, random: &mut Random, change: usize) {
    let key = format!("mcp.servers.{}.requestTimeoutMs", SERVERS[random.below(SERVERS.len())]);
    let spare = mcp::entry(&[&format!("tool{change}")]).to_string();
    match random.below(4) {
        0 => home.run(&["reload"]),
        1 => home.run(&["set", "spare", &spare]),
        _ => home.run(&["config", "set", &key, &(60_000 + change).to_string(), "--strict-json"]),
    }
    .success();
}

fn assert_nothing_is_left(home: &TestHome, console: Console, signal: &str) {
    let reach_all = |client: &mut Client| {
        for server in SERVERS {
            let mut call = || client.try_call(&format!("{server}__quick"), json!({}));
            eventually(server, || call().get("structuredContent").map(drop));
        }
    };
    let mut agent = home.client(&["hub", "--shared"]);
    reach_all(&mut connect(home, &console, 0));
    reach_all(&mut agent);
    let service = Process::service(home.path()).expect("a service");
    console.end(signal);
    reach_all(&mut agent);
    assert!(agent.finish().0.success());
    // The programs, the spare one, the stubborn one's shell, and the watchdog.
    let most = SERVERS.len() + 2;
    eventually("replaced servers to go", || (service.descendants().len() <= most).then_some(()));
    let family = service.assert_leaves_nothing(signal, home.path());
    println!("  SIG{signal} to the console and the service left none of {family} processes");
}

/// An entry whose program is no child of ours, as with `npx`.
pub(crate) fn behind_a_shell(mock: &StdioMock) -> Value {
    let [flag, directory] = mock.args();
    json!({"command": "sh", "args": ["-c", r#""$0" "$@"; true"#, mcp::program(), flag, directory]})
}

struct Servers {
    programs: Vec<StdioMock>,
    remote: HttpMock,
}

impl Servers {
    fn new() -> Self {
        let script = Script::with_tools(["quick"]).tool("slow", [Step::Sleep(5)]);
        let program = |index| StdioMock::new(&Script { stubborn: index == 0, ..script.clone() });
        Self {
            programs: (0..SERVERS.len() - 1).map(program).collect(),
            remote: HttpMock::start(script),
        }
    }

    fn mocks(&self) -> impl Iterator<Item = &dyn Mock> {
        let programs = self.programs.iter().map(|program| program as &dyn Mock);
        programs.chain([&self.remote as &dyn Mock])
    }

    fn entries(&self) -> Value {
        let mut entries: Value = SERVERS.into_iter().zip(self.mocks().map(Mock::entry)).collect();
        entries[SERVERS[0]] = behind_a_shell(&self.programs[0]);
        entries
    }

    /// Whether it was running.
    fn kill(&self, index: usize, service: Process) -> bool {
        let Some(program) = self.programs.get(index) else {
            self.remote.forget_sessions();
            return true;
        };
        let (latest, family) = (program.starts().pop(), service.descendants());
        let found = latest.and_then(|start| family.into_iter().find(|one| one.id == start.pid));
        found.is_some_and(|process| process.signal("KILL"))
    }

    /// The HTTP server is left out: it is rightly sent again what it refused for an unknown session.
    fn distinct_calls(&self) -> usize {
        let mut seen = HashSet::new();
        for call in self.programs.iter().flat_map(|program| program.messages("tools/call")) {
            assert!(seen.insert(call["params"]["arguments"].to_string()), "sent twice: {call}");
        }
        seen.len()
    }
}
