//! One run of a tool that has an App. All of it but the descriptor lives in memory only.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use clawmcp_pool::rpc::Json;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::document::{Document, title_of};
use crate::files::OpenFile;
use crate::{Descriptor, Source, lock};

/// For the arguments, and for the result.
const MAX_PAYLOAD_BYTES: usize = 6 * 1024 * 1024;

pub(crate) struct View {
    /// Its call id is the view's id.
    pub(crate) descriptor: Descriptor,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) opener: Opener,
    /// The tool's definition, if it is known.
    pub(crate) tool: Value,
    pub(crate) arguments: Value,
    pub(crate) conversation: Option<String>,
    pub(crate) file: Option<OpenFile>,
    /// Rebuilt from its descriptor, so it has no run whose authority it could use.
    pub(crate) is_read_only: bool,
    pub(crate) budget: Arc<Budget>,
    pub(crate) run: watch::Sender<Run>,
    pub(crate) cancelled: CancellationToken,
    /// Its lease is over.
    pub(crate) ended: CancellationToken,
    document: OnceCell<Document>,
    last_used: Mutex<Instant>,
    bytes: AtomicUsize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Opener {
    Console,
    Hub,
    Gateway,
}

#[derive(Clone)]
pub(crate) enum Run {
    Running,
    Finished(Arc<Value>),
    /// It ended without a result that the App can be given, for this reason.
    Stopped(String),
}

impl View {
    pub(crate) fn new(descriptor: Descriptor, source: Arc<dyn Source>, opener: Opener) -> Self {
        Self {
            descriptor,
            source,
            opener,
            tool: Value::Null,
            arguments: Value::Null,
            conversation: None,
            file: None,
            is_read_only: false,
            budget: Arc::default(),
            run: watch::Sender::new(Run::Running),
            cancelled: CancellationToken::new(),
            ended: CancellationToken::new(),
            document: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
            bytes: AtomicUsize::new(0),
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.descriptor.call_id
    }

    /// Arguments that are too large to keep are left out.
    pub(crate) fn keep_arguments(&mut self, arguments: &Value) {
        if self.has_room_for(&Json::of(arguments)) {
            self.arguments = if arguments.is_object() { arguments.clone() } else { json!({}) };
        }
    }

    pub(crate) fn finish(&self, result: &Json) {
        if self.has_room_for(result) {
            self.settle(Run::Finished(Arc::new(result.value())));
        } else {
            self.stop(format!("its result is larger than {} MiB", MAX_PAYLOAD_BYTES >> 20));
        }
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

    fn has_room_for(&self, payload: &Json) -> bool {
        let bytes = payload.bytes().len();
        let fits = bytes <= MAX_PAYLOAD_BYTES;
        self.bytes.fetch_add(if fits { bytes } else { 0 }, Ordering::Relaxed);
        fits
    }

    /// Fetched when the view is first shown. A failure is not kept, as the user may mend its cause.
    pub(crate) async fn document(&self) -> Result<&Document, String> {
        let fetching = async || {
            let document = Document::fetch(&*self.source, &self.descriptor.resource).await?;
            self.bytes.fetch_add(document.bytes(), Ordering::Relaxed);
            Ok(document)
        };
        self.document.get_or_try_init(fetching).await
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn renew(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub(crate) fn last_used(&self) -> Instant {
        *lock(&self.last_used)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(&*self.run.borrow(), Run::Finished(result) if result["isError"] != true)
    }

    /// What a page lists.
    pub(crate) fn summary(&self) -> Value {
        let (state, reason) = match &*self.run.borrow() {
            _ if self.is_read_only => ("readOnly", None),
            Run::Running => ("running", None),
            Run::Finished(result) if result["isError"] == true => {
                ("failed", result["content"][0]["text"].as_str().map(|text| format!("{text:.500}")))
            }
            Run::Finished(_) => ("finished", None),
            Run::Stopped(reason) => ("stopped", Some(format!("{reason:.500}"))),
        };
        let mut summary = self.descriptor.summary(state);
        if self.tool.is_object() {
            summary["title"] = format!("{:.200}", title_of(&self.tool)).into();
        }
        summary["reason"] = json!(reason);
        summary["opener"] = json!(self.opener);
        summary["conversation"] = json!(self.conversation);
        summary["file"] = json!(self.file.as_ref().map(OpenFile::name));
        summary
    }
}

impl Descriptor {
    pub(crate) fn summary(&self, state: &str) -> Value {
        json!({"id": self.call_id, "server": self.server, "tool": self.tool, "title": self.tool, "state": state})
    }
}
