//! What comes before the start of a confined program.

use std::env::{join_paths, split_paths};
use std::fs::TryLockError;
use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::{Launch, Paths, Server, StdioLaunch};
use clawmcp_confine::{Download, Places, Policy, Request, Sandbox};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::output::Output;
use super::process::{ProcessTree, TRUST_VARIABLES, directory, find_program, variable};
use super::stdio::{LAST_WORDS, drain};
use crate::{Error, ErrorKind, PoolOptions};

const LOCK_RETRY: Duration = Duration::from_millis(50);

/// What the server may reach when it is started with these options. `None` unless it is confined.
pub fn confinement(server: &Server, options: &PoolOptions) -> Option<Result<Policy, Error>> {
    let Launch::Stdio(launch) = server.launch()? else { return None };
    let confine = launch.confine.as_ref()?;
    let environment = &options.environment;
    let policy = || {
        let places = match &options.places {
            Some(places) => places.clone(),
            None => {
                Places::new(&Paths::resolve(environment, None).map_err(unfit)?, environment, [])
            }
        };
        let directory = std::path::absolute(directory(launch, environment)).map_err(unfit)?;
        let located = |name| Some(directory.join(variable(launch, environment, name)?));
        let search_path = variable(launch, environment, "PATH").into_iter().flat_map(split_paths);
        // It may start elsewhere than it would unconfined.
        let search_path = join_paths(search_path.map(|it| directory.join(it))).unwrap_or_default();
        let request = Request {
            server: server.name(),
            confine,
            launch,
            program: find_program(launch, environment).ok().map(|it| directory.join(it)),
            search_path,
            certificates: TRUST_VARIABLES.into_iter().filter_map(located).collect(),
            directory: &directory,
            places: &places,
        };
        Policy::new(&request).map_err(unfit)
    };
    Some(policy().map_err(|error| error.redacted(server.redactor())))
}

/// The sandbox to start the server in, once its package is there. `None` unless it is confined.
pub(super) async fn sandbox(
    server: &Arc<Server>,
    launch: &StdioLaunch,
    options: &Arc<PoolOptions>,
    output: &Arc<Output>,
) -> Result<Option<Sandbox>, Error> {
    if launch.confine.is_none() {
        return Ok(None);
    }
    let (server, own_options) = (server.clone(), options.clone());
    let (sandbox, download) = off_thread(move || {
        let policy =
            confinement(&server, &own_options).ok_or_else(|| unfit("it is no program"))??;
        let download = policy.download();
        Ok((Sandbox::new(policy).map_err(unfit)?, download))
    })
    .await?;
    if let Some(download) = download {
        Box::pin(run_download(download, launch, options, output)).await?;
    }
    output.explain_by(sandbox.policy().clone());
    Ok(Some(sandbox))
}

async fn run_download(
    download: Download,
    launch: &StdioLaunch,
    options: &PoolOptions,
    output: &Arc<Output>,
) -> Result<(), Error> {
    let lock = download.lock_file().map_err(unfit)?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        sleep(LOCK_RETRY).await;
    }
    if download.is_done() {
        return Ok(());
    }
    download.begin().map_err(unfit)?;
    let mut runner = launch.clone();
    runner.args = download.arguments.iter().map(|word| word.as_str().into()).collect();
    runner.env.retain(|(name, _)| {
        name == "PATH" || TRUST_VARIABLES.contains(&name.as_str()) || Download::needs_variable(name)
    });
    let sandbox = Sandbox::new(download.policy.clone()).map_err(unfit)?;
    let (mut tree, _, stdout, stderr) = ProcessTree::spawn(&runner, options, Some(sandbox))?;
    let printing =
        async { tokio::join!(drain(stdout, output.clone()), drain(stderr, output.clone())) };
    let mut printing = std::pin::pin!(printing);
    let status = tokio::select! {
        _ = &mut printing => tree.exited().await,
        status = tree.exited() => {
            let _ = timeout(LAST_WORDS, printing).await;
            status
        }
    };
    // Nothing that has the network may be left when the server starts.
    tree.stop().await;
    output.log_rest().await;
    if status.is_some_and(|status| status.success()) {
        return off_thread(move || download.finish().map_err(unfit)).await;
    }
    let message = format!("`{}` could not download it{}", launch.command, output.quoted());
    Err(Error::new(ErrorKind::Unreachable, message))
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(unfit)?
}

pub(super) fn unfit(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Settings, cause.to_string())
}
