//! The Content-Security-Policy of a view, from its resource's metadata.

use clawmcp_config::schema::AppTrust;
use indexmap::IndexMap;
use serde_json::Value;
use url::{Host, Url};

const KINDS: [&str; 4] = ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"];
const MAX_HEADER_BYTES: usize = 6144;
const MAX_ENTRY_BYTES: usize = 2048;
const MAX_ENTRIES: usize = 256;

pub(crate) struct Policy {
    /// The origins that are allowed, by their key in the metadata.
    pub(crate) granted: IndexMap<&'static str, Vec<String>>,
    /// A sentence for each entry that is not.
    pub(crate) dropped: Vec<String>,
    pub(crate) header: String,
}

impl Policy {
    /// `protected` are listeners that no entry may name.
    pub(crate) fn new(
        declared: &Value,
        trust: &AppTrust,
        protected: &[Url],
    ) -> Result<Self, String> {
        let too_long = || format!("its list of domains is over {MAX_HEADER_BYTES} bytes");
        let (mut granted, mut dropped) = (IndexMap::new(), Vec::new());
        for kind in KINDS {
            let entries = declared[kind].as_array().map_or(&[][..], Vec::as_slice);
            if entries.len() > MAX_ENTRIES {
                return Err(too_long());
            }
            let origins: &mut Vec<String> = granted.entry(kind).or_default();
            for entry in entries {
                match origin(entry, kind) {
                    Some(url) if protected.iter().any(|listener| may_reach(&url, listener)) => {
                        dropped
                            .push(format!("{entry} in {kind} could reach clawmcp or the Gateway"));
                    }
                    Some(url) => origins.push(url.origin().ascii_serialization()),
                    None => dropped
                        .push(format!("{:.200} in {kind} is not an origin", entry.to_string())),
                }
            }
        }
        let header = header(&granted, trust);
        if header.len() > MAX_HEADER_BYTES {
            return Err(too_long());
        }
        Ok(Self { granted, dropped, header })
    }
}

/// There is no `'self'`, which would name the sandbox listener.
fn header(granted: &IndexMap<&str, Vec<String>>, trust: &AppTrust) -> String {
    let data = if trust.allows_data_scripts() { " data:" } else { "" };
    let eval = if trust.allows_eval() { " 'unsafe-eval'" } else { "" };
    // The sample tells a library's test for `eval` from a real use.
    let scripts = format!("'report-sample' 'unsafe-inline'{data}{eval}");
    let directives = [
        ("script-src", scripts.as_str(), "resourceDomains"),
        ("style-src", "'unsafe-inline'", "resourceDomains"),
        ("img-src", "data: blob:", "resourceDomains"),
        ("media-src", "data: blob:", "resourceDomains"),
        ("font-src", "data:", "resourceDomains"),
        ("connect-src", "", "connectDomains"),
        ("frame-src", "", "frameDomains"),
        ("base-uri", "", "baseUriDomains"),
    ]
    .map(|(directive, always, kind)| {
        match format!("{always} {}", granted[kind].join(" ")).trim() {
            "" => format!("{directive} 'none'"),
            sources => format!("{directive} {sources}"),
        }
    });
    format!("default-src 'none'; {}; object-src 'none'; form-action 'none'", directives.join("; "))
}

/// A scheme, a host that may start with `*.`, and perhaps a port.
fn origin(entry: &Value, kind: &str) -> Option<Url> {
    let text = entry.as_str().filter(|text| text.len() <= MAX_ENTRY_BYTES)?;
    let (scheme, authority) = text.strip_suffix('/').unwrap_or(text).split_once("://")?;
    let is_known_scheme = match scheme.to_ascii_lowercase().as_str() {
        "http" | "https" => true,
        "ws" | "wss" => kind == "connectDomains",
        _ => false,
    };
    let exact = authority.strip_prefix("*.").unwrap_or(authority);
    let is_plain = exact.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '[')
        && exact.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c));
    Url::parse(text).ok().filter(|_| is_known_scheme && is_plain)
}

fn may_reach(source: &Url, listener: &Url) -> bool {
    // A browser lets a source for port 80 stand for 443 too.
    let port = |url: &Url| url.port_or_known_default().filter(|port| ![80, 443].contains(port));
    let name = |url: &Url| url.host_str().unwrap_or_default().trim_end_matches('.').to_owned();
    let (pattern, host) = (name(source), name(listener));
    match (port(source), port(listener)) {
        // Any name can be made to resolve to this machine, so the port alone decides.
        (Some(declared), Some(own)) => declared == own,
        (None, None) => {
            pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix))
                || pattern.rsplit('.').next() == Some("localhost")
                || !matches!(source.host(), Some(Host::Domain(_)))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn policy(declared: &Value) -> Result<Policy, String> {
        let protected = ["http://127.0.0.1:18787", "wss://gateway.example.com"];
        Policy::new(declared, &AppTrust::default(), &protected.map(|url| url.parse().unwrap()))
    }

    #[test]
    fn nothing_declared_allows_no_origin() {
        assert_eq!(
            policy(&Value::Null).unwrap().header,
            "default-src 'none'; script-src 'report-sample' 'unsafe-inline'; style-src 'unsafe-inline'; \
             img-src data: blob:; media-src data: blob:; font-src data:; connect-src 'none'; \
             frame-src 'none'; base-uri 'none'; object-src 'none'; form-action 'none'"
        );
    }

    #[test]
    fn only_plain_origins_of_others_are_granted() {
        for (entry, expected) in [
            ("https://api.example.org", Some("https://api.example.org")),
            ("HTTPS://*.Example.org:8443/", Some("https://*.example.org:8443")),
            ("wss://live.example.org", Some("wss://live.example.org")),
            ("http://127.0.0.1:9000", Some("http://127.0.0.1:9000")),
            ("http://localhost:18787", None),
            ("ws://[::1]:18787", None),
            ("http://rebound.example.org:18787", None),
            ("https://*.example.com", None),
            ("http://gateway.example.com.", None),
            ("https://*", None),
            ("https://example.org:*", None),
            ("https://example.org/path", None),
            ("https://user@example.org", None),
            ("https://example.org; script-src *", None),
            ("'unsafe-eval'", None),
            ("data:", None),
        ] {
            let policy = policy(&json!({"connectDomains": [entry]})).unwrap();
            assert_eq!(
                policy.granted["connectDomains"].first().map(String::as_str),
                expected,
                "{entry}"
            );
            assert_eq!(policy.dropped.len(), usize::from(expected.is_none()), "{entry}");
        }
    }

    #[test]
    fn a_long_list_fails_the_view() {
        let domains: Vec<_> = (0..100).map(|n| format!("https://cdn{n}.example.org")).collect();
        assert!(policy(&json!({"resourceDomains": domains})).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn no_entry_adds_a_directive_or_a_second_source(entry in "(https?://)?(\\*\\.)?[a1.:;,' \t\n%/*-]{0,12}") {
            let policy = policy(&json!({"frameDomains": [entry]})).unwrap();
            let directives: Vec<_> = policy.header.split([';', ',']).collect();
            prop_assert_eq!(directives.len(), 11);
            prop_assert_eq!(directives[7].split_whitespace().count(), 2);
        }
    }
}
