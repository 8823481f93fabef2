//! Keeps views in memory while they are in use, within bounds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::lock;
use crate::view::View;

const LEASE: Duration = Duration::from_mins(10);
const MAX_VIEWS: usize = 32;
const MAX_BYTES: usize = 64 * 1024 * 1024;

#[derive(Default)]
pub(crate) struct Leases {
    /// Oldest first.
    views: Mutex<IndexMap<String, Arc<View>>>,
    pub(crate) changes: watch::Sender<()>,
}

impl Leases {
    pub(crate) fn grant(self: &Arc<Self>, view: View) -> Arc<View> {
        let view = Arc::new(view);
        if let Some(replaced) = lock(&self.views).insert(view.id().to_owned(), view.clone()) {
            replaced.ended.cancel();
        }
        let (leases, leased) = (self.clone(), view.clone());
        tokio::spawn(view.ended.clone().run_until_cancelled_owned(async move {
            while leased.last_used() + LEASE > Instant::now() {
                sleep_until(leased.last_used() + LEASE).await;
            }
            leases.end(leased.id());
        }));
        self.changed();
        view
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<View>> {
        lock(&self.views).get(id).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<View>> {
        lock(&self.views).values().cloned().collect()
    }

    pub(crate) fn end(&self, id: &str) {
        if let Some(view) = lock(&self.views).shift_remove(id) {
            view.ended.cancel();
        }
        self.changes.send_replace(());
    }

    /// Makes room after a view was added or has grown, and tells the pages.
    pub(crate) fn changed(&self) {
        let mut views = lock(&self.views);
        while views.len() > MAX_VIEWS
            || views.values().map(|view| view.bytes()).sum::<usize>() > MAX_BYTES
        {
            let Some(idlest) = views.values().min_by_key(|view| view.last_used()).cloned() else {
                break;
            };
            views.shift_remove(idlest.id());
            idlest.ended.cancel();
        }
        self.changes.send_replace(());
    }
}
