//! A server of protocol 2026-07-28 asks a question by ending the call, which its client then makes
//! again with the answer. That next round of an approved call needs no second approval.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use clawmcp_config::Digest;
use clawmcp_pool::rpc::{Json, Object};

use crate::lock;
use crate::recording::Recording;

const LIFETIME: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct Rounds(Mutex<Vec<(Digest, Instant)>>);

impl Rounds {
    /// Notes the next round, if `result` asks for one.
    pub(crate) fn expect(&self, call: &Recording, params: &Object, result: &Json) {
        let [kind, state] = result.pick(["resultType", "requestState"]);
        if kind == Some(Json::of("input_required")) {
            let mut all = lock(&self.0);
            all.retain(|(_, since)| since.elapsed() < LIFETIME);
            all.push((digest(call, params, state.as_ref()), Instant::now()));
        }
    }

    /// Whether this is such a round. Each is good once.
    pub(crate) fn take(&self, call: &Recording, params: &Object) -> bool {
        let state = params.get("requestState");
        if state.or(params.get("inputResponses")).is_none() {
            return false;
        }
        let (wanted, mut all) = (digest(call, params, state), lock(&self.0));
        let place = all.iter().position(|(it, since)| *it == wanted && since.elapsed() < LIFETIME);
        place.map(|place| all.swap_remove(place)).is_some()
    }
}

fn digest(call: &Recording, params: &Object, state: Option<&Json>) -> Digest {
    let (who, state) = ((&call.record.client, call.names), state.and_then(Json::text));
    Digest::of(format!("{who:?} {state:?} {:?}", params.get("arguments")))
}
