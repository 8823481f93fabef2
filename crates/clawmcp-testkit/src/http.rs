//! The raw client over streamable HTTP. It speaks HTTP/1.0, whose bodies need no decoding.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use url::{Position, Url};

use crate::Client;

/// A URL on loopback, and the headers to send to it.
#[derive(Clone)]
#[must_use]
pub struct Endpoint {
    pub(crate) url: Url,
    pub(crate) headers: BTreeMap<String, String>,
    /// Clones share it, so that a test can play a load balancer.
    port: Arc<AtomicU16>,
}

/// The head of a response.
pub struct Response {
    /// Its status code.
    pub status: u16,
    /// Its headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    body: BufReader<TcpStream>,
}

impl Endpoint {
    /// Connects to nothing yet.
    pub fn new(url: &str) -> Self {
        let url = Url::parse(url).unwrap();
        let host = url[Position::BeforeHost..Position::AfterPort].to_owned();
        let port = Arc::new(url.port().unwrap_or_default().into());
        Self { url, headers: BTreeMap::from([("host".to_owned(), host)]), port }
    }

    /// Sends the next requests, its clients' too, to another port.
    pub fn route_to(&self, port: u16) {
        self.port.store(port, Ordering::Relaxed);
    }

    /// The same with a header, named in lower case, added or replaced.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut other = self.clone();
        other.headers.insert(name.to_owned(), value.to_owned());
        other
    }

    /// Makes a request and waits for the head of its response.
    pub fn send(&self, verb: &str, body: &str) -> Response {
        Response::read(self.begin(verb, body).unwrap())
    }

    /// Posts a message, with the headers that protocol 2026-07-28 derives from it. Dropping the
    /// stream hangs up.
    pub fn post(&self, message: &Value) -> TcpStream {
        self.describing(message).begin("POST", &message.to_string()).unwrap()
    }

    /// Like [`Self::post`], and waits for the head of the response. `None` if nothing listens.
    pub fn try_post(&self, message: &Value) -> Option<Response> {
        self.describing(message).begin("POST", &message.to_string()).ok().map(Response::read)
    }

    fn describing(&self, message: &Value) -> Self {
        let params = &message["params"];
        let derived = [
            ("mcp-protocol-version", &params["_meta"]["io.modelcontextprotocol/protocolVersion"]),
            ("mcp-method", &message["method"]),
            ("mcp-name", params.get("uri").or(params.get("taskId")).unwrap_or(&params["name"])),
        ];
        let texts = derived.into_iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        texts.fold(self.clone(), |endpoint, (name, text)| endpoint.with(name, text))
    }

    /// A client that has said nothing yet. With a session it also opens the standing stream.
    pub fn client(&self) -> Client {
        let (sender, lines) = mpsc::channel();
        let mut endpoint = self.clone();
        let input = move |message: &Value| {
            let (stream, sender) = (endpoint.post(message), sender.clone());
            if message["method"] == "initialize" {
                let response = Response::read(stream);
                endpoint = endpoint.with("mcp-session-id", &response.headers["mcp-session-id"]);
                response.pass_on(&sender);
                let standing = endpoint.send("GET", "");
                thread::spawn(move || standing.pass_on(&sender));
            } else {
                thread::spawn(move || Response::read(stream).pass_on(&sender));
            }
        };
        Client::over(Box::new(input), lines)
    }

    fn begin(&self, verb: &str, body: &str) -> std::io::Result<TcpStream> {
        let mut lines = vec![
            format!(
                "{verb} {} HTTP/1.0",
                &self.url[url::Position::BeforePath..url::Position::AfterQuery]
            ),
            "accept: application/json, text/event-stream".to_owned(),
            "content-type: application/json".to_owned(),
            format!("content-length: {}", body.len()),
        ];
        lines.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}")));
        let mut stream = TcpStream::connect(("127.0.0.1", self.port.load(Ordering::Relaxed)))?;
        stream.write_all(format!("{}\r\n\r\n{body}", lines.join("\r\n")).as_bytes())?;
        Ok(stream)
    }
}

/// A port on loopback that nothing listens on.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Fetches these pages, and all the scripts, styles and images that they lead to, none of which
/// may be missing or empty. Returns the paths of all.
pub fn crawl(pages: &[&str], at: impl Fn(&str) -> Endpoint) -> BTreeSet<String> {
    let mut waiting: Vec<_> = pages.iter().map(|page| (*page).to_owned()).collect();
    let mut fetched = BTreeSet::new();
    while let Some(path) = waiting.pop() {
        if !fetched.insert(path.clone()) {
            continue;
        }
        let endpoint = at(&path);
        let response = endpoint.send("GET", "");
        assert_eq!(response.status, 200, "{path}");
        let text = response.text();
        assert!(!text.is_empty(), "{path} is empty");
        let is_link =
            |quoted: &&str| ["/assets/", "./", "../"].iter().any(|it| quoted.starts_with(it));
        let links = text.split('"').filter(is_link);
        waiting.extend(links.map(|link| endpoint.url.join(link).unwrap().path().to_owned()));
    }
    fetched
}

impl Response {
    /// The status is 0 if the server has gone.
    fn read(stream: TcpStream) -> Self {
        let mut body = BufReader::new(stream);
        let mut head =
            (&mut body).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let status = head.next().map_or(0, |line| line.split(' ').nth(1).unwrap().parse().unwrap());
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        Self { status, headers: head.filter_map(header).collect(), body }
    }

    /// The whole body.
    pub fn text(self) -> String {
        std::io::read_to_string(self.body).unwrap()
    }

    /// The text of each message in the body, as it comes. They end after a minute's silence.
    pub fn messages(self) -> impl Iterator<Item = String> {
        // Some systems refuse this once the peer has closed, and then nothing is waited for.
        let _ = self.body.get_ref().set_read_timeout(Some(Duration::from_mins(1)));
        self.body.lines().map_while(Result::ok).filter_map(|line| message_in(&line))
    }

    fn pass_on(self, messages: &Sender<String>) {
        for message in self.body.lines().map_while(Result::ok).filter_map(|line| message_in(&line))
        {
            // The test may be over.
            let _ = messages.send(message);
        }
    }
}

fn message_in(line: &str) -> Option<String> {
    let data = line.strip_prefix("data: ").unwrap_or(line);
    data.starts_with('{').then(|| data.to_owned())
}
