//! The experiments, each of which ends in tables and figures.
//!
//! Of this crate, it may use `construct` and `train`.

mod barron;
mod capacity;
mod degrees;
mod runs;

mod lab;
mod rates;

use std::{
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use mulnet_runtime::base::{
    error::{Error, Result, named_choice},
    files,
    progress::{Callback, Progress, Watch},
};

use self::lab::Lab;

named_choice! {
    /// What an [`Experiment`] looks into.
    pub enum Study("experiment") {
        /// Test errors of trained networks as depth and width grow together.
        Capacity = "capacity",
        /// Networks of depth n trained on the Chebyshev polynomial of degree n.
        Degrees = "degrees",
        /// Depth and neurons against tolerance and dimension, for product and ReLU networks.
        Rates = "rates",
        /// The error of one hidden layer against its units, beside Barron's bound.
        Barron = "barron",
    }
}

/// The options of an experiment. End with [`Self::run`].
///
/// ```no_run
/// # use mulnet_papers::experiment::{Experiment, Study};
/// let files = Experiment::new(Study::Rates).seed(1).run("results")?;
/// assert!(files.iter().any(|file| file.ends_with("rates.svg")));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Experiment<'a> {
    study: Study,
    seed: u64,
    threads: usize,
    progress: Option<Callback<'a>>,
}

impl<'a> Experiment<'a> {
    /// An experiment with the default options.
    pub fn new(study: Study) -> Self {
        Self { study, seed: 0, threads: 0, progress: None }
    }

    /// The seed of all that is random; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most threads to use. The default, 0, means one for each core. The results are the same.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the experiment ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    /// Writes CSV tables and SVG figures into `folder`, which is made if need be, and returns
    /// their paths.
    pub fn run(self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let folder = folder.as_ref();
        // A folder that cannot be made should be known before the work is done.
        fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
        let mut lab =
            Lab { seed: self.seed, threads: self.threads, watch: Watch::new(self.progress) };
        let results = match self.study {
            Study::Capacity => capacity::run(&mut lab)?,
            Study::Degrees => degrees::run(&mut lab)?,
            Study::Rates => rates::run(&mut lab)?,
            Study::Barron => barron::run(&mut lab)?,
        };
        let write = |(name, text): (&str, String)| {
            let path = folder.join(name);
            files::replace(&path, |file| file.write_all(text.as_bytes())).map(|()| path)
        };
        results.into_iter().map(write).collect()
    }
}
