//! Fuzzes [`clawmcp_fuzz::config`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::config(input));
