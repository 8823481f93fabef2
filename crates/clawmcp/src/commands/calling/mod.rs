//! `call`, `read` and `prompt`: one request to one saved server.

mod arguments;
pub(crate) mod call;
mod content;
mod form;
pub(crate) mod prompt;
pub(crate) mod read;
mod schema;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context as _;
use clawmcp_config::Server;
use clawmcp_pool::{Catalog, List, Pool};
use serde_json::{Value, json};

use self::content::Printer;
use self::terminal::Terminal;
use crate::context::Context;
use crate::failure::Interrupted;
use crate::{output, probing, runtime};

#[derive(clap::Args)]
struct OutputFlags {
    /// Save images, audio and other binary content in this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the server's result as JSON, unchanged
    #[arg(long)]
    json: bool,
    /// Show all that the server logs and prints
    #[arg(short, long)]
    verbose: bool,
}

/// The one server of a command. Each request clears the spinner when it ends.
struct Session {
    server: Arc<Server>,
    pool: Pool,
    terminal: Arc<Terminal>,
}

impl Session {
    /// Runs `work` until it ends or the user interrupts it, and leaves no process behind.
    fn run(
        name: &str,
        flags: &OutputFlags,
        context: &Context,
        work: impl AsyncFnOnce(&Self, Printer) -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        output::init_logging(flags.verbose);
        let config = context.config()?;
        let saved = clawmcp_registry::internal::find(&config, name)?;
        if !saved.is_enabled() {
            return Err(clawmcp_registry::Error::Disabled(saved.name().to_owned()).into());
        }
        let server = saved.require_valid()?;
        probing::warn_of_variables(server);
        let printer = Printer::new(flags)?;
        let options = clawmcp_registry::pool_options(&config)
            .short_lived()
            .declare("elicitation", json!({"form": {}}));
        runtime::block_on(async {
            let session = Self {
                server: server.clone(),
                pool: Pool::new([server.clone()], options),
                terminal: Arc::new(Terminal::new(server.clone(), flags.verbose)),
            };
            let outcome = runtime::interruptible(work(&session, printer)).await;
            session.terminal.clear();
            session.pool.shutdown().await;
            outcome.ok_or(Interrupted)?
        })
    }

    fn name(&self) -> &str {
        self.server.name()
    }

    async fn catalog(&self) -> anyhow::Result<Arc<Catalog>> {
        self.wait_for(self.pool.catalog(self.name())).await
    }

    async fn list(&self, list: List) -> anyhow::Result<Arc<[Value]>> {
        self.wait_for(self.pool.list(self.name(), list)).await
    }

    async fn request(&self, method: &str, params: Value) -> anyhow::Result<Value> {
        let caller = self.terminal.clone();
        self.wait_for(self.pool.request(self.name(), method, params, Some(caller))).await
    }

    async fn wait_for<T>(
        &self,
        answer: impl Future<Output = Result<T, clawmcp_pool::Error>>,
    ) -> anyhow::Result<T> {
        self.terminal.spin();
        let answer = answer.await;
        self.terminal.clear();
        answer.with_context(|| self.name().to_owned())
    }
}

/// A member that should be a string, or nothing.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a member that should be a list.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
