//! A polynomial of many inputs that lists its terms, each a product of Chebyshev polynomials.

use std::collections::BTreeMap;

use mulnet_runtime::network::{Builder, Layer, Row, Value, Wiring};

use crate::numerics::chebyshev;

/// The input and degree of each factor, by ascending input. No degree is 0, so the constant is empty.
pub(crate) type Term = Vec<(usize, usize)>;

#[derive(Clone, Debug)]
pub(crate) struct SparsePolynomial {
    pub terms: Vec<Term>,
    pub outputs: usize,
    /// By term, then output. Zeros cost nothing in a network.
    pub coefficients: Vec<f64>,
}

/// The terms of one output, as the values of their factors and a coefficient.
type Products = Vec<(Vec<Value>, f64)>;

impl SparsePolynomial {
    /// Appends layers that read `inputs` in [-1, 1], and returns the outputs.
    ///
    /// Common factors are taken out, as in Horner's rule, so a term costs about one multiply-add.
    pub fn append(&self, builder: &mut Builder, inputs: &[Value]) -> Vec<Value> {
        let mut sums = Sums::default();
        let roots: Vec<usize> = (self.products(builder, inputs).iter_mut())
            .map(|products| {
                products.sort_by(|a, b| a.0.cmp(&b.0));
                sums.add(products, 0)
            })
            .collect();
        let values = sums.append(builder);
        roots.into_iter().map(|root| values[root]).collect()
    }

    /// The outputs at one point of [-1, 1]^d.
    pub fn values(&self, point: &[f64]) -> Vec<f64> {
        let count = self.terms.iter().flatten().map(|factor| factor.1 + 1).max().unwrap_or(0);
        let (mut bases, mut values) = (Vec::new(), vec![0.0; self.outputs]);
        point.iter().for_each(|&t| chebyshev::push_basis(t, count, &mut bases));
        for (term, row) in self.terms.iter().zip(self.coefficients.chunks(self.outputs)) {
            let product: f64 = term.iter().map(|&(input, k)| bases[input * count + k]).product();
            values.iter_mut().zip(row).for_each(|(sum, c)| *sum += c * product);
        }
        values
    }

    /// With zeros for the terms no larger than `threshold`, if each factor has the size `factor`.
    pub fn pruned(&self, factor: f64, threshold: f64) -> Self {
        let mut pruned = self.clone();
        for (term, row) in self.terms.iter().zip(pruned.coefficients.chunks_mut(self.outputs)) {
            let least = threshold / factor.powi(term.len() as i32);
            row.iter_mut().filter(|c| c.abs() <= least).for_each(|c| *c = 0.0);
        }
        pruned
    }

    /// The terms that some output uses.
    pub fn used_terms(&self) -> impl Iterator<Item = &Term> {
        let rows = self.terms.iter().zip(self.coefficients.chunks(self.outputs));
        rows.filter(|(_, row)| row.iter().any(|&c| c != 0.0)).map(|(term, _)| term)
    }

    /// Appends the bases, and writes each output in their values.
    fn products(&self, builder: &mut Builder, inputs: &[Value]) -> Vec<Products> {
        let mut degrees = vec![0; inputs.len()];
        for &(input, degree) in self.used_terms().flatten() {
            degrees[input] = degree.max(degrees[input]);
        }
        let bases: Vec<Vec<Value>> = (inputs.iter().zip(&degrees))
            .map(|(&input, &degree)| append_basis(builder, input, degree))
            .collect();
        let factors = |term: &Term| {
            // With the input of the highest degree last, the innermost sums are long and few.
            let mut term = term.clone();
            term.sort_by_key(|&(input, _)| degrees[input]);
            term.iter().map(|&(input, degree)| bases[input][degree - 1]).collect()
        };
        let of_output = |output: usize| {
            let rows = self.terms.iter().zip(self.coefficients.chunks(self.outputs));
            let used = rows.filter(|(_, row)| row[output] != 0.0);
            used.map(|(term, row)| (factors(term), row[output])).collect()
        };
        (0..self.outputs).map(of_output).collect()
    }
}

/// T_1 to T_degree of `input`.
pub(crate) fn append_basis(builder: &mut Builder, input: Value, degree: usize) -> Vec<Value> {
    match degree {
        1 => vec![input],
        _ => builder.push(Layer::Basis { input, degree, wiring: Wiring::Tree }).collect(),
    }
}

/// Nested sums, each an affine row plus products of a factor and an earlier sum.
#[derive(Default)]
struct Sums(Vec<Sum>);

#[derive(Default)]
struct Sum {
    row: Row,
    nested: Vec<(Value, usize)>,
    height: usize,
}

impl Sums {
    /// Adds the sum of sorted `products`, without the first `skipped` factors, which they share.
    fn add(&mut self, products: &[(Vec<Value>, f64)], skipped: usize) -> usize {
        let mut sum = Sum::default();
        for group in products.chunk_by(|a, b| a.0.get(skipped) == b.0.get(skipped)) {
            match (&group[0].0[skipped..], group) {
                ([], _) => sum.row.bias = group[0].1,
                (&[factor], [only]) => sum.row.weights.push((factor, only.1)),
                (&[factor, ..], _) => {
                    let inner = self.add(group, skipped + 1);
                    sum.height = sum.height.max(self.0[inner].height + 1);
                    sum.nested.push((factor, inner));
                }
            }
        }
        self.0.push(sum);
        self.0.len() - 1
    }

    /// Two layers for each height. Returns the value of each sum.
    fn append(mut self, builder: &mut Builder) -> Vec<Value> {
        let mut by_height: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, sum) in self.0.iter().enumerate() {
            by_height.entry(sum.height).or_default().push(index);
        }
        let mut values = vec![0; self.0.len()];
        for indices in by_height.into_values() {
            let pairs = |&index: &usize| {
                let nested = self.0[index].nested.iter();
                nested.map(|&(factor, inner)| [factor, values[inner]]).collect::<Vec<_>>()
            };
            let rows = indices.iter().map(pairs).filter(|pairs| !pairs.is_empty()).collect();
            let mut gates = builder.push(Layer::Gate { rows });
            let mut rows = Vec::new();
            for index in indices {
                let mut row = std::mem::take(&mut self.0[index].row);
                values[index] = match gates.next() {
                    Some(gate) if row == Row::default() => gate,
                    gate => {
                        row.weights.extend(gate.map(|gate| (gate, 1.0)));
                        rows.push(row);
                        builder.next() + rows.len() as Value - 1
                    }
                };
            }
            builder.push(Layer::Sparse { rows });
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::{base::random::Random, eval::Evaluator, geometry::region::Span};

    use super::*;
    use crate::chart::change::Change;

    #[test]
    fn both_layouts_equal_the_sum_of_cosines() {
        let spans = [Span { low: -1.0, high: 1.0 }; 5];
        for seed in 0..30 {
            let mut random = Random::new(seed, 0);
            let mut terms: Vec<Term> = (0..1 + 3 * seed)
                .map(|_| (0..5).map(|input| (input, random.below(6) / 2)).collect())
                .collect();
            terms.iter_mut().for_each(|term| term.retain(|factor| factor.1 > 0));
            terms.sort();
            terms.dedup();
            let coefficients = (0..2 * terms.len()).map(|_| random.below(4) as f64 - 1.0).collect();
            let polynomial = SparsePolynomial { terms, outputs: 2, coefficients };
            let angles: Vec<f64> = (0..5).map(|_| random.between(0.0, 3.0)).collect();
            let point: Vec<f64> = angles.iter().map(|angle| angle.cos()).collect();
            let truth = |output: usize| -> f64 {
                let factor =
                    |&(input, degree): &(usize, usize)| (degree as f64 * angles[input]).cos();
                let rows = polynomial.terms.iter().zip(polynomial.coefficients.chunks(2));
                rows.map(|(term, row)| row[output] * term.iter().map(factor).product::<f64>()).sum()
            };
            for append in [SparsePolynomial::append, SparsePolynomial::append_in_fewest_levels] {
                let network = Change::none(&spans, 2)
                    .network(|builder, inputs| append(&polynomial, builder, inputs));
                network.validate().unwrap();
                let values = Evaluator::new(network, &spans).values(&point, 1);
                assert!((0..2).all(|output| (values[output] - truth(output)).abs() < 1e-12));
            }
        }
    }
}
