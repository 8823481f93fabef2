//! The ways in which a view comes to be.

use std::sync::Arc;

use clawmcp_broker::{Call, CallError, Client, Tool};
use clawmcp_pool::rpc::Json;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::document::resource_of;
use crate::entry_points::{extensions, has_entry, openable};
use crate::host::Shared;
use crate::page::Tab;
use crate::questions::PageCaller;
use crate::running::Running;
use crate::source::OwnServer;
use crate::view::{Opener, View};
use crate::{Descriptor, Host, Outcome, Servers, Shown, Source, random_id, refusal};

/// What a page asks to open.
#[derive(Deserialize)]
pub(crate) struct Opening {
    server: String,
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    /// A path in the workspace, for a file entry point.
    file: Option<String>,
    /// Whether it is the conversation's one instance of a thread entry point.
    #[serde(default)]
    thread: bool,
}

/// A view whose tool was called elsewhere, and that its own source answers for.
#[non_exhaustive]
pub struct ForeignView {
    descriptor: Descriptor,
    conversation: String,
    source: Arc<dyn Source>,
    /// The arguments of the call.
    pub arguments: Value,
    /// Its `CallToolResult`.
    pub result: Value,
    /// Whether it was rebuilt, and so may ask for nothing.
    pub is_read_only: bool,
}

impl ForeignView {
    /// A read-only view with no arguments and an empty result.
    pub fn new(descriptor: Descriptor, conversation: String, source: Arc<dyn Source>) -> Self {
        let result = json!({"content": []});
        Self { descriptor, conversation, source, arguments: json!({}), result, is_read_only: true }
    }
}

impl Host {
    /// Calls a tool for a client of the hub. If it has an App, a view opens as the call starts, and
    /// the result gains a link to it. The view's id is returned if the call succeeded.
    pub async fn call(
        &self,
        door: &Client,
        tool: &Tool,
        call: Call<'_>,
    ) -> Result<(Json, Option<String>), CallError> {
        let own = tool.served().and_then(|tool| tool.own()).map(clawmcp_pool::Tool::definition);
        let arguments = call.params.get("arguments");
        let servers: Arc<dyn Servers> = Arc::new(door.clone());
        let view = own.and_then(|own| view_for_hub(&servers, tool.server(), own, arguments));
        let Some(view) = view else { return Ok((door.call(tool, call).await?, None)) };
        let client = format!("client {}", call.caller.client_id().unwrap_or_default());
        let running = Running { host: self.0.clone(), view: self.0.open(view) };
        let turn = running.turn(client).await;
        let result = running.run(turn, door.call(tool, call)).await?;
        let shown = running.shown();
        Ok((shown.added_to(result), shown.view))
    }

    /// Like [`Self::call`], for a call that another process makes. `servers` leads to its server.
    pub async fn show(
        &self,
        servers: &Arc<dyn Servers>,
        (server, tool, arguments): (&str, &Value, Option<&Json>),
        outcome: impl Future<Output = Result<Json, String>>,
    ) -> Option<Shown> {
        let view = view_for_hub(servers, server, tool, arguments)?;
        let running = Running { host: self.0.clone(), view: self.0.open(view) };
        running.run((), outcome).await.ok()?;
        Some(running.shown())
    }

    /// Gives a view of another program a lease here. One that it has already is renewed, so that other
    /// pages keep their mounts and its budget stays spent, unless it has become read-only.
    pub fn adopt(&self, foreign: ForeignView) {
        let leased = self.0.leases.get(&foreign.descriptor.call_id);
        if let Some(view) = leased.filter(|view| view.is_read_only == foreign.is_read_only) {
            return view.renew();
        }
        let mut view = View::new(foreign.descriptor, foreign.source, Opener::Gateway);
        view.conversation = Some(foreign.conversation);
        view.is_read_only = foreign.is_read_only;
        view.keep_arguments(&foreign.arguments);
        view.finish(&Json::of(&foreign.result));
        self.0.leases.grant(view);
    }
}

impl Shared {
    pub(crate) fn own_server(&self, name: &str, conversation: Option<&str>) -> OwnServer {
        OwnServer {
            servers: self.servers.clone(),
            name: name.to_owned(),
            conversation: conversation.map(str::to_owned),
        }
    }

    fn open(self: &Arc<Self>, view: View) -> Arc<View> {
        self.descriptors.add(view.descriptor.clone());
        let host = self.clone();
        tokio::spawn(async move { host.descriptors.save().await });
        self.leases.grant(view)
    }

    /// The view, if a guest may see it. One that was rebuilt under the same id is not theirs.
    pub(crate) fn shared_view(&self, id: &str) -> Option<Arc<View>> {
        self.servers.door(None).ok()?;
        self.leases.get(id).filter(|view| view.has_succeeded())
    }

    /// The view, rebuilt read-only from its descriptor if its lease is over.
    pub(crate) fn find_or_rebuild(&self, id: &str) -> Outcome<Arc<View>> {
        if let Some(view) = self.leases.get(id) {
            return Ok(view);
        }
        let descriptor = self.descriptors.all().into_iter().find(|stored| stored.call_id == id);
        let descriptor =
            descriptor.ok_or_else(|| refusal("that view is gone; run its tool again"))?;
        let source = Arc::new(self.own_server(&descriptor.server, None));
        let mut view = View::new(descriptor, source, Opener::Console);
        view.is_read_only = true;
        view.stop("its result was not kept");
        Ok(self.leases.grant(view))
    }

    pub(crate) async fn close(&self, id: &str) {
        self.descriptors.remove(id);
        if let Some(view) = self.leases.get(id) {
            view.cancelled.cancel();
        }
        self.attachments.forget(id);
        self.leases.end(id);
        self.descriptors.save().await;
    }
}

impl Tab {
    /// Starts a call for the user, and returns its view at once.
    pub(crate) async fn open(self: &Arc<Self>, opening: Opening) -> Outcome {
        let Opening { server, tool: name, arguments, file, thread } = opening;
        let conversation = self.conversation();
        let source = self.host.own_server(&server, conversation.as_deref());
        let tool = tool_to_open(&source, &name).await;
        if tool.is_err() {
            source.refuse_hidden(&name, &arguments.clone().into()).await?;
        }
        let tool = tool?;
        if thread
            && has_entry(&tool, "thread")
            && let Some(view) = self.host.leases.all().into_iter().find(|view| {
                (&view.descriptor.server, &view.descriptor.tool) == (&server, &name)
                    && (view.opener, &view.conversation) == (Opener::Console, &conversation)
                    && view.has_succeeded()
            })
        {
            return Ok(view.summary());
        }
        let file = match file {
            Some(path) => Some(self.open_file(&path, &extensions(&tool)).await?),
            None => None,
        };
        let arguments = file.as_ref().map_or(arguments.into(), crate::files::OpenFile::arguments);
        let is_asked = source.needs_approval(&tool).await?;
        if is_asked {
            self.approve(&json!({"server": server}), &tool, &arguments, false).await?;
            // The config may have changed while the user decided.
            tool_to_open(&source, &name).await?;
        }

        let mut view = new_view(source, tool, &arguments, Opener::Console)?;
        view.conversation.clone_from(&conversation);
        view.file = file;
        let view = self.host.open(view);
        let summary = view.summary();
        let caller = Arc::new(PageCaller { tab: self.clone(), view: summary.clone() });
        let running = Running { host: self.host.clone(), view: view.clone() };
        tokio::spawn(view.cancelled.clone().run_until_cancelled_owned(async move {
            // Behind a stuck call, those of views that are gone would pile up without bound.
            let waiting = running.turn(conversation.unwrap_or_default());
            let Some(turn) = view.ended.run_until_cancelled(waiting).await else { return };
            let calling = view.source.call(view.call_params(&name, arguments), caller, is_asked);
            let calling =
                async { calling.await.map(|it| Json::of(&it)).map_err(|error| error.message) };
            // The view has been told.
            let _ = running.run(turn, calling).await;
        }));
        Ok(summary)
    }
}

fn view_for_hub(
    servers: &Arc<dyn Servers>,
    server: &str,
    tool: &Value,
    arguments: Option<&Json>,
) -> Option<View> {
    resource_of(tool)?;
    servers.door(None).ok()?;
    let source = OwnServer { servers: servers.clone(), name: server.into(), conversation: None };
    let arguments = arguments.map(Json::value).unwrap_or_default();
    new_view(source, tool.clone(), &arguments, Opener::Hub).ok()
}

async fn tool_to_open(source: &OwnServer, name: &str) -> Outcome {
    let tools = source.tools().await?;
    openable(&tools, name).cloned().ok_or_else(|| {
        refusal(format!("`{}` offers no App named `{name}`; check its filters", source.name))
    })
}

fn new_view(source: OwnServer, tool: Value, arguments: &Value, opener: Opener) -> Outcome<View> {
    let (name, resource) = (tool["name"].as_str(), resource_of(&tool));
    let descriptor = Descriptor::new(
        &source.name,
        name.unwrap_or_default(),
        resource.unwrap_or_default(),
        &random_id(),
    );
    let descriptor = descriptor.ok_or_else(|| refusal("the App's name or URI is too long"))?;
    let mut view = View::new(descriptor, Arc::new(source), opener);
    view.tool = tool;
    view.keep_arguments(arguments);
    Ok(view)
}
