//! Who answers a view's tool and resource requests.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use clawmcp_broker::{Call, CallError, Client, Principal, Surface, Tool, Verdict};
use clawmcp_config::schema::{AppTrust, ApprovalMode};
use clawmcp_pool::rpc::{Json, code};
use clawmcp_pool::{Caller, List, Member, RpcError, decoded};
use clawmcp_registry::{AgentPolicy, Error};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Outcome, Trouble, refusal};

/// The servers whose Apps a host shows.
pub trait Servers: Send + Sync {
    /// What Apps may use in this conversation. Fails while they are switched off.
    fn door(&self, conversation: Option<&str>) -> Outcome<Client>;

    /// Changes whenever the config, the rules or a server's lists may have.
    fn revisions(&self) -> watch::Receiver<()> {
        watch::channel(()).1
    }
}

/// An App is under the rules of the client whose call has opened it.
impl Servers for Client {
    fn revisions(&self) -> watch::Receiver<()> {
        Self::revisions(self)
    }

    fn door(&self, conversation: Option<&str>) -> Outcome<Client> {
        let broker = self.broker();
        let policy = broker.with_config(|config| {
            if !config.apps_enabled() {
                return Err(refusal("Apps have been switched off in the config"));
            }
            let policy = |key: &str| {
                // A session's key is `agent:ID:…`.
                let agent = key.strip_prefix("agent:").and_then(|rest| rest.split(':').next());
                match AgentPolicy::new(config, agent.unwrap_or("main")) {
                    // The agent of a remote Gateway is not in this config.
                    Err(Error::UnknownAgent { .. }) => AgentPolicy::global(config),
                    known => known,
                }
            };
            conversation.map(policy).transpose().map_err(internal)
        })?;
        Ok(broker.client(Principal {
            policy,
            client: self.name().cloned(),
            ..Surface::Apps.into()
        }))
    }
}

/// One server, as one view may use it.
pub trait Source: Send + Sync {
    /// The content item of a `ui://` resource, with its `_meta`.
    fn document<'a>(&'a self, uri: &'a str) -> BoxFuture<'a, Outcome>;

    /// The tools that pass the filters and the policy, whatever their visibility.
    fn tools(&self) -> BoxFuture<'_, Outcome<Vec<Value>>>;

    /// Sends `prompts/list` or a `resources/` request.
    fn request<'a>(
        &'a self,
        method: &'a str,
        params: Value,
        caller: Arc<dyn Caller>,
    ) -> BoxFuture<'a, Outcome>;

    /// Sends `tools/call`.
    fn call(
        &self,
        params: Value,
        caller: Arc<dyn Caller>,
        _is_approved: bool,
    ) -> BoxFuture<'_, Outcome> {
        self.request("tools/call", params, caller)
    }

    /// Whether a call of the tool with this definition waits for the user.
    fn needs_approval<'a>(&'a self, tool: &'a Value) -> BoxFuture<'a, Outcome<bool>> {
        Box::pin(async { Ok(clawmcp_broker::needs_approval(ApprovalMode::Auto, tool)) })
    }

    /// Fails with the reason if a rule or a pin keeps this tool from [`Self::tools`].
    fn refuse_hidden<'a>(
        &'a self,
        _name: &'a str,
        _arguments: &'a Value,
    ) -> BoxFuture<'a, Outcome<()>> {
        Box::pin(async { Ok(()) })
    }

    /// What the operator lets its Apps do beyond the defaults.
    fn trust(&self) -> AppTrust {
        AppTrust::default()
    }

    /// Whether it has let go of the view, and will answer no more.
    fn has_lapsed(&self) -> bool {
        false
    }

    /// How it stands now. This never waits.
    fn condition(&self) -> Condition {
        Condition::default()
    }

    /// Ends when either of those two may have changed since this was called.
    fn changed(&self) -> BoxFuture<'static, ()> {
        Box::pin(std::future::pending())
    }

    /// Starts the server, if it has failed.
    fn start(&self) -> BoxFuture<'_, Outcome<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// How a view's server stands.
#[derive(Default)]
pub struct Condition {
    pub(crate) trouble: Option<Trouble>,
    /// A digest of its tools, of its resources and of its prompts, where they are known.
    pub(crate) lists: [Option<u64>; 3],
}

/// Waits for the next change, and for ever if none can come.
pub(crate) async fn next<T>(changes: &mut watch::Receiver<T>) {
    if changes.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}

/// A server of our own broker. Each request looks at the config as it is then.
pub(crate) struct OwnServer {
    pub(crate) servers: Arc<dyn Servers>,
    pub(crate) name: String,
    pub(crate) conversation: Option<String>,
}

impl OwnServer {
    pub(crate) fn new(
        servers: &Arc<dyn Servers>,
        name: &str,
        conversation: Option<String>,
    ) -> Self {
        Self { servers: servers.clone(), name: name.to_owned(), conversation }
    }

    fn member(&self) -> Outcome<Member> {
        self.door()?.member(&self.name).map_err(internal)
    }

    /// [`Source::tools`] without waiting. `None` while the server has yet to answer.
    pub(crate) fn known_tools(&self) -> Outcome<Option<Vec<Value>>> {
        let (door, member) = (self.door()?, self.member()?);
        let Ok(catalog) = member.known_catalog() else {
            return member.list_error(List::Tools).map_or(Ok(None), |error| Err(internal(error)));
        };
        let tools = member.own_tools(&catalog).into_iter().map(Tool::Served);
        let offered = tools.filter(|tool| door.verdict(tool) != Verdict::Deny);
        Ok(Some(offered.map(|tool| tool.json(tool.original_name()).value()).collect()))
    }

    fn door(&self) -> Outcome<Client> {
        self.servers.door(self.conversation.as_deref())
    }

    async fn tool(&self, name: &Value) -> Outcome<Tool> {
        let mut tools = self.door()?.own_tools(&self.name).await.map_err(internal)?.into_iter();
        tools
            .find(|tool| name == tool.original_name())
            .ok_or_else(|| refusal("that tool is no longer offered"))
    }
}

impl Source for OwnServer {
    fn document<'a>(&'a self, uri: &'a str) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let member = self.member()?;
            let read = member.read_resource(uri).await.and_then(|read| decoded(&read));
            let Some(Value::Array(items)) =
                read.map_err(internal)?.get_mut("contents").map(Value::take)
            else {
                return Err(refusal("the server sent no content for it"));
            };
            let mut item = items
                .into_iter()
                .filter(Value::is_object)
                .min_by_key(|item| item["uri"] != uri)
                .ok_or_else(|| refusal("the server sent no content for it"))?;
            if item["_meta"]["ui"].is_null()
                && let Ok(listed) = member.items(List::Resources).await
                && let Some(entry) = listed.iter().find(|entry| entry.key == uri)
                && let Some(meta) = entry.json.get("_meta").filter(Json::is_object)
            {
                item["_meta"] = meta.value();
            }
            Ok(item)
        })
    }

    fn tools(&self) -> BoxFuture<'_, Outcome<Vec<Value>>> {
        Box::pin(async move {
            let tools = self.door()?.own_tools(&self.name).await.map_err(internal)?;
            Ok(tools.iter().map(|tool| tool.json(tool.original_name()).value()).collect())
        })
    }

    fn request<'a>(
        &'a self,
        method: &'a str,
        params: Value,
        caller: Arc<dyn Caller>,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            for_app(
                self.door()?.request(&self.name, method, Json::of(&params).members(), caller).await,
            )
        })
    }

    fn call(
        &self,
        params: Value,
        caller: Arc<dyn Caller>,
        is_approved: bool,
    ) -> BoxFuture<'_, Outcome> {
        Box::pin(async move {
            let tool = self.tool(&params["name"]).await?;
            let call = Call { is_approved, ..Call::new(Json::of(&params).members(), caller) };
            for_app(self.door()?.call(&tool, call).await)
        })
    }

    fn needs_approval<'a>(&'a self, tool: &'a Value) -> BoxFuture<'a, Outcome<bool>> {
        Box::pin(async {
            Ok(self.door()?.verdict(&self.tool(&tool["name"]).await?) == Verdict::ConfirmInApp)
        })
    }

    fn refuse_hidden<'a>(
        &'a self,
        name: &'a str,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Outcome<()>> {
        Box::pin(async move {
            let refused = self.door()?.refuse(&self.name, name, &Json::of(arguments)).await;
            refused.map_or(Ok(()), |error| Err(failure(error)))
        })
    }

    fn trust(&self) -> AppTrust {
        let member = self.member().ok();
        member.and_then(|member| member.server().app_trust().cloned()).unwrap_or_default()
    }

    fn condition(&self) -> Condition {
        let member = match self.member() {
            Ok(member) => member,
            Err(error) => {
                return Condition { trouble: Some(Trouble::Off(error.message)), lists: [None; 3] };
            }
        };
        let digest_of = |list| {
            drop(member.watch(list, Duration::ZERO));
            let items = member.known_items(list)?;
            Some(digest(&items.iter().map(|item| &item.json).collect::<Vec<_>>()))
        };
        drop(member.watch(List::Tools, Duration::ZERO));
        let tools = self.known_tools().ok().flatten().map(|tools| digest(&tools));
        Condition {
            trouble: member.failure().borrow().clone().map(Trouble::Failed),
            lists: [tools, digest_of(List::Resources), digest_of(List::Prompts)],
        }
    }

    fn changed(&self) -> BoxFuture<'static, ()> {
        let mut revisions = self.servers.revisions();
        let mut failure = self.member().map_or_else(|_| watch::channel(None).1, |it| it.failure());
        Box::pin(async move {
            tokio::select! {
                () = next(&mut revisions) => {}
                () = next(&mut failure) => {}
            }
        })
    }

    fn start(&self) -> BoxFuture<'_, Outcome<()>> {
        Box::pin(async { self.member()?.confirm_tools().await.map_err(internal) })
    }
}

fn digest(list: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(list)
}

fn for_app(outcome: Result<Json, CallError>) -> Outcome {
    decoded(&outcome.map_err(failure)?).map_err(internal)
}

fn failure(error: CallError) -> RpcError {
    match error {
        // By this mark the page knows to tell the user too.
        CallError::Refused(why) => refusal(why).with_data(json!({"clawmcp/refused": true})),
        error => error.rpc().cloned().unwrap_or_else(|| internal(error)),
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
fn internal(error: impl ToString) -> RpcError {
    RpcError::new(code::INTERNAL_ERROR, error.to_string())
}
