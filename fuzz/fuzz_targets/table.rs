//! Any bytes are refused, or are a table whose rows can be read until the end or a fault.

#![no_main]

use libfuzzer_sys::fuzz_target;
use mulnet_fit::table::TableReader;

fuzz_target!(
    // The fuzzer's hook would abort even on the panics of calamine, which the reader catches.
    init: drop(std::panic::take_hook()),
    |bytes: &[u8]| {
        let Ok(mut table) = TableReader::new(bytes, "the table") else { return };
        let unnamed = || vec!["x".into(), "y".into()];
        let names = table.header().map_or_else(unnamed, |all| all[..all.len().min(3)].to_vec());
        if table.select(&names).is_ok() {
            let mut values = Vec::new();
            while let Ok(rows @ 1..) = table.read(100, &mut values) {
                assert_eq!(values.len(), rows * names.len());
                values.clear();
            }
        }
        table.warnings();
    }
);
