//! `login` and `logout`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use clawmcp_config::files;
use clawmcp_config::redact::shell_word;
use clawmcp_credentials::{Account, GivenClient};
use clawmcp_registry::internal::find;

use crate::context::Context;
use crate::failure::Interrupted;
use crate::{output, runtime};

const EXAMPLES: &str = "\
Examples:
  clawmcp login docs
  clawmcp login docs --no-wait          # over SSH: open the URL anywhere, then
  clawmcp login docs --code 'http://127.0.0.1:8989/oauth/callback?code=…'
  clawmcp login docs --client-id my-app --client-secret-file ~/secret";

#[derive(clap::Args, Default)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct LoginArgs {
    /// The server
    name: String,
    /// Finish a login with the code, or the whole URL that the browser was sent to
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["no_wait", "client_id", "client_credentials"])]
    code: Option<String>,
    /// Print the URL and exit
    #[arg(long)]
    no_wait: bool,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// A client that you registered yourself; it is remembered
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    client_id: Option<String>,
    /// That client's secret; other users can see it, so prefer --client-secret-file
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true, requires = "client_id")]
    client_secret: Option<String>,
    /// A file that holds that client's secret
    #[arg(long, value_name = "PATH", requires = "client_id", conflicts_with = "client_secret")]
    client_secret_file: Option<PathBuf>,
    /// Sign in as the client itself, with no browser
    #[arg(long, conflicts_with = "no_wait")]
    client_credentials: bool,
    /// Log each request to standard error
    #[arg(short, long)]
    verbose: bool,
}

#[derive(clap::Args)]
pub(crate) struct LogoutArgs {
    /// The server
    name: String,
}

pub(crate) fn login(args: &LoginArgs, context: &Context) -> anyhow::Result<ExitCode> {
    output::init_logging(args.verbose);
    let config = context.config()?;
    let credentials = clawmcp_registry::credentials(&config);
    let account = credentials.account(find(&config, &args.name)?.require_valid()?)?;
    let client = given_client(args)?;
    let is_signed_in = runtime::block_on(async {
        let outcome = runtime::interruptible(sign_in(args, &account, client, context)).await;
        credentials.settle().await;
        outcome.ok_or(Interrupted)?.with_context(|| format!("could not sign in to `{}`", args.name))
    })?;
    if is_signed_in {
        output::line(format!("Signed in to \"{}\".", args.name));
    }
    Ok(ExitCode::SUCCESS)
}

/// As `login NAME`, for a server that has just been saved.
pub(super) fn login_to(name: &str, no_wait: bool, context: &Context) -> anyhow::Result<ExitCode> {
    login(&LoginArgs { name: name.to_owned(), no_wait, ..LoginArgs::default() }, context)
}

/// As `login NAME --no-wait`, but it prints nothing, and returns the URL to open.
pub(super) fn begin_login(name: &str, context: &Context) -> anyhow::Result<String> {
    let config = context.registry().config()?;
    let account =
        clawmcp_registry::credentials(&config).account(find(&config, name)?.require_valid()?)?;
    let login = runtime::block_on(async {
        Ok(runtime::interruptible(account.begin_login(None)).await.ok_or(Interrupted)??)
    })?;
    Ok(login.url().to_owned())
}

pub(crate) fn logout(args: &LogoutArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.config()?;
    clawmcp_registry::credentials(&config)
        .account(find(&config, &args.name)?.require_valid()?)?
        .logout()?;
    output::line(format!("Signed out of \"{}\".", args.name));
    Ok(ExitCode::SUCCESS)
}

/// False if the login is left for `--code` to finish.
async fn sign_in(
    args: &LoginArgs,
    account: &Account,
    client: Option<GivenClient>,
    context: &Context,
) -> anyhow::Result<bool> {
    if let Some(code) = &args.code {
        account.finish_login(code).await?;
        return Ok(true);
    }
    if args.client_credentials {
        account.login_as_client(client).await?;
        return Ok(true);
    }
    let login = account.begin_login(client).await?;
    // The listener is up before anyone can follow the link.
    let callback = if args.no_wait {
        None
    } else {
        login.listen().await.inspect_err(|error| output::warn(&error.to_string())).ok()
    };
    output::line(format!("Open this URL to sign in to \"{}\":", args.name));
    output::line(login.url());
    if !args.no_wait && !args.no_open {
        context.open_browser(login.url());
    }
    let by_hand = format!(
        "`clawmcp login {} --code CODE`, with the code or the whole address that the browser ends on",
        shell_word(&args.name)
    );
    let Some(callback) = callback else {
        output::hint(&format!("then run {by_hand}"));
        return Ok(false);
    };
    output::hint(&format!("waiting for the browser; if it is on another machine, run {by_hand}"));
    callback.finish().await?;
    Ok(true)
}

fn given_client(args: &LoginArgs) -> anyhow::Result<Option<GivenClient>> {
    let secret = match &args.client_secret_file {
        Some(file) => Some(
            files::read_text(file, 64 * 1024)
                .with_context(|| format!("could not read {}", file.display()))?,
        ),
        None => args.client_secret.clone().inspect(|_| {
            output::warn(
                "--client-secret is visible in process listings; prefer --client-secret-file",
            )
        }),
    };
    ensure!(
        secret.as_ref().is_none_or(|secret| !secret.trim().is_empty()),
        "the client secret is empty"
    );
    Ok(args
        .client_id
        .as_ref()
        .map(|id| GivenClient::new(id.trim(), secret.map(|secret| secret.trim().into()))))
}
