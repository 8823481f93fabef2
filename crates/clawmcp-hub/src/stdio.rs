//! One client, one message a line.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_pool::rpc::{Json, Line, Lines, MAX_MESSAGE_BYTES, Message, Unreadable, write_lines};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Hub;
use crate::hub::HubState;
use crate::outbox::{MAX_BATCH, Outbox, bounded, long_batch, refusal};
use crate::session::Session;

/// How long answers are still awaited after the input ends, for `printf … | clawmcp hub`.
const GRACE: Duration = Duration::from_secs(3);

impl Hub {
    /// Serves one client until its input ends or its output breaks.
    pub async fn serve(&self, input: impl AsyncRead + Unpin, output: impl AsyncWrite + Unpin) {
        serve(&self.0, input, output, true).await;
    }
}

pub(crate) async fn serve(
    hub: &Arc<HubState>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    is_sole_client: bool,
) {
    let (out, outgoing) = Outbox::new();
    let session = Session::new(hub, out.clone());
    let _ends_session = session.ended.clone().drop_guard();
    if is_sole_client {
        hub.sole_client.set(&session);
    }
    let reading = async {
        read(input, &session, &out).await;
        session.requests.close();
        let _ = tokio::time::timeout(GRACE, session.requests.wait()).await;
        out.0.close();
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        _ = write_lines(outgoing, output) => {}
        () = reading => {}
    }
}

async fn read(input: impl AsyncRead + Unpin, session: &Arc<Session>, out: &Outbox) {
    let mut lines = Lines::new(input, MAX_MESSAGE_BYTES);
    while let Some(line) = lines.next().await {
        match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => {}
            Line::Whole(line) => match Message::read(&line) {
                Ok(messages) if line.trim_ascii_end().ends_with(b"]") => {
                    receive_batch(session, messages, out);
                }
                Ok(messages) => messages.into_iter().for_each(|it| session.receive(it, out)),
                Err(unreadable) => out.0.push(refusal(&unreadable, false)),
            },
            Line::TooLong(head) => {
                out.0.push(refusal(&Unreadable::new(&head, &lines.skip_rest().await), true));
            }
        }
        out.ready_for_request().await;
    }
}

/// Its responses go back as one array. Anything else passes at once.
fn receive_batch(session: &Arc<Session>, messages: Vec<Message>, out: &Outbox) {
    if messages.len() > MAX_BATCH {
        return out.0.push(long_batch());
    }
    let ((batch, mut outgoing), out) = (Outbox::new(), out.clone());
    for message in messages {
        session.receive(message, &batch);
    }
    session.requests.spawn(async move {
        let (mut responses, mut held) = (Vec::new(), 0);
        while let Some(message) = outgoing.next().await {
            if Message::is_response(&message) {
                let response = bounded(message, held + out.0.backlog());
                held += response.bytes().len();
                responses.push(response);
            } else {
                out.pass_on(message);
            }
        }
        if !responses.is_empty() {
            out.0.push(Json::array(responses));
        }
    });
}
