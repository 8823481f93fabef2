//! "Open app" after the agent's own reply in a channel.
//!
//! The Gateway delivers the reply itself and lets nobody add to it, so the link is a second message.

use clawmcp_apps::{Host, Outcome};
use clawmcp_gateway::{Button, Outgoing};
use tokio::sync::broadcast::error::RecvError;

use crate::entries::{tool_results, views_in};
use crate::{Chat, Update, failure};

const LABEL: &str = "Open app";
/// How many rows of a turn are searched for its view.
const MAX_TURN_ROWS: usize = 200;

impl Chat {
    /// Follows each turn that a channel began, and that opened a view, with a link to the last one.
    /// `link` makes that from the view's id in `host`.
    pub async fn link_replies(&self, host: &Host, link: impl Fn(&str) -> Option<String>) {
        let mut updates = self.updates();
        if let Err(error) = self.connection().await {
            tracing::warn!(
                "the agent's replies get no link until the Gateway answers: {}",
                error.message
            );
        }
        loop {
            match updates.recv().await {
                Ok(Update::TurnEnded(conversation)) => {
                    if let Err(error) = self.link_reply(host, &conversation, &link).await {
                        tracing::warn!("a reply of the agent got no link: {}", error.message);
                    }
                }
                Err(RecvError::Closed) => return,
                Ok(_) | Err(RecvError::Lagged(_)) => {}
            }
        }
    }

    async fn link_reply(
        &self,
        host: &Host,
        conversation: &str,
        link: impl Fn(&str) -> Option<String>,
    ) -> Outcome<()> {
        let connection = self.connection().await?;
        let session = connection.session(conversation).await.map_err(failure)?;
        let Some(route) = session.and_then(|session| session.route) else { return Ok(()) };
        let rows =
            connection.history(conversation, 0, MAX_TURN_ROWS).await.map_err(failure)?.messages;
        // What the operator asks in a channel's session is not answered in that channel.
        let asked = rows.iter().rposition(|row| row["role"] == "user");
        let asked =
            asked.filter(|at| rows[*at]["__openclaw"]["transport"]["channel"] == *route.channel);
        let turn = asked.map_or(&[][..], |at| &rows[at..]);
        let successes = turn.iter().filter(|row| tool_results(row).any(|it| it["isError"] != true));
        let Some(named) = successes.flat_map(views_in).last() else { return Ok(()) };
        let mut id = named.id(conversation);
        if !self.memory().linked_views.put(id.clone(), ()) {
            return Ok(());
        }
        match named.own.filter(|own| host.holds(own)) {
            Some(own) => own.clone_into(&mut id),
            None => self.adopt_view(host, conversation, named.view).await?,
        }
        let url = link(&id).ok_or_else(|| failure("the console makes no link to its view"))?;

        let mut message = Outgoing::new(Some(format!("{LABEL}:")));
        message.button = Button::new(&route, LABEL, &url);
        if message.button.is_some() {
            match connection.send(conversation, &route, &message).await {
                Err(error) if Button::was_declined(&error) => {}
                outcome => return outcome.map(drop).map_err(failure),
            }
        }
        let message = Outgoing::new(Some(format!("{LABEL}: {url}")));
        connection.send(conversation, &route, &message).await.map(drop).map_err(failure)
    }
}
