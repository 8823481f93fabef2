//! Gives a client's next message a link to the last view that its calls opened.

use std::sync::Arc;

use clawmcp_bridge::Bridge;
use serde_json::{Value, json};

use crate::session::Session;
use crate::{Hub, lock};

/// Makes the links that open a view from a channel.
pub trait Launcher: Send + Sync {
    /// A new link to the view, unless that is gone.
    fn link(&self, view: &str) -> Option<String>;

    /// Takes the secret of any such link out of `text`.
    fn conceal(&self, text: &mut String);
}

impl Hub {
    /// From now on, a client's first `messages_send` after a successful view carries "Open app".
    pub fn set_launcher(&self, launcher: Arc<dyn Launcher>) {
        let _ = self.0.launcher.set(launcher);
    }
}

/// Runs a tool of the bridge for this client.
pub(crate) async fn call(client: &Session, bridge: &Bridge, name: &str, arguments: Value) -> Value {
    let arguments = serde_json::from_value(arguments).unwrap_or_default();
    let Some(launcher) = client.hub.launcher.get() else {
        return json!(bridge.call_tool(name, arguments).await);
    };
    let link = || launcher.link(&lock(&client.last_view).take()?);
    let mut result = json!(bridge.call_tool_with_app(name, arguments, link).await);
    // A plain link is in the transcript, which most of these tools read.
    conceal(&**launcher, &mut result);
    result
}

fn conceal(launcher: &dyn Launcher, value: &mut Value) {
    match value {
        Value::String(text) => launcher.conceal(text),
        Value::Array(items) => items.iter_mut().for_each(|item| conceal(launcher, item)),
        Value::Object(members) => members.values_mut().for_each(|item| conceal(launcher, item)),
        _ => {}
    }
}
