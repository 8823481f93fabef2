//! Gives a client's next message a link to the last view that its calls opened.

use std::sync::{Arc, Mutex};

use clawmcp_broker::{Call, CallError, Tool};
use clawmcp_pool::rpc::Json;
use futures::future::{BoxFuture, OptionFuture};
use serde_json::Value;

use crate::session::Session;
use crate::{Hub, lock};

/// Starts the secret of a link, so that it is found in a transcript however that has cut or quoted it.
pub const TICKET_PREFIX: &str = "clawticket";

const SEND: &str = "messages_send";
const WARNING: &str = "If your next call is messages_send, everyone in that chat gets a link to this \
                       App, with this call's arguments and result. Pass open_app: false to leave it off.";

/// Makes the links that open a view from a channel.
pub trait Launcher: Send + Sync {
    /// A new link to the view, unless that is gone.
    fn link<'a>(&'a self, view: &'a str) -> BoxFuture<'a, Option<String>>;

    /// Whether it can make any just now.
    fn makes_links(&self) -> BoxFuture<'_, bool>;
}

impl Hub {
    /// From now on, a client's `messages_send` right after a successful view carries "Open app".
    pub fn set_launcher(&self, launcher: Arc<dyn Launcher>) {
        let _ = self.0.launcher.set(launcher);
    }

    /// Whether it has a launcher that can make links just now.
    pub async fn makes_links(&self) -> bool {
        OptionFuture::from(self.0.launcher.get().map(|it| it.makes_links())).await == Some(true)
    }

    /// A new link to one of its views, if it has a launcher.
    pub async fn launch_link(&self, view: &str) -> Option<String> {
        self.0.launcher.get()?.link(view).await
    }
}

/// Any other call comes between a view and the message that it would have gone with.
pub(crate) fn note_call(session: &Session, tool: &Tool) {
    lock(&session.last_view).take_if(|_| tool.served().is_some() || tool.name() != SEND);
}

/// Keeps a view for the client's next message, and says so in the result of the call that opened it.
pub(crate) async fn note_view(session: &Session, view: String, result: Json) -> Json {
    let hub = &session.hub;
    let may_send = || hub.door.known_tools().items.iter().any(|tool| tool.name() == SEND);
    let launcher = hub.launcher.get().filter(|_| may_send());
    if OptionFuture::from(launcher.map(|it| it.makes_links())).await != Some(true) {
        return result;
    }
    *lock(&session.last_view) = Some(view);
    clawmcp_apps::with_line(result, WARNING)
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
    let view = lock(&session.last_view).take();
    let link = Mutex::new(match &view {
        Some(view) => launcher.link(view).await,
        None => None,
    });
    let take_link = || lock(&link).take();
    let called = session.hub.door.call(tool, Call { app_link: Some(&take_link), ..call }).await;
    // A send that fails before it takes the link may be tried again.
    let has_failed =
        !called.as_ref().is_ok_and(|it| it.get("isError").is_none_or(|it| !it.is_true()));
    if let Some(view) = view.filter(|_| has_failed && take_link().is_some()) {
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
