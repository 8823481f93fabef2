//! An App's reads, subscriptions and saves of its file.

use std::fmt::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;

use super::Mount;
use crate::content::bytes_of;
use crate::files::{MAX_FILE_BYTES, OpenFile, SCHEME, Stamp, Workspace, blocking};
use crate::wire::{Event, Question};
use crate::{Outcome, lock, refusal, text};

const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// Held from a save's comparison to its rename.
static SAVING: Mutex<()> = Mutex::new(());

/// What one App has done with its file so far.
#[derive(Default)]
pub(super) struct FileUse {
    has_read: AtomicBool,
    subscription: Mutex<Option<DropGuard>>,
}

impl Mount {
    pub(super) fn may_use_files(&self) -> bool {
        !self.tab.is_guest() && !self.view.is_read_only()
    }

    pub(super) fn names_a_file(params: &Value) -> bool {
        params["uri"].as_str().is_some_and(|uri| uri.starts_with(SCHEME))
    }

    fn file(&self, params: &Value) -> Outcome<&OpenFile> {
        let file = self.view.file.as_ref().filter(|file| params["uri"] == file.uri);
        let file = file.ok_or_else(|| refusal("that file is not open in this view"))?;
        file.check(&self.tab.visitor).map(|()| file)
    }

    pub(super) async fn read_file(&self, params: &Value) -> Outcome {
        let file = self.file(params)?;
        let (bytes, stamp) = file.with(Workspace::read).await?;
        let meta =
            json!({"openai/resource": {"etag": etag(&bytes), "writable": stamp.is_writable}});
        let mut item = json!({"uri": file.uri, "_meta": meta});
        match (
            params["_meta"]["openai/resource"]["representation"].as_str(),
            str::from_utf8(&bytes),
        ) {
            (Some("text"), Err(_)) => {
                return Err(refusal("the file is not UTF-8 text; read it as a blob"));
            }
            (Some("blob"), _) | (_, Err(_)) => item["blob"] = BASE64_STANDARD.encode(&bytes).into(),
            (_, Ok(text)) => item["text"] = text.into(),
        }
        self.file_use.has_read.store(true, Ordering::Relaxed);
        Ok([("contents", vec![item])].into_iter().collect())
    }

    pub(super) async fn write_file(&self, params: Value) -> Outcome {
        self.file(&params)?;
        if !self.file_use.has_read.load(Ordering::Relaxed) {
            return Err(refusal("read the file before you save it"));
        }
        let bytes = bytes_of(&params)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Ok(json!({"outcome": "too-large", "maxBytes": MAX_FILE_BYTES}));
        }
        let expected = params["ifMatch"].clone();
        let save = move |workspace: &Workspace, path: &Path| {
            let _saving = lock(&SAVING);
            let (current, stamp) = workspace.read(path)?;
            if !stamp.is_writable {
                return Err(std::io::Error::other("it is read-only"));
            }
            if !expected.is_null() && expected != etag(&current) {
                return Ok(json!({"outcome": "conflict", "etag": etag(&current)}));
            }
            workspace.replace(path, &bytes)?;
            Ok(json!({"outcome": "saved", "etag": etag(&bytes)}))
        };
        self.file(&params)?.with(save).await
    }

    pub(super) async fn watch_file(self: &Arc<Self>, params: &Value, is_wanted: bool) -> Outcome {
        let stamp = self.file(params)?.with(Workspace::stamp).await.ok();
        *lock(&self.file_use.subscription) = is_wanted.then(|| self.subscribe(stamp));
        Ok(json!({}))
    }

    /// For an App that has used its file under an earlier mount, and may have missed a change.
    pub(super) fn carry_on_with_file(self: &Arc<Self>, is_watching: bool) {
        self.file_use.has_read.store(true, Ordering::Relaxed);
        *lock(&self.file_use.subscription) = is_watching.then(|| self.subscribe(None));
    }

    fn subscribe(self: &Arc<Self>, known: Option<Stamp>) -> DropGuard {
        let (mount, ended) = (self.clone(), self.closed.child_token());
        let params = json!({"uri": self.view.file.as_ref().map(|file| &file.uri)});
        let reporting = async move { mount.report_changes(&params, known).await };
        tokio::spawn(ended.clone().run_until_cancelled_owned(reporting));
        ended.drop_guard()
    }

    async fn report_changes(&self, params: &Value, mut known: Option<Stamp>) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            self.tab.outbox.room().await;
            let Ok(file) = self.file(params) else { return };
            let stamp = file.with(Workspace::stamp).await.ok();
            if std::mem::replace(&mut known, stamp) != stamp {
                self.notify("notifications/resources/updated", params.clone());
            }
        }
    }

    /// The page opens the file in a viewer of its own once the user agrees.
    pub(super) async fn ask_to_open_file(&self, params: &Value) -> Outcome {
        if !self.may_use_files() {
            return Err(refusal("this view cannot open files"));
        }
        let (asked, workspace) =
            (Path::new(text(params, "path")?), self.services.files.workspace(&self.tab).await?);
        let path = asked.strip_prefix(workspace.root()).unwrap_or(asked).to_owned();
        let shown = format!("{:.4096}", path.to_string_lossy());
        // The user is asked first, so that an App cannot probe for which files exist.
        if !self.confirm(Question::File { path: shown.clone() }).await {
            return Err(refusal("the user did not open the file"));
        }
        blocking("that file", move || workspace.stamp(&path)).await?;
        self.tab.emit(&Event::OpenFile { path: &shown });
        Ok(json!({}))
    }
}

fn etag(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
