//! Passes an agent's lines to the service and back, and outlives any number of services.

mod ledger;

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use clawmcp_config::Token;
use clawmcp_hub::ClientProfile;
use clawmcp_pool::rpc::{Line, Lines, MAX_MESSAGE_BYTES};
use clawmcp_pool::sharing::SERVICE_GONE;
use clawmcp_registry::Registry;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};

use self::ledger::Ledger;
use crate::control::ANSWER_WAIT;
use crate::protocol::{Client, Intent, Link};
use crate::{Error, Offer, Service, lock};

/// How long answers are still awaited after the input ends. The hub gives up a little sooner.
const GRACE: Duration = Duration::from_secs(4);
/// While there is no service, and no request to start one for.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// Between tries at a subscription that a new service could not make.
const RESTORE_INTERVAL: Duration = Duration::from_secs(5);

const SERVICE_HANGS: &str = "the clawmcp service does not answer. The request may still be carried \
    out. Ask the user to run `clawmcp service restart`";

struct Relay<'s, W> {
    service: &'s Service,
    client: Client,
    offer: Offer,
    first_request: Value,
    ledger: Mutex<Ledger>,
    from_agent: mpsc::Receiver<Bytes>,
    to_agent: BufWriter<W>,
}

impl Service {
    /// Serves one client through the service, until its input ends or its output breaks.
    pub async fn relay(
        &self,
        registry: &Registry,
        offer: Offer,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        let id = Some(Token::random_hex().expose().to_owned());
        let client = Client::new(registry, id, "agent").map_err(Error::at(".".as_ref()))?;
        let (mut input, (lines, from_agent)) = (BufReader::new(input), mpsc::channel(1));
        let mut relay = Relay {
            service: self,
            client,
            offer,
            first_request: ClientProfile::peek(&mut input).await,
            ledger: Mutex::default(),
            from_agent,
            to_agent: BufWriter::new(output),
        };
        let link = self.open(&relay.intent()).await?;
        let reading = async {
            read(input, lines).await;
            std::future::pending().await
        };
        tokio::select! {
            // If its output breaks, the agent has gone.
            _ = relay.run(link) => Ok(()),
            never = reading => never,
        }
    }
}

async fn read(input: impl AsyncRead + Unpin, lines: mpsc::Sender<Bytes>) {
    let mut input = Lines::new(input, MAX_MESSAGE_BYTES);
    while let Some(line) = input.next().await {
        let line = match line {
            Line::Whole(line) => line,
            // Still too long, and with both places where its id may be, for the hub to refuse.
            Line::TooLong(head) => [&head[..], &input.skip_rest().await].concat().into(),
        };
        let _ = lines.send(line).await;
    }
}

impl<W: AsyncWrite + Unpin> Relay<'_, W> {
    fn intent(&self) -> Intent {
        Intent::Agent {
            client: self.client.clone(),
            offer: self.offer.clone(),
            first_request: self.first_request.clone(),
            last_question: lock(&self.ledger).last_question(),
        }
    }

    async fn run(&mut self, link: Link) -> io::Result<()> {
        let mut next = Some((link, None));
        while let Some((link, unsent)) = next {
            let Some((reason, may_repeat)) = self.converse(link, unsent).await? else { break };
            let news = lock(&self.ledger).lose_service(reason, may_repeat);
            write(&mut self.to_agent, news).await?;
            next = self.reconnect().await?;
        }
        Ok(())
    }

    /// Until the agent has finished, or else with why the service is lost and whether to try another.
    async fn converse(
        &mut self,
        link: Link,
        unsent: Option<Bytes>,
    ) -> io::Result<Option<(&'static str, bool)>> {
        let Self { service, ledger, from_agent, to_agent, .. } = self;
        let (from_service, to_service) = tokio::io::split(link);
        let mut has_finished = false;
        let answering = async {
            let mut lines = Lines::new(from_service, usize::MAX);
            while let Some(Line::Whole(line)) = lines.next().await {
                let passed = lock(ledger).take_answer(line);
                write(to_agent, passed).await?;
            }
            io::Result::Ok(())
        };
        let asking = async {
            let mut to_service = BufWriter::new(to_service);
            let replay = lock(ledger).replay();
            unsent.as_ref().inspect(|line| lock(ledger).take_request(line));
            let mut written = write(&mut to_service, replay.into_iter().chain(unsent)).await;
            let mut retries = interval_at(Instant::now() + RESTORE_INTERVAL, RESTORE_INTERVAL);
            retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while written.is_ok() {
                written = tokio::select! {
                    line = from_agent.recv() => {
                        let Some(line) = line else { break };
                        lock(ledger).take_request(&line);
                        write(&mut to_service, [line]).await
                    }
                    _ = retries.tick() => {
                        let restoring = lock(ledger).restore();
                        write(&mut to_service, restoring).await
                    }
                };
            }
            if written.is_err() {
                // What the service said last is still to be read.
                return std::future::pending().await;
            }
            has_finished = true;
            if lock(ledger).is_waiting() {
                let _ = to_service.shutdown().await;
                sleep(GRACE).await;
            }
        };
        let hanging = async {
            loop {
                sleep(ANSWER_WAIT).await;
                let is_waiting = lock(ledger).is_waiting();
                if is_waiting
                    && let Err(Error::Silent) = service.ask(&Intent::Greet { stay: false }).await
                {
                    return;
                }
            }
        };
        let mut loss = Some((SERVICE_GONE, true));
        tokio::select! {
            // A request must not go to a service whose end is already known.
            biased;
            answered = answering => answered?,
            () = asking => {}
            () = hanging => loss = Some((SERVICE_HANGS, false)),
        }
        self.to_agent.flush().await?;
        Ok(loss.filter(|_| !has_finished))
    }

    /// A new connection with the line that it was made for. `None` if the agent has finished.
    async fn reconnect(&mut self) -> io::Result<Option<(Link, Option<Bytes>)>> {
        loop {
            let mut unsent = None;
            if !lock(&self.ledger).is_waiting() {
                // Only a request starts the service, or it could never be stopped.
                tokio::select! {
                    line = self.from_agent.recv() => match line {
                        Some(line) if ledger::has_request(&line) => unsent = Some(line),
                        Some(line) => {
                            lock(&self.ledger).take_request(&line);
                            continue;
                        }
                        None => return Ok(None),
                    },
                    () = sleep(LOOK_INTERVAL) => match self.service.ask(&self.intent()).await {
                        Ok((_, link)) => return Ok(Some((link, None))),
                        Err(_) => continue,
                    },
                }
            }
            let reason = match self.service.open(&self.intent()).await {
                Ok(link) => return Ok(Some((link, unsent))),
                Err(error) => format!("clawmcp sent nothing, because {}", error.with_hint()),
            };
            unsent.inspect(|line| lock(&self.ledger).take_request(line));
            let news = lock(&self.ledger).lose_service(&reason, false);
            write(&mut self.to_agent, news).await?;
        }
    }
}

async fn write(
    output: &mut (impl AsyncWrite + Unpin),
    lines: impl IntoIterator<Item = Bytes>,
) -> io::Result<()> {
    for line in lines {
        output.write_all(&line).await?;
        output.write_all(b"\n").await?;
    }
    output.flush().await
}
