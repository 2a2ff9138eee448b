//! The best polynomial of a given degree in the weighted maximum norm, by Remez's exchange.
//!
//! The polynomial whose error alternates with equal size on n+2 points comes from the barycentric
//! formula, in O(n²) and stably at any degree (Pachón and Trefethen, 2009). Everything is on [-1, 1].

use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch},
    geometry::region::Span,
};

use crate::numerics::{chebyshev, tensor::Tensor};

const UNIT: Span = Span { low: -1.0, high: 1.0 };
/// Smooth functions take about 4 exchanges, and kinks about 10.
const MAX_EXCHANGES: usize = 50;
/// It has converged when the upper and lower bounds on the least error agree to this share.
const AGREEMENT: f64 = 1e-4;
/// Grid points for each half-wave of the error.
const OVERSAMPLING: usize = 6;
/// Each halving of the step around a peak takes three quarters off what the grid missed of it.
const HALVINGS: usize = 5;
/// Sites this close would leave no room to search between them.
const SAME_PLACE: f64 = 1e-12;
/// Unless their values differ by this, they are not the two sides of a jump.
const NO_JUMP: f64 = 1e-6;

/// A point with the function's value there, which is at most 1 in size, and the error that counts as 1.
#[derive(Clone, Copy)]
pub(super) struct Abscissa {
    pub t: f64,
    pub value: f64,
    pub unit: f64,
}

pub(super) struct Approximand<'a> {
    pub sample: &'a dyn Fn(&[f64]) -> Vec<Abscissa>,
    /// Sites that show every feature of the function, its kinks above all.
    pub features: Vec<Abscissa>,
}

#[derive(Clone)]
pub(super) struct Minimax {
    pub coefficients: Vec<f64>,
    /// The largest error, in the units of the sites.
    pub error: f64,
}

/// A site with the signed error there.
type Extremum = (Abscissa, f64);

impl Approximand<'_> {
    /// The best polynomial of `degree`. With a `threshold`, it stops as soon as it is known on which
    /// side of that the least error lies.
    pub fn minimax(
        &self,
        degree: usize,
        threshold: Option<f64>,
        watch: &mut Watch,
    ) -> Result<Minimax> {
        let grid = self.grid(degree);
        let mut levelled = self.start(degree);
        // An interpolant stands in if rounding spoils every exchange.
        let mut best = self.measured(self.interpolant(degree), &grid);
        for _ in 0..MAX_EXCHANGES {
            watch.tick()?;
            // By de la Vallée Poussin's theorem, no polynomial errs by less than the level.
            let least = levelled.level.abs();
            let is_decided = threshold.is_some_and(|limit| best.error <= limit || least > limit);
            if is_decided || best.error <= least * (1.0 + AGREEMENT) {
                break;
            }
            let coefficients = levelled.coefficients();
            let peaks = self.peaks(&coefficients, &grid);
            let error = largest(peaks.iter().map(|peak| peak.1));
            if error < best.error {
                best = Minimax { coefficients, error };
            }
            let next = Levelled::new(levelled.exchange(peaks));
            // The level rises with every exchange, until rounding takes over.
            if next.level.is_nan() || (next.level.abs() <= least && least > 0.0) {
                break;
            }
            levelled = next;
        }
        Ok(best)
    }

    /// The best polynomial of a function that is even or odd, but for a line, has the same symmetry.
    /// This makes the coefficients that it lacks exactly zero, which saves products.
    pub fn symmetrised(&self, found: Minimax, slack: f64) -> Minimax {
        let grid = self.grid(found.coefficients.len());
        let (low, high) = (grid[0], grid[grid.len() - 1]);
        let without = |first: usize| {
            let mut coefficients = found.coefficients.clone();
            coefficients.iter_mut().skip(first).step_by(2).for_each(|c| *c = 0.0);
            if let Some(kept) = first.checked_sub(2) {
                // That half of the function is then a constant or a line, which its ends give exactly.
                coefficients[kept] = high.value / 2.0 + alternating(kept) * low.value / 2.0;
            }
            self.measured(coefficients, &grid)
        };
        let mut lacking = (0..found.coefficients.len().min(4)).map(without);
        lacking.find(|one| one.error <= found.error * (1.0 + AGREEMENT) + slack).unwrap_or(found)
    }

    fn grid(&self, degree: usize) -> Vec<Abscissa> {
        let mut grid = (self.sample)(&chebyshev::extrema(UNIT, OVERSAMPLING * (degree + 2) + 1));
        grid.extend(&self.features);
        grid.sort_by(|a, b| a.t.total_cmp(&b.t));
        grid.dedup_by(|a, b| (a.t - b.t).abs() < SAME_PLACE && (a.value - b.value).abs() < NO_JUMP);
        grid
    }

    fn interpolant(&self, degree: usize) -> Vec<f64> {
        let nodes = chebyshev::nodes(UNIT, (degree + 1).next_power_of_two() + 1);
        let values = (self.sample)(&nodes).iter().map(|site| site.value).collect();
        let mut series = series_through(&nodes, values);
        series.truncate(degree + 1);
        series
    }

    /// Chebyshev's points are close to the answer. On symmetric points a symmetric function may give a
    /// level of zero, so a lopsided set is tried too.
    fn start(&self, degree: usize) -> Levelled {
        let [even, lopsided] = [2, 3].map(|extra| {
            Levelled::new((self.sample)(&chebyshev::extrema(UNIT, degree + extra)[..degree + 2]))
        });
        if lopsided.level.abs() > even.level.abs() { lopsided } else { even }
    }

    fn measured(&self, coefficients: Vec<f64>, grid: &[Abscissa]) -> Minimax {
        let error = largest(self.peaks(&coefficients, grid).iter().map(|peak| peak.1));
        Minimax { coefficients, error }
    }

    /// The highest point of each stretch on which the error has one sign.
    fn peaks(&self, coefficients: &[f64], grid: &[Abscissa]) -> Vec<Extremum> {
        let heights: Vec<(usize, f64)> = errors(coefficients, grid).enumerate().collect();
        let (mut peaks, mut gaps) = (Vec::new(), Vec::new());
        for stretch in heights.chunk_by(|a, b| (a.1 > 0.0) == (b.1 > 0.0)) {
            let top = stretch.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
            let &(at, error) = top.expect("no stretch is empty");
            peaks.push((grid[at], error));
            // Which of two close neighbours is higher is a matter of chance, so the longer step counts.
            let (t, beside) = (grid[at].t, [at.saturating_sub(1), (at + 1).min(grid.len() - 1)]);
            let step = largest(beside.map(|other| grid[other].t - t));
            gaps.push([t - step, t + step].map(|end| UNIT.clamp(end)));
        }
        for _ in 0..HALVINGS {
            let middles =
                peaks.iter().zip(&gaps).flat_map(|(p, gap)| gap.map(|t| t.midpoint(p.0.t)));
            let sites = (self.sample)(&middles.collect::<Vec<_>>());
            let found: Vec<Extremum> =
                sites.iter().copied().zip(errors(coefficients, &sites)).collect();
            for ((peak, gap), pair) in peaks.iter_mut().zip(&mut gaps).zip(found.chunks(2)) {
                let (middle, sign) = (peak.0.t, peak.1.signum());
                match pair.iter().position(|other| sign * other.1 > sign * peak.1) {
                    Some(side) => (*peak, gap[1 - side]) = (pair[side], middle),
                    None => *gap = [pair[0].0.t, pair[1].0.t],
                }
            }
        }
        peaks
    }
}

fn errors<'a>(coefficients: &[f64], sites: &'a [Abscissa]) -> impl Iterator<Item = f64> + use<'a> {
    let points: Vec<f64> = sites.iter().map(|site| site.t).collect();
    let found = chebyshev::evaluate(coefficients, &points);
    sites.iter().zip(found).map(|(site, found)| (site.value - found) / site.unit)
}

fn series_through(nodes: &[f64], values: Vec<f64>) -> Vec<f64> {
    chebyshev::interpolate(&Tensor::new(vec![nodes.len()], values), 0, UNIT, nodes).data
}

/// The polynomial that errs by +`level`, −`level`, … at ascending sites, two more than its degree.
struct Levelled {
    sites: Vec<Abscissa>,
    weights: Vec<f64>,
    level: f64,
}

fn alternating(index: usize) -> f64 {
    if index.is_multiple_of(2) { 1.0 } else { -1.0 }
}

impl Levelled {
    fn new(sites: Vec<Abscissa>) -> Self {
        let weights = barycentric_weights(&sites);
        // The divided difference of order n+1 of a polynomial of degree n is zero.
        let (mut of_values, mut of_signs) = (0.0, 0.0);
        for (site, weight) in sites.iter().zip(&weights) {
            of_values += weight * site.value;
            of_signs += weight.abs() * site.unit;
        }
        Self { sites, weights, level: of_values / of_signs }
    }

    fn coefficients(&self) -> Vec<f64> {
        let values: Vec<f64> = (self.sites.iter().enumerate())
            .map(|(index, site)| site.value - alternating(index) * self.level * site.unit)
            .collect();
        let at = |&t: &f64| {
            let (mut above, mut below) = (0.0, 0.0);
            for ((site, weight), value) in self.sites.iter().zip(&self.weights).zip(&values) {
                if t == site.t {
                    return *value;
                }
                let term = weight / (t - site.t);
                (above, below) = (above + term * value, below + term);
            }
            above / below
        };
        let nodes = chebyshev::nodes(UNIT, (self.sites.len() - 1).next_power_of_two() + 1);
        let mut series = series_through(&nodes, nodes.iter().map(at).collect());
        series.truncate(self.sites.len() - 1);
        series
    }

    /// As many sites again, on which the errors alternate, are no smaller and include the largest.
    fn exchange(&self, mut peaks: Vec<Extremum>) -> Vec<Abscissa> {
        // The old sites keep the alternation, even where the level is lost in rounding.
        let level = self.level.abs().max(f64::MIN_POSITIVE).copysign(self.level);
        let is_old = |t: f64| self.sites.binary_search_by(|site| site.t.total_cmp(&t)).is_ok();
        peaks.retain(|peak| peak.1.abs() > level.abs() && !is_old(peak.0.t));
        peaks
            .extend(self.sites.iter().enumerate().map(|(i, &site)| (site, alternating(i) * level)));
        peaks.sort_by(|a, b| a.0.t.total_cmp(&b.0.t));
        peaks.dedup_by(|next, kept| {
            let is_same_stretch = (next.1 > 0.0) == (kept.1 > 0.0);
            if is_same_stretch && next.1.abs() > kept.1.abs() {
                *kept = *next;
            }
            is_same_stretch
        });
        // Dropping an end or two neighbours leaves the rest alternating.
        while peaks.len() > self.sites.len() {
            let (last, size) = (peaks.len() - 1, |index: usize| peaks[index].1.abs());
            let smaller = |a: usize, b: usize| if size(b) < size(a) { b } else { a };
            let least = match peaks.len() - self.sites.len() {
                1 => smaller(0, last),
                _ => (0..=last).fold(0, smaller),
            };
            let other = if least % last == 0 { least } else { smaller(least - 1, least + 1) };
            peaks.drain(least.min(other)..=least.max(other));
        }
        peaks.into_iter().map(|peak| peak.0).collect()
    }
}

/// 1/Π(t_i − t_j), up to a common factor that makes the first positive and the largest 1.
fn barycentric_weights(sites: &[Abscissa]) -> Vec<f64> {
    let size = |own: &Abscissa| -> f64 {
        let distance = |site: &Abscissa| if site.t == own.t { 1.0 } else { (site.t - own.t).abs() };
        // The product is near 2^-n, and its partial products may be far smaller still.
        let (mut product, mut halvings) = (1.0, 0);
        for group in sites.chunks(8) {
            let (fraction, exponent) =
                libm::frexp(product * group.iter().map(distance).product::<f64>());
            (product, halvings) = (fraction, halvings + exponent);
        }
        libm::ldexp(product.recip(), (-halvings - sites.len() as i32).clamp(-900, 900))
    };
    let sizes: Vec<f64> = sites.iter().map(size).collect();
    let most = largest(sizes.iter().copied());
    sizes.iter().enumerate().map(|(index, size)| alternating(index) * size / most).collect()
}
