//! `call`, `read` and `prompt`: one request to one saved server.

mod arguments;
pub(crate) mod call;
mod content;
mod form;
mod help;
mod indent;
pub(crate) mod prompt;
pub(crate) mod read;
mod schema;
mod target;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context as _;
use clawmcp_broker::{Broker, Call, CallError, Client, Principal, Surface, Tool};
use clawmcp_config::redact::Redactor;
use clawmcp_config::{Config, Server};
use clawmcp_oversight::ClientName;
use clawmcp_pool::rpc::{Json, Object};
use clawmcp_pool::{Catalog, List};
use clawmcp_registry::internal::Confinement;
use clawmcp_service::Reach;
use serde_json::{Value, json};

use self::content::Printer;
use self::terminal::Terminal;
use crate::context::Context;
use crate::failure::{Advised, Interrupted};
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
    /// Who is calling, for rules and the history
    #[arg(long, value_name = "NAME")]
    client: Option<ClientName>,
    /// Use the service's copy of the server, which keeps its state between commands
    #[arg(long)]
    shared: bool,
}

/// The one server of a command. Each request clears the spinner when it ends.
struct Session {
    config: Config,
    server: Arc<Server>,
    is_shared: bool,
    door: Client,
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
        let server = &target::server(&config, name)?;
        probing::warn_of_variables(server);
        let printer = Printer::new(flags)?;
        let is_saved = config.server(server.name()).is_some();
        anyhow::ensure!(
            is_saved || !flags.shared,
            "--shared needs a saved server; `clawmcp add` saves one"
        );
        let dialer = (is_saved && (context.is_shared(flags.shared) || server.share().is_some()))
            .then(|| context.service().dialer(&context.registry(), Reach::Shell));
        let is_shared = dialer.is_some();
        let options = clawmcp_registry::pool_options(&config)
            .declare("elicitation", json!({"form": {}}))
            .dialer(dialer);
        runtime::block_on(async {
            let broker = Broker::for_one(config.clone(), server.clone(), options);
            let terminal = Arc::new(Terminal::new(server.clone(), flags.verbose));
            let who = Principal { client: flags.client.clone(), ..Surface::Shell.into() };
            let door = broker.client(who).asking(terminal.clone());
            let (config, server) = (config.clone(), server.clone());
            let session = Self { config, server, is_shared, door, terminal };
            let outcome = runtime::interruptible(work(&session, printer)).await;
            session.terminal.clear();
            broker.shutdown().await;
            outcome.ok_or(Interrupted)?
        })
    }

    fn name(&self) -> &str {
        self.server.name()
    }

    /// Knows the server's stored secrets, even if only the service has read them so far.
    async fn redactor(&self) -> &Redactor {
        if self.is_shared {
            let _ = clawmcp_credentials::reveal(&self.server).await;
        }
        self.server.redactor()
    }

    async fn catalog(&self) -> anyhow::Result<Arc<Catalog>> {
        self.wait_for(self.door.member(self.name())?.catalog()).await
    }

    async fn list(&self, list: List) -> anyhow::Result<Vec<Value>> {
        let is_allowed = self.door.may_request(self.name(), list.method());
        anyhow::ensure!(is_allowed, "the rules deny that list; `clawmcp rules` shows them");
        let items = self.wait_for(self.door.member(self.name())?.items(list)).await?;
        Ok(items.iter().map(|item| item.json.value()).collect())
    }

    async fn request(&self, method: &str, params: impl Into<Object>) -> anyhow::Result<Json> {
        self.wait_for(self.door.request(self.name(), method, params.into(), self.terminal.clone()))
            .await
    }

    async fn call(&self, tool: &Tool, arguments: Json) -> anyhow::Result<Json> {
        let call = Call::new([("arguments", arguments)].into(), self.terminal.clone());
        self.wait_for(self.door.call(tool, call)).await
    }

    async fn wait_for<T, E: Into<anyhow::Error>>(
        &self,
        answer: impl Future<Output = Result<T, E>>,
    ) -> anyhow::Result<T> {
        self.terminal.spin();
        let answer = answer.await;
        self.terminal.clear();
        answer
            .map_err(|error| match error.into().downcast() {
                // As itself, so that it gets its code and its hint.
                Ok(CallError::Server { error, .. }) => self.advised(error),
                Ok(other) => other.into(),
                Err(error) => error,
            })
            .with_context(|| self.name().to_owned())
    }

    /// The pool explains a confined server's crash, but passes on its answers as they are.
    fn advised(&self, error: clawmcp_pool::Error) -> anyhow::Error {
        match error.rpc().and_then(|it| Confinement::hint(&self.server, &self.config, &it.message))
        {
            Some(hint) => Advised { message: error.to_string(), hint }.into(),
            None => error.into(),
        }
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
