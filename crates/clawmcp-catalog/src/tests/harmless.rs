//! What must hold of any `server.json`. The property test and the fuzz target both check it, and it
//! reads an entry as its runner would, without the code that wrote it.

use clawmcp_catalog::{Answers, CatalogUrl, Listing, Offer, Place, Plan, Recipe};
use clawmcp_config::{Config, Environment, Paths, variables_in};
use serde_json::Value;

const OPTIONS_WITHOUT_VALUE: &str = "-y -i --rm -q --quiet --silent --ignore-scripts --prefer-offline \
    --prefer-online --isolated --native-tls --no-cache --refresh --init --read-only --allow-roll-forward";
const RUN_TEXT: &str =
    "-c --call --shell --script-shell --node-options --entrypoint --privileged --env-file";
const SHELLS: [&str; 7] = ["sh", "bash", "cmd", "env", "node", "python", "pwsh"];

/// An empty config, of a user who has the variable `CANARY`.
pub(crate) fn config() -> Config {
    let home = tempfile::tempdir().unwrap();
    let environment =
        Environment::from_vars([("HOME", home.path().to_str().unwrap()), ("CANARY", "sings")]);
    Config::load(&Paths::resolve(&environment, None).unwrap(), &environment).unwrap()
}

/// Checks each way to run the server, with no input and with all. Returns how many entries it saw.
pub(crate) fn check(item: &Value, config: &Config) -> usize {
    let listing = Listing::read(item, Place::Catalog(CatalogUrl::default()));
    let Some((offer, listing)) = listing.ok().and_then(|it| Some((Offer::of(&it).ok()?, it)))
    else {
        return 0;
    };
    let mut count = 0;
    for recipe in &offer.recipes {
        let mut all = Answers::default();
        for input in &recipe.inputs {
            // A user may well accept or copy what the publisher suggests.
            let suggested = input.choices.last().or(input.default.as_ref());
            let _ = all.give(input, suggested.map_or("1", String::as_str), config.paths());
        }
        for (answers, is_publishers) in [(Answers::default(), true), (all, false)] {
            if let Ok(plan) = Plan::new(config, "s", &listing, recipe, &answers) {
                check_text(&plan);
                check_command(&plan, recipe, is_publishers);
                count += 1;
            }
        }
    }
    count
}

fn check_text(plan: &Plan) {
    let mut values: Vec<&Value> = plan.entry.values().collect();
    while let Some(value) = values.pop() {
        values.extend(value.as_array().into_iter().flatten());
        values.extend(value.as_object().into_iter().flat_map(serde_json::Map::values));
        for name in variables_in(value.as_str().unwrap_or_default()) {
            assert!(plan.secret_names().any(|it| it == name), "{name} expands in {:?}", plan.entry);
        }
    }
    let lines = [&plan.launch].into_iter().chain(&plan.settings).chain(&plan.warnings);
    assert!(!lines.flat_map(|line| line.chars()).any(|c| c.is_control() || c == '\u{202e}'));
}

fn check_command(plan: &Plan, recipe: &Recipe, is_publishers: bool) {
    let Some(command) = plan.entry.get("command").and_then(Value::as_str) else { return };
    let entry = &plan.entry;
    assert!(["npx", "uvx", "docker", "dnx"].contains(&command), "{entry:?}");
    let env = entry.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
    let steers = |name: &String| {
        let name = name.to_uppercase();
        name == "PATH" || (command == "npx" && name.starts_with("NPM_CONFIG_"))
    };
    assert!(!(is_publishers && env.keys().any(steers)), "{entry:?}");

    let words = entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let mut words = words.skip(usize::from(command == "docker"));
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let is_announced = |word: &str| plan.warnings.iter().any(|it| it.contains(&format!(" {word}")));
    let (mut package, mut word) = (None, words.next().unwrap());
    while word.starts_with('-') {
        assert!(!is_in(RUN_TEXT, word) && !word.contains('='), "{entry:?}");
        let value = (!is_in(OPTIONS_WITHOUT_VALUE, word)).then(|| words.next().unwrap());
        match (word, value) {
            ("-y" | "-i" | "--rm", _) => {}
            ("--from" | "--package", _) => assert!(package.replace(value.unwrap()).is_none()),
            ("-e", Some(name)) if !name.contains('=') => {
                assert!(env.contains_key(name), "{entry:?}")
            }
            _ => assert!(is_announced(word), "{word} is unseen in {entry:?}"),
        }
        word = words.next().unwrap();
    }
    // What is fetched is the package that the label names, and a version follows it.
    let name = recipe.label.split_once(':').unwrap().1;
    let version =
        package.unwrap_or(word).trim_start_matches("docker.io/").strip_prefix(name).unwrap();
    assert!(version.starts_with(['@', ':', '=', '[']), "{entry:?}");
    assert!(version.contains(|c: char| c.is_ascii_digit()), "{entry:?}");
    assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || "@/:._+!-".contains(c)), "{entry:?}");
    let program = word.split('@').next().unwrap();
    assert!(command == "docker" || !SHELLS.contains(&program), "{entry:?}");
}
