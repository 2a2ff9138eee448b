//! The ways to lay Chebyshev polynomials out as gates.

use std::collections::HashMap;

use super::{
    Row, Wiring,
    circuit::{Circuit, Neuron, Node},
};

impl Wiring {
    /// T_1 to T_degree of `x`.
    pub(super) fn basis(self, circuit: &mut Circuit, x: Node, degree: usize) -> Vec<Node> {
        let mut basis = vec![x];
        for k in 2..=degree {
            let i = if self == Self::Chain { 1 } else { k / 2 };
            let gap = (k > 2 * i).then(|| basis[k - 2 * i - 1]);
            basis.push(circuit.push(product_rule([basis[i - 1], basis[k - i - 1]], gap)));
        }
        basis
    }

    /// The series of `x` with these coefficients.
    pub(super) fn series(self, circuit: &mut Circuit, x: Node, coefficients: &[f64]) -> Node {
        let degree = coefficients.len() - 1;
        if self == Self::Chain && degree >= 2 {
            return clenshaw(circuit, x, coefficients);
        }
        if self == Self::FewestProducts && degree >= 2 {
            return fewest_products(circuit, x, coefficients);
        }
        let terms =
            self.basis(circuit, x, degree).into_iter().zip(coefficients[1..].iter().copied());
        let affine =
            Row { weights: terms.filter(|term| term.1 != 0.0).collect(), bias: coefficients[0] };
        circuit.push(Neuron { affine, ..Neuron::default() })
    }
}

fn clenshaw(circuit: &mut Circuit, x: Node, coefficients: &[f64]) -> Node {
    let degree = coefficients.len() - 1;
    let top = coefficients[degree];
    let affine = Row { weights: vec![(x, 2.0 * top)], bias: coefficients[degree - 1] };
    let (mut current, mut previous) = (circuit.push(Neuron { affine, ..Neuron::default() }), None);
    for (k, &c) in coefficients[..degree - 1].iter().enumerate().rev() {
        let affine = match previous {
            Some(node) => Row { weights: vec![(node, -1.0)], bias: c },
            None => Row { weights: Vec::new(), bias: c - top },
        };
        let gate = Some(([x, current], if k == 0 { 1.0 } else { 2.0 }));
        (previous, current) =
            (Some(current), circuit.push(Neuron { affine, gate, activation: None }));
    }
    current
}

/// Tries each power of two as the number of baby steps, and lays out the best.
fn fewest_products(circuit: &mut Circuit, x: Node, coefficients: &[f64]) -> Node {
    let products = |&babies: &usize| {
        let mut trial = Circuit::with_inputs(1);
        Steps::new(&mut trial, 0, babies).series(coefficients);
        trial.gates()
    };
    let choices = (1..=coefficients.len().ilog2() + 1).map(|doublings| 1 << doublings);
    let mut steps = Steps::new(circuit, x, choices.min_by_key(products).unwrap_or(2));
    let sum = steps.series(coefficients);
    steps.node(sum)
}

/// Splits a series as q·T_g + r, for a power of two g, until the parts are short enough to be plain
/// sums of the baby steps T_1, T_2, …
struct Steps<'a> {
    circuit: &'a mut Circuit,
    /// A part of at most this many coefficients is not split.
    babies: usize,
    /// Each T_k is made when it is first needed.
    made: HashMap<usize, Node>,
}

impl<'a> Steps<'a> {
    fn new(circuit: &'a mut Circuit, x: Node, babies: usize) -> Self {
        Self { circuit, babies, made: HashMap::from([(1, x)]) }
    }

    fn chebyshev(&mut self, k: usize) -> Node {
        if let Some(&node) = self.made.get(&k) {
            return node;
        }
        let halves = [self.chebyshev(k / 2), self.chebyshev(k - k / 2)];
        let gap = (k % 2 == 1).then(|| self.made[&1]);
        let node = self.circuit.push(product_rule(halves, gap));
        self.made.insert(k, node);
        node
    }

    /// The series as a sum that is not yet a neuron, so that a gate can take it as its affine part.
    fn series(&mut self, coefficients: &[f64]) -> Row {
        let degree = coefficients.iter().rposition(|&c| c != 0.0).unwrap_or(0);
        if degree < self.babies {
            let used = (1..=degree).filter(|&k| coefficients[k] != 0.0);
            let weights = used.map(|k| (self.chebyshev(k), coefficients[k])).collect();
            return Row { weights, bias: coefficients[0] };
        }
        // T_(g+j) = 2·T_j·T_g − T_(g−j)
        let g = 1 << degree.ilog2();
        let (mut remainder, mut quotient) =
            (coefficients[..g].to_vec(), coefficients[g..=degree].to_vec());
        for j in 1..quotient.len() {
            remainder[g - j] -= quotient[j];
            quotient[j] *= 2.0;
        }
        let (giant, mut affine) = (self.chebyshev(g), self.series(&remainder));
        if let [constant] = quotient[..] {
            affine.weights.push((giant, constant));
            return affine;
        }
        let quotient = self.series(&quotient);
        let gate = Some(([self.node(quotient), giant], 1.0));
        let node = self.circuit.push(Neuron { affine, gate, activation: None });
        Row { weights: vec![(node, 1.0)], bias: 0.0 }
    }

    fn node(&mut self, affine: Row) -> Node {
        match affine.weights[..] {
            [(node, 1.0)] if affine.bias == 0.0 => node,
            _ => self.circuit.push(Neuron { affine, ..Neuron::default() }),
        }
    }
}

/// T_(i+j) = 2·T_i·T_j − T_(j−i), where no `gap` stands for T_0 = 1.
fn product_rule(factors: [Node; 2], gap: Option<Node>) -> Neuron {
    let affine = match gap {
        None => Row { weights: Vec::new(), bias: -1.0 },
        Some(gap) => Row { weights: vec![(gap, -1.0)], bias: 0.0 },
    };
    Neuron { affine, gate: Some((factors, 2.0)), activation: None }
}
