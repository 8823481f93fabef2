//! Links and downloads, each after the user's confirmation.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Mount;
use crate::content::bytes_of;
use crate::questions::web_url;
use crate::wire::{Download, Question};
use crate::{Outcome, invalid, text};

const MAX_DOWNLOADS: usize = 16;

impl Mount {
    pub(super) async fn open_link(&self, params: &Value) -> Outcome {
        let url = web_url(params)?.into();
        Ok(verdict(self.confirm(Question::Link { url, message: None }).await))
    }

    pub(super) async fn download(&self, params: &Value) -> Outcome {
        let contents = params["contents"]
            .as_array()
            .filter(|items| (1..=MAX_DOWNLOADS).contains(&items.len()));
        let contents = contents.ok_or_else(|| {
            invalid(format!("`contents` must list 1 to {MAX_DOWNLOADS} resources"))
        })?;
        let mut files = Vec::new();
        for item in contents {
            files.push(if item["type"] == "resource_link" {
                self.view.budget.requests.count()?;
                file(&self.forward("resources/read", item).await?["contents"][0])?
            } else {
                file(&item["resource"])?
            });
        }
        Ok(verdict(self.confirm(Question::Download { files }).await))
    }
}

pub(super) fn verdict(is_done: bool) -> Value {
    if is_done { json!({}) } else { json!({"isError": true}) }
}

fn file(resource: &Value) -> Outcome<Download> {
    let bytes = bytes_of(resource)?;
    let name = file_name(text(resource, "uri")?);
    Ok(Download { name, size: bytes.len(), base64: BASE64_STANDARD.encode(bytes) })
}

fn file_name(uri: &str) -> String {
    let path = uri.split(['?', '#']).next().unwrap_or_default();
    let last = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let last = percent_encoding::percent_decode_str(last).decode_utf8_lossy();
    let plain = last.replace(|c: char| !c.is_alphanumeric() && !" .-_".contains(c), "_");
    match plain.trim_matches(['.', ' ']) {
        "" => "download".to_owned(),
        name => format!("{name:.120}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_named_by_the_plain_end_of_its_uri() {
        for (uri, expected) in [
            ("file:///exports/Q3%20report.csv?v=2", "Q3 report.csv"),
            ("file:///a/..\\..\\.bashrc", "bashrc"),
            ("notes://photo\u{202e}gpj.exe", "photo_gpj.exe"),
            ("notes://board/", "download"),
            ("file:///r%C3%A9sum%C3%A9.pdf", "résumé.pdf"),
            ("file:///..%2F..%2Fa%00%E2%80%AE.txt", "_.._a__.txt"),
        ] {
            assert_eq!(file_name(uri), expected);
        }
    }
}
