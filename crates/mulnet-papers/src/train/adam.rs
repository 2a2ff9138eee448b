//! Adam (Kingma and Ba, 2015) on shuffled minibatches, with PyTorch's defaults.

use mulnet_runtime::base::{error::Result, progress::Watch, random::Random, samples::Samples};

use super::{losses::History, passes::Passes};

/// What each step keeps of the means of the gradient and of its square.
const DECAYS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;
/// The means of a dead neuron decay for ever. They are cut off here, since subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-200;

pub(super) struct Adam {
    pub parameters: Vec<f64>,
    rate: f64,
    gradient: Vec<f64>,
    means: [Vec<f64>; 2],
    /// `DECAYS` to the power of the steps so far: the weight that the means' zero start still has.
    faded: [f64; 2],
}

impl Adam {
    pub fn new(parameters: Vec<f64>, rate: f64) -> Self {
        let zeros = || vec![0.0; parameters.len()];
        Self { gradient: zeros(), means: [zeros(), zeros()], faded: [1.0; 2], parameters, rate }
    }

    pub fn step(&mut self, passes: &mut Passes, samples: &Samples, batch: &[usize]) {
        passes.gradient(&self.parameters, samples, batch, &mut self.gradient);
        self.faded = [0, 1].map(|order| self.faded[order] * DECAYS[order]);
        let (rate, unbias) =
            (self.rate / (1.0 - self.faded[0]), (1.0 - self.faded[1]).sqrt().recip());
        let [means, squares] = &mut self.means;
        let all = self.parameters.iter_mut().zip(&self.gradient).zip(means.iter_mut().zip(squares));
        passes.isa.vectorised(
            #[inline(always)]
            || {
                for ((parameter, &slope), (mean, square)) in all {
                    *mean = blend(*mean, slope, DECAYS[0]);
                    *square = blend(*square, slope * slope, DECAYS[1]);
                    *parameter -= rate * *mean / (square.sqrt() * unbias + EPSILON);
                }
            },
        );
    }

    /// Trains until `history` wants no more epochs.
    pub fn run(
        mut self,
        passes: &mut Passes,
        history: &mut History,
        batch: usize,
        mut random: Random,
        watch: &mut Watch,
    ) -> Result<()> {
        let samples = &history.data.train;
        let mut order: Vec<usize> = (0..samples.len()).collect();
        while history.record(passes, &self.parameters, watch)? {
            random.shuffle(&mut order);
            for batch in order.chunks(batch) {
                self.step(passes, samples, batch);
                watch.tick()?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn blend(old: f64, new: f64, decay: f64) -> f64 {
    let mean = decay * old + (1.0 - decay) * new;
    if mean.abs() < NEGLIGIBLE { 0.0 } else { mean }
}
