//! The constructions behind the approximation theorems for multiplicative networks, and Barron's.
//!
//! Each function here names a construction and returns a [`Build`], which takes the options. The
//! model's report has the theorem's promise in `bound`, beside the measured `error`.
//!
//! ```
//! use mulnet::{Domain, build};
//!
//! let domain = Domain::new([("x", -10.0, 10.0)])?;
//! let model = build::analytic("cos(x)", domain).tol(1e-9).units(build::Units::Relu).run()?;
//! assert!((model.value(&[2.0]) - 2f64.cos()).abs() < 1e-9);
//!
//! let model = build::bandlimited("exp(-w^2)", 4, 3.0).terms(8).run()?;
//! assert!(Some(model.report().error) < model.report().bound);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::PathBuf;

pub use mulnet_papers::construct::{Basis, Refine, Units, Wiring};
use mulnet_papers::construct::{BuildOptions, Construction, SampleTable};

use crate::{Domain, FitError, Measure, Model, setters::strings};

/// A polynomial of one input, exactly (Lemma 1). `coefficients` start from the lowest degree.
pub fn polynomial<'a>(coefficients: impl Into<Vec<f64>>, domain: Domain) -> Build<'a> {
    Build::new(Construction::Polynomial { coefficients: coefficients.into(), domain })
}

/// An analytic formula of one input, through its Bernstein ellipse (Theorems 1 and 2).
pub fn analytic<'a>(formula: &str, domain: Domain) -> Build<'a> {
    Build::new(Construction::Analytic { formula: formula.into(), domain })
}

/// f(x) = Re ∫ F(ω)·K(ω·x) dω over the cube of half-width `band`, for x in the unit cube (Theorem 3).
///
/// `spectrum` is the amplitude of F: a formula in `w` for one axis's factor, or in `w1`, `w2`, …
/// for the whole. The inputs are named `x1`, `x2`, …
pub fn bandlimited<'a>(spectrum: &str, dim: usize, band: f64) -> Build<'a> {
    Build::new(Construction::Bandlimited { spectrum: spectrum.into(), dim, band })
}

/// The function whose spectrum, written as for [`bandlimited`], has no band but lies in a multiple
/// of the Sobolev-type ball of this `order` (Theorems 4 and 5).
pub fn sobolev<'a>(spectrum: &str, dim: usize, order: usize) -> Build<'a> {
    Build::new(Construction::Sobolev { spectrum: spectrum.into(), dim, order })
}

/// One hidden layer for the function of a spectrum with a finite ∫‖ω‖·|F| (Barron's theorem).
pub fn barron<'a>(spectrum: &str, dim: usize) -> Build<'a> {
    Build::new(Construction::Barron { spectrum: spectrum.into(), dim })
}

/// The sinc series through the samples in a CSV file, which lie on a regular grid (Example 1).
pub fn shannon<'a>(table: impl Into<PathBuf>) -> Build<'a> {
    Build::new(Construction::Shannon(SampleTable::File(table.into())))
}

/// [`shannon`] for a table in memory, with `rows` given one after another.
pub fn shannon_rows<'a, N: Into<String>>(
    columns: impl IntoIterator<Item = N>,
    rows: impl Into<Vec<f64>>,
) -> Build<'a> {
    Build::new(Construction::Shannon(SampleTable::Rows(strings(columns), rows.into())))
}

/// One hidden layer for a continuous formula (the universal approximation theorem).
pub fn universal<'a>(formula: &str, domain: Domain) -> Build<'a> {
    Build::new(Construction::Universal { formula: formula.into(), domain })
}

/// The options of a construction. End with [`Self::run`], which refuses any that do not apply.
#[must_use]
pub struct Build<'a>(BuildOptions<'a>, Construction);

impl<'a> Build<'a> {
    fn new(construction: Construction) -> Self {
        Self(BuildOptions::default(), construction)
    }

    setters! {
        /// The error allowed. By default it is 1e-6 for [`analytic`] and for a [`polynomial`] of ReLU
        /// units, and 1e-2 for [`universal`]. A spectrum needs this or [`Self::terms`].
        tol: f64,
        /// By default [`Measure::L2`] for a spectrum and [`universal`], otherwise [`Measure::Absolute`].
        measure: Measure,
        /// Products by default, but cosines for [`barron`] and ReLU for [`universal`].
        units: Units,
        /// How polynomials are laid out.
        wiring: Wiring,
        /// The number of terms, in place of the fewest that meet the tolerance.
        terms: usize,
        /// What is fitted after terms have been drawn from a spectrum.
        refine: Refine,
        /// The basis of a [`polynomial`]'s coefficients.
        basis: Basis,
        /// The parameter s > 1 of the Bernstein ellipse for [`analytic`]. The best is found by default.
        ellipse: f64,
        /// A bound on |f| inside [`Self::ellipse`]. It is measured by default.
        bound: f64,
        /// The angle of the spectrum, as a formula like its amplitude. The axes' angles add up.
        phase: &str => phase.to_string(),
        /// A real, analytic formula in `t` for [`bandlimited`], in place of exp(it).
        kernel: &str => kernel.to_string(),
        /// The column of values for [`shannon`]; by default the last. The others are the inputs.
        target: &str => target.to_string(),
        /// The seed of the terms and of the check points; 0 by default.
        seed: u64,
        /// The most threads to use. The default, 0, means one for each core. The model is the same.
        threads: usize,
    }
    file_setters!();
    progress_setter!('a);

    /// Builds the network and measures its error.
    pub fn run(self) -> Result<Model, FitError> {
        Model::finish(self.1.run(self.0)?)
    }
}
