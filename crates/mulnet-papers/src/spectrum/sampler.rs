//! Random frequencies.

use mulnet_runtime::base::random::Random;

use super::Spectrum;

pub(crate) struct Draw {
    pub frequency: Vec<f64>,
    /// The angle of F there.
    pub phase: f64,
}

impl Draw {
    pub fn norm(&self) -> f64 {
        self.frequency.iter().map(|w| w * w).sum::<f64>().sqrt()
    }
}

pub(crate) struct Sampler<'a> {
    spectrum: &'a Spectrum<'a>,
    /// Running sums over the grid of one factor: of |F|, and of |F| times the norm of the node.
    plain: Vec<f64>,
    tilted: Vec<f64>,
}

impl<'a> Sampler<'a> {
    pub fn new(spectrum: &'a Spectrum<'a>) -> Self {
        let (grid, variables) = (&spectrum.grid, spectrum.shape.variables);
        let running = |(plain, tilted): &mut (f64, f64), index: usize| {
            let norm = grid.coordinates(index, variables).map(|w| w * w).sum::<f64>().sqrt();
            let mass = grid.masses[index].norm();
            (*plain, *tilted) = (*plain + mass, *tilted + mass * norm);
            Some((*plain, *tilted))
        };
        let (plain, tilted) = (0..grid.masses.len()).scan((0.0, 0.0), running).unzip();
        Self { spectrum, plain, tilted }
    }

    /// From the density |F|/C_F.
    pub fn draw(&self, random: &mut Random) -> Draw {
        self.draw_factors(None, random)
    }

    /// From Barron's density, ‖ω‖·|F|/C.
    pub fn draw_tilted(&self, random: &mut Random) -> Draw {
        let shape = self.spectrum.shape;
        loop {
            // Tilting one factor, picked at random, weighs a frequency by the sum of the norms of
            // its parts. At least one in √d is then kept, to weigh it by its own norm.
            let draw = self.draw_factors(Some(random.below(shape.factors())), random);
            let sum: f64 = draw.frequency.iter().map(|w| w.abs()).sum();
            if shape.factors() == 1 || random.uniform() * sum <= draw.norm() {
                return draw;
            }
        }
    }

    fn draw_factors(&self, tilted: Option<usize>, random: &mut Random) -> Draw {
        let Spectrum { shape, grid, .. } = self.spectrum;
        let mut draw = Draw { frequency: Vec::with_capacity(shape.dimension), phase: 0.0 };
        for factor in 0..shape.factors() {
            let sums = if tilted == Some(factor) { &self.tilted } else { &self.plain };
            let level = random.uniform() * sums[sums.len() - 1];
            let index = sums.partition_point(|&sum| sum <= level).min(sums.len() - 1);
            draw.frequency.extend(grid.coordinates(index, shape.variables));
            draw.phase += grid.masses[index].arg();
        }
        draw
    }

    /// Barron's constant ∫‖ω‖·|F| over the band.
    pub fn barron_constant(&self) -> f64 {
        let Spectrum { shape, grid, mass, .. } = self.spectrum;
        let last = self.plain.len() - 1;
        let (of_one, mean_norm) = (self.plain[last], self.tilted[last] / self.plain[last]);
        if shape.factors() == 1 {
            return mass * mean_norm;
        }
        // √s = ∫ (1 − exp(−t·s))·t^(−3/2) dt / 2√π, and the mean of exp(−t·‖ω‖²) factors by axis.
        // In ln t the integrand is smooth and falls both ways, so the trapezoid rule is exact.
        const STEP: f64 = 0.4;
        let term = |index: i32| {
            let t = (STEP * f64::from(index)).exp() / (mean_norm * mean_norm);
            let pairs = grid.nodes.iter().zip(&grid.masses);
            let loss: f64 = pairs.map(|(w, mass)| mass.norm() * (-t * w * w).exp_m1()).sum();
            -(shape.factors() as f64 * (loss / of_one).max(-1.0).ln_1p()).exp_m1() / t.sqrt()
        };
        mass * (-160..=160).map(term).sum::<f64>() * STEP / (2.0 * std::f64::consts::PI.sqrt())
    }
}
