//! From the arguments of a model's call to its points.
//!
//! Numbers and plain arrays are read here. `mulnet.Model` turns anything else into plain arrays.

use std::{borrow::Cow, ptr};

use mulnet::Outside;
use pyo3::{
    exceptions::PyTypeError,
    ffi, intern,
    prelude::*,
    types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple},
};

use crate::{
    arrays::{PlainArray, collected},
    errors::choice,
    model::Model,
    results::{Call, Wanted, thread_count},
};

/// A point of more inputs than this is put on the heap, which costs little beside evaluating it.
const FEW_INPUTS: usize = 8;

/// The result of a call that has one argument for each input, by position or by name.
#[inline(always)]
pub(crate) fn by_input<'py>(
    this: &Bound<'py, Model>,
    wanted: Wanted,
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    match by_position(this, wanted, positional, keywords) {
        Some(result) => Ok(result),
        None => by_any_input(this, wanted, positional, keywords),
    }
}

/// For the call of a solver's loop: numbers by position, and at most `outside=`. Sorting arguments
/// and passing errors along would add a third to its time, so it leaves both to [`by_any_input`].
#[inline(always)]
fn by_position<'py>(
    this: &Bound<'py, Model>,
    wanted: Wanted,
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> Option<Bound<'py, PyAny>> {
    let (inputs, mut call) = (positional.iter_borrowed(), Call::new(this, wanted));
    if inputs.len() != this.get().inner.domain().names().len() {
        return None;
    }
    call.outside = keywords.map_or(Some(Outside::Nan), lone_outside)?;
    call.at_point(PointBuffer::default().read(inputs.len(), inputs)?)
}

/// The rule, if the only keyword is `outside` with a literal. Python interns both words, so neither
/// need be read.
#[inline(always)]
fn lone_outside(keywords: &Bound<'_, PyDict>) -> Option<Outside> {
    let (py, dict) = (keywords.py(), keywords.as_ptr());
    let (mut key, mut value) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: they are given a dict, and places for its first item.
    let is_lone = unsafe {
        ffi::PyDict_Size(dict) == 1 && ffi::PyDict_Next(dict, &mut 0, &mut key, &mut value) != 0
    };
    match value {
        _ if !is_lone || key != intern!(py, "outside").as_ptr() => None,
        rule if rule == intern!(py, "clamp").as_ptr() => Some(Outside::Clamp),
        rule if rule == intern!(py, "error").as_ptr() => Some(Outside::Error),
        rule if rule == intern!(py, "nan").as_ptr() => Some(Outside::Nan),
        _ => None,
    }
}

fn by_any_input<'py>(
    this: &Bound<'py, Model>,
    wanted: Wanted,
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (names, mut call) = (this.get().inner.domain().names(), Call::new(this, wanted));
    let (given, mut named) = (positional.len(), Vec::new());
    for (key, value) in keywords.into_iter().flatten() {
        let name = key.cast::<PyString>()?.to_str().unwrap_or_default();
        let place = || names.iter().skip(given).position(|known| known == name);
        match name {
            "outside" => call.outside = choice(value.extract()?)?,
            "threads" => call.threads = thread_count(&value)?,
            // An input may be called `out`.
            "out" if place().is_none() => call.out = Some(value).filter(|out| !out.is_none()),
            _ => named.push((place(), key, value)),
        }
    }
    if given + named.len() == names.len() && named.iter().all(|(place, ..)| place.is_some()) {
        named.sort_unstable_by_key(|&(place, ..)| place);
        let by_name = || named.iter().map(|(.., value)| value.as_borrowed());
        let inputs = || positional.iter_borrowed().chain(by_name());
        let mut buffer = PointBuffer::default();
        if let Some(result) = buffer.read(names.len(), inputs()).and_then(|x| call.at_point(x)) {
            return Ok(result);
        }
        if let Some(result) = at_columns(&call, inputs())? {
            return Ok(result);
        }
    }
    let (py, by_name) = (this.py(), PyDict::new(this.py()));
    named.iter().try_for_each(|(_, key, value)| by_name.set_item(key, value))?;
    at_converted(&call, &this.call_method1(intern!(py, "_as_columns"), (positional, by_name))?)
}

/// The result of a call that has all its points in one argument.
pub(crate) fn by_row<'py>(
    call: &Call<'_, 'py>,
    points: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    match at_rows(call, points)? {
        Some(result) => Ok(result),
        None => {
            let method = intern!(points.py(), "_as_rows");
            at_converted(call, &call.model.call_method1(method, (points,))?)
        }
    }
}

/// `points` is what Python made of the arguments: a list of columns, or an array of rows.
fn at_converted<'py>(
    call: &Call<'_, 'py>,
    points: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let result = match points.cast::<PyList>().map(PyListMethods::to_tuple) {
        Ok(columns) => at_columns(call, columns.iter_borrowed())?,
        Err(_) => at_rows(call, points)?,
    };
    result.ok_or_else(|| PyTypeError::new_err("the points cannot be read as arrays of doubles"))
}

#[derive(Default)]
struct PointBuffer {
    few: [f64; FEW_INPUTS],
    many: Vec<f64>,
}

impl PointBuffer {
    /// The point, if each of the `count` inputs is a number.
    #[inline(always)]
    fn read<'a, 'py: 'a>(
        &mut self,
        count: usize,
        inputs: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
    ) -> Option<&[f64]> {
        let point = self.few.get_mut(..count).unwrap_or_else(|| {
            self.many.resize(count, 0.0);
            &mut self.many
        });
        for (x, input) in point.iter_mut().zip(inputs) {
            *x = number(&input)?;
        }
        Some(point)
    }
}

/// A float, which `numpy.float64` is too, or an int.
#[inline(always)]
fn number(input: &Bound<'_, PyAny>) -> Option<f64> {
    match input.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => input.cast_exact::<PyInt>().ok()?.extract::<i64>().ok().map(|whole| whole as f64),
    }
}

enum Input<'py> {
    Number(f64),
    Array(PlainArray<'py>),
}

impl<'py> Input<'py> {
    fn of(input: &Bound<'py, PyAny>) -> Option<Self> {
        match PlainArray::of(input) {
            Some(array) => Some(array.number().map_or(Self::Array(array), Self::Number)),
            None => number(input).map(Self::Number),
        }
    }

    fn shape(&self) -> Option<&[usize]> {
        match self {
            Self::Number(_) => None,
            Self::Array(array) => Some(array.shape()),
        }
    }

    /// Its number at each point of a batch of this `shape`, if that takes no broadcasting of arrays.
    fn column(&self, shape: &[usize]) -> PyResult<Option<Cow<'_, [f64]>>> {
        match self {
            Self::Number(x) => collected(std::iter::repeat_n(*x, shape.iter().product())).map(Some),
            Self::Array(array) if array.shape() == shape => array.flat(),
            Self::Array(_) => Ok(None),
        }
    }
}

/// `None` unless each input is a number or a plain array, and all arrays have one shape.
fn at_columns<'a, 'py: 'a>(
    call: &Call<'_, 'py>,
    inputs: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(inputs) = inputs.map(|input| Input::of(&input)).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let shape = inputs.iter().find_map(Input::shape).unwrap_or_default();
    let columns = inputs.iter().map(|input| input.column(shape));
    let columns = columns.collect::<PyResult<Option<Vec<_>>>>()?;
    columns.map(|columns| call.at_points(&columns, shape)).transpose()
}

/// `None` unless `points` is a plain array whose last axis runs over the inputs. With one input, that
/// axis may be left out of a number or a vector.
fn at_rows<'py>(
    call: &Call<'_, 'py>,
    points: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let inputs = call.model.get().inner.domain().names().len();
    let Some(array) = PlainArray::of(points) else {
        return Ok(number(points).filter(|_| inputs == 1).and_then(|x| call.at_point(&[x])));
    };
    let shape = match array.shape() {
        shape @ ([] | [_]) if inputs == 1 => shape,
        shape @ [0] => shape,
        [shape @ .., last] if *last == inputs => shape,
        _ => return Ok(None),
    };
    if shape.is_empty()
        && let Some(result) = array.contiguous().and_then(|x| call.at_point(x))
    {
        return Ok(Some(result));
    }
    match (array.flat()?, shape) {
        (Some(rows), _) => call.at_points(&[rows], shape).map(Some),
        (None, [_]) => {
            let columns = (0..inputs).map(|axis| array.column(axis));
            call.at_points(&columns.collect::<PyResult<Vec<_>>>()?, shape).map(Some)
        }
        (None, _) => Ok(None),
    }
}
