//! A box divided into cells by a tree of cuts.

use serde::{Deserialize, Serialize};

use crate::geometry::region::Span;

/// Points with `x[axis] < at` lie on the low side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(usize, f64)", into = "(usize, f64)")]
pub struct Cut {
    pub axis: usize,
    pub at: f64,
}

impl From<(usize, f64)> for Cut {
    fn from((axis, at): (usize, f64)) -> Self {
        Self { axis, at }
    }
}

impl From<Cut> for (usize, f64) {
    fn from(cut: Cut) -> Self {
        (cut.axis, cut.at)
    }
}

impl Cut {
    /// The low and the high side of `region`.
    pub fn sides(self, region: &[Span]) -> [Vec<Span>; 2] {
        region[self.axis].split(self.at).map(|side| {
            let mut part = region.to_vec();
            part[self.axis] = side;
            part
        })
    }
}

/// Cells are numbered in the order in which they appear in `cuts`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    pub bounds: Vec<Span>,
    /// The tree in preorder: a cut, its low side, then its high side. `None` is a cell.
    pub cuts: Vec<Option<Cut>>,
}

impl Partition {
    /// Real trees stay below 400 levels; the limit bounds the time to find a cell.
    const MAX_DEPTH: usize = 1000;

    /// A balanced tree over one span, cut at the ascending `borders`.
    pub fn of_intervals(span: Span, borders: &[f64]) -> Self {
        Self::of_grid(vec![span], &[borders])
    }

    /// The same for the `borders` of each axis. The last axis runs fastest through the cells.
    pub fn of_grid(bounds: Vec<Span>, borders: &[&[f64]]) -> Self {
        fn append(all: &[&[f64]], axis: usize, own: &[f64], cuts: &mut Vec<Option<Cut>>) {
            let middle = own.len() / 2;
            match (own.get(middle), all.get(axis + 1)) {
                (Some(&at), _) => {
                    cuts.push(Some(Cut { axis, at }));
                    append(all, axis, &own[..middle], cuts);
                    append(all, axis, &own[middle + 1..], cuts);
                }
                (None, Some(next)) => append(all, axis + 1, next, cuts),
                (None, None) => cuts.push(None),
            }
        }
        let mut cuts = Vec::new();
        append(borders, 0, borders[0], &mut cuts);
        Self { bounds, cuts }
    }

    pub fn cell_count(&self) -> usize {
        self.cuts.len().div_ceil(2)
    }

    /// The box of every cell.
    pub fn cells(&self) -> Vec<Vec<Span>> {
        self.try_cells().expect("partitions are validated when they are loaded")
    }

    /// The box of every cell, or why the cuts do not form a partition.
    pub fn try_cells(&self) -> Result<Vec<Vec<Span>>, &'static str> {
        if !self.bounds.iter().all(|span| span.width() > 0.0 && span.width().is_finite()) {
            return Err("the bounds of the pieces are empty or not finite");
        }
        let mut cells = Vec::with_capacity(self.cell_count());
        let mut open = vec![(self.bounds.clone(), 0)];
        for cut in &self.cuts {
            let (region, depth) = open.pop().ok_or("the tree of cuts goes on after its end")?;
            let Some(cut) = cut else {
                cells.push(region);
                continue;
            };
            if !region.get(cut.axis).is_some_and(|span| span.low < cut.at && cut.at <= span.high) {
                return Err("a cut lies outside its cell");
            }
            if depth == Self::MAX_DEPTH {
                return Err("the tree of cuts is more than 1000 levels deep");
            }
            let [low, high] = cut.sides(&region);
            open.extend([(high, depth + 1), (low, depth + 1)]);
        }
        if open.is_empty() { Ok(cells) } else { Err("the tree of cuts is incomplete") }
    }

    pub fn tree(&self) -> Tree {
        let mut tree = Tree { root: Link(0), forks: Vec::new() };
        let mut cells = 0;
        // The fork and the side that each entry still to come hangs from.
        let mut open = vec![None];
        for cut in &self.cuts {
            let link =
                Link(if cut.is_some() { tree.forks.len() as u32 | Link::FORK } else { cells });
            match open.pop().flatten() {
                Some((fork, side)) => {
                    let fork: &mut Fork = &mut tree.forks[fork];
                    fork.sides[side] = link;
                }
                None => tree.root = link,
            }
            if let Some(cut) = *cut {
                open.extend([Some((tree.forks.len(), 1usize)), Some((tree.forks.len(), 0))]);
                tree.forks.push(Fork { cut, sides: [link; 2] });
            } else {
                cells += 1;
            }
        }
        tree
    }
}

/// A cell or a fork of a [`Tree`]. A cell is just its number, and a fork has the top bit as well.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link(pub(crate) u32);

impl Link {
    const FORK: u32 = 1 << 31;

    pub(crate) fn is_cell_number(number: usize) -> bool {
        number < Self::FORK as usize
    }

    #[inline(always)]
    fn fork(self) -> usize {
        (self.0 & !Self::FORK) as usize
    }

    /// Its place in one list of all `forks` of the tree, followed by all cells.
    pub fn number(self, forks: usize) -> usize {
        self.as_cell().map_or(self.fork(), |cell| forks + cell)
    }

    #[inline(always)]
    pub fn as_cell(self) -> Option<usize> {
        (self.0 & Self::FORK == 0).then_some(self.0 as usize)
    }
}

#[derive(Clone, Debug)]
pub struct Fork {
    pub cut: Cut,
    pub sides: [Link; 2],
}

/// A [`Partition`] linked for searching.
#[derive(Clone, Debug)]
pub struct Tree {
    pub root: Link,
    pub forks: Vec<Fork>,
}

impl Tree {
    /// The cell below `start` that holds `point`, or the nearest one.
    #[inline(always)]
    pub fn descend(&self, link: Link, point: &[f64]) -> usize {
        self.descend_with(link, |axis| point[axis])
    }

    /// The same for the point that has this `coordinate` along each axis.
    #[inline(always)]
    pub fn descend_with(&self, mut link: Link, coordinate: impl Fn(usize) -> f64) -> usize {
        loop {
            if let Some(cell) = link.as_cell() {
                return cell;
            }
            let fork = &self.forks[link.fork()];
            link = fork.sides[usize::from(coordinate(fork.cut.axis) >= fork.cut.at)];
        }
    }

    pub fn cell_of(&self, point: &[f64]) -> usize {
        self.descend(self.root, point)
    }

    /// The deepest link that holds all of `region`.
    pub fn enclosing(&self, region: &[Span]) -> Link {
        let mut link = self.root;
        while link.as_cell().is_none() {
            let Fork { cut, sides } = &self.forks[link.fork()];
            match region[cut.axis] {
                span if span.high < cut.at => link = sides[0],
                span if span.low >= cut.at => link = sides[1],
                _ => break,
            }
        }
        link
    }

    /// The cells that meet `region`, in ascending order.
    pub fn overlapping(&self, region: &[Span]) -> Vec<usize> {
        let (mut cells, mut open) = (Vec::new(), vec![self.root]);
        while let Some(link) = open.pop() {
            if let Some(cell) = link.as_cell() {
                cells.push(cell);
                continue;
            }
            let Fork { cut, sides } = &self.forks[link.fork()];
            open.extend((region[cut.axis].high >= cut.at).then_some(sides[1]));
            open.extend((region[cut.axis].low < cut.at).then_some(sides[0]));
        }
        cells
    }
}
