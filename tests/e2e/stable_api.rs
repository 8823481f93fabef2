//! The library's stable API, spelled out for the compiler to check.
//!
//! Add a line for each new item. A change that needs a line edited or removed breaks embedders.

#![expect(dead_code, reason = "compiling is the check")]

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clawmcp_registry::config::{
    Config, ConfigError, Environment, Issue, KeyPath, Paths, SavedServer, Server, SyntaxError,
};
use clawmcp_registry::pool::{
    self, Answer, Caller, Catalog, List, OfferedTool, Pool, PoolOptions, RpcError, Tool, Toolbox,
};
use clawmcp_registry::secrecy::SecretString;
use clawmcp_registry::serde_json::{Map, Value, json};
use clawmcp_registry::sign_in::{
    self, AccessToken, Account, Callback, Credentials, GivenClient, PendingLogin, PendingToken,
    ProfileSource, SignInState, SignInStatus, Store,
};
use clawmcp_registry::{
    AgentPolicy, Diagnostic, Error, Level, OpenClawTokens, Probe, ProbeReport, Registry,
    ServerStatus, StatusReport, credentials, pool_options,
};

fn is<T>(_: T) {}
fn yields<T>(_: impl Iterator<Item = T>) {}
fn resolves<T>(_: impl Future<Output = T> + Send) {}
fn shared<T: Send + Sync + 'static>() {}
fn cloned<T: Clone + Send + Sync + 'static>() {}
fn error<T: std::error::Error + Send + Sync + 'static>() {}

fn registry(registry: &Registry, config: &Config, policy: &AgentPolicy) {
    cloned::<(Registry, AgentPolicy)>();
    is::<Result<Registry, Error>>(Registry::open());
    is::<fn(Paths, Environment) -> Registry>(Registry::at);
    is::<(&Paths, &Environment)>((registry.paths(), registry.environment()));
    is::<Result<Config, Error>>(registry.config());
    is::<[Result<Pool, Error>; 2]>([registry.pool(), registry.pool_with(|it: PoolOptions| it)]);
    is::<[Result<(), Error>; 5]>([
        registry.add("", Value::Null),
        registry.set("", Value::Null),
        registry.update("", |_: &mut Map<String, Value>| ()),
        registry.unset(""),
        registry.reload(),
    ]);
    is::<(Credentials, PoolOptions)>((credentials(config), pool_options(config)));
    is::<Result<AgentPolicy, Error>>(AgentPolicy::new(config, "").or(AgentPolicy::global(config)));
    is::<bool>(policy.allows(""));
}

fn reports(config: &Config, probe: Probe, report: ProbeReport, diagnostic: Diagnostic) {
    let status = StatusReport::new(config);
    is::<Value>(json!([status, report]));
    is::<PathBuf>(status.path);
    for ServerStatus { name, enabled, ok, auth_status, issues, .. } in status.servers {
        is::<(String, bool, bool)>((name, enabled, ok));
        is::<(Option<SignInStatus>, Vec<Issue>)>((auth_status, issues));
    }
    is::<Result<Probe, Error>>(Probe::of_saved(config, Some("")));
    is::<fn(Vec<Arc<Server>>, PoolOptions) -> Probe>(Probe::new);
    yields::<&str>(probe.servers());
    resolves::<ProbeReport>(probe.run(|_: &str| ()));
    resolves::<()>(probe.finish());
    yields::<&Diagnostic>(report.failures());
    is::<(Vec<String>, Vec<Diagnostic>)>((report.tools, report.diagnostics));
    is::<(String, Level, String)>((diagnostic.server_name, diagnostic.level, diagnostic.message));
    is([Level::Error, Level::Warning, Level::Info]);
}

fn config(config: &Config, saved: &SavedServer, server: &Server) {
    cloned::<(Config, SavedServer, Server, Paths, Environment, Issue)>();
    let (paths, environment): (&Paths, &Environment) = (config.paths(), config.environment());
    is([Environment::from_process(), Environment::from_vars([("", "")]), Environment::default()]);
    is::<Option<&str>>(environment.var(""));
    is::<Result<Paths, ConfigError>>(Paths::resolve(environment, Some("")));
    is::<[&Path; 2]>([paths.config_file(), paths.state_dir()]);
    is::<(&[SavedServer], Option<&SavedServer>)>((config.servers(), config.server("")));
    yields::<&Issue>(config.issues());
    is::<(&str, &Value, bool)>((saved.name(), saved.written(), saved.is_enabled()));
    is::<(Option<&Arc<Server>>, &[Issue])>((saved.server(), saved.issues()));
    is::<Result<&Arc<Server>, ConfigError>>(saved.require_valid());
    is::<Result<Server, ConfigError>>(Server::new("", &Value::Null, environment));
    is::<[&str; 2]>([server.name(), server.summary()]);
    is::<[bool; 2]>([server.is_enabled(), server.uses_oauth()]);
}

fn faults(issue: Issue, syntax: SyntaxError, failure: &pool::Error, refusal: &sign_in::Error) {
    is([error::<Error>, error::<ConfigError>, error::<pool::Error>, error::<sign_in::Error>]);
    is::<&[String]>(issue.path.steps());
    is::<(KeyPath, String, Option<String>)>((issue.path, issue.message, issue.location));
    is::<(usize, usize, String)>((syntax.line, syntax.column, syntax.reason));
    is::<(pool::ErrorKind, Option<&RpcError>)>((failure.kind(), failure.rpc()));
    let RpcError { code, message, data, .. } = RpcError::new(0, "");
    is::<(i32, String, Option<Value>)>((code, message, data));
    is::<sign_in::Error>(sign_in::Error::new(refusal.kind(), ""));
}

fn variants(error: Error, config: ConfigError) {
    match error {
        Error::Config(cause) => is::<ConfigError>(cause),
        Error::Orphan(cause) => is::<sign_in::Error>(cause),
        Error::UnknownServer { name, path, closest, .. } => {
            is::<(String, PathBuf, Option<String>)>((name, path, closest))
        }
        Error::Exists(name) | Error::Disabled(name) => is::<String>(name),
        Error::Wrapper(key) => is::<&str>(key),
        Error::UnknownAgent { id, known, .. } => is::<(String, Vec<String>)>((id, known)),
        Error::ToolPolicy { key, problem, .. } => is::<[String; 2]>([key, problem]),
        _ => is(Error::BlankName),
    }
    match config {
        ConfigError::Profile(text) => is::<String>(text),
        ConfigError::Read { path, source, .. } | ConfigError::Write { path, source, .. } => {
            is::<(PathBuf, std::io::Error)>((path, source))
        }
        ConfigError::Syntax { path, error, .. } => is::<(PathBuf, SyntaxError)>((path, error)),
        ConfigError::Include { path, reason, .. } => is::<(PathBuf, String)>((path, reason)),
        ConfigError::Invalid(issues) => is::<Vec<Issue>>(issues),
        ConfigError::ReadOnly(variable) => is::<&str>(variable),
        ConfigError::Locked { lock: path, .. } | ConfigError::Conflict { path, .. } => {
            is::<PathBuf>(path)
        }
        _ => is([ConfigError::NoHome, ConfigError::Merged]),
    }
    {
        use pool::ErrorKind as K;
        is([K::NotFound, K::Settings, K::Unreachable, K::Unauthorized, K::Closed]);
        is([K::Timeout, K::TooLarge, K::Protocol, K::Rpc]);
    }
    {
        use sign_in::ErrorKind as K;
        is([K::LoginRequired, K::Settings, K::Store, K::Damaged, K::Unreachable, K::Refused]);
    }
}

fn pool(servers: Vec<Arc<Server>>, credentials: Credentials, caller: Arc<dyn Caller>) {
    shared::<(Pool, Toolbox)>();
    cloned::<(PoolOptions, OfferedTool, Catalog, Tool)>();
    let options = PoolOptions::new(Environment::default())
        .declare("", Value::Null)
        .credentials(credentials)
        .policy(|_: &OfferedTool| true)
        .before_call(|pool::ToolCall { server, tool, arguments, .. }| async move {
            is::<(String, String, Value)>((server, tool, arguments));
            is::<pool::ErrorKind>(pool::ErrorKind::Refused);
            Err::<(), String>(String::new())
        })
        .client(caller.clone())
        .only(vec![String::new()])
        .idle_ttl(Some(Duration::ZERO));
    let pool = Pool::new(servers, options);
    resolves::<Toolbox>(pool.toolbox());
    resolves::<Result<Arc<Catalog>, pool::Error>>(pool.catalog(""));
    for list in [List::Prompts, List::Resources, List::ResourceTemplates] {
        resolves::<Result<Arc<[Value]>, pool::Error>>(pool.list("", list));
    }
    resolves::<Result<Value, pool::Error>>(pool.request("", "", Value::Null, Some(caller)));
    pool.roots_changed();
    resolves::<()>(pool.shutdown());
}

fn tools(toolbox: &Toolbox, offered: &OfferedTool, catalog: &Catalog, tool: &Tool) {
    yields::<&OfferedTool>(toolbox.tools());
    is::<Option<&OfferedTool>>(toolbox.tool(""));
    yields::<(&str, Result<&Catalog, &pool::Error>)>(toolbox.servers());
    is::<[&str; 3]>([offered.name(), offered.server(), offered.original_name()]);
    is::<(Value, bool)>((offered.definition(), offered.supports_parallel_calls()));
    resolves::<Result<Value, pool::Error>>(offered.call(Value::Null, None));
    resolves::<Result<Value, pool::Error>>(offered.call_with(Map::new(), None));
    is::<(&Value, bool)>((catalog.capabilities(), catalog.supports("")));
    is::<(Option<&Tool>, &[String])>((catalog.tool(""), catalog.warnings()));
    yields::<&Tool>(catalog.tools());
    is::<(&str, &Value, bool)>((tool.name(), tool.definition(), tool.is_for_model()));
}

fn sign_in(config: &Config, store: Arc<dyn Store>, server: &Arc<Server>, account: &Account) {
    cloned::<(Credentials, Account, GivenClient, AccessToken, OpenClawTokens)>();
    let credentials = Credentials::new(store)
        .with_profiles(Arc::new(OpenClawTokens::new(config)))
        .with_profiles(Arc::new(OpenClawTokens::for_agent(config, "")));
    is::<Result<Account, sign_in::Error>>(credentials.account(server));
    resolves::<()>(credentials.settle());
    let client = Some(GivenClient::new("", Some(SecretString::from(""))));
    resolves::<Result<PendingLogin, sign_in::Error>>(account.begin_login(client.clone()));
    resolves::<Result<(), sign_in::Error>>(account.login_as_client(client));
    resolves::<Result<(), sign_in::Error>>(account.finish_login(""));
    is::<Result<(), sign_in::Error>>(account.logout());
    is::<Result<SignInStatus, sign_in::Error>>(account.status());
}

fn login(login: &PendingLogin, callback: Callback, status: SignInStatus) {
    use SignInState::{Authorized, PendingAuthorization, RequiresAuthorization, Unauthenticated};

    is::<[&str; 2]>([login.url(), status.state.as_str()]);
    resolves::<Result<Callback, sign_in::Error>>(login.listen());
    resolves::<Result<(), sign_in::Error>>(callback.finish());
    is([status.state, Authorized, PendingAuthorization, RequiresAuthorization, Unauthenticated]);
    is::<(Option<u64>, Option<String>)>((status.expires_at_ms, status.problem));
}

/// A method that a trait gains must have a default. `embedding.rs` does the same for `Store`.
struct Least;

impl Caller for Least {}

impl ProfileSource for Least {
    fn profile(&self, id: &str) -> Result<AccessToken, sign_in::Error> {
        Ok(AccessToken::new(id.into(), None))
    }
}

fn hooks(caller: &dyn Caller, source: &dyn ProfileSource, token: AccessToken) {
    caller.notify("", Value::Null);
    is::<(Answer, Option<u64>)>((caller.answer("", Value::Null), caller.client_id()));
    is::<PendingToken>(source.renew_profile(""));
    is::<Result<Option<AccessToken>, sign_in::Error>>(source.sign_in("", &token.secret));
    is::<(SecretString, Option<SystemTime>)>((token.secret, token.expires_at));
}

fn following(registry: &Registry, mut live: clawmcp_registry::LivePool, catalog: &Catalog) {
    is::<Result<clawmcp_registry::LivePool, Error>>(registry.live_pool(|it: PoolOptions| it));
    cloned::<clawmcp_registry::LivePool>();
    let pool: Arc<Pool> = live.pool();
    resolves::<()>(live.changed());
    resolves::<Toolbox>(pool.toolbox_within(Duration::ZERO));
    is::<(Option<&str>, &Value)>((catalog.instructions(), catalog.server_info()));
}

fn debugged() {
    fn debug<T: std::fmt::Debug>() {}
    debug::<(
        Pool,
        PoolOptions,
        Toolbox,
        OfferedTool,
        Probe,
        OpenClawTokens,
        clawmcp_registry::LivePool,
    )>();
    debug::<(Credentials, Account, PendingLogin, Callback, AccessToken, GivenClient)>();
}
