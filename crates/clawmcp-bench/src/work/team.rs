//! One replica on PostgreSQL: its calls a second, its statements and its idle clients.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::home::Home;
use crate::http::{Address, HttpClient};
use crate::programs::Programs;
use crate::row::Target::{Ahead, Under, Within};
use crate::row::{MIB, Ours, Row};
use crate::sample::Sample;
use crate::usage;

const CLIENTS_AT_ONCE: u32 = 16;
const ROUND: Duration = Duration::from_secs(2);
const IDLE_CLIENTS: usize = 5000;
const STATEMENTS: &str =
    "select sum(calls) from pg_stat_statements where query not like '%pg_stat%'";

/// Dropping it kills it.
struct Started(Child);

/// The fields end in their order.
struct Replica {
    hub: Started,
    address: Address,
    url: String,
    _postgres: Postgres,
}

struct Postgres(Child);

pub(super) fn throughput(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&programs.echo_servers(1, 1, 0))?;
    let replica = Replica::start(programs, &home)?;
    let (_proxy, proxy) = serve("/mcp", |port| {
        let flags = format!("--log-level ERROR --port {port} {} 1 0", programs.echo.display());
        home.command(&programs.mcp_proxy, &flags)
    })?;
    let (_mcporter, mcporter) = serve("/mcp", |port| {
        let mut command = home.command(&programs.mcporter, &format!("serve --http {port}"));
        command.env("MCPORTER_KEEPALIVE", "*");
        command
    })?;
    let samples = Sample::in_turn(7, || {
        let before = replica.count(STATEMENTS)?;
        let (seconds, calls) = load(&replica.address, "s0__echo0")?;
        let statements = replica.count(STATEMENTS)? - before;
        Ok([seconds, calls, statements, load(&proxy, "echo0")?.0, load(&mcporter, "s0__echo0")?.0])
    });
    home.time(&programs.mcporter, "daemon stop", "")?;
    let [seconds, calls, statements, proxy, mcporter] = samples?;
    let recorded = replica.count("select count(*) from clawmcp.history")?;
    ensure!(recorded > calls.median() * 4.0, "only {recorded} calls are in the history");
    let ours = Ours::time("One replica's time for each call, with 16 clients at once", seconds);
    Ok(vec![
        ours.beside("`mcp-proxy`", &proxy, Ahead(10.0)),
        ours.beside("`mcporter serve --http`", &mcporter, Ahead(10.0)),
        Ours::count("Its database statements in 2 s of that", statements).beside(
            "Its calls",
            &calls,
            Within(0.1),
        ),
    ])
}

pub(super) fn idle_clients(programs: &Programs) -> Result<Vec<Row>> {
    let [full, empty] = Sample::without_warming(3, || {
        let home = Home::with_servers(&programs.echo_servers(1, 20, 0))?;
        let replica = Replica::start(programs, &home)?;
        let empty = usage::resident(replica.hub.0.id())?;
        let idle = |_| {
            let mut client = HttpClient::start(&replica.address)?;
            client.request(r#""tools/list""#, "s0__echo19")?;
            client.listen()
        };
        let _streams = (0..IDLE_CLIENTS).map(idle).collect::<Result<Vec<_>>>()?;
        Ok([usage::resident(replica.hub.0.id())?, empty])
    })?;
    let full = Ours::memory("One replica with 5,000 idle clients, each with its stream open", full);
    Ok(vec![full.beside("With none", &empty, Under(100.0 * MIB))])
}

/// The seconds for each call, and how many calls there were.
fn load(address: &Address, tool: &str) -> Result<(f64, f64)> {
    let call =
        &format!(r#""tools/call","params":{{"name":"{tool}","arguments":{{"text":"hello"}}}}"#);
    let clients = (0..CLIENTS_AT_ONCE).map(|_| HttpClient::start(address));
    let (clients, began) = (clients.collect::<Result<Vec<_>>>()?, Instant::now());
    let work = |mut client: HttpClient| {
        let mut calls = 0.0;
        while began.elapsed() < ROUND {
            client.request(call, r#""text":"hello""#)?;
            calls += 1.0;
        }
        Ok(calls)
    };
    let calls: Result<f64> = thread::scope(|scope| {
        let working: Vec<_> = clients.into_iter().map(|it| scope.spawn(move || work(it))).collect();
        working.into_iter().map(|thread| thread.join().ok().context("a client panicked")?).sum()
    });
    calls.map(|calls| (began.elapsed().as_secs_f64() / calls, calls))
}

fn serve(path: &'static str, command: impl FnOnce(u16) -> Command) -> Result<(Started, Address)> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut child = Started(command(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        ensure!(child.0.try_wait()?.is_none(), "a server has ended at its start");
        thread::sleep(Duration::from_millis(20));
    }
    Ok((child, Address { port, path, token: String::new() }))
}

impl Replica {
    /// With a client, ten rules and the history.
    fn start(programs: &Programs, home: &Home) -> Result<Self> {
        let mut command = Command::new(&programs.scratch_postgres);
        command.args(["shared_preload_libraries = 'pg_stat_statements'", "fsync = on"]);
        let mut postgres = Postgres(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let printed = BufReader::new(postgres.0.stdout.as_mut().context("no pipe")?).lines().next();
        let url = printed.context("PostgreSQL did not start")??;
        let clawmcp = |arguments: &str| {
            let mut command = home.command(&programs.clawmcp, arguments);
            command.env("CLAWMCP_STORE", &url).env("CLAWMCP_STORE_KEY", "k".repeat(32));
            command
        };
        for number in 0..10 {
            crate::home::run(&mut clawmcp(&format!("rules deny s0/other{number}*")), "Added")?;
        }
        let token = String::from_utf8(clawmcp("clients add bench").output()?.stdout)?.trim().into();
        let (hub, address) = serve("/hub", |port| clawmcp(&format!("hub --http {port}")))?;
        let replica = Self { hub, address: Address { token, ..address }, url, _postgres: postgres };
        replica.count("create extension pg_stat_statements; select 0")?;
        Ok(replica)
    }

    fn count(&self, sql: &str) -> Result<f64> {
        let output = Command::new("psql").args(["-XqAt", "-d", &self.url, "-c", sql]).output()?;
        let problem = String::from_utf8_lossy(&output.stderr).into_owned();
        String::from_utf8(output.stdout)?.trim().parse().context(problem)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Drop for Postgres {
    /// This closes its input, at which it stops.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
