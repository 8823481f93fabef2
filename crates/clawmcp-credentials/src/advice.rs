//! A request that got no answer, in words that say what to do.

use std::error::Error;

use crate::http::proxy_for;

const UNTRUSTED: &str =
    "add its authority to the system's roots, or name it in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE";

/// Words in a library's error, in lower case, each with its advice.
const ABOUT_TLS: [(&str, &str); 5] = [
    ("unknownissuer", UNTRUSTED),
    ("causedasendentity", UNTRUSTED),
    ("not valid for name", "use a host name that its certificate has"),
    ("certificaterequired", "give it a `clientCert` and `clientKey`"),
    ("corrupt message", "that port does not speak TLS, so try http:// or another port"),
];
const ABOUT_THE_HOST: [(&str, &str); 3] = [
    ("dns error", "check the host's name, and that you are on its network"),
    ("refused", "nothing listens there, so check the port and that the server is running"),
    ("tcp connect error", "check the host's address, and that you are on its network"),
];
const ABOUT_PLAIN_HTTP: [(&str, &str); 3] = [
    ("invalid http", "that port does not speak plain HTTP, so try https:// or another port"),
    ("connection closed before", "the server has stopped, or that port wants https://"),
    ("connection reset", "the server has stopped, or that port wants https://"),
];

/// The innermost cause, which is the one that says something, and the next step where one is known.
/// reqwest's own text holds the URL.
pub fn describe(error: reqwest::Error) -> String {
    let is_plain = error.url().is_some_and(|url| url.scheme() == "http");
    let proxy = error.url().filter(|_| error.is_connect()).and_then(proxy_for);
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let mut causes: Vec<_> = causes.map(ToString::to_string).collect();
    let all = causes.join("\n").to_lowercase();
    let cause = causes.pop().unwrap_or_default();
    let find = |table: &[(&str, &'static str)]| {
        table.iter().find(|(words, _)| all.contains(words)).map(|(_, advice)| *advice)
    };
    let advice = match (find(&ABOUT_TLS), proxy) {
        (Some(advice), _) => Some(advice),
        (None, Some(proxy)) if all.contains("proxy auth") => {
            return format!(
                "the proxy {proxy} wants a sign-in; put USER:PASSWORD@ before its host in the variable that names it"
            );
        }
        (None, Some(proxy)) => {
            return format!(
                "{cause}; this went through the proxy {proxy}, so check that, or add the host to NO_PROXY"
            );
        }
        (None, None) => {
            find(&ABOUT_THE_HOST).or_else(|| find(&ABOUT_PLAIN_HTTP).filter(|_| is_plain))
        }
    };
    match advice {
        Some(advice) => format!("{cause}; {advice}"),
        None => cause,
    }
}
