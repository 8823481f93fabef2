//! Keeps views in memory while they are in use, within bounds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::lock;
use crate::view::View;

const LEASE: Duration = Duration::from_mins(10);
/// These two count the views that no page shows.
const MAX_VIEWS: usize = 32;
const MAX_BYTES: usize = 64 * 1024 * 1024;
const MAX_BYTES_WITH_THOSE_SHOWN: usize = 256 * 1024 * 1024;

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
                if leased.is_shown() {
                    leased.renew();
                }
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
        while is_too_much(&views)
            && let Some(idlest) =
                views.values().min_by_key(|it| (it.is_shown(), it.last_used())).cloned()
        {
            views.shift_remove(idlest.id());
            idlest.ended.cancel();
        }
        self.changes.send_replace(());
    }
}

fn is_too_much(views: &IndexMap<String, Arc<View>>) -> bool {
    let unshown = || views.values().filter(|view| !view.is_shown());
    unshown().count() > MAX_VIEWS
        || unshown().map(|view| view.bytes()).sum::<usize>() > MAX_BYTES
        || views.values().map(|view| view.bytes()).sum::<usize>() > MAX_BYTES_WITH_THOSE_SHOWN
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::sleep;

    use super::*;
    use crate::source::OwnServer;
    use crate::wire::Opener;
    use crate::{Descriptor, Outcome, Servers};

    struct NoServers;

    impl Servers for NoServers {
        fn door(&self, _: Option<&str>) -> Outcome<clawmcp_broker::Client> {
            Err(crate::refusal("there are none"))
        }
    }

    async fn grant(leases: &Arc<Leases>, id: usize) -> Arc<View> {
        sleep(Duration::from_millis(1)).await;
        let source =
            OwnServer { servers: Arc::new(NoServers), name: "s".into(), conversation: None };
        let descriptor = Descriptor::new("s", "t", "ui://r", &id.to_string()).unwrap();
        leases.grant(View::new(descriptor, Arc::new(source), Opener::Console))
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_ends_ten_minutes_after_the_last_use_and_frees_the_view() {
        let leases = Arc::<Leases>::default();
        let (used, idle) = (grant(&leases, 1).await, Arc::downgrade(&grant(&leases, 2).await));
        sleep(Duration::from_secs(599)).await;
        assert_eq!(leases.all().len(), 2);
        used.renew();
        sleep(Duration::from_secs(599)).await;
        assert!(leases.get("1").is_some() && idle.upgrade().is_none());
        sleep(Duration::from_secs(2)).await;
        assert!(leases.all().is_empty() && used.ended.is_cancelled());
    }

    #[tokio::test(start_paused = true)]
    async fn the_idlest_view_makes_room_for_the_next() {
        let leases = Arc::<Leases>::default();
        let (oldest, idlest) = (grant(&leases, 0).await, grant(&leases, 1).await);
        for id in 2..=MAX_VIEWS {
            oldest.renew();
            grant(&leases, id).await;
        }
        assert_eq!(leases.all().len(), MAX_VIEWS);
        assert!(idlest.ended.is_cancelled() && !oldest.ended.is_cancelled());
    }

    #[tokio::test(start_paused = true)]
    async fn a_view_on_a_page_outlasts_any_time_and_any_number_of_others() {
        let leases = Arc::<Leases>::default();
        let view = grant(&leases, 0).await;
        let showing = view.show();
        for id in 1..100 {
            grant(&leases, id).await;
        }
        sleep(Duration::from_hours(24)).await;
        assert_eq!((leases.all().len(), view.ended.is_cancelled()), (1, false));

        drop(showing);
        sleep(Duration::from_secs(599)).await;
        assert!(!view.ended.is_cancelled());
        sleep(Duration::from_secs(2)).await;
        assert!(view.ended.is_cancelled());
    }

    #[tokio::test(start_paused = true)]
    async fn results_count_towards_the_size_of_the_store() {
        let (leases, result) = (Arc::<Leases>::default(), json!("x".repeat(5 << 20)));
        for id in 0..13 {
            grant(&leases, id).await.finish(&clawmcp_pool::rpc::Json::of(&result));
            leases.changed();
        }
        assert_eq!((leases.all().len(), leases.get("0").is_none()), (12, true));
    }
}
