//! Splitting the rows into those to learn from and those to test on.

use super::rows::Rows;
use crate::problem::MIN_VOUCHING_ROWS;
use crate::regress::levels;

/// Small tables get more folds, since every row that is held out costs them accuracy.
const FOLDS: usize = 5;
const SMALL_FOLDS: usize = 10;
const SMALL_ROWS: usize = 100;
/// This many held-out rows measure an error well enough, so large tables run only some folds.
const ENOUGH_HELD: usize = 8000;
/// With fewer levels, an axis that loses one says little about the model on all of them.
const MIN_LEVELS: usize = 5;
/// At least one in this many of an axis's levels is held out at a time.
const MAX_STRIDE: usize = 8;

pub(super) struct Fold {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

pub(super) struct Folds {
    pub all: Vec<Fold>,
    /// The levels of each input, if whole planes of a grid are held out.
    pub grid: Option<Vec<usize>>,
}

fn split(rows: usize, is_held: impl Fn(usize) -> bool) -> Fold {
    let (test, train) = (0..rows).partition(|&row| is_held(row));
    Fold { train, test }
}

impl Folds {
    /// Single rows of a grid are easy to predict from their own lines, even for a model that swings
    /// wildly between the lines. So a grid, also one with holes, is tested on whole planes.
    pub fn new(rows: &Rows) -> Self {
        let sites = rows.site_count();
        let axes: Vec<Vec<f64>> =
            (0..rows.inputs.len()).map(|input| levels(&rows.cells(input))).collect();
        let cells: f64 = axes.iter().map(|axis| axis.len() as f64).product();
        let is_grid =
            cells <= 2.0 * sites as f64 && axes.iter().all(|axis| 2 * axis.len() <= sites);
        let is_tested = |&input: &usize| is_grid && axes[input].len() >= MIN_LEVELS;
        let tested: Vec<usize> = (0..axes.len()).filter(is_tested).collect();

        if tested.is_empty() {
            let count = if sites <= SMALL_ROWS { SMALL_FOLDS.min(sites) } else { FOLDS };
            let run = (ENOUGH_HELD * count).div_ceil(rows.len()).clamp(2, count);
            // A few rows of a curve are wanted for what lies between them, and their ends would
            // test extrapolation over a whole gap.
            let is_end = |row: usize| {
                let ends = <[f64; 2]>::from(rows.inputs[0].range);
                axes.len() == 1
                    && rows.len() < MIN_VOUCHING_ROWS
                    && ends.contains(&rows.cell(0, row))
            };
            let fold =
                |index| split(rows.len(), |row| rows.sites[row] % count == index && !is_end(row));
            return Self {
                all: (0..run).map(fold).filter(|fold| !fold.test.is_empty()).collect(),
                grid: None,
            };
        }
        let rounds = FOLDS.div_ceil(tested.len()).min(MIN_LEVELS - 2);
        let fold = |index: usize| {
            let (input, round) = (tested[index % tested.len()], index / tested.len());
            // The first and last levels stay, or the test would be one of extrapolation.
            let inner = &axes[input][1..axes[input].len() - 1];
            let stride = inner.len().min(MAX_STRIDE);
            let offset = (2 * round + 1) * stride / (2 * rounds);
            let mut fold = split(rows.len(), |row| {
                let level = inner.binary_search_by(|level| level.total_cmp(&rows.cell(input, row)));
                level.is_ok_and(|level| level % stride == offset)
            });
            fold.test.truncate(ENOUGH_HELD / 2);
            fold
        };
        let all = (0..rounds * tested.len()).map(fold).collect();
        Self { all, grid: Some(rows.as_given().iter().map(|&input| axes[input].len()).collect()) }
    }
}
