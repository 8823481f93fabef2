use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;
use url::Url;

use crate::attachments::Attachments;
use crate::descriptors::Descriptors;
use crate::leases::Leases;
use crate::running::Turns;
use crate::sandbox::Frames;
use crate::{Conversations, Servers};

/// Where a [`Host`] is served, and what it may use.
#[non_exhaustive]
pub struct Options {
    /// The page that shows views. A link to a view adds `#view=ID`.
    pub(crate) page_url: Url,
    /// The port of the sandbox listener.
    pub(crate) sandbox_port: u16,
    /// The sandbox's public origin. Without it, a page's own host is used with `sandbox_port`.
    pub sandbox_origin: Option<Url>,
    /// Other listeners that no App may be allowed to reach, such as the Gateway's.
    pub protected: Vec<Url>,
    /// The sites that may hold a guest's page in a frame, as sources of `frame-ancestors`.
    pub guest_ancestors: Vec<String>,
    /// The file that keeps descriptors.
    pub(crate) descriptor_file: PathBuf,
    /// The directory whose files Apps may open, in place of a conversation's own.
    pub workspace: Option<PathBuf>,
}

impl Options {
    /// No workspace, and a sandbox on the page's host.
    pub fn new(page_url: Url, sandbox_port: u16, descriptor_file: PathBuf) -> Self {
        Self {
            page_url,
            sandbox_port,
            sandbox_origin: None,
            protected: Vec::new(),
            guest_ancestors: Vec::new(),
            descriptor_file,
            workspace: None,
        }
    }
}

/// All views, and what their pages share.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) options: Options,
    pub(crate) servers: Arc<dyn Servers>,
    pub(crate) conversations: OnceLock<Arc<dyn Conversations>>,
    pub(crate) leases: Arc<Leases>,
    pub(crate) descriptors: Descriptors,
    pub(crate) frames: Arc<Frames>,
    pub(crate) turns: Turns,
    pub(crate) attachments: Attachments,
    /// Held from a save's comparison to its rename.
    pub(crate) saving: tokio::sync::Mutex<()>,
}

impl Host {
    /// A host with the views that its descriptor file remembers. It starts no server.
    pub fn new(servers: Arc<dyn Servers>, options: Options) -> Self {
        Self(Arc::new(Shared {
            descriptors: Descriptors::load(options.descriptor_file.clone()),
            options,
            servers,
            conversations: OnceLock::new(),
            leases: Arc::default(),
            frames: Arc::default(),
            turns: Turns::default(),
            attachments: Attachments::default(),
            saving: tokio::sync::Mutex::default(),
        }))
    }

    /// Renews a successful view for a guest who is yet to come. The token is cancelled when it ends.
    pub fn share(&self, view: &str) -> Option<CancellationToken> {
        let view = self.0.shared_view(view)?;
        view.renew();
        Some(view.ended.child_token())
    }

    /// Lets Apps attach content to these conversations and send messages there.
    pub fn set_conversations(&self, conversations: Arc<dyn Conversations>) {
        let _ = self.0.conversations.set(conversations);
    }
}
