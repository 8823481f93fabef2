//! Fuzzes [`clawmcp_fuzz::catalog`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::catalog(input));
