//! Who wants to hear of which resource. A server is subscribed to once, however many clients ask.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clawmcp_pool::{RpcError, Subscription};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::dispatch::Request;
use crate::hub::Shared;
use crate::news::{News, Newsroom};
use crate::offering::Offering;
use crate::relay::failure;
use crate::rpc::{self, Outcome};
use crate::{lock, resources};

const LISTS: [&str; 3] = ["tools", "prompts", "resources"];
const MAX_PER_CLIENT: usize = 1024;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A server's name, and a URI as that server knows it.
type Resource = (String, String);

#[derive(Default)]
pub(crate) struct Subscriptions(Mutex<HashMap<Resource, Weak<Upstream>>>);

/// The subscription at the server, which ends with its last holder.
type Upstream = tokio::sync::OnceCell<AbortOnDropHandle<()>>;

/// One client's subscriptions, by the URI that it used.
#[derive(Default)]
pub(crate) struct Interests(Mutex<HashMap<String, (Resource, Arc<Upstream>)>>);

pub(crate) async fn subscribe(request: &Request) -> Outcome {
    request.session.interests.add(&request.hub(), rpc::text(&request.params, "uri")?).await?;
    Ok(json!({}))
}

pub(crate) fn unsubscribe(request: &Request) -> Outcome {
    lock(&request.session.interests.0).remove(&rpc::text(&request.params, "uri")?);
    Ok(json!({}))
}

/// `subscriptions/listen`, which lasts until the client cancels it.
pub(crate) async fn listen(request: &Request) -> Outcome {
    let hub = request.hub();
    let asked = request.params.get("notifications").cloned().unwrap_or_default();
    let wants = |list: &str| asked[format!("{list}ListChanged")] == true;
    let mut reader = hub.newsroom.reader();

    let mut granted: Value = LISTS
        .into_iter()
        .filter(|list| wants(list))
        .map(|list| (format!("{list}ListChanged"), true))
        .collect();
    let interests = Interests::default();
    if let Some(uris) = asked["resourceSubscriptions"].as_array() {
        let mut taken = Vec::new();
        for uri in uris.iter().filter_map(Value::as_str).take(MAX_PER_CLIENT) {
            taken.extend(interests.add(&hub, uri.to_owned()).await.ok().map(|()| uri));
        }
        granted["resourceSubscriptions"] = taken.into();
    }
    // Changes are found by comparing with what was listed, and this client may never list.
    if LISTS.into_iter().any(wants) {
        hub.offering.tools().await;
    }

    let mut notifications = vec![rpc::notification(
        "notifications/subscriptions/acknowledged",
        json!({"notifications": granted}),
    )];
    loop {
        for mut notification in notifications {
            rpc::set_meta(&mut notification["params"], rpc::SUBSCRIPTION_ID, request.id.clone());
            // If the client has gone, this request is about to be cancelled.
            let _ = request.out.send(notification).await;
        }
        let Some(news) = reader.next().await else {
            return Ok(json!({"_meta": {rpc::SUBSCRIPTION_ID: request.id}}));
        };
        notifications = interests.notifications_for(&news, wants);
    }
}

impl Interests {
    async fn add(&self, hub: &Shared, uri: String) -> Result<(), RpcError> {
        if lock(&self.0).len() >= MAX_PER_CLIENT {
            return Err(rpc::invalid_params(format!(
                "a client may subscribe to {MAX_PER_CLIENT} resources at most"
            )));
        }
        let resource = resources::owner(hub, &uri).await?;
        let upstream = hub.subscriptions.shared(&resource);
        let (server, own) = &resource;
        upstream
            .get_or_try_init(async || {
                let first = hub
                    .offering
                    .pool()
                    .subscribe(server, own)
                    .await
                    .map_err(|error| failure(server, &error))?;
                Ok::<_, RpcError>(AbortOnDropHandle::new(tokio::spawn(keep(
                    first,
                    resource.clone(),
                    hub.offering.clone(),
                    hub.newsroom.clone(),
                ))))
            })
            .await?;
        lock(&self.0).insert(uri, (resource, upstream));
        Ok(())
    }

    pub(crate) fn notifications_for(
        &self,
        news: &News,
        wants_list: impl Fn(&str) -> bool,
    ) -> Vec<Value> {
        let list_changed = |list: &str| {
            wants_list(list).then(|| {
                rpc::notification(&format!("notifications/{list}/list_changed"), Value::Null)
            })
        };
        let updated = |params| rpc::notification("notifications/resources/updated", params);
        let interests = lock(&self.0);
        match news {
            News::ListChanged(list) => Vec::from_iter(list_changed(list)),
            News::Missed => LISTS
                .into_iter()
                .filter_map(list_changed)
                .chain(interests.keys().map(|uri| updated(json!({"uri": uri}))))
                .collect(),
            News::ResourceUpdated { server, params } => {
                // A server may name a part of the resource that was subscribed to.
                let as_subscribed = |(uri, ((owner, own), _)): (&String, &(Resource, _))| {
                    let rest = params["uri"]
                        .as_str()?
                        .strip_prefix(own.as_str())
                        .filter(|_| *owner == **server)?;
                    let mut params = Value::clone(params);
                    params["uri"] = format!("{uri}{rest}").into();
                    params
                        .get_mut("_meta")
                        .and_then(Value::as_object_mut)
                        .map(|meta| meta.shift_remove(rpc::SUBSCRIPTION_ID));
                    (rest.is_empty() || own.ends_with('/') || rest.starts_with(['/', '#', '?']))
                        .then(|| updated(params))
                };
                interests.iter().filter_map(as_subscribed).collect()
            }
            News::Aside(..) => Vec::new(),
        }
    }
}

impl Subscriptions {
    fn shared(&self, resource: &Resource) -> Arc<Upstream> {
        let mut all = lock(&self.0);
        all.get(resource).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, upstream| upstream.strong_count() > 0);
            let upstream = Arc::default();
            all.insert(resource.clone(), Arc::downgrade(&upstream));
            upstream
        })
    }
}

/// Subscribes again whenever the server restarts or its entry changes.
async fn keep(
    mut subscription: Subscription,
    (server, uri): Resource,
    offering: Arc<Offering>,
    newsroom: Arc<Newsroom>,
) {
    loop {
        subscription.lost().await;
        subscription = loop {
            tokio::time::sleep(RETRY_PAUSE).await;
            if let Ok(renewed) = offering.pool().subscribe(&server, &uri).await {
                break renewed;
            }
        };
        // It may have changed while nobody was listening.
        newsroom.publish(News::ResourceUpdated {
            server: server.as_str().into(),
            params: Arc::new(json!({"uri": uri})),
        });
    }
}
