//! One run of a tool that has an App. All of it but the descriptor lives in memory only.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use clawmcp_pool::rpc::Json;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::document::Document;
use crate::files::OpenFile;
use crate::wire::{Asker, Opener, State, Summary};
use crate::{Descriptor, Source, lock, now_ms};

/// For the arguments, and for the result.
const MAX_PAYLOAD_BYTES: usize = 6 * 1024 * 1024;
/// A result that is older when it is first shown is marked with its time too.
const FRESH_MS: u64 = 60_000;

pub(crate) struct View {
    /// Its call id is the view's id.
    pub(crate) descriptor: Descriptor,
    /// The tool's definition, if it is known.
    pub(crate) tool: Value,
    pub(crate) arguments: Value,
    /// The one that it was opened in, whose agent's policy holds for it.
    pub(crate) conversation: Option<String>,
    pub(crate) file: Option<OpenFile>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) backing: watch::Sender<Backing>,
    pub(crate) run: watch::Sender<Run>,
    pub(crate) cancelled: CancellationToken,
    /// Its lease is over.
    pub(crate) ended: CancellationToken,
    document: OnceCell<Document>,
    last_used: Mutex<Instant>,
    /// On how many pages it is.
    showings: AtomicUsize,
    was_shown: AtomicBool,
    /// Of its arguments and its document.
    bytes: AtomicUsize,
}

/// Who answers the App's requests. That can change under a running App.
#[derive(Clone)]
pub(crate) struct Backing {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) opener: Opener,
    /// It has no run whose authority it could use.
    pub(crate) is_read_only: bool,
}

#[derive(Clone)]
pub(crate) enum Run {
    Running,
    Finished {
        result: Arc<Value>,
        bytes: usize,
        at: u64,
    },
    /// It ended without a result that the App can be given, for this reason.
    Stopped(String),
}

/// Keeps a view's lease from running out.
pub(crate) struct Showing(Arc<View>);

impl Drop for Showing {
    fn drop(&mut self) {
        self.0.renew();
        self.0.showings.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Run {
    pub(crate) fn with(result: &Json, at: u64) -> Self {
        match result.bytes().len() {
            bytes @ ..=MAX_PAYLOAD_BYTES => {
                Self::Finished { result: Arc::new(result.value()), bytes, at }
            }
            _ => {
                Self::Stopped(format!("its result is larger than {} MiB", MAX_PAYLOAD_BYTES >> 20))
            }
        }
    }
}

impl View {
    pub(crate) fn new(descriptor: Descriptor, source: Arc<dyn Source>, opener: Opener) -> Self {
        Self {
            descriptor,
            tool: Value::Null,
            arguments: Value::Null,
            conversation: None,
            file: None,
            budget: Arc::default(),
            backing: watch::Sender::new(Backing { source, opener, is_read_only: false }),
            run: watch::Sender::new(Run::Running),
            cancelled: CancellationToken::new(),
            ended: CancellationToken::new(),
            document: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
            showings: AtomicUsize::new(0),
            was_shown: AtomicBool::new(false),
            bytes: AtomicUsize::new(0),
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.descriptor.call_id
    }

    pub(crate) fn source(&self) -> Arc<dyn Source> {
        self.backing.borrow().source.clone()
    }

    pub(crate) fn opener(&self) -> Opener {
        self.backing.borrow().opener
    }

    pub(crate) fn is_read_only(&self) -> bool {
        let backing = self.backing.borrow();
        backing.is_read_only || backing.source.has_lapsed()
    }

    pub(crate) fn make_read_only(&self) {
        self.backing.send_modify(|backing| backing.is_read_only = true);
    }

    /// Arguments that are too large to keep are left out.
    pub(crate) fn keep_arguments(&mut self, arguments: &Value) {
        if let bytes @ ..=MAX_PAYLOAD_BYTES = Json::of(arguments).bytes().len() {
            self.bytes.fetch_add(bytes, Ordering::Relaxed);
            self.arguments = if arguments.is_object() { arguments.clone() } else { json!({}) };
        }
    }

    /// The parameters of a `tools/call`. Only the host tells the server where the view's file is.
    pub(crate) fn call_params(&self, name: &str, arguments: Value) -> Value {
        let mut params: Value =
            [("name", name.into()), ("arguments", arguments)].into_iter().collect();
        if let Some(file) = &self.file {
            params["_meta"] =
                json!({"openai/resource": {"path": file.full_path().to_string_lossy()}});
        }
        params
    }

    pub(crate) fn finish(&self, result: &Json) {
        self.settle(Run::with(result, now_ms()));
    }

    pub(crate) fn stop(&self, reason: impl Into<String>) {
        self.settle(Run::Stopped(reason.into()));
    }

    /// The first ending stands.
    fn settle(&self, ending: Run) {
        self.run.send_if_modified(|run| {
            let is_first = matches!(run, Run::Running);
            if is_first {
                *run = ending;
            }
            is_first
        });
    }

    /// Fetched when the view is first shown. A failure is not kept, as the user may mend its cause.
    pub(crate) async fn document(&self) -> Result<&Document, String> {
        let fetching = async || {
            let document = Document::fetch(&*self.source(), &self.descriptor.resource).await?;
            self.bytes.fetch_add(document.bytes(), Ordering::Relaxed);
            Ok(document)
        };
        self.document.get_or_try_init(fetching).await
    }

    pub(crate) fn bytes(&self) -> usize {
        let result = if let Run::Finished { bytes, .. } = *self.run.borrow() { bytes } else { 0 };
        self.bytes.load(Ordering::Relaxed) + result
    }

    pub(crate) fn renew(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub(crate) fn last_used(&self) -> Instant {
        *lock(&self.last_used)
    }

    pub(crate) fn show(self: &Arc<Self>) -> Showing {
        self.showings.fetch_add(1, Ordering::Relaxed);
        Showing(self.clone())
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.showings.load(Ordering::Relaxed) > 0
    }

    /// For an App that starts now: when its result came, if things may have changed since. A file's
    /// App reads the file itself.
    pub(crate) fn begin_replay(&self) -> Option<u64> {
        let was_shown = self.was_shown.swap(true, Ordering::Relaxed);
        let Run::Finished { at, .. } = *self.run.borrow() else { return None };
        (self.file.is_none() && (was_shown || now_ms().saturating_sub(at) > FRESH_MS)).then_some(at)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(&*self.run.borrow(), Run::Finished { result, .. } if result["isError"] != true)
    }

    pub(crate) fn summary(&self) -> Summary {
        let (state, reason) = match &*self.run.borrow() {
            _ if self.is_read_only() => (State::ReadOnly, None),
            Run::Running => (State::Running, None),
            Run::Finished { result, .. } if result["isError"] == true => (
                State::Failed,
                result["content"][0]["text"].as_str().map(|it| format!("{it:.500}")),
            ),
            Run::Finished { .. } => (State::Finished, None),
            Run::Stopped(reason) => (State::Stopped, Some(format!("{reason:.500}"))),
        };
        Summary { state, reason, opener: self.opener(), ..self.descriptor.summary() }
    }

    pub(crate) fn asker(&self) -> Asker {
        let Summary { id, server, title, .. } = self.descriptor.summary();
        Asker { server, view: Some(id), title: Some(title) }
    }
}
