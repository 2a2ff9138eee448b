//! The closed set of layers.

use serde::{Deserialize, Serialize};

use super::{Pieces, Value};
use crate::base::error::named_choice;

named_choice! {
    /// It decides the plain form and its counts. The evaluator has one scheme for all wirings.
    #[derive(Default)]
    pub enum Wiring("wiring") {
        /// Clenshaw's recurrence: narrow and deep.
        Chain = "chain",
        /// T_k = 2·T_⌊k/2⌋·T_⌈k/2⌉ − T_(k mod 2): the least depth.
        #[default]
        Tree = "tree",
        /// Baby steps and giant steps: about 2·√degree products, at the least product depth.
        FewestProducts = "fewest-products",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Layer {
    /// W·x + b, with W row by row.
    Dense {
        inputs: Vec<Value>,
        weights: Vec<f64>,
        bias: Vec<f64>,
    },
    /// W·x + b, listing only the weights in use.
    Sparse {
        rows: Vec<Row>,
    },
    /// Each value is a sum of products of pairs. A row of one pair is the paper's gate.
    Gate {
        rows: Vec<Vec<[Value; 2]>>,
    },
    /// T_1 to T_degree of one value.
    Basis {
        input: Value,
        degree: usize,
        wiring: Wiring,
    },
    /// One Chebyshev series of each entry of `inputs`.
    Series {
        inputs: Vec<Value>,
        coefficients: Vec<Vec<f64>>,
        wiring: Wiring,
    },
    Activation {
        inputs: Vec<Value>,
        function: Activation,
    },
    Pieces(Pieces),
}

/// One row of a sparse affine layer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub weights: Vec<(Value, f64)>,
    pub bias: f64,
}

impl Row {
    /// The weights in the order in which floats sum them. Partial sums then stay small for longest.
    pub fn smallest_first(&self) -> Vec<(Value, f64)> {
        let mut weights = self.weights.clone();
        weights.sort_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        weights
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    Sigmoid,
    Tanh,
    /// 1 above zero, otherwise 0.
    Step,
    Cos,
    Sin,
    Log,
    Exp,
    Reciprocal,
    /// √max(x, 0)
    Sqrt,
}

impl Activation {
    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        // Unlike `f64::max`, this keeps a NaN.
        let positive = if x < 0.0 { 0.0 } else { x };
        match self {
            Self::Relu => positive,
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Tanh => x.tanh(),
            Self::Step => f64::from(x > 0.0),
            Self::Cos => x.cos(),
            Self::Sin => x.sin(),
            Self::Log => x.ln(),
            Self::Exp => x.exp(),
            Self::Reciprocal => 1.0 / x,
            Self::Sqrt => positive.sqrt(),
        }
    }
}

impl Layer {
    /// The number of values that it makes.
    pub fn width(&self) -> usize {
        match self {
            Self::Dense { bias, .. } => bias.len(),
            Self::Sparse { rows } => rows.len(),
            Self::Gate { rows } => rows.len(),
            Self::Basis { degree, .. } => *degree,
            Self::Series { inputs, .. } | Self::Activation { inputs, .. } => inputs.len(),
            Self::Pieces(pieces) => pieces.outputs,
        }
    }

    /// Calls `visit` on every place where the layer names a value.
    pub fn for_each_read(&mut self, visit: impl FnMut(&mut Value)) {
        match self {
            Self::Dense { inputs, .. }
            | Self::Series { inputs, .. }
            | Self::Activation { inputs, .. }
            | Self::Pieces(Pieces { inputs, .. }) => inputs.iter_mut().for_each(visit),
            Self::Sparse { rows } => {
                rows.iter_mut()
                    .flat_map(|row| &mut row.weights)
                    .map(|term| &mut term.0)
                    .for_each(visit);
            }
            Self::Gate { rows } => rows.iter_mut().flatten().flatten().for_each(visit),
            Self::Basis { input, .. } => std::iter::once(input).for_each(visit),
        }
    }

    /// The values that it reads, with repeats.
    pub fn reads(&self) -> Vec<Value> {
        match self {
            Self::Dense { inputs, .. }
            | Self::Series { inputs, .. }
            | Self::Activation { inputs, .. }
            | Self::Pieces(Pieces { inputs, .. }) => inputs.clone(),
            Self::Sparse { rows } => {
                rows.iter().flat_map(|row| &row.weights).map(|term| term.0).collect()
            }
            Self::Gate { rows } => rows.iter().flatten().flatten().copied().collect(),
            Self::Basis { input, .. } => vec![*input],
        }
    }

    /// Row `index` of an affine layer.
    pub fn affine_row(&self, index: usize) -> Option<Row> {
        match self {
            Self::Dense { inputs, weights, bias } => {
                let row = weights[index * inputs.len()..].iter().copied();
                Some(Row { weights: inputs.iter().copied().zip(row).collect(), bias: bias[index] })
            }
            Self::Sparse { rows } => Some(rows[index].clone()),
            _ => None,
        }
    }

    /// The numbers that it stores. Zeros count only where they are part of a dense block.
    pub fn parameters(&self) -> usize {
        match self {
            Self::Dense { weights, bias, .. } => weights.len() + bias.len(),
            Self::Sparse { rows } => {
                rows.iter().map(|row| row.weights.len() + usize::from(row.bias != 0.0)).sum()
            }
            Self::Series { coefficients, .. } => {
                coefficients.iter().flatten().filter(|&&c| c != 0.0).count()
            }
            Self::Pieces(pieces) => pieces.coefficients.len() + pieces.partition.cell_count() - 1,
            Self::Gate { .. } | Self::Basis { .. } | Self::Activation { .. } => 0,
        }
    }

    /// Whether each of its weights, biases and coefficients `passes`.
    pub fn has_only(&self, passes: impl Fn(&f64) -> bool) -> bool {
        match self {
            Self::Dense { weights, bias, .. } => weights.iter().chain(bias).all(passes),
            Self::Sparse { rows } => rows
                .iter()
                .all(|row| passes(&row.bias) && row.weights.iter().all(|term| passes(&term.1))),
            Self::Series { coefficients, .. } => coefficients.iter().flatten().all(passes),
            Self::Pieces(pieces) => pieces.coefficients.iter().all(passes),
            Self::Gate { .. } | Self::Basis { .. } | Self::Activation { .. } => true,
        }
    }

    /// Checks its indices and lengths, given that `known` values come before it.
    pub(super) fn check_shape(&self, known: usize) -> Result<(), &'static str> {
        if self.reads().iter().any(|&value| value as usize >= known) {
            return Err("it reads a value that does not exist yet");
        }
        match self {
            Self::Dense { inputs, weights, bias }
                if inputs.len().checked_mul(bias.len()) != Some(weights.len()) =>
            {
                Err("it needs one weight for each pair of an input and a bias")
            }
            Self::Series { inputs, coefficients, .. }
                if inputs.len() != coefficients.len() || coefficients.iter().any(Vec::is_empty) =>
            {
                Err("it needs one series for each input")
            }
            _ if self.width() == 0 => Err("it is empty"),
            Self::Pieces(pieces) => pieces.check_shape(),
            _ => Ok(()),
        }
    }
}
