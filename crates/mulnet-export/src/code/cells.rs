//! A layer of pieces as exports hold it: its table, and the means to find a point's cell.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::float::first_passing,
    eval::{Lattice, Layout},
    geometry::{
        partition::{Partition, Tree},
        region::Span,
    },
    network::{CellTable, MAX_PIECE_INPUTS, Pieces, Run, horner_order, term_runs},
};

/// How far padding may swell a table of doubles, and one of floats, which are for processors with
/// little memory.
const MAX_SWELLING: f64 = 1.7;
const MAX_SWELLING_OF_FLOATS: f64 = 1.1;
/// With floats, the lattice stays small beside the coefficients.
const MAX_BOXES_PER_CELL_OF_FLOATS: usize = 4;

/// One axis of an even lattice: x lies in strip ⌊(x − low)·scale⌋, or else in the nearest.
pub(super) struct Strips {
    pub low: f64,
    pub scale: f64,
    pub count: usize,
}

/// Nodes are numbered with the forks of the tree of cuts first, and the cells after them.
pub(super) struct Lookup {
    pub table: CellTable,
    /// Whether some term has each input. Any other is only located.
    pub varies: [bool; MAX_PIECE_INPUTS],
    /// The number of powers of the first input.
    pub powers: usize,
    pub layout: Layout,
    /// The terms of a polynomial in `table`, as runs along the last input.
    pub runs: Vec<Run>,
    /// The lower corner of each cell.
    pub corners: Vec<f64>,
    /// For each fork, its input, its cut, and the nodes below and from the cut on.
    pub axes: Vec<usize>,
    pub cuts: Vec<f64>,
    pub sides: Vec<usize>,
    pub lattice: Vec<Strips>,
    /// For each box of the lattice, the last input changing fastest, the node to start from.
    pub starts: Vec<usize>,
}

impl Lookup {
    /// The layout for loops, where a row should fill a vector without too much padding.
    pub fn for_loops(pieces: &Pieces, precision: Precision) -> Self {
        let swelling =
            if precision == Precision::F32 { MAX_SWELLING_OF_FLOATS } else { MAX_SWELLING };
        let most = swelling * pieces.powers.len() as f64;
        let fits =
            |&lanes: &usize| (horner_order(&pieces.powers, lanes).0.len() * lanes) as f64 <= most;
        let lanes = [8, 4, 2].into_iter().find(fits).filter(|_| pieces.inputs.len() > 1);
        Self::new(pieces, precision, lanes.unwrap_or(1))
    }

    /// The layout for arrays, where a row has all powers of the first input.
    pub fn for_arrays(pieces: &Pieces, precision: Precision) -> Self {
        Self::new(pieces, precision, first_powers(pieces))
    }

    fn new(pieces: &Pieces, precision: Precision, lanes: usize) -> Self {
        let tree = balanced(&pieces.rounded_partition(precision));
        let lattice = lattice(&pieces.partition, precision);
        let forks = tree.forks.len();
        let mut boxes: Vec<Vec<Span>> = vec![Vec::new()];
        for spans in lattice.iter().map(|strips| strips.spans(precision)) {
            let extended = |so_far: &Vec<Span>| {
                spans.iter().map(|&span| [&so_far[..], &[span]].concat()).collect::<Vec<_>>()
            };
            boxes = boxes.iter().flat_map(extended).collect();
        }
        let along_the_only_input =
            Run { start: 0, length: pieces.powers.len() as u16, is_last: true };
        // The cells at the lower bounds also take what lies below them.
        let end =
            |(span, whole): (&Span, &Span)| if span.low == whole.low { f64::MIN } else { span.low };
        let (cells, bounds) = (pieces.partition.cells(), &pieces.partition.bounds);
        Self {
            table: CellTable::new(pieces, precision, lanes),
            layout: Layout::of(pieces),
            runs: match pieces.inputs.len() {
                1 => vec![along_the_only_input],
                _ => term_runs(pieces, lanes, 1),
            },
            corners: cells.iter().flat_map(|cell| cell.iter().zip(bounds).map(end)).collect(),
            varies: [0, 1, 2].map(|axis| pieces.powers.iter().any(|term| term[axis] > 0)),
            powers: first_powers(pieces),
            axes: tree.forks.iter().map(|fork| fork.cut.axis).collect(),
            cuts: tree.forks.iter().map(|fork| fork.cut.at).collect(),
            sides: tree.forks.iter().flat_map(|f| f.sides).map(|side| side.number(forks)).collect(),
            lattice,
            starts: boxes.iter().map(|region| tree.enclosing(region).number(forks)).collect(),
        }
    }

    pub fn forks(&self) -> usize {
        self.cuts.len()
    }

    /// The most forks on the way from the first node to a cell.
    pub fn depth(&self) -> usize {
        // A fork comes before those below it.
        let mut depths = vec![0; 2 * self.forks() + 1];
        self.sides.iter().enumerate().for_each(|(at, &side)| depths[side] = depths[at / 2] + 1);
        depths.into_iter().max().unwrap_or(0)
    }
}

fn first_powers(pieces: &Pieces) -> usize {
    pieces.powers.last().map_or(1, |term| usize::from(term[0]) + 1)
}

/// With one input, any tree of the same cuts has the same cells.
fn balanced(partition: &Partition) -> Tree {
    let [span] = partition.bounds[..] else { return partition.tree() };
    let mut borders: Vec<f64> = partition.cuts.iter().flatten().map(|cut| cut.at).collect();
    borders.sort_by(f64::total_cmp);
    Partition::of_intervals(span, &borders).tree()
}

fn lattice(partition: &Partition, precision: Precision) -> Vec<Strips> {
    let mut counts = Lattice::new(partition).counts;
    while precision == Precision::F32
        && counts.iter().product::<usize>() > MAX_BOXES_PER_CELL_OF_FLOATS * partition.cell_count()
    {
        counts.iter_mut().max().into_iter().for_each(|count| *count /= 2);
    }
    let strips = |(span, count): (&Span, usize)| Strips {
        low: precision.saturate(span.low),
        scale: precision.saturate(count as f64 / span.width()),
        count,
    };
    partition.bounds.iter().zip(counts).map(strips).collect()
}

impl Strips {
    /// The numbers of `precision` that its own arithmetic puts in each strip.
    fn spans(&self, precision: Precision) -> Vec<Span> {
        let position = |x: f64| {
            let x = -precision.round_up(-x);
            precision.round(precision.round(x - self.low) * self.scale)
        };
        let (mut spans, mut rest) = (Vec::new(), Span { low: f64::MIN, high: f64::MAX });
        for index in 1..self.count {
            let [low, high] =
                rest.split(first_passing(f64::MIN, f64::MAX, |x| position(x) >= index as f64));
            spans.push(low);
            rest = high;
        }
        spans.push(rest);
        spans
    }
}
