//! Writing a model in forms that other programs run.
//!
//! C, Rust and Fortran are spellings of the same [`loops`], to which C adds kernels in [`vectors`], and an
//! [`fmu`] wraps the C. NumPy, ONNX and the hosts that read [`arrays`] work on whole arrays, for which
//! [`uniform`] gives all rows of a layer one length. All read pieces from [`cells`], and get their formulas by
//! running the network's arithmetic on an [`expression`] or on the nodes of a graph. Integers are [`fixed`].
//!
//! It uses no other folder of this crate.

mod arrays;
mod c;
mod cells;
mod expression;
mod fixed;
mod fmu;
mod fortran;
mod job;
mod kernel;
mod layers;
mod loops;
mod names;
mod onnx;
mod python;
mod rust;
mod straight;
mod text;
mod uniform;
mod vectors;

use std::path::{Path, PathBuf};

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        files,
    },
    eval::Outside,
    model::Model,
};

use self::job::Job;
pub use self::job::Target;

/// The options of an export.
#[derive(Clone, Debug)]
#[must_use]
pub struct Export<'a> {
    model: &'a Model,
    target: Option<Target>,
    name: Option<String>,
    gradient: bool,
    hessian: bool,
    outside: Option<Outside>,
}

impl<'a> Export<'a> {
    #[doc(hidden)]
    pub fn new(model: &'a Model) -> Self {
        Self { model, target: None, name: None, gradient: false, hessian: false, outside: None }
    }

    /// The form to write, whatever the file is called.
    pub fn to(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// The name of the function: by default `mulnet_` and the stem of the file.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Adds a function for the gradient, in C, Rust and Fortran.
    pub fn gradient(self, gradient: bool) -> Self {
        Self { gradient, ..self }
    }

    /// Adds one for the second derivatives, and that for the gradient.
    pub fn hessian(self, hessian: bool) -> Self {
        Self { hessian, ..self }
    }

    /// What to do about points outside the domain: by default, give NaN. Only Python can fail. The
    /// Python of a pure network checks no domain unless this is set, and then needs NumPy.
    pub fn outside(self, outside: Outside) -> Self {
        Self { outside: Some(outside), ..self }
    }

    /// The files that [`Self::write`] replaces: `path`, and for C the header beside it.
    pub fn files(&self, path: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let path = path.as_ref();
        // A pipe or a device, such as /dev/stdout, has no place beside it.
        if self.target_for(path)? != Target::C || files::is_stream(path) {
            return Ok(vec![path.into()]);
        }
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("h")) {
            return Err(Error::argument("name the .c file; its header is written beside it"));
        }
        Ok(vec![path.into(), path.with_extension("h")])
    }

    /// Writes the file at `path`, replacing any old one atomically.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, target) = (path.as_ref(), self.target_for(path.as_ref())?);
        let job = self.job(path, target)?;
        let contents: Vec<Vec<u8>> = match target {
            Target::C if job.precision.bits().is_some() => {
                fixed::source_and_header(&job)?.map(String::into_bytes).into()
            }
            Target::Fortran => vec![fortran::module(&job)?.into_bytes()],
            Target::Fmu => vec![fmu::archive(&job)?],
            Target::C => c::source_and_header(&job)?.map(String::into_bytes).into(),
            Target::Rust => vec![rust::module(&job)?.into_bytes()],
            Target::Python => vec![python::module(&job).into_bytes()],
            Target::Onnx => vec![onnx::file(&job)],
            Target::Layers => return files::replace(path, layers::plain_form(job.network())?),
        };
        let paths = self.files(path)?;
        if let Some(header) = paths.get(1) {
            c::check_replaceable(header)?;
        }
        (paths.iter().zip(contents))
            .try_for_each(|(path, bytes)| files::replace(path, |file| file.write_all(&bytes)))
    }

    /// The tables of the Python export as JSON, for the hosts that run them in their own operations.
    #[doc(hidden)]
    pub fn arrays(&self) -> Result<String> {
        Ok(arrays::json(&self.unchecked_job(String::new(), true)?))
    }

    fn target_for(&self, path: &Path) -> Result<Target> {
        self.target.map_or_else(|| Target::of_file(path), Ok)
    }

    fn unchecked_job(&self, name: String, can_extrapolate: bool) -> Result<Job<'_>> {
        self.model.check_outside(self.outside.unwrap_or_default())?;
        let extrapolates = self.outside == Some(Outside::Extrapolate) && can_extrapolate;
        let evaluated = if extrapolates { self.model.extrapolating()? } else { self.model };
        Ok(Job {
            model: self.model,
            regions: evaluated.regions(),
            spans: evaluated.domain().spans().to_vec(),
            name,
            precision: self.model.report().precision,
            order: if self.hessian { 2 } else { usize::from(self.gradient) },
            outside: self.outside,
        })
    }

    fn job(&self, path: &Path, target: Target) -> Result<Job<'_>> {
        let name = names::of_function(self.name.as_deref(), path, target)?;
        let job = self.unchecked_job(name, target != Target::Layers)?;
        let is_fixed = job.precision.bits().is_some();
        let fault = match (target, self.outside) {
            _ if is_fixed && target != Target::C => "a model in fixed point exports to C only",
            _ if is_fixed && job.order > 0 => "fixed point has no gradient or Hessian",
            (_, Some(_)) if is_fixed => {
                "every code of fixed point lies in the domain, so `outside` has no meaning"
            }
            (Target::Layers, _) if job.regions.sides.is_some() => {
                "a model with regions has no plain layers, since those cannot branch"
            }
            (Target::Python | Target::Onnx | Target::Fmu | Target::Layers, _) if job.order > 0 => {
                "only Fortran, C and Rust exports can have a gradient or a Hessian"
            }
            (Target::Layers, Some(_)) => {
                "plain layers check no domain, so `outside` has no meaning"
            }
            (_, Some(Outside::Error)) if target != Target::Python => {
                "only a Python export can fail outside the domain; choose `nan`, `clamp` or `extrapolate`"
            }
            _ if target != Target::Layers && !job.is_in_range() => {
                "the model has numbers beyond the range of floats; fit it with the precision `f64`"
            }
            _ => return Ok(job),
        };
        Err(Error::argument(fault))
    }
}
