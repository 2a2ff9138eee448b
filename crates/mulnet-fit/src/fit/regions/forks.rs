//! From a parting to the border of a fork, which keeps samples clear of its error.

use mulnet_runtime::model::report::BorderKind;

use super::graphs::{Followed, Graph, Knowledge};
use crate::{
    chart::{Border, Place, Region, Scale},
    learn::borders::{Break, Kind, NEGLIGIBLE, Parting, Probe, Trace},
    problem::{Budgeted, Problem, Stop},
    source::Source,
};

/// A place is fitted to so many times the precision of its points, whose errors are noise to the fit. The
/// second will do.
const OF_THE_PRECISION: [f64; 2] = [2.0, 30.0];
/// The precision of a jump that the user has given more slack, as a share of that.
const VAGUE: f64 = 1.0 / 32.0;
/// Beside the end of a jump, a side is too thin to be sampled. So a rim there has so many times the usual gap,
/// and the jump itself is placed so many times more closely.
const RIM_OF_A_JUMP: f64 = 8.0;
const FINER_JUMP: f64 = 8.0;
const ERRORS_OF_A_JUMP: f64 = 16.0;
/// A border that the user states is placed within this share of the range, over one or two other inputs.
const STATED: f64 = 1e-13;
/// Over more, or where that is out of reach, within this share of the slack.
const OF_THE_SLACK: f64 = 1e-4;
/// The model ends this share of the slack before an edge of failure, where the function may be steep.
const INWARD: f64 = 0.25;

/// What a border was looked for in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Values,
    /// A step of the formula, and whether that jumps.
    Switch {
        jumps: bool,
    },
    /// A step of the condition. If it is a comparison: whether that holds where the probe has values.
    Condition {
        holds: Option<bool>,
    },
}

pub(super) struct Fork {
    pub border: Border,
    /// `None` for a cut across which the function is smooth.
    pub kind: Option<BorderKind>,
    /// If the function jumps there: the share of the slack within which either side's answer will do.
    pub leeway: Option<f64>,
    /// Of its place, in the region's box.
    pub error: f64,
    /// What that adds to the error of the function, in tolerances.
    pub misplacement: f64,
    /// One of its points, in the region's box.
    pub point: Vec<f64>,
}

/// The errors of [`Graph`] for a border along `axis` that the user states, over so many `inputs`.
fn stated_errors(problem: &Problem, region: &Region, axis: usize, inputs: usize) -> [f64; 2] {
    let least = (STATED * region.spans[axis].width()).max(8.0 * region.rounding(axis));
    let slack = problem.border.min(problem.tolerance.tol) * region.units[axis];
    let enough = least.max(OF_THE_SLACK * slack);
    [if inputs <= 2 { least } else { enough }, enough.max(8.0 * least)]
}

impl Fork {
    /// At a bound of the input `axis` that depends on earlier ones. `None` if it is a formula that is better
    /// followed as a condition, along whichever axis suits each part of it.
    pub fn at_a_bound(
        problem: &Problem,
        region: &Region,
        (axis, is_upper): (usize, bool),
        source: &mut Source,
    ) -> Budgeted<Option<Self>> {
        let (span, inputs) = (region.spans[axis], region.spans.len());
        let mut point: Vec<f64> = region.spans.iter().map(|span| span.point(0.0)).collect();
        let mut errors = stated_errors(problem, region, axis, axis);
        let is_formula = source.constraints.as_condition(axis, is_upper).is_some();
        let knowledge = if is_formula { Knowledge::Stated } else { Knowledge::Given };
        if !is_formula {
            errors[1] = errors[1].max(VAGUE * problem.border * region.units[axis]);
        }
        let graph = Graph {
            whole: problem,
            region,
            base: (0..axis).collect(),
            through: point.clone(),
            errors,
            scale: Scale::default(),
            knowledge,
        };
        let mut place = |point: &[f64]| -> Budgeted<f64> {
            let mut ends = point.repeat(2);
            (ends[axis], ends[inputs + axis]) = (span.low, span.high);
            let mut ends = region.to_domain(&ends);
            let [low, high] = [ends[axis], ends[inputs + axis]];
            source.constraints.clamp(&mut ends[..axis])?;
            let bounds = source.constraints.span(axis, &ends)?;
            Ok(span.low
                + (if is_upper { bounds.high } else { bounds.low } - low)
                    * (span.width() / (high - low)))
        };
        let fitted = graph.fit(|points| {
            points.chunks(inputs).map(&mut place).collect::<Budgeted<_>>().map(Some)
        })?;
        point[axis] = place(&point)?;
        let Followed::Placed(place, error) = fitted else {
            if is_formula {
                return Ok(None);
            }
            return Err(
                Stop::Border(source.given().describe(&region.to_domain(&point)), None).into()
            );
        };
        // The bound itself belongs to the domain. No sample gets beyond it, since the source knows it.
        let outward = (2.0 * error + region.rounding(axis)) * if is_upper { 1.0 } else { -1.0 };
        let border =
            Border { shift: outward, empty_side: Some(is_upper), ..Border::new(axis, place) };
        Ok(Some(Self {
            border,
            kind: Some(BorderKind::Bound),
            leeway: None,
            error: 1.5 * outward.abs(),
            misplacement: 0.0,
            point,
        }))
    }

    /// `None` if the border could not be followed.
    pub fn new(
        problem: &Problem,
        parting: Parting,
        origin: Origin,
        probe: &mut Probe,
    ) -> Budgeted<Option<Self>> {
        Self::of(problem, parting, Some(origin), probe)
    }

    /// A rim has no `origin`.
    fn of(
        problem: &Problem,
        parting: Parting,
        origin: Option<Origin>,
        probe: &mut Probe,
    ) -> Budgeted<Option<Self>> {
        let plain = |border, error, point| Self {
            border,
            kind: None,
            leeway: None,
            error,
            misplacement: 0.0,
            point,
        };
        let mut trace = match parting {
            Parting::Rim(inner) => return Self::of(problem, *inner, None, probe),
            Parting::Curved(trace) => trace,
            Parting::Straight { axis, at, found } => {
                let mut point: Vec<f64> =
                    probe.region.spans.iter().map(|span| span.point(0.0)).collect();
                point[axis] = at;
                let mut fork = plain(Border::new(axis, Place::Straight(at)), 0.0, point);
                if let Some(mut found) = found {
                    found.precision *= if origin.is_none() && found.kind == Kind::Jump {
                        RIM_OF_A_JUMP
                    } else {
                        1.0
                    };
                    fork.keep_clear(found, origin, probe.slack(axis));
                }
                return Ok(Some(fork));
            }
        };
        let (axis, slack) = (trace.axis, probe.slack(trace.axis));
        let is_jump = !trace.has_kinks && trace.worst.kind == Kind::Jump;
        let is_vague = is_jump
            && origin.is_some()
            && problem.border > problem.allowances.tightest(problem.tolerance.tol);
        let mut enough = OF_THE_PRECISION[1] * trace.worst.precision;
        if is_vague {
            (trace.scale, trace.worst.precision, enough) =
                (Scale::default(), VAGUE * slack, 2.0 * VAGUE * slack);
        } else if is_jump && origin.is_some() {
            trace.worst.precision =
                (trace.worst.precision / FINER_JUMP).max(probe.region.rounding(axis));
        }
        let (place, error) = match follow(problem, &mut trace, enough, probe)? {
            Followed::Placed(place, error) => (place, error),
            Followed::Cut { axis, at, corner } => {
                let found = corner.map(|corner| Break {
                    kind: trace.worst.kind,
                    slope: trace.worst.slope * trace.spans[trace.axis].width()
                        / trace.spans[axis].width(),
                    ..corner
                });
                return Self::of(problem, Parting::Straight { axis, at, found }, None, probe);
            }
            Followed::Lost => return Ok(None),
        };
        let border = Border {
            scale: trace.scale.clone(),
            has_wide_gaps: is_vague,
            ..Border::new(axis, place)
        };
        let mut fork = plain(border, error, trace.point().to_vec());
        fork.keep_clear(trace.worst, origin, slack);
        match trace.worst.kind {
            Kind::Kink => fork.misplacement = NEGLIGIBLE * fork.error / trace.finest,
            _ if is_vague => fork.misplacement = 0.0,
            // Where it is a kink, it has no slack beyond its own error.
            Kind::Jump if !is_jump => {
                fork.leeway = fork.leeway.map(|_| (ERRORS_OF_A_JUMP * fork.error / slack).min(1.0))
            }
            _ => {}
        }
        Ok(Some(fork))
    }

    /// Of what was `found` at the border.
    fn keep_clear(&mut self, found: Break, origin: Option<Origin>, slack: f64) {
        self.error += found.precision;
        let (border, doubt) = (&mut self.border, 2.0 * self.error);
        border.gaps = [if found.kind == Kind::Kink { 0.0 } else { doubt }; 2];
        self.misplacement = found.slope * border.gaps[0];
        let towards = |is_above: bool, distance: f64| if is_above { distance } else { -distance };
        self.kind = match (origin, found.kind) {
            (None | Some(Origin::Condition { holds: None }), _) => None,
            (_, Kind::Kink) => Some(BorderKind::Kink),
            (_, Kind::Jump) => Some(BorderKind::Jump),
            (Some(Origin::Switch { .. }), _) => Some(BorderKind::Switch),
            (Some(Origin::Values), Kind::Edge { has_values_above }) => {
                let inward = doubt.max(INWARD * slack);
                border.gaps = [inward; 2];
                (border.shift, border.empty_side) =
                    (towards(has_values_above, inward), Some(!has_values_above));
                Some(BorderKind::Failure)
            }
            (Some(Origin::Condition { holds: Some(holds) }), Kind::Edge { has_values_above }) => {
                // The border itself belongs to the domain.
                border.shift = towards(has_values_above != holds, doubt);
                Some(BorderKind::Bound)
            }
        };
        self.error += border.shift.abs();
        self.leeway = (self.kind == Some(BorderKind::Jump)
            || origin == Some(Origin::Switch { jumps: true }))
        .then_some(1.0);
    }
}

/// An error of `enough` will do for a border that is searched for.
fn follow(
    problem: &Problem,
    trace: &mut Trace,
    enough: f64,
    probe: &mut Probe,
) -> Budgeted<Followed> {
    let (region, is_stated) = (probe.region, probe.switch.is_some());
    let is_base = |&axis: &usize| axis != trace.axis && trace.spans[axis].width() > 0.0;
    let base: Vec<usize> = (0..trace.spans.len()).filter(is_base).collect();
    let errors = match is_stated {
        true => stated_errors(problem, region, trace.axis, base.len()),
        false => [OF_THE_PRECISION[0] * trace.worst.precision, enough]
            .map(|error| error.max(4.0 * region.rounding(trace.axis))),
    };
    let knowledge = if is_stated { Knowledge::Stated } else { Knowledge::Searched };
    let graph = Graph {
        whole: problem,
        region,
        base,
        through: trace.point().to_vec(),
        errors,
        scale: trace.scale.clone(),
        knowledge,
    };
    graph.fit(|points| trace.places(points, probe))
}
