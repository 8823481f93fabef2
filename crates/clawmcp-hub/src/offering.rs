//! Keeps the hub's lists current, tells clients when they change, and never lets one slow server
//! hold up the rest.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_registry::internal::LivePool;
use clawmcp_registry::internal::activity::Recorder;
use clawmcp_registry::pool::{Error, ErrorKind, List, OfferedTool, Pool, Toolbox};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::lock;
use crate::news::{News, Newsroom};

/// A list waits for servers as long as one of them has answered this recently...
const QUIET_PATIENCE: Duration = Duration::from_secs(5);
/// ...but ends before clients give up on it.
const TOTAL_PATIENCE: Duration = Duration::from_secs(25);
/// Changes that come together are announced together.
const ANNOUNCEMENT_PAUSE: Duration = Duration::from_millis(50);
/// For this long after a server has asked for a login, the pool repeats that without trying.
const LOGIN_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Offering {
    live: LivePool,
    newsroom: Arc<Newsroom>,
    recorder: Arc<Recorder>,
    state: Mutex<State>,
    unannounced: Notify,
}

#[derive(Default)]
struct State {
    /// Made again when it is needed after a change.
    toolbox: Option<Arc<Toolbox>>,
    /// The tools that clients were last told of. `None` until one has listed anything.
    announced: Option<Arc<Toolbox>>,
    /// The other lists that some client has asked for.
    wanted: HashSet<List>,
    /// Servers that a list has gone on without. No list waits for them until they have answered.
    overdue: HashSet<String>,
}

/// One server's part of a list.
pub(crate) struct Share {
    pub(crate) server: String,
    pub(crate) prefix: String,
    pub(crate) items: Arc<[Value]>,
}

impl Offering {
    pub(crate) fn start(
        live: LivePool,
        newsroom: Arc<Newsroom>,
        recorder: Arc<Recorder>,
        stopping: &CancellationToken,
    ) -> Arc<Self> {
        let this = Arc::new(Self {
            live,
            newsroom,
            recorder,
            state: Mutex::default(),
            unannounced: Notify::new(),
        });
        tokio::spawn(stopping.clone().run_until_cancelled_owned(this.clone().keep_current()));
        tokio::spawn(stopping.clone().run_until_cancelled_owned(this.clone().announce()));
        this
    }

    pub(crate) fn pool(&self) -> Arc<Pool> {
        self.live.pool()
    }

    /// The tools of every server that answers in time. Those that answer later are announced.
    pub(crate) async fn tools(self: &Arc<Self>) -> Arc<Toolbox> {
        self.gather(|this, server| async move { this.load(&server).await }).await;
        self.shown()
    }

    /// What is known, for a client that from now on is told of changes.
    fn shown(&self) -> Arc<Toolbox> {
        let toolbox = self.known();
        lock(&self.state).announced.get_or_insert_with(|| toolbox.clone());
        toolbox
    }

    /// The tool of this offered name. `Err` has the server that might have had it, and its failure.
    pub(crate) async fn tool(&self, name: &str) -> Result<Option<OfferedTool>, (String, Error)> {
        if let Some(tool) = self.known().tool(name) {
            return Ok(Some(tool.clone()));
        }
        let pool = self.pool();
        let mut failure = None;
        for (server, _) in pool.servers().filter(|(_, prefix)| strip_prefix(name, prefix).is_some())
        {
            let mut loaded = self.load(server.name()).await;
            // The cache may be older than the tool.
            if loaded.is_ok() && self.known().tool(name).is_none() {
                loaded = match pool.start(server.name()).await {
                    Ok(()) => self.load(server.name()).await,
                    failed => failed,
                };
            }
            failure = failure.or(loaded.err().map(|error| (server.name().to_owned(), error)));
        }
        self.known()
            .tool(name)
            .cloned()
            .map_or_else(|| failure.map_or(Ok(None), Err), |tool| Ok(Some(tool)))
    }

    /// One of the other lists, from every server that answers in time and is not hidden.
    pub(crate) async fn list(self: &Arc<Self>, list: List) -> Vec<Share> {
        lock(&self.state).wanted.insert(list);
        let mut shares = self
            .gather(move |this, server| async move {
                this.load(&server).await?;
                this.pool().list(&server, list).await
            })
            .await;
        let toolbox = self.shown();
        let visible: HashSet<&str> = toolbox.tools().map(OfferedTool::server).collect();
        shares.retain(|(server, ..)| visible.contains(server.as_str()));
        shares.into_iter().map(|(server, prefix, items)| Share { server, prefix, items }).collect()
    }

    /// Whether any tool of this server is offered. If none is, nothing else of it is either.
    pub(crate) async fn is_visible(&self, server: &str) -> Result<bool, Error> {
        self.load(server).await?;
        Ok(self.known().tools().any(|tool| tool.server() == server))
    }

    /// Asks every server, each in a task that goes on if the wait ends. Returns the name, prefix and
    /// answer of those that answered, in the config's order.
    async fn gather<T: Send + 'static, F>(
        self: &Arc<Self>,
        ask: impl Fn(Arc<Self>, String) -> F,
    ) -> Vec<(String, String, T)>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let pool = self.pool();
        let mut answers: Vec<_> = pool
            .servers()
            .map(|(server, prefix)| (server.name().to_owned(), prefix.to_owned(), None))
            .collect();
        let mut awaited = HashSet::new();
        let mut tasks = FuturesUnordered::new();
        for (index, (server, ..)) in answers.iter().enumerate() {
            let (this, name, asking) =
                (self.clone(), server.clone(), ask(self.clone(), server.clone()));
            if !lock(&self.state).overdue.contains(server) {
                awaited.insert(index);
            }
            tasks.push(tokio::spawn(async move {
                let answer = asking.await.ok();
                if answer.is_some() && lock(&this.state).overdue.remove(&name) {
                    this.announce_other_lists();
                }
                (index, answer)
            }));
        }
        let last_chance = Instant::now() + TOTAL_PATIENCE;
        while !awaited.is_empty() {
            let Ok(Some(finished)) =
                timeout_at(last_chance.min(Instant::now() + QUIET_PATIENCE), tasks.next()).await
            else {
                break;
            };
            if let Ok((index, answer)) = finished {
                awaited.remove(&index);
                answers[index].2 = answer;
            }
        }
        lock(&self.state).overdue.extend(awaited.into_iter().map(|index| answers[index].0.clone()));
        answers
            .into_iter()
            .filter_map(|(server, prefix, answer)| Some((server, prefix, answer?)))
            .collect()
    }

    /// Brings one server's catalog up to date, which starts it only if nothing is known of it.
    async fn load(&self, server: &str) -> Result<(), Error> {
        let catalog = self.pool().catalog(server).await?;
        let mut state = lock(&self.state);
        let shown = state.toolbox.as_ref().and_then(|toolbox| toolbox.catalog(server));
        if !shown.is_some_and(|shown| Arc::ptr_eq(shown, &catalog)) {
            state.toolbox = None;
            self.unannounced.notify_one();
        }
        Ok(())
    }

    fn known(&self) -> Arc<Toolbox> {
        lock(&self.state)
            .toolbox
            .get_or_insert_with(|| Arc::new(self.pool().known_toolbox()))
            .clone()
    }

    async fn keep_current(self: Arc<Self>) {
        let mut live = self.live.clone();
        loop {
            tokio::select! {
                suspects = self.newsroom.next_suspects() => {
                    for server in suspects {
                        tokio::spawn(self.clone().check(server));
                    }
                    // A server that says "changed" without end is listed at a bearable rate.
                    sleep(ANNOUNCEMENT_PAUSE).await;
                }
                () = live.changed() => self.take_up_new_pool(),
            }
        }
    }

    /// Lists a running server again. The pool itself reports a change in the lists besides tools.
    async fn check(self: Arc<Self>, server: String) {
        if let Err(error) = self.load(&server).await {
            return self.recorder.note(&server, &error.to_string());
        }
        let wanted = lock(&self.state).wanted.clone();
        for list in wanted {
            let _ = self.pool().list(&server, list).await;
        }
    }

    fn take_up_new_pool(self: &Arc<Self>) {
        let is_listed = {
            let mut state = lock(&self.state);
            state.toolbox = None;
            state.overdue.clear();
            state.announced.is_some()
        };
        self.unannounced.notify_one();
        // A restarted server may have other prompts and resources, and the same tools.
        self.announce_other_lists();
        for (server, _) in self.pool().servers().filter(|_| is_listed) {
            let (this, server) = (self.clone(), server.name().to_owned());
            tokio::spawn(async move {
                let loaded = this.load(&server).await;
                if loaded.is_err_and(|error| error.kind() == ErrorKind::Unauthorized) {
                    sleep(LOGIN_PAUSE).await;
                    let _ = this.load(&server).await;
                }
            });
        }
    }

    async fn announce(self: Arc<Self>) {
        loop {
            self.unannounced.notified().await;
            sleep(ANNOUNCEMENT_PAUSE).await;
            let Some(before) = lock(&self.state).announced.clone() else { continue };
            let now = self.known();
            // Also lets go of the old toolbox, which keeps removed servers running.
            lock(&self.state).announced = Some(now.clone());
            if !before
                .tools()
                .map(OfferedTool::definition)
                .eq(now.tools().map(OfferedTool::definition))
            {
                self.newsroom.publish(News::ListChanged("tools"));
                self.announce_other_lists();
            }
        }
    }

    fn announce_other_lists(&self) {
        let wanted = lock(&self.state).wanted.clone();
        for (list, name) in [(List::Prompts, "prompts"), (List::Resources, "resources")] {
            if wanted.contains(&list) {
                self.newsroom.publish(News::ListChanged(name));
            }
        }
    }
}

/// What follows `prefix__` in an offered name.
pub(crate) fn strip_prefix<'n>(name: &'n str, prefix: &str) -> Option<&'n str> {
    name.strip_prefix(prefix)?.strip_prefix("__")
}
