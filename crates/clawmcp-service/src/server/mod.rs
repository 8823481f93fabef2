//! The service's own process: it listens until it is stopped, or has nothing left.

mod admission;
mod keeper;

use std::sync::Arc;
use std::time::Duration;

use clawmcp_broker::activity::Recorder;
use clawmcp_oversight::Oversight;
use clawmcp_pool::Event;
use clawmcp_pool::sharing::{Commons, Tenant};
use clawmcp_registry::internal::FileWatcher;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::keeper::Keeper;
use crate::address::lock_file;
use crate::control::STOP_WAIT;
use crate::platform::{self, Listener};
use crate::protocol::Client;
use crate::{Error, Lifetime, Service};

/// A service that started itself waits this long for a client before it ends.
const VACANCY: Duration = Duration::from_secs(3);
/// After a failed `accept`, as when the descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What all connections share.
struct Server {
    service: Service,
    commons: Commons,
    watcher: FileWatcher,
    keeper: Arc<Keeper>,
    clients: watch::Sender<Vec<(Client, Arc<Tenant>)>>,
    /// Cancelled once it is not to end by itself.
    lasting: CancellationToken,
    stopping: CancellationToken,
}

impl Service {
    /// For a process that [`Self::start`] has started, before anything else.
    pub fn go_to_background() {
        platform::leave_session();
    }

    /// Is the service until `interrupted` resolves or a client stops it. Then it stops its servers.
    pub async fn run(
        &self,
        lifetime: Lifetime,
        interrupted: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let address = &self.address;
        if self.connect().await?.is_some() {
            return Err(Error::Running);
        }
        // The servers of the last one may still be ending, and hold a lock or a port.
        let running = lock_file(&address.running, STOP_WAIT).await?.ok_or(Error::Running)?;
        clawmcp_pool::sharing::hold_until_servers_are_gone(running);
        let mut listener = Listener::bind(&address.socket).map_err(Error::at(&address.socket))?;
        let recorder = Arc::new(Recorder::open(&self.paths));
        let server = Server::new(self, recorder.clone())?;
        if lifetime == Lifetime::Lasting {
            server.lasting.cancel();
        }
        let mut connections = JoinSet::new();
        tokio::select! {
            biased;
            () = interrupted => {}
            () = server.stopping.cancelled() => {}
            // Without its socket nobody could reach it, or stop it.
            () = server.watcher.change_of(&address.socket) => {}
            () = server.vacant() => {}
            () = server.accept(&mut listener, &mut connections) => {}
        }
        drop(listener);
        connections.shutdown().await;
        server.commons.shutdown().await;
        recorder.flush();
        Oversight::of(&self.paths).flush();
        Ok(())
    }
}

impl Server {
    fn new(service: &Service, recorder: Arc<Recorder>) -> Result<Arc<Self>, Error> {
        let oversight = Oversight::of(&service.paths);
        let commons = Commons::new(move |server, event| match event {
            Event::Output(line) => recorder.output(server, line),
            Event::Failed(error) | Event::NotListed(error) => {
                recorder.note(server, &error.to_string())
            }
            Event::Started => recorder.note(server, "started"),
            Event::Revised(before, after) => oversight.note_changes(server, before, after),
            Event::Listed | Event::Notification(..) => {}
        });
        Ok(Arc::new(Self {
            service: service.clone(),
            keeper: Keeper::new(&service.paths, commons.clone()),
            commons,
            watcher: FileWatcher::start().map_err(|error| Error::NotStarted(error.to_string()))?,
            clients: watch::Sender::default(),
            lasting: CancellationToken::new(),
            stopping: CancellationToken::new(),
        }))
    }

    async fn accept(self: &Arc<Self>, listener: &mut Listener, connections: &mut JoinSet<()>) {
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(self.clone().attend(stream))),
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                }
            }
        }
    }

    /// Resolves when a service that started itself has had no client and no server for a while.
    async fn vacant(&self) {
        let (mut clients, mut is_empty) = (self.clients.subscribe(), self.commons.is_empty());
        let waiting = async {
            loop {
                let is_vacant =
                    clients.borrow_and_update().is_empty() & *is_empty.borrow_and_update();
                let change = async {
                    tokio::select! {
                        _ = clients.changed() => {}
                        _ = is_empty.changed() => {}
                    }
                };
                if !is_vacant {
                    change.await;
                } else if timeout(VACANCY, change).await.is_err() {
                    return;
                }
            }
        };
        if self.lasting.run_until_cancelled(waiting).await.is_none() {
            std::future::pending().await
        }
    }
}
