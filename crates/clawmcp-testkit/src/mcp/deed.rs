//! What a mock can try on its machine, to show what confinement stops.

use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// One thing to try.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Deed {
    /// Reads a file.
    Read(PathBuf),
    /// Writes a file. A relative path starts from the temporary directory.
    Write(PathBuf),
    /// Connects over TCP.
    Tcp(SocketAddr),
    /// Sends a datagram.
    Udp(SocketAddr),
    /// Connects to a Unix socket.
    #[cfg(target_os = "linux")]
    Socket(PathBuf),
    /// Connects to a Unix socket that has a name and no file.
    #[cfg(target_os = "linux")]
    AbstractSocket(String),
    /// Has a child process try.
    InChild(Box<Deed>),
}

impl Deed {
    pub(super) const FLAG: &str = "--attempt";

    pub(super) fn result(&self) -> Value {
        let failure = self.attempt().err().map(|error| match self {
            Self::Read(path) => format!("cannot read '{}': {error}", path.display()),
            Self::Write(path) => format!("cannot write '{}': {error}", path.display()),
            _ => error.to_string(),
        });
        let text = failure.as_deref().unwrap_or("done");
        json!({"content": [{"type": "text", "text": text}], "isError": failure.is_some()})
    }

    /// Exits with the system's error number, if it fails.
    pub(super) fn run_as_child(deed: &str) {
        if let Err(error) = serde_json::from_str::<Self>(deed).unwrap().attempt() {
            std::process::exit(error.raw_os_error().unwrap());
        }
    }

    fn attempt(&self) -> io::Result<()> {
        match self {
            Self::Read(path) => fs::read(path).map(drop),
            Self::Write(path) => fs::write(env::temp_dir().join(path), "written"),
            Self::Tcp(address) => TcpStream::connect(address).map(drop),
            Self::Udp(address) => UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", address).map(drop),
            #[cfg(target_os = "linux")]
            Self::Socket(path) => std::os::unix::net::UnixStream::connect(path).map(drop),
            #[cfg(target_os = "linux")]
            Self::AbstractSocket(name) => {
                use std::os::linux::net::SocketAddrExt;
                use std::os::unix::net::{SocketAddr, UnixStream};
                UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).map(drop)
            }
            Self::InChild(deed) => {
                let mut child = Command::new(env::current_exe().unwrap());
                child.args([Self::FLAG, &json!(deed).to_string()]).stdin(Stdio::null());
                // A child that cannot even start must not pass for one that was refused.
                match child.status().unwrap().code().unwrap() {
                    0 => Ok(()),
                    number => Err(io::Error::from_raw_os_error(number)),
                }
            }
        }
    }
}
