//! The views that the user opens.

use std::sync::Arc;

use clawmcp_pool::rpc::Json;
use serde_json::{Map, Value};

use crate::descriptors::{Input, Recipe};
use crate::document::resource_of;
use crate::entry_points::{describe, extensions, has_entry, openable, quick_actions};
use crate::files::{Files, OpenFile};
use crate::questions::denied;
use crate::running::{Running, Turns, new_view};
use crate::source::OwnServer;
use crate::tab::Tab;
use crate::view::Backing;
use crate::views::Views;
use crate::wire::{Asker, Choice, Opener, Opening, Reply, Summary};
use crate::{Outcome, Servers, Source, refusal};

pub(crate) struct ViewOpener {
    pub(crate) servers: Arc<dyn Servers>,
    pub(crate) views: Arc<Views>,
    pub(crate) files: Arc<Files>,
    pub(crate) turns: Turns,
}

impl ViewOpener {
    /// Starts a call, and returns its view at once.
    pub(crate) async fn open(&self, tab: &Tab, opening: Opening) -> Outcome<Summary> {
        self.open_on(&self.servers, tab, opening).await
    }

    /// Opens a new view with the arguments of an earlier one, as far as they are known.
    pub(crate) async fn again(&self, tab: &Tab, id: &str) -> Outcome<Reply> {
        let (descriptor, recipe) = self.views.remembered(id)?;
        let servers = recipe.as_ref().and_then(|recipe| recipe.servers.upgrade());
        // Arguments that were meant for another client's project are not run in ours unseen.
        let has_left = recipe.is_some() && servers.is_none();
        let servers = servers.unwrap_or_else(|| self.servers.clone());
        let (server, name) = (descriptor.server, descriptor.tool);
        let tools = OwnServer::new(&servers, &server, tab.conversation()).tools().await?;
        let leased = || self.views.leases.get(id)?.arguments.as_object().cloned();
        let (arguments, file) = match descriptor.input {
            Some(Input::Nothing) => (Some(Map::new()), None),
            Some(Input::File(path)) => (Some(Map::new()), Some(path)),
            Some(Input::QuickAction(title)) => {
                let action = quick_actions(&tools).find(|it| it.title == title && it.tool == name);
                (action.map(|action| action.arguments), None)
            }
            None if has_left => (None, None),
            None => (recipe.and_then(|recipe| recipe.arguments).or_else(leased), None),
        };
        let Some(arguments) = arguments else {
            let form = describe(&server, tool_to_open(&tools, &server, &name)?, &tools);
            return Ok(Reply::Form { form });
        };
        let opening = Opening { server, tool: name, arguments, file, thread: false };
        self.open_on(&servers, tab, opening).await.map(Reply::View)
    }

    /// Has our own server of the same name answer for a view of the Gateway's, whose App runs on.
    pub(crate) async fn take_over(&self, id: &str) -> Outcome<()> {
        let view = self.views.leases.get(id).filter(|view| view.opener() == Opener::Gateway);
        let view = view.ok_or_else(|| refusal("that view is not the Gateway's"))?;
        let (server, name) = (&view.descriptor.server, &view.descriptor.tool);
        let source = OwnServer::new(&self.servers, server, view.conversation.clone());
        let tools = source.tools().await?;
        if resource_of(tool_to_open(&tools, server, name)?) != Some(&view.descriptor.resource) {
            return Err(refusal(format!("this console's `{server}` has another App for `{name}`")));
        }
        let source = Arc::new(source);
        view.backing.send_replace(Backing { source, opener: Opener::Console, is_read_only: false });
        Ok(())
    }

    async fn open_on(
        &self,
        servers: &Arc<dyn Servers>,
        tab: &Tab,
        opening: Opening,
    ) -> Outcome<Summary> {
        let Opening { server, tool: name, arguments, file: path, thread } = opening;
        let conversation = tab.conversation();
        let source = OwnServer::new(servers, &server, conversation.clone());
        let tools = source.tools().await?;
        let tool = tool_to_open(&tools, &server, &name);
        if tool.is_err() {
            source.refuse_hidden(&name, &arguments.clone().into()).await?;
        }
        let tool = tool?;
        if thread
            && has_entry(tool, "thread")
            && let Some(view) = self.views.leases.all().into_iter().find(|view| {
                (&view.descriptor.server, &view.descriptor.tool) == (&server, &name)
                    && (view.opener(), &view.conversation) == (Opener::Console, &conversation)
                    && view.has_succeeded()
            })
        {
            return Ok(view.summary());
        }
        let file = match &path {
            Some(path) => Some(self.files.open(tab, path, &extensions(tool)).await?),
            None => None,
        };
        let action = quick_actions(&tools).find(|it| it.tool == name && it.arguments == arguments);
        let input = path.map(Input::File).or(action.map(|action| Input::QuickAction(action.title)));
        let arguments = file.as_ref().map_or(arguments.into(), OpenFile::arguments);
        let is_asked = source.needs_approval(tool).await?;
        if is_asked {
            let asker = Asker { server: server.clone(), view: None, title: None };
            if tab.questions.approve(&asker, tool, &arguments).await? == Choice::Deny {
                return Err(denied());
            }
            // The config may have changed while the user decided.
            tool_to_open(&source.tools().await?, &server, &name)?;
        }

        let mut view = new_view(source, tool, &arguments, Opener::Console)?;
        view.descriptor.note_input(input);
        view.conversation.clone_from(&conversation);
        view.file = file;
        let view = self.views.add(view, Recipe::new(servers, &arguments));
        let (summary, caller) = (view.summary(), tab.caller(view.asker()));
        let turn = self.turns.of(&server, conversation.unwrap_or_default());
        let running = Running { leases: self.views.leases.clone(), view: view.clone() };
        tokio::spawn(view.cancelled.clone().run_until_cancelled_owned(async move {
            // Behind a stuck call, those of views that are gone would pile up without bound.
            let Some(_turn) = view.ended.run_until_cancelled(turn).await else { return };
            let (source, params) = (view.source(), view.call_params(&name, arguments));
            let outcome = source.call(params, caller, is_asked).await;
            running.end(&outcome.map(|it| Json::of(&it)).map_err(|error| error.message));
        }));
        Ok(summary)
    }
}

fn tool_to_open<'t>(tools: &'t [Value], server: &str, name: &str) -> Outcome<&'t Value> {
    openable(tools, name).ok_or_else(|| {
        refusal(format!("`{server}` offers no App named `{name}`; check its filters, and `clawmcp rules explain`"))
    })
}
