//! What every experiment is given.

use mulnet_runtime::{
    base::{error::Result, progress::Watch},
    model::report::Report,
};

use crate::construct::{Construction, Options};

pub(super) struct Lab<'a> {
    pub seed: u64,
    pub threads: usize,
    pub watch: Watch<'a>,
}

impl Lab<'_> {
    /// The report of `build` with the seed of this `draw`, also if it misses its tolerance.
    pub(super) fn build(
        &mut self,
        build: Construction,
        options: Options,
        draw: u64,
    ) -> Result<Report> {
        self.watch.tick()?;
        let seed = self.seed.wrapping_mul(1000).wrapping_add(draw);
        let options = Options { seed, threads: self.threads, ..options };
        Ok(build.run(&options, Watch::new(None))?.report)
    }
}
