//! A model as functions of the C calling convention, for numba and SciPy.

use std::{ffi::c_int, slice};

use mulnet::{Evaluation, Outside};
use pyo3::prelude::*;

use crate::{
    errors::{choice, raise},
    model::Model,
};

/// Whoever keeps its addresses must keep it too.
#[pyclass(frozen, module = "mulnet._core")]
pub(crate) struct Host {
    model: mulnet::Model,
    outside: Outside,
    pub inputs: usize,
    pub outputs: usize,
}

impl Host {
    pub fn is_complex(&self) -> bool {
        self.model.report().complex
    }

    #[inline]
    pub fn evaluation(&self) -> Evaluation<'_> {
        self.model.evaluation().outside(self.outside).threads(1)
    }
}

#[pymethods]
impl Host {
    #[new]
    fn new(model: &Model, outside: &str) -> PyResult<Self> {
        let (model, outside) = (model.inner.clone(), choice(outside)?);
        // What the model refuses is raised now, since the functions cannot.
        model.evaluation().outside(outside).rows(&[]).map_err(raise)?;
        Ok(Self {
            inputs: model.domain().dimension(),
            outputs: model.outputs().len(),
            model,
            outside,
        })
    }

    /// Its own, and those of the functions for a point and for an integrand.
    fn addresses(&self) -> [usize; 3] {
        let is_plain = self.outputs == 1 && self.outside == Outside::Nan;
        let point = if is_plain { value as *const () } else { point as *const () };
        [&raw const *self as usize, point as usize, integrand as *const () as usize]
    }
}

/// # Safety
/// `x` has a number for each input, and `y` has room for each output.
unsafe extern "C" fn point(host: &Host, x: *const f64, y: *mut f64) {
    // SAFETY: as the caller promises.
    let (x, y) = unsafe {
        (slice::from_raw_parts(x, host.inputs), slice::from_raw_parts_mut(y, host.outputs))
    };
    if host.evaluation().rows_into(x, y).is_err() {
        y.fill(f64::NAN);
    }
}

/// A quicker [`point`] for one output and no options.
unsafe extern "C" fn value(host: &Host, x: *const f64, y: &mut f64) {
    // SAFETY: as for `point`.
    *y = host.model.value(unsafe { slice::from_raw_parts(x, host.inputs) });
}

/// # Safety
/// `x` has `count` numbers.
unsafe extern "C" fn integrand(count: c_int, x: *const f64, host: &Host) -> f64 {
    let mut y = f64::NAN;
    if usize::try_from(count) == Ok(host.inputs) && host.outputs == 1 {
        // SAFETY: the sizes have just been checked.
        unsafe { point(host, x, &raw mut y) };
    }
    y
}
