//! Every view that is known: those in memory, and those that are only remembered.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;

use crate::descriptors::{Descriptors, Recipe};
use crate::leases::Leases;
use crate::source::OwnServer;
use crate::view::View;
use crate::wire::{Opener, Summary};
use crate::{Descriptor, Outcome, Servers, refusal};

pub(crate) struct Views {
    pub(crate) leases: Arc<Leases>,
    descriptors: Arc<Descriptors>,
    servers: Arc<dyn Servers>,
}

impl Views {
    pub(crate) fn load(servers: Arc<dyn Servers>, file: PathBuf) -> Self {
        Self { leases: Arc::default(), descriptors: Arc::new(Descriptors::load(file)), servers }
    }

    /// Gives it a lease, and remembers it.
    pub(crate) fn add(&self, view: View, recipe: Recipe) -> Arc<View> {
        self.descriptors.add(view.descriptor.clone(), Some(recipe));
        let descriptors = self.descriptors.clone();
        tokio::spawn(async move { descriptors.save().await });
        self.leases.grant(view)
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.leases.changes.subscribe()
    }

    /// Newest first. The Gateway's views are found in their transcripts instead.
    pub(crate) fn summaries(&self) -> Vec<Summary> {
        let summary = |stored: &Descriptor| {
            self.leases.get(&stored.call_id).map_or_else(|| stored.summary(), |view| view.summary())
        };
        self.descriptors.all().iter().rev().map(summary).collect()
    }

    pub(crate) fn remembered(&self, id: &str) -> Outcome<(Descriptor, Option<Recipe>)> {
        let leased = || Some((self.leases.get(id)?.descriptor.clone(), None));
        let found = self.descriptors.get(id).or_else(leased);
        found.ok_or_else(|| refusal("that view is gone; run its tool again"))
    }

    /// The view, if a guest may see it. One that was rebuilt under the same id is not theirs.
    pub(crate) fn for_guests(&self, id: &str) -> Option<Arc<View>> {
        self.servers.door(None).ok()?;
        self.leases.get(id).filter(|view| view.has_succeeded())
    }

    /// The view, rebuilt read-only from its descriptor if its lease is over.
    pub(crate) fn find_or_rebuild(&self, id: &str) -> Outcome<Arc<View>> {
        if let Some(view) = self.leases.get(id) {
            return Ok(view);
        }
        let (descriptor, _) = self.remembered(id)?;
        let source = OwnServer::new(&self.servers, &descriptor.server, None);
        let view = View::new(descriptor, Arc::new(source), Opener::Console);
        view.make_read_only();
        view.stop("its result was not kept");
        Ok(self.leases.grant(view))
    }

    pub(crate) async fn close(&self, id: &str) {
        self.descriptors.remove(id);
        if let Some(view) = self.leases.get(id) {
            view.cancelled.cancel();
        }
        self.leases.end(id);
        self.descriptors.save().await;
    }
}
