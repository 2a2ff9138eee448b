//! A network in fixed point. [`Fixed::value`] is the definition of `q15` and `q31`, which the C
//! export prints.
//!
//! Such a network maps each input so that its range covers all the codes of the precision, from −1 to just
//! under 1. Its pieces halve that box again and again, so the leading bits of the codes find the cell and
//! the others are the place in it. They give each output as a code, which a last layer scales.

use super::{Builder, Layer, Network, Pieces, Powers, Row};
use crate::geometry::{
    partition::Partition,
    region::{Frame, Span},
};

/// Sums stay this far below 2³¹, which leaves room for their rounding.
const LARGEST_SUM: f64 = 2_147_000_000.0;
/// Codes are shifted by less than the width of their type.
const GUARD_BITS: std::ops::RangeInclusive<i32> = -30..=30;

/// A code q stands for offset + step·q.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    pub offset: f64,
    pub step: f64,
}

impl Scaling {
    /// The least code stands for the low end of `span`, and the greatest for the high end.
    pub fn over(span: Span, bits: u32) -> Self {
        let half = half_range(bits);
        let step = span.width() / (2.0 * half - 1.0);
        Self { offset: span.low + half * step, step }
    }

    pub fn real(self, code: f64) -> f64 {
        self.offset + self.step * code
    }
}

/// The codes of this many `bits` lie from minus this to one below it.
pub fn half_range(bits: u32) -> f64 {
    f64::from(1u32 << (bits - 1))
}

/// All terms up to a total `degree`, ascending.
pub fn terms(inputs: usize, degree: u8) -> Vec<Powers> {
    let second = |first: u8| if inputs == 2 { degree - first } else { 0 };
    (0..=degree).flat_map(|i| (0..=second(i)).map(move |j| [i, j, 0])).collect()
}

/// The network of polynomials in [`terms`] whose values are codes.
pub fn network(
    bits: u32,
    [inputs, outputs]: [&[Scaling]; 2],
    (partition, degree): (Partition, u8),
    coefficients: Vec<f64>,
) -> Network {
    let frame =
        |own: &Scaling| Frame { centre: own.offset, scale: 1.0 / (own.step * half_range(bits)) };
    let mut builder = Builder::new(inputs.iter().map(frame).collect());
    let codes = builder.push(Layer::Pieces(Pieces {
        inputs: (0..).take(inputs.len()).collect(),
        outputs: outputs.len(),
        partition,
        powers: terms(inputs.len(), degree),
        coefficients,
    }));
    let row =
        |(code, own): (_, &Scaling)| Row { weights: vec![(code, own.step)], bias: own.offset };
    let rows = codes.into_iter().zip(outputs).map(row).collect();
    let values = builder.push(Layer::Sparse { rows });
    builder.finish(values)
}

#[derive(Clone, Debug)]
pub struct Fixed {
    pub bits: u32,
    pub inputs: Vec<Scaling>,
    pub outputs: Vec<Scaling>,
    pub degree: u8,
    /// For each fork: the input that it halves, and the nodes of its two halves. Cells come after the forks.
    pub axes: Vec<usize>,
    pub sides: Vec<usize>,
    /// The bits that sums have below the last of an output. It is negative if they have fewer.
    pub guard: i32,
    /// By cell, then by output, then from the highest term down.
    pub coefficients: Vec<i32>,
}

impl Fixed {
    /// None unless `network` has the form that [`network`] gives.
    pub fn of(network: &Network, bits: u32) -> Option<Self> {
        let [Layer::Pieces(pieces), Layer::Sparse { rows }] = &network.layers[..] else {
            return None;
        };
        let (count, degree) = (network.frames.len(), pieces.powers.last()?[0]);
        let is_plain = count <= 2
            && pieces.inputs.iter().copied().eq(0..count as u32)
            && pieces.powers == terms(count, degree)
            && is_halved(&pieces.partition, bits);
        let output = |&value: &u32| {
            let place = (value as usize).checked_sub(count + pieces.outputs)?;
            let Row { weights, bias } = rows.get(place)?;
            let [(code, step)] = weights[..] else { return None };
            let own = (code as usize).checked_sub(count).filter(|&own| own < pieces.outputs)?;
            Some((own, Scaling { offset: *bias, step }))
        };
        let outputs = network.outputs.iter().map(output).collect::<Option<Vec<_>>>()?;
        let length = pieces.powers.len();
        let size = |own: &[f64]| own.iter().map(|c| c.abs()).sum::<f64>();
        let largest = pieces.coefficients.chunks(length).map(size).fold(0.0, f64::max);
        let guard = guard_bits(largest).filter(|_| is_plain)?;
        let cells = pieces.coefficients.chunks(length * pieces.outputs);
        let kept = cells.flat_map(|cell| {
            outputs.iter().flat_map(move |own| cell[own.0 * length..][..length].iter().rev())
        });
        let forks = pieces.partition.tree().forks;
        let input = |own: &Frame| Scaling {
            offset: own.centre,
            step: 1.0 / (own.scale * half_range(bits)),
        };
        Some(Self {
            bits,
            inputs: network.frames.iter().map(input).collect(),
            degree,
            axes: forks.iter().map(|fork| fork.cut.axis).collect(),
            sides: forks.iter().flat_map(|own| own.sides).map(|s| s.number(forks.len())).collect(),
            guard,
            coefficients: kept.map(|c| (c * f64::from(guard).exp2()).round() as i32).collect(),
            outputs: outputs.iter().map(|own| own.1).collect(),
        })
    }

    /// The code of `output` for the `codes` of the inputs.
    pub fn value(&self, codes: &[i32], output: usize) -> i32 {
        const TOP: u32 = 1 << 31;
        let (unused, forks) = (32 - self.bits, self.axes.len());
        let mut places =
            [0, 1].map(|axis| codes.get(axis).map_or(0, |q| (q << unused) as u32) ^ TOP);
        let mut node = 0;
        while let Some(&axis) = self.axes.get(node) {
            node = self.sides[2 * node + usize::from(places[axis] >= TOP)];
            places[axis] <<= 1;
        }
        let t = places.map(|place| i64::from((place ^ TOP) as i32 >> unused));
        let start = ((node - forks) * self.outputs.len() + output) * self.terms();
        let mut coefficients = self.coefficients[start..].iter().map(|&c| i64::from(c));
        let step = |sum: i64, axis: usize, term: i64| ((sum * t[axis]) >> (self.bits - 1)) + term;
        let sum = (1..=usize::from(self.degree) + 1).fold(0, |sum, length| {
            let run = coefficients.by_ref().take(if codes.len() == 2 { length } else { 1 });
            step(sum, 0, run.fold(0, |inner, c| step(inner, 1, c)))
        });
        let code = match self.guard {
            1.. => ((sum >> (self.guard - 1)) + 1) >> 1,
            _ => sum << -self.guard,
        };
        let half = 1 << (self.bits - 1);
        code.clamp(-half, half - 1) as i32
    }

    pub fn terms(&self) -> usize {
        let length = usize::from(self.degree) + 1;
        if self.inputs.len() == 2 { length * (length + 1) / 2 } else { length }
    }

    /// The size of the export's tables.
    pub fn bytes(&self) -> usize {
        let (forks, link) = (self.axes.len(), if self.sides.len() < 256 { 1 } else { 2 });
        size_of_val(&self.coefficients[..]) + forks * (2 * link + self.inputs.len() - 1)
    }
}

/// For polynomials whose coefficients add up to this `size`, in codes.
pub fn guard_bits(size: f64) -> Option<i32> {
    GUARD_BITS.rev().find(|&guard| size * f64::from(guard).exp2() <= LARGEST_SUM)
}

/// The most codes by which the integers can differ from the polynomial, short of saturating. Each term
/// has a rounded coefficient and a truncated product.
pub fn rounding(terms: usize, guard: i32) -> f64 {
    0.5 + 1.5 * terms as f64 * f64::from(-guard).exp2()
}

fn is_halved(partition: &Partition, bits: u32) -> bool {
    let mut waiting = vec![partition.bounds.clone()];
    let is_whole = partition.bounds.iter().all(|span| [span.low, span.high] == [-1.0, 1.0]);
    is_whole
        && partition.cuts.iter().all(|cut| {
            let (Some(cell), Some(cut)) = (waiting.pop(), cut) else { return true };
            let span = cell[cut.axis];
            let [mut below, mut above] = [cell.clone(), cell];
            (below[cut.axis].high, above[cut.axis].low) = (cut.at, cut.at);
            waiting.extend([above, below]);
            cut.at == span.low.midpoint(span.high) && span.width() * half_range(bits) >= 2.0
        })
}
