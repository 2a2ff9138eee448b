//! Importance sampling of a mean square among many inputs.
//!
//! A corner that holds a millionth of the volume may hold most of the squared error. So points come
//! from a mixture: uniform, crowded towards the faces, and fitted to each peak of the error that is
//! known. The balance heuristic (Veach and Guibas, 1995) weighs them together.

use mulnet_runtime::{
    base::{float::largest, random::Random},
    geometry::region::Span,
};

use super::points::latin_hypercube;

/// A density on [0, 1] that is constant in each of some cells.
#[derive(Clone)]
struct Histogram {
    edges: Vec<f64>,
    heights: Vec<f64>,
}

impl Histogram {
    /// Each cell gets the mean of the `levels` at its two `edges`.
    fn new(edges: Vec<f64>, levels: &[f64]) -> Self {
        let mut heights: Vec<f64> = levels.windows(2).map(|ends| ends[0] + ends[1]).collect();
        let total: f64 = edges.windows(2).zip(&heights).map(|(e, h)| (e[1] - e[0]) * h).sum();
        heights.iter_mut().for_each(|height| *height /= total);
        Self { edges, heights }
    }

    fn at(&self, t: f64) -> f64 {
        let inner = &self.edges[1..self.heights.len()];
        self.heights[inner.iter().filter(|&&edge| edge <= t).count()]
    }

    fn quantile(&self, mut share: f64) -> f64 {
        for (ends, height) in self.edges.windows(2).zip(&self.heights) {
            let mass = (ends[1] - ends[0]) * height;
            if share < mass {
                return ends[0] + share / height;
            }
            share -= mass;
        }
        1.0
    }
}

/// A density on a box, as a product of one for each input. It is 1 for uniform points.
#[derive(Clone)]
pub(super) struct Density(Vec<Histogram>);

impl Density {
    /// Towards all faces, towards the lowest corner and towards the highest. Along each input they
    /// grow as one over the root of the distance, as the nodes of a polynomial do.
    pub fn crowded(inputs: usize) -> [Self; 3] {
        const DISTANCES: [f64; 5] = [0.0, 0.004, 0.02, 0.08, 0.25];
        let edges: Vec<f64> =
            DISTANCES.into_iter().chain(DISTANCES.into_iter().rev().map(|d| 1.0 - d)).collect();
        let distances: [fn(f64) -> f64; 3] = [|t| t * (1.0 - t), |t| t, |t| 1.0 - t];
        distances.map(|distance| {
            let level = |&t: &f64| distance(t).max(DISTANCES[1] / 2.0).sqrt().recip();
            let levels: Vec<f64> = edges.iter().map(level).collect();
            Self(vec![Histogram::new(edges.clone(), &levels); inputs])
        })
    }

    fn at(&self, spans: &[Span], point: &[f64]) -> f64 {
        let axes = self.0.iter().zip(spans).zip(point);
        axes.map(|((axis, span), x)| axis.at((x - span.low) / span.width())).product()
    }

    /// A Latin hypercube in its quantiles.
    pub fn draw(&self, spans: &[Span], count: usize, random: &mut Random) -> Vec<f64> {
        let unit = vec![Span { low: 0.0, high: 1.0 }; spans.len()];
        let shares = latin_hypercube(&unit, count, random);
        let axes = self.0.iter().zip(spans).cycle();
        let place = |(share, (axis, span)): (f64, (&Histogram, &Span))| {
            span.point(2.0 * axis.quantile(share) - 1.0)
        };
        shares.into_iter().zip(axes).map(place).collect()
    }
}

/// Where the points of a list came from. The list starts with the uniform ones.
#[derive(Clone)]
pub(super) struct Mixture {
    spans: Vec<Span>,
    uniform: usize,
    /// Each with the number of points drawn from it.
    parts: Vec<(Density, usize)>,
    /// The place in the list of each point that was drawn, and the points expected per volume there.
    drawn: Vec<(usize, f64)>,
}

/// How many peaks to fit, and how many points to draw from each.
#[derive(Clone, Copy)]
pub(super) struct PeakEffort {
    pub least: usize,
    pub most: usize,
    pub draws: usize,
}

/// A peak is passed over if it could add no more than this share of the mean square that matters.
const NEGLIGIBLE: f64 = 0.02;
/// Past the least number of peaks, the search goes on while the last raised the mean square by this
/// factor.
const NOTABLE_RISE: f64 = 1.1;
/// A drawn point that makes up this share of the mean square is the foot of a peak.
const DOMINANT: f64 = 0.25;
/// No cell of a density is left out altogether: its ends may be roots of the error.
const LEAST_LEVEL: f64 = 1e-12;

impl Mixture {
    pub fn new(spans: &[Span], uniform: usize) -> Self {
        let drawn = (0..uniform).map(|index| (index, uniform as f64)).collect();
        Self { spans: spans.to_vec(), uniform, parts: Vec::new(), drawn }
    }

    /// Notes that the last `count` of `points` were drawn from `density`.
    pub fn record(&mut self, density: Density, count: usize, points: &[f64]) {
        let inputs = self.spans.len();
        let expected = |(density, count): &(Density, usize), index: usize| {
            *count as f64 * density.at(&self.spans, &points[index * inputs..][..inputs])
        };
        let (part, end) = ((density, count), points.len() / inputs);
        for index in end - count..end {
            let earlier: f64 = self.parts.iter().map(|part| expected(part, index)).sum();
            self.drawn.push((index, self.uniform as f64 + earlier));
        }
        self.drawn.iter_mut().for_each(|(index, total)| *total += expected(&part, *index));
        self.parts.push(part);
    }

    /// The volume that each of `count` points stands for: 1 on average, and 0 if it was aimed.
    pub fn weights(&self, count: usize) -> Vec<f64> {
        let mut weights = vec![0.0; count];
        self.drawn.iter().for_each(|&(index, total)| weights[index] = count as f64 / total);
        weights
    }

    /// Draws points around the peaks of an error that has `heights` at `points`, and returns the
    /// densities that it fitted to them. `add` must append points to the list, and give their heights.
    /// A mean square far below that of `floor` is of no interest.
    pub fn cover_peaks<E>(
        &mut self,
        (mut points, mut heights): (Vec<f64>, Vec<f64>),
        floor: f64,
        effort: PeakEffort,
        random: &mut Random,
        mut add: impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
    ) -> Result<Vec<Density>, E> {
        let (spans, inputs, first) = (self.spans.clone(), self.spans.len(), self.parts.len());
        // Of each point that was there at the start, how densely uniform points and peaks cover it.
        let mut cover = vec![self.uniform as f64; heights.len()];
        let unit = largest(heights.iter().copied()).max(floor);
        let (mut before, mut idle) = (0.0, 0);
        for _ in 0..effort.most * usize::from(unit.is_normal()) {
            let square = |index: usize| (heights[index] / unit).powi(2);
            let shares = self.drawn.iter().map(|&(index, total)| (square(index) / total, index));
            let mean: f64 = shares.clone().map(|share| share.0).sum();
            idle = if mean > NOTABLE_RISE * before && before > 0.0 { 0 } else { idle + 1 };
            before = mean;
            // Without such a foot, the next is the highest point that a uniform one might as well have hit.
            let by_share = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
            let heaviest = shares.max_by(by_share).filter(|share| share.0 > DOMINANT * mean);
            let aimed = cover.iter().enumerate().map(|(index, all)| (square(index) / all, index));
            let matters = NEGLIGIBLE * mean.max((floor / unit).powi(2));
            let next = match heaviest.filter(|share| share.0 > matters) {
                None if idle > effort.least => None,
                None => aimed.max_by(by_share).filter(|share| share.0 > matters),
                heaviest => heaviest,
            };
            let Some((_, start)) = next else { break };
            let (centre, height) = (points[start * inputs..][..inputs].to_vec(), heights[start]);
            let mut append = |new: &[f64]| {
                let found = add(new)?;
                points.extend(new);
                heights.extend(&found);
                Ok(found)
            };
            let peak = Peak::find(&spans, centre, height, &mut append)?;
            // The square itself suits a product, and its root the wider foot of a function of a sum.
            let densities = [2, 1].map(|power| peak.density(power));
            for density in densities.clone() {
                let new = density.draw(&spans, effort.draws / 2, random);
                heights.extend(add(&new)?);
                points.extend(new);
                self.record(density, effort.draws / 2, &points);
            }
            for (cover, point) in cover.iter_mut().zip(points.chunks(inputs)) {
                *cover += effort.draws as f64 * densities[0].at(&spans, point);
            }
            if let Some(cover) = cover.get_mut(start) {
                *cover = f64::INFINITY;
            }
        }
        Ok(self.parts[first..].iter().map(|part| part.0.clone()).collect())
    }
}

/// The heights along each input through the top of a peak.
struct Peak {
    /// By input: places in [0, 1] in ascending order, each with its height.
    lines: Vec<Vec<(f64, f64)>>,
}

/// The first distances from the top, as shares of a range. Between two, a decay falls by a few times.
const OFFSETS: [f64; 4] = [0.025, 0.08, 0.25, 0.6];
/// The factor by which a line closes in on a top that is narrower, and how often at most.
const ZOOM: f64 = 4.0;
const MAX_ZOOMS: usize = 16;
/// The top moves to a point of its lines that is this many times as high, at most so often.
const WORTH_A_MOVE: f64 = 3.0;
const MAX_MOVES: usize = 3;

impl Peak {
    fn find<E>(
        spans: &[Span],
        mut top: Vec<f64>,
        mut height: f64,
        heights: &mut impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
    ) -> Result<Self, E> {
        for moves in 0.. {
            let peak = Self::scan(spans, &top, height, heights)?;
            let best = |(line, span): (&Vec<(f64, f64)>, &Span)| {
                let best = line.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(&line[0]);
                (span.point(2.0 * best.0 - 1.0), best.1)
            };
            let bests: Vec<(f64, f64)> = peak.lines.iter().zip(spans).map(best).collect();
            let axis = (0..top.len()).max_by(|&a, &b| bests[a].1.total_cmp(&bests[b].1));
            let Some(axis) = axis.filter(|_| moves < MAX_MOVES) else { return Ok(peak) };
            let all: Vec<f64> = bests.iter().map(|best| best.0).collect();
            let together = heights(&all)?[0];
            if together.max(bests[axis].1) <= WORTH_A_MOVE * height {
                return Ok(peak);
            } else if together > bests[axis].1 {
                (top, height) = (all, together);
            } else {
                (top[axis], height) = bests[axis];
            }
        }
        unreachable!("the last move returns")
    }

    fn scan<E>(
        spans: &[Span],
        top: &[f64],
        height: f64,
        heights: &mut impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
    ) -> Result<Self, E> {
        let places: Vec<f64> =
            spans.iter().zip(top).map(|(span, x)| (x - span.low) / span.width()).collect();
        let mut lines: Vec<Vec<(f64, f64)>> = places.iter().map(|&t| vec![(t, height)]).collect();
        let sides = (0..top.len()).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]);
        let mut steps: Vec<(usize, f64)> =
            sides.flat_map(|(axis, sign)| OFFSETS.map(|offset| (axis, sign * offset))).collect();
        for zoom in 0..MAX_ZOOMS {
            steps.retain(|&(axis, step)| (0.0..=1.0).contains(&(places[axis] + step)));
            let moved = |&(axis, step): &(usize, f64)| {
                let x = spans[axis].point(2.0 * (places[axis] + step) - 1.0);
                [&top[..axis], &[x], &top[axis + 1..]].concat()
            };
            let found = heights(&steps.iter().flat_map(moved).collect::<Vec<_>>())?;
            let mut closer = Vec::new();
            for ((axis, step), found) in steps.into_iter().zip(found) {
                lines[axis].push((places[axis] + step, found));
                if (zoom > 0 || step.abs() == OFFSETS[0]) && found < height / 2.0 {
                    closer.push((axis, step / ZOOM));
                }
            }
            steps = closer;
        }
        lines.iter_mut().for_each(|line| line.sort_by(|a, b| a.0.total_cmp(&b.0)));
        Ok(Self { lines })
    }

    fn density(&self, power: i32) -> Density {
        let histogram = |line: &Vec<(f64, f64)>| {
            let top = largest(line.iter().map(|node| node.1));
            let level = |height: f64| (height / top).powi(power).clamp(LEAST_LEVEL, 1.0);
            let ends = [(0.0, line[0].1), (1.0, line[line.len() - 1].1)];
            let nodes = ends[..1].iter().chain(line).chain(&ends[1..]);
            let (edges, levels): (_, Vec<f64>) = nodes
                .map(|&(t, height)| (t, if top.is_normal() { level(height) } else { 1.0 }))
                .unzip();
            Histogram::new(edges, &levels)
        };
        Density(self.lines.iter().map(histogram).collect())
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::base::float::rms;

    use super::*;

    /// The mean of exp(-2k·Σx) over the unit box is (1/2k)^d, to many digits.
    #[test]
    fn a_peak_in_a_corner_is_integrated() {
        for (inputs, rate) in [(4, 190.0), (10, 12.0), (6, 1e5)] {
            let spans = vec![Span { low: 0.0, high: 1.0 }; inputs];
            let heights = |points: &[f64]| -> Vec<f64> {
                points.chunks(inputs).map(|x| (-rate * x.iter().sum::<f64>()).exp()).collect()
            };
            let random = &mut Random::new(0, 0);
            let mut points = latin_hypercube(&spans, 256, random);
            points.extend(vec![0.0; inputs]);
            let (mut mixture, known) = (Mixture::new(&spans, 256), heights(&points));
            let effort = PeakEffort { least: 2, most: 4, draws: 200 };
            let start = (points.clone(), known);
            let add = |new: &[f64]| {
                points.extend(new);
                Ok::<_, ()>(heights(new))
            };
            mixture.cover_peaks(start, 0.0, effort, random, add).unwrap();
            let weights = mixture.weights(points.len() / inputs);
            let found = rms(heights(&points).iter().zip(&weights).map(|(h, w)| h * w.sqrt()));
            let ratio = found / (0.5 / rate).powf(inputs as f64 / 2.0);
            assert!((0.75..1.3).contains(&ratio), "{inputs} inputs: {ratio}");
        }
    }
}
