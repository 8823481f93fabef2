//! One message a line, to the process that runs a server for several clients.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Inbox, Incoming, Wire};
use crate::instance::Instance;
use crate::rpc::{Line, Lines, MAX_MESSAGE_BYTES, queue, write_lines};
use crate::scope::Scope;
use crate::sharing::Dialer;
use crate::{Error, ErrorKind};

impl Wire {
    pub(crate) async fn dial(
        instance: &Arc<Instance>,
        dialer: &dyn Dialer,
        scope: &Scope,
    ) -> Result<(Self, mpsc::Receiver<Incoming>), Error> {
        let dialing = dialer.dial(&instance.server, &instance.options);
        let stream = dialing.await.map_err(|reason| Error::new(ErrorKind::Unreachable, reason))?;
        let (input, output) = tokio::io::split(stream);
        let ((inbox, received), (sender, queued)) = (mpsc::channel(1), queue::new());
        let (inbox, ending) = (Inbox(inbox), scope.clone());
        scope.spawn_within(async move { _ = write_lines(queued, output).await });
        scope.spawn_within(async move {
            // The other process has kept the limit, and may have added to an envelope.
            let mut lines = Lines::new(input, 2 * MAX_MESSAGE_BYTES);
            while let Some(Line::Whole(line)) = lines.next().await {
                inbox.deliver(line, None).await;
            }
            ending.fail(Error::new(ErrorKind::Closed, crate::sharing::SERVICE_GONE));
        });
        Ok((Self::Dialed(sender), received))
    }
}
