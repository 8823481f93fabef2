//! Calls from 200 clients to three replicas, while those are killed and PostgreSQL crashes.
//!
//! Each request goes to any replica. Half of the clients have a session, and half have none.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use clawmcp_testkit::http::{Endpoint, Response};
use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::postgres::{Postgres, sql};
use clawmcp_testkit::{Replica, TestHome, eventually};
use serde_json::{Value, json};

use crate::Soak;
use crate::random::Random;

const CLIENTS: usize = 200;
const REPLICAS: usize = 3;
const FAULTS: usize = 60;
const TOOLS: [&str; 3] = ["local__work", "local__deploy", "remote__a"];
const RULES: &str = "{settings: {askSeconds: 10}, rules: [{action: 'ask', tool: 'local/deploy'}]}";

struct Team {
    home: TestHome,
    postgres: Postgres,
    /// Each replica's port, and whether it has been killed.
    ports: Mutex<Vec<(u16, Arc<AtomicBool>)>>,
    is_over: AtomicBool,
}

struct Call {
    name: String,
    tool: &'static str,
    /// `None` if its replica died first.
    result: Option<Value>,
}

pub(crate) fn run(soak: &Soak) {
    let script =
        Script::default().tool("work", [Step::Sleep(50)]).tool("deploy", [Step::Sleep(50)]);
    let (local, remote) = (StdioMock::new(&script), OAuthMock::start());
    let (mut home, postgres) = (TestHome::new(&soak.clawmcp), Postgres::start());
    home.store = Some(postgres.url());
    home.write_servers(&json!({"local": local.entry(), "remote": remote.entry()}));
    home.write("rules", RULES);
    home.run(&["rules", "import", "rules"]).success();
    remote.rules().lifetime = Some(2);
    let printed = home.run(&["login", "remote", "--no-wait"]).success().stdout;
    let redirect = remote.approve(printed.lines().find(|it| it.starts_with("http")).unwrap());
    home.run(&["login", "remote", "--code", &redirect]).success();
    let add = |number| home.run(&["clients", "add", &format!("c{number}")]).success().stdout;
    let tokens: Vec<_> = (0..CLIENTS).map(add).collect();
    let replicas: Vec<_> = (0..REPLICAS).map(|_| Replica::start(&home, &[])).collect();
    let ports = Mutex::new(replicas.iter().map(|it| (it.port, Arc::default())).collect());
    let team = &Team { home, postgres, ports, is_over: false.into() };

    let (calls, answers, replicas) = thread::scope(|scope| {
        let client = |(number, token): (usize, &String)| {
            let (random, token) = (Random(soak.seed * 1000 + number as u64), token.clone());
            scope.spawn(move || team.be_client(number, token.trim(), random))
        };
        let clients: Vec<_> = tokens.iter().enumerate().map(client).collect();
        let answering = scope.spawn(|| team.answer_approvals(Random(soak.seed + 1)));
        let replicas = scope.spawn(|| team.strike(soak, replicas)).join();
        team.is_over.store(true, Ordering::SeqCst);
        let calls: Vec<_> = clients.into_iter().flat_map(|it| it.join().unwrap()).collect();
        (calls, answering.join().unwrap(), replicas.unwrap())
    });
    for replica in replicas {
        replica.signal("TERM");
        assert!(replica.process.succeeds(), "a replica did not drain");
    }
    eventually("the servers to end", || (local.running() == 0).then_some(()));

    let mut runs = HashMap::<String, usize>::new();
    for message in [local.messages("tools/call"), remote.messages("tools/call")].concat() {
        *runs.entry(message["params"]["arguments"]["call"].to_string()).or_default() += 1;
    }
    judge(team, &calls, &answers, &runs);

    let renewals = remote.token_requests("refresh_token");
    let spent: HashSet<_> = renewals.iter().map(|form| &form["refresh_token"]).collect();
    assert!(renewals.len() > 1 && spent.len() == renewals.len(), "a refresh token was spent twice");
    remote.expire_access_tokens();
    team.home.run(&["call", "remote", "a"]).success();
    println!("  the sign-in was renewed {} times, and still works", renewals.len());
}

/// `answers` has each asked call's approval, and whether it was to be allowed.
fn judge(
    team: &Team,
    calls: &[Call],
    answers: &HashMap<String, (String, bool)>,
    runs: &HashMap<String, usize>,
) {
    let mut history = HashMap::new();
    for line in team.home.run(&["history", "--json", "--tool", "deploy"]).success().stdout.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let Some(approval) = record["approval"].as_str().map(str::to_owned) else { continue };
        assert!(history.insert(approval, record).is_none(), "twice in the history: {line}");
    }
    let runs_of = |call: &Call| runs.get(&json!(call.name).to_string()).copied().unwrap_or(0);
    let is_served =
        |call: &Call| call.result.as_ref().is_some_and(|it| it["structuredContent"].is_object());
    for call @ Call { name, tool, result } in calls {
        // A remote server is sent a call again that it has refused for its token.
        assert!(runs_of(call) <= 1 || *tool == TOOLS[2], "{name} ran twice");
        assert!(!is_served(call) || runs_of(call) > 0, "{name} has a result from nowhere");
        assert!(
            *tool != TOOLS[0] || result.is_none() || is_served(call),
            "{name} failed: {result:?}"
        );
        if *tool == TOOLS[1] && runs_of(call) > 0 {
            let (approval, _) = answers
                .get(name)
                .filter(|it| it.1)
                .unwrap_or_else(|| panic!("{name} ran unapproved"));
            assert_eq!(history[approval]["decision"], "approved", "{name}");
        }
    }

    // A run in which one of these never happened has shown nothing about it.
    println!("  {} calls from {CLIENTS} clients", calls.len());
    let count = |what: &str, is: &dyn Fn(&Call) -> bool| {
        let count = calls.iter().filter(|call| is(call)).count();
        assert!(count > 0, "no call {what}");
        println!("    {count} {what}");
    };
    let says =
        |call: &Call, text| call.result.as_ref().is_some_and(|it| it.to_string().contains(text));
    count("ended with their replica", &|call| call.result.is_none());
    count("ran under `ask`, each approved and with one record", &|it| {
        it.tool == TOOLS[1] && runs_of(it) > 0
    });
    count("were denied by their approver", &|call| says(call, "denied it"));
    count("under `ask` were refused in an outage", &|call| {
        says(call, "needs approval and a record")
    });
    count("were served with the sign-in", &|call| call.tool == TOOLS[2] && is_served(call));
}

impl Team {
    fn strike(&self, soak: &Soak, mut replicas: Vec<Replica>) -> Vec<Replica> {
        let (mut random, mut kills, mut spared) = (Random(soak.seed), 0, 0);
        for fault in 0..soak.scaled(FAULTS) {
            thread::sleep(Duration::from_millis(500 + random.below(2000) as u64));
            if fault % 3 == 2 {
                self.postgres.crash();
                thread::sleep(Duration::from_millis(random.below(2000) as u64));
                self.postgres.resume();
                continue;
            }
            // Between a provider's answer and its storing, a token is in one process's memory alone.
            let place = random.below(REPLICAS);
            replicas[place].signal("STOP");
            if sql(&self.postgres.url(), "select count(*) from clawmcp.leases") != "0" {
                replicas[place].signal("CONT");
                spared += 1;
                continue;
            }
            self.ports.lock().unwrap()[place].1.store(true, Ordering::SeqCst);
            replicas[place].signal("KILL");
            replicas[place] = Replica::start(&self.home, &[]);
            self.ports.lock().unwrap()[place] = (replicas[place].port, Arc::default());
            kills += 1;
        }
        let crashes = soak.scaled(FAULTS) / 3;
        println!(
            "  {crashes} crashes of PostgreSQL and {kills} kills; {spared} were left out during a renewal"
        );
        for replica in &replicas {
            eventually("the store", || (replica.readiness().1["store"] == "ok").then_some(()));
        }
        replicas
    }

    fn be_client(&self, number: usize, token: &str, mut random: Random) -> Vec<Call> {
        let mut endpoint = Endpoint::new("http://localhost:1/hub")
            .with("authorization", &format!("Bearer {token}"));
        let mut meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let request = |id, method, params| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        if number.is_multiple_of(2) {
            let hello = request(
                0,
                "initialize",
                json!({"protocolVersion": "2025-11-25", "capabilities": {}}),
            );
            let id = eventually("a session", || {
                self.post(&endpoint, &hello, &mut random).0.headers.remove("mcp-session-id")
            });
            (endpoint, meta) = (endpoint.with("mcp-session-id", &id), json!({}));
        }
        let mut calls = Vec::new();
        while !self.is_over.load(Ordering::SeqCst) {
            thread::sleep(Duration::from_millis(random.below(1000) as u64));
            let tool = match random.below(40) {
                0 => TOOLS[1],
                1..8 => TOOLS[2],
                _ => TOOLS[0],
            };
            let name = format!("{number} {}", calls.len());
            let params = json!({"name": tool, "arguments": {"call": name}, "_meta": meta});
            let (response, is_killed) =
                self.post(&endpoint, &request(calls.len() + 1, "tools/call", params), &mut random);
            assert!(matches!(response.status, 0 | 200), "{name} was answered {}", response.status);
            // A body that its replica's death has cut off is no JSON.
            let answer =
                response.messages().last().and_then(|it| serde_json::from_str::<Value>(&it).ok());
            assert!(
                answer.is_some() || is_killed.load(Ordering::SeqCst),
                "{name} failed on a living replica"
            );
            calls.push(Call {
                name,
                tool,
                result: answer.map(|it| it.get("result").unwrap_or(&it).clone()),
            });
        }
        calls
    }

    /// As a load balancer does, it tries another replica only if nothing has been sent.
    fn post(
        &self,
        endpoint: &Endpoint,
        message: &Value,
        random: &mut Random,
    ) -> (Response, Arc<AtomicBool>) {
        eventually("a replica", || {
            let (port, is_killed) = self.ports.lock().unwrap()[random.below(REPLICAS)].clone();
            endpoint.route_to(port);
            Some((endpoint.try_post(message)?, is_killed))
        })
    }

    fn answer_approvals(&self, mut random: Random) -> HashMap<String, (String, bool)> {
        let mut answers = HashMap::new();
        while !self.is_over.load(Ordering::SeqCst) {
            thread::sleep(Duration::from_millis(200));
            let listed = self.home.run(&["approvals", "--json"]).json();
            for approval in listed["approvals"].as_array().into_iter().flatten() {
                let arguments: Value =
                    serde_json::from_str(approval["arguments"].as_str().unwrap()).unwrap();
                let [name, id] =
                    [&arguments["call"], &approval["id"]].map(|it| it.as_str().unwrap().to_owned());
                let (_, allows) = answers.entry(name).or_insert((id.clone(), random.below(3) > 0));
                self.home.run(&["approvals", if *allows { "allow" } else { "deny" }, &id]);
            }
        }
        answers
    }
}
