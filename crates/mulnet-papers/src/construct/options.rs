//! What a user may ask of a construction.

use mulnet_fit::table::TableOptions;
use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{error::named_choice, progress::Callback},
};

named_choice! {
    /// What the hidden neurons are.
    pub enum Units("units") {
        /// Sums with one product each, and no activation.
        Product = "product",
        /// max(x, 0). In place of a product, a stack of these makes a sawtooth.
        Relu = "relu",
        /// cos x
        Cosine = "cosine",
        /// 1 above zero, otherwise 0.
        Step = "step",
        /// 1/(1 + exp(−x))
        Sigmoid = "sigmoid",
    }
}

named_choice! {
    /// How a polynomial is laid out as products.
    #[derive(Default)]
    pub enum Wiring("wiring") {
        /// The paper's chain of powers, which rounding ruins from about degree 40.
        Powers = "powers",
        /// Clenshaw's recurrence: three neurons wide, and as deep as the degree.
        Chain = "chain",
        /// Chebyshev polynomials by doubling: the least depth.
        #[default]
        Tree = "tree",
        /// Baby steps and giant steps: about 2·√degree products.
        FewestProducts = "fewest-products",
    }
}

named_choice! {
    /// What a polynomial's coefficients multiply.
    #[derive(Default)]
    pub enum Basis("basis") {
        /// 1, x, x², …
        #[default]
        Power = "power",
        /// T_0, T_1, T_2, … of the input mapped from its range to [-1, 1].
        Chebyshev = "chebyshev",
    }
}

named_choice! {
    /// What is fitted after terms have been drawn from a spectrum.
    #[derive(Default)]
    pub enum Refine("refinement") {
        /// Nothing: the construction of the proof.
        None = "none",
        /// The outer weights, by least squares.
        Weights = "weights",
        /// The weights and the frequencies, which are chosen greedily and then polished.
        #[default]
        Frequencies = "frequencies",
    }
}

/// `mulnet::build::Build` describes each of these.
#[derive(Default)]
pub struct BuildOptions<'a> {
    pub tol: Option<f64>,
    pub measure: Option<Measure>,
    pub units: Option<Units>,
    pub wiring: Option<Wiring>,
    pub terms: Option<usize>,
    pub refine: Option<Refine>,
    pub basis: Option<Basis>,
    pub ellipse: Option<f64>,
    pub bound: Option<f64>,
    pub phase: Option<String>,
    pub kernel: Option<String>,
    pub target: Option<String>,
    pub file: TableOptions,
    pub seed: u64,
    pub threads: usize,
    pub progress: Option<Callback<'a>>,
}
