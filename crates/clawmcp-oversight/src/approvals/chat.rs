//! Raises an approval on the Gateway, which puts it to the person's chat with two buttons.

use std::pin::pin;
use std::time::Duration;

use clawmcp_gateway::{Client, Connection, Decision, Error};
use tokio::time::{sleep, timeout};

use super::Approval;
use super::message::{MAX_DESCRIPTION_CHARACTERS, Message};
use crate::Time;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const WITHDRAWAL_WAIT: Duration = Duration::from_secs(5);

/// Whether the person allows it, or `None` if nobody has answered there. Once `settled` resolves,
/// with whether the call was allowed elsewhere, the question is taken out of the chat.
///
/// Until then it is put again whenever the Gateway has lost it or could not take it. `report` is
/// told why it is not in the chat, and `None` once it is.
pub async fn ask_in_chat(
    gateway: Client,
    approval: &Approval,
    settled: impl Future<Output = bool>,
    report: impl Fn(Option<&Error>),
) -> Option<bool> {
    let gateway = gateway.answering_no_approvals();
    let mut question = Question { gateway, approval, connection: None, id: None };
    let (mut settled, mut pause) = (pin!(settled), FIRST_PAUSE);
    let allows = loop {
        let connected = tokio::select! {
            biased;
            allows = &mut settled => break allows,
            connected = question.connect() => connected,
        };
        // This runs to its end, or we would not know the id by which to take it back.
        let raised = async { question.raise(&connected?).await }.await;
        report(raised.as_ref().err());
        if raised.as_ref().is_err_and(Error::needs_user) {
            break settled.await;
        }
        let waiting = async {
            let answer = question.await_answer().await;
            if answer.is_none() {
                sleep(pause).await;
            }
            answer
        };
        tokio::select! {
            biased;
            allows = &mut settled => break allows,
            answer = waiting => match answer {
                Some(allows) => return Some(allows),
                None => pause = LONGEST_PAUSE.min(pause * 2),
            }
        }
    };
    let _ = timeout(WITHDRAWAL_WAIT, question.withdraw(allows)).await;
    None
}

struct Question<'q> {
    gateway: Client,
    approval: &'q Approval,
    connection: Option<Connection>,
    /// Its id on the Gateway, which keeps it while we are away.
    id: Option<String>,
}

impl Question<'_> {
    async fn connect(&mut self) -> Result<Connection, Error> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.gateway.connect().await?,
        };
        Ok(self.connection.insert(connection).clone())
    }

    /// Does nothing if the Gateway has it already.
    async fn raise(&mut self, connection: &Connection) -> Result<(), Error> {
        if self.id.is_some() {
            return Ok(());
        }
        let wait = Duration::from_millis(self.approval.expires_at.0.saturating_sub(Time::now().0));
        let raise = async |limit| {
            let Message { title, description } = Message::new(self.approval, limit);
            connection.raise_approval(&title, &description, wait).await
        };
        let raised = match raise(MAX_DESCRIPTION_CHARACTERS).await {
            // The Gateway counts after masking secrets, and its masks can be the longer.
            Err(Error::Refused { .. }) => raise(MAX_DESCRIPTION_CHARACTERS / 2).await,
            raised => raised,
        };
        self.id = Some(raised.inspect_err(|_| self.connection = None)?);
        Ok(())
    }

    /// `None` if it has to be raised or waited for again.
    async fn await_answer(&mut self) -> Option<bool> {
        let (connection, id) = self.connection.as_ref().zip(self.id.as_ref())?;
        match connection.await_decision(id).await {
            Ok(Some(decision)) => return Some(decision != Decision::Deny),
            Ok(None) => self.id = None,
            Err(_) => self.connection = None,
        }
        None
    }

    async fn withdraw(&mut self, allows: bool) -> Result<(), Error> {
        // One whose time is up lapses there too, and the chat then says so and not "denied".
        let is_open = allows || Time::now() < self.approval.expires_at;
        let Some(id) = self.id.take().filter(|_| is_open) else { return Ok(()) };
        let decision = if allows { Decision::AllowOnce } else { Decision::Deny };
        self.connect().await?.settle_approval(&id, decision).await
    }
}
