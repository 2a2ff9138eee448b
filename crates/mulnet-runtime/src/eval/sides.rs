//! Parting a run of points by the side of a fork that each one takes.

use std::cell::RefCell;

/// The points that go through a tree together. Those of a small region then still fill its tiles,
/// and all their numbers stay in the second cache.
pub(super) const RUN: usize = 2048;

/// Rows of numbers, each with the place of its point in the run.
#[derive(Default)]
pub(super) struct Rows {
    pub numbers: Vec<f64>,
    pub places: Vec<u32>,
}

thread_local! {
    static SPARE: RefCell<Vec<Rows>> = const { RefCell::new(Vec::new()) };
}

impl Rows {
    /// With room for at least `count` rows of `width`. It reuses what this thread has given back.
    pub fn take(count: usize, width: usize) -> Self {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut rows = spare.ok().flatten().unwrap_or_default();
        rows.numbers.resize(rows.numbers.len().max(count * width), 0.0);
        rows.places.resize(rows.places.len().max(count), 0);
        rows
    }

    pub fn give_back(self) {
        // A thread that is ending has no more use for it.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(self));
    }
}

/// Calls `$function::<N>` with a small `$width` as N, whose copies then need no loop, or else with 0.
macro_rules! by_width {
    ($width:expr, $function:ident($($argument:expr),*)) => {
        match $width {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            3 => $function::<3>($($argument),*),
            4 => $function::<4>($($argument),*),
            _ => $function::<0>($($argument),*),
        }
    };
}

/// Fills `parted` from `rows`, each of which is a switch and `width` numbers to pass on. The first
/// side comes from the front, and the second from the back. Returns the count of each. A point whose
/// switch is NaN takes neither.
pub(super) fn part(rows: &[f64], places: &[u32], width: usize, parted: &mut Rows) -> [usize; 2] {
    by_width!(width, part_by(rows, places, width, parted))
}

fn part_by<const N: usize>(
    rows: &[f64],
    places: &[u32],
    width: usize,
    parted: &mut Rows,
) -> [usize; 2] {
    let width = if N > 0 { N } else { width };
    let (mut front, mut back) = (0, places.len());
    for (row, &place) in rows.chunks_exact(1 + width).zip(places) {
        // Unsorted points would mispredict a branch half of the time.
        let to = std::hint::select_unpredictable(row[0] > 0.0, back - 1, front);
        parted.numbers[to * width..][..width].copy_from_slice(&row[1..]);
        parted.places[to] = place;
        (front, back) = (front + usize::from(row[0] <= 0.0), back - usize::from(row[0] > 0.0));
    }
    [front, places.len() - back]
}

/// Copies each of `rows` to its place in `values`.
pub(super) fn scatter(rows: &[f64], places: &[u32], width: usize, values: &mut [f64]) {
    by_width!(width, scatter_by(rows, places, width, values))
}

fn scatter_by<const N: usize>(rows: &[f64], places: &[u32], width: usize, values: &mut [f64]) {
    let width = if N > 0 { N } else { width };
    for (row, &place) in rows.chunks_exact(width).zip(places) {
        values[place as usize * width..][..width].copy_from_slice(row);
    }
}
