//! Fuzzes [`clawmcp_fuzz::wire`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::wire(input));
