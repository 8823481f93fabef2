//! The client's byte stream, with back-pressure and a prompt signal of its end.

use rmcp::RoleServer;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const MAX_UNREAD_REPLIES: usize = 16;

pub(crate) struct Guarded<T> {
    inner: T,
    /// rmcp alone would first give open waits seconds to finish.
    ended: CancellationToken,
    unwritten: watch::Sender<usize>,
}

impl<T> Guarded<T> {
    pub(crate) fn new(inner: T, ended: CancellationToken) -> Self {
        Self { inner, ended, unwritten: watch::Sender::new(0) }
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Guarded<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let (write, unwritten) = (self.inner.send(message), self.unwritten.clone());
        unwritten.send_modify(|count| *count += 1);
        async move {
            let written = write.await;
            unwritten.send_modify(|count| *count -= 1);
            written
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        // Lets the last request be answered first, if it can be, so that its reply counts.
        tokio::task::yield_now().await;
        // A client that does not read is not read from, so its requests wait in its own pipe.
        self.unwritten.subscribe().wait_for(|&count| count < MAX_UNREAD_REPLIES).await.ok()?;
        let message = self.inner.receive().await;
        if message.is_none() {
            self.ended.cancel();
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
