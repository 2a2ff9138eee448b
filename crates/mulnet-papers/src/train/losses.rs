//! The losses of each epoch: watching them for divergence, and writing them out.

use std::path::Path;

use mulnet_export::plot::figure::{Figure, Mark, Panel, Scale, Trace};
use mulnet_runtime::base::{
    error::{Error, Result},
    files,
    float::{Exact, worse},
    progress::Watch,
    samples::Samples,
};

use super::{data::Dataset, passes::Passes};

/// A run has diverged if it ends with this many times the loss that it started with,
const ABOVE_START: f64 = 2.0;
/// or with this many times its best, and no better than a constant. Adam's usual spikes stay below.
const ABOVE_BEST: f64 = 100.0;
/// The variance of a target in the network's units is about this, or more.
const CONSTANT_LOSS: f64 = 0.1;
/// More points than this do not show in a picture.
const MAX_DRAWN: usize = 2000;

/// Mean squared errors in the outputs' own units.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub train: f64,
    pub test: f64,
}

pub(super) struct History<'a> {
    pub data: &'a Dataset,
    /// Before the first epoch, and after each.
    pub losses: Vec<Loss>,
    epochs: usize,
    /// These three are training losses in the network's units, which is what the optimisers lower.
    first: f64,
    last: f64,
    best: f64,
    pub best_epoch: usize,
    best_parameters: Vec<f64>,
}

impl<'a> History<'a> {
    pub fn new(data: &'a Dataset, epochs: usize) -> Self {
        let (losses, [first, last, best]) = (Vec::with_capacity(epochs + 1), [f64::INFINITY; 3]);
        Self { data, losses, epochs, first, last, best, best_epoch: 0, best_parameters: Vec::new() }
    }

    /// Measures the losses after an epoch, and returns whether another should follow.
    pub fn record(
        &mut self,
        passes: &mut Passes,
        parameters: &[f64],
        watch: &mut Watch,
    ) -> Result<bool> {
        let mut measure = |samples: &Samples| {
            let (mut scaled, mut own) = (0.0, 0.0);
            passes.errors(parameters, samples, |output, _, errors| {
                let sum: f64 = errors.iter().map(|error| error * error).sum();
                let size = self.data.units[output].size;
                (scaled, own) = (scaled + sum, own + sum * size * size);
            });
            [scaled, own].map(|sum| worse(sum / samples.values.len() as f64, 0.0))
        };
        let ([scaled, train], [_, test]) = (measure(&self.data.train), measure(&self.data.test));
        let epoch = self.losses.len();
        self.losses.push(Loss { train, test });
        // A dead ReLU can hide an infinite weight from the loss.
        let is_finite = parameters.iter().all(|parameter| parameter.is_finite());
        self.last = if is_finite { scaled } else { f64::INFINITY };
        if epoch == 0 {
            self.first = self.last;
        }
        if self.last < self.best {
            (self.best, self.best_epoch) = (self.last, epoch);
            parameters.clone_into(&mut self.best_parameters);
        }
        watch.progress.fraction = epoch as f64 / self.epochs.max(1) as f64;
        watch.tick()?;
        Ok(epoch < self.epochs && self.last.is_finite())
    }

    /// The parameters with the lowest training loss, and a message if the run diverged.
    ///
    /// At a fixed rate Adam's loss leaps about, so that the last epoch is often far from the best.
    pub fn conclude(&mut self) -> Result<(Vec<f64>, Option<String>)> {
        if !self.first.is_finite() {
            return Err(Error::argument(
                "the network overflows before any training; use fewer blocks or another init",
            ));
        }
        let parameters = std::mem::take(&mut self.best_parameters);
        if self.last <= (ABOVE_START * self.first).min(CONSTANT_LOSS.max(ABOVE_BEST * self.best)) {
            return Ok((parameters, None));
        }
        let epoch = self.losses.len() - 1;
        let fault = match self.last.is_finite() {
            true => format!("rose to {:.1e} by", self.losses[epoch].train),
            false => "overflowed in".into(),
        };
        let kept = match self.best_epoch {
            0 => "the untrained ones".into(),
            best => format!("those of epoch {best}"),
        };
        let message = format!(
            "training diverged: the loss {fault} epoch {epoch}. The best weights were kept, \
             which are {kept}; try a lower rate"
        );
        Ok((parameters, Some(message)))
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Fails if the losses are sure not to be writable there, so that no run is wasted.
pub(super) fn check_destination(path: &Path) -> Result<()> {
    if !has_extension(path, "csv") && !has_extension(path, "svg") {
        let path = path.display();
        return Err(Error::argument(format!("losses go to a .csv or .svg file, not to {path}")));
    }
    if path.is_dir() {
        return Err(Error::io("write", path, std::io::ErrorKind::IsADirectory.into()));
    }
    let folder = path.with_file_name(".").metadata();
    folder.map(drop).map_err(|cause| Error::io("write", path, cause))
}

/// Writes a table or a picture, by the extension.
pub(super) fn write(path: &Path, losses: &[Loss], title: &str) -> Result<()> {
    files::replace(path, |file| {
        if has_extension(path, "svg") {
            return file.write_all(figure(losses, title).to_svg().as_bytes());
        }
        writeln!(file, "epoch,train_mse,test_mse")?;
        losses.iter().enumerate().try_for_each(|(epoch, loss)| {
            writeln!(file, "{epoch},{},{}", Exact(loss.train), Exact(loss.test))
        })
    })
}

fn figure(losses: &[Loss], title: &str) -> Figure {
    let curve = |label: &str, mark, colour, pick: fn(&Loss) -> f64| {
        let drawn = losses.iter().enumerate().step_by(losses.len().div_ceil(MAX_DRAWN));
        let points = drawn.map(|(epoch, loss)| (epoch as f64, pick(loss))).collect();
        Trace::new(label, mark, colour, points)
    };
    let series = vec![
        curve("training", Mark::Line, 0, |loss| loss.train),
        curve("test", Mark::Dashes, 1, |loss| loss.test),
    ];
    let panel = Panel::new(title, Scale::linear("epoch"), Scale::log("mean squared error"), series);
    Figure { title: "Loss".into(), columns: 1, panels: vec![panel] }
}
