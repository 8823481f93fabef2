//! Files made of the words that an attack would use.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use super::harmless;

const CASES: u32 = 1000;
const WORDS: &str = "notes notes-mcp other sh 3.12 true false run -- -c -e -p -v -y -q --call --from \
    --package --package=notes --registry --with --privileged A=1 A={x} HOME PATH npm_config_call \
    https://a.b ${CANARY} ${CANARY:-a} $ ${ { } CANARY {CANARY} {x} {y} ; \u{1b} \u{202e}";

fn word() -> impl Strategy<Value = String> {
    let one = || select(WORDS.split(' ').collect::<Vec<_>>());
    prop_oneof![3 => one().prop_map(str::to_owned), 1 => vec(one(), 0..4).prop_map(|it| it.concat())]
}

fn input() -> impl Strategy<Value = Value> {
    let rarely = || option::weighted(0.2, word());
    (option::weighted(0.6, word()), rarely(), rarely(), any::<[bool; 2]>()).prop_map(
        |(value, default, choice, [required, secret])| {
            json!({"value": value, "default": default, "choices": Vec::from_iter(choice), "isRequired": required, "isSecret": secret})
        },
    )
}

fn fields(name: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<Value>> {
    let field = (name, any::<bool>(), input(), input(), input()).prop_map(
        |(name, named, mut field, x, y)| {
            (field["name"], field["type"]) =
                (name.into(), if named { "named" } else { "positional" }.into());
            field["variables"] = json!({"x": x, "y": y});
            field
        },
    );
    vec(field, 0..4)
}

fn server() -> impl Strategy<Value = Value> {
    let names = || fields("A|B|A|B|A_TOKEN|x|PATH|npm_config_call");
    let kind = select(vec!["npm", "pypi", "oci", "nuget"]);
    let mostly = |usual: &str| prop_oneof![9 => Just(usual.to_owned()), 1 => word()];
    let package = (kind, mostly("notes"), mostly("1.2.3"), fields(word()), fields(word()), names()).prop_map(
        |(kind, identifier, version, runtime, arguments, environment)| {
            json!({"registryType": kind, "identifier": identifier, "version": version,
                "runtimeArguments": runtime, "packageArguments": arguments, "environmentVariables": environment})
        },
    );
    (package, word(), word(), input(), names()).prop_map(|(package, version, path, x, headers)| {
        let remote = json!({"url": format!("https://a.b/{path}"), "variables": {"x": x}, "headers": headers});
        json!({"name": "a.b/c", "version": version, "packages": [package], "remotes": [remote]})
    })
}

#[test]
fn no_text_reaches_a_shell_becomes_an_unseen_option_or_expands_a_variable() {
    let (config, entries) = (harmless::config(), Cell::new(0));
    let settings = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: CASES,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(settings).run(&server(), |server| {
        entries.set(entries.get() + harmless::check(&server, &config));
        Ok(())
    });
    outcome.unwrap();
    // Refusing every file would pass too.
    assert!(entries.get() > 2 * CASES as usize, "only {} entries were checked", entries.get());
}
