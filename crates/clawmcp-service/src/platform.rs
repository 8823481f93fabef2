//! Everything in this crate that differs between operating systems.

use std::path::Path;

use clawmcp_pool::sharing::Stream;
pub(crate) use imp::{Listener, connect, detached, kill, leave_session, socket_path, user_id};

/// A connection to a process of this user, with its id where the system tells that.
pub(crate) type Connected = (Box<dyn Stream>, Option<u32>);

/// FNV-1a, because every version must come to the same name.
pub(crate) fn digest(directory: &Path) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    directory.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, step)
}

#[cfg(unix)]
mod imp {
    use std::fs::{self, DirBuilder, Permissions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
    use std::path::{Path, PathBuf};
    use std::process::Command;

    use rustix::process::{Pid, Signal, geteuid, kill_process, setsid};
    use tokio::net::{UnixListener, UnixStream};

    use super::{Connected, digest};

    /// macOS takes 104 bytes, and Linux 108.
    const MAX_PATH_BYTES: usize = 100;

    /// Not under `TMPDIR`, which one user's programs do not agree on.
    pub(crate) fn socket_path(directory: &Path, name: &str) -> PathBuf {
        let elsewhere =
            || format!("/tmp/clawmcp-{}/{:016x}.{name}", geteuid().as_raw(), digest(directory));
        let beside = Some(directory.join(name)).filter(|it| it.as_os_str().len() <= MAX_PATH_BYTES);
        beside.unwrap_or_else(|| elsewhere().into())
    }

    pub(crate) struct Listener {
        socket: UnixListener,
        path: PathBuf,
        inode: u64,
    }

    impl Listener {
        /// Takes the place of whatever is there.
        pub(crate) fn bind(path: &Path) -> io::Result<Self> {
            let directory = path.parent().unwrap_or(path);
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            if fs::symlink_metadata(directory)?.uid() != geteuid().as_raw() {
                return Err(io::Error::other("its directory belongs to another user"));
            }
            fs::set_permissions(directory, Permissions::from_mode(0o700))?;
            clawmcp_config::files::if_present(fs::remove_file(path))?;
            let socket = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o600))?;
            Ok(Self { socket, path: path.to_owned(), inode: fs::metadata(path)?.ino() })
        }

        pub(crate) async fn accept(&mut self) -> io::Result<Connected> {
            of_this_user(self.socket.accept().await?.0)
        }
    }

    impl Drop for Listener {
        fn drop(&mut self) {
            // A later process may have taken its place.
            if fs::metadata(&self.path).is_ok_and(|now| now.ino() == self.inode) {
                let _ = fs::remove_file(&self.path);
            }
        }
    }

    /// `None` if nothing listens.
    pub(crate) async fn connect(path: &Path) -> io::Result<Option<Connected>> {
        use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound};

        match UnixStream::connect(path).await {
            Err(error)
                if matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset) =>
            {
                Ok(None)
            }
            connected => of_this_user(connected?).map(Some),
        }
    }

    fn of_this_user(stream: UnixStream) -> io::Result<Connected> {
        let peer = stream.peer_cred()?;
        if peer.uid() != geteuid().as_raw() {
            let reason = "a process of another user is at its other end";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
        }
        Ok((Box::new(stream), peer.pid().and_then(|pid| pid.try_into().ok())))
    }

    /// The shell closes the descriptors that we were left, such as the lock of `flock FILE clawmcp`.
    pub(crate) fn detached(program: &Path) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"exec "$0" "$@" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-"#]).arg(program);
        command
    }

    pub(crate) fn user_id() -> u32 {
        geteuid().as_raw()
    }

    /// So that neither a terminal's end nor a signal to its starter's group reaches this process.
    pub(crate) fn leave_session() {
        // Fails only if it leads a group already.
        let _ = setsid();
    }

    pub(crate) fn kill(pid: u32) {
        if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
            // Fails only if it has gone.
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

/// Only its creator's user and administrators may write to a pipe that has the default access list.
#[cfg(windows)]
mod imp {
    use std::io;
    use std::os::windows::process::CommandExt;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::time::Duration;

    use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions};

    use super::{Connected, digest};

    const PIPE_BUSY: i32 = 231;
    const NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const NO_WINDOW: u32 = 0x0800_0000;

    pub(crate) fn socket_path(directory: &Path, name: &str) -> PathBuf {
        format!(r"\\.\pipe\clawmcp-{:016x}-{name}", digest(directory)).into()
    }

    pub(crate) struct Listener {
        next: NamedPipeServer,
        path: PathBuf,
    }

    impl Listener {
        pub(crate) fn bind(path: &Path) -> io::Result<Self> {
            let next = ServerOptions::new().first_pipe_instance(true).create(path)?;
            Ok(Self { next, path: path.to_owned() })
        }

        pub(crate) async fn accept(&mut self) -> io::Result<Connected> {
            let connected = self.next.connect().await;
            let pipe = std::mem::replace(&mut self.next, ServerOptions::new().create(&self.path)?);
            connected?;
            Ok((Box::new(pipe), None))
        }
    }

    /// `None` if nothing listens.
    pub(crate) async fn connect(path: &Path) -> io::Result<Option<Connected>> {
        loop {
            match ClientOptions::new().open(path) {
                Err(error) if error.raw_os_error() == Some(PIPE_BUSY) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                pipe => return Ok(Some((Box::new(pipe?), None))),
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub(crate) fn detached(program: &Path) -> Command {
        let mut command = Command::new(program);
        command.creation_flags(NEW_PROCESS_GROUP | NO_WINDOW);
        command
    }

    /// Only launchd asks for it.
    pub(crate) fn user_id() -> u32 {
        0
    }

    pub(crate) fn leave_session() {}

    pub(crate) fn kill(_: u32) {}
}
