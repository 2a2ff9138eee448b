//! The kinds of layer, as exported code names them.

use mulnet_runtime::network::Activation;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kernel {
    Dense,
    Sparse,
    /// The next three are what C and Rust make of dense and sparse layers. Each is a step of
    /// `Network::fused`.
    Block {
        rows: usize,
        has_products: bool,
    },
    /// Degrees beyond those held in registers count as one. Unless it is ragged, all entries have it.
    Shared {
        degree: usize,
        is_ragged: bool,
        has_gate: bool,
    },
    Sums {
        has_polynomials: bool,
        has_gate: bool,
    },
    Gate,
    Basis,
    Series,
    Activation(Activation),
    /// By its place among the layers of pieces.
    Pieces(usize),
}

impl Kernel {
    /// The name that all of its kind share.
    pub fn family(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Sparse => "sparse",
            Self::Block { has_products: false, .. } => "rows",
            Self::Block { .. } => "rows_of_products",
            Self::Shared { has_gate: false, .. } => "shared",
            Self::Shared { .. } => "gated_shared",
            Self::Sums { has_polynomials: false, has_gate: false } => "sums",
            Self::Sums { has_polynomials: false, .. } => "gated_sums",
            Self::Sums { has_gate: false, .. } => "runs",
            Self::Sums { .. } => "gated_runs",
            Self::Gate => "gate",
            Self::Basis => "basis",
            Self::Series => "series",
            Self::Activation(_) => "activation",
            Self::Pieces(_) => "pieces",
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Activation(function) => format!("apply_{function:?}").to_lowercase(),
            Self::Pieces(index) => format!("pieces{}", index + 1),
            _ => self.family().into(),
        }
    }

    /// The name of a function that takes its sizes for constants.
    pub fn sized_name(self) -> String {
        match self {
            Self::Block { rows, .. } => format!("{}{rows}", self.name()),
            Self::Shared { degree, is_ragged: false, .. } => format!("{}{degree}", self.name()),
            Self::Shared { degree, .. } => format!("ragged_{}{degree}", self.name()),
            _ => self.name(),
        }
    }

    pub fn has_weights(self) -> bool {
        !matches!(self, Self::Gate | Self::Basis | Self::Activation(_) | Self::Pieces(_))
    }
}
