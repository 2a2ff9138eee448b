//! Seeded random numbers that are the same on every machine and in every release.

use rand_pcg::{Pcg64, rand_core::Rng};

/// Floats are made from raw bits here, since `rand` may change its own between versions.
pub struct Random(Pcg64);

impl Random {
    /// Each `stream` of a seed is a sequence of its own.
    pub fn new(seed: u64, stream: u64) -> Self {
        // Generators that differ only in their increment are correlated, so the state differs too.
        let state = (u128::from(seed) << 64 | u128::from(stream)).wrapping_mul(SPREAD);
        Self(Pcg64::new(state, u128::from(stream)))
    }

    /// Uniform in [0, 1).
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform in `[low, high]`.
    #[inline]
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        (low + (high - low) * self.uniform()).clamp(low, high)
    }

    /// Normal with mean 0 and variance 1, by the Box-Muller transform.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.uniform())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.uniform())
    }

    /// Uniform in `0..count`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.0.next_u64()) * count as u128) >> 64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// 2^128 over the golden ratio, made odd: it spreads neighbouring seeds over all the bits.
const SPREAD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

#[cfg(test)]
mod tests {
    use super::*;

    /// A change here would make old journals miss their check points.
    #[test]
    fn the_sequence_is_pinned() {
        let mut random = Random::new(1, 2);
        assert_eq!((random.uniform(), random.below(1000)), (0.9811688109657802, 84));
    }
}
