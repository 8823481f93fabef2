//! Everything in the CLI that differs between operating systems.

use std::process::ExitCode;

use clawmcp_config::Environment;
use tokio::io::{AsyncRead, AsyncWrite};

/// Whether a browser that we open would appear before the user.
pub(crate) fn has_desktop(environment: &Environment) -> bool {
    let is_set = |name| environment.var(name).is_some();
    if cfg!(any(target_os = "macos", windows)) {
        !is_set("SSH_CONNECTION")
    } else {
        is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
    }
}

/// Windows gives the main thread 1 MiB, where the others give it 8.
pub(crate) fn with_a_large_stack(run: fn() -> ExitCode) -> ExitCode {
    let thread = || std::thread::Builder::new().stack_size(8 << 20).spawn(run).ok();
    match cfg!(windows).then(thread).flatten() {
        Some(thread) => thread.join().unwrap_or(ExitCode::FAILURE),
        None => run(),
    }
}

/// Windows hands a child its parent's standard streams as well as its own. The service would then
/// hold an agent's pipes, and the agent wait for their end as long as the service lives.
#[cfg(windows)]
#[expect(unsafe_code, reason = "`CommandExt::inherit_handles` is not stable")]
pub(crate) fn keep_streams_from_children() {
    use std::io::{stderr, stdin, stdout};
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    for stream in [stdin().as_raw_handle(), stdout().as_raw_handle(), stderr().as_raw_handle()] {
        // SAFETY: the call reads no memory through the handle, and refuses one that is not open.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// How we are asked to stop.
#[derive(PartialEq)]
pub(crate) enum Stop {
    /// By a person, who is waiting.
    AtOnce,
    /// By a service manager, which gives us time.
    Gently,
}

/// Resolves when the user or the system asks us to stop.
pub(crate) async fn termination() {
    stop_request().await;
}

#[cfg(unix)]
pub(crate) async fn stop_request() -> Stop {
    use tokio::signal::unix::{SignalKind, signal};

    let received = async |kind| match signal(kind) {
        Ok(mut signal) => drop(signal.recv().await),
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        () = received(SignalKind::interrupt()) => Stop::AtOnce,
        () = received(SignalKind::terminate()) => Stop::Gently,
        () = received(SignalKind::hangup()) => Stop::AtOnce,
    }
}

#[cfg(windows)]
pub(crate) async fn stop_request() -> Stop {
    use tokio::signal::windows::{ctrl_c, ctrl_shutdown};

    let (Ok(mut interrupt), Ok(mut shutdown)) = (ctrl_c(), ctrl_shutdown()) else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => Stop::AtOnce,
        _ = shutdown.recv() => Stop::Gently,
    }
}

/// A server takes four descriptors, and macOS starts a program with 256.
#[cfg(unix)]
pub(crate) fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// macOS refuses more, whatever its hard limit says.
    const MOST: u64 = 10_240;

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(MOST, |hard| hard.min(MOST));
    if current.is_some_and(|soft| soft < wanted) {
        // The old limit still serves a smaller config.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Other systems have no such limit.
#[cfg(not(unix))]
pub(crate) fn raise_descriptor_limit() {}

/// Drops what has been typed at the terminal and not yet read.
#[cfg(unix)]
pub(crate) fn discard_typed_input() {
    // Fails only where there is no terminal.
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// Here only whole lines can be dropped, by reading them.
#[cfg(not(unix))]
pub(crate) fn discard_typed_input() {}

type Input = Box<dyn AsyncRead + Unpin + Send>;
type Output = Box<dyn AsyncWrite + Unpin + Send>;

/// Standard input and output. Tokio's own pass each read and write to another thread, which would
/// double the time of a call, so pipes and sockets are driven directly.
#[cfg(unix)]
pub(crate) fn standard_streams() -> (Input, Output) {
    use std::os::fd::{AsFd, BorrowedFd};

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe::{Receiver, Sender};

    let socket = |stream: BorrowedFd| {
        let socket = std::os::unix::net::UnixStream::from(stream.try_clone_to_owned().ok()?);
        // Fails for a terminal or a file, which others share and which must stay blocking.
        socket.local_addr().ok()?;
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    };
    let (stdin, stdout) = (std::io::stdin(), std::io::stdout());
    let input: Input = match (
        stdin.as_fd().try_clone_to_owned().and_then(Receiver::from_owned_fd),
        socket(stdin.as_fd()),
    ) {
        (Ok(pipe), _) => Box::new(pipe),
        (_, Some(socket)) => Box::new(socket),
        _ => Box::new(tokio::io::stdin()),
    };
    let output: Output = match (
        stdout.as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd),
        socket(stdout.as_fd()),
    ) {
        (Ok(pipe), _) => Box::new(pipe),
        (_, Some(socket)) => Box::new(socket),
        _ => Box::new(tokio::io::stdout()),
    };
    (input, output)
}

/// Standard input and output.
#[cfg(not(unix))]
pub(crate) fn standard_streams() -> (Input, Output) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}
