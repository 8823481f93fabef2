//! One browser page's connection: it hands each message to the part that it is for.

mod reports;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::DropGuard;

use crate::app::{Mount, Services};
use crate::attachments::Draft;
use crate::content::is_users_command;
use crate::opening::ViewOpener;
use crate::tab::Tab;
use crate::wire::{Mounting, Notice, Reply, Request};
use crate::{Outbox, Outcome, Response, Visitor, invalid, lock, refusal};

const MAX_OPERATIONS: usize = 64;
const MAX_MOUNTS: usize = 32;
const MAX_RUN_BYTES: usize = 64;

/// A page's end of its socket. Dropping it cancels what the page's Apps have asked for.
pub struct Page(Arc<Connected>);

struct Connected {
    tab: Arc<Tab>,
    opener: Arc<ViewOpener>,
    services: Services,
    operations: Arc<Semaphore>,
    mounts: Mutex<HashMap<String, Arc<Mount>>>,
    /// Dropping one ends the reports of that list.
    followed_apps: Mutex<Option<DropGuard>>,
    followed_folder: Mutex<Option<DropGuard>>,
}

impl Page {
    pub(crate) fn new(tab: Tab, opener: Arc<ViewOpener>, services: Services) -> Self {
        let tab = Arc::new(tab);
        for board in [&tab.questions, &tab.forms] {
            tab.spawn(board.clone().show_on(tab.outbox.clone()));
        }
        // When other views come and go is none of a guest's business.
        if !tab.is_guest() {
            tab.spawn(reports::views(tab.clone(), opener.views.clone()));
            tab.spawn(reports::attachments(tab.clone(), services.attachments.clone()));
        }
        Self(Arc::new(Connected {
            tab,
            opener,
            services,
            operations: Arc::new(Semaphore::new(MAX_OPERATIONS)),
            mounts: Mutex::default(),
            followed_apps: Mutex::default(),
            followed_folder: Mutex::default(),
        }))
    }

    /// The messages for the page.
    pub fn outbox(&self) -> &Outbox {
        &self.0.tab.outbox
    }

    /// Takes one message of the page. Work that waits goes on in the background.
    pub fn receive(&self, message: Value) {
        let Some(id) = message["id"].as_u64() else {
            return Notice::deserialize(message).into_iter().for_each(|it| self.0.take(it));
        };
        let (page, permit) = (self.0.clone(), self.0.operations.clone().try_acquire_owned());
        self.0.tab.spawn(async move {
            let outcome = match (&permit, Request::deserialize(message)) {
                (Err(_), _) => Err(refusal("too much is under way on this page")),
                (Ok(_), Err(error)) => Err(invalid(error.to_string())),
                (Ok(_), Ok(request)) => page.answer(request).await.map_err(|it| page.tab.shown(it)),
            };
            let new = if let Ok(Reply::Mounted(it)) = &outcome {
                page.mounted(&it.mount).ok()
            } else {
                None
            };
            page.tab.outbox.send(&Response::new(id, outcome));
            new.inspect(Mount::start);
        });
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.0.tab.closed.cancel();
        lock(&self.0.mounts).clear();
    }
}

impl Connected {
    fn take(&self, notice: Notice) {
        let tab = self.tab.clone();
        match notice {
            Notice::Relay { mount, message } => {
                let _ = self.mounted(&mount).map(|mount| mount.receive(message));
            }
            Notice::Display { mount, mode } => {
                let _ = self.mounted(&mount).map(|mount| mount.switch_display(Some(mode)));
            }
            Notice::Unmount { mount } => {
                lock(&self.mounts).remove(&mount).inspect(|mount| mount.closed.cancel());
            }
            Notice::Answer { id, answer } => {
                if tab.forms.has(&id) { &tab.forms } else { &tab.questions }.answer(&id, answer);
            }
            _ if tab.is_guest() => {}
            Notice::Select { conversation } => drop(tab.conversation.send_replace(conversation)),
            Notice::FollowApps {} => {
                self.follow(&self.followed_apps, reports::apps(tab, self.opener.servers.clone()));
            }
            Notice::FollowFiles { path: None } => *lock(&self.followed_folder) = None,
            Notice::FollowFiles { path: Some(path) } => {
                let files = self.services.files.clone();
                self.follow(&self.followed_folder, async move { files.follow(&tab, &path).await });
            }
        }
    }

    fn follow(
        &self,
        slot: &Mutex<Option<DropGuard>>,
        reports: impl Future<Output = ()> + Send + 'static,
    ) {
        let ended = self.tab.closed.child_token();
        *lock(slot) = Some(ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(reports));
    }

    async fn answer(&self, request: Request) -> Outcome<Reply> {
        let Self { tab, opener, services, .. } = self;
        match request {
            Request::Mount(mounting) => return self.mount(mounting).await,
            Request::Preview { mount, target } => {
                return self.mounted(&mount)?.preview(&target).await.map(Reply::Preview);
            }
            Request::Refresh { mount } => self.mounted(&mount)?.refresh().await?,
            _ if tab.is_guest() => return Err(refusal("a link to an App opens nothing else")),
            Request::Open(opening) => return opener.open(tab, opening).await.map(Reply::View),
            Request::Again { view } => return opener.again(tab, &view).await,
            Request::StartServer { mount } => self.mounted(&mount)?.view.source().start().await?,
            Request::TakeOver { view } => opener.take_over(&view).await?,
            Request::Cancel { view } => {
                services.leases.get(&view).inspect(|view| view.cancelled.cancel());
            }
            Request::Close { view } => {
                services.attachments.forget(&view);
                opener.views.close(&view).await;
            }
            Request::Detach { update_id, index } => {
                services.attachments.detach(&update_id, index)?
            }
            Request::Send { run, .. } if !(1..=MAX_RUN_BYTES).contains(&run.len()) => {
                return Err(invalid(format!("`run` must have 1 to {MAX_RUN_BYTES} bytes")));
            }
            Request::Send { conversation, text, run, updates } => {
                // A command is answered without the model, so it would use the attachments up for nothing.
                let updates = if is_users_command(&text) { Vec::new() } else { updates };
                let draft = Draft {
                    conversation,
                    run: run.clone(),
                    text,
                    is_from_app: false,
                    blocks: Vec::new(),
                    updates,
                };
                return Ok(Reply::Sent {
                    run: services.attachments.send(draft).await?.then_some(run),
                });
            }
        }
        Ok(Reply::Done)
    }

    async fn mount(&self, mounting: Mounting) -> Outcome<Reply> {
        let views = &self.opener.views;
        let view = match &self.tab.visitor {
            Visitor::Operator(_) => views.find_or_rebuild(&mounting.view)?,
            Visitor::Guest(own) => (views.for_guests(own).filter(|_| *own == mounting.view))
                .ok_or_else(|| refusal("this App has been closed"))?,
        };
        let (mount, mounted) = Mount::new(&self.tab, &self.services, view, mounting).await?;
        let mut mounts = lock(&self.mounts);
        mounts.retain(|_, mount| !mount.closed.is_cancelled());
        if mounts.len() >= MAX_MOUNTS || self.tab.closed.is_cancelled() {
            mount.closed.cancel();
            return Err(refusal(format!("a page shows {MAX_MOUNTS} Apps at most")));
        }
        mounts.insert(mount.id.clone(), mount);
        Ok(Reply::Mounted(mounted))
    }

    fn mounted(&self, id: &str) -> Outcome<Arc<Mount>> {
        let mount = lock(&self.mounts).get(id).filter(|it| !it.closed.is_cancelled()).cloned();
        mount.ok_or_else(|| refusal("that App is not open"))
    }
}
