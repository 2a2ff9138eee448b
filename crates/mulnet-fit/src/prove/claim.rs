//! What is to be proved, and what can be said of it on one box.

use mulnet_runtime::{
    accuracy::{
        precision::Precision,
        tolerance::{Measure, Tolerance},
    },
    base::float::ulp,
    geometry::region::{Span, grid_points},
};

use super::{
    computed::Computation,
    exact,
    interval::Interval,
    taylor::{Taylor, with_work},
};
use crate::formula::Formula;

/// That every form of a network is within the tolerance of the formula, everywhere in `bounds`.
pub(super) struct Claim<'a> {
    pub formula: &'a Formula,
    pub forms: Vec<Computation<'a>>,
    pub bounds: &'a [Span],
    pub tolerance: Tolerance,
}

/// A box that lies within one cell of one form.
#[derive(Clone)]
pub(super) struct Subbox {
    pub form: usize,
    pub cell: usize,
    pub region: Vec<Span>,
}

/// The magnitudes of one output on a part. Each interval holds them at every point.
#[derive(Clone, Copy)]
pub(super) struct ErrorBounds {
    /// Over |f| for the measure `relative`, and otherwise the same as `absolute`.
    pub error: Interval,
    pub absolute: Interval,
    /// |f| itself.
    pub size: Interval,
}

impl ErrorBounds {
    const UNKNOWN: Self = Self {
        error: Interval::NONNEGATIVE,
        absolute: Interval::NONNEGATIVE,
        size: Interval::NONNEGATIVE,
    };
}

/// What is known of a part, and of its most suspect point.
pub(super) struct Examined {
    pub everywhere: Vec<ErrorBounds>,
    pub point: Vec<f64>,
    pub at_point: Vec<ErrorBounds>,
    pub work: u64,
}

/// Across more floats than this, it would take too long to follow the rounding of each input.
const FEW_FLOATS: f64 = 64.0;
const DOUBLES_PER_FLOAT: f64 = f32::EPSILON as f64 / f64::EPSILON;

impl Claim<'_> {
    /// Parts that cover the domain once for each form.
    pub fn parts(&self) -> Vec<Subbox> {
        let of_form = |(form, of): (usize, &Computation)| -> Vec<Subbox> {
            of.cells(self.bounds)
                .into_iter()
                .flat_map(|(cell, region)| {
                    of.by_magnitudes(region).into_iter().map(move |part| (cell, part))
                })
                .map(move |(cell, region)| Subbox { form, cell, region })
                .collect()
        };
        self.forms.iter().enumerate().flat_map(of_form).collect()
    }

    /// The two halves of `part`, which must have two doubles or more along `axis`.
    pub fn halves(&self, part: &Subbox, axis: usize) -> [Subbox; 2] {
        let (span, form) = (part.region[axis], &self.forms[part.form]);
        let mut border =
            form.border(&part.region, axis).unwrap_or_else(|| span.middle(self.bounds[axis]));
        if form.precision == Precision::F32 && (span.low as f32) < span.high as f32 {
            // Inputs that round to one float stay together.
            let float = (border as f32).max((span.low as f32).next_up());
            border = form.first_rounding_to(float.into(), span);
        }
        span.split(border).map(|half| {
            let mut part = part.clone();
            part.region[axis] = half;
            part
        })
    }

    /// |f| of each output on `region`.
    pub fn sizes(&self, region: &[Span]) -> Option<Vec<Interval>> {
        let values = exact::enclose(self.formula, &Taylor::inputs(region))?;
        Some(values.iter().map(|value| value.range().abs()).collect())
    }

    /// The point is where the output that is furthest from its goal seems to err most.
    pub fn examine(&self, part: &Subbox, goals: &[f64]) -> Examined {
        let (findings, work) = with_work(|| {
            // Rounding at the point is judged as on the part, so that the two agree in the limit.
            let mut is_blurred = [false; 3];
            for (is_blurred, span) in is_blurred.iter_mut().zip(&part.region) {
                let gap = ulp(span.low.abs().max(span.high.abs())) * DOUBLES_PER_FLOAT;
                *is_blurred = span.width() > FEW_FLOATS * gap;
            }
            let (everywhere, differences) = self.errors(part, &part.region, is_blurred);
            let excess = |output: &usize| everywhere[*output].error.high / goals[*output];
            let worst = (0..differences.len()).max_by(|a, b| excess(a).total_cmp(&excess(b)));
            let point = suspect(&part.region, worst.map(|output| &differences[output]));
            let at_point = self.errors(part, &only(&point), is_blurred).0;
            Examined { everywhere, point, at_point, work: 0 }
        });
        Examined { work, ..findings }
    }

    /// The errors of each output, and the signed differences if the formula and network have values.
    fn errors(
        &self,
        part: &Subbox,
        region: &[Span],
        is_blurred: [bool; 3],
    ) -> (Vec<ErrorBounds>, Vec<Taylor>) {
        let inputs = Taylor::inputs(region);
        let Some(truths) = exact::enclose(self.formula, &inputs) else {
            return (vec![ErrorBounds::UNKNOWN; self.formula.outputs()], Vec::new());
        };
        let form = &self.forms[part.form];
        let of_cells = |cells: Vec<usize>| {
            cells.into_iter().map(|cell| form.enclose(cell, &inputs, is_blurred)).collect()
        };
        let Some(by_cell): Option<Vec<Vec<Taylor>>> =
            form.cells_of(part.cell, region).and_then(of_cells)
        else {
            let unknown =
                |truth: &Taylor| ErrorBounds { size: truth.range().abs(), ..ErrorBounds::UNKNOWN };
            return (truths.iter().map(unknown).collect(), Vec::new());
        };
        let magnitude = |of: &Taylor| Interval::new(of.range().least(), of.bound());
        let compare = |(value, truth): (&Taylor, &Taylor)| {
            let mut difference = value - truth;
            let absolute = magnitude(&difference);
            let mut error = absolute;
            if self.tolerance.measure == Measure::Relative {
                difference = difference.over(truth).unwrap_or(Interval::ALL.into());
                error = magnitude(&difference);
            }
            (ErrorBounds { error, absolute, size: truth.range().abs() }, difference)
        };
        // Any of the cells may be the one that a point gets.
        let either = |(a, of_a): (ErrorBounds, Taylor), (b, of_b): (ErrorBounds, Taylor)| {
            let bounds = ErrorBounds {
                error: a.error.hull(b.error),
                absolute: a.absolute.hull(b.absolute),
                ..a
            };
            (bounds, if a.error.high >= b.error.high { of_a } else { of_b })
        };
        let of_output = |(output, truth)| {
            by_cell
                .iter()
                .map(|values: &Vec<Taylor>| compare((&values[output], truth)))
                .reduce(either)
        };
        truths.iter().enumerate().filter_map(of_output).unzip()
    }
}

/// The box of one point.
pub(super) fn only(point: &[f64]) -> Vec<Span> {
    point.iter().map(|&x| Span { low: x, high: x }).collect()
}

/// Where `difference` is largest on a small grid, or the middle if nothing is known of its shape.
fn suspect(region: &[Span], difference: Option<&Taylor>) -> Vec<f64> {
    let line: &[f64] = match region.len() {
        3 => &[-1.0, 0.0, 1.0],
        _ => &[-1.0, -0.5, 0.0, 0.5, 1.0],
    };
    let grid = grid_points(&vec![line; region.len()]);
    let highest = difference.filter(|difference| !difference.is_flat()).and_then(|difference| {
        let heights = grid.chunks(region.len()).map(|at| (difference.estimate(at).abs(), at));
        heights.max_by(|a, b| a.0.total_cmp(&b.0))
    });
    let at = highest.map_or(&[0.0; 3][..], |highest| highest.1);
    region.iter().zip(at).map(|(span, &t)| span.point(t)).collect()
}
