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

mod analytic;
mod barron;
mod ellipse;
mod job;
mod knots;
mod layout;
mod polynomial;
mod recipe;
mod refine;
mod ridge;
mod sampling;
mod sawtooth;
mod search;
mod series;
mod shannon;
mod size;
mod spectral;
mod universal;
mod wide;

use std::{ops::ControlFlow, path::PathBuf};

use self::job::Job;
use crate::{
    domain::Domain,
    error::{Error, Result, named_choice},
    model::{FitError, Model},
    progress::{Callback, Progress, Watch},
    spectrum::Shape,
    table::TableOptions,
    tolerance::{Measure, Tolerance},
};

named_choice! {
    /// What the hidden neurons are.
    pub enum Units("units") {
        /// Sums with one product each, and no activation.
        Product = "product",
        /// max(x, 0). In place of a product, a stack of these makes a sawtooth.
        Relu = "relu",
        /// cos x
        Cosine = "cosine",
        /// 1 above zero, otherwise 0.
        Step = "step",
        /// 1/(1 + exp(−x))
        Sigmoid = "sigmoid",
    }
}

named_choice! {
    /// How a polynomial is laid out as products.
    #[derive(Default)]
    pub enum Wiring("wiring") {
        /// The paper's chain of powers, which rounding ruins from about degree 40.
        Powers = "powers",
        /// Clenshaw's recurrence: three neurons wide, and as deep as the degree.
        Chain = "chain",
        /// Chebyshev polynomials by doubling: the least depth.
        #[default]
        Tree = "tree",
        /// Baby steps and giant steps: about 2·√degree products.
        FewestProducts = "fewest-products",
    }
}

named_choice! {
    /// What a polynomial's coefficients multiply.
    #[derive(Default)]
    pub enum Basis("basis") {
        /// 1, x, x², …
        #[default]
        Power = "power",
        /// T_0, T_1, T_2, … of the input mapped from its range to [-1, 1].
        Chebyshev = "chebyshev",
    }
}

named_choice! {
    /// What is fitted after terms have been drawn from a spectrum.
    #[derive(Default)]
    pub enum Refine("refinement") {
        /// Nothing: the construction of the proof.
        None = "none",
        /// The outer weights, by least squares.
        Weights = "weights",
        /// The weights and the frequencies, which are chosen greedily and then polished.
        #[default]
        Frequencies = "frequencies",
    }
}

enum Construction {
    Polynomial { coefficients: Vec<f64>, domain: Domain },
    Analytic { formula: String, domain: Domain },
    Bandlimited { spectrum: String, dim: usize, band: f64 },
    Sobolev { spectrum: String, dim: usize, order: usize },
    Barron { spectrum: String, dim: usize },
    Shannon(shannon::Input),
    Universal { formula: String, domain: Domain },
}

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
    Build::new(Construction::Shannon(shannon::Input::File(table.into())))
}

/// [`shannon`] for a table in memory, with `rows` given one after another.
pub fn shannon_rows<'a, N: Into<String>>(
    columns: impl IntoIterator<Item = N>,
    rows: impl Into<Vec<f64>>,
) -> Build<'a> {
    let columns = columns.into_iter().map(Into::into).collect();
    Build::new(Construction::Shannon(shannon::Input::Rows(columns, rows.into())))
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

#[derive(Default)]
struct Options {
    tol: Option<f64>,
    measure: Option<Measure>,
    units: Option<Units>,
    wiring: Option<Wiring>,
    terms: Option<usize>,
    refine: Option<Refine>,
    basis: Option<Basis>,
    ellipse: Option<f64>,
    bound: Option<f64>,
    phase: Option<String>,
    kernel: Option<String>,
    target: Option<String>,
    file: TableOptions,
    seed: u64,
    threads: usize,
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
        let options = self.options;
        let job = &mut self.construction.job(&options, Watch::new(self.progress))?;
        let shape = |spectrum: &str, dim| {
            Shape::parse(spectrum, options.phase.as_deref(), dim, options.threads)
        };
        let model = match self.construction {
            Construction::Polynomial { coefficients, domain } => {
                polynomial::build(job, &coefficients, options.basis.unwrap_or_default(), domain)
            }
            Construction::Analytic { formula, domain } => {
                analytic::build(job, &formula, domain, options.ellipse, options.bound)
            }
            Construction::Bandlimited { spectrum, dim, band } => {
                spectral::bandlimited(job, &shape(&spectrum, dim)?, band, options.kernel.as_deref())
            }
            Construction::Sobolev { spectrum, dim, order } => {
                spectral::sobolev(job, &shape(&spectrum, dim)?, order)
            }
            Construction::Barron { spectrum, dim } => barron::build(job, &shape(&spectrum, dim)?),
            Construction::Shannon(input) => {
                shannon::build(job, input, &options.file, options.target.as_deref())
            }
            Construction::Universal { formula, domain } => universal::build(job, &formula, domain),
        };
        model?.into_result()
    }
}

/// The default of each list comes first.
const DEEP_UNITS: &[Units] = &[Units::Product, Units::Relu];
const BARRON_UNITS: &[Units] = &[Units::Cosine, Units::Step, Units::Sigmoid, Units::Relu];
const UNIVERSAL_UNITS: &[Units] = &[Units::Relu, Units::Cosine, Units::Step, Units::Sigmoid];

impl Construction {
    /// Its name, its own options, and its units.
    fn outline(&self) -> (&'static str, &'static [&'static str], &'static [Units]) {
        match self {
            Self::Polynomial { .. } => ("polynomial", &["wiring", "basis"], DEEP_UNITS),
            Self::Analytic { .. } => ("analytic", &["wiring", "ellipse", "bound"], DEEP_UNITS),
            Self::Bandlimited { .. } => {
                ("bandlimited", &["wiring", "terms", "refine", "phase", "kernel"], DEEP_UNITS)
            }
            Self::Sobolev { .. } => {
                ("sobolev", &["wiring", "terms", "refine", "phase"], DEEP_UNITS)
            }
            Self::Barron { .. } => ("barron", &["terms", "refine", "phase"], BARRON_UNITS),
            Self::Shannon(_) => {
                ("shannon", &["wiring", "target", "sheet", "encoding"], &[Units::Product])
            }
            Self::Universal { .. } => ("universal", &["terms"], UNIVERSAL_UNITS),
        }
    }

    /// Checks the options, and fills in their defaults.
    fn job<'a>(&self, options: &Options, watch: Watch<'a>) -> Result<Job<'a>> {
        let (method, own, choices) = self.outline();
        let given = [
            ("wiring", options.wiring.is_some()),
            ("terms", options.terms.is_some()),
            ("refine", options.refine.is_some()),
            ("basis", options.basis.is_some()),
            ("ellipse", options.ellipse.is_some()),
            ("bound", options.bound.is_some()),
            ("phase", options.phase.is_some()),
            ("kernel", options.kernel.is_some()),
            ("target", options.target.is_some()),
            ("sheet", options.file.sheet.is_some()),
            ("encoding", options.file.encoding.is_some()),
        ];
        if let Some((name, _)) = given.iter().find(|(name, given)| *given && !own.contains(name)) {
            return Err(Error::argument(format!("`{method}` has no option `{name}`")));
        }
        let units = options.units.unwrap_or(choices[0]);
        if !choices.contains(&units) {
            let choices: Vec<String> = choices.iter().map(Units::to_string).collect();
            return Err(Error::argument(format!(
                "`{method}` has no {units} units; choose from {}",
                choices.join(", ")
            )));
        }
        if options.terms == Some(0) {
            return Err(Error::argument("there must be at least one term"));
        }
        let has_terms = own.contains(&"terms");
        let tol = options.tol.or(match self {
            Self::Analytic { .. } => Some(1e-6),
            Self::Polynomial { .. } if units == Units::Relu => Some(1e-6),
            Self::Universal { .. } if options.terms.is_none() => Some(1e-2),
            _ => None,
        });
        if has_terms && tol.is_none() && options.terms.is_none() {
            return Err(Error::argument(format!("`{method}` needs `tol` or `terms`")));
        }
        let measure =
            options.measure.unwrap_or(if has_terms { Measure::L2 } else { Measure::Absolute });
        Ok(Job {
            method,
            measure,
            tolerance: tol.map(|tol| Tolerance::new(tol, measure)).transpose()?,
            units,
            wiring: options.wiring.unwrap_or_default(),
            terms: options.terms,
            refine: options.refine.unwrap_or_default(),
            seed: options.seed,
            threads: options.threads,
            watch,
        })
    }
}
