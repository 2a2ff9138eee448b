//! `mulnet build`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::{Args, Subcommand};
use mulnet::{
    FitError, Measure,
    build::{self, Basis, Build, Refine, Units, Wiring},
};

use crate::{
    arguments::{self, Delivery, Reading, count, is_same_file},
    failure::{Failure, Result},
    progress::Display,
};

#[derive(Args)]
#[command(after_help = EXAMPLES, subcommand_value_name = "CONSTRUCTION", subcommand_help_heading = "Constructions")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    construction: Construction,
}

const EXAMPLES: &str = "\
Examples:
  mulnet build polynomial --coefficients 1,0,-2 --on x=0:3 -o p.json
  mulnet build analytic 'cos(x)' --on x=-10:10 --tol 1e-9 --units relu -o cos.json
  mulnet build bandlimited --spectrum 'exp(-w^2)/sqrt(pi)' --dim 8 --band 3 --terms 16 -o bump.json";

#[derive(Subcommand)]
enum Construction {
    /// A polynomial, exactly (Lemma 1)
    Polynomial {
        /// Lowest degree first, such as 1,0,-2
        #[arg(long, value_name = "C0,C1,...")]
        coefficients: String,
        /// power: of 1, x, x^2, ...; chebyshev: of T_0, T_1, ... on the range
        #[arg(long, default_value_t)]
        basis: Basis,
        /// The input and its range
        #[arg(long, num_args = 1.., default_value = "x=-1:1", value_name = "NAME=LOW:HIGH")]
        on: Vec<String>,
        #[command(flatten)]
        deep: Deep,
        #[command(flatten)]
        common: Common,
    },
    /// An analytic formula of one input, through its Bernstein ellipse (Theorems 1 and 2)
    Analytic {
        #[command(flatten)]
        function: Function,
        /// The parameter of the ellipse, above 1 [default: the best]
        #[arg(long, value_name = "S", value_parser = constant)]
        ellipse: Option<f64>,
        /// A bound on |f| inside that ellipse [default: measured]
        #[arg(long, value_name = "C", value_parser = constant, requires = "ellipse")]
        bound: Option<f64>,
        #[command(flatten)]
        deep: Deep,
        #[command(flatten)]
        common: Common,
    },
    /// f(x) = Re ∫ F(ω) K(ω·x) dω over a band, on the unit cube (Theorem 3)
    Bandlimited {
        #[command(flatten)]
        spectrum: Spectrum,
        /// Each frequency lies from -M to M
        #[arg(long, value_name = "M", value_parser = constant)]
        band: f64,
        /// K, as a real and analytic formula in t [default: exp(it)]
        #[arg(long, value_name = "FORMULA")]
        kernel: Option<String>,
        #[command(flatten)]
        deep: Deep,
        #[command(flatten)]
        common: Common,
    },
    /// The function of a spectrum in a Sobolev-type ball (Theorems 4 and 5)
    Sobolev {
        #[command(flatten)]
        spectrum: Spectrum,
        /// The order of the ball's smoothness
        #[arg(long, value_name = "R", value_parser = count)]
        order: usize,
        #[command(flatten)]
        deep: Deep,
        #[command(flatten)]
        common: Common,
    },
    /// One hidden layer for the function of a spectrum (Barron's theorem)
    Barron {
        #[command(flatten)]
        spectrum: Spectrum,
        /// cosine, step, sigmoid or relu
        #[arg(long, default_value = "cosine")]
        units: Units,
        #[command(flatten)]
        common: Common,
    },
    /// The sinc series through samples on a regular grid (Example 1)
    Shannon {
        /// A table with a column for each input and one for the value
        #[arg(long, value_name = "FILE")]
        table: PathBuf,
        #[command(flatten)]
        reading: Reading,
        /// The column of values [default: the last]
        #[arg(long, value_name = "NAME")]
        target: Option<String>,
        /// chain, tree or fewest-products; with one input, also powers
        #[arg(long, default_value_t)]
        wiring: Wiring,
        #[command(flatten)]
        common: Common,
    },
    /// One hidden layer for a continuous formula (universal approximation)
    Universal {
        #[command(flatten)]
        function: Function,
        /// relu, cosine, step or sigmoid
        #[arg(long, default_value = "relu")]
        units: Units,
        /// The number of units [default: the fewest that meet --tol]
        #[arg(long, value_name = "N", value_parser = count)]
        terms: Option<usize>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
struct Function {
    /// A formula such as 'cos(x)'
    formula: Option<String>,
    /// The inputs in order, each with its range, such as x=0:2*pi
    #[arg(long, required = true, num_args = 1.., value_name = "NAME=LOW:HIGH")]
    on: Vec<String>,
}

#[derive(Args)]
struct Spectrum {
    /// The amplitude of F: a formula in w for one axis's factor, or in w1, w2, ... for the whole
    #[arg(long, value_name = "FORMULA")]
    spectrum: String,
    /// The angle of F, written in the same way. '-w/2' centres f in the cube
    #[arg(long, value_name = "FORMULA")]
    phase: Option<String>,
    /// The number of inputs, which are x1, x2, ... from 0 to 1
    #[arg(long, value_name = "D", value_parser = count)]
    dim: usize,
    /// The number of terms [default: the fewest that meet --tol]
    #[arg(long, value_name = "N", value_parser = count, required_unless_present = "tol")]
    terms: Option<usize>,
    /// none: terms as drawn; weights: by least squares; frequencies: chosen greedily and polished too
    #[arg(long, default_value_t)]
    refine: Refine,
}

#[derive(Args)]
struct Deep {
    /// product or relu
    #[arg(long, default_value = "product")]
    units: Units,
    /// How polynomials are laid out: powers, chain, tree or fewest-products
    #[arg(long, default_value_t)]
    wiring: Wiring,
}

#[derive(Args)]
struct Common {
    /// The error allowed [default: 1e-6 for analytic and for a polynomial of relu units; 1e-2 for universal]
    #[arg(long)]
    tol: Option<f64>,
    /// absolute: the largest error; l2: the RMS error; also scaled, relative and rms, as for fit
    /// [default: l2 for a spectrum and for universal, otherwise absolute]
    #[arg(long)]
    measure: Option<Measure>,
    /// The seed of the terms and of the check points
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    #[command(flatten)]
    delivery: Delivery,
}

fn constant(text: &str) -> std::result::Result<f64, mulnet::Error> {
    mulnet::constant(text)
}

impl Function {
    fn start(
        mut self,
        construction: fn(&str, mulnet::Domain) -> Build<'static>,
    ) -> Result<Build<'static>> {
        // A formula that comes right after the ranges is read as one of them.
        let formula = self
            .formula
            .or_else(|| self.on.pop_if(|last| !last.contains(':')).filter(|_| !self.on.is_empty()));
        let formula = formula.ok_or_else(|| Failure::usage("give a formula"))?;
        Ok(construction(formula.trim(), arguments::domain(&self.on)?))
    }
}

impl Spectrum {
    fn start(self, construction: impl FnOnce(&str, usize) -> Build<'static>) -> Build<'static> {
        let build = construction(self.spectrum.trim(), self.dim).refine(self.refine);
        let build = self.phase.as_deref().map(str::trim).into_iter().fold(build, Build::phase);
        self.terms.into_iter().fold(build, Build::terms)
    }
}

impl Deep {
    fn apply(self, build: Build) -> Build {
        build.units(self.units).wiring(self.wiring)
    }
}

fn coefficients(list: &str) -> Result<Vec<f64>> {
    let coefficient = |(degree, text): (usize, &str)| {
        constant(text)
            .map_err(|error| Failure::usage(format!("the coefficient of degree {degree}: {error}")))
    };
    list.trim().trim_end_matches(',').split(',').enumerate().map(coefficient).collect()
}

impl Construction {
    fn start(self) -> Result<(Build<'static>, Common)> {
        Ok(match self {
            Self::Polynomial { coefficients: list, basis, on, deep, common } => {
                let build = build::polynomial(coefficients(&list)?, arguments::domain(&on)?);
                (deep.apply(build.basis(basis)), common)
            }
            Self::Analytic { function, ellipse, bound, deep, common } => {
                let build =
                    ellipse.into_iter().fold(function.start(build::analytic)?, Build::ellipse);
                (deep.apply(bound.into_iter().fold(build, Build::bound)), common)
            }
            Self::Bandlimited { spectrum, band, kernel, deep, common } => {
                let build = spectrum.start(|spectrum, dim| build::bandlimited(spectrum, dim, band));
                (
                    deep.apply(
                        kernel.as_deref().map(str::trim).into_iter().fold(build, Build::kernel),
                    ),
                    common,
                )
            }
            Self::Sobolev { spectrum, order, deep, common } => (
                deep.apply(spectrum.start(|spectrum, dim| build::sobolev(spectrum, dim, order))),
                common,
            ),
            Self::Barron { spectrum, units, common } => {
                (spectrum.start(build::barron).units(units), common)
            }
            Self::Shannon { table, reading, target, wiring, common } => {
                if common
                    .delivery
                    .output
                    .as_ref()
                    .is_some_and(|output| is_same_file(output, &table))
                {
                    return Err(Failure::usage(
                        "the model would overwrite the table; give them different names",
                    ));
                }
                let build = reading
                    .apply(build::shannon(table), Build::sheet, Build::encoding)
                    .wiring(wiring);
                (target.as_deref().into_iter().fold(build, Build::target), common)
            }
            Self::Universal { function, units, terms, common } => {
                let build = function.start(build::universal)?.units(units);
                (terms.into_iter().fold(build, Build::terms), common)
            }
        })
    }
}

pub(crate) fn run(arguments: Arguments) -> Result {
    let (build, Common { tol, measure, seed, threads, delivery }) =
        arguments.construction.start()?;
    delivery.check()?;
    let mut display = Display::new();
    let build = tol.into_iter().fold(build, Build::tol);
    let outcome = (measure.into_iter().fold(build, Build::measure))
        .seed(seed)
        .threads(threads.unwrap_or(0))
        .progress(move |progress| display.update(progress))
        .run();
    // The degree, the terms and the theorem's constants are the point of a construction.
    let report = match &outcome {
        Ok(model) => Some(model.report()),
        Err(FitError::Missed(model)) => Some(model.report()),
        Err(_) => None,
    };
    if let Some(reason) =
        report.and_then(|report| report.reason.as_ref()).filter(|_| !delivery.json)
    {
        // A closed output must not keep the model from being saved.
        let _ = writeln!(io::stdout(), "built      {}", mulnet::visible(reason));
    }
    delivery.deliver(outcome)
}
