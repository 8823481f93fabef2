//! Fuzzes [`clawmcp_fuzz::words`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::words(input));
