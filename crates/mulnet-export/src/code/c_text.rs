//! What all parts of a C export are written with: the template, numbers and arrays.

use mulnet_runtime::accuracy::precision::Precision;

use super::{
    Job,
    text::{number, wrapped},
};

pub(super) const TEMPLATE: &str = include_str!("templates/c.txt");

pub(super) struct Writer<'a> {
    pub job: &'a Job<'a>,
}

/// The narrowest type that holds `indices`. <stdint.h> would need a C library.
pub(super) fn index_type(indices: &[usize]) -> &'static str {
    match indices.iter().max().copied().unwrap_or(0) {
        ..=0xff => "unsigned char",
        0x100..=0xffff => "unsigned short",
        _ => "unsigned",
    }
}

pub(super) fn indices(name: &str, indices: &[usize]) -> String {
    format!("static const {} {name}[] = {{{}}};\n", index_type(indices), wrapped(indices, ","))
}

impl Writer<'_> {
    pub fn literal(&self, x: f64) -> String {
        number(x, self.job.precision) + if self.job.precision == Precision::F32 { "f" } else { "" }
    }

    pub fn numbers(&self, name: &str, numbers: &[f64]) -> String {
        let literals = wrapped(numbers.iter().map(|&x| self.literal(x)), ",");
        format!("static const $T {name}[] MULNET_ALIGNED = {{{literals}}};\n")
    }
}
