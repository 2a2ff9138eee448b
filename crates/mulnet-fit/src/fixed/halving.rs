//! Polynomials of one degree, on cells that are halved until they are close enough.

use mulnet_runtime::{
    base::{error::Result, progress::Watch},
    geometry::{
        partition::{Cut, Partition},
        region::Span,
    },
    network::{
        Network, Powers,
        fixed::{self, guard_bits, half_range, rounding, terms},
    },
};

use super::distance::{Reference, codes_in, product};
use crate::numerics::{chebyshev, tensor::Tensor};

/// The links of so many fit in 16 bits, and the tables in any flash that holds a program.
const MAX_CELLS: usize = 8192;
/// The codes along each input at which a cell is tried, for one input and for two.
const TRIED: [usize; 2] = [41, 13];
/// Where rounding takes more than the room, the polynomial may add this share of it.
const ABOVE_THE_FLOOR: f64 = 0.1;
/// Coefficients whose sum is so many times the range of the codes cost more bits than a further cell is worth.
const MAX_GROWTH: f64 = 16.0;
/// The checks are denser, and have a margin.
const CAUTION: f64 = 1.1;

pub(super) struct Halving<'a> {
    pub reference: &'a Reference<'a>,
    /// The distance that each output may have, in the measure of the report.
    pub rooms: &'a [f64],
    /// Codes at which an earlier network was too far.
    pub misses: &'a [Vec<f64>],
}

impl Halving<'_> {
    /// None if it would have more than `most` coefficients for each output.
    pub fn network(&self, degree: u8, most: usize, watch: &mut Watch) -> Result<Option<Network>> {
        let Reference { bits, ref inputs, ref outputs, .. } = *self.reference;
        let (half, terms) = (half_range(bits), terms(inputs.len(), degree));
        let mut waiting = vec![vec![Span { low: -half, high: half }; inputs.len()]];
        let (mut cuts, mut coefficients, mut cells) = (Vec::new(), Vec::new(), 1);
        while let Some(cell) = waiting.pop() {
            watch.tick()?;
            if cells > MAX_CELLS.min(most / terms.len()) {
                return Ok(None);
            }
            let (own, tails) = self.interpolate(&cell, &terms);
            let axes = (0..cell.len()).filter(|&axis| cell[axis].width() > 1.0);
            let axis = axes.max_by(|&a, &b| {
                tails[a].total_cmp(&tails[b]).then(cell[a].width().total_cmp(&cell[b].width()))
            });
            let Some(axis) = axis.filter(|_| !self.is_close(&cell, &terms, &own)) else {
                cuts.push(None);
                coefficients.extend(own);
                continue;
            };
            let middle = cell[axis].low.midpoint(cell[axis].high);
            let [mut below, mut above] = [cell.clone(), cell];
            (below[axis].high, above[axis].low) = (middle, middle);
            waiting.extend([above, below]);
            cuts.push(Some(Cut { axis, at: middle / half }));
            cells += 1;
        }
        let partition =
            Partition { bounds: vec![Span { low: -1.0, high: 1.0 }; inputs.len()], cuts };
        Ok(Some(fixed::network(bits, [inputs, outputs], (partition, degree), coefficients)))
    }

    /// The coefficients of `terms` for each output, in codes, and the size of what they leave out along
    /// each input. They are those of a longer Chebyshev series, cut short, which is close to the best.
    fn interpolate(&self, cell: &[Span], terms: &[Powers]) -> (Vec<f64>, [f64; 2]) {
        let (outputs, degree) = (&self.reference.outputs, usize::from(terms[terms.len() - 1][0]));
        let count = (degree + 2).next_power_of_two() + 1;
        let last = half_range(self.reference.bits) - 1.0;
        // Along a side of a single code, a constant is exact.
        let nodes = |span: &Span| match span.width() {
            1.0 => vec![span.low],
            // The last cell ends one code beyond the domain. In a narrow one, leaving that code out would make
            // the series extrapolate too far.
            64.0.. => chebyshev::nodes(Span { high: span.high.min(last), ..*span }, count),
            _ => chebyshev::nodes(*span, count),
        };
        let axes: Vec<Vec<f64>> = cell.iter().map(nodes).collect();
        let mut values = self.reference.values(&product(&axes), &[0.0; 2]);
        for (value, own) in values.iter_mut().zip(outputs.iter().cycle()) {
            *value = (*value - own.offset) / own.step;
        }
        let lengths = [0, 1].map(|axis| axes.get(axis).map_or(1, Vec::len));
        let mut tensor = Tensor::new(vec![lengths[0], lengths[1], outputs.len()], values);
        for (axis, nodes) in axes.iter().enumerate() {
            tensor = chebyshev::interpolate(&tensor, axis, cell[axis], nodes);
        }
        let mut tails = [0.0; 2];
        for (place, own) in tensor.data.chunks_mut(outputs.len()).enumerate() {
            let term = [place / lengths[1], place % lengths[1]];
            if term[0] + term[1] > degree {
                let size: f64 = own.iter().map(|c| c.abs()).sum();
                (0..2).for_each(|axis| tails[axis] += size * term[axis] as f64);
                own.fill(0.0);
            }
        }
        for (axis, length) in lengths.into_iter().enumerate() {
            tensor = tensor.apply(axis, &chebyshev::to_powers(length));
        }
        let coefficient = |output: usize, term: &Powers| match term.map(usize::from) {
            [i, j, _] if i < lengths[0] && j < lengths[1] => {
                tensor.data[(i * lengths[1] + j) * outputs.len() + output]
            }
            _ => 0.0,
        };
        let all =
            (0..outputs.len()).flat_map(|output| terms.iter().map(move |term| (output, term)));
        (all.map(|(output, term)| coefficient(output, term)).collect(), tails)
    }

    fn is_close(&self, cell: &[Span], terms: &[Powers], coefficients: &[f64]) -> bool {
        let (reference, outputs) = (self.reference, self.rooms.len());
        let is_inside = |codes: &&Vec<f64>| {
            codes.iter().zip(cell).all(|(code, span)| (span.low..span.high).contains(code))
        };
        let mut codes = codes_in(cell, TRIED[cell.len() - 1]);
        codes.extend(self.misses.iter().filter(is_inside).flatten());
        let truths = reference.blurred(&codes);
        coefficients.chunks(terms.len()).enumerate().all(|(output, own)| {
            let (scaling, half) = (reference.outputs[output], half_range(reference.bits));
            let size: f64 = own.iter().map(|c| c.abs()).sum();
            // Some other cell's coefficients add up to the range, at least.
            let Some(guard) = guard_bits(size.max(half)).filter(|_| size <= MAX_GROWTH * half)
            else {
                return false;
            };
            let rounded = scaling.step * rounding(terms.len(), guard);
            codes.chunks(cell.len()).zip(truths.chunks(outputs)).all(|(codes, truths)| {
                let t = [0, cell.len() - 1].map(|axis| cell[axis].frame().apply(codes[axis]));
                let term = |(c, term): (&f64, &Powers)| {
                    c * t[0].powi(term[0].into()) * t[1].powi(term[1].into())
                };
                let (truth, value) = (truths[output], own.iter().zip(terms).map(term).sum());
                let (error, floor) = ((scaling.real(value) - truth[0]).abs(), truth[1] + rounded);
                error <= ABOVE_THE_FLOOR * floor
                    || reference.measured(output, CAUTION * error + floor, truth)
                        <= self.rooms[output]
            })
        })
    }
}
