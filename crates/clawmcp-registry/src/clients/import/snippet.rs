//! Text as it is copied out of a README.

use std::io::Read;
use std::path::Path;

use serde_json::json;

use crate::clients::ClientError;
use crate::clients::file::{ClientFile, MAX_BYTES};
use crate::clients::layout::is_entry;

/// `name` is for a snippet that is one entry alone.
pub(super) fn read(
    path: &Path,
    input: impl Read,
    name: Option<&str>,
) -> Result<ClientFile, ClientError> {
    let mut text = String::new();
    let mut input = input.take(MAX_BYTES + 1);
    let read = input.read_to_string(&mut text);
    if input.limit() == 0 {
        let reason = format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
        return Err(ClientFile::empty(path).malformed(reason));
    }
    read.map_err(|cause| ClientError::Read { path: path.to_owned(), cause })?;

    // A code fence becomes a blank line, so that errors keep their line numbers.
    let lines = text.trim_start_matches('\u{feff}').lines();
    let lines: Vec<_> =
        lines.map(|it| if it.trim().starts_with("```") { "" } else { it }).collect();
    let is_toml = lines.iter().any(|line| line.trim().starts_with("[mcp_servers"));
    let text = lines.join("\n");
    let mut file = ClientFile::parse(path, text.clone(), is_toml).or_else(|error| {
        // Members are often shown without the braces around them.
        ClientFile::parse(path, format!("{{{text}\n}}"), false).map_err(|_| error)
    })?;
    if is_entry(&file.root) {
        let own = file.root.as_object_mut().and_then(|entry| entry.shift_remove("name"));
        let name = name.or(own.as_ref().and_then(|name| name.as_str()));
        let name =
            name.ok_or_else(|| file.malformed("the server has no name; give --server NAME"))?;
        file.root = json!({name: file.root.take()});
    }
    Ok(file)
}
