//! Serves one server to a pool in another process, which filters, decides and records for itself.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::Server;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::caller::{OPERATOR_MARK, dismissed};
use crate::instance::FAILURE;
use crate::rpc::{Json, Line, Lines, MAX_MESSAGE_BYTES, Message, meta, queue, write_lines};
use crate::{Caller, Error, Event, List, Member, Pool, PoolOptions, RawAnswer, RpcError, lock};

/// Past this, notifications are dropped until the guest has read on.
const MAX_UNREAD_BYTES: usize = 16 * 1024 * 1024;
const RESUBSCRIBE_PAUSE: Duration = Duration::from_secs(1);

/// The far end of a [`super::Dialer`]'s connection.
pub struct Guest {
    member: Member,
    peer: Arc<Peer>,
    outgoing: queue::Receiver,
}

struct Peer {
    /// Apart from the ids of a hub's sessions, which count up.
    id: u64,
    capabilities: Json,
    out: queue::Sender,
    /// Dropping one cancels it.
    requests: Mutex<HashMap<Json, DropGuard>>,
    subscriptions: Mutex<HashMap<String, DropGuard>>,
    questions: Mutex<HashMap<u64, oneshot::Sender<Result<Json, RpcError>>>>,
    last_question: AtomicU64,
}

/// The peer as the caller of one request, or of none.
struct Relay {
    peer: Arc<Peer>,
    progress_token: Option<Json>,
    is_operator: bool,
}

impl Guest {
    /// `capabilities` are the guest's own. It may read the cache, and so block.
    pub fn new(
        server: Arc<Server>,
        options: PoolOptions,
        capabilities: Json,
    ) -> Result<Self, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(u64::MAX);
        let (out, outgoing) = queue::new();
        let peer = Arc::new(Peer {
            id: NEXT_ID.fetch_sub(1, Ordering::Relaxed),
            capabilities,
            out,
            requests: Mutex::default(),
            subscriptions: Mutex::default(),
            questions: Mutex::default(),
            last_question: AtomicU64::new(0),
        });
        let (told, name) = (peer.clone(), server.name().to_owned());
        let options = options
            .client(Arc::new(Relay {
                peer: peer.clone(),
                progress_token: None,
                is_operator: false,
            }))
            .observer(move |_, event| told.tell(event));
        let member = Pool::new([server], options).member(&name)?.clone();
        Ok(Self { member, peer, outgoing })
    }

    /// Serves until the guest hangs up.
    pub async fn serve(self, input: impl AsyncRead + Unpin, output: impl AsyncWrite + Unpin) {
        let (Self { member, peer, outgoing }, ended) = (self, CancellationToken::new());
        let _ends = ended.clone().drop_guard();
        let reading = async {
            let mut lines = Lines::new(input, 2 * MAX_MESSAGE_BYTES);
            while let Some(Line::Whole(line)) = lines.next().await {
                for message in Message::read(&line).unwrap_or_default() {
                    peer.receive(message, &member, &ended);
                }
                peer.out.drained_to(MAX_UNREAD_BYTES).await;
            }
        };
        let mut failure = member.failure();
        let telling = async {
            while failure.changed().await.is_ok() {
                let reason = Json::of(&*failure.borrow_and_update());
                peer.notify(FAILURE, &Json::object([("reason", &reason)]));
            }
        };
        tokio::select! {
            _ = write_lines(outgoing, output) => {}
            () = telling => {}
            () = reading => {}
        }
    }
}

impl Peer {
    fn receive(self: &Arc<Self>, message: Message, member: &Member, ended: &CancellationToken) {
        match message {
            Message::Response { id, outcome } => {
                let waiting = Message::number(&id).and_then(|id| lock(&self.questions).remove(&id));
                let _ = waiting.map(|waiting| waiting.send(outcome));
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                lock(&self.requests).remove(&params.get("requestId").unwrap_or(Json::NULL));
            }
            Message::Notification { method, params } => member.notify(&method, params),
            Message::Request { id, method, params } => {
                let (cancelled, ended) = (ended.child_token(), ended.clone());
                lock(&self.requests).insert(id.clone(), cancelled.clone().drop_guard());
                let (this, member) = (self.clone(), member.clone());
                tokio::spawn(cancelled.run_until_cancelled_owned(async move {
                    let outcome = this.answer(&member, &method, &params, &ended).await;
                    this.out.push(Message::response(&id, outcome.map_err(|it| it.to_relayed())));
                    lock(&this.requests).remove(&id);
                }));
            }
        }
    }

    async fn answer(
        self: &Arc<Self>,
        member: &Member,
        method: &str,
        params: &Json,
        ended: &CancellationToken,
    ) -> Result<Json, Error> {
        let uri = || params.get("uri").and_then(|uri| uri.text()).unwrap_or_default();
        match method {
            "initialize" => {
                member.start().await?;
                return Ok(Json::of(&member.greeting()));
            }
            "tools/list" => {
                drop(member.watch(List::Tools, Duration::ZERO));
                return Ok(member.catalog().await?.listed());
            }
            "ping" => {}
            "resources/subscribe" => {
                let (first, wanted) = (member.subscribe(&uri()).await?, ended.child_token());
                lock(&self.subscriptions).insert(uri(), wanted.clone().drop_guard());
                let keeping = self.clone().keep(member.clone(), uri(), first);
                tokio::spawn(wanted.run_until_cancelled_owned(keeping));
            }
            "resources/unsubscribe" => drop(lock(&self.subscriptions).remove(&uri())),
            _ => {
                if let Some(list) = List::ALL.into_iter().find(|list| list.method() == method) {
                    drop(member.watch(list, Duration::ZERO));
                    let items = member.items(list).await?;
                    let items = Json::array(items.iter().map(|item| item.json.clone()));
                    return Ok(Json::object([(list.key(), &items)]));
                }
                let mut params = params.members();
                let progress_token = params.edit_meta(|meta| meta.remove(meta::PROGRESS_TOKEN));
                let is_operator = params.edit_meta(|meta| meta.remove(OPERATOR_MARK)).is_some();
                let caller = Arc::new(Relay { peer: self.clone(), progress_token, is_operator });
                return member.request(method, params, Some(caller)).await;
            }
        }
        Ok(Json::EMPTY)
    }

    /// The guest's connection outlasts the server's, so it would not know to subscribe again.
    async fn keep(self: Arc<Self>, member: Member, uri: String, first: crate::Subscription) {
        let mut subscription = Ok(first);
        loop {
            if let Ok(subscription) = &subscription {
                subscription.lost().await;
            }
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
            subscription = member.subscribe(&uri).await;
            if subscription.is_ok() {
                let params = Json::object([("uri", &Json::of(&uri))]);
                self.notify("notifications/resources/updated", &params);
            }
        }
    }

    fn tell(&self, event: Event<'_>) {
        match event {
            Event::Notification(method, params) => self.notify(method, params),
            Event::Listed => {
                for list in ["tools", "prompts", "resources"] {
                    let method = format!("notifications/{list}/list_changed");
                    self.out.push_once(Message::notification(&method, &Json::EMPTY));
                }
            }
            _ => {}
        }
    }

    fn notify(&self, method: &str, params: &Json) {
        if self.out.backlog() < MAX_UNREAD_BYTES {
            self.out.push(Message::notification(method, params));
        }
    }
}

impl Caller for Relay {
    fn notify_raw(&self, method: &str, params: Json) {
        match (method, &self.progress_token) {
            ("notifications/progress", Some(token)) => {
                self.peer.notify(method, &params.with(meta::PROGRESS_TOKEN, token.clone()))
            }
            _ => self.peer.notify(method, &params),
        }
    }

    fn answer_raw<'a>(&'a self, method: &'a str, params: Json) -> RawAnswer<'a> {
        Box::pin(async move {
            let (peer, (answered, answer)) = (&*self.peer, oneshot::channel());
            let id = peer.last_question.fetch_add(1, Ordering::Relaxed) + 1;
            lock(&peer.questions).insert(id, answered);
            let _withdraws = Question { peer, id };
            peer.out.push(Message::request(id, method, &params));
            tokio::select! {
                Ok(answer) = answer => answer,
                () = peer.out.closed() => dismissed(method),
            }
        })
    }

    fn client_id(&self) -> Option<u64> {
        Some(self.peer.id)
    }

    fn is_operator(&self) -> bool {
        self.is_operator
    }

    fn capabilities(&self) -> Option<Json> {
        Some(self.peer.capabilities.clone())
    }
}

struct Question<'p> {
    peer: &'p Peer,
    id: u64,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        if lock(&self.peer.questions).remove(&self.id).is_some() {
            let params = Json::object([("requestId", &Json::of(&self.id))]);
            self.peer.notify("notifications/cancelled", &params);
        }
    }
}
