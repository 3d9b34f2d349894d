#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    arrowhouse::fuzzing::text(bytes);
});
