//! A model as a `numpy.ufunc`.

use std::{
    ffi::{c_char, c_int, c_void},
    slice,
};

use numpy::npyffi::{NPY_TYPES, PY_UFUNC_API, PyUFuncGenericFunction, PyUFuncObject, npy_intp};
use pyo3::prelude::*;

use crate::host::Host;

/// The points that are copied at a time. They stay in the cache, and are enough to be worth sorting.
const CHUNK: usize = 1 << 14;
/// NumPy's `PyUFunc_None`: the function has no identity.
const NO_IDENTITY: c_int = -1;

/// What NumPy points to for as long as the ufunc lives.
#[pyclass(frozen)]
struct Parts {
    _host: Py<Host>,
    functions: [PyUFuncGenericFunction; 1],
    data: [usize; 1],
    types: Vec<c_char>,
}

#[pyfunction]
pub(crate) fn ufunc<'py>(host: Bound<'py, Host>) -> PyResult<Bound<'py, PyAny>> {
    let (py, own) = (host.py(), host.get());
    let (kind, results) = match own.is_complex() {
        true => (NPY_TYPES::NPY_CDOUBLE, own.outputs / 2),
        false => (NPY_TYPES::NPY_DOUBLE, own.outputs),
    };
    let types = [vec![NPY_TYPES::NPY_DOUBLE as c_char; own.inputs], vec![kind as c_char; results]];
    let parts = Parts {
        functions: [Some(run)],
        data: [&raw const *own as usize],
        types: types.concat(),
        _host: host.clone().unbind(),
    };
    let owner = Bound::new(py, parts)?;
    let Parts { functions, data, types, .. } = owner.get();
    // SAFETY: NumPy only reads the three arrays. They lie in `owner`, which never moves or changes, and
    // which the ufunc keeps in the field that it releases when it is freed.
    unsafe {
        let made = PY_UFUNC_API.PyUFunc_FromFuncAndData(
            py,
            functions.as_ptr().cast_mut(),
            data.as_ptr().cast_mut().cast(),
            types.as_ptr().cast_mut(),
            1,
            own.inputs as c_int,
            results as c_int,
            NO_IDENTITY,
            c"mulnet_model".as_ptr(),
            c"A model of mulnet. Points outside its domain give NaN.".as_ptr(),
            0,
        );
        let ufunc = Bound::from_owned_ptr_or_err(py, made)?;
        (*made.cast::<PyUFuncObject>()).fields.obj = owner.into_ptr();
        Ok(ufunc)
    }
}

/// # Safety
/// The arguments are those of NumPy's inner loop, and `host` is the ufunc's own.
unsafe extern "C" fn run(
    arrays: *mut *mut c_char,
    length: *mut npy_intp,
    strides: *mut npy_intp,
    host: *mut c_void,
) {
    // SAFETY: as NumPy promises.
    let (host, length) = unsafe { (&*host.cast::<Host>(), *length as usize) };
    let (Host { inputs, outputs, .. }, parts) = (host, 1 + usize::from(host.is_complex()));
    let count = inputs + outputs / parts;
    // SAFETY: there is an array and a stride for each operand.
    let (arrays, strides) =
        unsafe { (slice::from_raw_parts(arrays, count), slice::from_raw_parts(strides, count)) };
    let place = |operand: usize, index: usize| {
        arrays[operand].wrapping_offset(strides[operand] * index as isize).cast::<f64>()
    };
    // In `reduce` and `accumulate`, each result is the first input of the next point.
    let is_chained = count == 3 && place(0, 1) == place(2, 0);
    let chunk = if is_chained { 1 } else { CHUNK.min(length).max(1) };
    let (mut points, mut values) = (vec![0.0; chunk * inputs], vec![0.0; chunk * outputs]);
    for first in (0..length).step_by(chunk) {
        let own = chunk.min(length - first);
        let (points, values) = (&mut points[..own * inputs], &mut values[..own * outputs]);
        for input in 0..*inputs {
            for (x, index) in points[input..].iter_mut().step_by(*inputs).zip(first..) {
                // SAFETY: `index` is below `length`, and NumPy aligns its operands.
                *x = unsafe { *place(input, index) };
            }
        }
        if host.evaluation().rows_into(points, values).is_err() {
            values.fill(f64::NAN);
        }
        for output in 0..*outputs {
            for (y, index) in values[output..].iter().step_by(*outputs).zip(first..) {
                // SAFETY: likewise, and a complex number is two doubles.
                unsafe { *place(inputs + output / parts, index).add(output % parts) = *y };
            }
        }
    }
    // Kernels raise the processor's flags in lanes that they then discard, and NumPy would warn of those.
    // SAFETY: this function of NumPy needs no lock of the interpreter, and the table is loaded.
    unsafe { PY_UFUNC_API.PyUFunc_clearfperr(Python::assume_attached()) };
}
