//! The values of the function that a spectrum and a kernel stand for.

use std::mem::take;

use mulnet_fit::numerics::{
    chebyshev, polynomial::Polynomial, tensor::Tensor, threads::parallel_map,
};
use mulnet_linalg::{Mat, MatRef, product};
use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch},
    geometry::region::Span,
};
use num_complex::Complex64 as Complex;

use super::{Check, KernelSeries, MassGrid, Spectrum};

const UNIT: Span = Span { low: 0.0, high: 1.0 };

/// f on the unit cube.
pub(crate) struct Transform {
    form: Representation,
    dimension: usize,
    threads: usize,
    /// How far its values may be off.
    pub error: f64,
}

enum Representation {
    /// Re Σ amplitude·Π_i g(rate·x_i), where g is the transform of one axis's factor.
    Product {
        waves: Vec<(f64, Complex)>,
        factor: FactorTable,
        negligible: f64,
    },
    Series(Polynomial),
}

impl Transform {
    /// The grid of `spectrum` must have the reach of `kernel`.
    pub fn new(spectrum: &Spectrum, kernel: &KernelSeries, watch: &mut Watch) -> Result<Self> {
        let Spectrum { shape, grid, mass, band, .. } = spectrum;
        let (form, error) = match &spectrum.check {
            Check::Share(share) => {
                let scaled = kernel.waves.iter().map(|&(rate, amplitude)| (rate, amplitude * mass));
                let mut waves: Vec<(f64, Complex)> = scaled.collect();
                if kernel.is_real && shape.phase.is_some() {
                    // With F complex, the real part of each wave must be taken before that of all.
                    let halves =
                        |&(rate, a): &(f64, Complex)| [(rate, a / 2.0), (-rate, a.conj() / 2.0)];
                    waves = waves.iter().flat_map(halves).collect();
                }
                let low = waves.iter().fold(0.0, |low, wave| wave.0.min(low));
                let factor =
                    FactorTable::new(grid, *band, Span { low, high: kernel.reach() }, watch)?;
                let rounding = f64::EPSILON * (16.0 + band);
                let error = mass * kernel.peak * shape.dimension as f64 * (share + rounding);
                let negligible = NEGLIGIBLE * mass * kernel.peak / waves.len() as f64;
                (Representation::Product { waves, factor, negligible }, error)
            }
            Check::Coarse(coarse) => {
                let (series, error) = joint_series(spectrum, coarse, kernel, watch)?;
                (Representation::Series(series), error)
            }
        };
        let error = error + mass * kernel.error;
        Ok(Self { form, dimension: shape.dimension, threads: shape.threads, error })
    }

    /// f at `points`, which are given row by row.
    pub fn values(&self, points: &[f64]) -> Vec<f64> {
        const JOB: usize = 64;
        let of_job = |points: &[f64]| match &self.form {
            Representation::Series(series) => series.evaluate(points),
            Representation::Product { waves, factor, negligible } => {
                let wave_at = |point: &[f64], &(rate, mut term): &(f64, Complex)| {
                    // |g| is at most 1, so a term that has become negligible stays so.
                    for x in point {
                        term *= factor.at(rate * x);
                        if term.l1_norm() < *negligible {
                            break;
                        }
                    }
                    term.re
                };
                let value = |point| waves.iter().fold(0.0, |sum, wave| sum + wave_at(point, wave));
                points.chunks(self.dimension).map(value).collect()
            }
        };
        parallel_map(self.threads, points.chunks(JOB * self.dimension), of_job).concat()
    }
}

/// g(y) = ∫ F(w)·exp(iwy) dw / ∫|F|, as a polynomial on each of many equal cells.
struct FactorTable {
    span: Span,
    cells: usize,
    /// For each cell, the coefficients of the real part and then of the imaginary part.
    powers: Vec<f64>,
}

/// No wave turns by more than a radian across a cell, so this many coefficients give every digit.
const CELL_LENGTH: usize = 12;
/// One running sum over thousands of like masses would round by more than its error bound allows.
const NODES_PER_SUM: usize = 64;

impl FactorTable {
    fn new(grid: &MassGrid, band: f64, span: Span, watch: &mut Watch) -> Result<Self> {
        let cells = (span.width() * band) as usize + 1;
        let (width, whole) = (span.width() / cells as f64, grid.mass());
        let first = Span { low: span.low, high: span.low + width };
        let nodes = chebyshev::nodes(first, CELL_LENGTH);
        let mut values = vec![0.0; cells * 2 * CELL_LENGTH];
        let mut partial = values.clone();
        for ((&w, mass), count) in grid.nodes.iter().zip(&grid.masses).zip(1..) {
            watch.tick()?;
            let in_first: [Complex; CELL_LENGTH] =
                std::array::from_fn(|k| mass / whole * Complex::cis(w * nodes[k]));
            // Turning from cell to cell is far cheaper than a sine at every node.
            let (step, mut turn) = (Complex::cis(w * width), Complex::ONE);
            for cell in partial.chunks_exact_mut(2 * CELL_LENGTH) {
                for (k, term) in in_first.iter().map(|term| term * turn).enumerate() {
                    cell[k] += term.re;
                    cell[CELL_LENGTH + k] += term.im;
                }
                turn *= step;
            }
            if count % NODES_PER_SUM == 0 || count == grid.nodes.len() {
                values.iter_mut().zip(&mut partial).for_each(|(sum, part)| *sum += take(part));
            }
        }
        let values = Tensor::new(vec![2 * cells, CELL_LENGTH], values);
        let series = chebyshev::interpolate(&values, 1, first, &nodes);
        Ok(Self { span, cells, powers: series.apply(1, &chebyshev::to_powers(CELL_LENGTH)).data })
    }

    fn at(&self, y: f64) -> Complex {
        let position = self.span.lattice_position(self.cells, y);
        let cell = (position as usize).min(self.cells - 1);
        let t = 2.0 * (position - cell as f64) - 1.0;
        let (re, im) =
            self.powers[2 * CELL_LENGTH * cell..][..2 * CELL_LENGTH].split_at(CELL_LENGTH);
        re.iter().zip(im).rfold(Complex::ZERO, |sum, (&re, &im)| sum * t + Complex::new(re, im))
    }
}

/// The series of a joint spectrum's function has at most this many coefficients.
const MAX_COEFFICIENTS: f64 = 2e5;
/// Shares of the largest value that f can have: waves below the first are lost in its rounding, and
/// coefficients below the second are the noise of the sums.
const NEGLIGIBLE: f64 = 1e-16;
const NOISE: f64 = 1e-13;
/// Where F has a kink or a jump, the finer grid is not much better than the coarser one. So its
/// error is taken to be this multiple of their difference.
const GRID_SAFETY: f64 = 4.0;
/// A kernel's faster waves are weak, so the degree is chosen for rates up to this. What it misses
/// counts in the error.
const MAX_RATE: f64 = 8.0;

/// f as a Chebyshev series, and the error of that.
fn joint_series(
    spectrum: &Spectrum,
    coarse: &MassGrid,
    kernel: &KernelSeries,
    watch: &mut Watch,
) -> Result<(Polynomial, f64)> {
    let Spectrum { shape, band, .. } = spectrum;
    // The series of exp(i·R·t) ends some R^(1/3) after degree R.
    let radius = band * kernel.reach().min(MAX_RATE) / 2.0;
    let most = MAX_COEFFICIENTS.powf(1.0 / shape.dimension as f64);
    let nodes = chebyshev::nodes(UNIT, (radius + 9.0 * radius.cbrt() + 6.0).min(most) as usize);

    let mut on_grid = |grid: &MassGrid| -> Result<Vec<f64>> {
        let mut sum = vec![0.0; nodes.len().pow(shape.dimension as u32)];
        let re: Vec<f64> = grid.masses.iter().map(|mass| mass.re).collect();
        // A real kernel meets only the real part of F.
        let has_im = shape.phase.is_some() && !kernel.is_real;
        let im: Vec<f64> = grid.masses.iter().filter(|_| has_im).map(|mass| mass.im).collect();
        for &(rate, amplitude) in &kernel.waves {
            watch.tick()?;
            let waves = Mat::from_fn(grid.nodes.len(), 2 * nodes.len(), |i, j| {
                let angle = rate * grid.nodes[i] * nodes[j / 2];
                if j % 2 == 0 { angle.cos() } else { angle.sin() }
            });
            let mut parts = transform_last_axis(&re, &im, &waves);
            for _ in 1..shape.dimension {
                parts = transform_last_axis(&parts.0, &parts.1, &waves);
            }
            for (sum, (re, im)) in sum.iter_mut().zip(parts.0.iter().zip(&parts.1)) {
                *sum += amplitude.re * re - amplitude.im * im;
            }
        }
        Ok(sum)
    };
    let (values, rough) = (on_grid(&spectrum.grid)?, on_grid(coarse)?);
    let mut error = GRID_SAFETY * largest(values.iter().zip(&rough).map(|(a, b)| a - b));

    let lengths = [vec![nodes.len(); shape.dimension], vec![1]].concat();
    let mut coefficients = Tensor::new(lengths, values);
    for axis in 0..shape.dimension {
        coefficients = chebyshev::interpolate(&coefficients, axis, UNIT, &nodes);
    }
    for axis in 0..shape.dimension {
        // The last two slices stand for all those that were never computed.
        let slices = coefficients.profile(axis, |a, b| a + b);
        let is_needed = |&slice: &f64| slice > NOISE * spectrum.mass * kernel.peak;
        let length = slices.iter().rposition(is_needed).map_or(1, |last| last + 1);
        error += 2.0 * slices[length.min(slices.len() - 2)..].iter().sum::<f64>();
        coefficients.truncate(axis, length);
    }
    Ok((Polynomial { region: vec![UNIT; shape.dimension], coefficients }, error))
}

/// Sums a complex array along its last axis against `waves`, whose columns are real and imaginary
/// parts by turns. The new axis comes first. An empty `im` stands for zeros.
fn transform_last_axis(re: &[f64], im: &[f64], waves: &Mat<f64>) -> (Vec<f64>, Vec<f64>) {
    let side = waves.nrows();
    let times = |part: &[f64]| {
        product(MatRef::from_row_major_slice(part, part.len() / side, side), waves.as_ref())
    };
    let (of_re, of_im, lines) = (times(re), times(im), re.len() / side);
    let (mut new_re, mut new_im) = (Vec::new(), Vec::new());
    for node in 0..waves.ncols() / 2 {
        new_re.extend_from_slice(of_re.col_as_slice(2 * node));
        new_im.extend_from_slice(of_re.col_as_slice(2 * node + 1));
        let (cosines, sines) = (of_im.col_as_slice(2 * node), of_im.col_as_slice(2 * node + 1));
        new_re[node * lines..].iter_mut().zip(sines).for_each(|(sum, term)| *sum -= term);
        new_im[node * lines..].iter_mut().zip(cosines).for_each(|(sum, term)| *sum += term);
    }
    (new_re, new_im)
}
