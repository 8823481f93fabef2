//! What the user sees, and is asked, while a server works.

use std::io::{IsTerminal, stderr};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use clawmcp_broker::Approver;
use clawmcp_config::Server;
use clawmcp_config::common::lock;
use clawmcp_config::redact::printable;
use clawmcp_oversight::approvals::Approval;
use clawmcp_pool::rpc::code::METHOD_NOT_FOUND;
use clawmcp_pool::{Answer, Caller, RpcError};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use super::form::{self, Dialogue};
use super::schema::plain;
use super::text;
use crate::{keyboard, output};

pub(super) struct Terminal {
    server: Arc<Server>,
    verbose: bool,
    spinner: Mutex<Option<ProgressBar>>,
    /// Held for the length of a form.
    keyboard: tokio::sync::Mutex<Keyboard>,
}

struct Keyboard(Lines<BufReader<Stdin>>);

impl Dialogue for Keyboard {
    async fn ask(&mut self, question: &str) -> Option<String> {
        output::aside(question);
        let line = self.0.next_line().await.ok().flatten();
        if line.is_none() {
            output::aside("\n");
        }
        line
    }
}

impl Terminal {
    pub(super) fn new(server: Arc<Server>, verbose: bool) -> Self {
        let keyboard = Keyboard(BufReader::new(tokio::io::stdin()).lines()).into();
        Self { server, verbose, spinner: Mutex::default(), keyboard }
    }

    /// A verbose run has no spinner, since the server's own lines would run into it.
    pub(super) fn spin(&self) {
        if let Ok(style) = ProgressStyle::with_template("{spinner} {elapsed:.dim} {wide_msg}")
            && stderr().is_terminal()
            && !self.verbose
        {
            let spinner = ProgressBar::new_spinner()
                .with_style(style)
                .with_message(printable(&format!("waiting for {}", self.server.name())));
            spinner.enable_steady_tick(Duration::from_millis(100));
            *self.spinner() = Some(spinner);
        }
    }

    pub(super) fn clear(&self) {
        self.spinner().take().inspect(ProgressBar::finish_and_clear);
    }

    fn spinner(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        lock(&self.spinner)
    }

    fn said(&self, text: &str) -> String {
        format!("{}: {}", self.server.name(), self.server.redactor().apply(text))
    }

    fn progress(&self, params: &Value) {
        let amount = match (params["progress"].as_f64(), params["total"].as_f64()) {
            (Some(done), Some(total)) if total > 0.0 => format!("{:.0}%", 100.0 * done / total),
            // The broker's, while the call waits for approval.
            (Some(done), None) if 0.0 < done && done < 0.001 => String::new(),
            _ => plain(&params["progress"]),
        };
        let line = self.said(format!("{amount} {}", text(&params["message"])).trim());
        match &*self.spinner() {
            Some(spinner) => spinner.set_message(printable(&line).replace(['\n', '\t'], " ")),
            None if self.verbose => output::aside(&format!("{line}\n")),
            None => {}
        }
    }

    fn log(&self, params: &Value) {
        let level = text(&params["level"]);
        if self.verbose || !["debug", "info", "notice"].contains(&level) {
            let line = self.said(&format!("{level}: {}", plain(&params["data"])));
            let print = || output::aside(&format!("{}\n", output::indented(&line, 2)));
            self.spinner().as_ref().map_or_else(print, |spinner| spinner.suspend(print));
        }
    }

    async fn elicit(&self, params: &Value) -> Value {
        let mut keyboard = self.keyboard.lock().await;
        self.clear();
        let (server, message) =
            (self.server.name(), self.server.redactor().apply(text(&params["message"])));
        let decline = |reason| {
            output::warn(&format!("declined a question from {server}, as {reason}: {message}"));
            json!({"action": "decline"})
        };
        let answer = if params["mode"] == "url" {
            decline("it is not a form")
        } else if keyboard::has_terminal() {
            output::aside(&format!("{server} asks: {message}\n(Ctrl-D dismisses the question.)\n"));
            form::fill(&params["requestedSchema"], &mut *keyboard).await
        } else {
            decline("there is no terminal to ask it on")
        };
        self.spin();
        answer
    }
}

impl Approver for Terminal {
    fn ask<'a>(
        &'a self,
        approval: &'a Approval,
    ) -> Pin<Box<dyn Future<Output = Option<bool>> + Send + 'a>> {
        Box::pin(async move {
            self.clear();
            if !keyboard::has_terminal() {
                output::hint(&format!(
                    "waiting for the approval {}; `clawmcp approvals` shows it",
                    approval.id
                ));
                return None;
            }
            let question = format!("{} with {}\nAllow it?", approval.title(), approval.arguments);
            let answer = keyboard::confirm(&mut self.keyboard.lock().await.0, &question).await;
            self.spin();
            Some(answer.unwrap_or(false))
        })
    }
}

impl Caller for Terminal {
    fn notify(&self, method: &str, params: Value) {
        match method {
            "notifications/progress" => self.progress(&params),
            "notifications/message" => self.log(&params),
            _ => {}
        }
    }

    fn answer<'a>(&'a self, method: &'a str, params: Value) -> Answer<'a> {
        Box::pin(async move {
            match method {
                "elicitation/create" => Ok(self.elicit(&params).await),
                _ => {
                    Err(RpcError::new(METHOD_NOT_FOUND, format!("a shell cannot answer {method}")))
                }
            }
        })
    }
}
