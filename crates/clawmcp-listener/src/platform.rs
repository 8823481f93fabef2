//! What differs between operating systems.

use std::io;

use tokio::net::TcpSocket;

/// How many descriptors this process may have open, if there is a limit.
#[cfg(unix)]
pub(crate) fn descriptor_limit() -> Option<usize> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current?.try_into().ok()
}

#[cfg(not(unix))]
pub(crate) fn descriptor_limit() -> Option<usize> {
    None
}

/// Lets a restart have its port back at once. On Windows the option would share a port in use.
pub(crate) fn allow_rebinding(socket: &TcpSocket) -> io::Result<()> {
    socket.set_reuseaddr(cfg!(unix))
}
