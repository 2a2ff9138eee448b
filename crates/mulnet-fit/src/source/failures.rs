//! Points without a value: those that the user rules out, and those at which the function fails.

use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind},
        random::Random,
        text::excerpt,
    },
    geometry::region::Span,
    model::report::counted,
};

use super::Source;
use crate::problem::{Budgeted, Failures, Halt};

/// The calls that look for a first value, batch by batch.
const FIRST_CALLS: [usize; 5] = [1, 7, 24, 96, 384];
/// The random points among which some must satisfy the constraints.
const DRAWS: usize = 200_000;
/// A call that failed by accident is repeated so far away, as shares of the range, that no tolerance
/// can tell.
const NUDGES: [f64; 3] = [1e-15, 3e-15, 7e-15];
/// A failure is an accident if the function works at this share of the range on both sides of it.
const NEIGHBOURS: f64 = 1e-9;
const PAIRS_OF_NEIGHBOURS: usize = 3;

impl Source<'_> {
    /// Calls the function until it has given one value, which shows its number of outputs.
    pub(crate) fn find_a_value(&mut self, seed: u64) -> Budgeted<()> {
        let (inputs, random) = (self.given().dimension(), &mut Random::new(!seed, 1));
        let (mut drawn, mut called) = (0, 0);
        for count in FIRST_CALLS {
            let mut points = Vec::new();
            while points.len() < count.min(self.calls_left().max(1)) * inputs && drawn < DRAWS {
                let (point, _) = self.constraints.draw(&self.cache.domain, random)?;
                drawn += 1;
                if self.constraints.allow(&point)?[0] {
                    points.extend(point);
                }
            }
            called += points.len() / inputs;
            let values = self.raw(&points)?;
            let outputs = self.cache.outputs.unwrap_or(1);
            if values.chunks(outputs).any(|row| row.iter().all(|value| value.is_finite())) {
                self.peaks.resize(outputs);
                return Ok(());
            }
            if self.failures() == Failures::Stop && called > 0 {
                return self.sample_domain(&points).map(drop);
            }
        }
        if called == 0 {
            let message = format!(
                "the domain is empty: `where` holds at none of {}",
                counted(DRAWS, "random point")
            );
            return Err(Error::argument(message).into());
        }
        let message = format!(
            "the function failed everywhere, at all of {}{}",
            counted(called, "point"),
            self.first_failure()
        );
        Err(Error::new(ErrorKind::Function, message).into())
    }

    /// To follow a sentence about failures.
    pub(super) fn first_failure(&self) -> String {
        let Some((point, cause)) = &self.cache.first_failure else { return String::new() };
        format!("; first at {}: {}", self.given().describe(point), excerpt(cause))
    }

    pub(super) fn skip_warning(&self) -> Option<String> {
        let failed = counted(self.skipped, "point");
        (self.skipped > 0).then(|| {
            format!(
                "the function failed at {failed} that the fit went on without{}",
                self.first_failure()
            )
        })
    }

    /// The outputs at `points` of the user's box, with a row of NaN where there are none. Unless it
    /// `takes_limits`, a 0/0 counts as a failure like any other.
    pub(crate) fn attempt(&mut self, points: &[f64], takes_limits: bool) -> Budgeted<Vec<f64>> {
        let mut values = self.raw(points)?;
        let (inputs, outputs) = (self.given().dimension(), self.cache.outputs.unwrap_or(1));
        self.peaks.resize(outputs);
        if self.failures() == Failures::Stop && self.constraints.is_empty() {
            return self.mend(points, &mut values).map(|()| values);
        }
        if self.failures() == Failures::Skip {
            self.repeat_failures(points, &mut values)?;
        }
        let (mut kept, mut own_points, mut own_values) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (point, row)) in
            points.chunks(inputs).zip(values.chunks_mut(outputs)).enumerate()
        {
            let is_outside = match row.iter().position(|value| !value.is_finite()) {
                None => false,
                Some(_) if !self.constraints.is_empty() && !self.constraints.allow(point)?[0] => {
                    true
                }
                Some(_) if self.failures() != Failures::Outside => false,
                Some(_) if !takes_limits || self.formula().is_none() => true,
                Some(output) => match self.limit(point, output, row[output]) {
                    Err(Halt::Failed(error)) if error.kind() == ErrorKind::Singular => true,
                    limit => limit.map(|_| false)?,
                },
            };
            if is_outside {
                row.fill(f64::NAN);
            } else {
                kept.push(index);
                own_points.extend_from_slice(point);
                own_values.extend_from_slice(row);
            }
        }
        self.mend(&own_points, &mut own_values)?;
        for (index, row) in kept.into_iter().zip(own_values.chunks(outputs)) {
            values[index * outputs..][..outputs].copy_from_slice(row);
        }
        Ok(values)
    }

    /// Takes the values of points next to those of `points` whose calls have failed.
    fn repeat_failures(&mut self, points: &[f64], values: &mut [f64]) -> Budgeted<()> {
        let (inputs, outputs) = (self.given().dimension(), self.outputs());
        for nudge in NUDGES {
            let has_failed = |index: &usize| {
                values[index * outputs..][..outputs].iter().any(|value| value.is_nan())
            };
            let failed: Vec<usize> = (0..points.len() / inputs).filter(has_failed).collect();
            let beside: Vec<f64> = failed
                .iter()
                .flat_map(|index| self.line_points(&points[index * inputs..][..inputs], &[nudge]))
                .collect();
            for (index, row) in failed.iter().zip(self.raw(&beside)?.chunks(outputs)) {
                values[index * outputs..][..outputs].copy_from_slice(row);
            }
        }
        Ok(())
    }

    /// Fails if the function works all around one of `points` but not there, or the other way round.
    pub(crate) fn refuse_scattered(&mut self, points: &[f64]) -> Budgeted<()> {
        let (spans, random) = (self.given().spans().to_vec(), &mut Random::new(0, 0));
        for point in points.chunks(spans.len()) {
            let mut around = point.to_vec();
            for _ in 0..PAIRS_OF_NEIGHBOURS {
                // A failure all along a face is an edge.
                let is_on_a_face = |(span, x): (&Span, &f64)| [span.low, span.high].contains(x);
                let steps: Vec<f64> = spans
                    .iter()
                    .zip(point)
                    .map(|own| {
                        if is_on_a_face(own) {
                            0.0
                        } else {
                            NEIGHBOURS * own.0.width() * random.between(-1.0, 1.0)
                        }
                    })
                    .collect();
                for sign in [-1.0, 1.0] {
                    around.extend(
                        spans
                            .iter()
                            .zip(point)
                            .zip(&steps)
                            .map(|((span, x), step)| span.clamp(x + sign * step)),
                    );
                }
            }
            if self.constraints.is_empty() || !self.constraints.allow(&around)?.contains(&false) {
                let values = self.attempt(&around, false)?;
                let works: Vec<bool> =
                    values.iter().step_by(self.outputs()).map(|value| !value.is_nan()).collect();
                if works[1..].chunks(2).any(|pair| pair == [!works[0]; 2]) {
                    let (here, around) =
                        if works[0] { ("works", "fails") } else { ("fails", "works") };
                    let message = format!(
                        "the function fails at scattered points, which have no edge: it {here} at {}, but {around} on both sides of that; use failures `skip`",
                        self.given().describe(point)
                    );
                    return Err(Error::new(ErrorKind::Function, message).at(point).into());
                }
            }
        }
        Ok(())
    }
}
