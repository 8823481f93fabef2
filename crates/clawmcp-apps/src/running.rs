//! The call that opens a view, from its wait for a turn to its end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OwnedMutexGuard;

use crate::host::Shared;
use crate::lock;
use crate::view::View;

/// The view that a call has opened.
#[derive(Serialize, Deserialize)]
pub struct Shown {
    link: String,
    /// Its id, if the call succeeded.
    pub view: Option<String>,
}

impl Shown {
    /// The call's result with a link to the view.
    pub fn added_to(&self, result: Json) -> Json {
        let Some(mut content) = result.get("content").and_then(|it| it.items()) else {
            return result;
        };
        content
            .push(Json::of(&json!({"type": "text", "text": format!("Open app: {}", self.link)})));
        result.with("content", Json::array(content))
    }
}

/// Tells a view how its call ended, even if the call is dropped.
pub(crate) struct Running {
    pub(crate) host: Arc<Shared>,
    pub(crate) view: Arc<View>,
}

impl Running {
    pub(crate) async fn turn(&self, conversation: String) -> OwnedMutexGuard<()> {
        self.host.turns.of(&self.view.descriptor.server, conversation).lock_owned().await
    }

    pub(crate) fn shown(&self) -> Shown {
        let mut link = self.host.options.page_url.clone();
        link.set_fragment(Some(&format!("view={}", self.view.id())));
        Shown { link: link.into(), view: self.view.has_succeeded().then(|| self.view.id().into()) }
    }

    pub(crate) async fn run<E: ToString>(
        &self,
        _turn: impl Sized,
        call: impl Future<Output = Result<Json, E>>,
    ) -> Result<Json, E> {
        let outcome = call.await;
        match &outcome {
            Ok(result) => self.view.finish(result),
            Err(error) => self.view.stop(error.to_string()),
        }
        self.view.renew();
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.view.stop("the call was cancelled");
        self.host.leases.changed();
    }
}

/// One call that opens an App runs at a time, for each server and conversation. A form of the older
/// protocol does not say which call it belongs to.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<(String, String), Weak<Turn>>>);

type Turn = tokio::sync::Mutex<()>;

impl Turns {
    fn of(&self, server: &str, conversation: String) -> Arc<Turn> {
        let mut turns = lock(&self.0);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let known = turns.entry((server.to_owned(), conversation)).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&turn);
        turn
    }
}
