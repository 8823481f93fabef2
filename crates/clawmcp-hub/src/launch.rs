//! Gives a client's next message a link to the last view that its calls opened.

use std::sync::{Arc, Mutex};

use clawmcp_broker::{Call, CallError, Tool};
use clawmcp_pool::rpc::Json;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::session::Session;
use crate::{Hub, lock};

/// Starts the secret of a link, so that it is found in a transcript however that has cut or quoted it.
pub const TICKET_PREFIX: &str = "clawticket";

/// Makes the links that open a view from a channel.
pub trait Launcher: Send + Sync {
    /// A new link to the view, unless that is gone.
    fn link<'a>(&'a self, view: &'a str) -> BoxFuture<'a, Option<String>>;
}

impl Hub {
    /// From now on, a client's first `messages_send` after a successful view carries "Open app".
    pub fn set_launcher(&self, launcher: Arc<dyn Launcher>) {
        let _ = self.0.launcher.set(launcher);
    }

    /// A new link to one of its views, if it has a launcher.
    pub async fn launch_link(&self, view: &str) -> Option<String> {
        self.0.launcher.get()?.link(view).await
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
    let view = lock(&session.last_view).take_if(|_| tool.name() == "messages_send");
    let link = Mutex::new(match &view {
        Some(view) => launcher.link(view).await,
        None => None,
    });
    let take_link = || lock(&link).take();
    let called = session.hub.door.call(tool, Call { app_link: Some(&take_link), ..call }).await;
    if let Some(view) = view.filter(|_| take_link().is_some()) {
        lock(&session.last_view).get_or_insert(view);
    }
    // A plain link is in the transcript, which most of these tools read.
    let mut result = called?.value();
    conceal(&mut result);
    Ok(Json::of(&result))
}

/// Takes every ticket, and every start of one, out of `value`.
fn conceal(value: &mut Value) {
    match value {
        Value::String(text) if text.contains(TICKET_PREFIX) => {
            let mut parts = text.split(TICKET_PREFIX);
            let first = parts.next().unwrap_or_default().to_owned();
            *text = parts.fold(first, |so_far, part| {
                let rest = part.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
                so_far + if rest.len() < part.len() { "…" } else { TICKET_PREFIX } + rest
            });
        }
        Value::Array(items) => items.iter_mut().for_each(conceal),
        Value::Object(members) => members.values_mut().for_each(conceal),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_tickets_are_concealed() {
        let mut value = json!({"a": ["é /#clawticket09af and %23clawticket0, no clawtickets"]});
        super::conceal(&mut value);
        assert_eq!(value, json!({"a": ["é /#… and %23…, no clawtickets"]}));
    }
}
