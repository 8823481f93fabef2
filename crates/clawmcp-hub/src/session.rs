//! One client: its requests in flight, our questions to it, and what it wants to hear of.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use clawmcp_broker::{Change, Changes, Listing};
use clawmcp_pool::rpc::{self, Json, Message, code, meta, severity};
use clawmcp_pool::{Caller, List, RpcError, Unattended};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::hub::HubState;
use crate::outbox::Outbox;
use crate::request::Request;
use crate::subscriptions::{Interests, UPDATED};
use crate::{Outcome, greeting, invalid_params, lock, shapes};

pub(crate) const LISTEN: &str = "subscriptions/listen";
const CANCELLED: &str = "notifications/cancelled";
const MAX_REQUESTS: u32 = 1024;
/// A large request counts as one more for each this many bytes.
const BYTES_PER_REQUEST: usize = 128 * 1024;

pub(crate) struct Session {
    pub(crate) id: u64,
    pub(crate) hub: Arc<HubState>,
    /// For messages that belong to no request.
    pub(crate) standing: Outbox,
    pub(crate) interests: Interests,
    /// Cancelled when the client has gone.
    pub(crate) ended: CancellationToken,
    pub(crate) requests: TaskTracker,
    /// The last view that its calls opened with success, until its next call.
    pub(crate) last_view: Mutex<Option<String>>,
    /// The servers whose Apps it has read.
    pub(crate) app_servers: Mutex<HashSet<String>>,
    /// Cancelled when it has been answered `initialize`, and so may be told and asked things.
    pub(crate) greeted: CancellationToken,
    /// It has made a request that stood alone.
    pub(crate) was_stateless: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From `initialize`.
    capabilities: Option<Json>,
    log_level: Option<String>,
    /// Cancels a request, by its id.
    in_flight: HashMap<Json, CancellationToken>,
    load: u32,
    questions: HashMap<u64, oneshot::Sender<Outcome>>,
    next_question: u64,
    /// The digest of each list that it was last given.
    given: HashMap<List, u64>,
}

impl Session {
    pub(crate) fn new(hub: &Arc<HubState>, standing: Outbox) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            hub: hub.clone(),
            standing,
            interests: Interests::default(),
            ended: hub.stopping.child_token(),
            requests: TaskTracker::new(),
            last_view: Mutex::default(),
            app_servers: Mutex::default(),
            greeted: CancellationToken::new(),
            was_stateless: AtomicBool::new(false),
            state: Mutex::new(State { next_question: hub.last_question, ..State::default() }),
        })
    }

    /// Takes one message. A request is answered on `out`, from a task of its own.
    pub(crate) fn receive(self: &Arc<Self>, message: Message, out: &Outbox) {
        match message {
            Message::Response { id, outcome } => {
                let waiting =
                    Message::number(&id).and_then(|id| lock(&self.state).questions.remove(&id));
                let _ = waiting.map(|waiting| waiting.send(outcome));
            }
            Message::Notification { method, params } => self.take_notification(&method, &params),
            Message::Request { id, method, params } => {
                // In line, so that the requests behind it find the session ready.
                if method == "initialize"
                    && stated_version(&params).as_deref() != Some(rpc::STATELESS_VERSION)
                {
                    let capabilities = params.get("capabilities").filter(Json::is_object);
                    lock(&self.state).capabilities = Some(capabilities.unwrap_or(Json::EMPTY));
                }
                let request = Request::new(self, id.clone(), &method, &params, out);
                if let Err(error) =
                    request.and_then(|it| self.begin(it, method, params.bytes().len()))
                {
                    out.respond(&id, Err(error));
                }
            }
        }
    }

    fn begin(self: &Arc<Self>, request: Request, method: String, bytes: usize) -> Outcome<()> {
        let (id, cancelled) = (request.id.clone(), self.ended.child_token());
        let weight = u32::try_from(1 + bytes / BYTES_PER_REQUEST).unwrap_or(u32::MAX);
        let mut state = lock(&self.state);
        let room = if method == LISTEN { &self.hub.listens } else { &self.hub.requests };
        let permit = room.clone().try_acquire_many_owned(weight).ok();
        let permit = permit.filter(|_| state.load < MAX_REQUESTS).ok_or_else(|| {
            let reason = "the hub has too many requests at once; try again when some have ended";
            RpcError::new(code::INTERNAL_ERROR, reason)
        })?;
        if state.in_flight.contains_key(&id) {
            let reason = format!("a request with the id {id} is still under way");
            return Err(RpcError::new(code::INVALID_REQUEST, reason));
        }
        state.in_flight.insert(id.clone(), cancelled.clone());
        state.load += weight;

        let (this, out) = (self.clone(), request.out.clone());
        self.requests.spawn(async move {
            let outcome = cancelled.run_until_cancelled(Box::pin(request.serve(&method))).await;
            let mut state = lock(&this.state);
            state.in_flight.remove(&id);
            state.load -= weight;
            drop((state, permit));
            if let Some(outcome) = outcome.or_else(|| this.cut_short()) {
                out.respond(&id, outcome);
            }
        });
        Ok(())
    }

    /// A client would otherwise wait out its own timeout for a request that a drain has given up on.
    fn cut_short(&self) -> Option<Outcome> {
        let reason = "the hub was stopped before this request ended, so it may or may not have had an effect";
        (self.hub.draining.is_cancelled() && self.hub.stopping.is_cancelled())
            .then(|| Err(RpcError::new(code::INTERNAL_ERROR, reason)))
    }

    pub(crate) async fn greet(self: &Arc<Self>, version: Option<String>) -> Outcome {
        let changes = self.hub.door.changes();
        let greeting = greeting::initialize(&self.hub, version).await?;
        self.pass_on(changes);
        Ok(greeting)
    }

    /// In place of `initialize`, which another replica has answered.
    pub(crate) fn resume(self: &Arc<Self>, capabilities: Json) {
        lock(&self.state).capabilities = Some(capabilities);
        self.pass_on(self.hub.door.changes());
    }

    fn pass_on(self: &Arc<Self>, mut changes: Changes) {
        if !self.greeted.is_cancelled() {
            self.greeted.cancel();
            let this = self.clone();
            tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
                while let Some(change) = changes.next().await {
                    this.tell(&change);
                }
            }));
        }
    }

    /// Whether it answers a question, or cancels a request, that is not open here.
    pub(crate) fn has_no_use_for(&self, message: &Message) -> bool {
        let state = lock(&self.state);
        match message {
            Message::Response { id, .. } => {
                Message::number(id).is_some_and(|id| !state.questions.contains_key(&id))
            }
            Message::Notification { method, params } if method == CANCELLED => {
                params.get("requestId").is_some_and(|id| !state.in_flight.contains_key(&id))
            }
            _ => false,
        }
    }

    fn tell(&self, change: &Change) {
        match change {
            // It belongs to no call, so with several clients there is no telling whose it is.
            Change::Notification { method, params, .. }
                if ["notifications/message", "notifications/elicitation/complete"]
                    .contains(&&**method) =>
            {
                if self.hub.door.has_one_listener()
                    && is_loud_enough(params, self.log_level().as_deref())
                {
                    self.standing.notify(method, params);
                }
            }
            Change::Notification { method, params, .. }
                if self.hub.single.is_some() && &**method != UPDATED =>
            {
                self.standing.notify(method, params);
            }
            Change::Notification { server, method, params }
                if &**method == "notifications/tasks/status" =>
            {
                self.hub
                    .tasks
                    .status_for(self, server, params)
                    .inspect(|it| self.standing.notify(method, it));
            }
            _ if self.has_seen(change) => {}
            _ => self.interests.tell(&self.hub, change, &self.standing, |_| true, None),
        }
    }

    fn take_notification(&self, method: &str, params: &Json) {
        match method {
            CANCELLED => {
                let id = params.get("requestId").unwrap_or(Json::NULL);
                lock(&self.state).in_flight.get(&id).inspect(|request| request.cancel());
            }
            "notifications/roots/list_changed" if self.hub.sole_client.is(self) => {
                self.hub.broker.roots_changed()
            }
            // A request without an id would pass no rule.
            _ if method == "notifications/initialized" || !method.starts_with("notifications/") => {
            }
            _ => {
                let member =
                    self.hub.single.as_ref().and_then(|server| self.hub.door.member(server).ok());
                member.inspect(|member| member.notify(method, params.clone()));
            }
        }
    }

    /// Notes that the client is about to be given this.
    pub(crate) fn give<T>(&self, list: List, listing: Listing<T>) -> T {
        lock(&self.state).given.insert(list, listing.digest);
        listing.items
    }

    /// Announcing what its own request brought would have a client list for ever.
    pub(crate) fn has_seen(&self, change: &Change) -> bool {
        matches!(change, Change::List(list, digest) if lock(&self.state).given.get(list) == Some(digest))
    }

    /// Puts a server's request to the client. Dropping the future withdraws it.
    pub(crate) async fn ask(&self, out: &Outbox, method: &str, params: Json) -> Outcome {
        let (answered, answer) = oneshot::channel();
        let id = {
            let mut state = lock(&self.state);
            if state.next_question == 0 && self.hub.peers.is_some() {
                // Other replicas ask the same client. Some clients keep an id in 32 bits.
                state.next_question = RandomState::new().hash_one(self.id) >> 34;
            }
            state.next_question += 1;
            let id = state.next_question;
            state.questions.insert(id, answered);
            id
        };
        let _withdraws = Question { session: self, out, id };
        out.ready_for_request().await;
        out.0.push(Message::request(id, method, &shapes::question(params, false)));
        tokio::select! {
            Ok(answer) = answer => return answer,
            () = out.0.closed() => {}
            () = self.ended.cancelled() => {}
        }
        Unattended.answer_raw(method, Json::EMPTY).await
    }

    /// `None` before `initialize`.
    pub(crate) fn capabilities(&self) -> Option<Json> {
        lock(&self.state).capabilities.clone()
    }

    pub(crate) fn log_level(&self) -> Option<String> {
        lock(&self.state).log_level.clone()
    }

    pub(crate) fn set_log_level(&self, level: String) -> Outcome {
        severity(&level).ok_or_else(|| invalid_params(format!("`{level}` is not a log level")))?;
        lock(&self.state).log_level = Some(level);
        Ok(Json::EMPTY)
    }
}

/// The protocol version in a request's `_meta`.
pub(crate) fn stated_version(params: &Json) -> Option<String> {
    params.get("_meta")?.get(meta::PROTOCOL_VERSION)?.text()
}

/// Without a level, a session hears whatever servers choose to say.
pub(crate) fn is_loud_enough(log: &Json, level: Option<&str>) -> bool {
    let actual = || severity(&log.get("level")?.text()?);
    level.and_then(severity).is_none_or(|wanted| actual().is_none_or(|actual| actual >= wanted))
}

struct Question<'s> {
    session: &'s Session,
    out: &'s Outbox,
    id: u64,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        if lock(&self.session.state).questions.remove(&self.id).is_some() {
            self.out.notify(CANCELLED, &Json::object([("requestId", &Json::of(&self.id))]));
        }
    }
}
