//! The call that opens a view, from its wait for a turn to its end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use clawmcp_pool::rpc::Json;
use serde_json::{Map, Value};
use tokio::sync::OwnedMutexGuard;

use crate::descriptors::Input;
use crate::leases::Leases;
use crate::source::OwnServer;
use crate::view::View;
use crate::wire::Opener;
use crate::{Descriptor, Outcome, lock, refusal};

/// The view of a call that is about to be made.
pub(crate) fn new_view(
    source: OwnServer,
    tool: &Value,
    arguments: &Value,
    opener: Opener,
) -> Outcome<View> {
    let descriptor = Descriptor::of_a_call(&source.name, tool);
    let mut descriptor = descriptor.ok_or_else(|| refusal("the App's name or URI is too long"))?;
    descriptor
        .note_input(arguments.as_object().is_none_or(Map::is_empty).then_some(Input::Nothing));
    let mut view = View::new(descriptor, Arc::new(source), opener);
    view.tool = tool.clone();
    view.keep_arguments(arguments);
    Ok(view)
}

/// Tells a view how its call ended, even if the call is dropped.
pub(crate) struct Running {
    pub(crate) leases: Arc<Leases>,
    pub(crate) view: Arc<View>,
}

impl Running {
    pub(crate) fn end(&self, outcome: &Result<Json, impl ToString>) {
        match outcome {
            Ok(result) => self.view.finish(result),
            Err(error) => self.view.stop(error.to_string()),
        }
        self.view.renew();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.view.stop("the call was cancelled");
        self.leases.changed();
    }
}

/// One call that opens an App runs at a time, for each server and conversation. A form of the older
/// protocol does not say which call it belongs to.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<(String, String), Weak<Turn>>>);

type Turn = tokio::sync::Mutex<()>;

impl Turns {
    pub(crate) fn of(
        &self,
        server: &str,
        conversation: String,
    ) -> impl Future<Output = OwnedMutexGuard<()>> + use<> {
        let mut turns = lock(&self.0);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let known = turns.entry((server.to_owned(), conversation)).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&turn);
        turn.lock_owned()
    }
}
