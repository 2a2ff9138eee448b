//! Exporting and plotting a model.

use std::path::Path;

use mulnet_export::plot;
use mulnet_runtime::base::{error::Result, files};

use crate::{Error, Export, Model};

impl Model {
    /// Exports the model in the form that the extension of `path` stands for.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        self.exporter().write(path)
    }

    /// Exports with options.
    ///
    /// ```
    /// use mulnet::{Domain, Fit};
    ///
    /// let model = Fit::new(Domain::new([("x", 0.0, 100.0)])?).run_formula("j0(x)")?;
    /// let folder = tempfile::tempdir()?;
    /// model.exporter().name("bessel").gradient(true).write(folder.path().join("j0.c"))?;
    /// assert!(std::fs::read_to_string(folder.path().join("j0.h"))?.contains("bessel_gradient"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn exporter(&self) -> Export<'_> {
        Export::new(&self.0)
    }

    /// A picture of each output and its error against the tolerance: curves for one input, maps for
    /// two, and slices through the middle of the domain for more.
    ///
    /// Without a formula, the error is shown at some of the points where the fit checked it. A
    /// model of runs shows its held-out predictions, and its response to each input with error bars.
    /// A formula's model needs the feature `fit` too.
    pub fn to_svg(&self) -> Result<String> {
        match self.formula() {
            #[cfg(feature = "fit")]
            Some(text) => {
                let formula = mulnet_fit::formula::Formula::parse(text, self.domain().names())?;
                let function: plot::TrueValues = &|points| formula.evaluate(points, 1);
                plot::to_svg(
                    &self.0,
                    (formula.outputs() == self.outputs().len()).then_some(function),
                )
            }
            #[cfg(not(feature = "fit"))]
            Some(_) => Err(Error::argument("plotting a formula's model needs the feature `fit`")),
            None => plot::to_svg(&self.0, None),
        }
    }

    /// Writes [`Self::to_svg`] to a file, as pixels if its name ends in `.png`.
    pub fn plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("" | "svg") => self.to_svg()?.into_bytes(),
            Some("png") => plot::to_png(&self.to_svg()?)?,
            _ => {
                return Err(Error::argument(format!(
                    "plots are SVG or PNG, so {} should end in .svg or .png",
                    path.display()
                )));
            }
        };
        files::replace(path, |file| file.write_all(&bytes))
    }
}
