//! Messages on their way to a client, and what becomes of them if it does not read.

use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::{Json, MAX_MESSAGE_BYTES, Message, Unreadable, code, queue};

use crate::Outcome;

/// Past this much unread, notifications are dropped.
const MAX_BEFORE_NOTIFICATION: usize = 256 * 1024;
/// Past this much, no more requests are read.
const MAX_BEFORE_REQUEST: usize = 16 * 1024 * 1024;
/// Past this much, large results of the requests under way are dropped too.
const MAX_BEFORE_RESULT: usize = 64 * 1024 * 1024;
const SMALL_RESULT_BYTES: usize = 4096;
pub(crate) const MAX_BATCH: usize = 512;

#[derive(Clone)]
pub(crate) struct Outbox(pub(crate) queue::Sender);

impl Outbox {
    pub(crate) fn new() -> (Self, queue::Receiver) {
        let (sender, receiver) = queue::new();
        (Self(sender), receiver)
    }

    pub(crate) fn respond(&self, id: &Json, outcome: Outcome) {
        self.0.push(bounded(Message::response(id, outcome), self.0.backlog()));
    }

    /// For a question or a notification that was first sent to another outbox.
    pub(crate) fn pass_on(&self, message: Json) {
        if self.has_room() || message.get("id").is_some() {
            self.0.push(message);
        }
    }

    pub(crate) fn notify(&self, method: &str, params: &Json) {
        if self.has_room() {
            self.0.push(Message::notification(method, params));
        }
    }

    /// For a notification that must arrive, but only once however long the client takes to read.
    pub(crate) fn notify_once(&self, method: &str, params: &Json) {
        self.0.push_once(Message::notification(method, params));
    }

    pub(crate) fn has_room(&self) -> bool {
        self.0.backlog() <= MAX_BEFORE_NOTIFICATION
    }

    /// Waiting for this is what slows a client that sends without reading.
    pub(crate) async fn ready_for_request(&self) {
        self.0.drained_to(MAX_BEFORE_REQUEST).await;
    }
}

/// The response, or an error in its place if it is large and too many bytes wait before it.
pub(crate) fn bounded(response: Json, unread: usize) -> Json {
    if response.bytes().len() <= SMALL_RESULT_BYTES || unread <= MAX_BEFORE_RESULT {
        return response;
    }
    let limit = MAX_BEFORE_RESULT >> 20;
    let reason = format!(
        "the request was served, but its answer is dropped: over {limit} MiB of answers are unread"
    );
    let id = response.get("id").unwrap_or(Json::NULL);
    Message::response(&id, Err(RpcError::new(code::INTERNAL_ERROR, reason)))
}

pub(crate) fn long_batch() -> Json {
    let reason = format!("a batch may hold {MAX_BATCH} requests at most");
    Message::response(&Json::NULL, Err(RpcError::new(code::INVALID_REQUEST, reason)))
}

/// The response to text that is no message.
pub(crate) fn refusal(unreadable: &Unreadable, is_too_large: bool) -> Json {
    let reason = if is_too_large {
        format!("the message is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
    } else {
        "that is not a JSON-RPC message".to_owned()
    };
    // The id of a broken response is one of ours, and may also be that of a request of the client's.
    let id = if unreadable.is_response { &Json::NULL } else { &unreadable.id };
    Message::response(id, Err(RpcError::new(code::PARSE_ERROR, reason)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_that_does_not_read_is_passed_questions_and_no_notifications() {
        let (out, _unread) = Outbox::new();
        out.0.push(Json::of(&"x".repeat(MAX_BEFORE_NOTIFICATION)));
        let full = out.0.backlog();
        out.pass_on(Message::notification("notifications/progress", &Json::EMPTY));
        assert_eq!(out.0.backlog(), full);
        out.pass_on(Message::request(1, "roots/list", &Json::EMPTY));
        assert!(out.0.backlog() > full);
    }
}
