//! Everything in the CLI that differs between operating systems.

use clawmcp_config::Environment;

/// Whether a browser that we open would appear before the user.
pub(crate) fn has_desktop(environment: &Environment) -> bool {
    let is_set = |name| environment.var(name).is_some();
    if cfg!(any(target_os = "macos", windows)) {
        !is_set("SSH_CONNECTION")
    } else {
        is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
    }
}

/// Resolves when the user or the system asks us to stop.
#[cfg(unix)]
pub(crate) async fn termination() {
    use tokio::signal::unix::{SignalKind, signal};

    let received = async |kind| match signal(kind) {
        Ok(mut signal) => drop(signal.recv().await),
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        () = received(SignalKind::interrupt()) => {}
        () = received(SignalKind::terminate()) => {}
        () = received(SignalKind::hangup()) => {}
    }
}

/// Resolves when the user or the system asks us to stop.
#[cfg(not(unix))]
pub(crate) async fn termination() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
