//! The kernels of a layer of pieces, with the library's choice among them.
//!
//! Points of one cell share their coefficients, and a large batch is sorted to make that so. Few cells
//! are picked from registers, and with one input each point loads its own. All else takes the plain loop.

use std::fmt::Write;

use mulnet_runtime::{
    accuracy::precision::Precision,
    eval::{Processor, Target},
    geometry::region::Frame,
    network::{Arithmetic, Value},
};

use super::blanks::{Blanks, Vectors};
use crate::code::{
    cells::Lookup,
    expression::Symbolic,
    kernel::Kernel,
    loops::{Phrase, Type},
    text::{Template, wrapped},
};

/// The buckets of this many cells take 128 kB of the stack.
const MAX_SORTED_CELLS: usize = 1024;

pub(super) struct PieceKernels<'a> {
    vectors: &'a Vectors<'a>,
    template: Template,
    kernel: Kernel,
    cells: &'a Lookup,
    /// What the names of its functions and of its tables start with.
    name: String,
    tables: String,
}

impl<'a> PieceKernels<'a> {
    /// For the layer of pieces of this `index`.
    pub fn new(vectors: &'a Vectors<'a>, index: usize) -> Self {
        let (routine, kernel) = (vectors.routine, Kernel::Pieces(index));
        Self {
            vectors,
            template: vectors.template.with_text(include_str!("../templates/pieces.txt")),
            kernel,
            cells: &routine.cells[index].0,
            name: format!("{}_block_{}", vectors.job.name, kernel.name()),
            tables: format!("{}_{}", routine.name, kernel.name()),
        }
    }

    pub fn fill(&self, section: &str, own: &Blanks) -> String {
        let table = &self.cells.table;
        let input = match table.inputs[..] {
            [slot] => slot.to_string(),
            _ => format!("{}_inputs[node]", self.tables),
        };
        let common: &Blanks = &[
            ("KERNEL", &self.name),
            ("TABLES", &self.tables),
            ("INPUT", &input),
            ("AXES", &table.inputs.len()),
            ("WIDTH", &table.outputs),
            ("HEADER", &table.header()),
            ("LENGTH", &table.output_stride()),
            ("STRIDE", &table.cell_stride()),
            ("FORKS", &self.cells.forks()),
            ("CELLS", &self.cells.layout.cells),
        ];
        self.vectors.fill_in(&self.template, section, &[own, common].concat())
    }

    /// The layer's function for a block, after all that it and [`Self::sorted`] call.
    pub fn functions(&self) -> String {
        let (cells, polynomials) = (self.cells, self.polynomials());
        let in_cell = || self.fill("in cell", &[("POLYNOMIALS", &polynomials)]);
        if cells.forks() == 0 {
            return in_cell() + &self.fill("one cell", &[]);
        }
        let (helpers, by_rows) = match cells.table.inputs.len() {
            1 => (String::new(), self.find() + &self.fill("one input", &[])),
            _ => (
                self.sorted_from().map(|_| self.find() + &in_cell()).unwrap_or_default(),
                self.vectors.routine.block_kernel(self.vectors.c, self.kernel, &self.name),
            ),
        };
        if self.vectors.job.precision == Precision::F32
            || !Target::named(Processor::Avx512).picks(&cells.layout)
        {
            return helpers + &by_rows;
        }
        let own: &Blanks = &[
            ("ROWS", &self.transposed()),
            ("SEARCH", &self.search()),
            ("POLYNOMIALS", &polynomials),
            ("OTHERWISE", &by_rows),
        ];
        helpers + &self.fill("picks", own)
    }

    /// The function `{name}_sort`, if this layer is the whole network and gains by sorting.
    pub fn sorted(&self) -> Option<String> {
        let [wide, narrow] = self.sorted_from()?;
        Some(self.fill("sorted", &[("WIDELEAST", &wide), ("LEAST", &narrow)]))
    }

    /// The least batch to sort with AVX-512 and without, or 0 for none.
    fn sorted_from(&self) -> Option<[usize; 2]> {
        let Vectors { job, routine, .. } = self.vectors;
        let is_alone = routine.steps.len() == 1
            && job.network().frames.iter().all(|&frame| frame == Frame::IDENTITY);
        let least = [Processor::Avx512, Processor::Avx2].map(|processor| {
            let least = Target::named(processor).sorted_from(&self.cells.layout);
            least.map_or(0, |least| least.max(routine.lanes()))
        });
        (is_alone && self.cells.layout.cells <= MAX_SORTED_CELLS && least != [0; 2])
            .then_some(least)
    }

    fn find(&self) -> String {
        let (on, mut strips) = (&mut Symbolic::new(self.vectors.c), String::new());
        for (own, slot) in self.cells.lattice.iter().zip(&self.cells.table.inputs) {
            let [low, scale, last] =
                [own.low, own.scale, (own.count - 1) as f64].map(|x| on.constant(x));
            let blanks: &Blanks = &[
                ("SLOT", slot),
                ("LOW", &low),
                ("SCALE", &scale),
                ("LAST", &last),
                ("COUNT", &own.count),
            ];
            strips.extend((own.count > 1).then(|| self.fill("strip", blanks)));
        }
        self.fill("find", &[("STRIPS", &strips)])
    }

    /// Horner's rule written out, with one sum for each input.
    fn polynomials(&self) -> String {
        let (table, mut steps) = (&self.cells.table, String::new());
        let last = table.inputs.len() - 1;
        let mut line = |name: &str, axis: usize, rest: String| {
            let _ = writeln!(steps, "            MULNET_{name}(sums[{axis}], t[{axis}], {rest});");
        };
        let mut is_first = [true; 2];
        for run in &self.cells.runs {
            line("RUN", last, format!("{}, {}, {}", run.start, run.length, table.lanes));
            for axis in (0..last).rev().filter(|&axis| axis > 0 || run.is_last) {
                line("STEP", axis, format!("sums[{}], {}", axis + 1, u8::from(is_first[axis])));
                is_first[axis] = axis > 0 && run.is_last;
            }
        }
        let map =
            |(axis, slot): (usize, &Value)| self.fill("map", &[("AXIS", &axis), ("SLOT", slot)]);
        let map: String = table.inputs.iter().enumerate().map(map).collect();
        self.fill("polynomials", &[("MAP", &map), ("STEPS", &steps)])
    }

    /// The last cell is repeated to fill the registers.
    fn transposed(&self) -> String {
        let (table, c) = (&self.cells.table, self.vectors.c);
        let cells = || {
            let all = 0..Target::named(Processor::Avx512).pickable_cells();
            all.map(|cell| cell.min(self.cells.layout.cells - 1))
        };
        let rows =
            [(&self.cells.corners, table.inputs.len()), (&table.numbers, table.cell_stride())];
        let on = &mut Symbolic::new(c);
        let mut numbers = Vec::new();
        for (all, stride) in rows {
            for row in 0..stride {
                numbers.extend(cells().map(|cell| on.constant(all[cell * stride + row])));
            }
        }
        let name = format!("{}_picks", self.tables);
        c.phrase(Phrase::Table(Type::Real, &name, numbers.len(), &wrapped(&numbers, ",")))
    }

    fn search(&self) -> String {
        let inputs = &self.cells.table.inputs;
        if inputs.len() == 1 {
            let rounds = self.cells.layout.cells.next_power_of_two().ilog2();
            return self.fill("bisect", &[("ROUNDS", &rounds)]);
        }
        let width = Target::named(Processor::Avx512).pickable_cells();
        let is_past = |(axis, slot): (usize, _)| {
            format!("(MULNET_SLOT({slot}) >= {}_picks[{} + cell])", self.tables, axis * width)
        };
        let tests: Vec<String> = inputs.iter().enumerate().map(is_past).collect();
        self.fill("scan", &[("PAST", &tests.join(" & "))])
    }
}
