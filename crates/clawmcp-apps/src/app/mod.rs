//! A view as one page shows it, and the JSON-RPC of the App inside.

mod handshake;
mod messages;
mod outward;
mod preview;
mod server_requests;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::code;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub(crate) use self::outward::web_url;
use crate::csp::Policy;
use crate::files::FileUse;
use crate::page::Tab;
use crate::sandbox::Admission;
use crate::view::View;
use crate::{Outcome, lock, random_id, refusal};

const MAX_LOG_CHARS: usize = 2000;

pub(crate) struct Mount {
    pub(crate) id: String,
    pub(crate) tab: Arc<Tab>,
    pub(crate) view: Arc<View>,
    pub(crate) closed: CancellationToken,
    pub(crate) file_use: FileUse,
    /// Where its attachments and messages go, if it may have any.
    conversation: Option<String>,
    /// The page's part of `hostContext`: theme, size, language and the like.
    presentation: Value,
    granted_csp: Value,
    display: Mutex<handshake::Display>,
    is_initialized: AtomicBool,
    /// The tools that the user has allowed while this App is open.
    approved: Mutex<HashSet<String>>,
    /// By the JSON of their ids.
    requests: Mutex<HashMap<String, CancellationToken>>,
    _frame: Admission,
}

impl Mount {
    /// Also returns what the page needs to show it.
    pub(crate) async fn new(
        tab: &Arc<Tab>,
        view: Arc<View>,
        context: &Value,
    ) -> Outcome<(Arc<Self>, Value)> {
        let cannot_show = |reason: String| refusal(format!("This App cannot be shown: {reason}."));
        view.renew();
        let document = view.document().await.map_err(cannot_show)?;
        let host = &tab.host;
        host.leases.changed();
        let policy = Policy::new(
            document.declared_csp(),
            &view.source.trust(),
            &host.protected_from(&tab.origin),
        );
        let policy = policy.map_err(cannot_show)?;
        let frame = host.admit_frame(tab, &policy.header);
        if frame.url.origin() == tab.origin.origin() {
            return Err(cannot_show("the sandbox has this page's own origin".into()));
        }
        let id = random_id();
        let description = json!({
            "mount": id,
            "view": view.summary(),
            "html": document.html,
            "sandboxUrl": frame.url.as_str(),
            "prefersBorder": document.setting("prefersBorder").as_bool(),
            "dropped": policy.dropped,
        });
        let may_converse = !view.is_read_only && !tab.is_guest();
        let mount = Arc::new(Self {
            id,
            tab: tab.clone(),
            closed: tab.closed.child_token(),
            file_use: FileUse::default(),
            conversation: view.conversation.clone().or(tab.conversation()).filter(|_| may_converse),
            presentation: context.clone(),
            granted_csp: json!(policy.granted),
            display: Mutex::new(handshake::Display::new(document)),
            is_initialized: AtomicBool::new(false),
            approved: Mutex::default(),
            requests: Mutex::default(),
            _frame: frame,
            view: view.clone(),
        });
        mount.spawn(mount.clone().end_with_the_lease());
        Ok((mount, description))
    }

    async fn end_with_the_lease(self: Arc<Self>) {
        self.view.ended.cancelled().await;
        self.emit("expired", json!({}));
        self.tab.forget_mount(&self.id);
        self.closed.cancel();
    }

    /// Takes one message of the App.
    pub(crate) fn receive(self: Arc<Self>, mut message: Value) {
        let params = message.get_mut("params").map(Value::take).filter(Value::is_object);
        let params = params.unwrap_or_else(|| json!({}));
        let Some(method) = message["method"].as_str().map(str::to_owned) else { return };
        let id = message["id"].clone();
        if id.is_null() {
            return self.notified(&method, &params);
        }
        // The request is counted before the next one is read, so a burst cannot slip through.
        let permit = match self.view.budget.admit() {
            Ok(permit) => permit,
            Err(error) => return self.post(json!({"jsonrpc": "2.0", "id": id, "error": error})),
        };
        self.view.renew();
        let cancelled = self.closed.child_token();
        lock(&self.requests).insert(id.to_string(), cancelled.clone());
        tokio::spawn(async move {
            let outcome = cancelled.run_until_cancelled(self.answer(&method, params)).await;
            lock(&self.requests).remove(&id.to_string());
            drop(permit);
            let (key, value) = match outcome {
                Some(Ok(result)) => ("result", result),
                Some(Err(error)) => ("error", json!(error)),
                None => return,
            };
            self.post([("jsonrpc", "2.0".into()), ("id", id), (key, value)].into_iter().collect());
        });
    }

    async fn answer(self: &Arc<Self>, method: &str, params: Value) -> Outcome {
        match method {
            "ping" => Ok(json!({})),
            "ui/initialize" => Ok(self.initialize(&params)),
            "ui/request-display-mode" => Ok(self.switch_display(&params["mode"])),
            "ui/open-link" => self.open_link(&params).await,
            _ if self.view.is_read_only => {
                Err(refusal("this view was rebuilt, and is read-only until its tool is run again"))
            }
            "resources/read" if Self::names_a_file(&params) => self.read_file(&params).await,
            "resources/subscribe" | "resources/unsubscribe" if Self::names_a_file(&params) => {
                self.watch_file(&params, method == "resources/subscribe").await
            }
            "openai/resources/write" => self.write_file(params).await,
            "openai/files/open" => self.ask_to_open_file(&params).await,
            "tools/list" => self.list_tools().await,
            "tools/call" => self.call_tool(&params).await,
            "resources/read" | "resources/list" | "resources/templates/list" | "prompts/list" => {
                self.forward(method, &params).await
            }
            "ui/download-file" => self.download(&params).await,
            "ui/update-model-context" => self.update_attachments(&params),
            "ui/message" => self.send_message(&params).await,
            _ => Err(RpcError::new(
                code::METHOD_NOT_FOUND,
                format!("this host does not answer {method:.100}"),
            )),
        }
    }

    fn notified(self: &Arc<Self>, method: &str, params: &Value) {
        match method {
            "ui/notifications/initialized"
                if !self.is_initialized.swap(true, Ordering::Relaxed) =>
            {
                self.spawn(self.clone().deliver_run());
                self.spawn(self.clone().follow_attachments());
            }
            "notifications/cancelled" => {
                lock(&self.requests)
                    .get(&params["requestId"].to_string())
                    .inspect(|request| request.cancel());
            }
            "notifications/message" if self.view.budget.log_lines.count().is_ok() => {
                let data = &params["data"];
                let text = data.as_str().map_or_else(|| data.to_string(), str::to_owned);
                let level = params["level"].as_str().unwrap_or("info");
                self.emit("log", json!({"level": format!("{level:.16}"), "text": format!("{text:.MAX_LOG_CHARS$}")}));
            }
            _ => {}
        }
    }

    /// Runs `work` for as long as the App is shown.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.post(
            [("jsonrpc", "2.0".into()), ("method", method.into()), ("params", params)]
                .into_iter()
                .collect(),
        );
    }

    fn post(&self, message: Value) {
        self.emit("relay", [("message", message)].into_iter().collect());
    }

    /// `params` is an object.
    pub(crate) fn emit(&self, event: &str, mut params: Value) {
        params["mount"] = self.id.as_str().into();
        self.tab.emit(event, params);
    }

    pub(crate) async fn confirm(&self, kind: &str, details: Value) -> bool {
        self.tab.confirm(kind, &self.view.summary(), details).await
    }
}
