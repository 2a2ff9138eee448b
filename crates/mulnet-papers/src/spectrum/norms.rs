//! Integrals of a spectrum over all frequencies.
//!
//! They are summed over shells between ever larger cubes. The shells show whether an integral
//! converges, and what a band leaves out.

use std::f64::consts::{SQRT_2, TAU};

use mulnet_runtime::{
    base::error::Result,
    geometry::region::{Span, grid_points},
};

use super::{
    MAX_PANELS, SpectrumFormula, checked_mass,
    quadrature::{Quadrature, parts, refine},
    singular,
};

/// The half-width of the innermost cube. Each later one is √2 times as wide, up to 1e9.
const CORE: f64 = 1.0 / 1024.0;
const SHELLS: usize = 80;
/// An integral diverges unless this many last shells hold less than the second share of
/// as many before them.
const TREND_SHELLS: usize = 8;
const MAX_TREND: f64 = 0.9;
/// The nodes along each half of an edge of a cube, for 2 to 5 variables.
const FACE_NODES: [usize; 4] = [32, 12, 6, 4];
/// A spectrum has died out if a shell beyond this radius is lost in the rounding of the sum.
const FAR: f64 = 16.0;
const LOST: f64 = 1e-17;

/// What is integrated, given |F| and ‖ω‖.
type Integrand<'a> = &'a dyn Fn(f64, f64) -> f64;

fn edge(shell: usize) -> f64 {
    CORE * 2f64.powi(shell as i32 / 2) * if shell % 2 == 1 { SQRT_2 } else { 1.0 }
}

impl SpectrumFormula {
    /// The integral for one factor over each shell, and last over all that lies beyond them.
    /// `None` if it diverges.
    fn shells(&self, integrand: Integrand) -> Result<Option<Vec<f64>>> {
        let mut shells: Vec<f64> = Vec::new();
        for index in 0..SHELLS {
            let low = index.checked_sub(1).map_or(0.0, edge);
            let radii = Span { low, high: edge(index) };
            let sum: f64 = shells.iter().sum();
            let has_died_out = sum > 0.0 && shells.last().is_some_and(|&last| last < LOST * sum);
            shells.push(match self.shell(radii, integrand) {
                Ok(part) => part,
                // A formula such as exp(w)/(1 + exp(w))^2 overflows long after it has vanished.
                Err(_) if has_died_out && radii.low > FAR => 0.0,
                Err(error) => return Err(error),
            });
        }
        let sum_from_end =
            |skip: usize| -> f64 { shells.iter().rev().skip(skip).take(TREND_SHELLS).sum() };
        let (last, before) = (sum_from_end(0), sum_from_end(TREND_SHELLS));
        if last > MAX_TREND * before {
            return Ok(None);
        }
        shells.push(if last > 0.0 { last * (last / (before - last)) } else { 0.0 });
        Ok(Some(shells))
    }

    fn shell(&self, radii: Span, integrand: Integrand) -> Result<f64> {
        let values = |points: &[f64]| -> Vec<f64> {
            let norms = points.chunks(self.variables).map(|w| w.iter().map(|w| w * w).sum::<f64>());
            let pairs = self.at(points).into_iter().zip(norms);
            pairs.map(|(value, squares)| integrand(value.norm(), squares.sqrt())).collect()
        };
        if self.variables == 1 {
            let sides = [radii, Span { low: -radii.high, high: -radii.low }];
            let panels = sides.into_iter().flat_map(|side| parts(side, 4)).collect();
            let complex = |nodes: &[f64]| values(nodes).into_iter().map(Into::into).collect();
            return Ok(refine(&complex, panels, MAX_PANELS / 20)?.mass);
        }
        let (radial, mut sum) = (Quadrature::gauss(4).on(&[radii]), 0.0);
        for (&radius, thickness) in radial.nodes.iter().zip(&radial.weights) {
            // Far out, a spectrum tends to cling to the axes, so the nodes crowd towards them.
            let halves = parts(Span { low: -radius.asinh(), high: radius.asinh() }, 2);
            let rule = Quadrature::gauss(FACE_NODES[self.variables - 2]).on(&halves);
            let stretched = rule.nodes.iter().zip(&rule.weights);
            let (nodes, weights): (Vec<f64>, Vec<f64>) =
                stretched.map(|(u, weight)| (u.sinh(), weight * u.cosh())).unzip();
            for normal in 0..self.variables {
                let faces = |across: &[f64], along: &[f64]| {
                    let axes =
                        (0..self.variables).map(|axis| if axis == normal { across } else { along });
                    grid_points(&axes.collect::<Vec<_>>())
                };
                let areas = faces(&[*thickness; 2], &weights);
                let areas = areas.chunks(self.variables).map(|sides| sides.iter().product::<f64>());
                let values = values(&faces(&[-radius, radius], &nodes));
                sum += values.iter().zip(areas).map(|(value, area)| value * area).sum::<f64>();
            }
        }
        match sum.is_finite() {
            true => Ok(sum),
            false => Err(singular(format!("is not finite at frequencies near {:.3}", radii.high))),
        }
    }

    fn integral(&self, integrand: Integrand) -> Result<Option<f64>> {
        Ok(self.shells(integrand)?.map(|shells| shells.iter().sum()))
    }

    /// A lower bound on Barron's constant ∫‖ω‖·|F| that is exact unless F has several factors.
    pub fn first_moment(&self) -> Result<f64> {
        let moment = self.integral(&|size, norm| size * norm)?.ok_or_else(|| {
            singular(
                "falls too slowly: ‖ω‖·|F| is not integrable, so Barron's constant is infinite",
            )
        })?;
        Ok(if self.factors() == 1 { moment } else { 0.0 })
    }

    /// √((2π)^d·∫‖ω‖^(2·order)·|F|²), which is at most 1 in the Sobolev-type ball of that order.
    pub fn smoothness_norm(&self, order: usize) -> Result<f64> {
        let moment = |k: usize| {
            self.integral(&|size, norm| (size * norm.powi(k as i32)).powi(2))?.ok_or_else(|| {
                singular(format!(
                    "falls too slowly for the order {order}: ‖ω‖^{}·|F|² is not integrable",
                    2 * order
                ))
            })
        };
        let volume = TAU.powf(self.dimension as f64 / 2.0);
        if self.factors() == 1 {
            return Ok(volume * moment(order)?.sqrt());
        }
        // The moments of a sum of squares, by the binomial theorem, one axis at a time.
        let of_one: Vec<f64> = (0..=order).map(moment).collect::<Result<_>>()?;
        let mut of_sum: Vec<f64> = (0..=order).map(|k| f64::from(k == 0)).collect();
        for _ in 0..self.dimension {
            for k in (0..=order).rev() {
                let (mut binomial, mut sum) = (1.0, 0.0);
                for j in 0..=k {
                    sum += binomial * (of_one[j] / of_one[0]) * of_sum[k - j];
                    binomial *= (k - j) as f64 / (j + 1) as f64;
                }
                of_sum[k] = sum;
            }
        }
        Ok(volume * of_one[0].powf(self.dimension as f64 / 2.0) * of_sum[order].sqrt())
    }
}

/// The mass ∫|F| of a spectrum, and how much of it lies outside each band.
pub(crate) struct Tails {
    pub mass: f64,
    /// For the cube of each shell.
    outside: Vec<f64>,
}

impl Tails {
    pub fn new(shape: &SpectrumFormula) -> Result<Self> {
        let shells = (shape.shells(&|size, _| size)?).ok_or_else(|| {
            singular("is not integrable: it falls too slowly at high frequencies")
        })?;
        let of_one: f64 = shells.iter().sum();
        if of_one == 0.0 {
            return Err(singular("is zero everywhere, or too narrow a peak to be found"));
        }
        let mass = checked_mass(of_one, shape.factors())?;
        let outside = |shell: usize| {
            let share = shells[shell + 1..].iter().sum::<f64>() / of_one;
            -mass * (shape.factors() as f64 * (-share.min(1.0)).ln_1p()).exp_m1()
        };
        Ok(Self { mass, outside: (0..SHELLS).map(outside).collect() })
    }

    /// An upper bound on the mass outside `band`.
    pub fn outside(&self, band: f64) -> f64 {
        let inner = (0..SHELLS).rfind(|&shell| edge(shell) <= band);
        inner.map_or(self.mass, |shell| self.outside[shell])
    }

    /// A narrow band that leaves out at most the mass `allowed`, or infinity.
    pub fn band_for(&self, allowed: f64) -> f64 {
        self.outside.iter().position(|&mass| mass <= allowed).map_or(f64::INFINITY, edge)
    }
}
