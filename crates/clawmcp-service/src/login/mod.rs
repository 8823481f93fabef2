//! Has the system's service manager run the service from the user's login on.
//!
//! Each manager's module only describes an [`Item`], so all of them are tested on every system.

mod launchd;
mod systemd;
mod task;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use clawmcp_config::{Environment, Paths, files};
use tokio::time::{Instant, sleep};

use crate::protocol::Intent;
use crate::{Error, Lifetime, Service, platform};

/// For the manager to start the service, which may wait for the servers of the last one to end.
const START_WAIT: Duration = Duration::from_secs(20);
const START_POLL: Duration = Duration::from_millis(20);
const STAY: Intent = Intent::Greet { stay: true };

/// What a login item is to run.
struct Job<'a> {
    /// The same for each name of one state directory.
    id: String,
    program: &'a str,
    /// The state directory is among them, because a Windows task cannot set a variable.
    arguments: [&'a str; 4],
}

/// A login item, as one manager wants it.
struct Item {
    file: PathBuf,
    /// An error if the manager cannot run this job.
    contents: Result<Vec<u8>, Error>,
    /// Fails where the user has no such manager.
    probe: Option<Step>,
    /// Registers the file, and starts the job unless the manager runs it already.
    add: Vec<Step>,
    remove: Vec<Step>,
}

/// One command for the manager.
struct Step {
    program: &'static str,
    arguments: Vec<String>,
    may_fail: bool,
}

/// What [`Service::install`] has done.
pub struct Installed {
    /// The login item.
    pub file: PathBuf,
    /// A service was running, and has been left to run.
    pub was_running: bool,
}

impl Service {
    /// Makes `program` this service from each login on, and from now unless one is running. A
    /// failure leaves the login item as it was.
    pub async fn install(&self, program: &str, user: &Environment) -> Result<Installed, Error> {
        let Item { file, contents, probe, add, remove } = self.item(program, user)?;
        let contents = contents?;
        if let Some(probe) = probe {
            probe.run().await.map_err(|cause| {
                refusal(format!("this user has no service manager to install it in: {cause}"))
            })?;
        }
        let earlier = files::if_present(fs::read(&file)).map_err(Error::at(&file))?;
        let was_running = self.ask(&Intent::Greet { stay: false }).await.is_ok();
        files::write_private(&file, contents).map_err(Error::at(&file))?;
        if let Err(error) = self.launch(&add).await {
            // The first failure is the one to report.
            if let Some(earlier) = earlier {
                let _ = files::write_private(&file, earlier);
            } else {
                let _ = run_all(&remove).await;
                let _ = fs::remove_file(&file);
            }
            return Err(error);
        }
        Ok(Installed { file, was_running })
    }

    /// Removes the login item and stops the service. Returns the item's file, if there was one.
    pub async fn uninstall(&self, user: &Environment) -> Result<Option<PathBuf>, Error> {
        let Item { file, remove, .. } = self.item("", user)?;
        if !file.try_exists().map_err(Error::at(&file))? {
            return Ok(None);
        }
        run_all(&remove).await.map_err(|cause| Error::Refused {
            message: format!("the service is still installed: {cause}"),
            hint: Some(format!("try again from a full login, or delete {}", file.display())),
        })?;
        fs::remove_file(&file).map_err(Error::at(&file))?;
        self.stop().await?;
        Ok(Some(file))
    }

    /// [`Self::run`] for a login item, which names its state directory. If an agent has started
    /// the service first, that one stays. This is no failure, or the manager would try again.
    pub async fn run_at_login(
        &self,
        state_dir: &Path,
        interrupted: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        // The config file is not the service's: each client names its own.
        let [home, _, config_file] = self.paths.to_parts();
        let service = Self::of(&Paths::from_parts([home, state_dir.to_owned(), config_file]));
        if let Err(Error::Outdated) = service.ask(&STAY).await {
            service.stop().await?;
        }
        match service.run(Lifetime::Lasting, interrupted).await {
            Err(Error::Running) => service.ask(&STAY).await.map(drop),
            ended => ended,
        }
    }

    /// A manager reports success as soon as it has tried, so the proof is the service's answer.
    async fn launch(&self, steps: &[Step]) -> Result<(), Error> {
        let not_installed = |cause| refusal(format!("the service was not installed: {cause}"));
        run_all(steps).await.map_err(not_installed)?;
        let deadline = Instant::now() + START_WAIT;
        while self.ask(&STAY).await.is_err() {
            if Instant::now() >= deadline {
                return Err(Error::NotStarted("its login item did not bring it up".to_owned()));
            }
            sleep(START_POLL).await;
        }
        Ok(())
    }

    fn item(&self, program: &str, user: &Environment) -> Result<Item, Error> {
        let state_dir = self.paths.state_dir();
        let is_plain = |text: &&str| !text.contains(char::is_control);
        let (Some(directory), true) = (state_dir.to_str().filter(is_plain), is_plain(&program))
        else {
            return Err(unfit("a control character, or bytes that are not UTF-8"));
        };
        let job = Job {
            id: format!("{:016x}", platform::digest(&self.address.running)),
            program,
            arguments: ["service", "run", "--at-login", directory],
        };
        if cfg!(windows) {
            task::item(&job, user)
        } else if cfg!(target_os = "macos") {
            launchd::item(&job, user, platform::user_id())
        } else {
            systemd::item(&job, user)
        }
    }
}

impl Step {
    fn new(program: &'static str, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&word| word.to_owned()).collect();
        Self { program, arguments, may_fail: false }
    }

    fn optional(self) -> Self {
        Self { may_fail: true, ..self }
    }

    async fn run(&self) -> Result<(), String> {
        let mut command = tokio::process::Command::new(self.program);
        // Its standard output may list the user's variables, and so is never shown.
        let cause = match command.args(&self.arguments).stdin(Stdio::null()).output().await {
            Ok(output) if output.status.success() || self.may_fail => return Ok(()),
            Ok(output) => (String::from_utf8_lossy(&output.stderr).trim().lines().next())
                .map_or_else(|| output.status.to_string(), str::to_owned),
            Err(error) => error.to_string(),
        };
        Err(format!("`{} {}` failed: {cause}", self.program, self.arguments.join(" ")))
    }
}

async fn run_all(steps: &[Step]) -> Result<(), String> {
    for step in steps {
        step.run().await?;
    }
    Ok(())
}

fn refusal(message: String) -> Error {
    let hint = "`--shared` starts the service when it is needed, and `clawmcp service start` now";
    Error::Refused { message, hint: Some(hint.to_owned()) }
}

fn unfit(what: &str) -> Error {
    Error::Refused {
        message: format!("a login item cannot name a path with {what}"),
        hint: Some("move clawmcp or its state directory to a plainer path".to_owned()),
    }
}

fn variable<'e>(user: &'e Environment, name: &str) -> Result<&'e str, Error> {
    user.var(name).filter(|value| !value.is_empty()).ok_or_else(|| Error::Refused {
        message: format!("a login item needs {name}, which is not set"),
        hint: Some("run this from a terminal of your own login".to_owned()),
    })
}

/// As the text of an element.
fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
impl<'a> Job<'a> {
    fn sample(program: &'a str, state_dir: &'a str) -> Self {
        Self { id: "1f".into(), program, arguments: ["service", "run", "--at-login", state_dir] }
    }
}
