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

use std::{ops::ControlFlow, path::PathBuf};

pub use mulnet_papers::construct::{Basis, Refine, Units, Wiring};
use mulnet_papers::construct::{Construction, Input, Options};
use mulnet_runtime::base::progress::{Callback, Watch};

#[cfg(doc)]
use crate::TableOptions;
use crate::{Domain, FitError, Measure, Model, Progress};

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
    Build::new(Construction::Shannon(Input::File(table.into())))
}

/// [`shannon`] for a table in memory, with `rows` given one after another.
pub fn shannon_rows<'a, N: Into<String>>(
    columns: impl IntoIterator<Item = N>,
    rows: impl Into<Vec<f64>>,
) -> Build<'a> {
    let columns = columns.into_iter().map(Into::into).collect();
    Build::new(Construction::Shannon(Input::Rows(columns, rows.into())))
}

/// One hidden layer for a continuous formula (the universal approximation theorem).
pub fn universal<'a>(formula: &str, domain: Domain) -> Build<'a> {
    Build::new(Construction::Universal { formula: formula.into(), domain })
}

/// The options of a construction. End with [`Self::run`], which refuses any that do not apply.
#[must_use]
pub struct Build<'a> {
    construction: Construction,
    options: Options,
    progress: Option<Callback<'a>>,
}

impl<'a> Build<'a> {
    fn new(construction: Construction) -> Self {
        Self { construction, options: Options::default(), progress: None }
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// The error allowed. By default it is 1e-6 for [`analytic`] and for a [`polynomial`] of ReLU
    /// units, and 1e-2 for [`universal`]. A spectrum needs this or [`Self::terms`].
    pub fn tol(self, tol: f64) -> Self {
        self.with(|options| options.tol = Some(tol))
    }

    /// By default [`Measure::L2`] for a spectrum and [`universal`], otherwise [`Measure::Absolute`].
    pub fn measure(self, measure: Measure) -> Self {
        self.with(|options| options.measure = Some(measure))
    }

    /// Products by default, but cosines for [`barron`] and ReLU for [`universal`].
    pub fn units(self, units: Units) -> Self {
        self.with(|options| options.units = Some(units))
    }

    /// How polynomials are laid out.
    pub fn wiring(self, wiring: Wiring) -> Self {
        self.with(|options| options.wiring = Some(wiring))
    }

    /// The number of terms, in place of the fewest that meet the tolerance.
    pub fn terms(self, terms: usize) -> Self {
        self.with(|options| options.terms = Some(terms))
    }

    /// What is fitted after terms have been drawn from a spectrum.
    pub fn refine(self, refine: Refine) -> Self {
        self.with(|options| options.refine = Some(refine))
    }

    /// The basis of a [`polynomial`]'s coefficients.
    pub fn basis(self, basis: Basis) -> Self {
        self.with(|options| options.basis = Some(basis))
    }

    /// The parameter s > 1 of the Bernstein ellipse for [`analytic`]. The best is found by default.
    pub fn ellipse(self, ellipse: f64) -> Self {
        self.with(|options| options.ellipse = Some(ellipse))
    }

    /// A bound on |f| inside [`Self::ellipse`]. It is measured by default.
    pub fn bound(self, bound: f64) -> Self {
        self.with(|options| options.bound = Some(bound))
    }

    /// The angle of the spectrum, as a formula like its amplitude. The axes' angles add up.
    pub fn phase(self, phase: &str) -> Self {
        self.with(|options| options.phase = Some(phase.into()))
    }

    /// A real, analytic formula in `t` for [`bandlimited`], in place of exp(it).
    pub fn kernel(self, kernel: &str) -> Self {
        self.with(|options| options.kernel = Some(kernel.into()))
    }

    /// The column of values for [`shannon`]; by default the last. The others are the inputs.
    pub fn target(self, target: &str) -> Self {
        self.with(|options| options.target = Some(target.into()))
    }

    /// The sheet of a workbook, as for [`TableOptions::sheet`].
    pub fn sheet(self, name: &str) -> Self {
        self.with(|options| options.file.sheet = Some(name.into()))
    }

    /// The encoding of a text file, as for [`TableOptions::encoding`].
    pub fn encoding(self, label: &str) -> Self {
        self.with(|options| options.file.encoding = Some(label.into()))
    }

    /// The seed of the terms and of the check points; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|options| options.seed = seed)
    }

    /// The most threads to use. The default, 0, means one for each core. The model is the same.
    pub fn threads(self, threads: usize) -> Self {
        self.with(|options| options.threads = threads)
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the work ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    /// Builds the network and measures its error.
    pub fn run(self) -> Result<Model, FitError> {
        Model::finish(self.construction.run(&self.options, Watch::new(self.progress))?)
    }
}
