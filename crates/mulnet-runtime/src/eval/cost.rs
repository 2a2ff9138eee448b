//! What a layer of pieces costs with each of its kernels, in cycles a point.
//!
//! The evaluator chooses a kernel by it, and a fit chooses a layout. It knows only the width of a
//! vector and the sizes of the caches. Moving a point in and out is left out, since all kernels pay it.

use std::sync::OnceLock;

use super::{
    horner::header,
    isa::{Isa, Processor},
    locate::Lattice,
};
use crate::{
    geometry::partition::Partition,
    network::{Pieces, Powers, row_lanes},
};

/// Two registers of AVX-512 hold one number of this many cells.
pub(super) const PICKED_CELLS: usize = 16;

/// The size of a layer of pieces, in the terms that its cost depends on.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub inputs: usize,
    pub outputs: usize,
    pub cells: usize,
    /// Of one polynomial: its terms, and their runs along the last input.
    terms: usize,
    runs: usize,
    /// The same in rows of the table, and the rows along the first input alone.
    rows: usize,
    runs_of_rows: usize,
    first_rows: usize,
    /// The bytes with which cells are found, and the share of points that descend the tree.
    locator_bytes: usize,
    straddling: f64,
}

impl Layout {
    /// Of one cell.
    pub fn new(inputs: usize, outputs: usize, powers: &[Powers]) -> Self {
        let count =
            |is_counted: &dyn Fn(&&Powers) -> bool| powers.iter().filter(is_counted).count();
        let starts_row = |term: &&Powers| usize::from(term[0]) % row_lanes(inputs) == 0;
        let ends_run = |term: &&Powers| term[inputs - 1] == 0;
        Self {
            inputs,
            outputs,
            cells: 1,
            terms: powers.len(),
            runs: count(&ends_run),
            rows: count(&starts_row),
            runs_of_rows: count(&|term| starts_row(term) && ends_run(term)),
            first_rows: count(&|term| starts_row(term) && term[1..] == [0, 0]),
            locator_bytes: size_of::<u32>(),
            straddling: 0.0,
        }
    }

    /// With the cells of an even lattice, which no others of that number beat.
    pub fn with_cells(self, cells: usize) -> Self {
        Self { cells, locator_bytes: size_of::<u32>() * cells, straddling: 0.0, ..self }
    }

    pub fn with_partition(self, partition: &Partition) -> Self {
        let (lattice, cells) = (Lattice::new(partition), partition.cell_count());
        Self { cells, locator_bytes: lattice.bytes(cells), straddling: lattice.straddling, ..self }
    }

    pub fn of(pieces: &Pieces) -> Self {
        Self::new(pieces.inputs.len(), pieces.outputs, &pieces.powers)
            .with_partition(&pieces.partition)
    }

    fn cell_bytes(&self) -> usize {
        let lanes = row_lanes(self.inputs);
        let numbers = header(self.inputs) + self.outputs * self.rows * lanes;
        size_of::<f64>() * numbers
    }

    pub fn parameters(&self) -> usize {
        self.cells * (self.outputs * self.terms + 1) - 1
    }

    /// Its table takes whole cache lines.
    pub fn bytes(&self) -> usize {
        (self.cells * self.cell_bytes()).next_multiple_of(LINE as usize) + self.locator_bytes
    }
}

/// A processor, as far as costs depend on it.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub processor: Processor,
    /// The bytes of the first and the second cache of data.
    caches: [f64; 2],
}

/// The least that processors with vectors of the last ten years commonly have.
const COMMON_CACHES: [f64; 2] = [32_768.0, 524_288.0];
/// The points that pass through take the rest of a cache.
const SHARE_OF_CACHE: f64 = 0.7;
const LINE: f64 = 64.0;
/// The cycles for a line that the first cache misses, and more if the second does, with many under way.
const MISSES: [f64; 2] = [1.2, 5.0];
/// The cycles to find a point's cell: in all, and for each input.
const LOCATING: [f64; 2] = [1.0, 0.5];
/// The cycles more for a point that descends the tree, mostly in mispredicted branches.
const DESCENDING: f64 = 50.0;
/// With one input, the cycles for each pair of numbers.
const PAIR: f64 = 0.65;
/// And those to find its row.
const ADDRESSING: f64 = 1.2;
/// With more: to map each input, for a row, for a run of rows, and to transpose and sum a row.
const ROW_MAPPING: f64 = 2.2;
const ROW: f64 = 0.55;
const RUN_OF_ROWS: f64 = 0.5;
const TRANSPOSING: f64 = 1.2;
/// The cycles to put a point in a bucket and to take it out again: in all, and for each input and output.
const SORTING: [f64; 2] = [6.0, 1.0];
/// The points that are read while a bucket fills, over those that wait. Cells differ in their shares.
const READ_MEANWHILE: f64 = 2.0;
/// The instructions that a run takes beside those of its terms.
const RUN: f64 = 1.0;
/// Permutes and comparisons share a port, so pieces that are picked take this much longer.
const PERMUTING: f64 = 1.15;
/// For a point alone: the cycles to find its cell, and those of a step that waits for the one before.
const LOCATING_ALONE: f64 = 12.0;
const DEPENDENT_STEP: f64 = 2.0;

impl Target {
    /// The processor that this runs on, with the kernels of `isa`.
    pub fn of(isa: Isa) -> Self {
        static CACHES: OnceLock<[f64; 2]> = OnceLock::new();
        let caches = *CACHES.get_or_init(|| caches().unwrap_or(COMMON_CACHES));
        Self { processor: isa.processor(), caches }
    }

    /// A processor that is only named. It gives the same costs on every machine.
    pub fn named(processor: Processor) -> Self {
        Self { processor, caches: COMMON_CACHES }
    }

    /// The cycles a point of one vector instruction, two of which run in each cycle.
    pub fn instruction(&self) -> f64 {
        0.5 / self.processor.lanes() as f64
    }

    /// The most cells whose numbers can be picked from registers.
    pub fn pickable_cells(&self) -> usize {
        if self.processor == Processor::Avx512 { PICKED_CELLS } else { 0 }
    }

    /// In a large batch, and in one too small to sort.
    pub fn in_batches(&self, layout: &Layout) -> [f64; 2] {
        let unsorted = match layout.cells {
            _ if self.processor == Processor::Scalar => return [self.alone(layout); 2],
            1 => self.in_cell(layout),
            _ if self.picks(layout) => self.picked(layout),
            _ => self.by_rows(layout),
        };
        [self.sorted(layout).min(unsorted), unsorted]
    }

    /// Whether picking is its fastest kernel for points that are not sorted.
    pub fn picks(&self, layout: &Layout) -> bool {
        (2..=self.pickable_cells()).contains(&layout.cells)
            && self.picked(layout) < self.by_rows(layout)
    }

    /// The least batch in which sorting makes up for the buckets that end half empty.
    pub fn sorted_from(&self, layout: &Layout) -> Option<usize> {
        let [large, small] = self.in_batches(layout);
        let waste = 0.5 * (layout.cells * self.bucket()) as f64 * (large - self.locating(layout));
        (large < small).then(|| (waste / (small - large)) as usize)
    }

    fn bucket(&self) -> usize {
        8 * self.processor.lanes()
    }

    /// The cycles to fetch a line at random from so many `bytes`.
    fn line(&self, bytes: f64) -> f64 {
        let missed = |cache: f64| (1.0 - SHARE_OF_CACHE * cache / bytes).max(0.0);
        self.caches.into_iter().zip(MISSES).map(|(cache, cost)| cost * missed(cache)).sum()
    }

    fn locating(&self, layout: &Layout) -> f64 {
        LOCATING[0] + LOCATING[1] * layout.inputs as f64 + DESCENDING * layout.straddling
    }

    fn in_cell(&self, layout: &Layout) -> f64 {
        let each = layout.terms as f64 + RUN * layout.runs as f64;
        (2.0 * layout.inputs as f64 + layout.outputs as f64 * each) * self.instruction()
    }

    fn picked(&self, layout: &Layout) -> f64 {
        let search = match layout.inputs {
            1 => 4 * layout.cells.next_power_of_two().ilog2() as usize,
            inputs => 2 * inputs * (layout.cells - 1),
        };
        (search as f64 * self.instruction() + 2.0 * self.in_cell(layout)) * PERMUTING
    }

    fn by_rows(&self, layout: &Layout) -> f64 {
        let outputs = layout.outputs as f64;
        let arithmetic = match layout.inputs {
            1 => ADDRESSING + PAIR * outputs * (1 + layout.rows) as f64,
            inputs => {
                let each = ROW * layout.rows as f64
                    + RUN_OF_ROWS * layout.runs_of_rows as f64
                    + TRANSPOSING * layout.first_rows as f64;
                ROW_MAPPING * inputs as f64 + outputs * each
            }
        };
        // A row takes two vectors where they hold only two doubles.
        let vectors = (4.0 / self.processor.lanes() as f64).max(1.0);
        self.locating(layout) + vectors * arithmetic + self.fetching(layout)
    }

    /// Of a cell's numbers, from wherever the table lies.
    fn fetching(&self, layout: &Layout) -> f64 {
        (layout.cell_bytes() as f64 / LINE + 0.5) * self.line(layout.bytes() as f64)
    }

    fn sorted(&self, layout: &Layout) -> f64 {
        if layout.inputs == 1 || layout.cells == 1 {
            return f64::INFINITY;
        }
        let (numbers, bucket) = (layout.inputs + layout.outputs, self.bucket() as f64);
        let waiting =
            READ_MEANWHILE * layout.cells as f64 * bucket * (size_of::<f64>() * numbers + 4) as f64;
        // A point that has waited fetches its inputs and the room for its results again.
        let lines = numbers as f64 + layout.cell_bytes() as f64 / LINE / bucket;
        self.locating(layout)
            + SORTING[0]
            + SORTING[1] * numbers as f64
            + lines * self.line(waiting + layout.bytes() as f64)
            + self.in_cell(layout)
    }

    fn alone(&self, layout: &Layout) -> f64 {
        let steps = layout.first_rows * row_lanes(layout.inputs);
        let summing = if layout.inputs == 1 { 0 } else { layout.rows + layout.runs_of_rows };
        let each = DEPENDENT_STEP * steps as f64 + summing as f64;
        LOCATING_ALONE
            + DESCENDING * layout.straddling
            + layout.outputs as f64 * each
            + self.fetching(layout)
    }
}

#[cfg(target_arch = "x86_64")]
fn caches() -> Option<[f64; 2]> {
    use raw_cpuid::{CacheType, CpuId};
    let size = |level: u8| {
        let mut all = CpuId::new().get_cache_parameters()?;
        let own =
            all.find(|own| own.level() == level && own.cache_type() != CacheType::Instruction)?;
        let ways = own.associativity() * own.physical_line_partitions();
        Some((ways * own.coherency_line_size() * own.sets()) as f64)
    };
    Some([size(1)?, size(2)?])
}

/// Other processors tell only their operating system.
#[cfg(not(target_arch = "x86_64"))]
fn caches() -> Option<[f64; 2]> {
    None
}
