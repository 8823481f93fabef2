//! Connections, and statements on them.
//!
//! They run on a thread of their own, so that any thread may wait for one.

use std::future::poll_fn;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use clawmcp_config::Token;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Row};
use tokio_util::task::AbortOnDropHandle;

use crate::address::Address;
use crate::key::{self, Key};
use crate::leases::Leases;
use crate::mirror::Mirror;
use crate::{Error, lock, schema};

/// Besides the mirror's.
const MAX_CONNECTIONS: usize = 8;
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
/// The second keeps a process that stalls in an edit from holding up all others.
const SETTINGS: &str =
    "set statement_timeout = '9s'; set idle_in_transaction_session_timeout = '8s';
    set default_transaction_isolation = 'read committed'; set jit = off";

/// Each parameter is text, which the statement casts.
pub(crate) type Parameters = Vec<Option<String>>;

macro_rules! parameters {
    ($($value:expr),*) => { vec![$(Some($value.to_string())),*] };
}
pub(crate) use parameters;

#[derive(Clone)]
pub(crate) struct Database(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) address: Address,
    /// What other processes know this one by.
    pub(crate) process: u64,
    pub(crate) mirror: Mirror,
    /// The mirror's count of changes when the rules were last told of one.
    pub(crate) reported: AtomicU64,
    pub(crate) leases: Leases,
    key: Option<Key>,
    /// It lasts as long as the process, since no runtime may be dropped inside another.
    pub(crate) runtime: &'static Runtime,
    pub(crate) idle: Mutex<Vec<Link>>,
    room: Arc<Semaphore>,
    migrated: OnceCell<()>,
}

/// Dropping it closes the socket at once. Left to end by itself on a database that hangs, it could
/// later hear the same letters as its successor.
pub(crate) struct Link {
    client: Client,
    _driver: AbortOnDropHandle<()>,
}

/// One of the pool's. Dropping it closes it, which ends any transaction.
pub(crate) struct Connection {
    pub(crate) client: Link,
    _room: OwnedSemaphorePermit,
}

impl Deref for Link {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Deref for Database {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Database {
    pub(crate) fn new(address: Address, key: Option<Key>, grace: Duration) -> Result<Self, Error> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime =
            runtime.map_err(|it| Error::Away(format!("could not start a thread: {it}")))?;
        let random = u64::from_str_radix(&Token::random_hex().expose()[..15], 16);
        Ok(Self(Arc::new(Shared {
            address,
            process: random.expect("they are hexadecimal digits"),
            mirror: Mirror::new(grace),
            reported: 0.into(),
            leases: Leases::default(),
            key,
            runtime: Box::leak(runtime.into()),
            idle: Mutex::default(),
            room: Semaphore::new(MAX_CONNECTIONS).into(),
            migrated: OnceCell::new(),
        })))
    }

    /// The key, whether or not it is the store's.
    pub(crate) fn stated_key(&self) -> Result<&Key, Error> {
        self.key.as_ref().ok_or_else(|| {
            let (name, variable) = (&self.address.name, key::VARIABLE);
            Error::Settings(format!(
                "{name} needs its key in {variable}; for a new store, make one with `openssl rand -hex 32`"
            ))
        })
    }

    /// Blocks until `work` is done.
    pub(crate) fn wait<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let ((done, outcome), work) = (mpsc::channel(), work(self.clone()));
        self.runtime.spawn(async move { drop(done.send(work.await)) });
        outcome.recv().unwrap_or_else(|_| Err(self.away("the work was interrupted")))
    }

    /// [`Self::query`], blocking.
    pub(crate) fn ask(&self, sql: &'static str, parameters: Parameters) -> Result<Vec<Row>, Error> {
        self.wait(|this| async move { this.query(sql, parameters).await })
    }

    /// One statement, in a transaction of its own.
    pub(crate) async fn query(&self, sql: &str, parameters: Parameters) -> Result<Vec<Row>, Error> {
        let connection = self.connection().await?;
        let rows = self.query_on(&connection.client, sql, parameters).await?;
        self.give_back(connection);
        Ok(rows)
    }

    pub(crate) async fn query_on(
        &self,
        client: &Client,
        sql: &str,
        parameters: Parameters,
    ) -> Result<Vec<Row>, Error> {
        let typed = parameters.iter().map(|it| (it as &(dyn ToSql + Sync), Type::TEXT));
        self.in_time(client.query_typed(sql, &typed.collect::<Vec<_>>())).await
    }

    /// It fails at once while the mirror knows that the database is away.
    pub(crate) async fn connection(&self) -> Result<Connection, Error> {
        let room = timeout(TIMEOUT, self.room.clone().acquire_owned()).await;
        let room = room.ok().and_then(Result::ok).ok_or_else(|| self.away("it is too slow"))?;
        if let Some(outage) = self.mirror.outage() {
            return Err(Error::Away(outage.reason));
        }
        let known = std::iter::from_fn(|| lock(&self.idle).pop()).find(|it| !it.is_closed());
        let client = match known {
            Some(client) => client,
            None => self.connect(|_| ()).await?,
        };
        Ok(Connection { client, _room: room })
    }

    pub(crate) fn give_back(&self, connection: Connection) {
        lock(&self.idle).push(connection.client);
    }

    /// A new connection to a database that has our tables. `notified` hears each notification, and
    /// `None` when the connection has ended.
    pub(crate) async fn connect(
        &self,
        mut notified: impl FnMut(Option<&str>) + Send + 'static,
    ) -> Result<Link, Error> {
        let Address { config, tls, .. } = &self.address;
        let (client, mut connection) = self.in_time(config.connect(tls.clone())).await?;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    notified(Some(notification.payload()));
                }
            }
            notified(None);
        });
        let client = Link { client, _driver: AbortOnDropHandle::new(driver) };
        self.in_time(client.batch_execute(SETTINGS)).await?;
        self.migrated.get_or_try_init(|| schema::migrate(self, &client)).await?;
        Ok(client)
    }

    pub(crate) async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        let silent = |_| self.away(&format!("it did not answer within {TIMEOUT:?}"));
        timeout(TIMEOUT, work).await.map_err(silent)?.map_err(|error| self.explain(&error))
    }

    pub(crate) fn away(&self, cause: &str) -> Error {
        Error::Away(format!("{} cannot be used: {cause}", self.address.name))
    }

    fn explain(&self, error: &tokio_postgres::Error) -> Error {
        // The details of a refusal may quote a value.
        if let Some(refusal) = error.as_db_error() {
            let is_about_data = refusal.code().code().starts_with("22");
            return match self.away(refusal.message()) {
                Error::Away(message) if is_about_data => Error::Unstorable(message),
                other => other,
            };
        }
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let advice = if cause.contains("does not support TLS") {
            "; on a network that you trust, add `?sslmode=disable` to its URL"
        } else if cause.contains("certificate") {
            "; name its authority with `?sslrootcert=FILE`, and use a host name that its certificate has"
        } else {
            ""
        };
        self.away(&format!("{cause}{advice}"))
    }

    /// Decodes the JSON in the first column of each row. Someone may have changed the tables by hand.
    pub(crate) fn decode<T: DeserializeOwned>(&self, rows: &[Row]) -> Result<Vec<T>, Error> {
        let one = |row: &Row| serde_json::from_str(row.try_get(0).ok()?).ok();
        let all = rows.iter().map(one).collect::<Option<_>>();
        all.ok_or_else(|| self.away("one of its rows is damaged"))
    }
}
