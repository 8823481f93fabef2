//! Links and downloads, each after the user's confirmation.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;

use super::Mount;
use crate::content::bytes_of;
use crate::{Outcome, invalid, refusal, text};

const MAX_URL_BYTES: usize = 8192;
const MAX_DOWNLOADS: usize = 16;

impl Mount {
    pub(super) async fn open_link(&self, params: &Value) -> Outcome {
        let details = json!({"url": web_url(params)?.as_str()});
        Ok(verdict(self.confirm("link", details).await))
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
        Ok(verdict(self.confirm("download", [("files", files)].into_iter().collect()).await))
    }
}

pub(super) fn verdict(is_done: bool) -> Value {
    if is_done { json!({}) } else { json!({"isError": true}) }
}

pub(crate) fn web_url(params: &Value) -> Outcome<Url> {
    let url = Url::parse(text(params, "url")?).ok();
    url.filter(|url| {
        ["http", "https"].contains(&url.scheme()) && url.as_str().len() <= MAX_URL_BYTES
    })
    .ok_or_else(|| refusal("only http and https links of up to 8 KiB are opened"))
}

fn file(resource: &Value) -> Outcome {
    let bytes = bytes_of(resource)?;
    let name = file_name(text(resource, "uri")?);
    Ok(json!({"name": name, "size": bytes.len(), "base64": BASE64_STANDARD.encode(bytes)}))
}

fn file_name(uri: &str) -> String {
    let path = uri.split(['?', '#']).next().unwrap_or_default();
    let last = path.rsplit(['/', '\\']).next().unwrap_or_default().replace("%20", " ");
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
        ] {
            assert_eq!(file_name(uri), expected);
        }
    }

    #[test]
    fn only_web_links_open() {
        assert!(web_url(&json!({"url": "https://example.org/a"})).is_ok());
        for url in ["javascript:alert(1)", "file:///etc/passwd", "data:text/html,x", "/relative"] {
            assert!(web_url(&json!({"url": url})).is_err(), "{url}");
        }
    }
}
