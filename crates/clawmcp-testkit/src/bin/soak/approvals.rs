//! Calls under `ask`, while answers race each other, cancels and SIGKILLs.
//!
//! One agent has a hub of its own and the other the service's. They share a state directory.

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

use crate::Soak;
use crate::processes::Process;
use crate::random::Random;

const ROUNDS: usize = 200;
const CALLS_AT_ONCE: usize = 5;
const MAX_ANSWERS: usize = 3;
const TOOL_MS: u64 = 100;
/// Faults strike within this, so some come before an answer, some during the tool and some after.
const ROUND_MS: usize = 400;

#[derive(Debug)]
struct Call {
    name: String,
    request: u64,
    approval: String,
    /// Each answer that was given: whether it allows, and whether its command succeeded.
    answers: Vec<(bool, bool)>,
    is_cancelled: bool,
    is_killed: bool,
    /// Whether its agent got the server's result.
    has_result: bool,
}

impl Call {
    fn winners(&self) -> Vec<bool> {
        self.answers.iter().filter(|(_, has_won)| *has_won).map(|(allows, _)| *allows).collect()
    }
}

pub(crate) fn run(soak: &Soak) {
    let home = TestHome::new(&soak.clawmcp);
    let server = StdioMock::new(&Script::default().tool("deploy", [Step::Sleep(TOOL_MS)]));
    home.write_servers(&json!({"site": server.entry()}));
    home.run(&["rules", "ask", "site/deploy"]).success();

    let agents = [("alone", false), ("shared", true)];
    let calls = thread::scope(|scope| {
        let working = agents.map(|(name, is_shared)| {
            let random = Random(soak.seed * 2 + u64::from(is_shared));
            let mut agent = Agent { home: &home, name, is_shared, random, client: None };
            scope.spawn(move || (0..soak.scaled(ROUNDS)).flat_map(|n| agent.round(n)).collect())
        });
        working.map(|agent| -> Vec<Call> { agent.join().unwrap() })
    });
    home.run(&["service", "stop"]).success();
    // What a killed hub had sent may still be in a server's pipe.
    eventually("the servers to end", || (server.running() == 0).then_some(()));

    let mut runs = HashMap::<String, usize>::new();
    for message in server.messages("tools/call") {
        let name = message["params"]["arguments"]["call"].as_str().unwrap();
        *runs.entry(name.to_owned()).or_default() += 1;
    }
    let mut history = HashMap::new();
    for line in home.run(&["history", "--json"]).success().stdout.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let approval = record["approval"].as_str().unwrap_or_else(|| panic!("unasked: {record}"));
        assert!(history.insert(approval.to_owned(), record.clone()).is_none(), "twice: {record}");
    }
    assert_eq!(history.len(), calls.iter().flatten().count(), "each call has one record");
    for ((name, _), calls) in agents.iter().zip(&calls) {
        judge(name, calls, &runs, &history);
    }
}

fn judge(
    agent: &str,
    calls: &[Call],
    runs: &HashMap<String, usize>,
    history: &HashMap<String, Value>,
) {
    let has_run = |call: &Call| runs.contains_key(&call.name);
    for call in calls {
        let (record, winners) = (&history[&call.approval], call.winners());
        assert!(winners.len() <= 1, "two answers counted: {call:?}");
        if has_run(call) {
            assert_eq!(runs[&call.name], 1, "it ran twice: {call:?}");
            assert_eq!(winners, [true], "it ran unapproved: {call:?}");
            assert_eq!(
                [&record["decision"], &record["place"]],
                ["approved", "terminal"],
                "{call:?}"
            );
        }
        assert!(has_run(call) || !call.has_result, "a result from nowhere: {call:?}");
        assert!(record["decision"] != "approved" || winners == [true], "{record} for {call:?}");
        if !call.is_cancelled && !call.is_killed {
            assert_eq!(winners, [call.has_result], "its answer was not followed: {call:?}");
        }
    }

    // A run in which one of these never happened has shown nothing about it.
    let count = |what: &str, is: &dyn Fn(&Call) -> bool| {
        let count = calls.iter().filter(|call| is(call)).count();
        assert!(count > 0, "no call {what}");
        println!("    {count} {what}");
    };
    let was_given = |call: &Call, allows| call.answers.iter().any(|answer| answer.0 == allows);
    let outcome = |call: &Call| &history[&call.approval]["outcome"];
    let kills = calls.iter().filter(|call| call.is_killed).count() / CALLS_AT_ONCE;
    println!("  {agent}: {} calls and {kills} kills", calls.len());
    count("got both Allow and Deny", &|call| was_given(call, true) && was_given(call, false));
    count("ended by a cancel", &|call| outcome(call) == "cancelled");
    count("ended by a kill before running", &|call| {
        outcome(call) == "unfinished" && !has_run(call)
    });
    count("ran, each once and approved", &has_run);
    count("of those ended by a kill, and are in the history", &|call| {
        outcome(call) == "unfinished" && has_run(call)
    });
}

struct Agent<'a> {
    home: &'a TestHome,
    name: &'static str,
    is_shared: bool,
    random: Random,
    client: Option<Client>,
}

impl Agent<'_> {
    fn round(&mut self, round: usize) -> Vec<Call> {
        let args = ["hub", "--client", self.name, "--shared"];
        let args = &args[..3 + usize::from(self.is_shared)];
        let mut client = self.client.take().unwrap_or_else(|| self.home.client(args));
        let mut calls = self.begin_calls(&mut client, round);
        let holder = self.holder(&client);
        let is_killed = self.random.below(2) == 0;
        let kill_at = is_killed.then(|| self.moment());
        let mut cancels: Vec<_> = (0..CALLS_AT_ONCE).map(|index| (self.moment(), index)).collect();
        // A dead hub's input cannot be written to.
        cancels.retain(|(at, _)| self.random.below(4) == 0 && kill_at.is_none_or(|it| *at < it));
        cancels.sort();

        let home = self.home;
        thread::scope(|scope| {
            let mut answering = Vec::new();
            for (index, call) in calls.iter().enumerate() {
                // The answers to one call start together.
                let at = self.moment();
                for _ in 0..=self.random.below(MAX_ANSWERS) {
                    let (allows, id) = (self.random.below(3) > 0, call.approval.clone());
                    answering.push((
                        index,
                        allows,
                        scope.spawn(move || answer(home, &id, allows, at)),
                    ));
                }
            }
            let mut now = Duration::ZERO;
            for (at, index) in cancels {
                thread::sleep(at.saturating_sub(std::mem::replace(&mut now, at)));
                client
                    .notify("notifications/cancelled", json!({"requestId": calls[index].request}));
                calls[index].is_cancelled = true;
            }
            if let Some(at) = kill_at {
                thread::sleep(at.saturating_sub(now));
                assert!(holder.signal("KILL"), "it ended by itself");
            }
            for (index, allows, answer) in answering {
                calls[index].answers.push((allows, answer.join().unwrap()));
            }
        });

        let has_survived = self.is_shared || !is_killed;
        for call in &mut calls {
            call.is_killed = is_killed;
            if has_survived && !call.is_cancelled {
                let result = client.result(call.request);
                call.has_result = result["structuredContent"]["arguments"]["call"] == call.name;
                assert!(call.has_result || result["isError"] == true, "{result}");
            }
        }
        eventually("no call to wait", || self.waiting().is_empty().then_some(()));
        client.unclaimed.clear();
        self.client = has_survived.then_some(client);
        calls
    }

    /// Returns once they all wait.
    fn begin_calls(&self, client: &mut Client, round: usize) -> Vec<Call> {
        let begin = |index| {
            let name = format!("{} {round} {index}", self.name);
            (client.begin_call("site__deploy", json!({"call": name})), name)
        };
        let begun: Vec<_> = (0..CALLS_AT_ONCE).map(begin).collect();
        let mut waiting = eventually("the calls to wait", || {
            Some(self.waiting()).filter(|waiting| waiting.len() == CALLS_AT_ONCE)
        });
        let call = |(request, name): (u64, String)| Call {
            approval: waiting.remove(&json!({"call": name}).to_string()).expect("its arguments"),
            name,
            request,
            answers: Vec::new(),
            is_cancelled: false,
            is_killed: false,
            has_result: false,
        };
        begun.into_iter().map(call).collect()
    }

    /// The ids of this agent's approvals, by their arguments.
    fn waiting(&self) -> HashMap<String, String> {
        let listed = self.home.run(&["approvals", "--json"]).success().json();
        let all = listed["approvals"].as_array().unwrap().iter();
        all.filter(|approval| approval["client"] == self.name)
            .map(|it| ["arguments", "id"].map(|key| it[key].as_str().unwrap().to_owned()).into())
            .collect()
    }

    /// The process in which its calls wait.
    fn holder(&self, client: &Client) -> Process {
        if !self.is_shared {
            return Process::of(client.pid());
        }
        let status = self.home.run(&["service", "status", "--json"]).success().json();
        Process::of(status["pid"].as_u64().unwrap().try_into().unwrap())
    }

    fn moment(&mut self) -> Duration {
        Duration::from_millis(self.random.below(ROUND_MS) as u64)
    }
}

/// Whether this answer counted.
fn answer(home: &TestHome, id: &str, allows: bool, delay: Duration) -> bool {
    thread::sleep(delay);
    let outcome = home.run(&["approvals", if allows { "allow" } else { "deny" }, id]);
    let has_won = outcome.code == Some(0);
    assert!(has_won || outcome.mentions("no call waits"), "{outcome}");
    has_won
}
