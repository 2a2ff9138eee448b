//! Integrals along a line.

use std::f64::consts::PI;

use mulnet_runtime::geometry::region::Span;
use num_complex::Complex64 as Complex;

/// Nodes and their weights.
#[derive(Clone, Default)]
pub(super) struct Quadrature {
    pub nodes: Vec<f64>,
    pub weights: Vec<f64>,
}

/// The Gauss nodes of each panel of an adaptive rule.
pub(super) const PANEL_NODES: usize = 16;

impl Quadrature {
    /// Gauss and Legendre's rule on [-1, 1].
    pub fn gauss(count: usize) -> Self {
        let n = count as f64;
        let root = |index: usize| {
            let (mut x, mut slope) = (-(PI * (index as f64 + 0.75) / (n + 0.5)).cos(), 0.0);
            // Newton's method doubles the digits of this guess at each step.
            for _ in 0..6 {
                let (below, value) = (1..count).fold((1.0, x), |(below, value), k| {
                    let k = k as f64;
                    (value, ((2.0 * k + 1.0) * x * value - k * below) / (k + 1.0))
                });
                slope = n * (below - x * value) / (1.0 - x * x);
                x -= value / slope;
            }
            (x, 2.0 / ((1.0 - x * x) * slope * slope))
        };
        let (nodes, weights) = (0..count).map(root).unzip();
        Self { nodes, weights }
    }

    /// Clenshaw and Curtis's rule of 33 nodes, with its ends moved just inside. It sees a jump
    /// between a panel's border and the outermost Gauss node.
    fn end_to_end() -> Self {
        const LAST: usize = 32;
        let node = |index: usize| {
            let angle = PI * index as f64 / LAST as f64;
            let twice_unless = |is_end: bool| if is_end { 1.0 } else { 2.0 };
            let wave = |k: usize| {
                twice_unless(2 * k == LAST) * (2.0 * k as f64 * angle).cos()
                    / (4 * k * k - 1) as f64
            };
            let sum = 1.0 - (1..=LAST / 2).map(wave).sum::<f64>();
            let x = (-angle.cos()).clamp(INSET - 1.0, 1.0 - INSET);
            (x, sum * twice_unless(index.is_multiple_of(LAST)) / LAST as f64)
        };
        let (nodes, weights) = (0..=LAST).map(node).unzip();
        Self { nodes, weights }
    }

    /// This rule of [-1, 1], repeated on each of `panels`.
    pub fn on(&self, panels: &[Span]) -> Self {
        let place = |panel: &Span| {
            let (panel, pairs) = (*panel, self.nodes.iter().zip(&self.weights));
            pairs.map(move |(&t, weight)| (panel.point(t), weight * panel.width() / 2.0))
        };
        let (nodes, weights) = panels.iter().flat_map(place).unzip();
        Self { nodes, weights }
    }
}

/// `span` in `count` equal parts.
pub(super) fn parts(span: Span, count: usize) -> Vec<Span> {
    let border = |index: usize| span.point(2.0 * index as f64 / count as f64 - 1.0);
    (0..count).map(|index| Span { low: border(index), high: border(index + 1) }).collect()
}

/// Why an integral has no value, and near where.
pub(super) enum Fault {
    NotFinite(f64),
    Diverges(f64),
}

/// Panels on each of which Gauss's rule integrates a function well.
#[derive(Default)]
pub(super) struct Panels {
    pub spans: Vec<Span>,
    /// The integral of the function's modulus.
    pub mass: f64,
    /// The error of the panels that could not be split further.
    pub error: f64,
}

/// A panel is done when two rules agree on it to this share of the whole mass.
const AGREEMENT: f64 = 1e-14;
/// A point with this share of the mass is a pole: 1/|w| has 2% or more, and 1/√|w| below 1e-6.
const POLE_SHARE: f64 = 1e-3;
/// A panel is a point at this share of its distance from 0, where its nodes would round onto its
/// ends. At 0 itself, it is one at the second share of the first panels.
const POINT_WIDTH: f64 = 1e-12;
const FINEST: f64 = 1e-60;
/// The ends of a rule move this far inside its panel, where a pole on the border is finite.
const INSET: f64 = 1e-13;

/// Halves the panels of `pending` until two rules agree on each, or about `most` have been tried.
pub(super) fn refine(
    function: &dyn Fn(&[f64]) -> Vec<Complex>,
    mut pending: Vec<Span>,
    most: usize,
) -> Result<Panels, Fault> {
    let rules = [Quadrature::gauss(PANEL_NODES), Quadrature::end_to_end()];
    let finest = FINEST * pending[0].width();
    let (mut done, mut tried, mut heaviest_point) = (Panels::default(), 0, (0.0, 0.0));
    while !pending.is_empty() {
        tried += pending.len();
        let [gauss, other] = rules.each_ref().map(|rule| {
            let placed = rule.on(&pending);
            let values = function(&placed.nodes).into_iter().zip(placed.weights);
            let terms: Vec<Complex> = values.map(|(value, weight)| value * weight).collect();
            let sums = |terms: &[Complex]| -> (Complex, f64) {
                (terms.iter().sum(), terms.iter().map(|term| term.norm()).sum())
            };
            terms.chunks(rule.nodes.len()).map(sums).collect::<Vec<_>>()
        });
        let finite = gauss.iter().map(|sums| sums.1).filter(|mass| mass.is_finite());
        let whole = done.mass + finite.sum::<f64>();
        for (index, panel) in std::mem::take(&mut pending).into_iter().enumerate() {
            let ((sum, mass), middle) = (gauss[index], panel.point(0.0));
            let is_point = panel.width() <= finest.max(POINT_WIDTH * middle.abs());
            if !mass.is_finite() {
                return Err(Fault::NotFinite(middle));
            }
            // The second rule has nodes at round numbers, where a 0/0 may sit.
            let gap = (sum - other[index].0).norm().min(mass + other[index].1.min(whole));
            if gap > AGREEMENT * whole {
                if !is_point && tried < most {
                    pending.extend(parts(panel, 2));
                    continue;
                }
                done.error += gap.min(2.0 * mass + AGREEMENT * whole);
                if is_point && mass > heaviest_point.0 {
                    heaviest_point = (mass, middle);
                }
            }
            done.mass += mass;
            done.spans.push(panel);
        }
    }
    if heaviest_point.0 > POLE_SHARE * done.mass {
        return Err(Fault::Diverges(heaviest_point.1));
    }
    Ok(done)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mass(function: fn(f64) -> f64) -> Option<f64> {
        let values = |nodes: &[f64]| nodes.iter().map(|&w| function(w).into()).collect();
        let panels = parts(Span { low: -2.0, high: 2.0 }, 4);
        refine(&values, panels, 10_000).ok().map(|panels| panels.mass)
    }

    #[test]
    fn jumps_and_weak_poles_are_integrated_and_strong_poles_are_not() {
        assert!((mass(|w| f64::from(w < 1.0001)).unwrap() - 3.0001).abs() < 1e-11);
        assert!((mass(|w| w.abs().powf(-0.5)).unwrap() - 4.0 * 2f64.sqrt()).abs() < 1e-11);
        assert_eq!(mass(|w| 1.0 / w), None);
        assert_eq!(mass(|w| 1.0 / (w - 0.3).abs()), None);
    }
}
