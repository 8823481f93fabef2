//! What `install` and `upgrade` show and ask before anything runs.

use std::io::stdin;

use anyhow::{Context as _, bail};
use clawmcp_catalog::{Answers, Error, Format, Input, Listing, Plan, Recipe};
use clawmcp_config::Paths;

use crate::failure::{Advised, Interrupted};
use crate::keyboard::{has_terminal, is_yes};
use crate::{output, platform};

#[derive(clap::Args)]
pub(super) struct Dialogue {
    /// A value that the server takes; repeat it for more. KEY alone sets a switch, or asks
    #[arg(long = "input", value_name = "KEY=VALUE", allow_hyphen_values = true)]
    inputs: Vec<String>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl Dialogue {
    pub(super) fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// A line that the user must see before a question, even if standard output goes elsewhere.
    pub(super) fn show(&self, label: &str, text: &str) {
        let line = if label.is_empty() { text.to_owned() } else { format!("  {label:<10} {text}") };
        if self.json || (has_terminal() && !output::is_terminal()) {
            output::aside(&format!("{line}\n"));
        } else {
            output::line(line);
        }
    }

    pub(super) fn show_listing(&self, listing: &Listing) {
        self.show("", &listing.label());
        let lines = [
            ("About", listing.manifest.description.clone()),
            ("Publisher", listing.publisher()),
            ("From", listing.place.to_string()),
            ("Source", listing.manifest.repository.clone()),
        ];
        for (label, text) in lines.iter().filter(|(_, text)| !text.is_empty()) {
            self.show(label, text);
        }
    }

    pub(super) fn show_plan(&self, plan: &Plan, recipe: &Recipe) {
        let (verb, noun) =
            if recipe.is_remote() { ("Reaches", "Header") } else { ("Runs", "Sets") };
        self.show(verb, &plan.launch);
        for setting in &plan.settings {
            self.show(noun, setting);
        }
        for name in plan.secret_names() {
            self.show("Stores", &format!("{name}, encrypted"));
        }
    }

    /// The values of `--input`, and on a terminal those that are still needed.
    pub(super) fn answers(
        &self,
        recipe: &Recipe,
        is_kept: impl Fn(&Input) -> bool,
        paths: &Paths,
    ) -> anyhow::Result<Answers> {
        let (mut answers, mut wanted) = (Answers::default(), Vec::new());
        for pair in &self.inputs {
            let (key, value) = pair.split_once('=').map_or((&**pair, None), |(a, b)| (a, Some(b)));
            let input = recipe.input(key.trim())?;
            let is_switch =
                input.format == Format::Boolean || (input.key.starts_with('-') && !input.is_secret);
            match value {
                Some(value) => answers.give(input, value, paths)?,
                None if is_switch => answers.give(input, "true", paths)?,
                None if has_terminal() => wanted.push(&input.key),
                None => bail!(Error::Missing(vec![input.summary()])),
            }
        }
        for input in recipe.inputs.iter().filter(|_| has_terminal()) {
            let is_needed =
                (input.must_be_given() && !is_kept(input)) || wanted.contains(&&input.key);
            if is_needed && !answers.has(input) {
                ask_for(input, &mut answers, paths)?;
            }
        }
        Ok(answers)
    }

    /// Takes the proposal unless the user says no.
    pub(super) fn accepts(&self, proposal: &str) -> anyhow::Result<bool> {
        if self.yes || !has_terminal() {
            return Ok(true);
        }
        Ok(!["n", "no"].contains(&reply(&format!("{proposal} [Y/n] "))?.as_str()))
    }

    /// Fails unless the user agrees to what has been shown.
    pub(super) fn require_consent(&self, question: &str) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        if !has_terminal() {
            bail!(Advised {
                message: "nothing was run or saved, since there is no terminal to ask on"
                    .to_owned(),
                hint: "if you agree to what is shown, give --yes".to_owned(),
            });
        }
        if !is_yes(&reply(&format!("{question} [y/N] "))?) {
            bail!("nothing was run or saved");
        }
        Ok(())
    }
}

fn ask_for(input: &Input, answers: &mut Answers, paths: &Paths) -> anyhow::Result<()> {
    let example = match (&input.choices[..], input.format) {
        ([], Format::Boolean) => " (true or false)".to_owned(),
        ([], _) if input.placeholder.is_empty() => String::new(),
        ([], _) => format!(" (such as {})", input.placeholder),
        (choices, _) => format!(" (one of {})", choices.join(", ")),
    };
    output::aside(&format!("\n{}{example}\n", input.summary()));
    loop {
        let value = if input.is_secret {
            match rpassword::prompt_password("Value (hidden): ") {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => bail!(Interrupted),
                typed => typed.context("could not read the value")?,
            }
        } else {
            read_line("Value: ")?
        };
        match answers.give(input, &value, paths) {
            Err(error) => output::warn(&error.to_string()),
            Ok(()) if answers.has(input) || !input.is_required => return Ok(()),
            Ok(()) => output::warn("it needs a value; Ctrl-C stops"),
        }
    }
}

/// Nothing that was typed before the question counts, such as the rest of a pasted key.
fn reply(question: &str) -> anyhow::Result<String> {
    platform::discard_typed_input();
    Ok(read_line(question)?.trim().to_lowercase())
}

fn read_line(prompt: &str) -> anyhow::Result<String> {
    output::aside(prompt);
    let mut line = String::new();
    if stdin().read_line(&mut line).context("could not read the answer")? == 0 {
        output::aside("\n");
        bail!("the input has ended, so nothing was run or saved");
    }
    Ok(line)
}
