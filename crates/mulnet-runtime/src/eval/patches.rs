//! A layer of pieces, compiled: one table, the means to find a point's cell, and a choice of kernel.

use std::mem::MaybeUninit;

#[cfg(target_arch = "x86_64")]
use super::picks::Picks;
use super::{
    cost::{Layout, Target},
    horner::{Scheme, Shared, in_lanes, inputs},
    isa::{Isa, Machine, Task},
    lanes::{Group, Lanes, Register},
    locate::Locator,
    rows::{self, Located},
    tile::{Aligned, Slot, Tile},
};
use crate::{
    accuracy::precision::Precision,
    network::{CellTable, Pieces, row_lanes},
};

#[derive(Debug)]
pub(super) struct Patches {
    pub inputs: Vec<Slot>,
    pub cells: usize,
    pub locator: Locator,
    /// A batch of this many points is quicker if they are sorted by cell.
    pub sorted_from: Option<usize>,
    isa: Isa,
    scheme: Scheme,
    table: Aligned,
    #[cfg(target_arch = "x86_64")]
    picks: Option<Picks>,
}

impl Patches {
    pub fn new(pieces: &Pieces, isa: Isa) -> Self {
        let (target, layout) = (Target::of(isa), Layout::of(pieces));
        let cells = CellTable::new(pieces, Precision::F64, row_lanes(pieces.inputs.len()));
        let mut table = Aligned::new();
        table.reserve(cells.numbers.len())[..cells.numbers.len()].copy_from_slice(&cells.numbers);
        Self {
            inputs: pieces.inputs.clone(),
            cells: layout.cells,
            locator: Locator::new(&pieces.partition, cells.cell_stride()),
            sorted_from: target.sorted_from(&layout),
            isa,
            scheme: Scheme::new(pieces, &cells),
            table,
            #[cfg(target_arch = "x86_64")]
            picks: target.picks(&layout).then(|| Picks::new(&pieces.partition, &cells)),
        }
    }

    /// Picking reads a copy of the table in place of it.
    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.locator.bytes()
    }

    /// Whether its kernel has a use for vectors of more than four doubles.
    pub fn fills_wide_vectors(&self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.picks.is_some() {
            return true;
        }
        self.cells == 1
    }

    /// The rows of the layer's inputs, given those of a network that has no others.
    #[inline(always)]
    pub fn in_order<const D: usize>(&self, x: [*const f64; D]) -> [*const f64; D] {
        if D == 1 { x } else { std::array::from_fn(|axis| x[self.inputs[axis] as usize]) }
    }

    /// As one stage of a plan. It requires what [`Tile`] requires.
    pub unsafe fn run(&self, tile: Tile, targets: &[Slot]) {
        unsafe {
            match self.inputs.len() {
                1 => self.run_in::<1>(tile, targets),
                2 => self.run_in::<2>(tile, targets),
                _ => self.run_in::<3>(tile, targets),
            }
        }
    }

    unsafe fn run_in<const D: usize>(&self, tile: Tile, targets: &[Slot]) {
        let x = std::array::from_fn(|axis| unsafe { tile.row(self.inputs[axis]).cast_const() });
        unsafe { self.on_tile::<D, 0>(x, tile.points, tile, targets) }
    }

    /// For each output, writes the value and `G` slopes to its `targets`.
    ///
    /// # Safety
    /// `D` must be the number of inputs, and `G` be 0 or `D`. The tile must have one point, or at least
    /// those of this instruction set's. Each of `x` and each target must be a whole row of it, even if
    /// only the first `count` points are wanted.
    #[inline(always)]
    pub unsafe fn on_tile<const D: usize, const G: usize>(
        &self,
        x: [*const f64; D],
        count: usize,
        tile: Tile,
        targets: &[Slot],
    ) {
        let work = Work::<D, G> { patches: self, x, count, tile, targets };
        if tile.points == 1 {
            return self.isa.on_one_point(Alone(&work));
        }
        if self.cells == 1 {
            return self.isa.on_tiles(InCell(&work, 0));
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(picks) = &self.picks {
            return unsafe { picks.run::<D, G>(&self.scheme, &x, count, tile, targets) };
        }
        self.isa.on_quads(ByRows(&work))
    }

    /// Like [`Self::on_tile`], for a whole tile of points that all lie in `cell`.
    #[inline(always)]
    pub unsafe fn in_cell<const D: usize, const G: usize>(
        &self,
        cell: usize,
        x: [*const f64; D],
        tile: Tile,
        targets: &[Slot],
    ) {
        let work = Work::<D, G> { patches: self, x, count: tile.points, tile, targets };
        self.isa.on_tiles(InCell(&work, cell))
    }
}

/// The arguments of [`Patches::on_tile`], whose caller vouches for them. Each kernel is a function of
/// its own, so that it has all the registers.
struct Work<'a, const D: usize, const G: usize> {
    patches: &'a Patches,
    x: [*const f64; D],
    count: usize,
    tile: Tile,
    targets: &'a [Slot],
}

struct Alone<'a, const D: usize, const G: usize>(&'a Work<'a, D, G>);

impl<const D: usize, const G: usize> Task for Alone<'_, D, G> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) {
        let Work { patches, x: rows, tile, targets, .. } = self.0;
        let mut x = [0.0; D];
        for (x, row) in x.iter_mut().zip(rows) {
            *x = unsafe { **row };
        }
        unsafe {
            let cell = patches.table.as_ptr().add(patches.locator.place(&x));
            rows::of_one_point::<M::Quad, V, D, G>(&patches.scheme, cell, x, *tile, targets);
        }
    }
}

struct InCell<'a, const D: usize, const G: usize>(&'a Work<'a, D, G>, usize);

impl<const D: usize, const G: usize> Task for InCell<'_, D, G> {
    type Output = ();

    /// An input and two sums each take a quarter of the registers. Slopes leave half of that.
    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) {
        match G {
            0 => self.in_groups::<Group<M::Narrow, 4>>(),
            _ => self.in_groups::<Group<M::Narrow, 2>>(),
        }
    }
}

impl<const D: usize, const G: usize> InCell<'_, D, G> {
    #[inline(always)]
    fn in_groups<L: Lanes>(self) {
        let Self(&Work { patches, ref x, count, tile, targets }, cell) = self;
        let (scheme, mut at) = (&patches.scheme, 0);
        let cell = Shared(unsafe { patches.table.as_ptr().add(cell * scheme.cell_stride) });
        while at < count {
            unsafe { in_lanes::<L, D, G>(scheme, cell, inputs(x, at), (tile, targets, at)) };
            at += L::WIDTH;
        }
    }
}

struct ByRows<'a, const D: usize, const G: usize>(&'a Work<'a, D, G>);

impl<const D: usize, const G: usize> Task for ByRows<'_, D, G> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) {
        let &Work { patches: Patches { scheme, table, locator, .. }, ref x, count, tile, targets } =
            self.0;
        let mut room = MaybeUninit::uninit();
        let entries = &unsafe { locator.entries(x, count, &mut room) }[..count.next_multiple_of(8)];
        let located = Located { scheme, table: table.as_ptr(), locator, entries, x };
        unsafe {
            match D {
                1 => rows::of_one_input::<M::Quad, D, G>(located, tile, targets),
                _ => rows::of_several_inputs::<M::Quad, D, G>(located, tile, targets),
            }
        }
    }
}
