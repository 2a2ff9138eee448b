//! The weights of a model that grows in units.

/// The kind of unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// Each gate multiplies two affine forms of the inputs and all earlier gates.
    Grown,
    /// Each unit is a cosine of an affine form of the inputs.
    Ridge,
}

/// A function of one output: an affine form of the inputs and of some units.
#[derive(Clone, Debug)]
pub(crate) struct Net {
    pub(super) family: Family,
    pub(super) inputs: usize,
    pub(super) units: usize,
    /// In the order that the family's module describes. They give the standardised output.
    pub(super) weights: Vec<f64>,
    /// The output is `offset + scale·standardised`.
    pub(super) offset: f64,
    pub(super) scale: f64,
}

impl Net {
    /// The function 0, with no units.
    pub(super) fn empty(family: Family, inputs: usize) -> Self {
        Self { family, inputs, units: 0, weights: vec![0.0; inputs + 1], offset: 0.0, scale: 1.0 }
    }

    /// The number of gates or cosines.
    pub fn units(&self) -> usize {
        self.units
    }

    /// The number of fitted weights. A ridge sum's network also stores a series for each unit.
    pub fn parameters(&self) -> usize {
        self.weights.len()
    }
}

/// A unit that could be added.
pub(super) struct Proposal {
    /// The net with the unit, which does not change its values yet.
    pub net: Net,
    /// The unit's values at the rows.
    pub column: Vec<f64>,
}
