//! The AVX-512 kernel for up to 16 pieces.
//!
//! One coefficient of all the pieces fits in two registers, and one permutation picks each point's
//! own. A term then costs two instructions for eight points, and no point needs a load of its own.

use std::arch::x86_64::*;

use super::tile::{Aligned, MAX_TILE, Slot, Tile};
use crate::network::{Pieces, Runs, horner_order};

pub(super) const CELLS: usize = 16;

#[derive(Debug)]
pub(super) struct Picks {
    inputs: Vec<Slot>,
    cells: usize,
    runs: Runs,
    /// Rows of one number for each cell: the lower end, centre and scale along each input in turn,
    /// then the coefficients of each output in the order of `runs`.
    rows: Aligned,
}

const ROWS_PER_INPUT: usize = 3;

impl Picks {
    pub fn new(pieces: &Pieces) -> Self {
        let (cells, terms) = (pieces.partition.cells(), pieces.powers.len());
        let header = ROWS_PER_INPUT * pieces.inputs.len();
        let mut rows = Aligned::new();
        let table = rows.reserve((header + pieces.outputs * terms) * CELLS);
        // No point compares as above NaN, so none is sent to a cell that does not exist.
        table.fill(f64::NAN);
        let polynomials = pieces.coefficients.chunks(pieces.outputs * terms);
        for (index, (cell, polynomials)) in cells.iter().zip(polynomials).enumerate() {
            let geometry = cell.iter().zip(&pieces.partition.bounds).flat_map(|(span, whole)| {
                let low = if span.low == whole.low { f64::NEG_INFINITY } else { span.low };
                [low, span.frame().centre, span.frame().scale]
            });
            let coefficients = polynomials.chunks(terms).flat_map(|one| one.iter().rev().copied());
            for (row, number) in geometry.chain(coefficients).enumerate() {
                table[row * CELLS + index] = number;
            }
        }
        let runs = horner_order(&pieces.powers, 1).1;
        Self { inputs: pieces.inputs.clone(), cells: cells.len(), runs, rows }
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    /// Requires what [`Tile`] requires, and a tile of [`MAX_TILE`] points.
    #[target_feature(enable = "avx512f")]
    pub unsafe fn run(&self, tile: Tile, targets: &[Slot]) {
        unsafe {
            match self.inputs.len() {
                1 => self.run_in::<1, 8>(tile, targets),
                2 => self.run_in::<2, 8>(tile, targets),
                _ => self.run_in::<3, 8>(tile, targets),
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn run_in<const D: usize, const N: usize>(&self, tile: Tile, targets: &[Slot]) {
        use std::array::from_fn;
        // SAFETY: every row asked for below was written by `new`.
        let pick = |row: usize, cells: &[__m512i; N]| -> [__m512d; N] {
            let start = unsafe { self.rows.as_ptr().add(row * CELLS) };
            let (low, high) = unsafe { (_mm512_load_pd(start), _mm512_load_pd(start.add(8))) };
            from_fn(|v| _mm512_permutex2var_pd(low, cells[v], high))
        };
        let mul_add = |a: [__m512d; N], b: &[__m512d; N], c: [__m512d; N]| -> [__m512d; N] {
            from_fn(|v| _mm512_fmadd_pd(a[v], b[v], c[v]))
        };
        for at in (0..MAX_TILE).step_by(8 * N) {
            let mut t = [[_mm512_setzero_pd(); N]; D];
            for (axis, x) in t.iter_mut().enumerate() {
                *x = from_fn(|v| unsafe {
                    _mm512_loadu_pd(tile.row(self.inputs[axis]).add(at + 8 * v))
                });
            }

            let mut cells = [_mm512_setzero_si512(); N];
            if D == 1 {
                // Binary search among the lower ends.
                for level in (0..self.cells.next_power_of_two().ilog2()).rev() {
                    let above =
                        from_fn(|v| _mm512_or_si512(cells[v], _mm512_set1_epi64(1 << level)));
                    let ends = pick(0, &above);
                    for v in 0..N {
                        let past = _mm512_cmp_pd_mask::<_CMP_GE_OQ>(t[0][v], ends[v]);
                        cells[v] = _mm512_mask_mov_epi64(cells[v], past, above[v]);
                    }
                }
            } else {
                // In preorder, a point's cell is the last whose lower corner is below it.
                for cell in 1..self.cells {
                    let mut past = [u8::MAX; N];
                    for (axis, x) in t.iter().enumerate() {
                        let end = unsafe {
                            *self.rows.as_ptr().add(ROWS_PER_INPUT * axis * CELLS + cell)
                        };
                        for v in 0..N {
                            past[v] = _mm512_mask_cmp_pd_mask::<_CMP_GE_OQ>(
                                past[v],
                                x[v],
                                _mm512_set1_pd(end),
                            );
                        }
                    }
                    let index = _mm512_set1_epi64(cell as i64);
                    cells = from_fn(|v| _mm512_mask_mov_epi64(cells[v], past[v], index));
                }
            }
            for (axis, x) in t.iter_mut().enumerate() {
                let row = ROWS_PER_INPUT * axis;
                let (centre, scale) = (pick(row + 1, &cells), pick(row + 2, &cells));
                *x = from_fn(|v| _mm512_mul_pd(_mm512_sub_pd(x[v], centre[v]), scale[v]));
            }

            let mut row = ROWS_PER_INPUT * D;
            let mut sum_run = |length: usize| {
                let mut sum = pick(row, &cells);
                for term in row + 1..row + length {
                    sum = mul_add(sum, &t[D - 1], pick(term, &cells));
                }
                row += length;
                sum
            };
            for &target in targets {
                let mut sum = [_mm512_setzero_pd(); N];
                if D == 1 {
                    sum = sum_run(self.runs.len());
                } else {
                    for runs in &self.runs {
                        let mut inner = [_mm512_setzero_pd(); N];
                        if D == 2 {
                            inner = sum_run(runs.len());
                        } else {
                            for &length in runs {
                                inner = mul_add(inner, &t[1], sum_run(length));
                            }
                        }
                        sum = mul_add(sum, &t[0], inner);
                    }
                }
                for (v, value) in sum.into_iter().enumerate() {
                    unsafe { _mm512_storeu_pd(tile.row(target).add(at + 8 * v), value) };
                }
            }
        }
    }
}
