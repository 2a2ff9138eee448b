//! Which inputs act together. Two do if the effect of moving one depends on where the other is.

use mulnet_runtime::base::float::largest;

use super::grid::Grid;
use crate::{problem::Budgeted, source::Source};

/// Up to this many inputs, all pairs are tried. Beyond, each input is tried against groups of others,
/// and only groups that show something are halved.
const ALL_PAIRS: usize = 12;
/// The pairs that are tried first among more inputs, to see whether nearly all interact.
const TRIAL_PAIRS: usize = 8;
/// Users tend to list related inputs together, so their order yields only to one this much cheaper.
const CLEARLY_BETTER: f64 = 0.97;
/// Each of a hundred terms of a sum may have been rounded.
const ROUNDING: f64 = 1e-13;
/// An exact product still needs a rank, so it counts for this much.
const PRODUCT_STRENGTH: f64 = 1e-4;

pub(super) struct Interactions {
    /// The inputs that have an effect.
    pub active: Vec<usize>,
    /// `None` if there are too many to list.
    pub pairs: Option<Vec<Pair>>,
}

pub(super) struct Pair {
    pub inputs: [usize; 2],
    /// How far the two are from being either a sum or a product, as a share of the function.
    strength: f64,
}

impl Interactions {
    pub fn new(source: &mut Source, grid: &mut Grid, active: Vec<usize>) -> Budgeted<Self> {
        let count = active.len();
        let nodes = telling_nodes(source, grid, &active)?;
        // Each test is of one place in `active` against a range of later ones.
        let mut run = |tests: &[(usize, std::ops::Range<usize>)]| -> Budgeted<Vec<Option<f64>>> {
            let moved = |places: &mut dyn Iterator<Item = usize>| {
                grid.moved(places.map(|place| (active[place], nodes[place])))
            };
            let mut points = Vec::new();
            for (one, others) in tests {
                points.extend(grid.anchor());
                points.extend(moved(&mut std::iter::once(*one)));
                points.extend(moved(&mut others.clone()));
                points.extend(moved(&mut others.clone().chain([*one])));
            }
            let (values, outputs) = (grid.sample(source, &points)?, grid.outputs.len());
            Ok(values.chunks(4 * outputs).map(|corners| strength(corners, outputs)).collect())
        };
        let single = |one: usize, other: usize| (one, other..other + 1);
        let mut tests: Vec<_> = if count <= ALL_PAIRS {
            (0..count)
                .flat_map(|one| (one + 1..count).map(move |other| single(one, other)))
                .collect()
        } else {
            let spread = |k: usize| k * count / (2 * TRIAL_PAIRS);
            let trial: Vec<_> =
                (0..TRIAL_PAIRS).map(|k| single(spread(k), count - 1 - k / 2)).collect();
            if 2 * run(&trial)?.iter().flatten().count() > TRIAL_PAIRS {
                return Ok(Self { active, pairs: None });
            }
            (0..count - 1).map(|one| (one, one + 1..count)).collect()
        };
        let mut pairs = Vec::new();
        while !tests.is_empty() {
            if count > ALL_PAIRS && tests.len() > 6 * count {
                return Ok(Self { active, pairs: None });
            }
            let found = run(&tests)?;
            for ((one, others), strength) in std::mem::take(&mut tests).into_iter().zip(found) {
                let Some(strength) = strength else { continue };
                if others.len() == 1 {
                    pairs.push(Pair { inputs: [active[one], active[others.start]], strength });
                } else {
                    // Partners tend to be neighbours, so the near part is the short one.
                    let cut = if others.start == one + 1 { 1 } else { others.len() / 2 };
                    let cut = others.start + cut;
                    tests.extend([(one, others.start..cut), (one, cut..others.end)]);
                }
            }
        }
        Ok(Self { active, pairs: Some(pairs) })
    }

    /// Whether no three inputs all act together. The function is then a sum of functions of two.
    pub fn is_pairwise(&self) -> bool {
        let Some(pairs) = &self.pairs else { return false };
        let has = |inputs| pairs.iter().any(|pair| pair.inputs == inputs);
        let mut paths = pairs
            .iter()
            .flat_map(|first| pairs.iter().map(move |second| (first.inputs, second.inputs)));
        !paths.any(|([a, b], [c, d])| b == c && has([a, d]))
    }

    /// The active inputs in an order that keeps partners close, and so the ranks of a train low.
    pub fn order(&self) -> Vec<usize> {
        let mut order = self.active.clone();
        let Some(pairs) = self.pairs.as_deref().filter(|pairs| !pairs.is_empty()) else {
            return order;
        };
        let cost = |order: &[usize]| -> f64 {
            let mut places = vec![0usize; self.active.last().map_or(0, |last| last + 1)];
            order.iter().enumerate().for_each(|(place, &input)| places[input] = place);
            let length = |[a, b]: [usize; 2]| places[a].abs_diff(places[b]) as f64;
            // A rank grows far more slowly than the strength of what crosses it.
            pairs.iter().map(|pair| pair.strength.sqrt().sqrt() * length(pair.inputs)).sum()
        };
        let mut least = CLEARLY_BETTER * cost(&order);
        for _ in 0..8 {
            let before = least;
            for (from, to) in
                (0..order.len()).flat_map(|from| (0..self.active.len()).map(move |to| (from, to)))
            {
                let mut tried = order.clone();
                let input = tried.remove(from);
                tried.insert(to, input);
                if cost(&tried) < least {
                    (least, order) = (cost(&tried), tried);
                }
            }
            if least == before {
                break;
            }
        }
        order
    }

    /// Such as "5 of 10 inputs matter, and 1 pair of them interacts".
    pub fn describe(&self, inputs: usize) -> String {
        let matter = match self.active.len() {
            count if count == inputs => "all inputs matter".to_string(),
            count => format!("{count} of {inputs} inputs matter"),
        };
        match self.pairs.as_ref().map(Vec::len) {
            None => format!("{matter}, and many pairs interact"),
            Some(0) => format!("{matter}, and none interact"),
            Some(1) => format!("{matter}, and 1 pair interacts"),
            Some(count) => format!("{matter}, and {count} pairs interact"),
        }
    }
}

/// For each of `active`, the one of its first nodes where it has the largest effect.
fn telling_nodes(source: &mut Source, grid: &mut Grid, active: &[usize]) -> Budgeted<Vec<usize>> {
    let at_anchor = grid.sample(source, &grid.anchor())?;
    let mut telling = |&input: &usize| {
        let nodes = 1..grid.axes[input].reach(3);
        let points: Vec<f64> = nodes.clone().flat_map(|node| grid.moved([(input, node)])).collect();
        let values = grid.sample(source, &points)?;
        let effect = |row: &[f64]| largest(row.iter().zip(&at_anchor).map(|(a, b)| a - b));
        let effects = values.chunks(at_anchor.len()).map(effect).zip(nodes);
        Ok(effects.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |best| best.1))
    };
    active.iter().map(&mut telling).collect()
}

/// Of the four `corners` of a rectangle; `None` if they are those of a sum, up to rounding.
fn strength(corners: &[f64], outputs: usize) -> Option<f64> {
    let of_output = |output: usize| {
        let corners = [0, 1, 2, 3].map(|corner| corners[corner * outputs + output]);
        let [a, b, c, d] = corners.map(|corner| corner / largest(corners));
        let from_sum = (a - b - c + d).abs();
        (from_sum > ROUNDING)
            .then(|| from_sum.min((a * d - b * c).abs()).max(PRODUCT_STRENGTH * from_sum))
    };
    (0..outputs).filter_map(of_output).reduce(f64::max)
}
