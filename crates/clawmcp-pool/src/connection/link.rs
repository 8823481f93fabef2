//! Our requests on one transport: their ids, timeouts and cancellation.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, RwLock, mpsc, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::incoming::ATTRIBUTION_WAIT;
use super::roots::Roots;
use super::router::{Outcome, Router};
use crate::caller::OPERATOR_MARK;
use crate::instance::Instance;
use crate::rpc::{Json, Message, Object, meta};
use crate::scope::Scope;
use crate::wire::{Header, Incoming, Outgoing, Wire, routing_headers, trace_headers};
use crate::{Caller, Error, ErrorKind, lock};

/// A timeout is counted in this many ticks. However long this process is suspended, that is one.
const TICKS: u32 = 8;
/// Progress extends a request's timeout, but not beyond this many times its length.
const MAX_EXTENSION: u32 = 100;

/// How long a shared server may go on with a cancelled request, whose questions are no other's.
const SHARED_DOUBT: Duration = Duration::from_mins(1);

pub(super) struct Link {
    pub(super) instance: Arc<Instance>,
    pub(super) wire: Wire,
    pub(super) router: Mutex<Router>,
    pub(super) scope: Scope,
    /// Told when a request has timed out or was cancelled.
    pub(super) abandoned: Notify,
    pub(super) roots: watch::Sender<Roots>,
    /// Read by each call on a shared server, and written while its roots are exchanged.
    pub(super) roots_in_use: RwLock<()>,
    /// Told whenever a request has ended.
    pub(super) settled: Notify,
    /// How many subscriptions there are to each resource. A server does not count them.
    pub(super) subscribers: Mutex<HashMap<Json, usize>>,
}

#[derive(Clone, Default)]
pub(crate) struct Request<'r> {
    pub(crate) method: &'r str,
    pub(crate) params: Object,
    pub(crate) caller: Option<Arc<dyn Caller>>,
    pub(crate) headers: Vec<Header>,
    /// For `subscriptions/listen`: cancelled when the server has taken it.
    pub(crate) acknowledged: Option<CancellationToken>,
}

/// Dropping it before its answer tells the server.
struct Pending<'l> {
    link: &'l Arc<Link>,
    id: u64,
    is_cancellable: bool,
}

impl<'r> Request<'r> {
    pub(crate) fn new(method: &'r str, params: impl Into<Object>) -> Self {
        Self { method, params: params.into(), ..Self::default() }
    }
}

impl Link {
    pub(super) fn new(
        instance: &Arc<Instance>,
        (wire, inbox): (Wire, mpsc::Receiver<Incoming>),
        scope: &Scope,
    ) -> Arc<Self> {
        let (instance, router, abandoned) = (instance.clone(), Mutex::default(), Notify::new());
        let link = Arc::new(Self {
            instance,
            wire,
            router,
            scope: scope.clone(),
            abandoned,
            roots: watch::Sender::default(),
            roots_in_use: RwLock::default(),
            settled: Notify::new(),
            subscribers: Mutex::default(),
        });
        scope.spawn(link.clone().receive(inbox));
        link
    }

    /// Sends one request, and waits for its answer while the server is never silent for `limit`.
    pub(super) async fn exchange(
        self: &Arc<Self>,
        request: Request<'_>,
        limit: Duration,
    ) -> Outcome {
        let Request { method, mut params, caller, mut headers, acknowledged } = request;
        let is_greeting = method == "initialize"
            || (method == "server/discover" && lock(&self.router).last_id == 0);
        let is_marked = self.wire.is_dialed() && caller.as_ref().is_some_and(|it| it.is_operator());
        let (id, mut answer) = lock(&self.router).add(caller, acknowledged);
        let _pending = Pending { link: self, id, is_cancellable: !is_greeting };
        if self.scope.has_ended() {
            return Err(self.scope.cause());
        }
        let mut trace = Vec::new();
        if self.wire.is_http() {
            headers.extend(routing_headers(method, &params));
            trace = trace_headers(&params);
        }
        if method != "initialize" {
            params.edit_meta(|meta| {
                meta.insert(meta::PROGRESS_TOKEN, Json::of(&id));
                meta.remove(OPERATOR_MARK);
                if is_marked {
                    meta.insert(OPERATOR_MARK, Json::of(&true));
                }
            });
        }
        let text = Message::request(id, method, &params.to_json());
        drop(params);
        let mut answered = pin!(async {
            tokio::select! {
                biased;
                answer = &mut answer => answer.unwrap_or_else(|_| Err(self.scope.cause())),
                Err(error) = self.wire.send(Outgoing { text, id: Some(id), headers, trace }) => {
                    lock(&self.router).abandon(id, Duration::ZERO);
                    Err(error)
                }
            }
        });
        let (mut silent, mut total) = (0, 0);
        while silent < TICKS && total < TICKS * MAX_EXTENSION {
            if let Ok(outcome) = timeout(limit / TICKS, &mut answered).await {
                return outcome;
            }
            if let Some(route) = lock(&self.router).requests.get_mut(&id) {
                let is_listening =
                    route.acknowledged.as_ref().is_some_and(CancellationToken::is_cancelled);
                let is_held = is_listening || route.is_asking();
                silent = if std::mem::take(&mut route.has_progressed) || is_held {
                    0
                } else {
                    silent + 1
                };
                total += u32::from(!is_held);
            }
        }
        let output = self.wire.recent_output();
        let message =
            format!("no answer to {method} within {limit:?} (`requestTimeoutMs`){output}");
        Err(Error::new(ErrorKind::Timeout, message))
    }

    pub(super) async fn notify(&self, method: &str, params: &Json) -> Result<(), Error> {
        lock(&self.router).notified();
        self.wire.send(Outgoing::plain(Message::notification(method, params))).await
    }
}

/// Like [`timeout`], but time in which this process is suspended hardly counts.
pub(super) async fn timeout_awake<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    for _ in 0..TICKS {
        if let Ok(outcome) = timeout(limit / TICKS, &mut work).await {
            return Some(outcome);
        }
    }
    None
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let is_shared = self.link.instance.occupants.are_any();
        let doubt = if is_shared { SHARED_DOUBT } else { ATTRIBUTION_WAIT };
        let is_unanswered = lock(&self.link.router).abandon(self.id, doubt);
        self.link.settled.notify_waiters();
        if is_unanswered && self.is_cancellable && tokio::runtime::Handle::try_current().is_ok() {
            let (link, params) =
                (self.link.clone(), Json::object([("requestId", &Json::of(&self.id))]));
            link.abandoned.notify_one();
            self.link.scope.spawn_before_end(async move {
                if !link.wire.cancels_by_hanging_up() {
                    let _ = link.notify("notifications/cancelled", &params).await;
                }
            });
        }
    }
}
