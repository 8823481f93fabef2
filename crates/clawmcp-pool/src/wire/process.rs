//! Starts a server's process tree and makes sure that all of it ends.

use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use clawmcp_config::{Environment, HOME_REFERENCE, StdioLaunch};
use clawmcp_confine::Sandbox;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use secrecy::ExposeSecret;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use super::confined::unfit;
use super::container::Container;
use crate::{Error, ErrorKind, PoolOptions, platform};

/// Paths of trusted certificates. Without them `npx` and `uvx` fail on a network that inspects TLS.
pub(super) const TRUST_VARIABLES: [&str; 5] = [
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
/// How long a server has to leave after its input ends.
const GRACE_AFTER_INPUT: Duration = Duration::from_millis(500);
/// How long it has after that, once it is asked to end.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_millis(1500);
/// How long killed processes are awaited. Where nobody reaps orphans, they never seem to go.
const GRACE_AFTER_KILL: Duration = Duration::from_millis(500);

/// The executable that a launch would run, looked up by its own `cwd` and `PATH`.
pub fn find_program(launch: &StdioLaunch, environment: &Environment) -> Result<PathBuf, Error> {
    let path = variable(launch, environment, "PATH");
    let located = |path| join_paths(split_paths(path).map(|it| environment.locate(it))).ok();
    let cwd = std::path::absolute(directory(launch, environment)).unwrap_or_default();
    // `which` would expand a leading `~`, which OpenClaw does not.
    let found = which::which_in(&launch.command, path.and_then(located), cwd)
        .ok()
        .filter(|_| !launch.command.starts_with('~'));
    found.ok_or_else(|| {
        let advice = match &launch.command {
            command if command.starts_with('~') => {
                &format!("`~` is not expanded here, so write {HOME_REFERENCE}")
            }
            command if command.contains(' ') => {
                "if that is a whole command line, move its arguments to `args`"
            }
            _ => "install it or give its full path",
        };
        Error::new(
            ErrorKind::Unreachable,
            format!("`{}` was not found or is not executable; {advice}", launch.command),
        )
    })
}

/// The value that a program gets for a variable that it would inherit.
pub(super) fn variable<'v>(
    launch: &'v StdioLaunch,
    environment: &'v Environment,
    name: &str,
) -> Option<&'v str> {
    let own = launch.env.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
    own.map(|(_, value)| value.expose_secret()).or(environment.var(name))
}

pub(super) fn directory(launch: &StdioLaunch, environment: &Environment) -> PathBuf {
    environment.locate(launch.cwd.as_deref().unwrap_or(".".as_ref()))
}

/// What a program gets of its client's variables.
pub(crate) fn inherited_variables(environment: &Environment) -> impl Iterator<Item = (&str, &str)> {
    let names = platform::INHERITED_VARIABLES.iter().chain(&TRUST_VARIABLES);
    names.filter_map(|name| Some((*name, environment.var(name)?)))
}

/// The program with its variables and directory, but no arguments.
fn bare_command(
    program: &Path,
    launch: &StdioLaunch,
    options: &PoolOptions,
    sandbox: Option<&Sandbox>,
) -> Command {
    let inherited = inherited_variables(&options.environment);
    let own = launch.env.iter().map(|(name, value)| (name.as_str(), value.expose_secret()));
    let extra = options.extra_env.iter().map(|(name, value)| (*name, value.as_str()));
    let mut command =
        sandbox.map_or_else(|| Command::new(program), |it| it.command(program).into());
    command.env_clear().envs(inherited).envs(sandbox.into_iter().flat_map(Sandbox::variables));
    command.envs(own.chain(extra));
    match sandbox {
        Some(sandbox) => command.env("PATH", sandbox.search_path()),
        None => command.current_dir(directory(launch, &options.environment)),
    };
    command
}

/// A child and its descendants. Dropping it kills them, and so does the death of this process.
pub(super) struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    /// `None` once the tree is gone, since the id may then be given to another process.
    pub(super) leader: Option<u32>,
    container: Option<Box<Container>>,
    sandbox: Option<Box<Sandbox>>,
    _watch: Option<platform::Watch>,
}

impl ProcessTree {
    pub(super) fn spawn(
        launch: &StdioLaunch,
        options: &PoolOptions,
        sandbox: Option<Sandbox>,
    ) -> Result<(Self, ChildStdin, ChildStdout, ChildStderr), Error> {
        let environment = &options.environment;
        let cwd = directory(launch, environment);
        if !cwd.is_dir() {
            let whose = if launch.cwd.is_some() { "`cwd`" } else { "client's directory" };
            let message = format!("its {whose}, {}, is not a directory", cwd.display());
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let program = find_program(launch, environment)?;
        let mut args = launch.args.iter().map(|arg| arg.expose_secret().to_owned()).collect();
        let bare = || bare_command(&program, launch, options, sandbox.as_ref());
        let container = Container::label(&launch.command, &mut args, bare).map(Box::new);
        let mut command = bare();
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = CommandWrap::from(command);
        platform::contain(&mut command);

        let spawned = match &sandbox {
            Some(sandbox) => {
                let runtime = tokio::runtime::Handle::current();
                let spawn = || {
                    let _within = runtime.enter();
                    command.spawn()
                };
                sandbox.spawn(spawn).map_err(unfit)?
            }
            None => command.spawn(),
        };
        let mut child = spawned.map_err(|error| {
            let advice = match &sandbox {
                Some(_) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                    "; it is confined, so give --allow-read the directory of its interpreter"
                }
                _ => "",
            };
            Error::new(
                ErrorKind::Unreachable,
                format!("could not start `{}`: {error}{advice}", launch.command),
            )
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin().take(), child.stdout().take(), child.stderr().take())
        else {
            unreachable!("all three streams are piped");
        };
        let (leader, sandbox) = (child.id(), sandbox.map(Box::new));
        Ok((
            Self { child, leader, container, sandbox, _watch: leader.map(platform::Watch::new) },
            stdin,
            stdout,
            stderr,
        ))
    }

    /// Waits for the child itself, not for its descendants.
    pub(super) async fn exited(&mut self) -> Option<ExitStatus> {
        self.child.inner_mut().wait().await.ok()
    }

    /// Ends the tree, politely first. Its input must be closed already.
    pub(super) async fn stop(mut self) {
        let _ = timeout(GRACE_AFTER_INPUT, self.exited()).await;
        platform::ask_to_end(&*self.child);
        let leader = self.leader;
        let _ = timeout(GRACE_AFTER_SIGNAL, self.all_gone(leader)).await;
        self.kill();
        let _ = timeout(GRACE_AFTER_KILL, self.all_gone(leader)).await;
        if let Some(container) = self.container.take() {
            Box::pin(container.remove()).await;
        }
        if let Some(sandbox) = self.sandbox.take() {
            // Its temporary directory may be large.
            let _ = tokio::task::spawn_blocking(|| drop(sandbox)).await;
        }
    }

    async fn all_gone(&mut self, leader: Option<u32>) {
        self.exited().await;
        while leader.is_some_and(platform::any_alive) {
            sleep(Duration::from_millis(10)).await;
        }
    }

    fn kill(&mut self) {
        if self.leader.take().is_some() {
            // Fails only when nothing is left to kill.
            let _ = self.child.start_kill();
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
