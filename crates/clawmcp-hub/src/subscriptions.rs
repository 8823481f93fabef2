//! What a client wants to hear of: changed lists, and the resources that it has subscribed to.

use std::collections::HashMap;
use std::sync::Mutex;

use clawmcp_broker::{Change, Subscribed};
use clawmcp_pool::List;
use clawmcp_pool::rpc::{Json, Object, meta};

use crate::hub::HubState;
use crate::outbox::Outbox;
use crate::relay::server_failure;
use crate::request::Request;
use crate::{Outcome, invalid_params, lock, resources};

const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Resources];
pub(crate) const UPDATED: &str = "notifications/resources/updated";
const MAX_PER_CLIENT: usize = 1024;

/// One client's subscriptions, by the URI that it used.
#[derive(Default)]
pub(crate) struct Interests(Mutex<HashMap<String, Interest>>);

struct Interest {
    server: String,
    /// As that server knows it.
    uri: String,
    _subscribed: Subscribed,
}

pub(crate) async fn subscribe(request: &Request) -> Outcome {
    request.session.interests.add(&request.hub(), request.text("uri")?).await?;
    Ok(Json::EMPTY)
}

pub(crate) fn unsubscribe(request: &Request) -> Outcome {
    lock(&request.session.interests.0).remove(&request.text("uri")?);
    Ok(Json::EMPTY)
}

/// `subscriptions/listen`, which lasts until the client cancels it or the hub drains.
pub(crate) async fn listen(request: &Request) -> Outcome {
    let (hub, interests) = (request.hub(), Interests::default());
    let asked = request.params.get("notifications").map(Json::members).unwrap_or_default();
    let key = |list: List| format!("{}ListChanged", list.capability());
    let wants = |list| asked.get(&key(list)).is_some_and(Json::is_true);
    let (mut changes, mut granted) = (hub.door.changes(), Object::default());
    for list in LISTS.into_iter().filter(|list| wants(*list)) {
        granted.insert(&key(list), Json::of(&true));
        // This client may never list.
        hub.door.announce(list);
    }
    if let Some(uris) = asked.get("resourceSubscriptions").and_then(Json::items) {
        let mut taken = Vec::new();
        for uri in uris.iter().filter_map(Json::text).take(MAX_PER_CLIENT) {
            taken.extend(interests.add(&hub, uri.clone()).await.ok().map(|()| uri));
        }
        granted.insert("resourceSubscriptions", Json::of(&taken));
    }
    let id = Some(&request.id);
    let acknowledgement = tagged(Object::from([("notifications", granted.to_json())]), id);
    request.out.notify_once("notifications/subscriptions/acknowledged", &acknowledgement);
    while let Some(Some(change)) = hub.draining.run_until_cancelled(changes.next()).await {
        if !request.session.has_seen(&change) {
            interests.tell(&hub, &change, &request.out, wants, id);
        }
    }
    Ok(tagged(Object::default(), id))
}

impl Interests {
    async fn add(&self, hub: &HubState, asked: String) -> Outcome<()> {
        if lock(&self.0).len() >= MAX_PER_CLIENT {
            return Err(invalid_params(format!(
                "a client may subscribe to {MAX_PER_CLIENT} resources at most"
            )));
        }
        let (server, uri) = resources::owner(hub, &asked).await?;
        if !hub.door.may_request(&server, "resources/subscribe") {
            return Err(invalid_params(format!(
                "the user's rules deny the resources of `{server}`"
            )));
        }
        let subscribed =
            hub.door.subscribe(&server, &uri).await.map_err(server_failure(&server))?;
        lock(&self.0).insert(asked, Interest { server, uri, _subscribed: subscribed });
        Ok(())
    }

    /// `listen` is the id of the `subscriptions/listen` that asked, if one did.
    pub(crate) fn tell(
        &self,
        hub: &HubState,
        change: &Change,
        out: &Outbox,
        wants: impl Fn(List) -> bool,
        listen: Option<&Json>,
    ) {
        let list_changed = |list: List| {
            let method = format!("notifications/{}/list_changed", list.capability());
            wants(list).then(|| out.notify_once(&method, &tagged(Object::default(), listen)));
        };
        let updated = |uri: &str, mut params: Object| {
            params.insert("uri", Json::of(uri));
            out.notify_once(UPDATED, &tagged(params, listen));
        };
        match change {
            Change::List(list, _) => list_changed(*list),
            Change::Missed => {
                LISTS.into_iter().for_each(list_changed);
                lock(&self.0).keys().for_each(|uri| updated(uri, Object::default()));
            }
            // A rule may have come since the subscription.
            Change::Notification { server, method, params }
                if &**method == UPDATED && hub.door.may_request(server, "resources/subscribe") =>
            {
                let params = params.members();
                let named = params.text("uri").unwrap_or_default();
                for (asked, Interest { uri, .. }) in
                    lock(&self.0).iter().filter(|(_, it)| it.server == **server)
                {
                    // A server may name a part of the resource that was subscribed to.
                    let is_part = |rest: &&str| {
                        rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?'])
                    };
                    match named.strip_prefix(uri.as_str()).filter(is_part) {
                        Some(rest) if out.has_room() => {
                            updated(&format!("{asked}{rest}"), params.clone())
                        }
                        Some(_) => updated(asked, Object::default()),
                        None => {}
                    }
                }
            }
            Change::Notification { .. } => {}
        }
    }
}

fn tagged(mut params: Object, listen: Option<&Json>) -> Json {
    params.edit_meta(|meta| match listen {
        Some(id) => meta.insert(meta::SUBSCRIPTION_ID, id.clone()),
        None => drop(meta.remove(meta::SUBSCRIPTION_ID)),
    });
    params.to_json()
}
