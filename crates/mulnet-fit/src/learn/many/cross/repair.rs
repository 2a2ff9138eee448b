//! Learning from a point where the train is wrong although no probe says so.
//!
//! Probes see only neighbours in the row, and only from the pivots. A second peak, or two distant
//! inputs that act together, shows up at a random point instead. That point is moved onto the nodes
//! and then onto the pivots, as far as its error survives. What cannot be moved is what was missing.

use mulnet_linalg::{Mat, solve};

use super::{
    super::grid::{Grid, NodeNumber},
    pivots::{Bond, Cross, Extension, Index, Site},
};
use crate::{problem::Budgeted, reference::tensor_train::TensorTrain, source::Source};

/// A step keeps an error if this share of it remains.
const SURVIVES: f64 = 0.25;
/// The nanoseconds for each coefficient of a train at one point.
const EVALUATING: f64 = 0.7;

struct Repair<'a, 'b> {
    cross: &'a mut Cross,
    source: &'a mut Source<'b>,
    grid: &'a mut Grid,
    train: TensorTrain,
}

/// Adds nodes or pivots, but does not sample their fibres. Returns whether it added any.
pub(super) fn repair(
    cross: &mut Cross,
    source: &mut Source,
    grid: &mut Grid,
    miss_at: &[f64],
    output: usize,
) -> Budgeted<bool> {
    let nearest = |(&input, site): (&usize, &Site)| {
        grid.axes[input].nearest(miss_at[input], site.nodes) as NodeNumber
    };
    let mut index: Index = cross.order.iter().zip(&cross.sites).map(nearest).collect();
    index.push(output as NodeNumber);
    let mut repair = Repair { train: cross.train(grid), cross, source, grid };
    let partly_on_nodes = |repair: &Repair, loose: &[usize]| {
        let mut point = repair.cross.point(repair.grid, &index);
        loose
            .iter()
            .map(|&site| repair.cross.order[site])
            .for_each(|input| point[input] = miss_at[input]);
        (point, output)
    };
    let all: Vec<usize> = (0..miss_at.len()).collect();
    let errors = repair.errors(&[&all[..], &[]].map(|loose| partly_on_nodes(&repair, loose)))?;
    if errors[1] > SURVIVES * errors[0] {
        return repair.bridge(index);
    }
    let mut loose = &all[..];
    while loose.len() > 1 {
        let (left, right) = loose.split_at(loose.len() / 2);
        let errors = repair.errors(&[left, right].map(|loose| partly_on_nodes(&repair, loose)))?;
        loose = if errors[0] > errors[1] { left } else { right };
    }
    // Along this site, the error is either between the nodes or on one of them.
    let (site, nodes) = (loose[0], repair.cross.sites[loose[0]].nodes);
    let between = repair.errors(&[partly_on_nodes(&repair, loose)])?[0];
    let (on_node, error) = repair.worst(along(&index, site, nodes))?;
    if error > SURVIVES * between {
        return repair.bridge(on_node);
    }
    Ok(repair.cross.add_nodes(repair.grid, site, 1 + nodes / 4))
}

fn along(index: &Index, site: usize, nodes: usize) -> Vec<Index> {
    (0..nodes)
        .map(|node| [&index[..site], &[node as NodeNumber], &index[site + 1..]].concat())
        .collect()
}

impl Repair<'_, '_> {
    /// The train's error at each point, in the output that comes with it.
    fn errors(&mut self, places: &[(Vec<f64>, usize)]) -> Budgeted<Vec<f64>> {
        let points: Vec<f64> = places.iter().flat_map(|place| place.0.iter().copied()).collect();
        let (values, change) = (self.grid.sample(self.source, &points)?, self.grid.change());
        self.cross.work += (places.len() * self.train.size()) as f64 * EVALUATING;
        let error = |((point, output), values): (&(Vec<f64>, usize), &[f64])| {
            (self.train.values(&change.apply_to_points(point))[*output] - values[*output]).abs()
        };
        Ok(places.iter().zip(values.chunks(change.outputs.len())).map(error).collect())
    }

    fn worst(&mut self, mut indices: Vec<Index>) -> Budgeted<(Index, f64)> {
        let place = |index: &Index| {
            (self.cross.point(self.grid, index), usize::from(index[index.len() - 1]))
        };
        let errors = self.errors(&indices.iter().map(place).collect::<Vec<_>>())?;
        let worst = (0..errors.len()).max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        Ok((indices.swap_remove(worst), errors[worst]))
    }

    /// `index` with each head of `bond` in place of its own, and then with each tail.
    fn crossings(&self, index: &Index, bond: usize) -> Vec<Index> {
        let Bond { heads, tails, .. } = &self.cross.bonds[bond];
        let with_heads = heads.iter().map(|head| [&head.1, &index[bond..]].concat());
        with_heads.chain(tails.iter().map(|tail| [&index[..bond], &tail.1].concat())).collect()
    }

    /// The first of `bonds` whose pivots predict the value at `index` to within `limit`.
    fn first_sound(
        &mut self,
        index: &Index,
        bonds: &[usize],
        limit: f64,
    ) -> Budgeted<Option<usize>> {
        let mut indices = vec![index.clone()];
        bonds.iter().for_each(|&bond| indices.extend(self.crossings(index, bond)));
        let values = self.cross.sample(self.source, self.grid, &indices)?;
        let mut rest = &values[1..];
        Ok(bonds.iter().copied().find(|&bond| {
            let rank = self.cross.rank(bond);
            let weights = solve(
                self.cross.pivots(bond).as_ref(),
                Mat::from_fn(rank, 1, |head, _| rest[head]).as_ref(),
            );
            let predicted: f64 = (0..rank).map(|tail| rest[rank + tail] * weights[(tail, 0)]).sum();
            rest = &rest[2 * rank..];
            (values[0] - predicted).abs() <= limit
        }))
    }

    /// Makes a pivot of `index` at every bond that it must cross to show its error.
    fn bridge(&mut self, index: Index) -> Budgeted<bool> {
        let (mut index, mut error) = self.worst(vec![index])?;
        if self.cross.pivots(1)[(0, 0)] == 0.0 {
            let nodes: Vec<usize> = self.cross.sites.iter().map(|site| site.nodes).collect();
            self.cross.start_from(&index, &nodes);
            return Ok(error > 0.0);
        }
        // Outside these sites, `index` follows a head and a tail.
        let (mut first, mut last, mut is_polished) = (0, index.len() - 1, false);
        while first < last && error > self.grid.rounding() {
            let mut bonds: Vec<usize> = (first + 1..=last).collect();
            bonds.sort_by_key(|bond| (2 * bond).abs_diff(first + last + 1));
            let limit = (SURVIVES * error).max(self.grid.rounding());
            let sound = match self.first_sound(&index, &bonds[..1], limit)? {
                None => self.first_sound(&index, &bonds[1..], limit)?,
                middle => middle,
            };
            if let Some(bond) = sound {
                (index, error) = self.worst(self.crossings(&index, bond))?;
                let has_head =
                    self.cross.bonds[bond].heads.iter().any(|head| head.1 == index[..bond]);
                if has_head { first = bond } else { last = bond - 1 }
            } else if !std::mem::replace(&mut is_polished, true) {
                for site in [first, last] {
                    (index, error) =
                        self.worst(along(&index, site, self.cross.sites[site].nodes))?;
                }
            } else {
                self.insert(&index, first, last);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn insert(&mut self, index: &Index, first: usize, last: usize) {
        // A head or tail that a bond lacks is about to become its next one.
        let place = |links: &[(Extension, Index)], part: &[NodeNumber]| {
            links.iter().position(|link| link.1 == part).unwrap_or(links.len())
        };
        for bond in first + 1..=last {
            let parent = place(&self.cross.bonds[bond - 1].heads, &index[..bond - 1]);
            let head = Extension { parent, node: index[bond - 1].into() };
            let parent = place(&self.cross.bonds[bond + 1].tails, &index[bond + 1..]);
            self.cross.add_pivot(bond, head, Extension { parent, node: index[bond].into() }, index);
        }
    }
}
