//! The headers that keep other sites, and injected markup, away from the pages.

use axum::http::HeaderValue;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::Response;

/// The empty list of a policy.
pub(crate) const NOBODY: &str = "'none'";

const DEFAULTS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), microphone=(), geolocation=()"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// The pages' policy. A page that holds frames sends it itself, with their origins as `frame_src`.
pub(crate) fn content_security_policy(frame_src: &str, frame_ancestors: &str) -> String {
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
         media-src data:; connect-src 'self'; frame-src {frame_src}; base-uri 'none'; \
         form-action 'none'; frame-ancestors {frame_ancestors}; require-trusted-types-for 'script'"
    )
}

/// Adds each header that the handler did not set.
pub(crate) async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in DEFAULTS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    headers.entry(CONTENT_SECURITY_POLICY).or_insert_with(|| {
        content_security_policy(NOBODY, NOBODY).try_into().expect("the policy is ASCII")
    });
    response
}
