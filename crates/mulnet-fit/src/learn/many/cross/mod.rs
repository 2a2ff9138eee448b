//! Tensor-train cross interpolation with nested pivots, added greedily (Savostyanov, 2014).
//!
//! The inputs stand in a row, with the number of the output as a last one. Each bond between two
//! neighbours has pivots: a head of nodes to its left and a tail to its right. The function is
//! sampled only along fibres, on which one input runs between a head and a tail. Pivots and nodes are
//! only ever added, so that no call is wasted, and all bonds grow in the same batches.

mod pivots;
mod repair;

use mulnet_runtime::base::float::largest;

pub(super) use self::pivots::Cross;
use self::pivots::Site;
use super::{grid::Grid, scheme::Scheme};
use crate::{problem::Budgeted, reference::surrogate::Body, source::Source};

impl Scheme for Cross {
    fn probe(&mut self, source: &mut Source, grid: &mut Grid) -> Budgeted<f64> {
        let bonds = 1..self.sites.len();
        let mut entries = Vec::new();
        for bond in bonds.clone() {
            entries
                .extend(self.fresh_probes(bond).into_iter().map(|(head, tail)| (bond, head, tail)));
        }
        // The next node is tried on a few fibres only: the oldest, and those of the newest pivots.
        let mut fibres = Vec::new();
        for site in 0..self.order.len() {
            let (head, tail) = (self.rank(site) - 1, self.rank(site + 1) - 1);
            let Site { nodes, tried, .. } = &mut self.sites[site];
            for fibre in [(0, 0), (head, tail), (head / 2, tail.div_ceil(2))] {
                if *nodes > 1
                    && !tried.contains(&fibre)
                    && grid.axes[self.order[site]].reach(*nodes + 1) > *nodes
                {
                    tried.push(fibre);
                    fibres.push((site, fibre));
                }
            }
        }
        let across = entries.iter().map(|&(bond, head, tail)| self.across(bond, head, tail));
        let along = fibres
            .iter()
            .map(|&(site, (head, tail))| self.on_fibre(site, head, self.sites[site].nodes, tail));
        let mut values =
            self.sample(source, grid, &across.chain(along).collect::<Vec<_>>())?.into_iter();
        for ((bond, head, tail), value) in entries.into_iter().zip(values.by_ref()) {
            let probes = &mut self.bonds[bond].probes;
            probes.push((head, tail, value));
            // Old probes have steered the pivots, and so no longer stand for the rest.
            probes.drain(..probes.len().saturating_sub(256));
        }
        for ((site, (head, tail)), value) in fibres.into_iter().zip(values) {
            let Site { fibres, error, .. } = &mut self.sites[site];
            let surpluses = grid.axes[self.order[site]]
                .surpluses(fibres[head][tail].iter().copied().chain([value]));
            *error = largest(surpluses.last().copied().into_iter().chain([*error]));
        }
        let residuals = bonds.filter_map(|bond| Some(self.worst_probe(bond)?.2));
        Ok(largest(residuals.chain(self.sites.iter().map(|site| site.error))))
    }

    fn grow(&mut self, source: &mut Source, grid: &mut Grid, threshold: f64) -> Budgeted<bool> {
        let start =
            |bond| self.worst_probe(bond).map(|(head, tail, size)| (bond, head, tail, size));
        let rooks: Vec<_> =
            (1..self.sites.len()).filter_map(start).filter(|rook| rook.3 > threshold).collect();
        let mut has_grown = !rooks.is_empty();
        for (bond, head, tail, _) in self.search(source, grid, rooks)? {
            self.add_pivot(bond, head, tail, &self.across(bond, head, tail));
        }
        for site in 0..self.order.len() {
            if self.sites[site].error > threshold {
                has_grown |= self.add_nodes(grid, site, 1 + self.sites[site].nodes / 12);
            }
        }
        self.complete(source, grid).map(|()| has_grown)
    }

    fn repair(
        &mut self,
        source: &mut Source,
        grid: &mut Grid,
        miss_at: &[f64],
        output: usize,
    ) -> Budgeted<bool> {
        let has_grown = repair::repair(self, source, grid, miss_at, output)?;
        self.complete(source, grid).map(|()| has_grown)
    }

    fn body(&mut self, grid: &Grid) -> Body {
        Body::Train(self.train(grid))
    }

    fn work(&self) -> f64 {
        self.work
    }
}
