//! Single points of the usual network of one input: one layer, which needs no scratch memory.

use super::{
    isa::{Machine, Task},
    kernels,
    lanes::Register,
    locate::Locator,
};
use crate::{
    accuracy::precision::Precision,
    geometry::region::{Frame, LATTICE_CELLS, Span},
    network::{
        CellTable, Layer, Valid,
        arithmetic::{Blocks, into_blocks},
    },
};

#[derive(Debug)]
pub(super) struct Shortcut {
    span: Span,
    body: OnlyLayer,
}

#[derive(Debug)]
enum OnlyLayer {
    Series(Frame, Blocks),
    /// The numbers of a [`CellTable`]: for each piece, its frame and `terms` coefficients.
    Pieces {
        locator: Locator,
        table: Vec<f64>,
        terms: usize,
    },
}

/// Horner's rule is written out for up to this many terms, which spares it a loop's bookkeeping.
const MAX_TERMS: usize = 28;

impl Shortcut {
    pub fn new(network: &Valid, inputs: &[(Span, Frame)]) -> Option<Self> {
        let (&[(span, frame)], [layer], [1]) = (inputs, &network.layers[..], &network.outputs[..])
        else {
            return None;
        };
        let body = match layer {
            Layer::Series { coefficients, .. } => {
                OnlyLayer::Series(frame, into_blocks(coefficients[0].clone()))
            }
            Layer::Pieces(pieces)
                if frame == Frame::IDENTITY
                    && (pieces.inputs.len(), pieces.outputs) == (1, 1)
                    && pieces.powers.len() <= MAX_TERMS =>
            {
                // A point that has to descend the tree costs a mispredicted branch, so the table is generous.
                OnlyLayer::Pieces {
                    locator: Locator::new(&pieces.partition, LATTICE_CELLS),
                    table: CellTable::new(pieces, Precision::F64, 1).numbers,
                    terms: pieces.powers.len(),
                }
            }
            _ => return None,
        };
        Some(Self { span, body })
    }
}

impl Task for (&Shortcut, f64) {
    type Output = f64;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> f64 {
        let (Shortcut { span, body }, x) = self;
        if !span.contains(x) {
            return f64::NAN;
        }
        let value: V = match body {
            OnlyLayer::Series(frame, blocks) => kernels::series(blocks, V::splat(frame.apply(x))),
            OnlyLayer::Pieces { locator, table, terms } => {
                // SAFETY: the entry is an offset of the only axis, and the table has a row for each cell.
                let row = unsafe {
                    let cell = locator.descend(locator.start(locator.offset(0, x)), &[x]);
                    table.get_unchecked(cell * (2 + terms)..(cell + 1) * (2 + terms))
                };
                let [centre, scale, coefficients @ ..] = row else { return f64::NAN };
                let t = V::splat((x - centre) * scale);
                macro_rules! by_length {
                    ($($length:literal)*) => {
                        match coefficients.len() {
                            $($length => horner(&coefficients[..$length], t),)*
                            _ => V::splat(f64::NAN),
                        }
                    };
                }
                by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28)
            }
        };
        let mut lanes = [0.0; W];
        // SAFETY: a register has `W` lanes.
        unsafe { value.store(lanes.as_mut_ptr()) };
        lanes[0]
    }
}

#[inline(always)]
fn horner<V: Register<W>, const W: usize>(coefficients: &[f64], t: V) -> V {
    let mut sum = V::splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(t, V::splat(coefficient));
    }
    sum
}
