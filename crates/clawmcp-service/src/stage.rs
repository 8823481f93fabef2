//! Shows the Apps of agents' calls in the console. The calls stay in the service, so a console that
//! closes or hangs costs only the view.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clawmcp_apps::{Host, Servers, Shown};
use clawmcp_broker::{Call, CallError, Tool};
use clawmcp_hub::{Hub, Launcher, Stage};
use clawmcp_oversight::ClientName;
use clawmcp_pool::rpc::Json;
use clawmcp_registry::Registry;
use futures::future::{BoxFuture, FutureExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::BufReader;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::platform::{self, Listener};
use crate::protocol::{self, Client, Link};
use crate::{Error, Offer, Reach, Service, lock};

/// For each thing that the console is told or asked.
const CONSOLE_WAIT: Duration = Duration::from_secs(2);

/// The service's first line to a console.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Cue {
    Offer,
    Link {
        view: String,
    },
    MakesLinks,
    /// The parameters of a form that the agent cannot show.
    Form {
        server: String,
        params: Value,
    },
    /// Two lines follow: the arguments, and then the result or the text of a failure.
    Show {
        agent: Agent,
        server: String,
        tool: Value,
    },
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Agent {
    id: Option<String>,
    directory: OsString,
    name: Option<ClientName>,
}

/// The service's end, for one agent.
#[derive(Clone)]
pub(crate) struct RemoteStage {
    console: std::path::PathBuf,
    agent: Agent,
}

/// The console's end.
pub struct ConsoleListener {
    listener: Listener,
    backstage: Arc<Backstage>,
}

struct Backstage {
    service: Service,
    registry: Registry,
    hub: Hub,
    host: Host,
    offer: Offer,
    /// An App must reach the instance that its agent has called. Each lasts as long as its views.
    agents: Mutex<HashMap<Agent, Weak<dyn Servers>>>,
}

impl RemoteStage {
    pub(crate) fn new(service: &Service, client: &Client, name: Option<ClientName>) -> Self {
        let agent = Agent { id: client.id.clone(), directory: client.directory.clone(), name };
        Self { console: service.address.console.clone(), agent }
    }

    /// The flags of the running console.
    pub(crate) async fn offer(&self) -> Option<Offer> {
        self.ask(&Cue::Offer).await
    }

    async fn ask<T: DeserializeOwned>(&self, cue: &Cue) -> Option<T> {
        briefly(async { protocol::receive(&mut self.give(cue).await?).await.ok() }).await
    }

    async fn give(&self, cue: &Cue) -> Option<Link> {
        let mut link = BufReader::new(platform::connect(&self.console).await.ok()??.0);
        protocol::send(&mut link, cue).await.ok().map(|()| link)
    }

    async fn open_view(&self, tool: &Tool, arguments: Option<&Json>) -> Option<Link> {
        let own = tool.served()?.own()?;
        // Only `_meta` is parsed, since most tools have no App.
        clawmcp_apps::resource_of(&Json::object([("_meta", &own.json().get("_meta")?)]).value())?;
        let (agent, server) = (self.agent.clone(), tool.server().to_owned());
        let cue = Cue::Show { agent, server, tool: own.definition().clone() };
        briefly(async {
            let mut link = self.give(&cue).await?;
            protocol::send_text(&mut link, arguments.unwrap_or(&Json::NULL)).await.ok()?;
            Some(link)
        })
        .await
    }
}

impl Stage for RemoteStage {
    fn call<'a>(
        &'a self,
        door: &'a clawmcp_broker::Client,
        tool: &'a Tool,
        mut call: Call<'a>,
    ) -> BoxFuture<'a, Result<(Json, Option<String>), CallError>> {
        Box::pin(async move {
            let view = self.open_view(tool, call.params.get("arguments")).await;
            if view.is_some() {
                let (stage, server) = (self.clone(), tool.server().to_owned());
                let ask = move |params| {
                    let (stage, cue) =
                        (stage.clone(), Cue::Form { server: server.clone(), params });
                    async move { protocol::receive(&mut stage.give(&cue).await?).await.ok() }
                        .boxed()
                };
                call.caller = clawmcp_hub::with_forms_elsewhere(call.caller, ask);
            }
            let outcome = door.call(tool, call).await;
            let Some(mut link) = view else { return Ok((outcome?, None)) };
            let ending = outcome.as_ref().map_or_else(|it| Json::of(&it.to_string()), Json::clone);
            let showing = briefly(async {
                protocol::send_text(&mut link, &ending).await.ok()?;
                protocol::receive::<Shown>(&mut link).await.ok()
            });
            Ok(match (showing.await, outcome?) {
                (Some(shown), result) => (shown.added_to(result), shown.view),
                (None, result) => (result, None),
            })
        })
    }
}

impl Launcher for RemoteStage {
    fn link<'a>(&'a self, view: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move { self.ask(&Cue::Link { view: view.to_owned() }).await })
    }

    fn makes_links(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { self.ask(&Cue::MakesLinks).await == Some(true) })
    }
}

impl ConsoleListener {
    /// Takes the place of any other console. `offer` is for the agents that have no flags.
    pub fn bind(registry: &Registry, hub: &Hub, host: Host, offer: Offer) -> Result<Self, Error> {
        let service = Service::of(registry.paths());
        let socket = &service.address.console;
        let listener = Listener::bind(socket).map_err(Error::at(socket))?;
        let (registry, hub, agents) = (registry.clone(), hub.clone(), Mutex::default());
        Ok(Self {
            listener,
            backstage: Arc::new(Backstage { service, registry, hub, host, offer, agents }),
        })
    }

    /// Serves until the future is dropped.
    pub async fn serve(mut self) {
        let mut cues = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = cues.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        cues.spawn(self.backstage.clone().follow(BufReader::new(stream)));
                    }
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        }
    }
}

impl Backstage {
    /// To hang up is to say no.
    async fn follow(self: Arc<Self>, mut link: Link) -> Option<()> {
        let answer = match protocol::receive(&mut link).await.ok()? {
            Cue::Offer => Json::of(&self.offer),
            Cue::Link { view } => Json::of(&self.hub.launch_link(&view).await?),
            Cue::MakesLinks => Json::of(&self.hub.makes_links().await),
            Cue::Form { server, params } => tokio::select! {
                answer = self.host.elicit(server, &params) => Json::of(&answer?),
                // The service hangs up when the form is withdrawn.
                _ = protocol::receive_text(&mut link) => return None,
            },
            Cue::Show { agent, server, tool } => {
                let (host, servers) = (&self.host, self.servers_of(agent)?);
                let arguments = protocol::receive_text(&mut link).await.ok()?;
                let outcome = async {
                    let ending = protocol::receive_text(&mut link).await;
                    let ending = ending.map_err(|_| "the call was cancelled".to_owned())?;
                    ending.text().map_or(Ok(ending), Err)
                };
                Json::of(&host.show(&servers, (&server, &tool, Some(&arguments)), outcome).await?)
            }
        };
        protocol::send_text(&mut link, &answer).await.ok()
    }

    fn servers_of(&self, agent: Agent) -> Option<Arc<dyn Servers>> {
        let mut agents = lock(&self.agents);
        agents.retain(|_, servers| servers.strong_count() > 0);
        if let Some(known) = agents.get(&agent).and_then(Weak::upgrade) {
            return Some(known);
        }
        let there = self.registry.environment().clone().working_in(agent.directory.clone().into());
        let registry = Registry::at(self.registry.paths().clone(), there);
        let mut options = clawmcp_hub::Options::default();
        options.agent.clone_from(&self.offer.agent);
        options.client.clone_from(&agent.name);
        options.dialer =
            Some(self.service.dialer_like(&registry, Reach::Console, agent.id.clone()));
        let servers: Arc<dyn Servers> =
            Arc::new(Hub::start(&registry, options).ok()?.door().clone());
        agents.insert(agent, Arc::downgrade(&servers));
        Some(servers)
    }
}

async fn briefly<T>(work: impl Future<Output = Option<T>>) -> Option<T> {
    timeout(CONSOLE_WAIT, work).await.ok()?
}
