//! An MCP client on one HTTP connection that it keeps open. It does as little as it can, since it
//! shares the processors with what it measures.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};

const INITIALIZE: &str = r#""initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}"#;

/// A server on loopback.
pub(crate) struct Address {
    pub(crate) port: u16,
    pub(crate) path: &'static str,
    pub(crate) token: String,
}

pub(crate) struct HttpClient {
    stream: BufReader<TcpStream>,
    /// What follows the verb, up to the last header that every request has.
    head: String,
    last_id: u64,
}

impl HttpClient {
    /// Opens a session, if the server has those.
    pub(crate) fn start(Address { port, path, token }: &Address) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", *port))?;
        stream.set_nodelay(true)?;
        let head = format!(
            "{path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {token}\r\n\
            accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
            mcp-protocol-version: 2025-11-25\r\n"
        );
        let mut client = Self { stream: BufReader::new(stream), head, last_id: 0 };
        client.request(INITIALIZE, "serverInfo")?;
        client.exchange("POST", r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#)?;
        Ok(client)
    }

    /// `rest` is the method and what follows it. The answer counts only if it holds `expected`.
    pub(crate) fn request(&mut self, rest: &str, expected: &str) -> Result<()> {
        self.last_id += 1;
        let body = format!(r#"{{"jsonrpc":"2.0","id":{},"method":{rest}}}"#, self.last_id);
        let answer = self.exchange("POST", &body)?;
        ensure!(answer.contains(expected), "{body} was answered {answer}");
        Ok(())
    }

    /// Turns its connection into the standing stream, as an idle client has one.
    pub(crate) fn listen(mut self) -> Result<TcpStream> {
        self.send("GET", "")?;
        Ok(self.stream.into_inner())
    }

    fn exchange(&mut self, verb: &str, body: &str) -> Result<String> {
        let mut body = match self.send(verb, body)? {
            Some(length) => return self.bytes(length),
            None => String::new(),
        };
        loop {
            let length = usize::from_str_radix(&self.line()?, 16)?;
            body += &self.bytes(length)?;
            self.line()?;
            if length == 0 {
                return Ok(body);
            }
        }
    }

    /// Reads the head of the response, and gives its length unless it comes in chunks.
    fn send(&mut self, verb: &str, body: &str) -> Result<Option<usize>> {
        let text = format!("{verb} {}content-length: {}\r\n\r\n{body}", self.head, body.len());
        self.stream.get_mut().write_all(text.as_bytes())?;
        let (status, mut length) = (self.line()?, None);
        ensure!(status.starts_with("HTTP/1.1 2"), "{verb} {body} was answered {status}");
        while let line = self.line()?
            && !line.is_empty()
        {
            let (name, value) = line.split_once(": ").context("no header")?;
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.parse()?);
            } else if name.eq_ignore_ascii_case("mcp-session-id")
                && self.last_id == 1
                && !self.head.contains(value)
            {
                self.head.extend([&line, "\r\n"]);
            }
        }
        Ok(length)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.stream.read_line(&mut line)? > 0, "the server has hung up");
        line.truncate(line.trim_end().len());
        Ok(line)
    }

    fn bytes(&mut self, length: usize) -> Result<String> {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes)?;
        Ok(String::from_utf8(bytes)?)
    }
}
