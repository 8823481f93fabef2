//! `connect`: the protocol version, the device's signature, the secret and pairing.

use std::fmt::Write;

use aws_lc_rs::{digest, signature};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::methods::{METHODS, refusal};
use super::world::World;
use super::{PAIRING_REQUEST, PASSWORD, TOKEN};

pub(super) fn connect(world: &mut World, nonce: &str, params: &Value) -> Result<Value, Value> {
    if !(params["minProtocol"].as_u64()..=params["maxProtocol"].as_u64()).contains(&Some(4)) {
        return Err(refusal("PROTOCOL_MISMATCH", "protocol mismatch"));
    }
    if params["client"]["id"] != "cli" || params["client"]["mode"] != "cli" {
        return Err(refusal("INVALID_REQUEST", "invalid connect params: client"));
    }
    let scopes: Vec<String> = serde_json::from_value(params["scopes"].clone()).unwrap_or_default();
    let device = verified_device(nonce, params, &scopes)
        .ok_or_else(|| refusal("DEVICE_AUTH_SIGNATURE_INVALID", "device signature invalid"))?;

    let device_token = format!("token-of-{device}");
    let auth = &params["auth"];
    let is_paired = world.paired.contains(&device);
    if !(auth["token"] == TOKEN
        || auth["password"] == PASSWORD
        || is_paired && auth["token"] == device_token)
    {
        let mut error = match auth {
            Value::Null => refusal("AUTH_TOKEN_MISSING", "unauthorized: gateway token missing"),
            _ => refusal("AUTH_TOKEN_MISMATCH", "unauthorized: gateway token mismatch"),
        };
        error["details"]["canRetryWithDeviceToken"] = true.into();
        return Err(error);
    }
    if world.requires_pairing && !is_paired {
        world.pairing_request = Some(device);
        let details = json!({"code": "PAIRING_REQUIRED", "reason": "not-paired", "requestId": PAIRING_REQUEST});
        return Err(
            json!({"code": "NOT_PAIRED", "message": "pairing required", "details": details}),
        );
    }
    world.paired.insert(device);

    let hello = json!({
        "type": "hello-ok",
        "protocol": 4,
        "server": {"version": "stand-in", "bootId": world.restarts.to_string()},
        "features": {"methods": METHODS.map(|(name, ..)| name)},
        "auth": {"role": "operator", "scopes": scopes, "deviceToken": device_token},
        "policy": {"maxPayload": 1024 * 1024, "tickIntervalMs": world.tick_interval().as_millis()},
    });
    world.peers.get_mut(nonce).expect("a connected peer").scopes = Some(scopes);
    Ok(hello)
}

/// The device's id, if it belongs to the key that signed this very handshake.
fn verified_device(nonce: &str, params: &Value, scopes: &[String]) -> Option<String> {
    let (client, device) = (&params["client"], &params["device"]);
    let key = URL_SAFE_NO_PAD.decode(device["publicKey"].as_str()?).ok()?;
    let id = sha256_hex(&key);
    let signed = [
        "v3",
        &id,
        client["id"].as_str()?,
        client["mode"].as_str()?,
        params["role"].as_str()?,
        &scopes.join(","),
        &device["signedAt"].as_u64()?.to_string(),
        params["auth"]["token"].as_str().unwrap_or_default(),
        nonce,
        &client["platform"].as_str()?.to_lowercase(),
        "",
    ]
    .join("|");
    let proof = URL_SAFE_NO_PAD.decode(device["signature"].as_str()?).ok()?;
    signature::UnparsedPublicKey::new(&signature::ED25519, &key)
        .verify(signed.as_bytes(), &proof)
        .ok()?;
    (device["id"] == id && device["nonce"] == nonce).then_some(id)
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    digest::digest(&digest::SHA256, bytes).as_ref().iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
