//! Fuzzes [`clawmcp_fuzz::editor`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| clawmcp_fuzz::editor(input));
