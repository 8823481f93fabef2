//! What the service does with one connection.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clawmcp_hub::{ClientProfile, Hub};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::sharing::{Guest, Identity, Owner, Stream, Tenant};
use clawmcp_registry::Registry;
use serde_json::Value;
use tokio::io::BufReader;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Server;
use crate::protocol::{self, Client, Hello, Intent, Link, Reply};
use crate::stage::RemoteStage;
use crate::{ClientStatus, Error, Offer, Status};

const HELLO_WAIT: Duration = Duration::from_secs(10);
const MAX_CLIENTS: usize = 2048;
const MAX_NAME_CHARACTERS: usize = 64;

/// A client's place in the service, which it leaves when this is dropped.
struct Admitted {
    server: Arc<Server>,
    tenant: Arc<Tenant>,
    registry: Registry,
}

impl Server {
    pub(super) async fn attend(self: Arc<Self>, stream: Box<dyn Stream>) {
        let mut link = BufReader::new(stream);
        let hello = timeout(HELLO_WAIT, protocol::receive::<Hello<Value>>(&mut link)).await;
        let Ok(Ok(Hello { version, intent })) = hello else { return };
        let granted = match serde_json::from_value(intent) {
            Ok(Intent::Stop) => {
                self.stopping.cancel();
                // The end of the connection tells that this process has gone.
                return std::mem::forget(link);
            }
            Ok(Intent::Status) => self.status().await.map(Reply::Status),
            Ok(Intent::Restart { instance }) => (self.commons.restart(instance))
                .then_some(Reply::Welcome)
                .ok_or_else(|| Error::refused("that instance has stopped")),
            _ if protocol::is_newer(&version) => Ok(Reply::Outdated),
            Ok(Intent::Greet { stay }) => {
                stay.then(|| self.lasting.cancel());
                Ok(Reply::Welcome)
            }
            Ok(Intent::Agent { client, offer, first_request, last_question }) => {
                let client_profile = ClientProfile::of(&first_request);
                match self.admit_agent(client, offer, client_profile, last_question).await {
                    Ok((admitted, hub)) => return admitted.serve_agent(hub, link).await,
                    Err(error) => Err(error),
                }
            }
            Ok(Intent::Guest { client, server, capabilities, sender }) => {
                match self.admit_guest(client, server, capabilities, sender).await {
                    Ok((admitted, guest)) => return admitted.serve_guest(guest, link).await,
                    Err(error) => Err(error),
                }
            }
            Err(_) => Err(Error::refused("the service does not understand this program")),
        };
        let refusal =
            |error: Error| Reply::Refused { message: error.to_string(), hint: error.hint() };
        let _ = protocol::send(&mut link, &granted.unwrap_or_else(refusal)).await;
    }

    async fn status(&self) -> Result<Status, Error> {
        let clients =
            ClientStatus::distinct(self.clients.borrow().iter().map(|it| it.1.identity()));
        let residents = self.commons.residents();
        blocking(move || Ok(Status::of(residents, clients))).await
    }

    async fn admit_agent(
        self: &Arc<Self>,
        mut client: Client,
        mut offer: Offer,
        client_profile: ClientProfile,
        last_question: u64,
    ) -> Result<(Admitted, Hub), Error> {
        if !client_profile.client_name().is_empty() {
            client.name = client_profile.client_name().chars().take(MAX_NAME_CHARACTERS).collect();
        }
        let name = offer.client.take();
        let stage = Arc::new(RemoteStage::new(&self.service, &client, name.clone()));
        if offer == Offer::default() {
            offer = stage.offer().await.unwrap_or(offer);
        }
        offer.client = name;
        let this = self.clone();
        blocking(move || {
            let admitted = this.admit(client, Some(client_profile.has_roots()))?;
            let Admitted { server, tenant, registry } = &admitted;
            server.keeper.welcome(registry, &registry.config()?);
            let mut options = offer.hub_options(registry).map_err(Error::refused)?;
            (options.client_profile, options.last_question) = (client_profile, last_question);
            options.tenant = Some(tenant.clone());
            let hub = Hub::start(registry, options)?;
            hub.set_stage(stage.clone());
            hub.set_launcher(stage);
            Ok((admitted, hub))
        })
        .await
    }

    async fn admit_guest(
        self: &Arc<Self>,
        mut client: Client,
        name: String,
        mut capabilities: Value,
        sender: String,
    ) -> Result<(Admitted, Guest), Error> {
        // A console looks at what is there.
        let mut has_roots = client.lingers.then(|| capabilities["roots"].is_object());
        let is_model = |it: &&(Client, _)| client.like.is_some() && it.0.id == client.like;
        if let Some((model, tenant)) = self.clients.borrow().iter().find(is_model) {
            let Client { name, pid, lingers, .. } = client;
            client = model.clone();
            (client.name, client.pid, client.lingers) = (name, pid, lingers);
            has_roots = tenant.identity().has_roots;
        }
        if !capabilities.is_object() {
            capabilities = serde_json::json!({});
        }
        let this = self.clone();
        blocking(move || {
            let admitted = this.admit(client, has_roots)?;
            let config = admitted.registry.config()?;
            admitted.server.keeper.welcome(&admitted.registry, &config);
            let saved = clawmcp_registry::internal::find(&config, &name)?;
            let server = saved.require_valid().map_err(Error::refused)?;
            let options = clawmcp_hub::guest_options(&config, server, &capabilities, sender);
            let options = options.tenant(Some(admitted.tenant.clone()));
            let guest = Guest::new(server.clone(), options, Json::of(&capabilities));
            Ok((admitted, guest.map_err(Error::refused)?))
        })
        .await
    }

    /// It looks at the client's directory, which may be on a mount that hangs.
    fn admit(self: &Arc<Self>, client: Client, has_roots: Option<bool>) -> Result<Admitted, Error> {
        let registry = client.registry(&self.service.paths).watched_by(&self.watcher);
        let directory = || client.directory.clone().into();
        let tenant = self.commons.admit(Identity {
            owner: client.id.clone().map_or_else(|| Owner::Shell(directory()), Owner::Program),
            name: client.name.clone(),
            pid: client.pid,
            directory: directory(),
            config_file: registry.paths().config_file().to_owned(),
            has_roots,
            lingers: client.lingers,
            inputs: inputs(&directory(), registry.paths().state_dir()),
        });
        let admitted = Admitted { server: self.clone(), tenant: tenant.clone(), registry };
        // In one step, since other threads admit clients too.
        let has_room = self.clients.send_if_modified(|all| {
            (all.len() < MAX_CLIENTS).then(|| all.push((client, tenant))).is_some()
        });
        let full = || format!("the service has its limit of {MAX_CLIENTS} connections");
        has_room.then_some(admitted).ok_or_else(|| Error::refused(full()))
    }
}

impl Admitted {
    async fn serve_agent(self, hub: Hub, mut link: Link) {
        if protocol::send(&mut link, &Reply::Welcome).await.is_ok() {
            let (input, output) = tokio::io::split(link);
            hub.serve(input, output).await;
        }
        hub.shutdown().await;
    }

    async fn serve_guest(self, guest: Guest, mut link: Link) {
        if protocol::send(&mut link, &Reply::Welcome).await.is_ok() {
            let (input, output) = tokio::io::split(link);
            guest.serve(input, output).await;
        }
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        self.tenant.leave();
        self.server.clients.send_modify(|all| all.retain(|it| !Arc::ptr_eq(&it.1, &self.tenant)));
    }
}

fn inputs(directory: &Path, state_dir: &Path) -> u64 {
    let written = [directory, state_dir].map(|it| it.join(".env").metadata().ok()?.modified().ok());
    let mut hasher = DefaultHasher::new();
    (written, directory.metadata().and_then(|it| it.created()).ok()).hash(&mut hasher);
    hasher.finish()
}

/// For work that reads files, which must not hold up other clients' calls.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(Error::refused)?
}
