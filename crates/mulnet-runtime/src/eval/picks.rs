//! The AVX-512 kernel for up to 16 pieces.
//!
//! One coefficient of all the pieces fits in two registers, and one permutation picks each point's
//! own. A term then costs two instructions for eight points, and no point needs a load of its own.

use std::arch::x86_64::*;

use super::{
    cost::PICKED_CELLS as CELLS,
    horner::{Numbers, Scheme, in_lanes, inputs},
    lanes::{Group, Lanes, x86::Avx512},
    tile::{Aligned, Slot, Tile},
};
use crate::{
    geometry::partition::Partition,
    network::{CellTable, MAX_PIECE_INPUTS},
};

#[derive(Debug)]
pub(super) struct Picks {
    cells: usize,
    /// The lower end of each cell along each input.
    ends: [[f64; CELLS]; MAX_PIECE_INPUTS],
    /// The table transposed: each number of a cell, for all the cells.
    rows: Aligned,
}

/// A row of the transposed table, and the cell of each of 8·`N` points.
#[derive(Clone, Copy)]
struct Picked<const N: usize>(*const f64, [__m512i; N]);

impl<const N: usize> Numbers<Group<Avx512, N>> for Picked<N> {
    #[inline(always)]
    unsafe fn get(self, index: usize) -> Group<Avx512, N> {
        let mut picked = Group::splat(0.0);
        for (number, &cells) in picked.0.iter_mut().zip(&self.1) {
            *number = unsafe { Avx512(pick(self.0.add(index * CELLS), cells)) };
        }
        picked
    }

    #[inline(always)]
    fn after(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count * CELLS), self.1)
    }
}

#[inline(always)]
unsafe fn pick(row: *const f64, cells: __m512i) -> __m512d {
    unsafe { _mm512_permutex2var_pd(_mm512_loadu_pd(row), cells, _mm512_loadu_pd(row.add(8))) }
}

impl Picks {
    pub fn new(partition: &Partition, table: &CellTable) -> Self {
        // No point compares as above NaN, so none is sent to a cell that does not exist.
        let (mut ends, mut rows) = ([[f64::NAN; CELLS]; MAX_PIECE_INPUTS], Aligned::new());
        let (cells, transposed) = (partition.cells(), rows.reserve(table.cell_stride() * CELLS));
        for (index, numbers) in table.numbers.chunks(table.cell_stride()).enumerate() {
            for ((ends, span), whole) in ends.iter_mut().zip(&cells[index]).zip(&partition.bounds) {
                ends[index] = if span.low == whole.low { f64::NEG_INFINITY } else { span.low };
            }
            transposed.chunks_mut(CELLS).zip(numbers).for_each(|(row, &own)| row[index] = own);
        }
        Self { cells: cells.len(), ends, rows }
    }

    /// It requires what `Patches::on_tile` requires.
    #[inline(never)]
    #[target_feature(enable = "avx512f,avx512dq")]
    pub unsafe fn run<const D: usize, const G: usize>(
        &self,
        scheme: &Scheme,
        x: &[*const f64; D],
        count: usize,
        tile: Tile,
        targets: &[Slot],
    ) {
        // Eight vectors of cells, of an input and of a sum leave no registers for more.
        if D == 1 && G == 0 {
            return unsafe { self.on_vectors::<8, D, G>(scheme, x, (tile, targets, 0)) };
        }
        for half in 0..count.div_ceil(32) {
            unsafe { self.on_vectors::<4, D, G>(scheme, x, (tile, targets, 32 * half)) };
        }
    }

    /// The 8·`N` points from `at` on.
    #[inline(always)]
    unsafe fn on_vectors<const N: usize, const D: usize, const G: usize>(
        &self,
        scheme: &Scheme,
        x: &[*const f64; D],
        (tile, targets, at): (Tile, &[Slot], usize),
    ) {
        unsafe {
            let x = inputs::<Group<Avx512, N>, D>(x, at);
            let cells = if D == 1 { self.bisect(&x[0].0) } else { self.scan(&x) };
            in_lanes::<_, D, G>(scheme, Picked(self.rows.as_ptr(), cells), x, (tile, targets, at));
        }
    }

    #[inline(always)]
    unsafe fn bisect<const N: usize>(&self, x: &[Avx512; N]) -> [__m512i; N] {
        unsafe {
            let mut cells = [_mm512_setzero_si512(); N];
            let mut half = self.cells.next_power_of_two() / 2;
            while half > 0 {
                for (cells, x) in cells.iter_mut().zip(x) {
                    let above = _mm512_or_si512(*cells, _mm512_set1_epi64(half as i64));
                    let end = pick(self.ends[0].as_ptr(), above);
                    let is_past = _mm512_cmp_pd_mask::<_CMP_GE_OQ>(x.0, end);
                    *cells = _mm512_mask_mov_epi64(*cells, is_past, above);
                }
                half /= 2;
            }
            cells
        }
    }

    /// In preorder, a point's cell is the last whose lower corner is below it.
    #[inline(always)]
    unsafe fn scan<const N: usize, const D: usize>(
        &self,
        x: &[Group<Avx512, N>; D],
    ) -> [__m512i; N] {
        unsafe {
            let mut cells = [_mm512_setzero_si512(); N];
            for cell in 1..self.cells.min(CELLS) {
                for (vector, cells) in cells.iter_mut().enumerate() {
                    let mut is_past = u8::MAX;
                    for (x, ends) in x.iter().zip(&self.ends) {
                        let (x, end) = (x.0[vector].0, _mm512_set1_pd(ends[cell]));
                        is_past = _mm512_mask_cmp_pd_mask::<_CMP_GE_OQ>(is_past, x, end);
                    }
                    *cells = _mm512_mask_mov_epi64(*cells, is_past, _mm512_set1_epi64(cell as i64));
                }
            }
            cells
        }
    }
}
