//! Follows a Gateway's messages through `serve` while its connections drop.
//!
//! Both streams are checked: the event queue, and Claude's notifications. Only an outage that is
//! longer than the limits allow may lose a message, and then a gap must come first.

use clawmcp_testkit::gateway::{Author, Fault, Gateway, TOKEN};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

use crate::Soak;
use crate::random::Random;

const OUTAGES: usize = 100;
/// One in ten outages is a flood, which makes 500 messages for each on average.
const ORDINARY_MESSAGES: usize = 400;
const FLOOD_MESSAGES: usize = 1400;
const SESSIONS: usize = 10;

pub(crate) fn run(soak: &Soak) {
    let home = TestHome::new(&soak.clawmcp);
    let mut chats = Chats { gateway: Gateway::start(), random: Random(soak.seed), said: [0; _] };
    for session in 0..SESSIONS {
        chats.gateway.add_session(&session.to_string(), json!({"channel": "slack", "to": "C1"}));
    }
    let mut client = serve(&home, &chats.gateway, &[]);
    let (mut queue, mut pushes, mut cursor) = (Ledger::default(), Ledger::default(), json!(0));

    let outages = soak.scaled(OUTAGES);
    for outage in 1..=outages {
        let is_flood = outage % 10 == 0;
        if is_flood {
            chats.flood();
        } else {
            chats.outage(&mut client);
        }
        await_catch_up(&mut client);
        // These cannot be lost, so whatever came before them has shown by then, or never will.
        (0..SESSIONS).for_each(|session| chats.say_in(session));

        let lost_before = queue.lost + pushes.lost;
        eventually("the queue's last messages", || {
            queue.read_page(&mut client, &mut cursor);
            (queue.next == chats.said).then_some(())
        });
        while pushes.next != chats.said {
            pushes.read_push(&client.notification("notifications/claude/channel"));
        }
        assert!(is_flood || queue.lost + pushes.lost == lost_before, "outage {outage} lost some");
    }
    let connections = chats.gateway.requests("connect").len();
    assert!(connections > outages && queue.lost > 0, "the faults did not strike");
    let messages: usize = chats.said.iter().sum();
    println!(
        "  {messages} messages across {outages} outages, which dropped {} connections",
        connections - 1
    );
    for (name, Ledger { lost, gaps, .. }) in [("queue", queue), ("notifications", pushes)] {
        println!(
            "  {name}: {} in order and none twice; {lost} lost in floods, behind {gaps} reported gaps",
            messages - lost
        );
    }
}

/// A bridge that has connected to `gateway`.
pub(crate) fn serve(home: &TestHome, gateway: &Gateway, flags: &[&str]) -> Client {
    configure(home, gateway);
    let mut client = home.client(&[&["serve"], flags].concat());
    await_connection(&mut client);
    client
}

pub(crate) fn configure(home: &TestHome, gateway: &Gateway) {
    let config = json!({"gateway": {"port": gateway.port(), "auth": {"token": TOKEN}}});
    home.write_config(config.to_string());
}

fn await_connection(client: &mut Client) {
    await_success(client, "conversations_list");
}

pub(crate) fn await_catch_up(client: &mut Client) {
    await_success(client, "permissions_list_open");
}

fn await_success(client: &mut Client, tool: &str) {
    eventually(tool, || (client.try_call(tool, json!({}))["isError"] == false).then_some(()));
}

/// A session's key is its number, and a message's text is its number in that session.
struct Chats {
    gateway: Gateway,
    random: Random,
    said: [usize; SESSIONS],
}

impl Chats {
    /// Messages come before it, into a dead socket, during it, and during the catch-up.
    fn outage(&mut self, client: &mut Client) {
        let total = ORDINARY_MESSAGES - SESSIONS;
        let [before, unheard, during] = [(); 3].map(|()| self.random.below(total / 3));
        self.say(before);
        match self.random.below(3) {
            0 => self.gateway.skip_next_event(),
            _ => self.gateway.fall_silent(),
        }
        self.say(unheard);
        self.gateway.stop();
        self.say(during);
        let steps = ["sessions.subscribe", "sessions.list", "chat.history"];
        if let Some(step) = steps.get(self.random.below(10)) {
            self.gateway.fail_next(step, Fault::HangUp);
        }
        self.gateway.resume();
        await_connection(client);
        self.say(total - before - unheard - during);
    }

    /// More than one conversation's catch-up takes, or more than the queue holds.
    fn flood(&mut self) {
        self.gateway.stop();
        if self.random.below(2) == 0 {
            self.say(FLOOD_MESSAGES - SESSIONS);
        } else {
            let session = self.random.below(SESSIONS);
            (SESSIONS..FLOOD_MESSAGES).for_each(|_| self.say_in(session));
        }
        self.gateway.resume();
    }

    fn say(&mut self, count: usize) {
        for _ in 0..count {
            let session = self.random.below(SESSIONS);
            self.say_in(session);
        }
    }

    fn say_in(&mut self, session: usize) {
        self.gateway.say(&session.to_string(), Author::Stranger, &self.said[session].to_string());
        self.said[session] += 1;
    }
}

/// What one stream has brought.
#[derive(Default)]
struct Ledger {
    next: [usize; SESSIONS],
    /// Whether a gap has been reported since the session's last message.
    is_warned: [bool; SESSIONS],
    lost: usize,
    gaps: usize,
}

impl Ledger {
    fn read_page(&mut self, client: &mut Client, cursor: &mut Value) {
        let result = client.try_call("events_poll", json!({"after_cursor": cursor, "limit": 200}));
        // An empty page is an error while there is no connection.
        let Some(page) = result.get("structuredContent") else { return };
        if page["gap"].is_object() {
            self.gap(&Value::Null);
        }
        for event in page["events"].as_array().unwrap() {
            match event["type"].as_str() {
                Some("gap") => self.gap(&event["sessionKey"]),
                _ => self.message(&event["sessionKey"], &event["text"]),
            }
        }
        cursor.clone_from(&page["next_cursor"]);
    }

    fn read_push(&mut self, push: &Value) {
        match push["meta"].get("gap") {
            Some(_) => self.gap(&push["meta"]["session_key"]),
            None => self.message(&push["meta"]["session_key"], &push["content"]),
        }
    }

    fn gap(&mut self, key: &Value) {
        self.gaps += 1;
        match number(key) {
            Some(session) => self.is_warned[session] = true,
            None => self.is_warned.fill(true),
        }
    }

    fn message(&mut self, key: &Value, text: &Value) {
        let (session, message) = (number(key).unwrap(), number(text).unwrap());
        let expected = std::mem::replace(&mut self.next[session], message + 1);
        let is_warned = std::mem::take(&mut self.is_warned[session]);
        assert!(message >= expected, "message {message} of session {session} came twice, or late");
        assert!(message == expected || is_warned, "session {session} lost {expected}..{message}");
        self.lost += message - expected;
    }
}

fn number(text: &Value) -> Option<usize> {
    text.as_str()?.parse().ok()
}
