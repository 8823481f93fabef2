//! How replicas reach one another, and what they keep of sessions. All of it is encrypted, since it
//! holds what people type into forms.

use std::time::{Duration, Instant};

use clawmcp_config::Digest;
use clawmcp_hub::{Peers, Reached};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, mpsc};

use crate::Error;
use crate::database::{Database, Parameters, TIMEOUT, parameters};
use crate::letters::{Inbox, pieces};
use crate::mirror::RECONNECT_PAUSE;

const LETTER: &str = "letter";
/// After an outage, the others have connected again by then.
const REJOINING: Duration = Duration::from_secs(1);

/// Has a row if its receiver lives.
const SEND: &str = "
    select pg_notify(concat('clawmcp', '_' || $1), piece)::text from json_array_elements_text($2::json) piece
    where $1 is null or $1::bigint in (select id from clawmcp.processes)";
const REMEMBER: &str = "
    with old as (delete from clawmcp.sessions
        where written_at < now() - interval '30 days' and session <> $1)
    insert into clawmcp.sessions values ($1, $2, $3)
    on conflict (session, name) do update set content = $3, written_at = now()";
const FORGET: &str = "delete from clawmcp.sessions where (session, name) = ($1, $2)";
const RECALL: &str = "select to_json(content)::text from clawmcp.sessions where session = $1";

pub(crate) struct Replicas {
    database: Database,
    letters: Mutex<mpsc::UnboundedReceiver<crate::letters::Unread>>,
    joined_at: Instant,
}

impl Replicas {
    pub(crate) fn join(database: &Database) -> Result<Self, Error> {
        let (inbox, letters) = Inbox::new();
        database.mirror.inbox.get_or_init(|| inbox);
        database.claimed_key()?;
        Ok(Self { database: database.clone(), letters: letters.into(), joined_at: Instant::now() })
    }

    async fn query(
        &self,
        sql: &'static str,
        parameters: Parameters,
    ) -> Reached<Vec<tokio_postgres::Row>> {
        let database = self.database.clone();
        let asking =
            self.database.runtime.spawn(async move { database.query(sql, parameters).await });
        asking.await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    /// Waits out a short outage. Until the others are back, they would seem dead and hear nothing.
    async fn rejoined(&self) -> Reached<()> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let joined = self.joined_at.elapsed();
            match self.database.mirror.uptime() {
                Ok(uptime) if uptime >= REJOINING.min(joined) => return Ok(()),
                Err(error) if Instant::now() > deadline => return Err(error.to_string()),
                _ => tokio::time::sleep(RECONNECT_PAUSE).await,
            }
        }
    }

    fn seal(&self, label: &str, text: &str) -> Reached<String> {
        Ok(self.database.stated_key().map_err(|error| error.to_string())?.seal(label, text))
    }

    fn open(&self, label: &str, sealed: &str) -> Option<String> {
        self.database.stated_key().ok()?.open(label, sealed)
    }
}

impl Peers for Replicas {
    fn own_id(&self) -> u64 {
        self.database.process
    }

    fn send(&self, to: Option<u64>, letter: String) -> BoxFuture<'_, Reached<bool>> {
        Box::pin(async move {
            self.rejoined().await?;
            let pieces = serde_json::json!(pieces(&self.seal(LETTER, &letter)?)).to_string();
            let rows = self.query(SEND, vec![to.map(|id| id.to_string()), Some(pieces)]).await?;
            Ok(!rows.is_empty())
        })
    }

    fn receive(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async {
            let mut letters = self.letters.lock().await;
            loop {
                if let Some(letter) = self.open(LETTER, &letters.recv().await?.letter) {
                    return Some(letter);
                }
            }
        })
    }

    fn remember(
        &self,
        session: &str,
        name: &str,
        note: Option<&str>,
    ) -> BoxFuture<'_, Reached<()>> {
        let [session, name] = [session, name].map(|it| Digest::of(it).to_string());
        let sealed = note.map(|note| self.seal(&session, note)).transpose();
        let writing = async move {
            match sealed? {
                Some(sealed) => self.query(REMEMBER, parameters![session, name, sealed]).await,
                None => self.query(FORGET, parameters![session, name]).await,
            }
        };
        writing.map(|outcome| outcome.map(drop)).boxed()
    }

    fn recall(&self, session: &str) -> BoxFuture<'_, Reached<Vec<String>>> {
        let session = Digest::of(session).to_string();
        Box::pin(async move {
            let rows = self.query(RECALL, parameters![session]).await?;
            let sealed: Vec<String> = self.database.decode(&rows).map_err(|it| it.to_string())?;
            Ok(sealed.iter().filter_map(|note| self.open(&session, note)).collect())
        })
    }
}
