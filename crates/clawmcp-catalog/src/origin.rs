//! An entry's `clawmcp.origin`: where it was installed from, and what `upgrade` needs to know.

use clawmcp_config::schema::Origin;
use clawmcp_config::{Config, Digest, Piece, SavedServer, escape_references, pieces};
use clawmcp_registry::internal::{find, select};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::recipe::{Rendered, Values};
use crate::{CatalogUrl, Error, Listing, Place, Recipe};

/// Few enough that the redactor takes it for no key.
const CHECKSUM_DIGITS: usize = 12;

/// A saved entry that came from a catalog or a `server.json`.
#[derive(Debug, Clone)]
pub struct Installed {
    /// The entry.
    pub saved: SavedServer,
    /// Its name in the catalog.
    pub server: String,
    /// The version that is installed.
    pub version: String,
    /// Where newer versions are looked for.
    pub place: Place,
    pub(crate) via: String,
    origin: Origin,
}

impl Installed {
    /// The entry of this name.
    pub fn named(config: &Config, name: &str) -> Result<Self, Error> {
        Self::of(find(config, name)?)
    }

    /// Each entry that says where it is from, by name.
    pub fn all(config: &Config) -> Result<Vec<Result<Self, Error>>, Error> {
        let all = select(config, None)?.into_iter().map(Self::of);
        Ok(all.filter(|it| !matches!(it, Err(Error::NotInstalled(_)))).collect())
    }

    fn of(saved: &SavedServer) -> Result<Self, Error> {
        let name = saved.name();
        let written = saved.written().pointer("/clawmcp/origin");
        let written = written.ok_or_else(|| Error::NotInstalled(name.to_owned()))?;
        let damaged = |problem: &str| {
            Error::Invalid(format!("the `clawmcp.origin` of `{name}` cannot be used: {problem}"))
        };
        let origin =
            Origin::deserialize(written).map_err(|_| damaged("run `clawmcp config validate`"))?;
        let place = match (&origin.file, &origin.catalog) {
            (Some(file), _) => Place::File(literal(file).into()),
            (None, Some(url)) => Place::Catalog(url.parse().map_err(damaged)?),
            (None, None) => Place::Catalog(CatalogUrl::default()),
        };
        let [server, version, via] =
            [&origin.name, &origin.version, &origin.via].map(|it| literal(it));
        Ok(Self { saved: saved.clone(), server, version, place, via, origin })
    }

    /// Looks in this catalog, and not where the entry came from.
    #[must_use]
    pub fn looking_in(self, catalog: Option<&CatalogUrl>) -> Self {
        Self { place: catalog.cloned().map_or(self.place, Place::Catalog), ..self }
    }

    /// Whether `value` is what the publisher's text made of this place in the entry.
    pub(crate) fn is_as_installed(&self, place: &str, value: &Value) -> bool {
        self.origin.checksums.contains(&checksum(place, value))
    }

    /// The values that went into arguments, the URL, or a part of a setting.
    pub(crate) fn embedded_values(&self) -> Values {
        let mut values = Values::new();
        for pair in &self.origin.inputs {
            let (key, value) = pair.split_once('=').unwrap_or((pair, "true"));
            values.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        values
    }
}

/// The `clawmcp.origin` for an entry that was rendered from `values`.
pub(crate) fn record(
    listing: &Listing,
    recipe: &Recipe,
    values: &Values,
    rendered: &Rendered,
) -> Value {
    let mut origin = Origin {
        name: escape_references(&listing.manifest.name),
        version: escape_references(&listing.manifest.version),
        via: escape_references(&recipe.label),
        ..Origin::default()
    };
    match &listing.place {
        Place::File(path) => origin.file = Some(escape_references(&path.to_string_lossy())),
        Place::Catalog(url) if *url != CatalogUrl::default() => {
            origin.catalog = Some(url.to_string())
        }
        Place::Catalog(_) => {}
    }
    for (key, values) in values.iter().filter(|(key, _)| rendered.embedded.contains(*key)) {
        // The redactor would take the `true` of `--no-auth=true` for a secret.
        let pair =
            |value: &String| if value == "true" { key.clone() } else { format!("{key}={value}") };
        origin.inputs.extend(values.iter().map(pair));
    }
    let launch =
        ["args", "url"].into_iter().filter_map(|key| Some(checksum(key, rendered.entry.get(key)?)));
    let settings = rendered.entry.get(recipe.settings_key()).and_then(Value::as_object);
    let publishers = settings.into_iter().flatten().filter(|(name, _)| !recipe.is_setting(name));
    origin.checksums =
        launch.chain(publishers.map(|(name, value)| checksum(name, value))).collect();
    json!(origin)
}

fn checksum(place: &str, value: &Value) -> String {
    Digest::of(json!([place, value]).to_string()).to_string()[..CHECKSUM_DIGITS].to_owned()
}

/// Undoes [`escape_references`].
fn literal(written: &str) -> String {
    let text = |piece| match piece {
        Piece::Literal(text) => String::from(text),
        Piece::Reference(name) => format!("${{{name}}}"),
    };
    pieces(written).into_iter().map(text).collect()
}
