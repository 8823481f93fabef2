//! The other replicas of a hub, and the mark on what only one of them holds.

use clawmcp_pool::rpc::{Json, Object};
use futures::future::BoxFuture;

const MARK: &str = "clawmcp-at:";
const STATE: &str = "requestState";

/// The error says why the others cannot be reached.
pub type Reached<T> = Result<T, String>;

/// The way to the hubs that serve the same address.
pub trait Peers: Send + Sync {
    /// No other has it, now or later.
    fn own_id(&self) -> u64;

    /// To one replica, or to all with this one. A letter arrives once or not at all. False if `to`
    /// has stopped, and so has certainly not got it.
    fn send(&self, to: Option<u64>, letter: String) -> BoxFuture<'_, Reached<bool>>;

    /// The next letter for this one.
    fn receive(&self) -> BoxFuture<'_, Option<String>>;

    /// Keeps or forgets one of a session's notes.
    fn remember(&self, session: &str, name: &str, note: Option<&str>)
    -> BoxFuture<'_, Reached<()>>;

    /// A session's notes, in any order.
    fn recall(&self, session: &str) -> BoxFuture<'_, Reached<Vec<String>>>;
}

/// `own` is a task's id or a request's state. A server need not give any state.
pub(crate) fn marked(replica: u64, own: Option<&str>) -> String {
    own.map_or_else(|| format!("{MARK}{replica}"), |own| format!("{MARK}{replica}:{own}"))
}

fn unmarked(text: &str) -> Option<(u64, Option<&str>)> {
    let rest = text.strip_prefix(MARK)?;
    let (replica, own) = rest.split_once(':').map_or((rest, None), |(id, own)| (id, Some(own)));
    Some((replica.parse().ok()?, own))
}

/// The replica that holds the task or the call that a request goes on with.
pub(crate) fn holder_of(params: &Json) -> Option<u64> {
    let [state, task] = params.pick([STATE, "taskId"]);
    Some(unmarked(&state.or(task)?.text()?)?.0)
}

/// Has a call's next round come back here: its server's process and its approval are here.
pub(crate) fn with_marked_state(result: Json, replica: u64) -> Json {
    let [kind, state] = result.pick(["resultType", STATE]);
    if kind != Some(Json::of("input_required")) {
        return result;
    }
    result.with(STATE, Json::of(&marked(replica, state.and_then(|it| it.text()).as_deref())))
}

/// Undoes [`with_marked_state`].
pub(crate) fn unmark_state(params: &mut Object) {
    match params.text(STATE).as_deref().and_then(unmarked) {
        Some((_, Some(own))) => params.insert(STATE, Json::of(own)),
        Some((_, None)) => drop(params.remove(STATE)),
        None => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_gets_back_the_state_that_it_gave() {
        for state in ["", r#","requestState":"""#, r#","requestState":"clawmcp-at:1:a:b""#] {
            let result =
                Json::read(format!(r#"{{"resultType":"input_required"{state}}}"#)).unwrap();
            let marked = with_marked_state(result.clone(), 7);
            assert_eq!(holder_of(&marked), Some(7));
            let mut params = marked.members();
            unmark_state(&mut params);
            assert_eq!(params.to_json(), result);
        }
    }
}
