//! The ways to lay Chebyshev polynomials out as gates.

use super::{
    Row,
    circuit::{Circuit, Neuron, Node},
};
use crate::error::named_choice;

named_choice! {
    /// It decides the plain form and its counts. The evaluator has one scheme for all wirings.
    #[derive(Default)]
    pub(crate) enum Wiring("wiring") {
        /// Clenshaw's recurrence: narrow and deep.
        Chain = "chain",
        /// T_k = 2·T_⌊k/2⌋·T_⌈k/2⌉ − T_(k mod 2): the least depth.
        #[default]
        Tree = "tree",
    }
}

impl Wiring {
    /// T_1 to T_degree of `x`.
    pub(super) fn basis(self, circuit: &mut Circuit, x: Node, degree: usize) -> Vec<Node> {
        let mut basis = vec![x];
        for k in 2..=degree {
            // 2·T_i·T_j = T_(i+j) + T_(j-i)
            let i = if self == Self::Chain { 1 } else { k / 2 };
            let affine = match k - 2 * i {
                0 => Row { weights: Vec::new(), bias: -1.0 },
                gap => Row { weights: vec![(basis[gap - 1], -1.0)], bias: 0.0 },
            };
            let gate = Some(([basis[i - 1], basis[k - i - 1]], 2.0));
            basis.push(circuit.push(Neuron { affine, gate, activation: None }));
        }
        basis
    }

    /// The series of `x` with these coefficients.
    pub(super) fn series(self, circuit: &mut Circuit, x: Node, coefficients: &[f64]) -> Node {
        let degree = coefficients.len() - 1;
        if self == Self::Chain && degree >= 2 {
            return clenshaw(circuit, x, coefficients);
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
