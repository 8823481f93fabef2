//! One client: its requests in flight, our questions to it, and what it wants to hear of.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use clawmcp_pool::{RpcError, severity};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::dispatch::Request;
use crate::hub::Shared;
use crate::lock;
use crate::news::News;
use crate::rpc::{self, Outbox, Outcome};
use crate::subscriptions::Interests;

const MAX_REQUESTS: usize = 1024;

pub(crate) struct Session {
    pub(crate) id: u64,
    pub(crate) hub: Arc<Shared>,
    /// For messages that belong to no request.
    pub(crate) standing: Outbox,
    pub(crate) interests: Interests,
    /// Cancelled when the client has gone.
    pub(crate) ended: CancellationToken,
    pub(crate) requests: TaskTracker,
    /// The last view that its calls opened with success, until a message takes a link to it.
    pub(crate) last_view: Mutex<Option<String>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From `initialize`.
    capabilities: Option<Arc<Value>>,
    log_level: Option<String>,
    /// Cancels a request, by its id as JSON.
    in_flight: HashMap<String, CancellationToken>,
    questions: HashMap<u64, oneshot::Sender<Outcome>>,
    next_question: u64,
}

impl Session {
    pub(crate) fn new(hub: &Arc<Shared>, standing: Outbox) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            hub: hub.clone(),
            standing,
            interests: Interests::default(),
            ended: hub.stopping.child_token(),
            requests: TaskTracker::new(),
            last_view: Mutex::default(),
            state: Mutex::default(),
        })
    }

    /// Takes one message. A request is answered on `out`, from a task of its own.
    pub(crate) async fn receive(self: &Arc<Self>, mut message: Value, out: &Outbox) {
        let mut take = |key| message.get_mut(key).map(Value::take).unwrap_or_default();
        let (id, params) = (take("id"), take("params"));
        let outcome = match message["method"].as_str() {
            None => return self.take_answer(&id, &mut message),
            Some(method) if id.is_null() => return self.take_notification(method, &params),
            // In line, so that the requests behind it find the session ready.
            Some("initialize")
                if params["_meta"][rpc::PROTOCOL_VERSION] != rpc::STATELESS_VERSION =>
            {
                Ok(self.initialize(&params))
            }
            Some(method) => match Request::new(self, id.clone(), method, params, out)
                .and_then(|request| self.begin(request))
            {
                Ok(()) => return,
                Err(error) => Err(error),
            },
        };
        // Waiting for room here is what slows a client that sends without reading.
        let _ = out.send(rpc::response(id, outcome)).await;
    }

    fn begin(self: &Arc<Self>, request: Request) -> Result<(), RpcError> {
        let (key, cancelled) = (request.id.to_string(), self.ended.child_token());
        let mut state = lock(&self.state);
        let permit = self
            .hub
            .requests
            .clone()
            .try_acquire_owned()
            .ok()
            .filter(|_| state.in_flight.len() < MAX_REQUESTS);
        let permit = permit.ok_or_else(|| {
            RpcError::new(
                rpc::INTERNAL_ERROR,
                "the hub has too many requests at once; try again when some have ended",
            )
        })?;
        if state.in_flight.contains_key(&key) {
            return Err(RpcError::new(
                rpc::INVALID_REQUEST,
                format!("a request with the id {key} is still under way"),
            ));
        }
        state.in_flight.insert(key.clone(), cancelled.clone());

        let this = self.clone();
        self.requests.spawn(async move {
            let (id, out) = (request.id.clone(), request.out.clone());
            let outcome = cancelled.run_until_cancelled(Box::pin(request.serve())).await;
            // The place is kept until the answer is queued, which bounds what an idle reader holds.
            let room = cancelled.run_until_cancelled(out.reserve()).await;
            lock(&this.state).in_flight.remove(&key);
            if let (Some(outcome), Some(Ok(room))) = (outcome, room) {
                room.send(rpc::response(id, outcome));
            }
            drop(permit);
        });
        Ok(())
    }

    fn initialize(self: &Arc<Self>, params: &Value) -> Value {
        let capabilities = Arc::new(rpc::object_or_empty(params["capabilities"].clone()));
        if lock(&self.state).capabilities.replace(capabilities).is_none() {
            let (this, mut reader) = (self.clone(), self.hub.newsroom.reader());
            tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
                while let Some(news) = reader.next().await {
                    for notification in this.notifications_for(&news) {
                        let _ = this.standing.send(notification).await;
                    }
                }
            }));
        }
        let version =
            rpc::SESSION_VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
        let mut result = crate::dispatch::introduction();
        result["protocolVersion"] = version.unwrap_or(rpc::SESSION_VERSIONS[0]).into();
        result["serverInfo"] = crate::dispatch::server_info();
        result
    }

    fn notifications_for(&self, news: &News) -> Vec<Value> {
        match news {
            // It belongs to no call, so with several clients there is no telling whose it is.
            News::Aside(method, params)
                if self.hub.newsroom.has_one_reader()
                    && is_loud_enough(params, self.log_level().as_deref()) =>
            {
                vec![rpc::notification(method, Value::clone(params))]
            }
            news => self.interests.notifications_for(news, |_| true),
        }
    }

    fn take_notification(&self, method: &str, params: &Value) {
        match method {
            "notifications/cancelled" => {
                if let Some(request) =
                    lock(&self.state).in_flight.get(&params["requestId"].to_string())
                {
                    request.cancel();
                }
            }
            "notifications/roots/list_changed" if self.hub.sole_client.is(self) => {
                self.hub.offering.pool().roots_changed()
            }
            _ => {}
        }
    }

    fn take_answer(&self, id: &Value, message: &mut Value) {
        if let Some(waiting) = id.as_u64().and_then(|id| lock(&self.state).questions.remove(&id)) {
            let _ = waiting.send(if message["error"].is_null() {
                Ok(message["result"].take())
            } else {
                Err(RpcError::read(&message["error"]))
            });
        }
    }

    /// Puts a server's request to the client. Dropping the future withdraws it.
    pub(crate) async fn ask(&self, out: &Outbox, method: &str, params: Value) -> Outcome {
        let (answered, answer) = oneshot::channel();
        let id = {
            let mut state = lock(&self.state);
            state.next_question += 1;
            let id = state.next_question;
            state.questions.insert(id, answered);
            id
        };
        let _withdraws = Question { session: self, out, id };
        let asking = async {
            out.send(rpc::request(id, method, params)).await.ok()?;
            tokio::select! {
                answer = answer => answer.ok(),
                () = out.closed() => None,
            }
        };
        self.ended
            .run_until_cancelled(asking)
            .await
            .flatten()
            .unwrap_or_else(|| RpcError::decline(method))
    }

    /// `None` before `initialize`.
    pub(crate) fn capabilities(&self) -> Option<Arc<Value>> {
        lock(&self.state).capabilities.clone()
    }

    pub(crate) fn log_level(&self) -> Option<String> {
        lock(&self.state).log_level.clone()
    }

    pub(crate) fn set_log_level(&self, level: String) -> Outcome {
        severity(&level)
            .ok_or_else(|| rpc::invalid_params(format!("`{level}` is not a log level")))?;
        lock(&self.state).log_level = Some(level);
        Ok(json!({}))
    }
}

/// Without a level, a session hears whatever servers choose to say.
pub(crate) fn is_loud_enough(log: &Value, level: Option<&str>) -> bool {
    level
        .and_then(severity)
        .zip(log["level"].as_str().and_then(severity))
        .is_none_or(|(wanted, actual)| actual >= wanted)
}

struct Question<'s> {
    session: &'s Session,
    out: &'s Outbox,
    id: u64,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        if lock(&self.session.state).questions.remove(&self.id).is_some() {
            let _ = self.out.try_send(rpc::notification(
                "notifications/cancelled",
                json!({"requestId": self.id}),
            ));
        }
    }
}
