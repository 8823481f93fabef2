//! What changes under a running App: its call, its server and that server's lists.

use std::sync::Arc;

use serde_json::json;

use super::Mount;
use crate::source::next;
use crate::wire::{Event, Trouble};

impl Mount {
    pub(super) async fn follow_status(self: Arc<Self>) {
        let (mut runs, mut backings) = (self.view.run.subscribe(), self.view.backing.subscribe());
        let (mut told, mut lists) = (None, [None; 3]);
        loop {
            let source = self.view.source();
            let changed = source.changed();
            let condition = source.condition();
            // The reason may hold what the server has printed, or the config's names.
            let for_a_guest = |_| Trouble::Off("Its owner has to bring it back.".to_owned());
            let trouble = if self.tab.is_guest() {
                condition.trouble.map(for_a_guest)
            } else {
                condition.trouble
            };
            let status = (self.view.summary(), trouble);
            if told.as_ref() != Some(&status) {
                let (view, trouble) = told.insert(status);
                self.tab.emit(&Event::Status { mount: &self.id, view, trouble });
            }
            let kinds = ["tools", "resources", "prompts"];
            for ((kind, known), now) in kinds.into_iter().zip(&mut lists).zip(condition.lists) {
                let before = now.and_then(|now| known.replace(now));
                if before.is_some() && before != now && self.is_initialized() {
                    self.notify(&format!("notifications/{kind}/list_changed"), json!({}));
                }
            }
            tokio::select! {
                () = changed => {}
                () = next(&mut runs) => {}
                () = next(&mut backings) => {}
                () = self.view.ended.cancelled() => break,
            }
            self.tab.outbox.room().await;
        }
        self.tab.emit(&Event::Ended { mount: &self.id });
        self.closed.cancel();
    }
}
