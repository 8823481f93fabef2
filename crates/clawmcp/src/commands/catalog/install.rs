//! `install`: show a server from a catalog, ask, probe it, and save it.

use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use clawmcp_catalog::{Answers, Error, Listing, Offer, Plan, Recipe, Source, Trial};
use clawmcp_config::Config;
use clawmcp_config::redact::shell_word;
use clawmcp_config::schema::Confine;
use clawmcp_registry::ProbeReport;
use clawmcp_registry::internal::unreadable_to_openclaw;
use serde_json::{Value, json};

use super::CatalogFlag;
use super::dialogue::Dialogue;
use crate::commands::confine_args::ConfineArgs;
use crate::commands::{ignored, saving, secrets, sign_in};
use crate::context::Context;
use crate::{keyboard, output, probing};

/// More keys than this are of no use on one line.
const OPTIONAL_INPUTS_SHOWN: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp install io.github.upstash/context7
  clawmcp install com.supabase/mcp@0.7.0 --name db --input --read-only
  clawmcp install ./server.json --input 'API_KEY=${MY_KEY}' --allow-read ~/notes --yes")]
pub(crate) struct InstallArgs {
    /// A name from `search`, with @VERSION or else the latest; or the path of a server.json
    source: String,
    /// The name to save it under [default: made from the server's]
    #[arg(long)]
    name: Option<String>,
    /// Use its hosted address, and run no package
    #[arg(long)]
    remote: bool,
    /// Use this one of its packages or remotes: npm, pypi, oci, nuget, or a URL
    #[arg(long, value_name = "WAY", conflicts_with = "remote")]
    via: Option<String>,
    #[command(flatten)]
    dialogue: Dialogue,
    #[command(flatten)]
    from: CatalogFlag,
    /// Save it without connecting first
    #[arg(long)]
    no_probe: bool,
    #[command(flatten, next_help_heading = "Confining an npm or PyPI package")]
    confine: ConfineArgs,
    /// Let it run with all your rights
    #[arg(long, conflicts_with_all = ["confine", "allow_read", "allow_write", "no_network"])]
    no_confine: bool,
}

pub(crate) fn run(args: &InstallArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let (source, config) = (args.source.parse::<Source>()?, context.config()?);
    let listing = super::ask(source.listing(&args.from.catalog))?;
    let mut plan = agree(args, &listing, &config)?;
    let (report, trial) =
        if args.no_probe { None } else { Some(probe(&mut plan, &config)?) }.unzip();
    plan.save(&context.registry())?;
    warn_of_saved(&plan, report.is_some(), context);

    let needs_sign_in = trial == Some(Trial::NeedsSignIn);
    let report = report.filter(|_| !needs_sign_in);
    let unfinished = || {
        let name = shell_word(&plan.name);
        format!("`{}` is saved, but wants a key or a sign-in (`clawmcp login {name}`)", plan.name)
    };
    if args.dialogue.json {
        let mut document = document(&plan, &listing, report.as_ref(), context);
        if needs_sign_in {
            document["signInUrl"] =
                sign_in::begin_login(&plan.name, context).with_context(unfinished)?.into();
        }
        output::json(&document);
        return Ok(ExitCode::SUCCESS);
    }
    let deed = format!("Installed {} as \"{}\" in", listing.label(), plan.name);
    saving::confirm(&deed, &plan.name, report.as_ref(), false, context);
    if needs_sign_in {
        sign_in::login_to(&plan.name, !keyboard::has_terminal(), context)
            .with_context(unfinished)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows the server, asks for what it needs, and returns the plan if the user agrees to it.
fn agree(args: &InstallArgs, listing: &Listing, config: &Config) -> anyhow::Result<Plan> {
    let (dialogue, offer) = (&args.dialogue, Offer::of(listing)?);
    let via = args.via.as_deref().or(args.remote.then_some("remote"));
    let recipe = offer.choose(via, config.environment())?;
    ensure!(
        recipe.can_be_confined() || !args.confine.is_given(),
        "only an npm or PyPI package can be confined, and this is {}; --via chooses another way",
        recipe.label
    );
    let name = Plan::name_for(listing, args.name.as_deref());
    Plan::require_unused(config, &name)?;
    dialogue.show_listing(listing);
    for other in offer.others(Some(recipe), config.environment()) {
        dialogue.show("Or --via", &other);
    }
    // Why it is not the package that the user may expect.
    for reason in offer.passed_over.iter().filter(|_| via.is_none() && recipe.is_remote()) {
        dialogue.show("Not used", reason);
    }
    if keyboard::has_terminal() && recipe.inputs.iter().any(clawmcp_catalog::Input::must_be_given) {
        // Nobody should have to type a key before seeing who gets it.
        dialogue.show("Way", &recipe.label);
    }
    let answers = dialogue.answers(recipe, |_| false, config.paths())?;
    let mut plan = Plan::new(config, &name, listing, recipe, &answers)?;
    dialogue.show_plan(&plan, recipe);
    show_optional(dialogue, recipe, &answers);
    plan.warnings.iter().for_each(|warning| output::warn(warning));
    plan.server(config)?;
    if recipe.can_be_confined() {
        confine(args, &mut plan, &answers.paths(recipe))?;
    }
    dialogue.require_consent(&format!("Install it as \"{name}\"?"))?;
    Ok(plan)
}

fn show_optional(dialogue: &Dialogue, recipe: &Recipe, answers: &Answers) {
    let open = recipe.inputs.iter().filter(|input| !input.must_be_given() && !answers.has(input));
    let keys: Vec<_> = open.map(|input| input.key.as_str()).collect();
    let (shown, rest) = keys.split_at(keys.len().min(OPTIONAL_INPUTS_SHOWN));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    if !shown.is_empty() {
        dialogue.show("Or --input", &format!("{}{more}", shown.join(", ")));
    }
}

/// As the flags say, or else as proposed.
fn confine(args: &InstallArgs, plan: &mut Plan, paths: &[String]) -> anyhow::Result<()> {
    let is_proposed = !args.no_confine && Plan::confinement_obstacle().is_none();
    let proposal = "Confine it, so that it cannot reach your files?";
    if args.confine.is_given() || (is_proposed && args.dialogue.accepts(proposal)?) {
        plan.confine(paths);
        args.confine.apply(&mut plan.entry);
        let rights = describe(&plan.entry["clawmcp"][Confine::KEY]);
        args.dialogue.show("Confined", &rights);
    } else {
        let reason = Plan::confinement_obstacle().map(|reason| format!(", since {reason}"));
        args.dialogue.show("Confined", &format!("no{}", reason.unwrap_or_default()));
    }
    Ok(())
}

fn describe(confine: &Value) -> String {
    let mut rights = Vec::new();
    for (key, verb) in [("read", "read"), ("write", "change")] {
        let paths = confine[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        rights.extend(paths.map(|path| format!("may {verb} {path}")));
    }
    if rights.is_empty() {
        rights.push("reaches none of your files".to_owned());
    }
    rights.push(
        if confine["network"] == false { "has no network" } else { "has the network" }.to_owned(),
    );
    format!("yes: it {}", rights.join(", "))
}

fn probe(plan: &mut Plan, config: &Config) -> anyhow::Result<(ProbeReport, Trial)> {
    probing::warn_of_variables(&*plan.server(config)?);
    let report = probing::run(plan.probe(config)?)?;
    let trial = plan.judge(&report).map_err(|error: Error| {
        anyhow::anyhow!("`{}` was not saved (--no-probe skips this check): {error}", plan.name)
    })?;
    for diagnostic in report.diagnostics.iter().filter(|_| trial == Trial::Works) {
        output::warn(&diagnostic.message);
    }
    Ok((report, trial))
}

pub(super) fn warn_of_saved(plan: &Plan, was_probed: bool, context: &Context) {
    ignored::warn_of_saved(&plan.name, was_probed, context);
    // The entry is saved, so nothing here may fail the command.
    let Ok(config) = context.registry().config() else { return };
    if plan.secret_names().next().is_some() {
        secrets::warn_of_key(&clawmcp_registry::internal::secrets(&config));
    }
    if let Some(problem) =
        config.server(&plan.name).and_then(|it| unreadable_to_openclaw(&config, it))
    {
        output::warn(&problem);
    }
}

/// The result under `--json`.
pub(super) fn document(
    plan: &Plan,
    listing: &Listing,
    report: Option<&ProbeReport>,
    context: &Context,
) -> Value {
    let mut document = json!({
        "ok": true,
        "name": plan.name,
        "path": context.file().to_string(),
        "server": listing.manifest.name,
        "version": listing.manifest.version,
        "publisher": listing.publisher(),
        "launch": plan.launch,
        "secrets": plan.secret_names().collect::<Vec<_>>(),
        "confined": plan.entry["clawmcp"].get(Confine::KEY).is_some(),
        "warnings": plan.warnings,
    });
    if let Some(report) = report {
        document["probe"] = json!(report);
    }
    document
}
