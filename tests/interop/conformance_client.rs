//! The client that the official conformance suite drives. It does what a user of the CLI would,
//! through the same registry, pool and sign-in code, and plays the browser itself.

use std::sync::Arc;

use anyhow::Context as _;
use clawmcp_registry::config::{Environment, Paths};
use clawmcp_registry::pool::{self, Answer, Caller, Pool};
use clawmcp_registry::sign_in::{Account, GivenClient};
use clawmcp_registry::{Registry, credentials, pool_options};
use serde_json::{Value, json};

const SERVER: &str = "suite";
/// A server that is never satisfied must not keep its user signing in.
const MAX_LOGINS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let scenario = variable("MCP_CONFORMANCE_SCENARIO");
    let context: Value =
        serde_json::from_str(&variable("MCP_CONFORMANCE_CONTEXT")).unwrap_or_default();
    let mut entry = json!({
        "url": std::env::args().next_back(),
        "transport": "streamable-http",
        "clawmcp": {"protocolVersion": variable("MCP_CONFORMANCE_PROTOCOL_VERSION")},
    });
    if scenario.starts_with("auth/") {
        entry["auth"] = "oauth".into();
        entry["oauth"] =
            json!({"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"});
    }

    let home = tempfile::tempdir()?;
    let environment = Environment::from_vars([
        ("HOME", &*home.path().to_string_lossy()),
        ("CLAWMCP_KEY_STORE", "file"),
    ]);
    let registry = Registry::at(Paths::resolve(&environment, None)?, environment);
    registry.set(SERVER, entry)?;
    let config = registry.config()?;
    let server = config.servers()[0].server().context("the entry was just validated")?;
    let account = credentials(&config).account(server)?;

    for logins in 0.. {
        let options = pool_options(&config)
            .declare("elicitation", json!({"form": {}}))
            .declare("sampling", json!({}))
            .declare("roots", json!({}));
        let pool = Pool::new([server.clone()], options);
        let outcome = use_everything(&pool, &context).await;
        pool.shutdown().await;
        match outcome {
            Err(error) if error.kind() == pool::ErrorKind::Unauthorized && logins < MAX_LOGINS => {
                login(&account, &scenario, &context).await?
            }
            outcome => return Ok(outcome?),
        }
    }
    Ok(())
}

async fn login(account: &Account, scenario: &str, context: &Value) -> anyhow::Result<()> {
    let client = context["client_id"]
        .as_str()
        .map(|id| GivenClient::new(id, context["client_secret"].as_str().map(Into::into)));
    if scenario.starts_with("auth/client-credentials") {
        return Ok(account.login_as_client(client).await?);
    }
    let login = account.begin_login(client).await?;
    let browser = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .no_proxy()
        .build()?;
    let approved = browser.get(login.url()).send().await?;
    let redirect = approved.headers().get("location").context("the login was not approved")?;
    Ok(account.finish_login(redirect.to_str()?).await?)
}

async fn use_everything(pool: &Pool, context: &Value) -> Result<(), pool::Error> {
    let catalog = pool.catalog(SERVER).await?;
    let each_tool = || {
        catalog.tools().map(|tool| json!({"name": tool.name(), "arguments": sample(&tool.definition()["inputSchema"])})).collect()
    };
    let calls: Vec<Value> = context["toolCalls"].as_array().cloned().unwrap_or_else(each_tool);
    for call in calls {
        pool.request(SERVER, "tools/call", call, Some(Arc::new(Agreeable))).await?;
    }
    for (list, method, key) in
        [("resources", "resources/read", "uri"), ("prompts", "prompts/get", "name")]
    {
        if catalog.supports(list) {
            let listed = pool.request(SERVER, &format!("{list}/list"), json!({}), None).await?;
            for item in listed[list].as_array().into_iter().flatten() {
                pool.request(SERVER, method, json!({key: item[key]}), None).await?;
            }
        }
    }
    Ok(())
}

/// A value for each required property.
fn sample(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let value = |name: &str| match schema["properties"][name]["type"].as_str() {
        Some("number" | "integer") => json!(2),
        Some("boolean") => json!(true),
        _ => json!("text"),
    };
    required.map(|name| (name, value(name))).collect()
}

/// A user who accepts every form and fills in only what it requires.
struct Agreeable;

impl Caller for Agreeable {
    fn answer<'a>(&'a self, _: &'a str, params: Value) -> Answer<'a> {
        Box::pin(async move {
            Ok(json!({"action": "accept", "content": sample(&params["requestedSchema"])}))
        })
    }
}
