//! The console's port under the limit on descriptors that macOS gives a process.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use clawmcp_testkit::{TestHome, eventually};

use crate::home;
use crate::sign_in::Running;

const LIMIT: usize = 256;

/// The process and its address.
fn start(home: &TestHome) -> (Running, String) {
    let clawmcp = home.command();
    let mut shell = Command::new("sh");
    shell.env_clear().envs(clawmcp.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.arg("-c").arg(format!("ulimit -n {LIMIT} && exec \"$0\" console --port 0"));
    shell.arg(clawmcp.get_program()).stdin(Stdio::null()).stderr(Stdio::null());
    let mut console = Running(shell.stdout(Stdio::piped()).spawn().unwrap());
    let link = BufReader::new(console.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (console, link.split('/').nth(2).unwrap().to_owned())
}

fn descriptors(console: &Running) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", console.0.id())).unwrap().count()
}

fn send(address: &str, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// Sooner than the timeout for a head could free a descriptor.
fn assert_serves(address: &str) {
    let stream = send(address, "GET /sign-in HTTP/1.1\r\nHost: localhost\r\n\r\n");
    stream.set_read_timeout(Some(Duration::from_secs(8))).unwrap();
    assert_eq!(BufReader::new(stream).lines().next().unwrap().unwrap(), "HTTP/1.1 200 OK");
}

#[test]
fn connections_without_a_request_lock_nobody_out() {
    let home = home();
    let (console, address) = start(&home);
    let texts = ["", "GET / HTTP/1.1\r\nHost: lo", "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"];
    let _held: Vec<_> = texts.iter().cycle().take(450).map(|text| send(&address, text)).collect();
    assert_serves(&address);
    eventually("descriptors to be left", || (descriptors(&console) < LIMIT * 3 / 4).then_some(()));
}

#[test]
fn the_port_outlasts_running_out_of_descriptors() {
    let home = home();
    let (console, address) = start(&home);
    let unfinished = "POST /api/session HTTP/1.1\r\nHost: localhost\r\n\
                      Content-Type: application/json\r\nContent-Length: 9\r\n\r\n";
    let held: Vec<_> = (0..LIMIT + 20).map(|_| send(&address, unfinished)).collect();
    eventually("descriptors to run out", || (descriptors(&console) == LIMIT).then_some(()));
    drop(held);
    assert_serves(&address);
}
