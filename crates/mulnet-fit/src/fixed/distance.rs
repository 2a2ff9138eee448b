//! How far a network in integers is from its reference, at any real input.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size, in_units},
    base::{
        error::{Error, Result},
        float::{largest, rms, worse},
        progress::Watch,
        samples::column,
    },
    eval::Evaluator,
    geometry::region::Span,
    model::Model,
    network::{
        Network,
        fixed::{Fixed, Scaling, half_range, rounding},
    },
};

use crate::numerics::chebyshev::extrema;

/// The codes along each input of the grid over the whole box, for one input and for two. That is every code
/// of one input in `q15`.
const GRID: [usize; 2] = [1 << 16, 400];
/// Those in each cell: several for each wave of a polynomial's error.
const IN_A_CELL: [usize; 2] = [129, 25];
/// What the error may be between such points, over the largest at them.
const BETWEEN: f64 = 1.05;
/// The share by which the range of an output is widened, for peaks between the points of the grid.
const HEADROOM: f64 = 1e-3;

pub(super) struct Reference<'a> {
    model: &'a Model,
    pub bits: u32,
    pub inputs: Vec<Scaling>,
    pub outputs: Vec<Scaling>,
    sizes: Vec<Size>,
}

/// Of one output, in the measure of the report unless it is absolute.
#[derive(Clone, Default)]
pub(super) struct Distance {
    pub error: f64,
    pub absolute: f64,
    /// What no polynomial can avoid, where the error is largest.
    pub floor: f64,
    pub codes: Vec<f64>,
}

/// All combinations of one entry of each of the `axes`, row by row.
pub(super) fn product(axes: &[Vec<f64>]) -> Vec<f64> {
    match axes {
        [first, second] => {
            first.iter().flat_map(|&a| second.iter().flat_map(move |&b| [a, b])).collect()
        }
        _ => axes.concat(),
    }
}

/// Up to `count` codes along each side of a `cell`, whose spans end before the next cell's first code.
pub(super) fn codes_in(cell: &[Span], count: usize) -> Vec<f64> {
    let along = |span: &Span| {
        let mut codes = extrema(Span { high: span.high.ceil() - 1.0, ..*span }, count);
        codes.iter_mut().for_each(|code| *code = code.round());
        codes.dedup();
        codes
    };
    product(&Vec::from_iter(cell.iter().map(along)))
}

impl<'a> Reference<'a> {
    pub fn new(model: &'a Model, bits: u32) -> Result<Self> {
        let (report, count) = (model.report(), model.outputs().len());
        let inputs = model.domain().spans().iter().map(|&span| Scaling::over(span, bits)).collect();
        let mut this = Self { model, bits, inputs, outputs: Vec::new(), sizes: Vec::new() };
        let values = this.values(&this.grid(), &[0.0; 2]);
        for (index, output) in report.per_output.iter().enumerate() {
            let own = || column(&values, index, count);
            let (low, high) = (own().fold(f64::MAX, f64::min), own().fold(f64::MIN, f64::max));
            let peak = largest(own());
            // A constant needs a step too.
            let spare = (HEADROOM * (high - low)).max(peak * 1e-12).max(1e-290);
            let scaling = Scaling::over(Span { low: low - spare, high: high + spare }, bits);
            if !scaling.step.is_finite() || own().any(f64::is_nan) {
                return Err(Error::argument("the values are too large for fixed point"));
            }
            this.outputs.push(scaling);
            // The report's own unit is that of the rows, and errs on the safe side for a function.
            let unit = Some(output.rmse / output.error).filter(|unit| unit.is_normal());
            this.sizes.push(Size {
                peak: (peak - output.max_abs_error).max(0.0),
                rms: unit.unwrap_or_else(|| rms(own())),
                offset: report
                    .atol
                    .zip(report.tol_of(output))
                    .map_or(0.0, |(atol, tol)| atol / tol),
                role: Role::of(index, report.complex),
                ..Size::default()
            });
        }
        Ok(this)
    }

    fn grid(&self) -> Vec<f64> {
        let (half, last) = (half_range(self.bits), GRID[self.inputs.len() - 1] - 1);
        let code = |k| (k as f64 * (2.0 * half - 1.0) / last as f64).round() - half;
        product(&vec![(0..=last).map(code).collect(); self.inputs.len()])
    }

    /// The point of the domain that is nearest to what `codes` stand for.
    pub fn point(&self, codes: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        let inputs = self.inputs.iter().zip(self.model.domain().spans()).cycle();
        codes.zip(inputs).map(|(code, (scaling, span))| span.clamp(scaling.real(code)))
    }

    /// The outputs at `codes`, with a `shift` along each input.
    pub fn values(&self, codes: &[f64], shift: &[f64; 2]) -> Vec<f64> {
        let shifts = shift[..self.inputs.len()].iter().cycle();
        let shifted = codes.iter().zip(shifts).map(|(code, shift)| code + shift);
        self.model.evaluator().values(&Vec::from_iter(self.point(shifted)), 1)
    }

    /// For each output at each of `codes`: its value, and the most by which it differs at the inputs that
    /// round to them.
    pub fn blurred(&self, codes: &[f64]) -> Vec<[f64; 2]> {
        let mut all = Vec::from_iter(self.values(codes, &[0.0; 2]).into_iter().map(|y| [y, 0.0]));
        let corners = [[-0.5, -0.5], [0.5, 0.5], [-0.5, 0.5], [0.5, -0.5]];
        for corner in &corners[..2 * self.inputs.len()] {
            for ([value, blur], moved) in all.iter_mut().zip(self.values(codes, corner)) {
                *blur = worse(*blur, (moved - *value).abs());
            }
        }
        all
    }

    /// An absolute `error` of `output` in the measure of the report, at the least magnitude nearby.
    pub fn measured(&self, output: usize, error: f64, [value, blur]: [f64; 2]) -> f64 {
        let (report, least) = (self.model.report(), (value.abs() - blur).max(0.0));
        let doubt = match report.measure {
            Measure::Relative => report.per_output[output].error,
            _ => 0.0,
        };
        in_units(error, report.measure.unit(self.sizes[output], least) / (1.0 + doubt))
    }

    /// Rounding is taken at its bound, so that it holds for every code, and the integers are run too.
    pub fn distances(
        &self,
        network: &Network,
        fixed: &Fixed,
        watch: &mut Watch,
    ) -> Result<Vec<Distance>> {
        let (inputs, outputs, half) =
            (self.inputs.len(), self.outputs.len(), half_range(self.bits));
        let in_codes = |span: &Span| Span { low: span.low * half, high: span.high * half };
        let cells = network.pieces().map(|own| own.partition.cells()).unwrap_or_default();
        let in_cell = |cell: &Vec<Span>| {
            codes_in(&Vec::from_iter(cell.iter().map(in_codes)), IN_A_CELL[inputs - 1])
        };
        // The network is asked by codes, since a real input may round into the next cell.
        let mut by_codes = network.clone();
        by_codes.frames.fill(Span { low: -half, high: half }.frame());
        let evaluator = Evaluator::new(by_codes, &vec![Span::ALL; inputs]);
        let mut worst = vec![Distance::default(); outputs];
        for codes in [self.grid()].into_iter().chain(cells.iter().map(in_cell)) {
            watch.tick()?;
            let (truths, values) = (self.blurred(&codes), evaluator.values(&codes, 1));
            for (index, (&[truth, blur], value)) in truths.iter().zip(values).enumerate() {
                let (own, output) = (&codes[index / outputs * inputs..][..inputs], index % outputs);
                let (scaling, whole) =
                    (self.outputs[output], [own[0] as i32, own[inputs - 1] as i32]);
                let found = scaling.real(fixed.value(&whole[..inputs], output).into());
                let rounded = scaling.step * rounding(fixed.terms(), fixed.guard);
                let bound = BETWEEN * (value - truth).abs() + rounded;
                let absolute = blur + worse(bound, (found - truth).abs());
                let (error, worst) =
                    (self.measured(output, absolute, [truth, blur]), &mut worst[output]);
                worst.absolute = worse(worst.absolute, absolute);
                if error >= worst.error {
                    let floor = self.measured(output, blur + rounded, [truth, blur]);
                    (worst.error, worst.floor, worst.codes) = (error, floor, own.into());
                }
            }
        }
        Ok(worst)
    }
}
