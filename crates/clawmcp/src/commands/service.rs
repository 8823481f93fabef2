//! `service`: the background process that runs one copy of each server.

use std::path::PathBuf;
use std::process::ExitCode;

use clawmcp_pool::sharing::Phase;
use clawmcp_service::{ClientStatus, Lifetime, Service, Status};

use super::clients::keep_own_program;
use super::oversight::word;
use crate::context::Context;
use crate::output::{self, Cell, FAINT, Table};
use crate::runtime;

#[derive(clap::Subcommand)]
pub(crate) enum ServiceCommand {
    /// Start it in the background, where it stays until it is stopped
    Start(LifetimeFlag),
    /// Stop it and its servers. An agent's next request starts it again
    Stop,
    /// Stop it and start it again. Agents stay connected
    Restart,
    /// Show each running server with its memory and its clients
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Run it in the foreground
    Run {
        #[command(flatten)]
        lifetime: LifetimeFlag,
        /// Leave the terminal and the process group
        #[arg(long, hide = true)]
        background: bool,
        /// Run it for this state directory, and succeed if it is running already
        #[arg(long, hide = true, value_name = "DIR")]
        at_login: Option<PathBuf>,
    },
    /// Start it now and at each login
    Install,
    /// Stop it, and no longer start it at login
    Uninstall,
}

#[derive(clap::Args)]
pub(crate) struct LifetimeFlag {
    /// End when no client and no server is left
    #[arg(long, hide = true)]
    transient: bool,
}

impl LifetimeFlag {
    fn get(&self) -> Lifetime {
        if self.transient { Lifetime::Transient } else { Lifetime::Lasting }
    }
}

pub(crate) fn run(command: &ServiceCommand, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.service();
    runtime::block_on(async {
        match command {
            ServiceCommand::Start(lifetime) => {
                output::line(if service.start(lifetime.get()).await? {
                    "Started the service."
                } else {
                    "The service is running already."
                })
            }
            ServiceCommand::Stop => output::line(if service.stop().await? {
                "Stopped the service."
            } else {
                "The service is not running."
            }),
            ServiceCommand::Restart => {
                let verb = if service.stop().await? { "Restarted" } else { "Started" };
                service.start(Lifetime::Lasting).await?;
                output::line(format!("{verb} the service."));
            }
            ServiceCommand::Status { json: true } => output::json(&service.status().await?),
            ServiceCommand::Status { json: false } => print(&service.status().await?),
            ServiceCommand::Install => install(&service, context).await?,
            ServiceCommand::Uninstall => match service.uninstall(&context.environment).await? {
                Some(file) => output::line(format!("Removed {}.", file.display())),
                None => output::line("The service is not installed."),
            },
            ServiceCommand::Run { at_login: Some(state_dir), .. } => {
                output::init_logging(false);
                service.run_at_login(state_dir, runtime::termination()).await?;
            }
            ServiceCommand::Run { lifetime, background, at_login: None } => {
                if *background {
                    Service::go_to_background();
                } else {
                    output::init_logging(false);
                }
                service.run(lifetime.get(), runtime::termination()).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn install(service: &Service, context: &Context) -> anyhow::Result<()> {
    let installed = service.install(&keep_own_program(context)?, &context.environment).await?;
    output::line(format!("Installed {}.", installed.file.display()));
    output::line(if installed.was_running {
        "The running service stays, and one starts at each login."
    } else {
        "The service is running, and starts at each login."
    });
    Ok(())
}

fn print(status: &Status) {
    let Some(pid) = status.pid else {
        output::line("The service is not running.");
        return output::hint(
            "`--shared` starts it when it is needed, and `clawmcp service start` now",
        );
    };
    output::line(format!(
        "The service is running as process {pid}, with {} and {}.",
        output::counted(status.instances.len(), "server"),
        output::counted(status.clients.len(), "client")
    ));
    if status.instances.is_empty() {
        return;
    }
    let mut table = Table::new(&["SERVER", "STATE", "MEMORY", "SHARE", "CLIENTS", "DIRECTORY"]);
    for instance in &status.instances {
        let memory = instance.memory_bytes.map(|bytes| format!("{} MiB", bytes.div_ceil(1 << 20)));
        table.row([
            instance.server.as_str().into(),
            word(&instance.state).as_str().into(),
            memory.as_deref().unwrap_or("-").into(),
            word(&instance.share).as_str().into(),
            names(&instance.clients).as_str().into(),
            Cell::new(FAINT, &instance.directory),
        ]);
    }
    table.print();
    for instance in status.instances.iter().filter(|it| it.state == Phase::Failing) {
        output::warn(&format!("{}: {}", instance.server, instance.error.as_deref().unwrap_or("")));
    }
}

/// Such as `claude-code ×3, console`.
fn names(clients: &[ClientStatus]) -> String {
    let mut names: Vec<_> = clients.iter().map(|client| client.name.as_str()).collect();
    names.sort_unstable();
    let counted = names.chunk_by(|a, b| a == b).map(|same| match same {
        [only] => (*only).to_owned(),
        _ => format!("{} ×{}", same[0], same.len()),
    });
    if clients.is_empty() { "-".to_owned() } else { counted.collect::<Vec<_>>().join(", ") }
}
