//! Shaping and judging in turn, until a network passes and keeps to the limit of bytes.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::error::{Error, Result},
};

use super::monotone::{self, Reshape};
use crate::{
    problem::{Goal, Problem, Stop},
    shape::{self, Shaped, Shaper, bytes},
    source::Source,
    verify::{Judge, Judgement},
};

/// A network that fails is shaped again, to these shares of the first attempt's room.
const RETREATS: [f64; 3] = [0.7, 0.28, 0.056];
/// A network that is too large is given this much more room at a time, for as long as it passes.
/// Past that, this is how closely the room is found in which it fits.
const LOOSENING: f64 = 1.4;
/// With this many times the room, a network is as small as it gets.
const MOST_ROOM: f64 = 1e30;

/// Those of a recipe, and the fit that a monotone network of many inputs needs for its coefficients.
pub(super) struct Shapers<'a> {
    pub plain: &'a [Shaper],
    pub reshape: Reshape,
}

/// The first network that passes, or else the most accurate of those tried. It may take `share` of
/// the room that the reference leaves.
pub(super) fn shape(
    problem: &Problem,
    with: &Shapers,
    source: &mut Source,
    judge: &mut Judge,
    share: f64,
) -> Result<(Shaped, Judgement)> {
    let (room, can_pass) = judge.room(source.tolerance);
    let mut shaping = Shaping { problem, with, source, judge, room: share * room };
    let mut best = shaping.attempt(1.0)?;
    for retreat in RETREATS {
        if shaping.passes(&best.1) || !can_pass || best.0.stop.is_some() {
            break;
        }
        let next = shaping.attempt(retreat)?;
        best = std::cmp::min_by(best, next, |a, b| a.1.error().total_cmp(&b.1.error()));
    }
    if let Some(most) = problem.max_bytes.filter(|&most| bytes(problem, &best.0.network) > most) {
        best = shaping.within(most, best)?;
    }
    if can_pass && !judge.room(source.tolerance).1 {
        best.1.stop.get_or_insert(Stop::Missed);
    }
    Ok(best)
}

/// A network that takes this `room`, as a share of the tolerance.
pub(super) fn network(
    problem: &Problem,
    with: &Shapers,
    source: &mut Source,
    judge: &mut Judge,
    room: f64,
) -> Result<Shaped> {
    /// The share of the room for the network that a monotone one is made from, whose errors it amplifies.
    const FOR_THE_ORIGINAL: f64 = 0.04;
    let (tolerance, shapers) = (source.tolerance, with.plain);
    if problem.trends.is_empty() {
        return shape::shape(
            problem,
            shapers,
            judge.reference(),
            (room, tolerance.tol),
            source.watch(),
        );
    }
    let free = Problem {
        goal: Goal::Speed,
        precision: Precision::F64,
        max_bytes: None,
        ..problem.clone()
    };
    let shapers: Vec<Shaper> =
        shapers.iter().copied().filter(|shaper| !matches!(shaper, Shaper::Units(_))).collect();
    let original = shape::shape(
        &free,
        &shapers,
        judge.reference(),
        (FOR_THE_ORIGINAL * room, tolerance.tol),
        source.watch(),
    )?;
    let (names, sizes) =
        (problem.output_names(source.outputs(), source.is_complex()), judge.sizes());
    let share = (1.0 - 3.0 * FOR_THE_ORIGINAL) * room;
    let allowed = |output: usize, value: f64| share * tolerance.allowed(sizes[output], value);
    let (shaped, fall) = monotone::lay_out(
        problem,
        &original.network,
        (&names, &allowed),
        (Some(2.0 / share), with.reshape),
        source.watch(),
    )?;
    match fall {
        // No monotone function is within the tolerance of both its ends.
        Some(fall) if fall.excess * share > 2.0 => {
            let message = format!(
                "{}, which is more than twice the tolerance",
                fall.describe(&problem.chart.domain, &names)
            );
            Err(Error::argument(message).at(&fall.points[1]))
        }
        _ => Ok(shaped),
    }
}

struct Shaping<'a, 'source, 'judge> {
    problem: &'a Problem,
    with: &'a Shapers<'a>,
    source: &'a mut Source<'source>,
    judge: &'a mut Judge<'judge>,
    room: f64,
}

impl Shaping<'_, '_, '_> {
    fn passes(&self, judgement: &Judgement) -> bool {
        judgement.error() <= self.problem.tolerance.tol
    }

    /// A network that takes `factor` times the room.
    fn shape(&mut self, factor: f64) -> Result<Shaped> {
        network(self.problem, self.with, self.source, self.judge, factor * self.room)
    }

    fn judged(&mut self, shaped: Shaped) -> Result<(Shaped, Judgement)> {
        let judgement = self.judge.judge(&shaped.network, &shaped.degrees, self.source)?;
        Ok((shaped, judgement))
    }

    fn attempt(&mut self, factor: f64) -> Result<(Shaped, Judgement)> {
        let shaped = self.shape(factor)?;
        self.judged(shaped)
    }

    /// The most accurate network of at most `most` bytes, in place of the `smallest`, which has more.
    ///
    /// The first steps do not depend on the limit. So a fit that is given the least size that this one
    /// reports takes the same steps, and ends with the network of that size.
    fn within(
        &mut self,
        most: usize,
        mut smallest: (Shaped, Judgement),
    ) -> Result<(Shaped, Judgement)> {
        let (is_met, mut too_large) = (self.passes(&smallest.1), 1.0);
        let mut step = LOOSENING;
        while is_met && too_large < MOST_ROOM {
            let next = self.attempt(too_large * step)?;
            if !self.passes(&next.1) {
                break;
            }
            too_large *= step;
            match bytes(self.problem, &next.0.network) {
                own if own <= most => return Ok(next),
                own if own < bytes(self.problem, &smallest.0.network) => smallest = next,
                // A polynomial passes with any room, and must not take hundreds of steps.
                _ => step *= step,
            }
        }
        let least = is_met.then(|| bytes(self.problem, &smallest.0.network));
        let mut fitting: Option<(f64, Shaped)> = None;
        step = LOOSENING;
        loop {
            let factor = match fitting {
                Some((fits, _)) if fits / too_large <= LOOSENING => break,
                Some((fits, _)) => (fits * too_large).sqrt(),
                None if too_large >= MOST_ROOM => break,
                None => (too_large * step).min(MOST_ROOM),
            };
            let shaped = self.shape(factor)?;
            if bytes(self.problem, &shaped.network) <= most {
                fitting = Some((factor, shaped));
            } else {
                (too_large, step) = (factor, step * step);
            }
        }
        let stop = Some(Stop::Bytes { most, least, is_exceeded: fitting.is_none() });
        let (shaped, judgement) = match fitting {
            Some((_, shaped)) => self.judged(shaped)?,
            None => smallest,
        };
        Ok((Shaped { stop, ..shaped }, judgement))
    }
}
