mod commands;
mod harmless;
mod inputs;
mod properties;
mod upgrades;

use serde_json::{Value, json};

use crate::{Answers, CatalogUrl, Error, Listing, Offer, Place, Plan, Recipe};

fn listing(server: &Value) -> Listing {
    let mut server = server.clone();
    server["name"] = "com.example/notes".into();
    Listing::read(&server, Place::Catalog(CatalogUrl::default())).unwrap()
}

/// A server with the package `notes` at 1.2.3, and these members besides.
fn package(kind: &str, members: Value) -> Value {
    let mut package = json!({"registryType": kind, "identifier": "notes", "version": "1.2.3"});
    let Value::Object(members) = members else { panic!("not an object") };
    package.as_object_mut().unwrap().extend(members);
    json!({"version": "9.0.0", "packages": [package]})
}

fn answers(recipe: &Recipe, given: &[&str]) -> Result<Answers, Error> {
    let (mut answers, config) = (Answers::default(), harmless::config());
    for (key, value) in given.iter().map(|pair| pair.split_once('=').unwrap()) {
        answers.give(recipe.input(key)?, value, config.paths())?;
    }
    Ok(answers)
}

/// Of the server's preferred way, or else why there is none.
fn plan(server: &Value, given: &[&str]) -> Result<Plan, String> {
    let listing = listing(server);
    let offer = Offer::of(&listing).unwrap();
    let recipe = offer.recipes.first().ok_or_else(|| offer.passed_over.join("\n"))?;
    answers(recipe, given)
        .and_then(|answers| Plan::new(&harmless::config(), "notes", &listing, recipe, &answers))
        .map_err(|error| error.to_string())
}

/// Its command or URL and its settings, on one line.
#[track_caller]
fn shown(server: &Value, given: &[&str]) -> String {
    let plan = plan(server, given).unwrap();
    [vec![plan.launch], plan.settings].concat().join(" | ")
}

#[track_caller]
fn assert_refused(server: &Value, given: &[&str], cause: &str) {
    let reason = plan(server, given).map(|plan| plan.launch).unwrap_err();
    assert!(reason.contains(cause), "{reason}");
}
