//! A server is subscribed to once for each resource, however many clients ask.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clawmcp_pool::rpc::Json;
use clawmcp_pool::{Error, Subscription};
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::{Change, Client, lock};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

type Upstream = OnceCell<AbortOnDropHandle<()>>;

/// By the server's name and the URI.
#[derive(Default)]
pub(crate) struct Subscriptions(Mutex<HashMap<(String, String), Weak<Upstream>>>);

/// A share in the subscription at the server, which ends with its last holder.
pub struct Subscribed(#[expect(dead_code, reason = "it is only held")] Arc<Upstream>);

impl Client {
    /// Updates come as [`Change::Notification`], also after the server has restarted.
    pub async fn subscribe(&self, server: &str, uri: &str) -> Result<Subscribed, Error> {
        let upstream = {
            let mut all = lock(&self.core.subscriptions.0);
            all.retain(|_, upstream| upstream.strong_count() > 0);
            let known = all.entry((server.to_owned(), uri.to_owned())).or_default();
            let upstream: Arc<Upstream> = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&upstream);
            upstream
        };
        let subscribing = || async {
            let first = self.member(server)?.subscribe(uri).await?;
            let keeping = self.clone().keep(first, server.to_owned(), uri.to_owned());
            Ok::<_, Error>(AbortOnDropHandle::new(tokio::spawn(keeping)))
        };
        upstream.get_or_try_init(subscribing).await?;
        Ok(Subscribed(upstream))
    }

    async fn keep(self, mut subscription: Subscription, server: String, uri: String) {
        loop {
            subscription.lost().await;
            subscription = loop {
                tokio::time::sleep(RETRY_PAUSE).await;
                if let Ok(member) = self.member(&server)
                    && let Ok(renewed) = member.subscribe(&uri).await
                {
                    break renewed;
                }
            };
            // It may have changed while nobody was listening.
            self.core.events.announcer.publish(Change::Notification {
                server: server.as_str().into(),
                method: "notifications/resources/updated".into(),
                params: Json::object([("uri", &Json::of(&uri))]),
            });
        }
    }
}
