//! Calls to healthy servers from several clients, while the servers beside them crash, hang and flood.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step, Stream};
use clawmcp_testkit::{Client, TestHome};
use serde_json::{Value, json};

use crate::Soak;
use crate::console::Console;
use crate::hub::{assert_no_other_answer, connect};
use crate::processes::{Process, Usage};

const SECONDS: usize = 30;
const CLIENTS: usize = 6;
const HEALTHY: [&str; 2] = ["one", "two"];
const CRASHING: [&str; 2] = ["dies-at-start", "dies-in-call"];
const HANGING: [&str; 2] = ["hangs-at-start", "hangs-in-call"];
const FLOODING: [&str; 3] = ["floods-stderr", "floods-text", "floods-notes"];
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// The time between two rounds of calls to the faulty servers.
const TICK: Duration = Duration::from_millis(100);

pub(crate) fn run(soak: &Soak) {
    let (home, servers) = (TestHome::new(&soak.clawmcp), Servers::new());
    let console = Console::start(&home, &servers.entries(), &[]);
    let service = Process::service(home.path()).expect("a service");
    let started = Instant::now();
    let end = started + Duration::from_secs(soak.scaled(SECONDS) as u64);

    let (calls, samples) = thread::scope(|scope| {
        let start = |number| {
            let client = connect(&home, &console, number);
            scope.spawn(move || call_healthy(client, number, end))
        };
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        let samples = call_faulty(home.client(&["hub", "--shared"]), service, end);
        (clients.into_iter().map(|client| client.join().unwrap()).sum::<usize>(), samples)
    });
    println!("  {calls} calls to healthy servers from {CLIENTS} clients, all answered");
    servers.assert_starts(started);
    Usage::assert_level("the service", &samples);

    console.end("TERM");
    let family = service.assert_leaves_nothing("TERM", home.path());
    println!("  SIGTERM left none of its {family} processes");
}

/// Returns how many calls it made.
fn call_healthy(mut client: Client, number: usize, end: Instant) -> usize {
    let mut calls = 0;
    while Instant::now() < end {
        let arguments = json!({"client": number, "call": calls});
        let tool = format!("{}__work", HEALTHY[calls % HEALTHY.len()]);
        let result = client.try_call(&tool, arguments.clone());
        assert_eq!(result["structuredContent"]["arguments"], arguments, "{tool}: {result}");
        assert_no_other_answer(&mut client);
        calls += 1;
    }
    assert!(calls > 0, "client {number} made no call");
    calls
}

/// Calls as an impatient agent would, which cancels after two seconds. Returns the service's usage.
fn call_faulty(mut client: Client, service: Process, end: Instant) -> Vec<Usage> {
    for server in FLOODING {
        client.begin_call(&format!("{server}__work"), json!({}));
    }
    // Large enough to show if the hub keeps what a hung server does not read.
    let arguments = json!({"file": "x".repeat(50_000)});
    let (mut rounds, mut samples) = (VecDeque::new(), Vec::new());
    while Instant::now() < end {
        let call = |server| client.begin_call(&format!("{server}__work"), arguments.clone());
        rounds.push_back(CRASHING.into_iter().chain(HANGING).map(call).collect::<Vec<_>>());
        if rounds.len() > 20 {
            for id in rounds.pop_front().unwrap() {
                client.notify("notifications/cancelled", json!({"requestId": id}));
            }
        }
        samples.push(service.usage());
        thread::sleep(TICK);
    }
    samples
}

struct Servers(Vec<(&'static str, StdioMock)>);

impl Servers {
    fn new() -> Self {
        let healthy = || Script::with_tools(["work"]);
        let in_call = |step| Script::default().tool("work", [step]);
        let flood = |stream, line: &str| in_call(Step::Flood(stream, format!("{line}\n")));
        let text = "DEBUG fetching https://example.test/a/b?x=1 status=200 took=12ms";
        let note = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
        let scripts = [
            (HEALTHY[0], healthy()),
            (HEALTHY[1], healthy()),
            (CRASHING[0], healthy().on("notifications/initialized", [Step::Exit(1)])),
            (CRASHING[1], in_call(Step::Exit(1))),
            (HANGING[0], healthy().on("initialize", [Step::Freeze])),
            (HANGING[1], Script { stubborn: true, ..in_call(Step::Freeze) }),
            (FLOODING[0], flood(Stream::Stderr, text)),
            (FLOODING[1], flood(Stream::Stdout, text)),
            (FLOODING[2], flood(Stream::Stdout, &note.to_string())),
        ];
        Self(scripts.into_iter().map(|(name, script)| (name, StdioMock::new(&script))).collect())
    }

    fn entries(&self) -> Value {
        let short = json!({"connectionTimeoutMs": 1000, "requestTimeoutMs": 1000});
        let entries = self.0.iter().map(|(name, mock)| {
            let timeouts = if HANGING.contains(name) { short.clone() } else { json!({}) };
            (*name, mock.entry_with(timeouts))
        });
        entries.collect()
    }

    fn assert_starts(&self, since: Instant) {
        let counts: Vec<_> =
            self.0.iter().map(|(name, mock)| (name, mock.starts().len())).collect();
        let shown: Vec<_> = counts.iter().map(|(name, count)| format!("{name} {count}")).collect();
        println!("  starts: {}", shown.join(", "));
        // The first, one for each doubling that fits, and one for the ceiling of the back-off.
        let elapsed = since.elapsed();
        let most = 2 + (elapsed.as_millis() / FIRST_BACKOFF.as_millis() + 1).ilog2() as usize;
        for ((name, mock), (_, starts)) in self.0.iter().zip(counts) {
            assert!(!mock.has_overlapped(), "{name} had two processes at once");
            if HEALTHY.contains(name) {
                assert_eq!(starts, 1, "{name} was restarted");
            } else if FLOODING.contains(name) {
                assert_eq!(mock.messages("tools/call").len(), 1, "{name} did not flood");
            } else {
                assert!(starts <= most, "{name} started {starts} times in {elapsed:?}");
                // A short run may end before a hung server has been killed.
                assert!(starts > 1 || elapsed.as_secs() < 10, "{name} was not started again");
            }
        }
    }
}
