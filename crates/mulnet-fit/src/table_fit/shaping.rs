//! A network for the user's goal, from the one that holds the models as they were fitted.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::{
        error::{Error, ErrorKind, Result},
        float::{largest, rms},
        progress::Watch,
        samples::column,
    },
    eval::Evaluator,
    geometry::{domain::Domain, input::Input},
    network::{Network, Regions},
};

use super::{
    options::TableFitOptions,
    order::Order,
    verdict::{Context, Verdict},
};
use crate::{
    chart::basis::Basis,
    fit::{monotone, reshape},
    fixed::Request,
    problem::{FunctionKind, Goal, Options, Problem, Stop, Tolerances, Trends},
};

/// The new network may be this share of the error away, which raises that by 1%. With few inputs it has
/// pieces, whose slopes jump, and coming closer costs little.
const SHARES: [f64; 2] = [0.15, 0.03];
/// The share of what a tolerance leaves that it may take.
const OF_THE_TOLERANCE: f64 = 0.8;
/// It is never asked to come closer than so many roundings of the values.
const ROUNDINGS: f64 = 30.0;
/// The calls and the nanoseconds of work, as counted, for a network that is only to be faster, and for one
/// that the options demand.
const EFFORTS: [(usize, f64); 2] = [(20_000, 5e8), (300_000, 1e10)];
/// A monotone spline comes no closer than this share of the values, where its coefficients would round.
const LEAST_SPLINE_ERROR: f64 = 1e-11;
/// The rows at which the two networks are compared, besides the whole box.
const COMPARED_ROWS: usize = 2000;

fn options<'a>(fit: &TableFitOptions, domain: Domain) -> Options<'a> {
    let TableFitOptions {
        goal,
        smooth,
        precision,
        max_levels,
        max_bytes,
        processor,
        seed,
        threads,
        ..
    } = *fit;
    let measure = Some(Measure::L2);
    Options {
        measure,
        goal,
        smooth,
        precision,
        max_levels,
        max_bytes,
        processor,
        seed,
        threads,
        ..Options::new(domain)
    }
}

/// If `fit` asks for fixed point, this turns it into the fit in doubles.
pub(super) fn take_fixed_point(fit: &mut TableFitOptions) -> Result<Option<Request>> {
    let domain = fit.on.clone().map_or_else(|| Domain::new([("x", 0.0, 1.0)]), Ok)?;
    let mut own = Options {
        tol: fit.tol,
        tols: fit.tols.clone(),
        field: fit.field,
        increasing: fit.increasing.clone(),
        decreasing: fit.decreasing.clone(),
        ..options(fit, domain)
    };
    let request = Request::take(&mut own, true)?;
    (fit.precision, fit.goal, fit.max_bytes) = (own.precision, own.goal, own.max_bytes);
    (fit.tol, fit.tols) = (own.tol, own.tols);
    Ok(request)
}

/// Refuses the options that a function's fit would refuse.
pub(super) fn check(fit: &TableFitOptions) -> Result<()> {
    let is_plain = fit.goal == Goal::Speed
        && fit.max_levels.is_none()
        && !fit.smooth
        && fit.precision == Precision::F64;
    let domain =
        fit.on.clone().filter(|_| !is_plain).map_or_else(|| Domain::new([("x", 0.0, 1.0)]), Ok)?;
    let is_pure = fit.smooth || fit.goal == Goal::Depth || fit.max_levels.is_some();
    if fit.increasing.len() + fit.decreasing.len() > 0 && (is_pure || fit.field) {
        let other = if fit.field { "`field`" } else { "`smooth`, the goal `depth` or max-levels" };
        return Err(Error::argument(format!(
            "`increasing` or `decreasing` cannot be combined with {other}: the guarantee comes from pieces"
        )));
    }
    let mut options = options(fit, domain);
    Request::take(&mut options, true)?;
    Problem::new(&options, FunctionKind::Batches).map(drop)
}

pub(super) struct Task<'a> {
    pub fit: &'a TableFitOptions<'a>,
    pub domain: &'a Domain,
    /// What follows the network, in a field.
    pub basis: Option<&'a Basis>,
    pub has_kernel: bool,
    /// Those that the models use.
    pub inputs: usize,
    /// The true error over the held-out one, as far as is known.
    pub realism: f64,
    pub trends: &'a Trends,
    pub names: &'a [String],
}

pub(super) struct Shaped {
    pub network: Regions,
    /// If it is no longer the one that was fitted.
    pub reason: Option<String>,
    /// Why it is further from that than it should be.
    pub stop: Option<Stop>,
}

fn levels(network: &Network) -> usize {
    network.counts().filter(|_| network.is_pure()).map_or(usize::MAX, |counts| counts.levels)
}

fn compared_rows(context: &Context) -> Vec<f64> {
    let rows = context.rows;
    (0..rows.len().min(COMPARED_ROWS))
        .flat_map(|row| context.choices.point(&rows.point(row)))
        .collect()
}

/// The RMS distance between two networks in each of their `outputs`.
fn distances_at(points: &[f64], pair: [&Evaluator; 2], outputs: usize) -> Vec<f64> {
    let [before, after] = pair.map(|own| own.values(points, 1));
    let distance = |output| {
        rms(column(&before, output, outputs)
            .zip(column(&after, output, outputs))
            .map(|(a, b)| a - b))
    };
    (0..outputs).map(distance).collect()
}

impl Task<'_> {
    /// The nearest network that keeps to the trends. The models may wave within their error, so it is refused
    /// only where the rows go the other way by far more.
    fn monotone(
        &self,
        fitted: &Network,
        context: &Context,
        verdicts: &mut [Verdict],
        watch: &mut Watch,
    ) -> Result<Shaped> {
        /// The RMS errors by which the rows must contradict a trend.
        const CONTRADICTION: f64 = 4.0;
        /// An error that waves has about this share of its peak for its RMS.
        const RMS_OF_A_PEAK: f64 = 0.5;
        /// Horner's rule rounds by up to so many times the precision of the values.
        const ROUNDINGS_OF_PIECES: f64 = 4.0;
        let unhinted = |input: &Input| {
            if let Input::Log(low, high) = *input { Input::Real(low, high) } else { input.clone() }
        };
        let domain = Domain::with_inputs(
            self.domain.names().iter().cloned().zip(self.domain.inputs().iter().map(unhinted)),
        )?;
        let mut problem = Problem::new(&options(self.fit, domain), FunctionKind::Batches)?;
        problem.trends = self.trends.clone();
        let rooms: Vec<f64> = verdicts
            .iter()
            .map(|own| {
                self.room(own, false)
                    .min(SHARES[0] * own.size * own.score.rmse)
                    .max(LEAST_SPLINE_ERROR * own.size)
                    / RMS_OF_A_PEAK
            })
            .collect();
        let (shaped, fall) = monotone::lay_out(
            &problem,
            fitted,
            (self.names, &|output, _| rooms[output]),
            (None, reshape),
            watch,
        )?;
        let [original, evaluator] =
            [fitted, &shaped.network].map(|network| Evaluator::on(network.clone(), self.domain));
        let points = compared_rows(context);
        // Halfway between rows, as points like them.
        let between: Vec<f64> = points
            .iter()
            .zip(points.iter().skip(self.domain.dimension()))
            .map(|(a, b)| a.midpoint(*b))
            .collect();
        let [at_rows, between] = [&points, &between]
            .map(|points| distances_at(points, [&original, &evaluator], verdicts.len()));
        let mut stop =
            self.fit.max_bytes.filter(|&most| evaluator.bytes() > most).map(Stop::TooLarge);
        if let (Some(stop), None) = (&stop, verdicts[0].tol) {
            return Err(Error::argument(stop.to_string()));
        }
        for (index, verdict) in verdicts.iter_mut().enumerate() {
            let distance = at_rows[index].max(between[index]) / verdict.size
                + ROUNDINGS_OF_PIECES * self.fit.precision.epsilon();
            let is_far = distance * verdict.size
                > rooms[index].max(CONTRADICTION * verdict.score.rmse * verdict.size);
            if let Some(fall) =
                fall.as_ref().filter(|fall| is_far && fall.excess > 2.0 * CONTRADICTION)
            {
                let message = format!(
                    "by the rows, {}, which is far beyond their error",
                    fall.describe(self.domain, self.names)
                );
                return Err(Error::argument(message).at(&fall.points[1]));
            }
            stop = stop.or(shaped.stop.clone().filter(|_| is_far));
            verdict.widen(distance);
        }
        Ok(Shaped { network: shaped.network.into(), reason: Some(shaped.reason), stop })
    }

    /// The RMS distance that is allowed for all the outputs of `verdict` together, in their own units.
    fn room(&self, verdict: &Verdict, is_for_speed: bool) -> f64 {
        let share = SHARES[usize::from(is_for_speed && self.inputs <= 3)]
            * self.realism
            * verdict.score.rmse;
        let spare =
            verdict.tol.map(|tol| OF_THE_TOLERANCE * (tol * verdict.unit - verdict.score.bound));
        let room = spare
            .filter(|&spare| spare > 0.0)
            .map_or(share, |spare| if is_for_speed { spare.min(share) } else { spare });
        verdict.size * room.max(ROUNDINGS * f64::EPSILON).max(self.fit.precision.epsilon() / 4.0)
    }

    /// Widens the `verdicts` by what the new network adds.
    pub fn shape(
        &self,
        fitted: Network,
        context: &Context,
        verdicts: &mut [Verdict],
        watch: &mut Watch,
    ) -> Result<Shaped> {
        if !self.trends.is_empty() {
            return self.monotone(&fitted, context, verdicts, watch);
        }
        let mut options = options(self.fit, self.domain.clone());
        if let Some(basis) = self.basis {
            (options.max_bytes, options.max_levels) =
                basis.leaves(options.max_bytes, options.max_levels);
        }
        let goal = if options.max_levels.is_some() { Goal::Depth } else { options.goal };
        let original = Evaluator::on(fitted.clone(), self.domain);
        let is_allowed = options.precision == Precision::F64
            && (fitted.is_pure() || !options.smooth && goal != Goal::Depth)
            && options.max_levels.is_none_or(|most| levels(&fitted) <= most)
            && options.max_bytes.is_none_or(|most| original.bytes() <= most);
        let is_for_speed = is_allowed && goal == Goal::Speed;
        let unchanged =
            Shaped { network: self.completed(fitted.clone().into()), reason: None, stop: None };
        if is_for_speed && !self.has_kernel && options.processor.is_none() {
            return Ok(unchanged);
        }

        let (outputs, (calls, work)) = (fitted.outputs.len(), EFFORTS[usize::from(!is_for_speed)]);
        let together = outputs / verdicts.len();
        let rooms: Vec<f64> =
            verdicts.iter().map(|verdict| self.room(verdict, is_for_speed)).collect();
        let tol = |output: usize| {
            (rooms[output / together] / (together as f64).sqrt()).max(f64::MIN_POSITIVE)
        };
        (options.tols, options.max_calls) =
            (Some(Tolerances::InOrder((0..outputs).map(tol).collect())), Some(calls));
        let order = Order::new(self.domain, context.rows, options.precision);
        options.domain = order.domain(self.domain)?;
        let function = |points: &[f64]| {
            original.values(&order.given_points(points, self.domain), options.threads)
        };
        let mut outcome = match reshape(&options, &function, work, watch) {
            Err(error) if is_allowed && error.kind() != ErrorKind::Interrupted => {
                return Ok(unchanged);
            }
            outcome => outcome?,
        };
        outcome.regions = order.given_network(&outcome.regions.network, self.domain).into();
        let (network, evaluator) =
            (&outcome.regions.network, Evaluator::on(outcome.regions.clone(), self.domain));
        let at_rows = distances_at(&compared_rows(context), [&original, &evaluator], outputs);
        let distance = |output: usize| largest([outcome.per_output[output].error, at_rows[output]]);
        let mut distances: Vec<f64> = (0..verdicts.len())
            .map(|verdict| {
                (0..together)
                    .fold(0.0, |sum: f64, own| sum.hypot(distance(verdict * together + own)))
            })
            .collect();
        let is_near = distances.iter().zip(&rooms).all(|(distance, room)| distance <= room);
        let is_better = match goal {
            Goal::Speed => evaluator.work() < original.work(),
            Goal::Size => network.parameters() < fitted.parameters(),
            Goal::Depth => levels(network) < levels(&fitted),
        };
        if is_allowed
            && !(is_near
                && is_better
                && options.max_bytes.is_none_or(|most| evaluator.bytes() <= most))
        {
            return Ok(unchanged);
        }
        if let Some(basis) = self.basis {
            let peaks: Vec<f64> = outcome.sizes.iter().map(|size| size.peak).collect();
            distances[0] += rms(basis.rounding(&peaks, options.precision).into_iter());
        }
        verdicts
            .iter_mut()
            .zip(distances)
            .for_each(|(verdict, distance)| verdict.widen(distance / verdict.size));
        let network = self.completed(outcome.regions.clone());
        let stop = match self.fit.max_bytes {
            Some(most) if Evaluator::on(network.clone(), self.domain).bytes() > most => {
                Some(Stop::TooLarge(most))
            }
            _ if is_near => None,
            most => Some(match (outcome.stops.first(), most) {
                (Some(Stop::Bytes { .. }), Some(most)) => {
                    Stop::Cramped(format!("max-bytes allows {most}"))
                }
                (Some(Stop::Levels(..)), _) => Stop::Cramped("max-levels allows no more".into()),
                _ if options.precision != Precision::F64 => {
                    Stop::Cramped("single precision allows no more".into())
                }
                _ => Stop::Cramped("the goal allows no more".into()),
            }),
        };
        if let (Some(stop @ Stop::TooLarge(_)), None) = (&stop, verdicts[0].tol) {
            return Err(Error::argument(stop.to_string()));
        }
        Ok(Shaped { network, reason: Some(outcome.reason), stop })
    }

    fn completed(&self, network: Regions) -> Regions {
        let Some(basis) = self.basis else { return network };
        network.followed_by(&|builder, coefficients| basis.append(builder, coefficients))
    }
}
