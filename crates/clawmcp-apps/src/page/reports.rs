//! The lists that a page follows. Each is sent whole when it changes.

use std::collections::HashSet;
use std::sync::Arc;

use clawmcp_pool::List;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::Servers;
use crate::attachments::Attachments;
use crate::entry_points::known_apps;
use crate::source::next;
use crate::tab::Tab;
use crate::views::Views;
use crate::wire::Event;

pub(super) async fn views(tab: Arc<Tab>, views: Arc<Views>) {
    let (mut changes, mut told) = (views.changes(), None);
    loop {
        let summaries = views.summaries();
        if told.as_ref() != Some(&summaries) {
            tab.emit(&Event::Views(told.insert(summaries)));
        }
        next(&mut changes).await;
        tab.outbox.room().await;
    }
}

pub(super) async fn attachments(tab: Arc<Tab>, attachments: Arc<Attachments>) {
    let (mut changes, mut switches) = (attachments.changes(), tab.conversation.subscribe());
    loop {
        let conversation = tab.conversation();
        let selections = conversation.as_ref().map(|key| attachments.of(key)).unwrap_or_default();
        tab.emit(&Event::Attachments { conversation: &conversation, selections: &selections });
        drop(selections);
        tokio::select! {
            () = next(&mut changes) => {}
            () = next(&mut switches) => {}
        }
        tab.outbox.room().await;
    }
}

/// Each server's Apps appear as it answers, so that none waits for another.
pub(super) async fn apps(tab: Arc<Tab>, servers: Arc<dyn Servers>) {
    let (mut revisions, mut switches) = (servers.revisions(), tab.conversation.subscribe());
    let (mut fetches, mut asked, mut told) = (FuturesUnordered::new(), HashSet::new(), None);
    loop {
        let apps = known_apps(&servers, tab.conversation().as_ref());
        if let Ok(door) = servers.door(None) {
            for member in door.members() {
                drop(member.watch(List::Tools, std::time::Duration::ZERO));
                let name = member.name().to_owned();
                if apps.awaited.contains(&name) && asked.insert(name.clone()) {
                    fetches.push(async move {
                        // A failure is kept with the list.
                        let _ = member.refresh(List::Tools).await;
                        name
                    });
                }
            }
        }
        if told.as_ref() != Some(&apps) {
            tab.emit(&Event::Apps(told.insert(apps)));
        }
        tokio::select! {
            () = next(&mut revisions) => {}
            () = next(&mut switches) => {}
            Some(name) = fetches.next() => drop(asked.remove(&name)),
        }
        tab.outbox.room().await;
    }
}
