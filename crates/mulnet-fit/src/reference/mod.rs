//! The forms of a reference: an accurate stand-in for the function, which may be slow but costs no
//! calls. They may use `numerics` and `chart`.

mod cells;
pub mod sparse;
pub mod surrogate;
pub mod tensor_train;

pub(crate) use self::cells::{Cells, Leaf};
use self::surrogate::Surrogate;

pub(crate) enum Reference {
    Cells(Cells),
    Series(BoxSeries),
}

/// One polynomial over the whole box, with what its checks start from.
pub(crate) struct BoxSeries {
    pub best: Surrogate,
    /// An earlier one. Where the two differ most, the best is likeliest to be wrong.
    pub coarser: Surrogate,
    /// Points that cost no calls, and at which it was not fitted.
    pub known: Vec<f64>,
    /// By output.
    pub noise: Vec<Option<f64>>,
}
