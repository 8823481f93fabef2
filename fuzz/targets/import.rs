//! Fuzzes [`clawmcp_fuzz::import`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::import(input));
