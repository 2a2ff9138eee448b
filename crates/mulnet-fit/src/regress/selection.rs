//! Sparse polynomial regression: choosing terms in rounds, each term with a ridge of its own.
//!
//! A round screens the neighbours of the terms in use against the residual, takes the best of a
//! shortlist by their exact gains, and drops the terms that have become needless. Rows are visited
//! in blocks, so only the Gram matrix is held.

use hashbrown::HashSet;
use mulnet_linalg::{Cholesky, Mat, product};

use super::{
    Expansion, Observations,
    expansion::{LegendreTable, degree_in, degrees, with_degree},
};
use crate::{
    numerics::vectors::{BLOCK, add_scaled, blocks, dot, multiplied},
    reference::sparse::Term,
};

/// A term must lower the squared error by this many variances of the noise, times the strictness.
/// One whose parents are all missing is one of thousands like it, so it must clear the higher bar.
const BAR: [f64; 2] = [6.0, 16.0];
/// The strictness falls from the first to the last by this factor whenever a round finds little.
const FIRST_STRICTNESS: f64 = 1.6;
const LAST_STRICTNESS: f64 = 0.25;
const RELAXING: f64 = 0.75;
/// A term stays while it clears this share of the lower bar. The gap keeps terms from cycling.
const STAYING: f64 = 0.5;
const MAX_TERMS: usize = 1500;
const MAX_DEGREE: usize = 200;
/// A term of k even degrees turns into 2^k Chebyshev terms or more.
const MAX_FACTORS: usize = 7;
/// What it costs to make and look up one candidate, in multiply-adds.
const CANDIDATE_WORK: usize = 8000;
/// Beyond this many inputs, all pairs are screened only while the work would last this many rounds.
const FEW_INPUTS: usize = 24;
const PAIR_ROUNDS: usize = 8;
/// Added to the Gram matrix's diagonal, as a share of it, so that rounding leaves it positive.
const SHIFT: f64 = 1e-13;
/// A candidate with less than this share of its own is rounding, or the shift.
const MIN_NOVELTY: f64 = 1e3 * SHIFT;
/// Subtracting the gains cancels digits, so the squared error is not trusted below this share.
const MIN_REST: f64 = 1e-12;
/// The share of its size by which the arithmetic of a polynomial errs.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// What a selection has found: enough to go on from.
#[derive(Clone, Debug)]
pub(crate) struct Chosen {
    /// The constant comes first.
    pub expansion: Expansion,
    /// The weight of each coefficient's square in the cost.
    ridges: Vec<f64>,
    strictness: f64,
}

pub(crate) struct Selection {
    chosen: Chosen,
    data: Observations,
    /// An input with k distinct values determines no degree above k − 1.
    top_degrees: Vec<usize>,
    gram: Mat<f64>,
    /// Weighted.
    residuals: Vec<f64>,
    work_left: f64,
}

/// A term that is not in use, as one more factor on a stem.
struct Candidate<'a> {
    stem: &'a [(usize, usize)],
    factor: (usize, usize),
    term: Term,
    bar: f64,
}

impl Selection {
    /// Starts from the linear terms that are significant together: in a small table, none of them
    /// may be so on its own. `work` is counted as for [`super::Growth`].
    pub fn new(data: Observations, work: f64) -> Self {
        let linear = (0..data.inputs()).filter(|_| data.len() >= 3 * (data.inputs() + 1) / 2);
        let mut terms = vec![Term::new()];
        terms.extend(linear.map(|input| vec![(input, 1)]));
        let (mut coefficients, ridges) = (vec![0.0; terms.len()], vec![0.0; terms.len()]);
        coefficients[0] = data.offset_and_scale().0;
        let expansion = Expansion { terms, coefficients };
        let chosen = Chosen { expansion, ridges, strictness: FIRST_STRICTNESS };
        let mut selection = Self::resume(chosen, data, work);
        selection.prune();
        selection
    }

    /// Goes on from `chosen`, with other rows.
    pub fn resume(chosen: Chosen, data: Observations, work: f64) -> Self {
        let data = data.standardised(0.0, 1.0);
        let top_degree = |input: usize| {
            let mut distinct = HashSet::new();
            let mut column = data.points.col_as_slice(input).iter();
            column.any(|x| distinct.insert(x.to_bits()) && distinct.len() > MAX_DEGREE);
            distinct.len() - 1
        };
        let top_degrees = (0..data.inputs()).map(top_degree).collect();
        let gram = overlaps(&data, &chosen.expansion.terms, 0);
        let residuals = data.residuals(&chosen.expansion.predict(&data.points));
        let mut selection = Self { chosen, data, top_degrees, gram, residuals, work_left: work };
        selection.refit();
        selection
    }

    pub fn chosen(&self) -> &Chosen {
        &self.chosen
    }

    pub fn is_spent(&self) -> bool {
        self.work_left <= 0.0
    }

    fn len(&self) -> usize {
        self.chosen.ridges.len()
    }

    /// The variance of the noise, if the residual is that, and never below the rounding of a
    /// polynomial whose mean square is `size`.
    fn noise(&self, squared_error: f64, size: f64, terms: usize) -> f64 {
        let rounding = ROUNDING.powi(2) * size;
        let free = self.data.len().saturating_sub(terms).max(1);
        (squared_error / free as f64).max(rounding).max(f64::MIN_POSITIVE)
    }

    /// Runs rounds until one adds terms. Returns false once none can, or the work is spent.
    pub fn grow(&mut self) -> bool {
        let room = MAX_TERMS.min(3 * self.data.len() / 4).saturating_sub(self.len());
        let batch = (self.len() / 4).max(5).min(room);
        while !self.is_spent() && batch > 0 && self.chosen.strictness >= LAST_STRICTNESS {
            let before = self.len();
            let added = self.round(batch);
            if 3 * self.len().saturating_sub(before) < batch && 2 * added <= batch {
                self.chosen.strictness *= RELAXING;
            }
            if added > 0 {
                return true;
            }
        }
        false
    }

    /// Adds up to `batch` terms at the present strictness, and returns how many.
    pub fn round(&mut self, batch: usize) -> usize {
        let (old, rows) = (self.len(), self.data.len());
        let shortlist = self.shortlist(3 * batch + 20);
        let count = shortlist.len();
        let mut terms = self.chosen.expansion.terms.clone();
        terms.extend(shortlist.iter().map(|entry| entry.0.clone()));
        let cross = overlaps(&self.data, &terms, old);
        self.work_left -= ((old + count) * (rows * (count + 60) + 2 * old * old)) as f64;
        let Some(factors) = self.factors() else { return 0 };

        // What each candidate has that the terms in use cannot imitate.
        let absorbed = factors.solve(cross.subrows(0, old));
        let mut novel = cross.subrows(old, count)
            - product(cross.subrows(0, old).transpose(), absorbed.as_ref());
        let mut pulls: Vec<f64> = shortlist.iter().map(|entry| entry.2).collect();
        let first_error = dot(&self.residuals, &self.residuals);
        let (mut squared_error, mut taken) = (first_error, Vec::new());
        let coefficients = &self.chosen.expansion.coefficients;
        let size = dot(coefficients, coefficients);
        while taken.len() < batch {
            let gain = |index: usize| pulls[index].powi(2) / novel[(index, index)];
            let noise = |index: usize| {
                let rest = (squared_error - gain(index)).max(MIN_REST * first_error);
                self.noise(rest, size, old + taken.len() + 1)
            };
            let merit = |index: usize| gain(index) / (noise(index) * shortlist[index].1);
            let best = (0..count)
                .filter(|&index| novel[(index, index)] > MIN_NOVELTY * cross[(old + index, index)])
                .max_by(|&a, &b| merit(a).total_cmp(&merit(b)))
                .filter(|&index| merit(index) > self.chosen.strictness);
            let Some(best) = best else { break };
            squared_error -= gain(best);
            let pivot = novel.col_as_slice(best).to_vec();
            let coefficient = pulls[best] / pivot[best];
            add_scaled(&mut pulls, -coefficient, &pivot);
            for index in 0..count {
                add_scaled(novel.col_as_slice_mut(index), -pivot[index] / pivot[best], &pivot);
            }
            taken.push(old + best);
        }

        let kept: Vec<usize> = (0..old).chain(taken.iter().copied()).collect();
        let entry =
            |i: usize, j: usize| if j < old { self.gram[(i, j)] } else { cross[(i, j - old)] };
        self.gram =
            Mat::from_fn(kept.len(), kept.len(), |i, j| entry(kept[i.min(j)], kept[i.max(j)]));
        self.chosen.expansion.terms.extend(taken.iter().map(|&index| terms[index].clone()));
        self.chosen.expansion.coefficients.resize(kept.len(), 0.0);
        self.chosen.ridges.resize(kept.len(), 0.0);
        self.refit();
        self.prune();
        taken.len()
    }

    fn factors(&self) -> Option<Cholesky> {
        let mut matrix = self.gram.clone();
        for (index, ridge) in self.chosen.ridges.iter().enumerate() {
            matrix[(index, index)] += ridge + SHIFT * self.gram[(index, index)];
        }
        Cholesky::new(matrix.as_ref())
    }

    /// Corrects the coefficients from the true residual, which wins back the digits that the Gram
    /// matrix loses.
    fn refit(&mut self) {
        let Some(factors) = self.factors() else { return };
        let Chosen { expansion, ridges, .. } = &mut self.chosen;
        let constant = expansion.terms.iter().map(|term| (&term[..], (0, 0)));
        let pulls = correlations(&self.data, &self.residuals, &constant.collect::<Vec<_>>());
        let slope = |index: usize, _| pulls[index] - ridges[index] * expansion.coefficients[index];
        let step = factors.solve(Mat::from_fn(pulls.len(), 1, slope).as_ref());
        add_scaled(&mut expansion.coefficients, 1.0, step.col_as_slice(0));
        self.residuals = self.data.residuals(&expansion.predict(&self.data.points));
    }

    /// Drops the weakest terms one by one, and sets each ridge to the noise over the expected square
    /// of its coefficient, which raises the evidence.
    fn prune(&mut self) {
        let (count, Some(factors)) = (self.len(), self.factors()) else { return };
        let size = dot(&self.chosen.expansion.coefficients, &self.chosen.expansion.coefficients);
        let noise = self.noise(dot(&self.residuals, &self.residuals), size, count);
        let mut inverse = factors.solve(Mat::identity(count, count).as_ref());
        let Chosen { expansion: Expansion { terms, coefficients }, ridges, strictness } =
            &mut self.chosen;
        let mut kept: Vec<usize> = (0..count).collect();
        loop {
            let loss = |place: usize| {
                coefficients[kept[place]].powi(2) / inverse[(kept[place], kept[place])]
            };
            let weakest = (1..kept.len()).min_by(|&a, &b| loss(a).total_cmp(&loss(b)));
            let bar = STAYING * BAR[0] * *strictness * noise;
            let Some(place) = weakest.filter(|&place| loss(place) < bar) else { break };
            let index = kept.remove(place);
            let pivot = inverse.col_as_slice(index).to_vec();
            let share = coefficients[index] / pivot[index];
            add_scaled(coefficients, -share, &pivot);
            for &other in &kept {
                add_scaled(inverse.col_as_slice_mut(other), -pivot[other] / pivot[index], &pivot);
            }
            self.work_left -= 3.0 * (count * count) as f64;
        }
        let ridge = |&index: &usize| match index {
            0 => 0.0,
            _ => noise / (coefficients[index].powi(2) + noise * inverse[(index, index)].abs()),
        };
        *ridges = kept.iter().map(ridge).collect();
        *coefficients = kept.iter().map(|&index| coefficients[index]).collect();
        *terms = kept.iter().map(|&index| std::mem::take(&mut terms[index])).collect();
        self.gram = Mat::from_fn(kept.len(), kept.len(), |i, j| self.gram[(kept[i], kept[j])]);
        self.residuals = self.data.residuals(&self.chosen.expansion.predict(&self.data.points));
        self.refit();
    }

    /// The `count` most promising terms, each with its bar and its product with the residual.
    fn shortlist(&mut self, count: usize) -> Vec<(Term, f64, f64)> {
        let terms = &self.chosen.expansion.terms;
        let in_use: HashSet<&[(usize, usize)]> = terms.iter().map(Vec::as_slice).collect();
        let moves = self.moves();
        let (mut seen, mut candidates) = (HashSet::new(), Vec::new());
        for (stem, factor) in &moves {
            let term = with_degree(stem, factor.0, factor.1);
            if in_use.contains(&term[..]) || !seen.insert(term.clone()) {
                continue;
            }
            // Symmetry often removes every other degree, so a grandparent counts as a parent.
            let is_orphan = |&&(input, degree): &&(usize, usize)| {
                let mut lower = degree.saturating_sub(2)..degree;
                !lower.any(|lower| in_use.contains(&with_degree(&term, input, lower)[..]))
            };
            let missing = term.iter().filter(is_orphan).count() as f64 / term.len() as f64;
            let bar = BAR[0] + (BAR[1] - BAR[0]) * missing.sqrt();
            candidates.push(Candidate { stem, factor: *factor, term, bar });
        }
        let split: Vec<_> = candidates.iter().map(|one| (one.stem, one.factor)).collect();
        let pulls = correlations(&self.data, &self.residuals, &split);
        self.work_left -= (candidates.len() * (4 * self.data.len() + CANDIDATE_WORK)) as f64;
        let rated = candidates.into_iter().zip(pulls);
        let mut rated: Vec<_> = rated.map(|(one, pull)| (one.term, one.bar, pull)).collect();
        // Terms next to many in use are largely imitated by them, so their raw pull understates them.
        let promise = |(_, bar, pull): &(Term, f64, f64)| pull.abs() / bar;
        rated.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        rated.truncate(count);
        rated
    }

    /// Stems and last factors, in order: one input's degree changed in a term in use, in one of its
    /// parents, or in a term of low degree.
    fn moves(&self) -> Vec<(Term, (usize, usize))> {
        let inputs = self.data.inputs();
        let mut starts: Vec<Term> = Vec::new();
        for term in &self.chosen.expansion.terms {
            starts.push(term.clone());
            starts.extend(term.iter().map(|&(input, degree)| with_degree(term, input, degree - 1)));
        }
        let varying = || (0..inputs).filter(|&input| self.top_degrees[input] > 0);
        // Among many inputs, pairs of unused ones are too many for few rows or for a small budget.
        let screening = (inputs * inputs * CANDIDATE_WORK * PAIR_ROUNDS) as f64;
        if inputs <= FEW_INPUTS || (2 * inputs <= self.data.len() && screening <= self.work_left) {
            starts.extend(varying().map(|input| vec![(input, 1)]));
        }
        starts.sort();
        starts.dedup();
        let mut moves = Vec::new();
        for (start, input) in starts.iter().flat_map(|start| varying().map(move |i| (start, i))) {
            let (degree, stem) = (degree_in(start, input), with_degree(start, input, 0));
            // A wave has nearly nothing in the degrees below its frequency.
            let stride = match stem.len() {
                0 => 8 + 16 / inputs,
                MAX_FACTORS.. => 0,
                factors if degree > 0 || factors == 1 => 2,
                _ => 1,
            };
            let degrees = degree.max(1)..=self.top_degrees[input].min(degree + stride);
            moves.extend(degrees.map(|degree| (stem.clone(), (input, degree))));
        }
        moves.sort_unstable();
        moves.dedup();
        moves
    }
}

type FactoredTerm<'a> = (&'a [(usize, usize)], (usize, usize));

/// The weighted products of `residuals` with terms, each a stem and one more factor. Neighbours that
/// share their stem cost one pass over the rows each.
fn correlations(data: &Observations, residuals: &[f64], terms: &[FactoredTerm]) -> Vec<f64> {
    let factors = terms.iter().flat_map(|(stem, factor)| stem.iter().chain([factor]).copied());
    let (degrees, mut sums) = (degrees(data.inputs(), factors), vec![0.0; terms.len()]);
    for rows in blocks(data.len()) {
        let basis = LegendreTable::new(&data.points, rows.clone(), &degrees);
        let pull = multiplied(&residuals[rows.clone()], &data.weights[rows]);
        let (mut column, mut sums) = (pull.clone(), sums.iter_mut());
        for group in terms.chunk_by(|a, b| a.0 == b.0) {
            basis.fill(&mut column, &pull, group[0].0);
            for ((_, factor), sum) in group.iter().zip(&mut sums) {
                *sum += dot(&column, basis.factor(*factor));
            }
        }
    }
    sums
}

/// The weighted products of all `terms` with those from `first` on.
fn overlaps(data: &Observations, terms: &[Term], first: usize) -> Mat<f64> {
    let degrees = degrees(data.inputs(), terms.iter().flatten().copied());
    let mut sum = Mat::zeros(terms.len(), terms.len() - first);
    let mut columns = Mat::zeros(data.len().min(BLOCK), terms.len());
    for rows in blocks(data.len()) {
        let basis = LegendreTable::new(&data.points, rows.clone(), &degrees);
        for (index, term) in terms.iter().enumerate() {
            let column = &mut columns.col_as_slice_mut(index)[..rows.len()];
            basis.fill(column, &data.weights[rows.clone()], term);
        }
        let block = columns.subrows(0, rows.len());
        sum += product(block.transpose(), block.subcols(first, terms.len() - first));
    }
    sum
}
