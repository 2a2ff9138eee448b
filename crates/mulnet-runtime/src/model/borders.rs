//! Where the regions of a model meet, for the judge and for plots.

use crate::{eval::Evaluator, geometry::domain::Domain, network::Regions};

/// They bring two points of any range within a double of each other, unless they lie close to zero.
const HALVINGS: usize = 56;

pub struct Borders {
    numbers: Evaluator,
    inputs: usize,
}

impl Borders {
    pub fn new(regions: &Regions, domain: &Domain) -> Self {
        Self { numbers: Evaluator::on(regions.numbered(), domain), inputs: domain.dimension() }
    }

    /// The number of the region of each of `points`, unless it is outside the domain.
    pub fn regions(&self, points: &[f64]) -> Vec<Option<usize>> {
        let numbers = self.numbers.values(points, 1).into_iter();
        numbers.map(|number| (!number.is_nan()).then_some(number as usize)).collect()
    }

    /// For each pair of a point of `from` and one of `to` in another region: two points next to each
    /// other, where the line between them leaves the first one's region.
    pub fn crossings(&self, from: &[f64], to: &[f64]) -> [Vec<f64>; 2] {
        let (mut near, mut far, mut own) = (Vec::new(), Vec::new(), Vec::new());
        let pairs = from.chunks(self.inputs).zip(to.chunks(self.inputs));
        for ((a, b), (first, second)) in
            pairs.zip(self.regions(from).into_iter().zip(self.regions(to)))
        {
            if first != second {
                near.extend(a);
                far.extend(b);
                own.push(first);
            }
        }
        for _ in 0..HALVINGS {
            let middles: Vec<f64> =
                near.iter().zip(&far).map(|(&a, &b)| f64::midpoint(a, b)).collect();
            for (index, region) in self.regions(&middles).into_iter().enumerate() {
                let end = if region == own[index] { &mut near } else { &mut far };
                let place = index * self.inputs..(index + 1) * self.inputs;
                end[place.clone()].copy_from_slice(&middles[place]);
            }
        }
        [near, far]
    }
}
