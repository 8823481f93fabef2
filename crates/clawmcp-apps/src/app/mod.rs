//! A view as one page shows it, and the JSON-RPC of the App inside.

mod file_requests;
mod handshake;
mod messages;
mod outward;
mod preview;
mod server_requests;
mod status;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::code;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::attachments::Attachments;
use crate::csp::Policy;
use crate::files::Files;
use crate::leases::Leases;
use crate::sandbox::{Admission, Sandbox};
use crate::tab::{HIDDEN_FAILURE, Tab};
use crate::view::{Showing, View};
use crate::wire::{Event, Mode, Mounted, Mounting, Question, RunningApp};
use crate::{Outcome, lock, random_id, refusal};

const MAX_LOG_CHARS: usize = 2000;

/// The parts of the host that an App uses.
#[derive(Clone)]
pub(crate) struct Services {
    pub(crate) leases: Arc<Leases>,
    pub(crate) attachments: Arc<Attachments>,
    pub(crate) files: Arc<Files>,
    pub(crate) sandbox: Arc<Sandbox>,
}

pub(crate) struct Mount {
    pub(crate) id: String,
    pub(crate) view: Arc<View>,
    pub(crate) closed: CancellationToken,
    tab: Arc<Tab>,
    services: Services,
    file_use: file_requests::FileUse,
    /// The page's part of `hostContext`: theme, size, language and the like.
    presentation: Map<String, Value>,
    granted_csp: Value,
    display: Mutex<handshake::Display>,
    is_initialized: AtomicBool,
    running: Option<RunningApp>,
    approvals: server_requests::Approvals,
    /// By the JSON of their ids.
    requests: Mutex<HashMap<String, CancellationToken>>,
    /// The last message, if it may have arrived without our hearing so.
    unconfirmed: Mutex<Option<messages::Attempt>>,
    _frame: Admission,
    _showing: Showing,
}

impl Mount {
    /// Also returns what the page needs to show it.
    pub(crate) async fn new(
        tab: &Arc<Tab>,
        services: &Services,
        view: Arc<View>,
        Mounting { context, running, .. }: Mounting,
    ) -> Outcome<(Arc<Self>, Mounted)> {
        let cannot_show = |reason: String| refusal(format!("This App cannot be shown: {reason}."));
        let showing = view.show();
        let document = view.document().await.map_err(|reason| {
            cannot_show(if tab.is_guest() { HIDDEN_FAILURE.to_owned() } else { reason })
        })?;
        services.leases.changed();
        let surroundings = services.sandbox.surroundings(&tab.origin);
        let (protected, url) = surroundings.ok_or_else(|| cannot_show("Apps are off".into()))?;
        if url.origin() == tab.origin.origin() {
            return Err(cannot_show("the sandbox has this page's own origin".into()));
        }
        let policy = Policy::new(document.declared_csp(), &view.source().trust(), &protected);
        let policy = policy.map_err(cannot_show)?;
        let frame = services.sandbox.admit(tab, url, &policy.header);
        let mounted = Mounted {
            mount: random_id(),
            view: view.summary(),
            html: document.html.clone(),
            sandbox_url: frame.url.to_string(),
            prefers_border: document.setting("prefersBorder").as_bool(),
            dropped: policy.dropped,
            replays_from: view.begin_replay(),
        };
        let mode = running.as_ref().map_or(Mode::Inline, |app| app.mode);
        let mount = Arc::new(Self {
            id: mounted.mount.clone(),
            view: view.clone(),
            closed: tab.closed.child_token(),
            tab: tab.clone(),
            services: services.clone(),
            file_use: file_requests::FileUse::default(),
            presentation: context,
            granted_csp: json!(policy.granted),
            display: Mutex::new(handshake::Display::new(document, mode)),
            is_initialized: AtomicBool::new(running.is_some()),
            running,
            approvals: server_requests::Approvals::default(),
            requests: Mutex::default(),
            unconfirmed: Mutex::default(),
            _frame: frame,
            _showing: showing,
        });
        Ok((mount, mounted))
    }

    /// Begins to send events, which the page can place only once it has the mount's id.
    pub(crate) fn start(self: &Arc<Self>) {
        if let Some(app) = &self.running {
            self.carry_on_with_file(app.watches_file);
            self.spawn(self.clone().follow_attachments(None));
            if !app.has_result {
                self.spawn(self.clone().deliver_result());
            }
        }
        self.spawn(self.clone().follow_status());
    }

    fn is_initialized(&self) -> bool {
        self.is_initialized.load(Ordering::Relaxed)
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
            Err(error) => return self.post(&json!({"jsonrpc": "2.0", "id": id, "error": error})),
        };
        let cancelled = self.closed.child_token();
        lock(&self.requests).insert(id.to_string(), cancelled.clone());
        tokio::spawn(async move {
            let outcome = cancelled.run_until_cancelled(self.answer(&method, params)).await;
            lock(&self.requests).remove(&id.to_string());
            drop(permit);
            let (key, value) = match outcome {
                Some(Ok(result)) => ("result", result),
                Some(Err(error)) => ("error", json!(self.tab.shown(error))),
                None => return,
            };
            self.post(&[("jsonrpc", "2.0".into()), ("id", id), (key, value)].into_iter().collect());
        });
    }

    async fn answer(self: &Arc<Self>, method: &str, params: Value) -> Outcome {
        match method {
            "ping" => Ok(json!({})),
            "ui/initialize" => Ok(self.initialize(&params)),
            "ui/request-display-mode" => {
                Ok(json!({"mode": self.switch_display(Mode::deserialize(&params["mode"]).ok())}))
            }
            "ui/open-link" => self.open_link(&params).await,
            _ if self.view.is_read_only() => {
                Err(refusal("this view is read-only until its tool is run again"))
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
                if self.view.arguments.is_object() {
                    self.notify(
                        "ui/notifications/tool-input",
                        json!({"arguments": self.view.arguments}),
                    );
                }
                self.spawn(self.clone().deliver_result());
                self.spawn(self.clone().follow_attachments(Some(self.selection())));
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
                let (level, text) = (&format!("{level:.16}"), &format!("{text:.MAX_LOG_CHARS$}"));
                self.tab.emit(&Event::Log { mount: &self.id, level, text });
            }
            _ => {}
        }
    }

    /// Runs `work` for as long as the App is shown.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    fn notify(&self, method: &str, params: Value) {
        self.post(
            &[("jsonrpc", "2.0".into()), ("method", method.into()), ("params", params)]
                .into_iter()
                .collect(),
        );
    }

    fn post(&self, message: &Value) {
        self.tab.emit(&Event::Relay { mount: &self.id, message });
    }

    async fn confirm(&self, question: Question) -> bool {
        self.tab.questions.confirm(&self.view.asker(), question).await
    }
}
