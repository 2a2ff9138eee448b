//! Writing a model in forms that other programs run.
//!
//! C and Rust are two spellings of the same [`loops`], to which C adds kernels in [`vectors`].
//! NumPy and ONNX work on whole arrays, for which [`uniform`] gives all rows of a layer one length.
//! All four read pieces from [`cells`], and get their formulas by running the network's arithmetic
//! on an [`expression`] or on the nodes of a graph.
//!
//! It uses no other folder of this crate.

mod c;
mod cells;
mod expression;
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

    /// Adds a function for the gradient, in C and Rust.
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

    fn target_for(&self, path: &Path) -> Result<Target> {
        self.target.map_or_else(|| Target::of_file(path), Ok)
    }

    fn job(&self, path: &Path, target: Target) -> Result<Job<'_>> {
        self.model.check_outside(self.outside.unwrap_or_default())?;
        let extrapolates = self.outside == Some(Outside::Extrapolate) && target != Target::Layers;
        let evaluated = if extrapolates { self.model.extrapolating()? } else { self.model };
        let job = Job {
            model: self.model,
            regions: evaluated.regions(),
            spans: evaluated.domain().spans().to_vec(),
            name: names::of_function(self.name.as_deref(), path, target)?,
            precision: self.model.report().precision,
            order: if self.hessian { 2 } else { usize::from(self.gradient) },
            outside: self.outside,
        };
        let fault = match (target, self.outside) {
            (Target::Layers, _) if job.regions.sides.is_some() => {
                "a model with regions has no plain layers, since those cannot branch"
            }
            (Target::Python | Target::Onnx | Target::Layers, _) if job.order > 0 => {
                "only C and Rust exports can have a gradient or a Hessian"
            }
            (Target::Layers, Some(_)) => {
                "plain layers check no domain, so `outside` has no meaning"
            }
            (Target::C | Target::Rust | Target::Onnx, Some(Outside::Error)) => {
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
