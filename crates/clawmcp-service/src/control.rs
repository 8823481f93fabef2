//! Finds, starts and stops the service from another process.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use clawmcp_config::{Paths, files};
use tokio::io::BufReader;
use tokio::time::{Instant, sleep, timeout};

use crate::address::{Address, lock_file};
use crate::protocol::{self, Hello, Intent, Link, Reply};
use crate::{Error, Status, VERSION, platform};

/// For the service's first line.
pub(crate) const ANSWER_WAIT: Duration = Duration::from_secs(10);
/// For a service to end, with servers that have to be killed.
pub(crate) const STOP_WAIT: Duration = Duration::from_secs(8);
/// For a start, which may include a stop.
const START_WAIT: Duration = Duration::from_secs(30);
const START_POLL: Duration = Duration::from_millis(2);
/// A service may end, or be killed, between its start and our connection.
const MAX_STARTS: usize = 3;

/// The service of one state directory.
#[derive(Clone)]
pub struct Service {
    pub(crate) paths: Paths,
    pub(crate) address: Address,
    /// Where this program was when it started. After an upgrade, the new version is there.
    program: PathBuf,
}

/// How long a service runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// Until it is stopped.
    Lasting,
    /// Until it has no client and no server.
    Transient,
}

impl Service {
    /// Touches nothing.
    pub fn of(paths: &Paths) -> Self {
        let program = std::env::current_exe().unwrap_or_else(|_| "clawmcp".into());
        Self { paths: paths.clone(), address: Address::of(paths), program }
    }

    /// What it holds now.
    pub async fn status(&self) -> Result<Status, Error> {
        match self.ask(&Intent::Status).await {
            Ok((Reply::Status(status), _)) => Ok(status),
            Ok(_) => Err(Error::Silent),
            Err(Error::NotRunning) => Ok(Status::default()),
            Err(error) => Err(error),
        }
    }

    /// Gives the instance of this id a new process.
    pub async fn restart_instance(&self, instance: u64) -> Result<(), Error> {
        self.ask(&Intent::Restart { instance }).await.map(drop)
    }

    /// Waits until it and its servers are gone. False if it was not running.
    pub async fn stop(&self) -> Result<bool, Error> {
        let Some((stream, pid)) = self.connect().await? else { return Ok(false) };
        // A service that cannot be told is killed below.
        let mut link = BufReader::new(stream);
        let _ = protocol::send(&mut link, &hello(&Intent::Stop)).await;
        let has_ended = async || Ok(lock_file(&self.address.running, STOP_WAIT).await?.is_some());
        // It hangs up as it exits. An agent may start the next one at once, and hold the lock.
        let mut nowhere = tokio::io::sink();
        if timeout(STOP_WAIT, tokio::io::copy(&mut link, &mut nowhere)).await.is_ok() {
            return Ok(true);
        }
        pid.inspect(|pid| platform::kill(*pid));
        has_ended().await.and_then(|has_ended: bool| has_ended.then_some(true).ok_or(Error::Silent))
    }

    /// Starts it in the background, in place of an older version. False if it was running.
    pub async fn start(&self, lifetime: Lifetime) -> Result<bool, Error> {
        let greeting = Intent::Greet { stay: lifetime == Lifetime::Lasting };
        let Address { starting, log, .. } = &self.address;
        let _turn = lock_file(starting, START_WAIT).await?.ok_or(Error::Silent)?;
        match self.ask(&greeting).await {
            Err(Error::NotRunning) => {}
            Err(Error::Outdated) => drop(self.stop().await?),
            running => return running.map(|_| false),
        }
        let _ = std::fs::remove_file(log);
        let mut command = self.command(&["run", "--background"], lifetime);
        command.stderr(files::open_private(log).map_err(Error::at(log))?);
        let mut child = command.spawn().map_err(|error| self.not_spawned(&error))?;
        let deadline = Instant::now() + START_WAIT;
        while Instant::now() < deadline {
            let ending = child.try_wait().ok().flatten();
            match (self.ask(&greeting).await, ending) {
                (Err(Error::NotRunning), None) => sleep(START_POLL).await,
                (Err(Error::NotRunning), Some(status)) => {
                    let said = files::read_text(log, 64 * 1024).unwrap_or_default();
                    return Err(not_started(&said, status));
                }
                (answer, _) => return answer.map(|_| true),
            }
        }
        Err(Error::Silent)
    }

    /// A connection on which `intent` is granted, for which the service is started if need be.
    pub(crate) async fn open(&self, intent: &Intent) -> Result<Link, Error> {
        let mut failure = Error::NotRunning;
        for _ in 0..MAX_STARTS {
            match self.ask(intent).await {
                Err(Error::NotRunning | Error::Outdated) => {}
                answer => return answer.map(|(_, link)| link),
            }
            failure = self.summon().await.err().unwrap_or(failure);
        }
        match self.ask(intent).await {
            Err(Error::NotRunning) => Err(failure),
            answer => answer.map(|(_, link)| link),
        }
    }

    /// Starts it through a process that ends at once. It is then no descendant of an agent, which
    /// may kill all of those.
    pub async fn summon(&self) -> Result<(), Error> {
        let mut command =
            tokio::process::Command::from(self.command(&["start"], Lifetime::Transient));
        let child = command.stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| self.not_spawned(&error))?;
        let status = child.wait().await.map_err(|error| self.not_spawned(&error))?;
        if status.success() {
            return Ok(());
        }
        let said = child.wait_with_output().await.map(|it| it.stderr).unwrap_or_default();
        Err(not_started(&String::from_utf8_lossy(&said), status))
    }

    pub(crate) async fn ask(&self, intent: &Intent) -> Result<(Reply, Link), Error> {
        let asking = async {
            let mut link = BufReader::new(self.connect().await?.ok_or(Error::NotRunning)?.0);
            let sent = protocol::send(&mut link, &hello(intent)).await;
            // If it hangs up, it is on its way out.
            match sent.and(protocol::receive(&mut link).await).map_err(|_| Error::NotRunning)? {
                Reply::Outdated => Err(Error::Outdated),
                Reply::Refused { message, hint } => Err(Error::Refused { message, hint }),
                reply => Ok((reply, link)),
            }
        };
        timeout(ANSWER_WAIT, asking).await.unwrap_or(Err(Error::Silent))
    }

    pub(crate) async fn connect(&self) -> Result<Option<platform::Connected>, Error> {
        let socket = &self.address.socket;
        platform::connect(socket).await.map_err(Error::at(socket))
    }

    fn command(&self, words: &[&str], lifetime: Lifetime) -> Command {
        let mut command = platform::detached(&self.program);
        command.arg("service").args(words).stdin(Stdio::null()).stdout(Stdio::null());
        command.args((lifetime == Lifetime::Transient).then_some("--transient"));
        command.env("OPENCLAW_STATE_DIR", self.paths.state_dir());
        // It keeps no project's directory in use.
        command.current_dir(self.paths.state_dir().ancestors().last().unwrap_or("/".as_ref()));
        command
    }

    fn not_spawned(&self, error: &io::Error) -> Error {
        Error::NotStarted(format!("{}: {error}", self.program.display()))
    }
}

fn hello(intent: &Intent) -> Hello<&Intent> {
    Hello { version: VERSION.to_owned(), intent }
}

/// `said` is what this program prints when it fails.
fn not_started(said: &str, status: std::process::ExitStatus) -> Error {
    let (prefix, line) = (Error::NotStarted(String::new()).to_string(), said.lines().next());
    let reason = line.map(|line| line.trim_start_matches("error: ").trim_start_matches(&prefix));
    Error::NotStarted(reason.map_or_else(|| format!("it ended with {status}"), str::to_owned))
}
