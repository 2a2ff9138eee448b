//! Wiring a polynomial for the fewest levels, and then for few products.
//!
//! A product at most doubles the degree, and so does one by a constant if the constant counts as
//! degree 1. Total degree n therefore needs a product depth of ⌈log2 n⌉ and ⌈log2 (n+1)⌉ levels. This
//! wiring reaches both, for any number of inputs. With one input it is the baby-step giant-step
//! scheme, with a budget of levels passed down.
//!
//! It works in the *binary basis*, where degree k of an input stands for the product of T_g over the
//! powers of two g that add up to k. Such terms split into balanced halves whatever the inputs, and
//! an even or odd polynomial has only even or odd ones.

use std::collections::{BTreeMap, HashMap};

use mulnet_runtime::network::{Builder, Layer, Row, Value};

use crate::reference::sparse::{SparsePolynomial, Term};

impl SparsePolynomial {
    /// Appends layers that read `inputs` in [-1, 1], and returns the outputs.
    pub fn append_in_fewest_levels(&self, builder: &mut Builder, inputs: &[Value]) -> Vec<Value> {
        let outputs: Vec<_> =
            (0..self.outputs).map(|output| self.in_binary_basis(output)).collect();
        let levels = depth(1 + self.used_terms().map(degree).max().unwrap_or(0));
        let wired = |babies: usize| {
            let mut graph = Graph { babies, ..Graph::default() };
            graph.nodes.extend(inputs.iter().copied().map(Computed::Input));
            for terms in &outputs {
                let sum = graph.sum(terms.clone(), levels);
                let node = graph.push(Computed::Sum(sum));
                graph.outputs.push(node);
            }
            graph
        };
        let graphs = (1..=levels.max(1)).map(|doublings| wired(1 << doublings));
        graphs.min_by_key(Graph::products).unwrap_or_default().append(builder)
    }

    fn in_binary_basis(&self, output: usize) -> Vec<(Term, f64)> {
        let rows = self.terms.iter().zip(self.coefficients.chunks(self.outputs));
        let used = rows.filter(|(_, row)| row[output] != 0.0);
        let mut terms: BTreeMap<Term, f64> =
            used.map(|(term, row)| (term.clone(), row[output])).collect();
        let mut highest = BTreeMap::new();
        for &(input, k) in terms.keys().flatten() {
            highest.entry(input).and_modify(|most| *most = k.max(*most)).or_insert(k);
        }
        for (input, highest) in highest {
            for g in (1..=highest.ilog2()).rev().map(|bit| 1 << bit) {
                // T_(g+j) = 2·T_g·T_j − T_(g−j)
                let mut lowered = Vec::new();
                for (term, coefficient) in &mut terms {
                    let splits = |&(axis, k): &(usize, usize)| axis == input && k % (2 * g) > g;
                    if let Some(place) = term.iter().position(splits) {
                        let mut lower = term.clone();
                        lower[place].1 -= 2 * (term[place].1 % g);
                        lowered.push((lower, *coefficient));
                        *coefficient *= 2.0;
                    }
                }
                for (term, coefficient) in lowered {
                    *terms.entry(term).or_default() -= coefficient;
                }
            }
        }
        terms.into_iter().filter(|term| term.1 != 0.0).collect()
    }
}

pub(super) fn degree(term: &Term) -> usize {
    term.iter().map(|factor| factor.1).sum()
}

/// The product depth of a term of this degree.
fn depth(degree: usize) -> u32 {
    degree.next_power_of_two().ilog2()
}

/// The factors of `term` whose degrees add up to `part`, and the rest. Taking the largest first always
/// gets there, for `part` is a power of two that no factor exceeds.
fn split(term: &Term, part: usize) -> [Term; 2] {
    let mut taken: Term = term.iter().map(|&(input, _)| (input, 0)).collect();
    let (mut rest, mut missing) = (term.clone(), part);
    for g in (0..=part.ilog2()).rev().map(|bit| 1 << bit) {
        for (taken, rest) in taken.iter_mut().zip(&mut rest) {
            if rest.1 & g != 0 && g <= missing {
                (taken.1, rest.1, missing) = (taken.1 + g, rest.1 - g, missing - g);
            }
        }
    }
    [taken, rest].map(|term| term.into_iter().filter(|factor| factor.1 > 0).collect())
}

/// Sums and products read nodes by their place in the [`Graph`].
enum Computed {
    Input(Value),
    Sum(Row),
    Product([Value; 2]),
}

#[derive(Default)]
struct Graph {
    /// Terms of a lower degree than this are made once, and shared by all sums.
    babies: usize,
    nodes: Vec<Computed>,
    made: HashMap<Term, Value>,
    outputs: Vec<Value>,
}

impl Graph {
    fn push(&mut self, node: Computed) -> Value {
        self.nodes.push(node);
        self.nodes.len() as Value - 1
    }

    fn products(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node, Computed::Product(_))).count()
    }

    /// The sum of `terms`, whose degrees are below 2^`levels`, within that many levels.
    fn sum(&mut self, terms: Vec<(Term, f64)>, levels: u32) -> Row {
        let (mut row, mut quotients) = (Row::default(), BTreeMap::<Term, Vec<_>>::new());
        for (term, coefficient) in terms {
            match degree(&term) {
                0 => row.bias = coefficient,
                // The coefficient takes a level too.
                n if n < self.babies && depth(n) < levels => {
                    row.weights.push((self.term(term), coefficient));
                }
                n => {
                    let [giant, rest] = split(&term, 1 << n.ilog2());
                    quotients.entry(giant).or_default().push((rest, coefficient));
                }
            }
        }
        for (giant, quotient) in quotients {
            let (giant, quotient) = (self.term(giant), self.sum(quotient, levels - 1));
            if quotient.weights.is_empty() {
                row.weights.push((giant, quotient.bias));
            } else {
                let quotient = self.push(Computed::Sum(quotient));
                row.weights.push((self.push(Computed::Product([quotient, giant])), 1.0));
            }
        }
        row
    }

    /// One term of the binary basis, at the least product depth.
    fn term(&mut self, term: Term) -> Value {
        if let Some(&node) = self.made.get(&term) {
            return node;
        }
        let node = match term[..] {
            [(input, 1)] => return input as Value,
            [(input, g)] if g.is_power_of_two() => {
                let half = self.term(vec![(input, g / 2)]);
                let square = self.push(Computed::Product([half, half]));
                Computed::Sum(Row { weights: vec![(square, 2.0)], bias: -1.0 })
            }
            _ => {
                let halves = split(&term, degree(&term).next_power_of_two() / 2);
                Computed::Product(halves.map(|half| self.term(half)))
            }
        };
        let node = self.push(node);
        self.made.insert(term, node);
        node
    }

    /// Lays the nodes out in layers of products and of sums by turns, and returns the outputs.
    fn append(self, builder: &mut Builder) -> Vec<Value> {
        let (mut stage_of, mut stages) = (Vec::new(), BTreeMap::<usize, Vec<usize>>::new());
        let mut values = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let stage = |read: Value| -> usize { stage_of[read as usize] };
            let own = match node {
                Computed::Input(value) => {
                    values[index] = *value;
                    0
                }
                Computed::Product([p, q]) => (stage(*p).max(stage(*q)) + 1) | 1,
                Computed::Sum(row) => {
                    (row.weights.iter().map(|term| stage(term.0)).max().unwrap_or(0) | 1) + 1
                }
            };
            stage_of.push(own);
            stages.entry(own).or_default().push(index);
        }
        for members in stages.into_values() {
            let (mut sums, mut products) = (Vec::new(), Vec::new());
            for &index in &members {
                match &self.nodes[index] {
                    Computed::Input(_) => {}
                    Computed::Sum(row) => sums.push(row.clone()),
                    Computed::Product(pair) => products.push(vec![*pair]),
                }
            }
            let mut layer = match sums.is_empty() {
                true => Layer::Gate { rows: products },
                false => Layer::Sparse { rows: sums },
            };
            layer.for_each_read(|read| *read = values[*read as usize]);
            members.into_iter().zip(builder.push(layer)).for_each(|(at, value)| values[at] = value);
        }
        self.outputs.iter().map(|&node| values[node as usize]).collect()
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::{
        base::random::Random, eval::Evaluator, geometry::region::Span, network::Network,
    };

    use super::*;

    const UNIT: Span = Span { low: -1.0, high: 1.0 };

    /// A network of these terms with random coefficients, checked against the sum of cosines.
    fn wired(mut terms: Vec<Term>, inputs: usize, random: &mut Random) -> Network {
        terms.iter_mut().for_each(|term| term.retain(|factor| factor.1 > 0));
        terms.sort();
        terms.dedup();
        let coefficients = terms.iter().map(|_| random.between(-1.0, 1.0)).collect();
        let polynomial = SparsePolynomial { terms, outputs: 1, coefficients };
        let spans = vec![UNIT; inputs];
        let mut builder = Builder::on(&spans);
        let values: Vec<Value> = (0..inputs as Value).collect();
        let outputs = polynomial.append_in_fewest_levels(&mut builder, &values);
        let network = builder.finish(outputs);
        network.validate().unwrap();

        let angles: Vec<f64> = spans.iter().map(|_| random.between(0.1, 3.0)).collect();
        let factor = |&(input, k): &(usize, usize)| (k as f64 * angles[input]).cos();
        let truth: f64 = (polynomial.terms.iter().zip(&polynomial.coefficients))
            .map(|(term, c)| c * term.iter().map(factor).product::<f64>())
            .sum();
        let point: Vec<f64> = angles.iter().map(|angle| angle.cos()).collect();
        let value = Evaluator::new(network.clone(), &spans).values(&point, 1)[0];
        assert!((value - truth).abs() < 1e-10, "{value} is not {truth}");
        network
    }

    #[test]
    fn full_series_take_the_products_of_the_budgeted_recursion_and_symmetric_ones_fewer() {
        let random = &mut Random::new(0, 0);
        for (n, levels, products) in
            [(15, 4, 8), (31, 5, 13), (63, 6, 18), (127, 7, 27), (255, 8, 36)]
        {
            let mut counts = |first: usize, step: usize| {
                let terms = (first..=n).step_by(step).map(|k| vec![(0, k)]).collect();
                wired(terms, 1, random).counts().unwrap()
            };
            let (full, even, odd) = (counts(0, 1), counts(0, 2), counts(1, 2));
            assert_eq!([full.levels, even.levels, odd.levels], [levels; 3]);
            assert!(full.products <= products, "degree {n}: {full:?}");
            assert!(even.products < full.products, "degree {n}: {even:?}");
            // At degree 15 an odd series needs every product of a full one to stay in 4 levels.
            assert!(odd.products < full.products + usize::from(n == 15), "degree {n}: {odd:?}");
        }
    }

    #[test]
    fn any_polynomial_reaches_the_bounds_of_its_total_degree() {
        for seed in 0..300 {
            let random = &mut Random::new(seed, 1);
            let (inputs, most) = (1 + random.below(5), 2 + random.below(20));
            let terms: Vec<Term> = (0..1 + random.below(40))
                .map(|_| (0..inputs).map(|input| (input, random.below(most))).collect())
                .collect();
            let n = terms.iter().map(degree).max().unwrap();
            let counts = wired(terms, inputs, random).counts().unwrap();
            let bounds = [n.max(1), n + 1].map(|n| (n as f64).log2().ceil() as usize);
            assert_eq!([counts.product_depth, counts.levels], bounds, "seed {seed}");
        }
    }
}
