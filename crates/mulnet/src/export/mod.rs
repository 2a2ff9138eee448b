//! Writing a model in forms that other programs run.

mod layers;

use std::path::Path;

use crate::{
    error::{Error, Result, named_choice},
    files,
    model::Model,
};

named_choice! {
    /// The form that a model is exported in.
    pub enum Target("target") {
        /// The plain layers of a multiplicative network or a multilayer perceptron, as JSON.
        Layers = "layers",
    }
}

impl Target {
    fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("json") => Ok(Self::Layers),
            _ => Err(Error::argument(format!(
                "the name {} does not say what to export; end it in .json, or name the target `layers`",
                path.display()
            ))),
        }
    }
}

impl Model {
    /// Exports the model in the form that the extension of `path` stands for.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        self.exporter().write(path)
    }

    /// Exports with options.
    pub fn exporter(&self) -> Export<'_> {
        Export { model: self, target: None }
    }
}

/// The options of an export.
///
/// ```
/// use mulnet::{Domain, Fit, Target};
///
/// let model = Fit::new(Domain::new([("x", -1.0, 1.0)])?).smooth(true).run_formula("1 - 2*x^2")?;
/// let file = std::env::temp_dir().join("mulnet-parabola.layers");
/// model.exporter().to(Target::Layers).write(&file)?;
/// assert!(std::fs::read_to_string(&file)?.contains("gates"));
/// # std::fs::remove_file(file)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Export<'a> {
    model: &'a Model,
    target: Option<Target>,
}

impl Export<'_> {
    /// The form to write, whatever the file is called.
    pub fn to(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Writes the file at `path`, replacing any old one atomically.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        match self.target.map_or_else(|| Target::of_file(path), Ok)? {
            Target::Layers => {
                let form = layers::plain_form(self.model.network())?;
                files::replace(path, form)
            }
        }
    }
}
