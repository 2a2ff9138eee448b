//! A layer of pieces as the flat table that the vector kernels, the tape and all exports read.

use super::{Pieces, Powers, Value};
use crate::{accuracy::precision::Precision, geometry::partition::Partition};

/// The terms of a polynomial in the order of Horner's rule, highest first, a row at a time. For each
/// row's worth of powers of the first input, and each power of the second, it gives the number of
/// powers of the third.
pub type Runs = Vec<Vec<usize>>;

/// The first term of each row of `lanes` coefficients, in the order of evaluation, and their runs.
pub fn horner_order(powers: &[Powers], lanes: usize) -> (Vec<Powers>, Runs) {
    let rows: Vec<Powers> =
        powers.iter().rev().filter(|term| usize::from(term[0]) % lanes == 0).copied().collect();
    let runs_of = |block: &[Powers]| block.chunk_by(|a, b| a[1] == b[1]).map(<[_]>::len).collect();
    let runs = rows.chunk_by(|a, b| a[0] == b[0]).map(runs_of).collect();
    (rows, runs)
}

/// The powers of the first input in a row of the evaluator's table. With one input, rows are only
/// loaded, and with more they are multiplied as vectors.
#[inline(always)]
pub const fn row_lanes(inputs: usize) -> usize {
    if inputs == 1 { 2 } else { 4 }
}

/// The terms that differ only in their power of the last input. They stand one row apart.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The place of the highest among the numbers of its polynomial.
    pub start: u32,
    pub length: u16,
    /// Whether the next run has a lower power of the first input. With three inputs, each power has several.
    pub is_last: bool,
}

/// The runs of each power of the first input that is a multiple of `step`, from the highest down, in
/// a table of `lanes`.
pub fn term_runs(pieces: &Pieces, lanes: usize, step: usize) -> Vec<Run> {
    let (rows, has_three) = (horner_order(&pieces.powers, lanes).0, pieces.inputs.len() == 3);
    let run = |terms: &[Powers]| {
        let ([first, second, third], length) = (terms[0], terms.len() as u16);
        let lane = usize::from(first) % lanes;
        let row = rows.partition_point(|&row| row > [first - lane as u8, second, third]);
        Run { start: (row * lanes + lane) as u32, length, is_last: !has_three || second == 0 }
    };
    let terms = horner_order(&pieces.powers, step).0;
    terms.chunk_by(|a, b| a[0] == b[0] && (!has_three || a[1] == b[1])).map(run).collect()
}

pub struct CellTable {
    pub inputs: Vec<Value>,
    pub outputs: usize,
    /// For each cell, the centre and scale of each input, then the rows of each output. Each part is
    /// padded with zeros to a multiple of `lanes`.
    pub numbers: Vec<f64>,
    /// A row has this many neighbouring powers of the first input, ascending.
    pub lanes: usize,
    pub runs: Runs,
}

impl CellTable {
    /// Centres are rounded to `precision`, and the polynomials are expanded about them again. Scales
    /// and coefficients are still to be rounded.
    pub fn new(pieces: &Pieces, precision: Precision, lanes: usize) -> Self {
        let (rows, runs) = horner_order(&pieces.powers, lanes);
        let find = |[first, second, third]: Powers, lane: usize| {
            let power = u8::try_from(usize::from(first) + lane).ok()?;
            pieces.powers.binary_search(&[power, second, third]).ok()
        };
        let sources: Vec<Option<usize>> =
            rows.iter().flat_map(|&row| (0..lanes).map(move |lane| find(row, lane))).collect();
        let (terms, mut numbers) = (pieces.powers.len(), Vec::new());
        let mut divisions = vec![None; pieces.inputs.len()];
        let by_cell = pieces.coefficients.chunks(pieces.outputs * terms).map(<[f64]>::to_vec);
        for (cell, mut polynomials) in pieces.partition.cells().into_iter().zip(by_cell) {
            for (axis, frame) in cell.iter().map(|span| span.frame()).enumerate() {
                let centre = precision.saturate(frame.centre);
                let shift = (centre - frame.centre) * frame.scale;
                // A cell that lies further than this from the nearest float holds none.
                if shift != 0.0 && shift.abs() <= 1.0 {
                    let steps = divisions[axis].get_or_insert_with(|| pieces.divisions(axis));
                    for polynomial in polynomials.chunks_mut(terms) {
                        for &(term, lower) in &*steps {
                            polynomial[lower] += shift * polynomial[term];
                        }
                    }
                }
                let is_in_range = precision.round(frame.scale).is_finite();
                numbers.extend([centre, if is_in_range { frame.scale } else { 0.0 }]);
            }
            numbers.resize(numbers.len().next_multiple_of(lanes), 0.0);
            for polynomial in polynomials.chunks(terms) {
                numbers.extend(sources.iter().map(|term| term.map_or(0.0, |at| polynomial[at])));
            }
        }
        Self { inputs: pieces.inputs.clone(), outputs: pieces.outputs, numbers, lanes, runs }
    }

    /// The numbers of a cell that come before its rows.
    pub fn header(&self) -> usize {
        (2 * self.inputs.len()).next_multiple_of(self.lanes)
    }

    /// The numbers of one output in one cell.
    pub fn output_stride(&self) -> usize {
        self.lanes * self.runs.iter().flatten().sum::<usize>()
    }

    pub fn cell_stride(&self) -> usize {
        self.header() + self.outputs * self.output_stride()
    }
}

impl Pieces {
    /// Cuts are rounded up, which leaves every input of `precision` in its cell, though it may leave
    /// cells empty.
    pub fn rounded_partition(&self, precision: Precision) -> Partition {
        let mut partition = self.partition.clone();
        partition.cuts.iter_mut().flatten().for_each(|cut| cut.at = precision.round_up(cut.at));
        partition
    }

    /// The steps of the repeated synthetic division that moves the origin of `axis`: each is a term,
    /// and the term with one power less.
    fn divisions(&self, axis: usize) -> Vec<(usize, usize)> {
        let degree = self.powers.iter().map(|term| term[axis]).max().unwrap_or(0);
        let pass = |done: u8| {
            let raised = self.powers.iter().enumerate().rev().filter(move |t| t.1[axis] > done);
            raised.filter_map(move |(index, &(mut term))| {
                term[axis] -= 1;
                Some((index, self.powers.binary_search(&term).ok()?))
            })
        };
        (0..degree).flat_map(pass).collect()
    }
}
