//! Puts the parts together, and takes the views that others open: hubs' clients and the Gateway.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use clawmcp_broker::{Call, CallError, Client, Tool};
use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::app::Services;
use crate::attachments::Attachments;
use crate::descriptors::Recipe;
use crate::document::resource_of;
use crate::files::Files;
use crate::opening::ViewOpener;
use crate::questions::Board;
use crate::running::{Running, Turns, new_view};
use crate::sandbox::Sandbox;
use crate::source::OwnServer;
use crate::tab::Tab;
use crate::view::{Run, View};
use crate::views::Views;
use crate::wire::{Asker, Opener};
use crate::{Conversations, Descriptor, Page, Placement, Servers, Source, Visitor, now_ms};

/// What starts the line that a result gains.
const LINK_LABEL: &str = "Open app: ";
const VIEW_FRAGMENT: &str = "#view=";

/// Where a [`Host`] is served, and what it may use.
pub struct Options {
    /// The page that shows views. A link to a view adds `#view=ID`.
    pub page_url: Url,
    /// The sites that may hold a guest's page in a frame, as sources of `frame-ancestors`.
    pub guest_ancestors: Vec<String>,
    /// The file that keeps descriptors.
    pub descriptor_file: PathBuf,
    /// The directory whose files Apps may open, in place of a conversation's own.
    pub workspace: Option<PathBuf>,
    /// Where Apps attach content and send messages.
    pub conversations: Arc<dyn Conversations>,
}

/// All views, and what their pages share.
#[derive(Clone)]
pub struct Host {
    opener: Arc<ViewOpener>,
    services: Services,
    forms: Board,
    page_url: Url,
}

/// The view that a call has opened.
#[derive(Serialize, Deserialize)]
pub struct Shown {
    link: String,
    /// Its id, if the call succeeded.
    pub view: Option<String>,
}

impl Shown {
    /// The call's result with a link to the view.
    pub fn added_to(&self, result: Json) -> Json {
        with_line(result, &format!("{LINK_LABEL}{}", self.link))
    }

    /// The id of the view whose link [`Self::added_to`] has put in this text.
    pub fn view_in(text: &str) -> Option<&str> {
        let (_, rest) = text.rsplit_once(LINK_LABEL)?.1.split_once(VIEW_FRAGMENT)?;
        rest.split(|c: char| !c.is_ascii_hexdigit()).next().filter(|id| !id.is_empty())
    }
}

/// A tool's result with one more block of text.
pub fn with_line(result: Json, text: &str) -> Json {
    let Some(mut content) = result.get("content").and_then(|it| it.items()) else { return result };
    content.push(Json::of(&json!({"type": "text", "text": text})));
    result.with("content", Json::array(content))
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
    /// When that came, in milliseconds since 1970.
    pub finished_at: Option<u64>,
    /// Whether it was rebuilt, and so may ask for nothing.
    pub is_read_only: bool,
}

impl ForeignView {
    /// A read-only view with no arguments and an empty result.
    pub fn new(descriptor: Descriptor, conversation: String, source: Arc<dyn Source>) -> Self {
        let (arguments, result) = (json!({}), json!({"content": []}));
        Self {
            descriptor,
            conversation,
            source,
            arguments,
            result,
            finished_at: None,
            is_read_only: true,
        }
    }
}

impl Host {
    /// A host with the views that its descriptor file remembers. It starts no server, and shows
    /// nothing before [`Self::place_sandbox`].
    pub fn new(servers: Arc<dyn Servers>, options: Options) -> Self {
        let Options { page_url, guest_ancestors, descriptor_file, workspace, conversations } =
            options;
        let views = Arc::new(Views::load(servers.clone(), descriptor_file));
        let files = Arc::new(Files { fixed: workspace, conversations: conversations.clone() });
        let services = Services {
            leases: views.leases.clone(),
            attachments: Arc::new(Attachments::new(conversations)),
            files: files.clone(),
            sandbox: Arc::new(Sandbox::new(page_url.clone(), guest_ancestors)),
        };
        let opener = Arc::new(ViewOpener { servers, views, files, turns: Turns::default() });
        Self { opener, services, forms: Board::default(), page_url }
    }

    /// Connects a page of this origin.
    pub fn connect(&self, visitor: Visitor, origin: Url) -> Page {
        let is_operator = matches!(visitor, Visitor::Operator(_));
        let forms = if is_operator { self.forms.clone() } else { Board::default() };
        Page::new(Tab::new(visitor, origin, forms), self.opener.clone(), self.services.clone())
    }

    /// Says where the sandbox listens, or that it does not.
    pub fn place_sandbox(&self, placement: Option<Placement>) {
        self.services.sandbox.place(placement);
    }

    /// All that the sandbox listener serves.
    pub fn sandbox_router(&self) -> Router {
        self.services.sandbox.router()
    }

    /// The origin that a page of `page`'s origin must be allowed to frame, while there is a sandbox.
    pub fn sandbox_origin(&self, page: &Url) -> Option<String> {
        Some(self.services.sandbox.url_for(page)?.origin().ascii_serialization())
    }

    /// Renews a successful view for a guest who is yet to come. The token is cancelled when it ends.
    pub fn share(&self, view: &str) -> Option<CancellationToken> {
        let view = self.opener.views.for_guests(view)?;
        view.renew();
        Some(view.ended.child_token())
    }

    /// Whether this view is in memory, with a result.
    pub fn holds(&self, view: &str) -> bool {
        self.opener.views.for_guests(view).is_some()
    }

    /// Calls a tool for a client of the hub. If it has an App, a view opens as the call starts, and
    /// the result gains a link to it. The view's id is returned if the call succeeded.
    pub async fn call(
        &self,
        door: &Client,
        tool: &Tool,
        call: Call<'_>,
    ) -> Result<(Json, Option<String>), CallError> {
        let own = tool.served().and_then(|tool| tool.own()).map(clawmcp_pool::Tool::definition);
        let (servers, arguments): (Arc<dyn Servers>, _) =
            (Arc::new(door.clone()), call.params.get("arguments"));
        let running = own.and_then(|own| self.begin(&servers, tool.server(), own, arguments));
        let Some(running) = running else { return Ok((door.call(tool, call).await?, None)) };

        let client = format!("client {}", call.caller.client_id().unwrap_or_default());
        let _turn = self.opener.turns.of(tool.server(), client).await;
        let outcome = door.call(tool, call).await;
        running.end(&outcome);
        let shown = self.shown(&running.view);
        Ok((shown.added_to(outcome?), shown.view))
    }

    /// Like [`Self::call`], for a call that another process makes. `servers` leads to its server.
    pub async fn show(
        &self,
        servers: &Arc<dyn Servers>,
        (server, tool, arguments): (&str, &Value, Option<&Json>),
        outcome: impl Future<Output = Result<Json, String>>,
    ) -> Option<Shown> {
        let running = self.begin(servers, server, tool, arguments)?;
        let outcome = outcome.await;
        running.end(&outcome);
        outcome.is_ok().then(|| self.shown(&running.view))
    }

    /// Puts a server's form to the user, for a client that takes none. `None` if no page is open.
    pub async fn elicit(&self, server: String, params: &Value) -> Option<Value> {
        let asker = self.forms.is_shown().then_some(Asker { server, view: None, title: None })?;
        self.forms.elicit(&asker, params).await.ok()
    }

    /// Gives a view of another program a lease here. One that it has already is kept, with its
    /// mounts and its spent budget.
    pub fn adopt(&self, foreign: ForeignView) {
        if let Some(view) = self.services.leases.get(&foreign.descriptor.call_id) {
            if foreign.is_read_only {
                self.lapse(view.id());
            }
            return view.renew();
        }
        let mut view = View::new(foreign.descriptor, foreign.source, Opener::Gateway);
        view.conversation = Some(foreign.conversation);
        view.descriptor.opened_at = foreign.finished_at;
        view.keep_arguments(&foreign.arguments);
        let at = foreign.finished_at.unwrap_or_else(now_ms);
        view.run.send_replace(Run::with(&Json::of(&foreign.result), at));
        if foreign.is_read_only {
            view.make_read_only();
        }
        self.services.leases.grant(view);
    }

    /// Notes that the other program has let go of an adopted view. False if we do not have it either.
    pub fn lapse(&self, id: &str) -> bool {
        let view = self.services.leases.get(id);
        view.iter()
            .filter(|view| view.opener() == Opener::Gateway)
            .for_each(|it| it.make_read_only());
        view.is_some()
    }

    fn begin(
        &self,
        servers: &Arc<dyn Servers>,
        server: &str,
        tool: &Value,
        arguments: Option<&Json>,
    ) -> Option<Running> {
        resource_of(tool)?;
        servers.door(None).ok()?;
        self.services.sandbox.url_for(&self.page_url)?;
        let arguments = arguments.map(Json::value).unwrap_or_default();
        let view = new_view(OwnServer::new(servers, server, None), tool, &arguments, Opener::Hub);
        let view = self.opener.views.add(view.ok()?, Recipe::new(servers, &arguments));
        Some(Running { leases: self.services.leases.clone(), view })
    }

    fn shown(&self, view: &View) -> Shown {
        let link = format!("{}{VIEW_FRAGMENT}{}", self.page_url, view.id());
        Shown { link, view: view.has_succeeded().then(|| view.id().into()) }
    }
}
