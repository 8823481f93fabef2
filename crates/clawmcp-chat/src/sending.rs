//! Sends a turn once, also over a connection that breaks.

use std::time::Duration;

use clawmcp_apps::Outcome;
use clawmcp_gateway::{Connection, Error, Supervisor};
use clawmcp_pool::RpcError;
use serde_json::Value;

use crate::entries::run_of;
use crate::{failure, items};

/// The code of the error after which a turn may or may not have arrived.
const UNCERTAIN: i32 = -32001;
const RECONNECT_WAIT: Duration = Duration::from_secs(20);
const ATTEMPTS: usize = 3;
const SEARCH_DEPTH: usize = 100;

/// `params` are those of `chat.send`. False if the message began no turn, as `/stop` does not.
pub(crate) async fn send(
    supervisor: &Supervisor,
    params: &Value,
    mut was_tried: bool,
) -> Outcome<bool> {
    let mut connection = match supervisor.connection().await {
        Ok(connection) => connection,
        Err(error) => return Err(if was_tried { uncertain() } else { failure(error) }),
    };
    for _ in 0..ATTEMPTS {
        let sending = async {
            if was_tried && has_arrived(&connection, params).await? {
                return Ok(true);
            }
            Ok::<_, Error>(
                connection.request("chat.send", params.clone()).await?["runId"].is_string(),
            )
        };
        match sending.await {
            Err(error) if error.is_uncertain() => was_tried = true,
            outcome => return outcome.map_err(failure),
        }
        let Ok(Ok(next)) = tokio::time::timeout(RECONNECT_WAIT, supervisor.reconnected()).await
        else {
            break;
        };
        connection = next;
    }
    Err(uncertain())
}

fn uncertain() -> RpcError {
    let advice = "the Gateway does not answer, and the message may have arrived. If you send it again, it goes only once";
    RpcError::new(UNCERTAIN, advice)
}

async fn has_arrived(connection: &Connection, params: &Value) -> Result<bool, Error> {
    let (key, run) = (params["sessionKey"].as_str().unwrap_or_default(), &params["idempotencyKey"]);
    let page = connection.history(key, 0, SEARCH_DEPTH).await?;
    let mut under_way = items(&page.pending_inputs["items"]).iter().chain([&page.in_flight_run]);
    Ok(under_way.any(|it| it["runId"] == *run)
        || page.messages.iter().any(|row| run_of(row) == run.as_str()))
}
