//! What users write: the config, `.env`, other clients' files and command lines.

use std::fs;
use std::path::Path;

use clawmcp_config::{Config, Environment, KeyPath, Paths, document, pieces, redact};
use clawmcp_registry::internal::clients::{Client, Export, Import, Locations};
use tempfile::TempDir;

use crate::halves;

/// A config and its `.env` are read, redacted, exported and shown in the editor, which takes its own
/// text back.
pub fn config(input: &[u8]) {
    let (text, dotenv) = halves(input);
    let home = Home::new();
    write(home.paths.config_file(), text);
    write(&home.paths.state_dir().join(".env"), dotenv);
    let Ok(config) = Config::load(&home.paths, &home.environment) else { return };
    for saved in config.servers() {
        redact::entry(saved.written());
        saved.misspelt_keys();
    }
    for client in Export::TARGETS {
        Export::to(*client).unwrap().project(&config).text();
    }
    let shown = config.section_text().expect("the editor's text");
    let checked = config.check_section_text(&shown.text);
    if config.issues().next().is_none() && !shown.text.contains(redact::SENTINEL) {
        checked.expect("the editor's own text is valid");
    }
}

/// Any JSON5 text can be edited in place into any value, and is left alone if it has that value.
pub fn editor(input: &[u8]) {
    let (text, wanted) = halves(input);
    let (Ok(old), Ok(new)) = (document::parse(&text), document::parse(&wanted)) else { return };
    // It checks that its result reads as `new`.
    document::rewrite(&text, &new).expect("an edit in place");
    if old != serde_json::json!({}) {
        assert_eq!(document::rewrite(&text, &old).unwrap(), text);
    }
}

/// The file of the client that the first half names is converted to valid entries, or refused.
pub fn import(input: &[u8]) {
    let (id, text) = halves(input);
    let Some(client) = Client::named(&id) else { return };
    let home = Home::new();
    let locations = Locations::new(&home.environment, home.directory.path().into()).unwrap();
    write(&locations.user_files(client)[0], text);
    let config = Config::load(&home.paths, &home.environment).unwrap();
    Import::from_clients(&[client], &locations).preview(&config);
}

/// A key path reads back as it is printed, and printable text holds no escape.
pub fn words(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(path) = text.parse::<KeyPath>() {
        assert_eq!(path.to_string().parse::<KeyPath>().unwrap(), path);
    }
    assert!(!redact::printable(&text).contains(['\u{1b}', '\u{9b}', '\r']));
    pieces(&text);
    redact::url(&text);
    redact::Redactor::default().apply(&text);
}

struct Home {
    directory: TempDir,
    environment: Environment,
    paths: Paths,
}

impl Home {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let environment = Environment::from_vars([("HOME", directory.path().to_str().unwrap())]);
        Self { paths: Paths::resolve(&environment, None).unwrap(), environment, directory }
    }
}

fn write(path: &Path, text: String) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
