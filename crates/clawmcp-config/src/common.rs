//! Small things that crates above this one share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use url::{Host, Url};

/// The name of the rules' file, in our own state directory.
pub const RULES_FILE: &str = "rules.json5";
/// The variable that names the file with the key of a team's store.
pub const STORE_KEY_FILE_VARIABLE: &str = "CLAWMCP_STORE_KEY_FILE";

/// Locks a mutex whose data is valid at every step, so a panic elsewhere is no reason to fail.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a URL's host is this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Implements `Debug` with nothing but the name, for types that hold secrets or closures.
#[macro_export]
macro_rules! opaque_debug {
    ($($name:ident $(<$lifetime:lifetime>)?),+) => {$(
        impl ::std::fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

/// Milliseconds since 1970.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_millis().try_into().unwrap_or(u64::MAX))
}
