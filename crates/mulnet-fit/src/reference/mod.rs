//! The forms of a reference: an accurate stand-in for the function, which may be slow but costs no
//! calls. They may use `numerics` and `chart`.

mod cells;
pub mod sparse;
pub mod surrogate;
pub mod tensor_train;

pub(crate) use self::cells::{Leaf, Reference};
