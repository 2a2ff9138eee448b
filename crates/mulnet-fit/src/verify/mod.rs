//! The only code that may say that a tolerance is met.
//!
//! [`Judge`] does so for a function. Its ways of probing are [`cells`] and [`dense`] for few inputs,
//! [`many`] for many, [`floats`] for single precision, [`composed`] for the layers of a chart, and
//! [`regions`] for borders. [`field`] sums the errors of a basis and its coefficients.
//! [`derivatives`] and [`differences`] judge those of derivatives. [`test_set`] and [`held_out`] serve a
//! construction and a table, which have no reference. All margins stand in [`margins`].
//!
//! It may use `problem`, `numerics`, `formula`, `chart`, `reference` and `source`.

mod cells;
mod climb;
mod composed;
mod dense;
pub(crate) mod derivatives;
mod differences;
mod errors;
mod field;
mod floats;
mod held_out;
mod importance;
mod judge;
mod many;
mod margins;
mod points;
mod regions;
mod rounding;
mod test_set;

pub(crate) use self::{
    cells::wary_share,
    composed::Composed,
    differences::differences,
    errors::{is_met, is_useless},
    field::field_errors,
    held_out::HeldOut,
    judge::{Free, Judge, Judgement},
    many::{Distance, Validation},
    margins::{AMPLIFICATION, DERIVATIVE_SEARCH, DIFFERENCES, INHERITED, TRUNCATION},
    points::probes,
    regions::{Jumps, RegionChecks},
    rounding::Rounding,
};
pub use self::{
    errors::Comparison,
    points::latin_hypercube,
    test_set::{Assessment, TestSet},
};
