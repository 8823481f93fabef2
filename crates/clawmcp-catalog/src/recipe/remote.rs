//! From a remote to a URL and its headers.

use clawmcp_config::schema::Transport;
use reqwest::header::HeaderName;

use super::inputs::Inputs;
use super::{Method, Recipe, Setting};
use crate::manifest::{Field, Remote, prose};

impl Recipe {
    pub(crate) fn of_remote(remote: &Remote) -> Result<Self, String> {
        let url = remote.url.trim();
        let transport = match remote.transport.as_str() {
            // Some still say `sse` of a server that has moved on. A probe has the last word.
            "sse" if !url.trim_end_matches('/').ends_with("/mcp") => Transport::Sse,
            "sse" | "streamable-http" | "streamable" | "http" | "" => Transport::StreamableHttp,
            other => return Err(format!("clawmcp does not speak `{}`", prose(other))),
        };
        let starts_with_variable =
            remote.variables.iter().any(|it| url.starts_with(&format!("{{{}}}", it.name)));
        if !(url.starts_with("https://") || url.starts_with("http://") || starts_with_variable) {
            return Err("it is not an http:// or https:// address".to_owned());
        }
        let mut inputs = Inputs::default();
        // An address cannot do without a part, whatever its variable says.
        let owner =
            Field { is_required: true, variables: remote.variables.clone(), ..Field::default() };
        let template = inputs.template(url, &owner)?;
        let mut settings: Vec<Setting> = Vec::new();
        for header in &remote.headers {
            if HeaderName::try_from(&header.name).is_err() {
                return Err(format!("`{}` is not the name of a header", prose(&header.name)));
            }
            if !settings.iter().any(|known| known.name.eq_ignore_ascii_case(&header.name)) {
                settings.push(inputs.setting(header)?);
            }
        }
        Ok(Self {
            label: url.to_owned(),
            inputs: inputs.into_list(),
            method: Method::Remote { url: template, transport },
            settings,
        })
    }
}
