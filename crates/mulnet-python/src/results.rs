//! Evaluating a model into new arrays, or into those of `out=`.

use std::borrow::Cow;

use mulnet::{Evaluation, Outside};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::{
    IntoPyObjectExt,
    exceptions::PyTypeError,
    prelude::*,
    types::{PyEllipsis, PyFloat, PyInt, PyTuple},
};

use crate::{
    arrays::{PlainArray, is_writable},
    errors::{argument_error, raise},
    model::Model,
};

/// Other threads wait for this many multiply-adds, some 10 µs. Once it has let them run, a thread
/// may itself wait 5 ms for its next turn.
const MAX_ATTACHED_WORK: usize = 100_000;
/// Signals are checked after about this many multiply-adds: a tenth of a second or less.
const WORK_BETWEEN_SIGNALS: usize = 500_000_000;
/// However costly they are, this many points go together, to fill the vector kernels.
const MIN_POINTS_BETWEEN_SIGNALS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    Value,
    Gradient,
    Hessian,
    ValueAndGradient,
}

impl Wanted {
    /// The order of the derivatives, unless it is a pair.
    fn order(self) -> Option<usize> {
        match self {
            Self::Value => Some(0),
            Self::Gradient => Some(1),
            Self::Hessian => Some(2),
            Self::ValueAndGradient => None,
        }
    }
}

/// One call of a model, but for its points.
pub(crate) struct Call<'a, 'py> {
    pub model: &'a Bound<'py, Model>,
    wanted: Wanted,
    pub outside: Outside,
    pub threads: usize,
    pub out: Option<Bound<'py, PyAny>>,
}

/// The value of `threads=`, with 0 for `None`.
pub(crate) fn thread_count(threads: &Bound<'_, PyAny>) -> PyResult<usize> {
    if threads.is_none() {
        return Ok(0);
    }
    if let Some(count) = threads.cast::<PyInt>().ok().and_then(|count| count.extract::<u32>().ok())
    {
        return Ok(count as usize);
    }
    let arguments = threads.py().import("mulnet._arguments")?;
    arguments.call_method1("as_count", (threads, "threads"))?.extract()
}

impl<'a, 'py> Call<'a, 'py> {
    pub fn new(model: &'a Bound<'py, Model>, wanted: Wanted) -> Self {
        Self { model, wanted, outside: Outside::Nan, threads: 0, out: None }
    }

    #[inline(always)]
    fn evaluation(&self) -> Evaluation<'a> {
        let values =
            self.model.get().inner.evaluation().outside(self.outside).threads(self.threads);
        match self.wanted {
            Wanted::Value => values,
            Wanted::Gradient => values.gradient(),
            Wanted::Hessian => values.hessian(),
            Wanted::ValueAndGradient => values.value_and_gradient(),
        }
    }

    fn is_small(&self, results: usize) -> bool {
        results.saturating_mul(self.model.get().work_per_result) <= MAX_ATTACHED_WORK
    }

    /// The result at one point. It is `None` if that takes `out=`, much work or an error, which are
    /// left to [`Self::at_points`].
    #[inline(always)]
    pub fn at_point(&self, point: &[f64]) -> Option<Bound<'py, PyAny>> {
        let (py, model) = (self.model.py(), self.model.get());
        if self.out.is_some() {
            return None;
        }
        if self.wanted == Wanted::Value && model.inner.outputs().len() == 1 {
            // Only a point outside the domain pays for the rule.
            let mut value = [model.inner.value(point)];
            if value[0].is_nan() && self.outside != Outside::Nan {
                self.evaluation().rows_into(point, &mut value).ok()?;
            }
            return Some(PyFloat::new(py, value[0]).into_any());
        }
        let evaluation = Some(self.evaluation()).filter(|own| self.is_small(own.width()))?;
        let Some(order) = self.wanted.order() else {
            // For one point, copies cost less than views.
            let both = evaluation.rows(point).ok()?;
            let (values, slopes) = both.split_at(model.inner.outputs().len());
            let value = match values {
                &[value] => PyFloat::new(py, value).into_any(),
                _ => PlainArray::copied(py, values, model.axes(0)).ok()?.into_any(),
            };
            let gradient = PlainArray::copied(py, slopes, model.axes(1)).ok()?.into_any();
            return (value, gradient).into_bound_py_any(py).ok();
        };
        let mut results = PlainArray::empty(py, model.axes(order)).ok()?;
        // SAFETY: it is new.
        evaluation.rows_into(point, unsafe { results.contiguous_mut() }?).ok()?;
        Some(results.into_any())
    }

    /// The result at a batch of this `shape`. `points` has one slice of rows, or one for each input.
    pub fn at_points(&self, points: &[Cow<[f64]>], shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
        match self.wanted.order() {
            Some(order) => self.single(points, &joined(shape, self.model.get().axes(order))),
            None => self.pair(points, shape),
        }
    }

    /// A result of this `shape`.
    fn single(&self, points: &[Cow<[f64]>], shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
        let [out] = self.targets([shape])?;
        if let Some(mut target) = out.as_ref().and_then(PlainArray::of)
            && target.contiguous().is_some_and(|all| !points.iter().any(|own| overlap(own, all)))
        {
            // SAFETY: `targets` found it writable, and it shares no memory with the points.
            self.fill(points, unsafe { target.contiguous_mut() }.expect("it is contiguous"))?;
            return Ok(target.into_any());
        }
        deliver(self.results(points, shape)?, out)
    }

    /// The values and the gradient at a batch of this `shape`.
    fn pair(&self, points: &[Cow<[f64]>], shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
        let model = self.model.get();
        let [value_out, gradient_out] =
            self.targets([&joined(shape, model.axes(0)), &joined(shape, model.axes(1))])?;
        let both = self.results(points, &joined(shape, &[self.evaluation().width()]))?;
        let values = deliver(both.view(0, model.axes(0))?, value_out)?;
        let gradient = both.view(model.inner.outputs().len(), model.axes(1))?;
        (values, deliver(gradient, gradient_out)?).into_bound_py_any(self.model.py())
    }

    /// The array that `out=` gives for each result, if any, once it is known to fit that one's shape.
    fn targets<const N: usize>(
        &self,
        shapes: [&[usize]; N],
    ) -> PyResult<[Option<Bound<'py, PyAny>>; N]> {
        let mut targets = [const { None }; N];
        let Some(out) = &self.out else { return Ok(targets) };
        let tuple = out.cast::<PyTuple>().ok().filter(|tuple| tuple.len() == N);
        if N > 1 && tuple.is_none() {
            return Err(PyTypeError::new_err("`out` must be a pair: (value, gradient)"));
        }
        for (index, (target, shape)) in targets.iter_mut().zip(shapes).enumerate() {
            let array = tuple.map_or_else(|| Ok(out.clone()), |tuple| tuple.get_item(index))?;
            if !array.is_none() {
                check_target(&array, shape)?;
                *target = Some(array);
            }
        }
        Ok(targets)
    }

    fn results(&self, points: &[Cow<[f64]>], shape: &[usize]) -> PyResult<PlainArray<'py>> {
        let mut results = PlainArray::empty(self.model.py(), shape)?;
        // SAFETY: it is new.
        self.fill(points, unsafe { results.contiguous_mut() }.expect("it is contiguous"))?;
        Ok(results)
    }

    fn fill(&self, points: &[Cow<[f64]>], results: &mut [f64]) -> PyResult<()> {
        let (py, model, evaluation) = (self.model.py(), self.model.get(), self.evaluation());
        if results.is_empty() {
            return Ok(());
        }
        if self.is_small(results.len()) {
            return run(evaluation, points, results).map_err(raise);
        }
        let width = evaluation.width();
        let step =
            WORK_BETWEEN_SIGNALS / (model.work_per_result * width) + MIN_POINTS_BETWEEN_SIGNALS;
        let stride = model.inner.domain().names().len() / points.len();
        for (index, results) in results.chunks_mut(step * width).enumerate() {
            let (start, length) = (index * step * stride, results.len() / width * stride);
            let part: Vec<_> = points.iter().map(|all| all[start..][..length].into()).collect();
            py.detach(|| run(evaluation, &part, results)).map_err(raise)?;
            py.check_signals()?;
        }
        Ok(())
    }
}

fn run(
    evaluation: Evaluation,
    points: &[Cow<[f64]>],
    results: &mut [f64],
) -> Result<(), mulnet::Error> {
    match points {
        [rows] => evaluation.rows_into(rows, results),
        _ => evaluation.columns_into(&points.iter().map(|x| &**x).collect::<Vec<_>>(), results),
    }
    .map(drop)
}

fn joined<'a>(first: &'a [usize], last: &'a [usize]) -> Cow<'a, [usize]> {
    match (first, last) {
        ([], only) | (only, []) => only.into(),
        _ => [first, last].concat().into(),
    }
}

fn overlap(a: &[f64], b: &[f64]) -> bool {
    let (a, b) = (a.as_ptr_range(), b.as_ptr_range());
    a.start < b.end && b.start < a.end
}

fn check_target(out: &Bound<'_, PyAny>, shape: &[usize]) -> PyResult<()> {
    let Ok(array) = out.cast::<PyUntypedArray>() else {
        let found = out.get_type().name()?;
        return Err(PyTypeError::new_err(format!("`out` must be a NumPy array, not {found}")));
    };
    let dtype = array.dtype();
    // Rounding to fewer digits would lose the tolerance unseen.
    if dtype.kind() != b'f' || dtype.itemsize() != size_of::<f64>() {
        return Err(PyTypeError::new_err(format!(
            "`out` must have the dtype float64, not {dtype}"
        )));
    }
    if array.shape() != shape {
        let (needed, found) = (PyTuple::new(out.py(), shape)?, out.getattr("shape")?);
        return Err(argument_error(format!("`out` must have the shape {needed}, not {found}")));
    }
    if !is_writable(array) {
        return Err(argument_error("`out` is read-only".into()));
    }
    Ok(())
}

/// `out` with the results copied into it, or else the results, as a float if they have no axis.
fn deliver<'py>(
    results: PlainArray<'py>,
    out: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (number, results) = (results.number(), results.into_any());
    let py = results.py();
    match (out, number) {
        (Some(out), _) => out.set_item(PyEllipsis::get(py), results).map(|()| out),
        (None, Some(number)) => Ok(PyFloat::new(py, number).into_any()),
        (None, None) => Ok(results),
    }
}
