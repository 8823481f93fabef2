//! A connection that comes back by itself.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::{Client, Connection, Error, Event};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(30);

/// What a [`Supervisor`] does with each connection. An error from any step starts a new one.
pub trait Observer: Send + Sync + 'static {
    /// Makes the subscriptions without which the connection must not be handed to anyone.
    fn subscribe(&self, connection: &Connection) -> impl Future<Output = Result<(), Error>> + Send;

    /// Rebuilds what was missed while disconnected. The connection is already in use.
    fn catch_up(&self, connection: &Connection) -> impl Future<Output = Result<(), Error>> + Send;

    /// Takes each event in order, also during the other two steps.
    fn event(&self, connection: &Connection, event: Event);

    /// Hears that a connection has ended, or that an attempt at one has failed.
    fn disconnected(&self) {}
}

/// Keeps a connection to the Gateway open, with back-off, until it is dropped.
#[derive(Debug)]
pub struct Supervisor {
    state: watch::Receiver<State>,
    wanted: Arc<Notify>,
    task: JoinHandle<()>,
}

#[derive(Clone, Debug)]
enum State {
    Starting,
    Up {
        connection: Connection,
        caught_up: bool,
    },
    /// `ask_from` is when a caller may next bring an attempt forward.
    Down {
        error: Error,
        ask_from: Instant,
    },
}

impl Supervisor {
    /// Starts connecting in the background, on the current Tokio runtime.
    pub fn spawn(client: Client, observer: Arc<impl Observer>) -> Self {
        let (publish, state) = watch::channel(State::Starting);
        let wanted = Arc::new(Notify::new());
        let task = tokio::spawn(supervise(client, observer, publish, wanted.clone()));
        Self { state, wanted, task }
    }

    /// The connection. While there is none, this brings the next attempt forward and gives its outcome.
    pub async fn connection(&self) -> Result<Connection, Error> {
        self.wait(false).await
    }

    /// Like [`Self::connection`], once [`Observer::catch_up`] has finished on it.
    pub async fn caught_up(&self) -> Result<Connection, Error> {
        self.wait(true).await
    }

    /// A connection that has not ended, as soon as there is one. It keeps the attempts frequent.
    pub async fn reconnected(&self) -> Result<Connection, Error> {
        loop {
            match self.connection().await {
                Ok(connection) if connection.closed().now_or_never().is_none() => {
                    return Ok(connection);
                }
                Err(error) if error.needs_user() => return Err(error),
                _ => sleep(FIRST_DELAY).await,
            }
        }
    }

    /// Why there is no connection just now, without trying for one.
    pub fn outage(&self) -> Option<Error> {
        match &*self.state.borrow() {
            State::Up { .. } => None,
            State::Starting => {
                Some(Error::Disconnected("the first attempt is still under way".to_owned()))
            }
            State::Down { error, .. } => Some(error.clone()),
        }
    }

    async fn wait(&self, for_catch_up: bool) -> Result<Connection, Error> {
        let mut states = self.state.clone();
        let mut waited = false;
        loop {
            let state = states.borrow_and_update().clone();
            match state {
                State::Up { connection, caught_up } if caught_up || !for_catch_up => {
                    return Ok(connection);
                }
                State::Down { error, ask_from }
                    if waited || ask_from > Instant::now() + FIRST_DELAY =>
                {
                    return Err(error);
                }
                State::Down { .. } => self.wanted.notify_one(),
                State::Starting | State::Up { .. } => {}
            }
            states
                .changed()
                .await
                .map_err(|_| Error::Disconnected("the runtime is shutting down".to_owned()))?;
            waited = true;
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn supervise(
    client: Client,
    observer: Arc<impl Observer>,
    state: watch::Sender<State>,
    wanted: Arc<Notify>,
) {
    let mut delay = FIRST_DELAY;
    let mut reported = String::new();
    loop {
        let started = Instant::now();
        let error = run_connection(&client, &*observer, &state).await;
        observer.disconnected();
        let was_up = matches!(*state.borrow(), State::Up { .. });
        // A Gateway that drops us straight after each handshake is backed off from too.
        if was_up && started.elapsed() > delay {
            delay = FIRST_DELAY;
        }
        let message = error.to_string();
        if was_up || message != reported {
            tracing::warn!("{message}");
            reported = message;
        }

        // The Gateway locks out an address that keeps failing to authenticate.
        let rejected = matches!(error, Error::Unauthorized(_));
        let ask_from = Instant::now() + if rejected { MAX_DELAY } else { FIRST_DELAY };
        state.send_replace(State::Down { error, ask_from });
        tokio::select! {
            () = sleep(delay), if !rejected => {}
            () = wanted.notified() => {}
        }
        tokio::time::sleep_until(ask_from).await;
        delay = (delay * 2).min(MAX_DELAY);
    }
}

/// Makes one connection and serves it to its end.
async fn run_connection(
    client: &Client,
    observer: &impl Observer,
    state: &watch::Sender<State>,
) -> Error {
    let (connection, mut events) = match client.connect_with_events().await {
        Ok(opened) => opened,
        Err(error) => return error,
    };
    let publish =
        |caught_up| state.send_replace(State::Up { connection: connection.clone(), caught_up });
    let prepare = async {
        observer.subscribe(&connection).await?;
        publish(false);
        observer.catch_up(&connection).await?;
        publish(true);
        Ok(())
    };
    let deliver = async {
        while let Some(event) = events.recv().await {
            observer.event(&connection, event);
        }
        connection.closed().await
    };
    tokio::select! {
        // Events that arrived before the end are delivered first.
        biased;
        error = deliver => error,
        Err(error) = prepare => error,
    }
}
