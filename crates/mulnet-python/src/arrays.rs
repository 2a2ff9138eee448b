//! The memory of NumPy's arrays.
//!
//! The `numpy` crate's checked borrows cost more than evaluating a hundred points, so they are not
//! taken. As with a ufunc, a thread must not write to an array that another is evaluating.

use std::{borrow::Cow, ffi::c_int, ptr};

use numpy::{
    Element, PY_ARRAY_API, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
    npyffi::{NPY_ARRAY_WRITEABLE, NpyTypes, get_type_object},
};
use pyo3::{exceptions::PyMemoryError, prelude::*};

const DOUBLE_BYTES: isize = size_of::<f64>() as isize;

/// An `ndarray` of aligned doubles in the machine's byte order. A subclass is not one, since it may
/// give its memory another meaning, as a mask does.
pub(crate) struct PlainArray<'py>(Bound<'py, PyArrayDyn<f64>>);

impl<'py> PlainArray<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        if !object.is_exact_instance_of::<PyUntypedArray>() {
            return None;
        }
        let array = object.cast::<PyArrayDyn<f64>>().ok()?;
        array.is_aligned().then(|| Self(array.clone()))
    }

    /// As `numpy.empty`.
    pub fn empty(py: Python<'py>, shape: &[usize]) -> PyResult<Self> {
        // SAFETY: without strides and data, NumPy lays out memory of its own.
        unsafe { Self::from_parts(py, shape, ptr::null(), ptr::null_mut(), 0) }
    }

    /// `shape` must hold just these `numbers`.
    pub fn copied(py: Python<'py>, numbers: &[f64], shape: &[usize]) -> PyResult<Self> {
        let mut array = Self::empty(py, shape)?;
        // SAFETY: it is new.
        unsafe { array.contiguous_mut() }.expect("it is contiguous").copy_from_slice(numbers);
        Ok(array)
    }

    /// The numbers from `start` on along the last axis of a C-contiguous array, in the shape `last`.
    pub fn view(&self, start: usize, last: &[usize]) -> PyResult<Self> {
        let (py, axis) = (self.0.py(), self.shape().len() - 1);
        assert!(self.0.is_c_contiguous());
        assert!(start + last.iter().product::<usize>() <= self.shape()[axis]);
        let shape = [&self.shape()[..axis], last].concat();
        let within = |from: usize| DOUBLE_BYTES * last[from..].iter().product::<usize>() as isize;
        let outer = self.0.strides()[..axis].iter().copied();
        let strides: Vec<isize> = outer.chain((1..=last.len()).map(within)).collect();
        // SAFETY: the view lies within this array, and keeps it alive as its base.
        unsafe {
            let data = self.0.data().wrapping_add(start);
            let view = Self::from_parts(py, &shape, strides.as_ptr(), data, NPY_ARRAY_WRITEABLE)?;
            let base = self.0.clone().into_ptr();
            match PY_ARRAY_API.PyArray_SetBaseObject(py, view.0.as_array_ptr(), base) {
                0 => Ok(view),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }

    /// The crate's own constructors panic where this raises `MemoryError`.
    unsafe fn from_parts(
        py: Python<'py>,
        shape: &[usize],
        strides: *const isize,
        data: *mut f64,
        flags: c_int,
    ) -> PyResult<Self> {
        // SAFETY: NumPy only reads the shape and the strides, and the caller vouches for `data`.
        unsafe {
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                get_type_object(py, NpyTypes::PyArray_Type),
                f64::get_dtype(py).into_dtype_ptr(),
                shape.len() as c_int,
                shape.as_ptr().cast_mut().cast(),
                strides.cast_mut().cast(),
                data.cast(),
                flags,
                ptr::null_mut(),
            );
            Ok(Self(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked()))
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    pub fn into_any(self) -> Bound<'py, PyAny> {
        self.0.into_any()
    }

    /// Its number, if it has no axes.
    pub fn number(&self) -> Option<f64> {
        (self.0.ndim() == 0).then(|| self.contiguous()?.first().copied())?
    }

    /// Its numbers, if they lie in C order without gaps.
    pub fn contiguous(&self) -> Option<&[f64]> {
        // SAFETY: only `contiguous_mut` lends the memory for writing, and its caller rules this out.
        self.0.is_c_contiguous().then(|| unsafe { self.0.as_slice() }.ok())?
    }

    /// # Safety
    /// The array must be writable, and none of its memory may be borrowed meanwhile.
    pub unsafe fn contiguous_mut(&mut self) -> Option<&mut [f64]> {
        // SAFETY: the caller vouches for it.
        self.0.is_c_contiguous().then(|| unsafe { self.0.as_slice_mut() }.ok())?
    }

    /// Its numbers in C order, unless it has both gaps and several axes.
    pub fn flat(&self) -> PyResult<Option<Cow<'_, [f64]>>> {
        match (self.contiguous(), self.shape()) {
            (Some(numbers), _) => Ok(Some(numbers.into())),
            (None, [_]) => self.column(0).map(Some),
            _ => Ok(None),
        }
    }

    /// A column of a matrix, or all of a vector. It is copied if it has gaps.
    pub fn column(&self, index: usize) -> PyResult<Cow<'_, [f64]>> {
        let (rows, stride, offset) = match (self.shape(), self.0.strides()) {
            (&[rows], &[stride]) if index == 0 => (rows, stride, 0),
            (&[rows, columns], &[stride, across]) if index < columns => {
                (rows, stride, across * index as isize)
            }
            _ => panic!("the array has no column {index}"),
        };
        let first = self.0.data().wrapping_byte_offset(offset);
        if stride == DOUBLE_BYTES && rows > 0 {
            // SAFETY: these are aligned elements of the array, side by side.
            return Ok(unsafe { std::slice::from_raw_parts(first, rows) }.into());
        }
        // SAFETY: each is an aligned element of the array.
        collected((0..rows).map(|row| unsafe { *first.byte_offset(row as isize * stride) }))
    }
}

/// Raises `MemoryError` where `collect` would abort.
pub(crate) fn collected(
    numbers: impl ExactSizeIterator<Item = f64>,
) -> PyResult<Cow<'static, [f64]>> {
    let mut all = Vec::new();
    all.try_reserve_exact(numbers.len()).map_err(|why| PyMemoryError::new_err(why.to_string()))?;
    all.extend(numbers);
    Ok(all.into())
}

pub(crate) fn is_writable(array: &Bound<'_, PyUntypedArray>) -> bool {
    // SAFETY: the array is alive.
    unsafe { (*array.as_array_ptr()).fields.flags & NPY_ARRAY_WRITEABLE != 0 }
}
