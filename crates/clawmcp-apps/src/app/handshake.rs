//! What an App is told: what the host can do, and then its tool's input and result.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Mount;
use crate::document::Document;
use crate::lock;
use crate::view::Run;

const PROTOCOL_VERSION: &str = "2026-01-26";
const MODES: [&str; 3] = ["inline", "fullscreen", "pip"];

pub(super) struct Display {
    /// The modes that the resource or else the App lists. Without a list, any may be asked for.
    listed: Value,
    current: &'static str,
}

impl Display {
    pub(super) fn new(document: &Document) -> Self {
        Self { listed: document.setting("availableDisplayModes").clone(), current: "inline" }
    }

    fn available(&self) -> Vec<&'static str> {
        let is_listed = |mode: &&str| {
            self.listed.as_array().is_none_or(|listed| listed.iter().any(|one| one == mode))
        };
        MODES.into_iter().filter(|mode| *mode == "inline" || is_listed(mode)).collect()
    }
}

impl Mount {
    pub(super) fn initialize(&self, params: &Value) -> Value {
        let mut context =
            if self.presentation.is_object() { self.presentation.clone() } else { json!({}) };
        let mut display = lock(&self.display);
        if !display.listed.is_array() {
            display.listed = params["appCapabilities"]["availableDisplayModes"].clone();
        }
        context["displayMode"] = display.current.into();
        context["availableDisplayModes"] = display.available().into();
        if self.view.tool.is_object() {
            context["toolInfo"] = json!({"tool": self.view.tool});
        }
        if let Some(conversation) = &self.conversation {
            context["openai/modelContext"] =
                self.tab.host.attachments.state(conversation, self.view.id());
        }
        json!({
            "protocolVersion": PROTOCOL_VERSION,
            "hostInfo": {"name": "clawmcp", "version": env!("CARGO_PKG_VERSION")},
            "hostCapabilities": self.capabilities(),
            "hostContext": context,
        })
    }

    /// Only what would work for this view, on this page.
    fn capabilities(&self) -> Value {
        let mut capabilities = json!({"openLinks": {}, "logging": {}, "sandbox": {"csp": self.granted_csp, "permissions": {}}});
        let mut experimental = json!({});
        if !self.view.is_read_only {
            for key in ["serverTools", "serverResources", "downloadFile"] {
                capabilities[key] = json!({});
            }
        }
        if self.conversation.is_some() {
            let kinds = json!({"text": {}, "image": {}, "resource": {}, "resourceLink": {}});
            capabilities["message"] = kinds.clone();
            capabilities["updateModelContext"] = kinds;
            capabilities["updateModelContext"]["structuredContent"] = json!({});
            experimental["openai/message"] = json!({});
            experimental["openai/modelContext"] = json!({});
        }
        if self.may_use_files() {
            experimental["openai/files"] = json!({});
            experimental["openai/resource"] = json!({});
        }
        capabilities["experimental"] = experimental;
        capabilities
    }

    pub(crate) fn switch_display(&self, wanted: &Value) -> Value {
        let mut display = lock(&self.display);
        if let Some(mode) = display.available().into_iter().find(|mode| wanted == mode) {
            display.current = mode;
            self.emit("display", json!({"mode": mode}));
        }
        json!({"mode": display.current})
    }

    pub(super) async fn deliver_run(self: Arc<Self>) {
        let view = &self.view;
        if view.arguments.is_object() {
            self.notify("ui/notifications/tool-input", json!({"arguments": view.arguments}));
        }
        let mut run = view.run.subscribe();
        let ending = run.wait_for(|run| !matches!(run, Run::Running)).await.map(|run| run.clone());
        match ending {
            Ok(Run::Finished(result)) => {
                self.notify("ui/notifications/tool-result", Value::clone(&result))
            }
            Ok(Run::Stopped(reason)) => {
                self.notify("ui/notifications/tool-cancelled", json!({"reason": reason}))
            }
            _ => {}
        }
    }
}
