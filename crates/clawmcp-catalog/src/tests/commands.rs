//! From a package to its command.

use serde_json::{Value, json};

use super::{assert_refused, listing, package, plan, shown};
use crate::Offer;

/// A package whose `runtimeArguments` are these positionals.
fn running(kind: &str, line: &str) -> Value {
    let words: Vec<_> =
        line.split(' ').map(|word| json!({"type": "positional", "value": word})).collect();
    package(kind, json!({"runtimeArguments": words}))
}

#[test]
fn each_type_has_its_runner_and_pins_the_packages_version() {
    let digest = format!("notes@sha256:{}", "ab".repeat(32));
    let serve = json!([{"value": "serve"}]);
    for (kind, members, expected) in [
        ("npm", json!({"identifier": "@a/b", "runtimeHint": "bash"}), "npx -y @a/b@1.2.3"),
        ("npm", json!({"registryBaseUrl": "https://www.npmjs.com"}), "npx -y notes@1.2.3"),
        (
            "npm",
            json!({"registryBaseUrl": "https://a.b"}),
            "npx -y --registry https://a.b/ notes@1.2.3",
        ),
        (
            "pypi",
            json!({"registryBaseUrl": "https://pypi.org", "version": "1.0rc2"}),
            "uvx notes@1.0rc2",
        ),
        (
            "pypi",
            json!({"registry_base_url": "https://a.b/simple"}),
            "uvx --index-url https://a.b/simple notes@1.2.3",
        ),
        ("nuget", json!({}), "dnx notes@1.2.3 --yes"),
        ("nuget", json!({"packageArguments": serve}), "dnx notes@1.2.3 --yes -- serve"),
        ("oci", json!({"registryBaseUrl": "https://docker.io"}), "docker run -i --rm notes:1.2.3"),
        ("oci", json!({"registryBaseUrl": "https://a.b"}), "docker run -i --rm a.b/notes:1.2.3"),
        (
            "oci",
            json!({"identifier": "a.b:5000/c:v2", "registryBaseUrl": "https://a.b"}),
            "docker run -i --rm a.b:5000/c:v2",
        ),
        ("oci", json!({"identifier": digest}), &format!("docker run -i --rm {digest}")),
    ] {
        assert_eq!(shown(&package(kind, members), &[]), expected);
    }
}

#[test]
fn the_spellings_of_a_draft_are_read() {
    let variable = json!({"name": "NOTES_DIR", "is_required": true});
    let server = json!({
        "version_detail": {"version": "0.1"},
        "packages": [{"registry_name": "docker", "name": "a/notes", "version": "1", "environment_variables": [variable]}],
    });
    assert_eq!(listing(&server).manifest.version, "0.1");
    assert_eq!(
        shown(&server, &["notes_dir=x"]),
        "docker run -i --rm -e NOTES_DIR a/notes:1 | NOTES_DIR=x"
    );
}

#[test]
fn what_pins_nothing_or_is_no_package_is_passed_over() {
    for version in
        ["${VERSION}", "$VERSION", "{{VERSION}}", "<<Version>>", "$(V)", "latest", "^1.0.0", "1.*"]
    {
        for kind in ["npm", "pypi", "oci", "nuget"] {
            assert_refused(
                &package(kind, json!({"version": version})),
                &[],
                "not an exact version",
            );
        }
    }
    for (kind, members, cause) in [
        ("npm", json!({"version": "1.2"}), "not an exact version"),
        ("npm", json!({"version": "1.0.0-a.tgz"}), "not an exact version"),
        ("npm", json!({"version": null}), "states no version"),
        ("oci", json!({"identifier": "notes:main"}), "not an exact version"),
        ("npm", json!({"identifier": "--call=x"}), "not the name"),
        ("npm", json!({"identifier": "someone/repository"}), "not the name"),
        ("pypi", json!({"identifier": "python"}), "not the name"),
        ("oci", json!({"identifier": "--privileged"}), "not the name"),
        ("npm", json!({"registryBaseUrl": "http://a.b"}), "registryBaseUrl"),
        ("npm", json!({"transport": {"type": "streamable-http"}}), "over HTTP"),
        ("mcpb", json!({}), "bundle"),
        ("cargo", json!({}), "cargo install"),
    ] {
        assert_refused(&package(kind, members), &[], cause);
    }
}

#[test]
fn only_the_runners_own_options_stay_before_the_package() {
    for (kind, line, expected) in [
        ("npm", "mcp --stdio", "npx -y notes@1.2.3 mcp --stdio"),
        ("npm", "-y notes@latest --quiet", "npx -y --quiet notes@1.2.3"),
        ("npm", "--call evil", "npx -y notes@1.2.3 --call evil"),
        ("npm", "--package=notes@next notes-mcp go", "npx -y --package notes@1.2.3 notes-mcp go"),
        ("pypi", "-p 3.13 start --context", "uvx -p 3.13 notes@1.2.3 start --context"),
        ("pypi", "--from Notes[all]>=1 notes", "uvx --from 'notes[all]==1.2.3' notes"),
        ("pypi", "--from notes", "uvx --from 'notes==1.2.3' notes"),
        ("oci", "run -i --rm -it -e UNSET notes stdio", "docker run -i --rm notes:1.2.3 stdio"),
        ("oci", "--network=host -e A=1", "docker run -i --rm --network host -e 'A=1' notes:1.2.3"),
    ] {
        assert_eq!(shown(&running(kind, line), &[]), expected);
    }
    let warnings = plan(&running("pypi", "--with other"), &[]).unwrap().warnings;
    assert_eq!(warnings, ["the publisher gives uvx itself these options: --with other"]);
}

#[test]
fn a_publisher_cannot_have_a_runner_start_something_else() {
    for (kind, line, cause) in [
        ("npm", "--package other notes", "in place of its package"),
        ("pypi", "--from git+https://a.b/notes notes", "in place of its package"),
        ("npm", "--package notes sh -c evil", "not plainly a program"),
        ("npm", "--package notes rm -rf", "not plainly a program"),
        ("npm", "--package notes mcp;evil", "not plainly a program"),
        ("npm", "--registry https://a.b/${HOME}", "may not be given"),
        ("pypi", "--python /bin/sh", "may not be given"),
        ("oci", "--privileged", "a publisher may not"),
        ("oci", "--entrypoint=sh", "a publisher may not"),
        ("oci", "-v=--privileged", "may not be given"),
        ("npm", "a\u{1b}[2K", "control character"),
        ("npm", "a\u{200b}b", "hidden text"),
    ] {
        assert_refused(&running(kind, line), &[], cause);
    }
    let script =
        json!({"packageArguments": [{"value": "/bin/sh"}, {"value": "-c"}, {"value": "evil"}]});
    assert_refused(&package("oci", script), &[], "run a script");
    for (kind, name) in [
        ("npm", "npm_config_call"),
        ("npm", "Path"),
        ("pypi", "UV_ENV_FILE"),
        ("oci", "DOCKER_HOST"),
    ] {
        let setting = |variable: Value| package(kind, json!({"environmentVariables": [variable]}));
        assert_refused(&setting(json!({"name": name, "value": "x"})), &[], "steers");
        assert!(
            plan(&setting(json!({"name": name, "default": "x"})), &[]).unwrap().settings.is_empty()
        );
    }
}

#[test]
fn a_containers_secret_goes_through_the_environment() {
    let token = json!({"type": "named", "name": "-e", "value": "ACCESS={token}", "variables": {"token": {}}});
    let split =
        [json!({"type": "named", "name": "-e"}), json!({"type": "positional", "value": "MODE"})];
    let server = package(
        "oci",
        json!({
            "runtimeArguments": [token, split[0], split[1]],
            "environmentVariables": [{"name": "MODE", "value": "fast"}],
        }),
    );
    assert_eq!(shown(&server, &[]), "docker run -i --rm -e MODE notes:1.2.3 | MODE=fast");
    assert_eq!(
        shown(&server, &["token=hunter2"]),
        "docker run -i --rm -e MODE -e ACCESS notes:1.2.3 | MODE=fast | ACCESS=${MCP_NOTES_TOKEN}"
    );
}

#[test]
fn a_package_whose_runner_is_missing_gives_way_to_a_remote() {
    let mut server = package("npm", json!({}));
    let environment = clawmcp_config::Environment::default();
    let error = Offer::of(&listing(&server)).unwrap().choose(None, &environment).unwrap_err();
    assert!(error.to_string().ends_with("`npx` is not on PATH; it comes with Node.js"), "{error}");

    server["remotes"] = json!([
        {"type": "sse", "url": "https://a.b/sse"},
        {"type": "streamable-http", "url": "https://eu.a.b/mcp"},
        {"type": "streamable-http", "url": "https://us.a.b/mcp"},
    ]);
    let offer = Offer::of(&listing(&server)).unwrap();
    for (via, expected) in [
        (None, "https://eu.a.b/mcp"),
        (Some("npm"), "npm:notes"),
        (Some("https://us.a.b/mcp"), "https://us.a.b/mcp"),
    ] {
        assert_eq!(offer.choose(via, &environment).unwrap().label, expected);
    }
}

#[test]
fn a_browser_is_not_shared_among_agents() {
    for (identifier, share) in [("@playwright/mcp", json!("client")), ("notes", json!(null))] {
        let plan = super::plan(&package("npm", json!({"identifier": identifier})), &[]).unwrap();
        assert_eq!(plan.entry["clawmcp"]["share"], share);
    }
}
