//! A spectrum F, and what is needed of f(x) = Re ∫ F(ω)·K(ω·x) dω on the unit cube: its norms,
//! random frequencies, and its values.
//!
//! F is replaced by the point masses of a quadrature rule. Frequencies are drawn from those, so a
//! sampled sum is unbiased to the accuracy of the rule.
//!
//! It uses no other folder of this crate.

mod kernel;
mod norms;
mod quadrature;
mod sampler;
mod transform;

use mulnet_fit::formula::Formula;
use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        text::excerpt,
    },
    geometry::region::{Span, grid_points},
};
use num_complex::Complex64 as Complex;

use self::quadrature::{Fault, PANEL_NODES, Quadrature, parts, refine};
pub(crate) use self::{
    kernel::KernelSeries,
    norms::Tails,
    sampler::{Draw, Sampler},
    transform::Transform,
};

const MAX_DIMENSION: usize = 100;
/// For a spectrum of 1 to 5 joint variables: the widest band whose waves its rule can follow, and
/// the least and most nodes of that rule along an axis.
const JOINT_RULES: [(f64, usize, usize); 5] =
    [(4096.0, 0, 0), (256.0, 256, 1024), (48.0, 64, 128), (16.0, 40, 40), (8.0, 20, 20)];
/// A spectrum that factors starts from this many panels, which show a peak 1e-4 of the band wide.
const FIRST_PANELS: usize = 256;
const MAX_PANELS: usize = 20_000;
/// Squares of a mass beyond this many decades from 1 come near overflow or underflow.
const MAX_DECADES: f64 = 140.0;
/// The sixteen nodes of a panel follow a wave through this many radians to the last digit.
const PANEL_RADIANS: f64 = 10.0;
/// Two grids agree on the mass of a smooth spectrum to the first share. A pole at a point adds mass
/// with every node, 5% or more between them, and so exceeds the second.
const SMOOTH_GAP: f64 = 1e-12;
const POLE_GAP: f64 = 0.03;
/// A grid has this many nodes for each unit of the band, so that it can follow the fastest wave.
const NODES_PER_BAND: f64 = 5.0;

/// F as the user wrote it.
pub(crate) struct SpectrumFormula {
    amplitude: Component,
    phase: Option<Component>,
    pub dimension: usize,
    /// 1 if F is a product of one factor for each axis, otherwise `dimension`.
    variables: usize,
    threads: usize,
}

/// The amplitude or the phase.
struct Component {
    formula: Formula,
    /// Whether it is in `w`, and so stands for every axis, and not in `w1`, `w2`, …
    is_per_axis: bool,
}

impl Component {
    fn parse(noun: &str, text: &str, dimension: usize) -> Result<Self> {
        let names: Vec<String> = (1..=dimension).map(|axis| format!("w{axis}")).collect();
        let is_numbered =
            |word: &str| word.strip_prefix('w').is_some_and(|rest| rest.parse::<usize>().is_ok());
        let per_axis = Formula::parse(text, &["w".into()]);
        let is_per_axis = per_axis.is_ok()
            || !text.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_numbered);
        let formula = if is_per_axis { per_axis } else { Formula::parse(text, &names) }
            .map_err(|error| error.within(format!("the {noun}")))?;
        if formula.outputs() > 1 {
            let text = excerpt(text);
            return Err(Error::argument(format!("the {noun} `{text}` must be a single formula")));
        }
        Ok(Self { formula, is_per_axis })
    }

    /// Its values at points of this many variables. `join` combines those of the axes.
    fn at(
        &self,
        points: &[f64],
        variables: usize,
        threads: usize,
        join: fn(f64, f64) -> f64,
    ) -> Vec<f64> {
        let values = self.formula.evaluate(points, threads);
        if !self.is_per_axis {
            return values;
        }
        values.chunks(variables).filter_map(|axes| axes.iter().copied().reduce(join)).collect()
    }
}

impl SpectrumFormula {
    pub fn parse(
        amplitude: &str,
        phase: Option<&str>,
        dimension: usize,
        threads: usize,
    ) -> Result<Self> {
        if !(1..=MAX_DIMENSION).contains(&dimension) {
            return Err(Error::argument(format!(
                "the dimension must be from 1 to {MAX_DIMENSION}, not {dimension}"
            )));
        }
        let amplitude = Component::parse("spectrum", amplitude, dimension)?;
        let phase = phase.map(|text| Component::parse("phase", text, dimension)).transpose()?;
        let factors = amplitude.is_per_axis && phase.iter().all(|phase| phase.is_per_axis);
        let variables = if factors { 1 } else { dimension };
        if variables > JOINT_RULES.len() {
            return Err(Error::argument(format!(
                "a spectrum in w1, w2, … may have up to {} dimensions, not {dimension}; one that \
                 factors by axis, written in `w`, may have {MAX_DIMENSION}",
                JOINT_RULES.len()
            )));
        }
        Ok(Self { amplitude, phase, dimension, variables, threads })
    }

    /// The number of like factors that F is the product of.
    fn factors(&self) -> usize {
        self.dimension / self.variables
    }

    /// The widest band on which f can be computed.
    pub fn widest_band(&self) -> f64 {
        JOINT_RULES[self.variables - 1].0
    }

    /// One factor of F, at points of `variables` coordinates.
    fn at(&self, points: &[f64]) -> Vec<Complex> {
        let Self { variables, threads, .. } = *self;
        let amplitudes = self.amplitude.at(points, variables, threads, |a, b| a * b).into_iter();
        let Some(phase) = &self.phase else { return amplitudes.map(Complex::from).collect() };
        let phases = phase.at(points, variables, threads, |a, b| a + b);
        amplitudes.zip(phases).map(|(size, angle)| Complex::from_polar(size, angle)).collect()
    }

    /// F times the weights at the points of the grid that has `rule` along each axis.
    fn masses(&self, rule: &Quadrature) -> Result<Vec<Complex>> {
        let mut masses = Vec::with_capacity(rule.nodes.len().pow(self.variables as u32));
        // The whole grid of four variables would take 80 MB, so it is made a slab at a time.
        let slab = if self.variables == 1 { rule.nodes.len() } else { 1 };
        for (nodes, weights) in rule.nodes.chunks(slab).zip(rule.weights.chunks(slab)) {
            let grid = |first: &[f64], other: &[f64]| {
                let axes = (0..self.variables).map(|axis| if axis == 0 { first } else { other });
                grid_points(&axes.collect::<Vec<_>>())
            };
            let (points, weights) = (grid(nodes, &rule.nodes), grid(weights, &rule.weights));
            let rows = points.chunks(self.variables).zip(weights.chunks(self.variables));
            for (value, (point, weights)) in self.at(&points).into_iter().zip(rows) {
                if !value.is_finite() {
                    return Err(singular(format!("is not finite at the frequency {point:.3?}")));
                }
                masses.push(value * weights.iter().product::<f64>());
            }
        }
        Ok(masses)
    }
}

fn singular(fault: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Singular, format!("the spectrum {fault}"))
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotFinite(w) => singular(format!("is not finite near the frequency {w:.3}")),
            Fault::Diverges(w) => singular(format!("is not integrable: it has a pole near {w:.3}")),
        }
    }
}

/// One factor of F as point masses on a grid, the last variable changing fastest.
struct MassGrid {
    nodes: Vec<f64>,
    masses: Vec<Complex>,
}

impl MassGrid {
    fn new(shape: &SpectrumFormula, rule: Quadrature) -> Result<Self> {
        Ok(Self { masses: shape.masses(&rule)?, nodes: rule.nodes })
    }

    fn mass(&self) -> f64 {
        self.masses.iter().map(|mass| mass.norm()).sum()
    }

    fn coordinates(&self, index: usize, variables: usize) -> impl Iterator<Item = f64> {
        let side = self.nodes.len();
        (0..variables as u32).rev().map(move |place| self.nodes[index / side.pow(place) % side])
    }
}

/// F on the cube [-band, band]^d.
pub(crate) struct Spectrum<'a> {
    shape: &'a SpectrumFormula,
    pub band: f64,
    /// ∫|F|, the paper's C_F.
    pub mass: f64,
    grid: MassGrid,
    check: Check,
}

/// What shows the error of a spectrum's grid.
enum Check {
    /// The error that an adaptive rule left, as a share of the mass.
    Share(f64),
    /// A grid with fewer nodes, to compare results with.
    Coarse(MassGrid),
}

impl<'a> Spectrum<'a> {
    /// The grid integrates F·exp(i·ω·y) for each coordinate of y up to `reach`.
    pub fn new(shape: &'a SpectrumFormula, band: f64, reach: f64) -> Result<Self> {
        let (grid, check) = match shape.variables {
            1 => adaptive_grid(shape, band, reach)?,
            _ => joint_grid(shape, band)?,
        };
        let mass = grid.mass();
        if mass == 0.0 {
            return Err(singular("is zero on the whole band, or too narrow a peak to be found"));
        }
        let mass = checked_mass(mass, shape.factors())?;
        Ok(Self { shape, band, mass, grid, check })
    }
}

/// The mass of a product of like factors, if squares of its size neither overflow nor vanish.
fn checked_mass(of_one: f64, factors: usize) -> Result<f64> {
    let decades = of_one.log10() * factors as f64;
    if decades.abs() <= MAX_DECADES {
        return Ok(of_one.powi(factors as i32));
    }
    Err(singular(format!(
        "has an integral of about 1e{decades:.0}, outside 1e-140 to 1e140; scale it"
    )))
}

fn band_panels(band: f64) -> Vec<Span> {
    parts(Span { low: -band, high: band }, FIRST_PANELS)
}

fn adaptive_grid(shape: &SpectrumFormula, band: f64, reach: f64) -> Result<(MassGrid, Check)> {
    let panels = refine(&|nodes| shape.at(nodes), band_panels(band), MAX_PANELS)?;
    let cut = |&panel: &Span| parts(panel, (panel.width() * reach / PANEL_RADIANS) as usize + 1);
    let spans: Vec<Span> = panels.spans.iter().flat_map(cut).collect();
    let grid = MassGrid::new(shape, Quadrature::gauss(PANEL_NODES).on(&spans))?;
    Ok((grid, Check::Share(panels.error / panels.mass)))
}

fn joint_grid(shape: &SpectrumFormula, band: f64) -> Result<(MassGrid, Check)> {
    let (_, least, most) = JOINT_RULES[shape.variables - 1];
    let mut side = ((NODES_PER_BAND * band) as usize).clamp(least, most);
    // Two panels meet at 0, where spectra tend to have their peak and their kinks.
    let halves = parts(Span { low: -band, high: band }, 2);
    let grid = |side: usize| MassGrid::new(shape, Quadrature::gauss(side / 2).on(&halves));
    let (mut fine, mut coarse) = (grid(side)?, grid(side * 4 / 5)?);
    if side < most && (fine.mass() - coarse.mass()).abs() > SMOOTH_GAP * fine.mass() {
        // It has kinks or sharp peaks, and needs all the nodes that it can get.
        (side, fine, coarse) = (most, grid(most)?, grid(most * 4 / 5)?);
    }

    // A grid steps over a pole along a plane, but a line through its heaviest node meets it.
    let weight = |index: &usize| fine.masses[*index].norm_sqr();
    let heaviest = (0..fine.masses.len()).max_by(|a, b| weight(a).total_cmp(&weight(b)));
    let through: Vec<f64> = fine.coordinates(heaviest.unwrap_or(0), shape.variables).collect();
    for axis in 0..shape.variables {
        let along = |nodes: &[f64]| {
            let mut points = through.repeat(nodes.len());
            points.chunks_mut(through.len()).zip(nodes).for_each(|(point, &w)| point[axis] = w);
            shape.at(&points)
        };
        refine(&along, band_panels(band), MAX_PANELS)?;
    }
    if (fine.mass() - coarse.mass()).abs() > POLE_GAP * fine.mass() {
        return Err(singular(format!(
            "is not integrable, or too sharp for a grid of {side} nodes across the band"
        )));
    }
    Ok((fine, Check::Coarse(coarse)))
}
