//! Arithmetic whose results are the nodes of a graph.

use std::f64::consts::FRAC_PI_2;

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{Activation, Arithmetic},
};

use super::graph::{Array, Nodes};

/// `None` is zero. Recurrences start from it, and it costs no node.
pub(super) type MaybeZero = Option<Array>;

impl Nodes {
    pub fn array(&mut self, operand: MaybeZero) -> Array {
        operand.unwrap_or_else(|| self.real(0.0))
    }
}

impl Arithmetic<MaybeZero> for Nodes {
    fn constant(&mut self, value: f64) -> MaybeZero {
        (value != 0.0).then(|| self.real(value))
    }

    fn add(&mut self, a: &MaybeZero, b: &MaybeZero) -> MaybeZero {
        a.zip(*b).map(|(a, b)| self.node("Add", &[a, b])).or(*a).or(*b)
    }

    fn subtract(&mut self, a: &MaybeZero, b: &MaybeZero) -> MaybeZero {
        let Some(b) = *b else { return *a };
        let a = self.array(*a);
        Some(self.node("Sub", &[a, b]))
    }

    fn multiply(&mut self, a: &MaybeZero, b: &MaybeZero) -> MaybeZero {
        Some(self.node("Mul", &[(*a)?, (*b)?]))
    }

    fn negate(&mut self, a: &MaybeZero) -> MaybeZero {
        Some(self.node("Neg", &[(*a)?]))
    }

    fn activate(&mut self, function: Activation, x: &MaybeZero) -> MaybeZero {
        let x = self.array(*x);
        Some(activate(self, x, function))
    }
}

fn activate(graph: &mut Nodes, x: Array, function: Activation) -> Array {
    let mut with = |operator: &str, array: Array, constant: f64| {
        let constant = graph.real(constant);
        graph.node(operator, &[array, constant])
    };
    let (operator, argument) = match function {
        Activation::Relu => ("Relu", x),
        Activation::Tanh => ("Tanh", x),
        Activation::Sin => ("Sin", x),
        Activation::Log => ("Log", x),
        Activation::Exp => ("Exp", x),
        Activation::Reciprocal => ("Reciprocal", x),
        Activation::Sqrt => ("Sqrt", with("Max", x, 0.0)),
        Activation::Step => {
            let is_positive = with("Greater", x, 0.0);
            return graph.cast(is_positive, graph.real_type());
        }
        // The runtimes' own sigmoid is accurate only in absolute terms.
        Activation::Sigmoid => {
            let negated = with("Mul", x, -1.0);
            let (power, one) = (graph.node("Exp", &[negated]), graph.real(1.0));
            ("Reciprocal", graph.node("Add", &[power, one]))
        }
        Activation::Cos if graph.precision == Precision::F32 => ("Cos", x),
        // ONNX Runtime long had no cosine of doubles.
        Activation::Cos => {
            let quarter_turn = graph.real(FRAC_PI_2);
            ("Sin", graph.node("Add", &[x, quarter_turn]))
        }
    };
    graph.node(operator, &[argument])
}
