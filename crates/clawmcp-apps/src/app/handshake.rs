//! What an App is told: what the host can do, and then its tool's input and result.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Mount;
use crate::document::Document;
use crate::lock;
use crate::view::Run;
use crate::wire::{Event, Mode, Opener};

const PROTOCOL_VERSION: &str = "2026-01-26";

pub(super) struct Display {
    /// The modes that the resource or else the App lists. Without a list, any may be asked for.
    listed: Value,
    current: Mode,
}

impl Display {
    pub(super) fn new(document: &Document, current: Mode) -> Self {
        Self { listed: document.setting("availableDisplayModes").clone(), current }
    }

    fn available(&self) -> Vec<Mode> {
        let is_listed =
            |mode: &Mode| self.listed.as_array().is_none_or(|all| all.contains(&json!(mode)));
        [Mode::Inline]
            .into_iter()
            .chain([Mode::Fullscreen, Mode::Pip].into_iter().filter(is_listed))
            .collect()
    }
}

impl Mount {
    pub(super) fn initialize(&self, params: &Value) -> Value {
        let mut context = Value::Object(self.presentation.clone());
        let mut display = lock(&self.display);
        if !display.listed.is_array() {
            display.listed = params["appCapabilities"]["availableDisplayModes"].clone();
        }
        context["displayMode"] = json!(display.current);
        context["availableDisplayModes"] = json!(display.available());
        if self.view.tool.is_object() {
            context["toolInfo"] = json!({"tool": self.view.tool});
        }
        if self.may_converse() {
            context["openai/modelContext"] = self.selection();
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
        // The Gateway's view may become ours, and the App is told what it can do only once.
        if !self.view.is_read_only() || self.view.opener() == Opener::Gateway {
            capabilities["serverTools"] = json!({"listChanged": true});
            capabilities["serverResources"] = json!({"listChanged": true});
            capabilities["downloadFile"] = json!({});
        }
        if self.may_converse() {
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

    /// Returns the mode that is now in force.
    pub(crate) fn switch_display(&self, wanted: Option<Mode>) -> Mode {
        let mut display = lock(&self.display);
        if let Some(mode) = wanted.filter(|mode| display.available().contains(mode)) {
            display.current = mode;
            self.tab.emit(&Event::Display { mount: &self.id, mode });
        }
        display.current
    }

    pub(super) async fn deliver_result(self: Arc<Self>) {
        let mut run = self.view.run.subscribe();
        let ending = run.wait_for(|run| !matches!(run, Run::Running)).await.map(|run| run.clone());
        match ending {
            Ok(Run::Finished { result, .. }) => {
                self.notify("ui/notifications/tool-result", Value::clone(&result))
            }
            Ok(Run::Stopped(reason)) => {
                self.notify("ui/notifications/tool-cancelled", json!({"reason": reason}))
            }
            _ => {}
        }
    }
}
