//! Proving that a model is within its tolerance of a formula at every point, rounding included.
//!
//! [`exact`] encloses the formula on a box and [`computed`] what the network returns there, both as
//! [`taylor`] models. [`claim`] bounds their difference, [`search`] halves boxes until the bounds are
//! small, and [`verdict`] says what follows. All rounding is outward, and no library's accuracy is
//! taken on trust but that of a chart's logarithm and exponential. docs/proofs.md lists what is assumed.
//!
//! Of this crate, it may use `problem`, `formula` and `verify`.

mod ball;
mod claim;
mod computed;
mod exact;
mod interval;
mod machine;
mod peaks;
mod plan;
mod search;
mod smooth;
mod special;
mod taylor;
mod terms;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::plan::{ProofOptions, run};
pub(crate) use self::{
    computed::COVERED,
    plan::DEFAULT_WORK,
    search::Allowance,
    verdict::{Promise, Verdict},
};
