//! Gives a client's next message a link to the last view that its calls opened.

use std::sync::Arc;

use clawmcp_broker::{Call, CallError, Tool};
use clawmcp_pool::rpc::Json;
use serde_json::Value;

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
pub(crate) async fn call(
    session: &Session,
    tool: &Tool,
    call: Call<'_>,
) -> Result<Json, CallError> {
    let Some(launcher) = session.hub.launcher.get() else {
        return session.hub.door.call(tool, call).await;
    };
    let link = || launcher.link(&lock(&session.last_view).take()?);
    let mut result =
        session.hub.door.call(tool, Call { app_link: Some(&link), ..call }).await?.value();
    // A plain link is in the transcript, which most of these tools read.
    conceal(&**launcher, &mut result);
    Ok(Json::of(&result))
}

fn conceal(launcher: &dyn Launcher, value: &mut Value) {
    match value {
        Value::String(text) => launcher.conceal(text),
        Value::Array(items) => items.iter_mut().for_each(|item| conceal(launcher, item)),
        Value::Object(members) => members.values_mut().for_each(|item| conceal(launcher, item)),
        _ => {}
    }
}
