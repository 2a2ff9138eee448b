//! Dimension-adaptive interpolation (Gerstner and Griebel, 2003), one call for each term.
//!
//! A term's surplus is how far the function at its node is from all lower terms. Terms with a large
//! surplus are refined: the terms just above them are added.

use std::collections::{BTreeSet, HashMap};

use mulnet_runtime::base::float::largest;

use super::{grid::Grid, interactions::Interactions, scheme::Scheme};
use crate::{
    problem::Budgeted,
    reference::{
        sparse::{SparsePolynomial, Term},
        surrogate::Body,
    },
    source::Source,
};

pub(super) struct SparseGrid {
    /// With any term come all lower ones, and they come before it.
    terms: Vec<Term>,
    places: HashMap<Term, usize>,
    /// For each factor of each term, the term in which it has one degree less.
    parents: Vec<Vec<usize>>,
    /// For each term, the outputs at its node, and then what is left of them after interpolating along
    /// each of its inputs in turn. The last are the surplus.
    stages: Vec<Vec<f64>>,
    is_refined: Vec<bool>,
    /// For each input, those that may share a term with it; itself too, if it matters.
    partners: Vec<BTreeSet<usize>>,
    outputs: usize,
    work: f64,
}

/// The nanoseconds of building a term and looking it up.
const LOOKUP: f64 = 200.0;
/// The same for following a link to a parent.
const HOP: f64 = 25.0;
/// The same for a term and its parents, of which there are two as a rule.
const LOOKUPS: f64 = 3.0 * LOOKUP;
/// An error remains if this share of it does.
const SURVIVES: f64 = 0.2;
/// The nanoseconds for each term at one point.
const EVALUATING: f64 = 10.0;

/// `term` with another degree for `input`.
fn with_degree(term: &Term, input: usize, degree: usize) -> Term {
    let mut changed: Term = term.iter().copied().filter(|factor| factor.0 != input).collect();
    if degree > 0 {
        changed.insert(changed.partition_point(|factor| factor.0 < input), (input, degree));
    }
    changed
}

impl SparseGrid {
    pub fn new(
        source: &mut Source,
        grid: &mut Grid,
        interactions: &Interactions,
    ) -> Budgeted<Self> {
        let mut learner = Self {
            terms: Vec::new(),
            places: HashMap::new(),
            parents: Vec::new(),
            stages: Vec::new(),
            is_refined: Vec::new(),
            partners: vec![BTreeSet::new(); grid.inputs()],
            outputs: grid.outputs.len(),
            work: 0.0,
        };
        interactions.active.iter().for_each(|&input| learner.link(&[input]));
        match &interactions.pairs {
            Some(pairs) => pairs.iter().for_each(|pair| learner.link(&pair.inputs)),
            None => learner.link(&interactions.active),
        }
        learner.add(source, grid, vec![Term::new()])?;
        learner.refine(source, grid, &[0])?;
        Ok(learner)
    }

    fn link(&mut self, inputs: &[usize]) {
        inputs.iter().for_each(|&input| self.partners[input].extend(inputs));
    }

    fn surplus(&self, place: usize) -> &[f64] {
        &self.stages[place][self.terms[place].len() * self.outputs..]
    }

    /// The degree and place of each term below one whose `factor` has this `degree` and this `parent`.
    fn below(
        &self,
        parent: usize,
        factor: usize,
        degree: usize,
    ) -> impl Iterator<Item = (usize, usize)> {
        std::iter::successors(Some((degree - 1, parent)), move |&(degree, place)| {
            Some((degree.checked_sub(1)?, self.parents[place][factor]))
        })
    }

    fn unrefined(&self) -> impl Iterator<Item = (usize, f64)> {
        let places = (0..self.terms.len()).filter(|&place| !self.is_refined[place]);
        places.map(|place| (place, largest(self.surplus(place).iter().copied())))
    }

    /// Adds the terms above `places` all of whose parents are refined. Returns their number.
    fn refine(
        &mut self,
        source: &mut Source,
        grid: &mut Grid,
        places: &[usize],
    ) -> Budgeted<usize> {
        places.iter().for_each(|&place| self.is_refined[place] = true);
        let mut fresh = BTreeSet::new();
        for term in places.iter().map(|&place| &self.terms[place]) {
            for (input, partners) in self.partners.iter().enumerate() {
                if partners.is_empty() || !term.iter().all(|factor| partners.contains(&factor.0)) {
                    continue;
                }
                let degree =
                    term.iter().find(|factor| factor.0 == input).map_or(1, |factor| factor.1 + 1);
                let child = with_degree(term, input, degree);
                let is_ready = |&(input, degree): &(usize, usize)| {
                    let parent = self.places.get(&with_degree(&child, input, degree - 1));
                    parent.is_some_and(|&parent| self.is_refined[parent])
                };
                self.work += LOOKUPS;
                if child.iter().all(is_ready)
                    && !self.places.contains_key(&child)
                    && grid.axes[input].reach(degree + 1) > degree
                {
                    fresh.insert(child);
                }
            }
        }
        let count = fresh.len();
        self.add(source, grid, fresh.into_iter().collect()).map(|()| count)
    }

    fn add(&mut self, source: &mut Source, grid: &mut Grid, terms: Vec<Term>) -> Budgeted<()> {
        let points: Vec<f64> =
            terms.iter().flat_map(|term| grid.moved(term.iter().copied())).collect();
        let mut values = grid.sample(source, &points)?;
        for (term, surplus) in terms.into_iter().zip(values.chunks_mut(self.outputs)) {
            source.watch().tick()?;
            let parent = |&(input, degree): &(usize, usize)| {
                self.places[&with_degree(&term, input, degree - 1)]
            };
            let (parents, mut stages): (Vec<usize>, _) =
                (term.iter().map(parent).collect(), surplus.to_vec());
            for (factor, &(input, node)) in term.iter().enumerate() {
                for (degree, lower) in self.below(parents[factor], factor, node) {
                    // The term of degree 0 lacks this factor, so its stages are numbered one lower.
                    let stage = &self.stages[lower][(factor + degree.min(1)) * self.outputs..];
                    let weight = grid.axes[input].newton(degree, node);
                    surplus.iter_mut().zip(stage).for_each(|(sum, c)| *sum -= weight * c);
                }
                stages.extend_from_slice(surplus);
                self.work += LOOKUP + HOP * node as f64;
            }
            self.parents.push(parents);
            self.stages.push(stages);
            self.places.insert(term.clone(), self.terms.len());
            self.terms.push(term);
            self.is_refined.push(false);
        }
        Ok(())
    }

    fn polynomial(&mut self, grid: &Grid) -> SparsePolynomial {
        let mut coefficients: Vec<f64> =
            (0..self.terms.len()).flat_map(|place| self.surplus(place)).copied().collect();
        let (mut users, outputs) = (vec![Vec::new(); grid.inputs()], self.outputs);
        for (place, term) in self.terms.iter().enumerate() {
            for (factor, &(input, degree)) in term.iter().enumerate() {
                users[input].push((place, factor, degree));
            }
        }
        for (input, users) in users.iter().enumerate() {
            let count = users.iter().map(|user| user.2 + 1).max().unwrap_or(1);
            let matrix = grid.axes[input].to_chebyshev(count).data;
            // A term hands its share down before any higher one hands a share to it.
            for &(place, factor, degree) in users {
                for output in 0..outputs {
                    let newton = coefficients[place * outputs + output];
                    coefficients[place * outputs + output] *= matrix[degree * count + degree];
                    for (k, lower) in self.below(self.parents[place][factor], factor, degree) {
                        coefficients[lower * outputs + output] +=
                            matrix[k * count + degree] * newton;
                    }
                }
                self.work += LOOKUPS + HOP * (degree * outputs) as f64;
            }
            self.work += (count as f64).powi(3);
        }
        SparsePolynomial { terms: self.terms.clone(), outputs, coefficients }
    }
}

impl Scheme for SparseGrid {
    fn probe(&mut self, _: &mut Source, _: &mut Grid) -> Budgeted<f64> {
        Ok(largest(self.unrefined().map(|term| term.1)))
    }

    fn grow(&mut self, source: &mut Source, grid: &mut Grid, threshold: f64) -> Budgeted<bool> {
        let mut has_grown = false;
        // Each step raises a degree by only one, so there are several before the model is judged.
        let before = self.terms.len();
        while 4 * self.terms.len() <= 5 * before {
            let large = self.unrefined().filter(|term| term.1 > threshold);
            let places: Vec<usize> = large.map(|term| term.0).collect();
            self.work += HOP * self.terms.len() as f64;
            if places.is_empty() {
                break;
            }
            self.refine(source, grid, &places)?;
            has_grown = true;
        }
        Ok(has_grown)
    }

    fn repair(
        &mut self,
        source: &mut Source,
        grid: &mut Grid,
        miss_at: &[f64],
        output: usize,
    ) -> Budgeted<bool> {
        let (polynomial, change) = (self.polynomial(grid), grid.change());
        let (anchor, mut tries) = (grid.anchor(), 0.0);
        let mut miss = |moved: &[usize]| -> Budgeted<f64> {
            let mut point = anchor.clone();
            moved.iter().for_each(|&input| point[input] = miss_at[input]);
            let found = polynomial.values(&change.apply_to_points(&point))[output];
            tries += 1.0;
            Ok((grid.sample(source, &point)?[output] - found).abs())
        };
        // Takes as many inputs back to the anchor as can be while the error remains.
        let mut moved: Vec<usize> = (0..anchor.len()).collect();
        let (mut size, mut length) = (miss(&moved)?, moved.len());
        while length > 1 {
            length = length.div_ceil(2);
            for group in moved.clone().chunks(length) {
                let rest: Vec<usize> =
                    moved.iter().copied().filter(|input| !group.contains(input)).collect();
                let remaining = miss(&rest)?;
                if remaining > SURVIVES * size {
                    (moved, size) = (rest, size.min(remaining));
                }
            }
        }
        self.work += tries * EVALUATING * self.terms.len() as f64;
        self.link(&moved);
        // With few inputs, a whole layer of terms is cheap. With many, only the lowest are.
        let degree = |place: usize| self.terms[place].iter().map(|factor| factor.1).sum::<usize>();
        let within =
            |&place: &usize| self.terms[place].iter().all(|factor| moved.contains(&factor.0));
        let mut places: Vec<usize> = (0..self.terms.len()).filter(within).collect();
        let lowest = places
            .iter()
            .filter(|&&place| !self.is_refined[place])
            .map(|&place| degree(place))
            .min();
        places.retain(|&place| {
            moved.len() <= 3 || self.is_refined[place] || Some(degree(place)) == lowest
        });
        Ok(self.refine(source, grid, &places)? > 0 || lowest.is_some())
    }

    fn body(&mut self, grid: &Grid) -> Body {
        Body::Sparse(self.polynomial(grid))
    }

    fn work(&self) -> f64 {
        self.work
    }
}
