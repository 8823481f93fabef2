//! The customs of each operating system that other clients follow.

/// Programs keep their settings in `%APPDATA%`.
pub(crate) const HAS_APP_DATA: bool = cfg!(windows);
/// Native programs keep theirs in `~/Library/Application Support`.
pub(crate) const HAS_APPLICATION_SUPPORT: bool = cfg!(target_os = "macos");
/// `%NAME%` refers to a variable.
pub(crate) const HAS_PERCENT_VARIABLES: bool = cfg!(windows);
