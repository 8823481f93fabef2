//! Random secrets. They are looked up by digest, so no comparison's timing tells anything of one.

use std::fmt::Write as _;

use aws_lc_rs::digest::SHA256;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// 256 bits, in characters that suit a URL, a cookie and a WebSocket subprotocol.
pub(crate) fn random() -> String {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a random number generator");
    URL_SAFE_NO_PAD.encode(bytes)
}

/// SHA-256 in hex.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    let digest = aws_lc_rs::digest::digest(&SHA256, bytes.as_ref());
    digest.as_ref().iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
