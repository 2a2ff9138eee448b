//! The functions of `include/mulnet.h`, which describes them and what their callers must promise.

#![allow(missing_docs, clippy::missing_safety_doc)]

use std::{
    cell::RefCell,
    ffi::{CStr, CString, c_char, c_int},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr, slice,
};

use mulnet_runtime::{
    base::error::{Error, Result},
    eval::Outside,
    model::{Evaluation, Model},
};

/// In the order of the header's constants.
const OUTSIDE: [Outside; 4] = [Outside::Nan, Outside::Clamp, Outside::Extrapolate, Outside::Error];

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

pub struct Handle {
    model: Model,
    inputs: Vec<CString>,
    outputs: Vec<CString>,
    report: CString,
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Gives `failure` in place of an error or a panic, and keeps the message.
#[inline]
fn guarded<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    let message = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(result)) => return result,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "a bug in mulnet stopped this call".into(),
    };
    // While its thread ends, the message has no place.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    failure
}

#[inline]
fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Error::argument(format!("`{name}` is NULL")))
}

unsafe fn opened(
    text: *const c_char,
    name: &str,
    open: fn(&str) -> Result<Model>,
) -> Option<Box<Handle>> {
    guarded(None, || {
        // SAFETY: the caller passes a string or NULL.
        let text = unsafe { CStr::from_ptr(given((!text.is_null()).then_some(text), name)?) };
        let model =
            open(text.to_str().map_err(|_| Error::argument(format!("`{name}` is not UTF-8")))?)?;
        let [inputs, outputs] = [model.domain().names(), model.outputs()]
            .map(|all| all.iter().map(|name| c_text(name)).collect());
        Ok(Some(Box::new(Handle {
            report: c_text(&model.report().to_json()),
            inputs,
            outputs,
            model,
        })))
    })
}

fn entry<'a, T>(all: &'a [T], index: usize, noun: &str) -> Result<&'a T> {
    let count = all.len();
    all.get(index).ok_or_else(|| {
        Error::argument(format!(
            "there is no {noun} {index}: the model has {count}, counted from 0"
        ))
    })
}

unsafe fn run(
    (model, quantity): (Option<&Handle>, fn(Evaluation<'_>) -> Evaluation<'_>),
    (points, count, results): (*const f64, usize, *mut f64),
    outside: c_int,
    threads: c_int,
) -> isize {
    guarded(-1, || {
        let Handle { model, inputs, .. } = given(model, "model")?;
        let known = usize::try_from(outside).ok().and_then(|index| OUTSIDE.get(index));
        let outside =
            known.ok_or_else(|| Error::argument(format!("`outside` is 0 to 3, not {outside}")))?;
        let threads = threads.try_into().map_err(|_| Error::argument("`threads` is negative"))?;
        let evaluation = quantity(model.evaluation().outside(*outside).threads(threads));
        if count == 0 {
            return Ok(0);
        }
        if count > isize::MAX as usize / size_of::<f64>() / evaluation.width().max(inputs.len()) {
            return Err(Error::argument(format!("no array holds {count} points")));
        }
        given((!points.is_null()).then_some(()), "points")?;
        given((!results.is_null()).then_some(()), "results")?;
        // SAFETY: the caller passes two separate arrays for `count` points.
        let (points, results) = unsafe {
            (
                slice::from_raw_parts(points, count * inputs.len()),
                slice::from_raw_parts_mut(results, count * evaluation.width()),
            )
        };
        Ok(evaluation.rows_into(points, results)? as isize)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn mulnet_load(path: *const c_char) -> Option<Box<Handle>> {
    unsafe { opened(path, "path", |path| Model::load(path)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn mulnet_from_json(text: *const c_char) -> Option<Box<Handle>> {
    unsafe { opened(text, "text", Model::from_json) }
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_free(model: Option<Box<Handle>>) {
    drop(model);
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_inputs(model: Option<&Handle>) -> usize {
    guarded(0, || Ok(given(model, "model")?.inputs.len()))
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_outputs(model: Option<&Handle>) -> usize {
    guarded(0, || Ok(given(model, "model")?.outputs.len()))
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_input_name(model: Option<&Handle>, input: usize) -> *const c_char {
    guarded(ptr::null(), || Ok(entry(&given(model, "model")?.inputs, input, "input")?.as_ptr()))
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_output_name(model: Option<&Handle>, output: usize) -> *const c_char {
    guarded(ptr::null(), || Ok(entry(&given(model, "model")?.outputs, output, "output")?.as_ptr()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn mulnet_bounds(
    model: Option<&Handle>,
    input: usize,
    low: *mut f64,
    high: *mut f64,
) -> c_int {
    guarded(-1, || {
        let ends = entry(given(model, "model")?.model.domain().inputs(), input, "input")?.bounds();
        for (place, end, name) in [(low, ends.0, "low"), (high, ends.1, "high")] {
            // SAFETY: the caller passes room for a double, or NULL.
            unsafe { given(ptr::NonNull::new(place), name)?.write(end) };
        }
        Ok(0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn mulnet_report(model: Option<&Handle>) -> *const c_char {
    guarded(ptr::null(), || Ok(given(model, "model")?.report.as_ptr()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn mulnet_value(model: Option<&Handle>, point: *const f64) -> f64 {
    guarded(f64::NAN, || {
        let Handle { model, inputs, outputs, .. } = given(model, "model")?;
        given((!point.is_null()).then_some(()), "point")?;
        if outputs.len() != 1 {
            return Err(Error::argument(
                "mulnet_value needs a model of one output; use mulnet_eval",
            ));
        }
        // SAFETY: the caller passes a number for each input.
        Ok(model.evaluator().value(unsafe { slice::from_raw_parts(point, inputs.len()) }))
    })
}

macro_rules! batch {
    ($name:ident, $quantity:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            model: Option<&Handle>,
            points: *const f64,
            count: usize,
            results: *mut f64,
            outside: c_int,
            threads: c_int,
        ) -> isize {
            unsafe { run((model, $quantity), (points, count, results), outside, threads) }
        }
    };
}

batch!(mulnet_eval, |own| own);
batch!(mulnet_gradient, |own| own.gradient());
batch!(mulnet_hessian, |own| own.hessian());
