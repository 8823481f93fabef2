//! OpenClaw's SQLite databases, with the tables that hold tokens as OpenClaw 2026.9.6 has them.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use serde_json::{Value, json};

/// The refresh token of every record made here.
pub const REFRESH_TOKEN: &str = "openclaw-refresh-token";

/// An open database in WAL mode, as a running Gateway holds it. Dropping it removes the journals.
pub struct OpenClawDatabase {
    connection: Connection,
    path: PathBuf,
    save_profiles: &'static str,
}

impl OpenClawDatabase {
    /// Opens or creates the main database of a state directory.
    pub fn state(state_dir: &Path) -> Self {
        Self::open(
            state_dir.join("state/openclaw.sqlite"),
            r#"PRAGMA user_version = 18;
            CREATE TABLE IF NOT EXISTS config_machine_state (state_key TEXT NOT NULL PRIMARY KEY,
                value_json TEXT NOT NULL, updated_at_ms INTEGER NOT NULL) STRICT;
            CREATE TABLE IF NOT EXISTS mcp_oauth_stores (store_key TEXT NOT NULL PRIMARY KEY,
                format_version INTEGER NOT NULL, store_json TEXT NOT NULL,
                updated_at INTEGER NOT NULL) STRICT;
            REPLACE INTO config_machine_state VALUES ('auth.sharedStore', '{"location":"state-db"}', 0);"#,
            "REPLACE INTO config_machine_state VALUES ('authProfiles.store', ?1, 0)",
        )
    }

    /// Opens or creates the database in an agent's directory.
    pub fn agent(agent_dir: &Path) -> Self {
        Self::open(
            agent_dir.join("openclaw-agent.sqlite"),
            "PRAGMA user_version = 23;
            CREATE TABLE IF NOT EXISTS auth_profile_store (store_key TEXT NOT NULL PRIMARY KEY,
                store_json TEXT NOT NULL, updated_at INTEGER NOT NULL) STRICT;",
            "REPLACE INTO auth_profile_store VALUES ('primary', ?1, 0)",
        )
    }

    fn open(path: PathBuf, layout: &str, save_profiles: &'static str) -> Self {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let database = Self { connection: Connection::open(&path).unwrap(), path, save_profiles };
        database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
        database.execute(layout);
        database
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs SQL, to change the layout or take a lock.
    pub fn execute(&self, sql: &str) {
        self.connection.execute_batch(sql).unwrap();
    }

    /// Replaces the auth profiles with this object of them, by id.
    pub fn set_profiles(&self, profiles: &Value) {
        let document = json!({"version": 1, "profiles": profiles});
        self.connection.execute(self.save_profiles, [document.to_string()]).unwrap();
    }

    /// Stores an MCP sign-in: the operator's, or that of a requester. `server` is a plain word.
    pub fn set_sign_in(&self, server: &str, url: &str, requester: Option<u64>, record: &Value) {
        let hash = crate::gateway::sha256_hex(format!("{server}\0{url}").as_bytes());
        let requester = requester.map(|id| format!("-r-{id:016x}")).unwrap_or_default();
        let row = [format!("{server}-{}{requester}", &hash[..16]), record.to_string()];
        self.connection
            .execute("REPLACE INTO mcp_oauth_stores VALUES (?1, 1, ?2, 0)", row)
            .unwrap();
    }
}

/// An OAuth profile whose token has `seconds` to live, which may be negative.
pub fn oauth_profile(access: &str, seconds: i64) -> Value {
    json!({
        "type": "oauth",
        "provider": "acme",
        "access": access,
        "refresh": REFRESH_TOKEN,
        "expires": timestamp(seconds),
    })
}

/// A finished MCP sign-in whose token has `seconds` to live, which may be negative.
pub fn sign_in(access: &str, seconds: i64) -> Value {
    json!({
        "clientInformation": {"client_id": "openclaw"},
        "tokens": {"access_token": access, "refresh_token": REFRESH_TOKEN, "token_type": "Bearer"},
        "tokenExpiresAt": timestamp(seconds),
    })
}

fn timestamp(seconds_from_now: i64) -> i64 {
    let now: Duration = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    i64::try_from(now.as_millis()).unwrap() + seconds_from_now * 1000
}
