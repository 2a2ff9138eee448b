//! Scattered points of the domain that depend on the seed alone, so that a journal's runs are known again
//! whatever the budget was, and however a spreadsheet has rounded them.

use std::collections::HashSet;

use mulnet_runtime::{
    base::error::{Error, Result},
    model::report::counted,
};

use super::Source;

/// The length of one scrambled sequence.
const SEQUENCE: usize = 1 << 16;
/// The draws among which some must satisfy the constraints, and those for each point that is wanted.
const DRAWS: [usize; 2] = [200_000, 20];

/// Two scrambled Sobol sequences, without repeats. A longer pool starts with the same points.
pub(crate) struct Pool {
    /// Any first few of them fill the domain evenly.
    pub even: Vec<Vec<f64>>,
    /// They crowd towards the faces, as Chebyshev's nodes do.
    pub outer: Vec<Vec<f64>>,
}

impl Source<'_> {
    /// With `count` points of each kind, unless the domain has fewer.
    pub(crate) fn pool(&mut self, count: usize, seed: u64) -> Result<Pool> {
        let (most, mut sets) = (DRAWS[0] + DRAWS[1] * count, [Vec::new(), Vec::new()]);
        for (set, points) in sets.iter_mut().enumerate() {
            let mut seen = HashSet::new();
            for index in 0..most {
                if points.len() == count {
                    break;
                }
                self.cache.watch.tick()?;
                let stream = (2 * (index / SEQUENCE) + set) as u32;
                let scramble = ((seed ^ seed >> 32) as u32).wrapping_mul(1021).wrapping_add(stream);
                let position = |axis: usize| {
                    let share =
                        sobol_burley::sample((index % SEQUENCE) as u32, axis as u32, scramble);
                    let share = f64::from(share);
                    if set == 0 {
                        2.0 * share - 1.0
                    } else {
                        -libm::cos(std::f64::consts::PI * share)
                    }
                };
                let (point, _) = self.constraints.place(&self.cache.domain, position)?;
                if self.constraints.allow(&point)?[0]
                    && seen.insert(Vec::from_iter(point.iter().map(|x| (x + 0.0).to_bits())))
                {
                    points.push(point);
                }
            }
        }
        let [even, outer] = sets;
        if even.is_empty() {
            let tried = counted(most, "random point");
            return Err(Error::argument(format!(
                "the domain is empty: `where` holds at none of {tried}"
            )));
        }
        Ok(Pool { even, outer })
    }
}
