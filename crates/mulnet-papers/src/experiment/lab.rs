//! What every experiment is given, and what it gives.

use mulnet_runtime::{
    base::{error::Result, progress::Watch},
    model::report::Report,
};

use crate::construct::{BuildOptions, Construction};

/// The name and the text of each file. No cell of a CSV table has a comma or a quote.
pub(super) type Files = Vec<(&'static str, String)>;

pub(super) struct Lab<'a> {
    pub seed: u64,
    pub threads: usize,
    pub watch: Watch<'a>,
}

impl Lab<'_> {
    /// The report of `build` with the seed of this `draw`, also if it misses its tolerance.
    pub fn build(
        &mut self,
        build: Construction,
        options: BuildOptions,
        draw: u64,
    ) -> Result<Report> {
        self.watch.tick()?;
        let seed = self.seed.wrapping_mul(1000).wrapping_add(draw);
        let options = BuildOptions { seed, threads: self.threads, ..options };
        Ok(build.run(options)?.report)
    }
}
