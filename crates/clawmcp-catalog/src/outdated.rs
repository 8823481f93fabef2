//! Whether an installed version is still the one to have.

use serde::Serialize;

use crate::{Catalog, Error, Installed, Listing, Place, Status};

/// What is known now of an installed server.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// The version that `upgrade` would install, if there is one.
    pub newer: Option<String>,
    /// Of the installed version.
    pub standing: Standing,
    /// The catalog's reason for that. It may be empty.
    pub message: String,
}

/// What became of an installed version.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Nothing is known against it.
    Active,
    /// Its publisher advises against it.
    Deprecated,
    /// The catalog has deleted it, or no longer lists it.
    Withdrawn,
}

impl Installed {
    /// Asks its catalog, or reads its file again.
    pub async fn check(&self) -> Result<Check, Error> {
        let (latest, standing) = tokio::join!(self.listing(None), self.standing());
        let latest = match latest {
            Err(Error::NotListed { .. }) => None,
            other => Some(other?),
        };
        let (standing, message) = standing?;
        let newer = latest.filter(|it| it.status != Status::Deleted && self.is_behind(it));
        Ok(Check { newer: newer.map(|it| it.manifest.version), standing, message })
    }

    /// One version of its server, or else the latest.
    pub async fn listing(&self, version: Option<&str>) -> Result<Listing, Error> {
        let path = match &self.place {
            Place::Catalog(url) => return Catalog::at(url)?.listing(&self.server, version).await,
            Place::File(path) => path,
        };
        let listing = Listing::from_file(path)?;
        let found = &listing.manifest;
        if found.name != self.server || version.is_some_and(|it| it != found.version) {
            let problem = format!("it describes {}", listing.label());
            return Err(Error::File { path: path.clone(), problem });
        }
        Ok(listing)
    }

    /// Of the installed version, with the catalog's reason.
    pub async fn standing(&self) -> Result<(Standing, String), Error> {
        if matches!(self.place, Place::File(_)) {
            return Ok((Standing::Active, String::new()));
        }
        let listing = match self.listing(Some(&self.version)).await {
            Err(Error::NotListed { .. }) => {
                return Ok((Standing::Withdrawn, "the catalog no longer lists it".to_owned()));
            }
            other => other?,
        };
        let standing = match listing.status {
            Status::Active => Standing::Active,
            Status::Deprecated => Standing::Deprecated,
            Status::Deleted => Standing::Withdrawn,
        };
        Ok((standing, listing.status_message))
    }

    /// Versions that cannot be ordered are newer if they differ, since the catalog calls it the latest.
    pub fn is_behind(&self, latest: &Listing) -> bool {
        let [ours, theirs] = [&self.version, &latest.manifest.version];
        match [ours, theirs].map(|it| semver::Version::parse(it.trim_start_matches('v'))) {
            [Ok(ours), Ok(theirs)] => theirs > ours,
            _ => ours != theirs,
        }
    }
}
