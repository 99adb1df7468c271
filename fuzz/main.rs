//! Gives libFuzzer the parser that FUZZ_PARSER names, or with none lists them. Run it through `scripts/fuzz`.

#![no_main]

use std::sync::LazyLock;

use cropcount::fuzz::{PARSERS, Parser, damage};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static PARSER: LazyLock<&Parser> = LazyLock::new(|| {
    let Ok(name) = std::env::var("FUZZ_PARSER") else {
        PARSERS.iter().for_each(|parser| println!("{}", parser.name));
        std::process::exit(0);
    };
    PARSERS.iter().find(|parser| parser.name == name).expect("there is no such parser")
});

fn write_samples() {
    for (number, sample) in (PARSER.samples)().into_iter().enumerate() {
        std::fs::write(format!("corpus/sample-{number}"), sample).expect("scripts/fuzz makes this folder");
    }
}

fuzz_target!(init: write_samples(), |input: &[u8]| {
    (PARSER.check)(input);
});

// libFuzzer's own mutations seldom spell an awkward number.
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if random.u8(..3) > 0 {
        return fuzzer_mutate(buffer, size, max_size);
    }
    let mut input = buffer[..size].to_vec();
    damage(&mut input, &mut random);
    input.truncate(max_size);
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
});
