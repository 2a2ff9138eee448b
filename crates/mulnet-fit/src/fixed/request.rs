//! What a fit in fixed point asks of the fit in doubles, and what it makes of that model.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{
        error::{Error, Result},
        float::rounded_up,
        progress::Watch,
    },
    geometry::domain::Domain,
    model::{
        Model,
        report::{counted, shown},
    },
    network::{Network, fixed::Fixed},
};

use super::{
    distance::{Distance, Reference},
    halving::Halving,
};
use crate::problem::{DEFAULT_TOL, Failures, Goal, Options, Tolerances};

/// The share of a tolerance for the model in doubles: of a function, and of runs, whose error cannot be
/// lowered at will.
const SHARES: [f64; 2] = [0.0625, 0.8];
/// Without a tolerance, the integers may be off by this share of the error, which raises it by 4%.
const OF_THE_ERROR: f64 = 0.3;
/// Beyond this, powers cost more bits than they save bytes.
const MAX_DEGREE: u8 = 9;
/// For speed, the degree is the lowest whose tables take at most so many times the fewest bytes.
const FOR_SPEED: usize = 2;
/// Each adds the worst points of the last to those that cells are tried at, and leaves this share of the room.
const ATTEMPTS: (usize, f64) = (6, 0.9);

pub(crate) struct Request {
    precision: Precision,
    goal: Goal,
    max_bytes: Option<usize>,
    share: f64,
}

fn check_domain(precision: Precision, domain: &Domain) -> Result<()> {
    let owner = format!("the precision `{precision}`");
    if domain.dimension() > 2 {
        let count = domain.dimension();
        return Err(Error::argument(format!("{owner} takes one or two inputs, not {count}")));
    }
    domain.refuse_unless(&owner, |input| !input.is_whole() && !input.is_infinite())
}

impl Request {
    /// If `options` ask for fixed point, this turns them into those of the fit in doubles. Those of a table
    /// are `of_rows`.
    pub fn take(options: &mut Options, of_rows: bool) -> Result<Option<Self>> {
        let Options { precision, goal, max_bytes, .. } = *options;
        if precision.bits().is_none() {
            return Ok(None);
        }
        check_domain(precision, &options.domain)?;
        const PIECES: &str = "it is laid out in pieces";
        const NO_NAN: &str = "integers have no NaN to mark what is outside";
        const ROUNDED: &str = "rounding to integers would void that";
        let is_deep = goal == Goal::Depth || options.max_levels.is_some();
        let is_partial = !options.bounds.is_empty() || options.condition.is_some();
        let obstacles = [
            (options.smooth, "`smooth`", PIECES),
            (is_deep, "the goal `depth` or max-levels", PIECES),
            (options.field, "`field`", PIECES),
            (options.processor.is_some(), "`processor`", "its code is the same for all"),
            (is_partial, "`where` or dependent bounds", NO_NAN),
            (options.failures == Failures::Outside, "failures `outside`", NO_NAN),
            (options.border.is_some(), "`border`", "it has no slack at a jump"),
            (options.prove, "a proof", ROUNDED),
            (options.is_monotone(), "`increasing` or `decreasing`", ROUNDED),
            (
                options.gradient_tol.or(options.hessian_tol).is_some(),
                "derivatives' tolerances",
                ROUNDED,
            ),
        ];
        if let Some((_, name, reason)) = obstacles.iter().find(|own| own.0) {
            return Err(Error::argument(format!(
                "the precision `{precision}` cannot be combined with {name}: {reason}"
            )));
        }
        let of_runs = of_rows || options.budget.is_some() || options.noisy;
        let share = SHARES[usize::from(of_runs)];
        options.tol = options.tol.or((!of_runs).then_some(DEFAULT_TOL));
        let each: Vec<&mut f64> = match &mut options.tols {
            Some(Tolerances::InOrder(tols)) => tols.iter_mut().collect(),
            Some(Tolerances::ByName(tols)) => tols.iter_mut().map(|own| &mut own.1).collect(),
            None => Vec::new(),
        };
        // What is no tolerance stays as it is, for the message that refuses it.
        let all = each.into_iter().chain(&mut options.tol).chain(&mut options.atol);
        all.filter(|tol| **tol > 0.0).for_each(|tol| *tol *= share);
        (options.precision, options.goal, options.max_bytes) = (Precision::F64, Goal::Speed, None);
        Ok(Some(Self { precision, goal, max_bytes, share }))
    }

    /// The model in integers, from the one in `doubles`.
    pub fn finish(&self, doubles: &Model, watch: &mut Watch) -> Result<Model> {
        check_domain(self.precision, doubles.domain())?;
        watch.progress.stage = "laying out integers";
        let bits = self.precision.bits().expect("only fixed point makes a request");
        let (reference, mut report) = (Reference::new(doubles, bits)?, doubles.report().clone());
        let inner_tol = report.tolerances();
        let each = report.per_output.iter_mut().flat_map(|own| [&mut own.tol, &mut own.allowed]);
        for tol in each.chain([&mut report.tol, &mut report.atol]).flatten() {
            // Fifteen digits give back the number that the user typed.
            *tol = format!("{:.14e}", *tol / self.share).parse().unwrap_or(*tol);
        }
        // Runs vouch for their share only by a bound that lies above their error. Their mean square adds to
        // that of rounding, which is taken at its largest, since rows may lie anywhere.
        let is_bounded = self.share == SHARES[1];
        let room = |own| match report.tol_of(own) {
            Some(tol) if is_bounded => tol * (1.0 - self.share * self.share).sqrt(),
            Some(tol) => (tol - own.error).max(0.0),
            None => OF_THE_ERROR * own.error,
        };
        let rooms: Vec<f64> = report.per_output.iter().map(room).collect();
        let (network, fixed, distances, is_cramped) = self.search(&reference, &rooms, watch)?;

        let excess = |output: &usize| distances[*output].error / rooms[*output];
        let far = (0..rooms.len()).filter(|output| excess(output) > 1.0);
        let far = far.max_by(|a, b| excess(a).total_cmp(&excess(b)));
        for (output, distance) in report.per_output.iter_mut().zip(&distances) {
            output.error = match is_bounded {
                true => output.error.hypot(distance.error),
                false => output.error + distance.error,
            };
            output.max_abs_error += distance.absolute;
            // Errors of rounding and of truncated series spread about evenly up to their largest.
            output.rmse = output.rmse.hypot(distance.absolute / 3f64.sqrt());
            output.worst_point = reference.point(distance.codes.iter().copied()).collect();
        }
        report.limit = match (report.met, far, self.max_bytes) {
            (None, ..) => report.limit,
            (_, Some(_), Some(most)) if is_cramped => Some(format!("max-bytes allows {most}")),
            (_, Some(output), _) => {
                let (own, precision) = (&report.per_output[output], self.precision);
                let reachable = rounded_up(if is_bounded { 2.5 } else { 1.6 } * own.error);
                Some(format!(
                    "rounding to `{precision}` alone errs by up to {} near {}{}",
                    shown(distances[output].floor),
                    doubles.domain().describe(&own.worst_point),
                    if reachable.is_finite() && report.met == Some(true) {
                        format!("; a tolerance of {reachable:.1e} is reachable")
                    } else {
                        String::new()
                    }
                ))
            }
            _ => (report.limit).zip(inner_tol).map(|(limit, tol)| {
                format!("the integers follow a model in doubles, which must meet {tol}: {limit}")
            }),
        };
        report.met = report.met.map(|met| met && far.is_none());
        report.reason = Some(format!(
            "{} of degree {} in integers, whose tables take {}",
            counted(fixed.axes.len() + 1, "piece"),
            fixed.degree,
            counted(fixed.bytes(), "byte")
        ));
        (report.precision, report.borders) = (self.precision, Vec::new());
        Ok(Model::new(doubles.domain().clone(), network, report, doubles.truth().clone()))
    }

    /// The last of its results is whether `max_bytes` kept the network from its `rooms`.
    fn search(
        &self,
        reference: &Reference,
        rooms: &[f64],
        watch: &mut Watch,
    ) -> Result<(Network, Fixed, Vec<Distance>, bool)> {
        let (mut aims, mut misses, mut is_cramped) = (rooms.to_vec(), Vec::new(), false);
        loop {
            let halving = Halving { reference, rooms: &aims, misses: &misses };
            let Some((network, fixed)) = self.choose(&halving, watch)? else {
                if aims.iter().all(|aim| aim.is_infinite()) {
                    let most = self.max_bytes.unwrap_or(0);
                    return Err(Error::argument(format!("no model fits in max-bytes, {most}")));
                }
                // An error beyond any use is not worth its steps.
                let wider =
                    |aim: f64| if aim > 1e30 { f64::INFINITY } else { (2.0 * aim).max(1e-12) };
                aims.iter_mut().for_each(|aim| *aim = wider(*aim));
                is_cramped = true;
                continue;
            };
            let distances = reference.distances(&network, &fixed, watch)?;
            let mut failed = distances.iter().zip(rooms).filter(|(own, room)| own.error > **room);
            let can_gain =
                failed.clone().next().is_some() && failed.all(|(own, room)| own.floor < 2.0 * room);
            if !can_gain || is_cramped || misses.len() >= ATTEMPTS.0 * rooms.len() {
                return Ok((network, fixed, distances, is_cramped));
            }
            misses.extend(distances.into_iter().map(|own| own.codes));
            aims.iter_mut().for_each(|aim| *aim *= ATTEMPTS.1);
        }
    }

    /// The network of the degree that suits the goal, among those within the limit of size.
    fn choose(&self, halving: &Halving, watch: &mut Watch) -> Result<Option<(Network, Fixed)>> {
        let slack = if self.goal == Goal::Size { 1 } else { FOR_SPEED };
        let (mut most, mut candidates) = (self.max_bytes.unwrap_or(usize::MAX), Vec::new());
        for degree in (0..=MAX_DEGREE).rev() {
            let coefficients = most / size_of::<i32>() / halving.rooms.len();
            let Some(network) = halving.network(degree, coefficients, watch)? else { continue };
            let Some(fixed) = Fixed::of(&network, halving.reference.bits) else { continue };
            if self.max_bytes.is_none() || self.goal == Goal::Size {
                most = most.min(slack * fixed.bytes());
            }
            candidates.push((network, fixed));
        }
        Ok(candidates.into_iter().rfind(|own| own.1.bytes() <= most))
    }
}
