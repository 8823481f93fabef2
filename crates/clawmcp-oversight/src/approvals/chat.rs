//! Raises an approval on the Gateway, which puts it to the person's chat with two buttons.

use std::pin::pin;
use std::time::Duration;

use clawmcp_gateway::{Client, Decision, Error};
use tokio::time::{sleep, timeout};

use super::Approval;
use crate::Time;

/// The Gateway's limits.
const MAX_TITLE_CHARACTERS: usize = 80;
const MAX_DESCRIPTION_CHARACTERS: usize = 512;
const RECONNECT_PAUSE: Duration = Duration::from_secs(2);
const WITHDRAWAL_WAIT: Duration = Duration::from_secs(5);

/// Whether the person allows it, or `None` if nobody has answered there. Once `settled` resolves,
/// with whether the call was allowed elsewhere, the question is taken out of the chat.
pub async fn ask_in_chat(
    gateway: Client,
    approval: &Approval,
    settled: impl Future<Output = bool>,
) -> Result<Option<bool>, Error> {
    let mut settled = pin!(settled);
    let mut connection = tokio::select! {
        connection = gateway.connect() => connection?,
        _ = &mut settled => return Ok(None),
    };
    let wait = Duration::from_millis(approval.expires_at.0.saturating_sub(Time::now().0));
    let id = connection.raise_approval(&title(approval), &description(approval), wait).await?;
    let deciding = async {
        loop {
            match connection.await_decision(&id).await {
                Ok(decision) => return Ok(decision.map(|it| it != Decision::Deny)),
                Err(Error::TimedOut { .. }) => {}
                Err(refusal @ Error::Refused { .. }) => return Err(refusal),
                // The Gateway keeps its approvals while we are away.
                Err(_) => {
                    sleep(RECONNECT_PAUSE).await;
                    if let Ok(again) = gateway.connect().await {
                        connection = again;
                    }
                }
            }
        }
    };
    let allows = tokio::select! {
        decision = deciding => return decision,
        allows = settled => allows,
    };
    let decision = if allows { Decision::AllowOnce } else { Decision::Deny };
    let _ = timeout(WITHDRAWAL_WAIT, connection.settle_approval(&id, decision)).await;
    Ok(None)
}

fn title(approval: &Approval) -> String {
    cut(&approval.title(), MAX_TITLE_CHARACTERS, "…")
}

fn description(approval: &Approval) -> String {
    let is_whole = title(approval) == approval.title();
    let heading = if is_whole { String::new() } else { format!("{}\n", approval.title()) };
    let mark = format!("… [cut; `clawmcp approvals` shows more of {}]", approval.id);
    cut(&format!("{heading}{}", approval.arguments), MAX_DESCRIPTION_CHARACTERS, &mark)
}

/// The Gateway counts as JavaScript does.
fn cut(text: &str, limit: usize, mark: &str) -> String {
    if text.encode_utf16().count() <= limit {
        return text.to_owned();
    }
    let mut room = limit - mark.encode_utf16().count();
    let fits = |c: &char| room.checked_sub(c.len_utf16()).map(|left| room = left).is_some();
    text.chars().take_while(fits).chain(mark.chars()).collect()
}
