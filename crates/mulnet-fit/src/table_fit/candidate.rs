//! The kinds of model, behind one face: each goes through stages of growing size.

use mulnet_linalg::Mat;
use mulnet_runtime::{
    model::report::counted,
    network::{Builder, Value},
};

use super::{changes::Changes, rows::Rows};
use crate::regress::{
    Chosen, Expansion, Family, GridFit, Growth, Net, Selection, Spline,
    kernel::{Process, Tuning, retuned},
};

/// The work for one fold of up to [`BASE_ROWS`] rows. It grows with the square root of their number.
const TERMS_WORK: f64 = 8e9;
const UNITS_WORK: f64 = 1e10;
const BASE_ROWS: f64 = 1600.0;
/// Stages are grown on at most this many rows. The last fit sees them all.
const MAX_TERMS_ROWS: usize = 60_000;
const MAX_UNITS_ROWS: usize = 12_000;
/// A process takes the square of its rows in memory, and their cube in time.
pub(crate) const MAX_KERNEL_ROWS: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Regressor {
    Sparse,
    Grid,
    Kernel,
    Units(Family),
    Spline,
}

/// A fitted function of the changed inputs.
#[derive(Clone)]
pub(super) enum Regression {
    Sparse(Chosen),
    /// With its setting.
    Grid(Expansion, usize),
    Kernel(Box<Process>),
    Units(Net),
    Spline(Spline),
}

/// A model of one kind in the making.
pub(super) enum Stagewise {
    Sparse(Selection),
    Grid(GridFit, usize),
    Units(Box<Growth>),
    /// One that has a single stage.
    Whole(Regression),
}

fn work(base: f64, rows: usize) -> f64 {
    base * (rows as f64 / BASE_ROWS).sqrt().max(1.0)
}

impl Regressor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sparse => "sparse",
            Self::Grid => "grid",
            Self::Kernel => "kernel",
            Self::Units(Family::Grown) => "grown",
            Self::Units(Family::Ridge) => "ridge",
            Self::Spline => "spline",
        }
    }

    /// The stages without a gain after which it is stopped.
    pub fn patience(self) -> usize {
        match self {
            Self::Sparse => 6,
            Self::Grid => GridFit::SETTINGS,
            Self::Units(Family::Grown) => 3,
            Self::Units(Family::Ridge) => 5,
            Self::Kernel | Self::Spline => 1,
        }
    }

    /// `None` if this kind does not apply to the rows `at`. A process needs a tuning to start from.
    pub fn start(
        self,
        (changes, tuning): (&Changes, Option<&Tuning>),
        rows: &Rows,
        values: &[f64],
        at: &[usize],
        seed: u64,
    ) -> Option<Stagewise> {
        let observe = |most: usize| changes.observe(rows, values, &at[..at.len().min(most)]);
        Some(match self {
            Self::Sparse => {
                let work = work(TERMS_WORK, at.len());
                Stagewise::Sparse(Selection::new(observe(MAX_TERMS_ROWS), work))
            }
            Self::Grid => Stagewise::Grid(GridFit::new(&observe(usize::MAX))?, 0),
            Self::Units(family) => {
                let work = work(UNITS_WORK, at.len());
                Stagewise::Units(Growth::new(family, observe(MAX_UNITS_ROWS), work, seed).into())
            }
            Self::Kernel => {
                let data = observe(MAX_KERNEL_ROWS);
                Stagewise::Whole(Regression::Kernel(
                    Process::new(retuned(tuning?, &data), &data)?.into(),
                ))
            }
            Self::Spline => Stagewise::Whole(Regression::Spline(Spline::new(&observe(usize::MAX)))),
        })
    }
}

impl Stagewise {
    /// Goes to the next stage, if there is one.
    pub fn advance(&mut self) -> bool {
        match self {
            Self::Sparse(selection) => selection.grow(),
            Self::Grid(_, setting) => {
                *setting += 1;
                *setting < GridFit::SETTINGS
            }
            Self::Units(growth) => growth.grow(),
            Self::Whole(_) => false,
        }
    }

    pub fn shape(&self) -> Regression {
        match self {
            Self::Sparse(selection) => Regression::Sparse(selection.chosen().clone()),
            Self::Grid(grid, setting) => Regression::Grid(grid.expansion(*setting), *setting),
            Self::Units(growth) => Regression::Units(growth.net().clone()),
            Self::Whole(shape) => shape.clone(),
        }
    }
}

impl Regression {
    pub fn predict(&self, points: &Mat<f64>) -> Vec<f64> {
        match self {
            Self::Sparse(Chosen { expansion, .. }) | Self::Grid(expansion, _) => {
                expansion.predict(points)
            }
            Self::Kernel(process) => process.predict(points),
            Self::Units(net) => net.predict(points),
            Self::Spline(spline) => {
                points.col_as_slice(0).iter().map(|&x| spline.value(x)).collect()
            }
        }
    }

    /// The highest degree of an input, if it is a polynomial.
    pub fn degree(&self, input: usize) -> Option<usize> {
        let (Self::Sparse(Chosen { expansion, .. }) | Self::Grid(expansion, _)) = self else {
            return None;
        };
        let factors = expansion.terms.iter().flatten().filter(|factor| factor.0 == input);
        Some(factors.map(|factor| factor.1).max().unwrap_or(0))
    }

    /// The same stage, fitted to all rows.
    pub fn refitted(&self, changes: &Changes, rows: &Rows, values: &[f64], seed: u64) -> Self {
        let data = changes.observe(rows, values, &(0..rows.len()).collect::<Vec<_>>());
        match self {
            Self::Sparse(chosen) => {
                let mut selection = Selection::resume(chosen.clone(), data, f64::INFINITY);
                // Rows beyond those that the stages saw may show more terms.
                let is_new = rows.len() > MAX_TERMS_ROWS;
                selection.round(if is_new { chosen.expansion.terms.len() / 4 } else { 0 });
                Self::Sparse(selection.chosen().clone())
            }
            Self::Grid(_, setting) => GridFit::new(&data).map_or_else(
                || self.clone(),
                |grid| Self::Grid(grid.expansion(*setting), *setting),
            ),
            Self::Units(net) => {
                let mut growth =
                    Growth::resume(net.clone(), data, work(UNITS_WORK, rows.len()), seed);
                growth.polish(3);
                Self::Units(growth.net().clone())
            }
            Self::Kernel(process) => {
                let data = data.head(MAX_KERNEL_ROWS);
                let process = Process::new(retuned(&process.tuning, &data), &data);
                process.map_or_else(|| self.clone(), |process| Self::Kernel(process.into()))
            }
            Self::Spline(_) => Self::Spline(Spline::new(&data)),
        }
    }

    /// Adds its layers, which may err by `slack`, and returns its output.
    pub fn append(&self, builder: &mut Builder, inputs: &[Value], slack: f64) -> Value {
        match self {
            Self::Sparse(Chosen { expansion, .. }) | Self::Grid(expansion, _) => {
                expansion.to_chebyshev(inputs.len()).append(builder, inputs)[0]
            }
            Self::Kernel(process) => process.append(builder, inputs, slack),
            Self::Units(net) => net.append(builder, inputs, slack),
            Self::Spline(spline) => spline.append(builder, inputs[0]),
        }
    }

    /// Its size in words, for a shape of this `kind`.
    pub fn describe(&self, kind: Regressor) -> String {
        match (self, kind) {
            (Self::Sparse(Chosen { expansion, .. }) | Self::Grid(expansion, _), _) => {
                format!("a polynomial of {}", counted(expansion.terms.len(), "term"))
            }
            (Self::Units(net), Regressor::Units(Family::Grown)) => {
                format!("a grown network of {}", counted(net.units(), "gate"))
            }
            (Self::Units(net), _) => format!("a ridge sum of {}", counted(net.units(), "cosine")),
            (Self::Kernel(process), _) => {
                format!("a Gaussian process on {}", counted(process.centres(), "point"))
            }
            (Self::Spline(spline), _) => {
                format!("a cubic spline of {}", counted(spline.knots(), "knot"))
            }
        }
    }
}
