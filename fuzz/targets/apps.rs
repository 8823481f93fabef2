//! Fuzzes [`clawmcp_fuzz::apps`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::apps(input));
