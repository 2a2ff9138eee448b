//! The pivots and fibres of a cross approximation, and the train that they give.

use mulnet_linalg::{Mat, solve};
use mulnet_runtime::base::random::Random;

use super::super::grid::{Grid, NodeNumber};
use crate::{
    numerics::tensor::Tensor,
    problem::Budgeted,
    reference::tensor_train::{Core, TensorTrain},
    source::Source,
};

/// A node for each site of the row.
pub(super) type Index = Vec<NodeNumber>;

/// A head is one of the bond before, with a node more. A tail is a node and a tail of the next bond.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Extension {
    pub(super) parent: usize,
    pub(super) node: usize,
}

/// One input, or the output.
pub(super) struct Site {
    pub(super) nodes: usize,
    /// By head, tail and node.
    pub(super) fibres: Vec<Vec<Vec<f64>>>,
    /// The heads and tails whose fibres were tried at the next node.
    pub(super) tried: Vec<(usize, usize)>,
    /// The largest error seen there.
    pub(super) error: f64,
}

#[derive(Default)]
pub(super) struct Bond {
    pub(super) heads: Vec<(Extension, Index)>,
    pub(super) tails: Vec<(Extension, Index)>,
    /// Entries of the matrix of all possible new heads and tails, with the function's values.
    pub(super) probes: Vec<(Extension, Extension, f64)>,
    /// The ranks and sizes around it when it last got new probes.
    probed_at: [usize; 4],
    /// Takes values at the heads to those at each head of the bond before and each node.
    weights: Option<Mat<f64>>,
}

pub(in crate::learn::many) struct Cross {
    /// The input of each site but the last.
    pub(super) order: Vec<usize>,
    pub(super) sites: Vec<Site>,
    /// Bond k lies before site k. The first and the last are only an empty head and an empty tail.
    pub(super) bonds: Vec<Bond>,
    random: Random,
    pub(super) work: f64,
}

/// A pivot is moved to a larger error in its row if that is this many times its own. Each move costs
/// a column of calls, and each factor that is left multiplies the error.
const WORTH_A_MOVE: f64 = 4.0;
/// The nanoseconds for each weight: to gather its value, and for each pivot that it is solved
/// against.
const SOLVING: [f64; 2] = [5.0, 0.1];
/// The same for each term of a residual, and of the transform to coefficients.
const PREDICTING: f64 = 4.0;
const TRANSFORMING: f64 = 0.6;

impl Cross {
    /// `active` lists the inputs that matter in the order of the row. The others get one node.
    pub fn new(
        source: &mut Source,
        grid: &mut Grid,
        active: &[usize],
        seed: u64,
    ) -> Budgeted<Self> {
        let mut order: Vec<usize> =
            (0..grid.inputs()).filter(|input| !active.contains(input)).collect();
        order.extend(active);
        let nodes =
            |&input: &usize| grid.axes[input].reach(if active.contains(&input) { 3 } else { 1 });
        let nodes: Vec<usize> = order.iter().map(nodes).chain([source.outputs()]).collect();
        let mut cross = Self {
            order,
            sites: Vec::new(),
            bonds: Vec::new(),
            random: Random::new(seed, u64::MAX - 2),
            work: 0.0,
        };
        let mut pivot = vec![0; nodes.len()];
        // A pivot far below its fibres would magnify their errors, so it moves up them.
        for _ in 0..nodes.len() {
            cross.start_from(&pivot, &nodes);
            cross.complete(source, grid)?;
            let entries = cross.sites.iter().enumerate().flat_map(|(site, Site { fibres, .. })| {
                fibres[0][0].iter().enumerate().map(move |(node, value)| (value.abs(), site, node))
            });
            let here = cross.sites[0].fibres[0][0][usize::from(pivot[0])].abs();
            match entries
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|best| best.0 > 2.0 * WORTH_A_MOVE * here)
            {
                Some((_, site, node)) => pivot[site] = node as NodeNumber,
                None => break,
            }
        }
        Ok(cross)
    }

    pub(super) fn start_from(&mut self, pivot: &[NodeNumber], nodes: &[usize]) {
        let site =
            |&nodes: &usize| Site { nodes, fibres: Vec::new(), tried: Vec::new(), error: 0.0 };
        self.sites = nodes.iter().map(site).collect();
        let link = |node: Option<&NodeNumber>| Extension {
            parent: 0,
            node: node.map_or(0, |&node| node.into()),
        };
        let bond = |at: usize| Bond {
            heads: vec![(link(pivot[..at].last()), pivot[..at].to_vec())],
            tails: vec![(link(pivot.get(at)), pivot[at..].to_vec())],
            ..Bond::default()
        };
        self.bonds = (0..=pivot.len()).map(bond).collect();
    }

    pub(super) fn rank(&self, bond: usize) -> usize {
        self.bonds[bond].heads.len()
    }

    pub(super) fn point(&self, grid: &Grid, index: &[NodeNumber]) -> Vec<f64> {
        grid.moved(self.order.iter().zip(index).map(|(&input, &node)| (input, node.into())))
    }

    pub(super) fn sample(
        &self,
        source: &mut Source,
        grid: &mut Grid,
        indices: &[Index],
    ) -> Budgeted<Vec<f64>> {
        let points: Vec<f64> = indices.iter().flat_map(|index| self.point(grid, index)).collect();
        let values = grid.sample(source, &points)?;
        let rows = values.chunks(grid.outputs.len()).zip(indices);
        Ok(rows.map(|(values, index)| values[usize::from(index[self.order.len()])]).collect())
    }

    pub(super) fn on_fibre(&self, site: usize, head: usize, node: usize, tail: usize) -> Index {
        [
            &self.bonds[site].heads[head].1[..],
            &[node as NodeNumber],
            &self.bonds[site + 1].tails[tail].1,
        ]
        .concat()
    }

    /// The entry of a possible new `head` and `tail` of `bond`.
    pub(super) fn across(&self, bond: usize, head: Extension, tail: Extension) -> Index {
        let nodes = [head.node as NodeNumber, tail.node as NodeNumber];
        [
            &self.bonds[bond - 1].heads[head.parent].1[..],
            &nodes,
            &self.bonds[bond + 1].tails[tail.parent].1,
        ]
        .concat()
    }

    /// Samples all that the fibres lack, and renews the weights that this changes.
    pub(super) fn complete(&mut self, source: &mut Source, grid: &mut Grid) -> Budgeted<()> {
        let (mut indices, mut places) = (Vec::new(), Vec::new());
        for site in 0..self.sites.len() {
            let (heads, tails) = (self.rank(site), self.rank(site + 1));
            self.sites[site].fibres.resize(heads, Vec::new());
            for (head, tail) in (0..heads).flat_map(|head| (0..tails).map(move |tail| (head, tail)))
            {
                self.sites[site].fibres[head].resize(tails, Vec::new());
                for node in self.sites[site].fibres[head][tail].len()..self.sites[site].nodes {
                    indices.push(self.on_fibre(site, head, node, tail));
                    places.push((site, head, tail));
                    self.bonds[site + 1].weights = None;
                }
            }
        }
        for ((site, head, tail), value) in
            places.into_iter().zip(self.sample(source, grid, &indices)?)
        {
            self.sites[site].fibres[head][tail].push(value);
        }
        for bond in 1..self.sites.len() {
            if self.bonds[bond].weights.is_none() {
                source.watch().tick()?;
                let (Site { fibres, nodes, .. }, rank) = (&self.sites[bond - 1], self.rank(bond));
                let lines = fibres.len() * nodes;
                let values = Mat::from_fn(rank, lines, |tail, line| {
                    fibres[line / nodes][tail][line % nodes]
                });
                let mut weights = solve(self.pivots(bond).transpose(), values.as_ref());
                if !weights.is_all_finite() {
                    // The first pivot is zero where the function seems to be so everywhere.
                    weights.fill(0.0);
                }
                self.bonds[bond].weights = Some(weights);
                self.work += (lines * rank) as f64 * (SOLVING[0] + SOLVING[1] * rank as f64);
            }
        }
        Ok(())
    }

    /// The values at each head and tail of `bond`.
    pub(super) fn pivots(&self, bond: usize) -> Mat<f64> {
        Mat::from_fn(self.rank(bond), self.rank(bond), |head, tail| {
            let Extension { parent, node } = self.bonds[bond].heads[head].0;
            self.sites[bond - 1].fibres[parent][tail][node]
        })
    }

    /// How far `value`, at a possible new `head` and `tail`, is from what the pivots predict.
    fn residual(&self, bond: usize, head: Extension, tail: Extension, value: f64) -> f64 {
        let Some(weights) = &self.bonds[bond].weights else { return 0.0 };
        let weights = weights.col(head.parent * self.sites[bond - 1].nodes + head.node);
        let known = self.sites[bond].fibres.iter().map(|fibres| fibres[tail.parent][tail.node]);
        (value - weights.iter().zip(known).map(|(weight, known)| weight * known).sum::<f64>()).abs()
    }

    /// The heads and the tails that `bond` could still take.
    fn free_links(&self, bond: usize) -> [Vec<Extension>; 2] {
        let free = |parents: usize, nodes: usize, taken: &[(Extension, Index)]| {
            let mut is_free = vec![true; parents * nodes];
            taken.iter().for_each(|(link, _)| is_free[link.parent * nodes + link.node] = false);
            let places = (0..parents * nodes).filter(|&place| is_free[place]);
            places.map(|place| Extension { parent: place / nodes, node: place % nodes }).collect()
        };
        [
            free(self.rank(bond - 1), self.sites[bond - 1].nodes, &self.bonds[bond].heads),
            free(self.rank(bond + 1), self.sites[bond].nodes, &self.bonds[bond].tails),
        ]
    }

    pub(super) fn worst_probe(&self, bond: usize) -> Option<(Extension, Extension, f64)> {
        let probes = self.bonds[bond].probes.iter();
        let residuals =
            probes.map(|&(head, tail, value)| (head, tail, self.residual(bond, head, tail, value)));
        residuals.max_by(|a, b| a.2.total_cmp(&b.2))
    }

    /// Random entries for a bond whose surroundings have changed.
    pub(super) fn fresh_probes(&mut self, bond: usize) -> Vec<(Extension, Extension)> {
        let area = self.sites[bond - 1].nodes * self.sites[bond].nodes;
        let state =
            [self.rank(bond - 1), self.rank(bond), self.rank(bond + 1), area.ilog2() as usize];
        if std::mem::replace(&mut self.bonds[bond].probed_at, state) == state {
            return Vec::new();
        }
        let [heads, tails] = self.free_links(bond);
        if heads.is_empty() || tails.is_empty() {
            return Vec::new();
        }
        let mut pick = |links: &[Extension]| links[self.random.below(links.len())];
        (0..state[1]).map(|_| (pick(&heads), pick(&tails))).collect()
    }

    /// For each of `bonds` and an entry to start from, a large residual that is the largest in its
    /// column and nearly so in its row, as in rook pivoting.
    pub(super) fn search(
        &mut self,
        source: &mut Source,
        grid: &mut Grid,
        mut rooks: Vec<(usize, Extension, Extension, f64)>,
    ) -> Budgeted<Vec<(usize, Extension, Extension, f64)>> {
        let mut settled = Vec::new();
        for turn in 0..6 {
            let is_column = turn % 2 == 0;
            let line = |&(bond, head, tail, _): &(usize, Extension, Extension, f64)| -> Vec<(Extension, Extension)> {
                let [heads, tails] = self.free_links(bond);
                match is_column {
                    true => heads.into_iter().map(|head| (head, tail)).collect(),
                    false => tails.into_iter().map(|tail| (head, tail)).collect(),
                }
            };
            let lines: Vec<_> = rooks.iter().map(line).collect();
            let entries = rooks
                .iter()
                .zip(&lines)
                .flat_map(|(rook, line)| line.iter().map(|entry| (rook.0, entry)));
            let indices: Vec<Index> =
                entries.map(|(bond, &(head, tail))| self.across(bond, head, tail)).collect();
            let mut values = self.sample(source, grid, &indices)?.into_iter();
            for (rook, line) in std::mem::take(&mut rooks).into_iter().zip(lines) {
                let bond = rook.0;
                self.work += (line.len() * self.rank(bond)) as f64 * PREDICTING;
                let found = line.into_iter().zip(values.by_ref());
                let found = found.map(|((head, tail), value)| {
                    (bond, head, tail, self.residual(bond, head, tail, value))
                });
                let best = found.max_by(|a, b| a.3.total_cmp(&b.3)).unwrap_or(rook);
                if turn == 0 || best.3 > WORTH_A_MOVE * rook.3 {
                    rooks.push(best)
                } else {
                    settled.push(rook)
                }
            }
        }
        settled.extend(rooks);
        Ok(settled)
    }

    pub(super) fn add_pivot(
        &mut self,
        bond: usize,
        head: Extension,
        tail: Extension,
        index: &[NodeNumber],
    ) {
        let Bond { heads, tails, probes, .. } = &mut self.bonds[bond];
        heads.push((head, index[..bond].to_vec()));
        tails.push((tail, index[bond..].to_vec()));
        probes.retain(|probe| probe.0 != head && probe.1 != tail);
    }

    /// Returns false if the site can have no more.
    pub(super) fn add_nodes(&mut self, grid: &mut Grid, site: usize, count: usize) -> bool {
        let Site { nodes, tried, error, .. } = &mut self.sites[site];
        let before = std::mem::replace(nodes, grid.axes[self.order[site]].reach(*nodes + count));
        (*tried, *error) = (Vec::new(), 0.0);
        *nodes > before
    }

    pub(super) fn train(&mut self, grid: &Grid) -> TensorTrain {
        let mut cores = Vec::new();
        for (site, &input) in self.order.iter().enumerate() {
            let weights = self.bonds[site + 1].weights.iter().flat_map(Mat::col_iter);
            let shape = vec![self.rank(site), self.sites[site].nodes, self.rank(site + 1)];
            let values =
                Tensor::new(shape, weights.flat_map(|line| line.iter().copied()).collect());
            self.work += (values.data.len() * self.sites[site].nodes) as f64 * TRANSFORMING;
            cores.push(Core { input, coefficients: grid.axes[input].interpolate(&values, 1) });
        }
        let last = self.order.len();
        let Site { fibres, nodes, .. } = &self.sites[last];
        let outputs = Mat::from_fn(fibres.len(), *nodes, |head, output| fibres[head][0][output]);
        cores[last - 1] = cores[last - 1].times(outputs.as_ref());
        TensorTrain::new(cores)
    }
}
