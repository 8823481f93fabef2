//! The scenario's hold on the stand-in Gateway.

use serde_json::json;

use super::{Inbound, Messenger};
use crate::gateway::{Author, Gateway, TOKEN};

impl Messenger for Gateway {
    fn access(&self) -> (String, String) {
        (self.url(), TOKEN.to_owned())
    }

    fn turn(&self, Inbound { chat, text, has_photo }: Inbound, reply: &str) {
        if !self.has_session(chat.key) {
            let route = json!({"channel": "telegram", "to": chat.to, "threadId": chat.topic});
            self.add_session(chat.key, route);
        }
        if has_photo {
            self.send_photo(chat.key, chat.author, text);
        } else {
            self.say(chat.key, chat.author, text);
        }
        self.say(chat.key, Author::Agent, reply);
    }

    fn recipients(&self, text: &str) -> Vec<String> {
        self.requests("send")
            .iter()
            .filter(|send| send["message"] == text)
            .map(|send| send["to"].as_str().unwrap().to_owned())
            .collect()
    }
}
