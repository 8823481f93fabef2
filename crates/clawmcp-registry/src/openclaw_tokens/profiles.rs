//! Finding an auth profile where OpenClaw looks for it.

use std::path::PathBuf;
use std::time::SystemTime;

use clawmcp_config::{Config, Paths, redact};
use clawmcp_credentials::{AccessToken, Error, ErrorKind};
use clawmcp_gateway::Database;

use super::OpenClawTokens;

/// While OpenClaw renews a profile, and after it has failed to, this stands in for the token.
const RENEWAL_MARKER: &str = "openclaw-oauth-refresh-fence:";

/// A table, and the query for the JSON document of profiles in it.
type Place = (&'static str, &'static str);
const IN_STATE: Place = (
    "config_machine_state",
    "SELECT value_json AS document FROM config_machine_state WHERE state_key = 'authProfiles.store'",
);
const IN_AGENT: Place = (
    "auth_profile_store",
    "SELECT store_json AS document FROM auth_profile_store WHERE store_key = 'primary'",
);

/// An OAuth profile.
pub(super) struct Profile {
    /// Empty and expired while it is being renewed.
    pub(super) token: AccessToken,
    pub(super) is_being_renewed: bool,
    provider: String,
}

/// A profile of any type, as it is stored.
struct Record {
    kind: Option<String>,
    provider: Option<String>,
    account: Option<String>,
    access: Option<String>,
    expires: Option<f64>,
}

pub(super) fn find(source: &OpenClawTokens, id: &str) -> Result<Profile, Error> {
    let shared = match shared_store(source)? {
        Some((database, place)) => read(&database, place, id)?,
        None => None,
    };
    let own = match &source.agent_dir {
        Some(directory) => read(&Database::agent(directory), IN_AGENT, id)?,
        None => None,
    };
    let record = match (own, shared) {
        (Some(own), Some(shared)) if shared.is_newer_copy_of(&own) => Some(shared),
        (own, shared) => own.or(shared),
    };
    let id = redact::printable(id);
    let missing = || {
        let message = format!(
            "OpenClaw's auth profile \"{id}\" was not found. Check oauth.authProfileId against \
             `openclaw models auth list`, or create the profile with `openclaw models auth login`"
        );
        Error::new(ErrorKind::Settings, message)
    };
    record.ok_or_else(missing)?.into_profile(&id)
}

/// The `agentDir` of an agent's entry in the config, or its usual place.
pub(super) fn agent_dir(config: &Config, agent: &str) -> PathBuf {
    let agents = config.section("agents").unwrap_or_default();
    let by_key = agents["entries"].as_object().into_iter().flatten();
    let listed = agents["list"].as_array().into_iter().flatten();
    by_key
        .map(|(id, entry)| (id.as_str(), entry))
        .chain(listed.filter_map(|entry| Some((entry["id"].as_str()?, entry))))
        .find(|(id, _)| id.eq_ignore_ascii_case(agent))
        .and_then(|(_, entry)| chosen_dir(config.paths(), entry["agentDir"].as_str()))
        .unwrap_or_else(|| usual_dir(config.paths(), agent))
}

fn chosen_dir(paths: &Paths, setting: Option<&str>) -> Option<PathBuf> {
    setting.map(str::trim).filter(|path| !path.is_empty()).map(|path| paths.expand_home(path))
}

fn usual_dir(paths: &Paths, agent: &str) -> PathBuf {
    paths.state_dir().join("agents").join(agent.to_ascii_lowercase()).join("agent")
}

/// Older installations keep the shared profiles with the agent `main`.
fn shared_store(source: &OpenClawTokens) -> Result<Option<(Database, Place)>, Error> {
    let state = source.state();
    let query = "SELECT value_json ->> '$.location' FROM config_machine_state
                 WHERE state_key = 'auth.sharedStore'";
    let Some(locations) = state.select(IN_STATE.0, query, (), |row| row.get::<_, String>(0))?
    else {
        return Ok(None);
    };
    match locations.first().map(String::as_str) {
        Some("state-db") => Ok(Some((state, IN_STATE))),
        None | Some("legacy-main") => {
            let directory = chosen_dir(&source.paths, source.environment.var("OPENCLAW_AGENT_DIR"))
                .unwrap_or_else(|| usual_dir(&source.paths, "main"));
            Ok(Some((Database::agent(&directory), IN_AGENT)))
        }
        Some(other) => Err(state.unknown(format_args!("profiles are kept in {other:?}")).into()),
    }
}

fn read(database: &Database, (table, document): Place, id: &str) -> Result<Option<Record>, Error> {
    let query = format!(
        "SELECT coalesce(document ->> '$.version', 1), key IS NOT NULL,
                coalesce(value ->> '$.type', value ->> '$.mode'), value ->> '$.provider',
                coalesce(value ->> '$.accountId', value ->> '$.email'),
                value ->> '$.access', value ->> '$.expires'
         FROM ({document}) LEFT JOIN json_each(document, '$.profiles') ON key = ?1"
    );
    let rows = database.select(table, &query, [id], |row| {
        let record = Record {
            kind: row.get(2)?,
            provider: row.get(3)?,
            account: row.get(4)?,
            access: row.get(5)?,
            expires: row.get(6)?,
        };
        Ok((row.get(0)?, row.get::<_, bool>(1)?.then_some(record)))
    })?;
    let Some((version, record)) = rows.into_iter().flatten().next() else { return Ok(None) };
    database.check_format(version)?;
    Ok(record)
}

impl Record {
    fn is_newer_copy_of(&self, other: &Self) -> bool {
        self.account.is_some()
            && (&self.kind, &self.provider, &self.account)
                == (&other.kind, &other.provider, &other.account)
            && self.expires > other.expires
    }

    fn into_profile(self, id: &str) -> Result<Profile, Error> {
        let provider = self.provider.unwrap_or_default();
        if self.kind.as_deref() != Some("oauth") {
            let kind = redact::printable(self.kind.as_deref().unwrap_or("unknown"));
            let message = format!(
                "OpenClaw's auth profile \"{id}\" is of type {kind}, not OAuth. Name an OAuth \
                 profile in oauth.authProfileId, or send a fixed key in `headers`"
            );
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let access = self.access.unwrap_or_default();
        let is_marker = access.starts_with(RENEWAL_MARKER);
        if access.trim().is_empty() {
            return Err(login_required(id, &provider, "holds no access token"));
        }
        if is_marker && access.contains(":failed:") {
            return Err(login_required(id, &provider, "could not be renewed by OpenClaw"));
        }
        let token = if is_marker {
            AccessToken::new("".into(), Some(SystemTime::UNIX_EPOCH))
        } else {
            AccessToken::new(access.into(), super::expiry(self.expires))
        };
        Ok(Profile { token, is_being_renewed: is_marker, provider })
    }
}

impl Profile {
    pub(super) fn login_required(&self, id: &str, problem: &str) -> Error {
        login_required(&redact::printable(id), &self.provider, problem)
    }
}

fn login_required(id: &str, provider: &str, problem: &str) -> Error {
    let provider = redact::shell_word(&redact::printable(provider));
    let message = format!(
        "OpenClaw's auth profile \"{id}\" {problem}. \
         To sign in again, run `openclaw models auth login --provider {provider}`"
    );
    Error::new(ErrorKind::LoginRequired, message)
}
