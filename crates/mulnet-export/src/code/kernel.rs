//! The kinds of layer, as exported code names them.

use mulnet_runtime::network::Activation;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kernel {
    Dense,
    Sparse,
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

    pub fn has_weights(self) -> bool {
        matches!(self, Self::Dense | Self::Sparse | Self::Series)
    }
}
