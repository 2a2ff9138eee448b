//! What is known of the regions so far, and the one outcome that they come to.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size, in_units},
    base::{error::Result, float::largest},
    eval::Evaluator,
    model::report::{BorderReport, OutputReport, counted, updated},
    network::{Builder, Layer, Network, Regions, Row},
};

use crate::{
    chart::Region,
    fit::report::{KEPT_SAMPLES, Outcome},
    problem::{Method, Problem, Stop},
    source::Source,
    verify::{Jumps, RegionChecks},
};

/// The share of the tolerance that a region and the errors of its borders may take. The region gets at
/// least the second.
const SHARES: [f64; 2] = [0.99, 0.5];

pub(super) struct Tree<'a> {
    pub problem: &'a Problem,
    pub checks: &'a RegionChecks,
    /// The points at which earlier rounds missed.
    pub misses: &'a [Vec<f64>],
    pub sizes: Vec<Size>,
    /// In the order of the tree, with errors in the units of the whole. One that could not be fitted is `None`.
    leaves: Vec<Option<Outcome>>,
    pub borders: Vec<BorderReport>,
    pub jumps: Jumps,
    pub stops: Vec<Stop>,
    /// The error that the misplaced borders of the next region may cause, in tolerances.
    pub misplacement: f64,
    /// The most bytes for each leaf, and those of the whole without a limit.
    limits: Option<(Vec<usize>, usize)>,
}

impl<'a> Tree<'a> {
    pub fn new(
        problem: &'a Problem,
        checks: &'a RegionChecks,
        misses: &'a [Vec<f64>],
        source: &Source,
    ) -> Self {
        let (leaves, borders, jumps, stops, misplacement, limits) = Default::default();
        Self {
            problem,
            checks,
            misses,
            sizes: checks.sizes(source),
            leaves,
            borders,
            jumps,
            stops,
            misplacement,
            limits,
        }
    }

    /// Forgets all its regions.
    pub fn clear(&mut self) {
        (self.leaves, self.borders, self.jumps, self.stops, self.misplacement) = Default::default();
    }

    pub fn leaf_count(&self) -> usize {
        self.leaves.len()
    }

    /// That of the next leaf, on the box of `region`.
    pub fn leaf_problem(&self, region: &Region, source: &Source) -> Problem {
        let whole = self.problem;
        let budget = whole.budget.of_a_region(source.ceiling.saturating_sub(source.calls()));
        let tolerances = whole.allowances.of_a_region(
            whole.tolerance,
            &self.sizes,
            (SHARES[0] - self.misplacement).max(SHARES[1]),
        );
        let max_bytes =
            self.limits.as_ref().and_then(|limits| limits.0.get(self.leaves.len()).copied());
        Problem {
            max_bytes,
            ..whole.within(&region.domain(0..region.spans.len()), budget, tolerances)
        }
    }

    /// Takes the fit of the box of `region`, and returns its network. Without one, that gives zeros.
    pub fn add_leaf(&mut self, region: &Region, outcome: Option<Outcome>) -> Regions {
        let zeros = || {
            let mut builder = Builder::on(&region.spans);
            let rows = vec![Row { weights: Vec::new(), bias: 0.0 }; self.sizes.len()];
            let outputs = builder.push(Layer::Sparse { rows });
            builder.finish(outputs)
        };
        let network: Network = match &outcome {
            Some(outcome) => region.leaf(&outcome.regions.network),
            None => region.leaf(&zeros()),
        };
        let outcome = outcome.map(|mut outcome| {
            for (output, report) in outcome.per_output.iter_mut().enumerate() {
                report.worst_point = region.to_domain(&report.worst_point);
                report.error = self.in_whole_units(report.error, outcome.sizes[output], output)
                    + self.misplacement * self.problem.tolerance.tol;
            }
            outcome
        });
        self.leaves.push(outcome);
        network.into()
    }

    fn bytes(&self, regions: &Regions) -> usize {
        Evaluator::on(regions.clone(), &self.problem.chart.domain).bytes()
    }

    /// If `regions` is over the limit of bytes, gives each leaf its share of that for another fit.
    pub fn share_out_bytes(&mut self, regions: &Regions) -> bool {
        let Some(most) = self.problem.max_bytes.filter(|&most| self.bytes(regions) > most) else {
            return false;
        };
        let of_leaf =
            |leaf: &Option<Outcome>| leaf.as_ref().map_or(0, |leaf| self.bytes(&leaf.regions));
        let (own, all): (Vec<usize>, usize) =
            (self.leaves.iter().map(of_leaf).collect(), self.bytes(regions));
        let of_leaves = own.iter().sum::<usize>().max(1);
        let share = (most + of_leaves).saturating_sub(all) as f64 / of_leaves as f64;
        self.limits =
            Some((own.iter().map(|&bytes| (share * bytes as f64) as usize).collect(), all));
        self.clear();
        true
    }

    /// From an `error` in the units of a leaf, where `output` has this `size`.
    fn in_whole_units(&self, error: f64, size: Size, output: usize) -> f64 {
        match self.problem.tolerance.measure {
            Measure::Relative => error,
            measure => in_units(
                error * Measure::Absolute.unit(size, 0.0),
                measure.unit(self.sizes[output], 0.0),
            ),
        }
    }

    /// With the points at which the checks of the whole found what another round might mend.
    pub fn judge(
        mut self,
        regions: Regions,
        source: &mut Source,
    ) -> Result<(Outcome, Vec<Vec<f64>>)> {
        let (problem, tol) = (self.problem, self.problem.tolerance.tol);
        source.enter(Region::plain(source.given()), problem);
        source.restrict(0, problem.budget.deadlines[1]);
        source.progress().stage = "checking";
        let leaves: Vec<Outcome> = std::mem::take(&mut self.leaves).into_iter().flatten().collect();
        for (output, size) in self.sizes.iter_mut().enumerate() {
            size.peak = source.given_size(output).peak;
            let mut roles = leaves.iter().map(|leaf| leaf.sizes[output].role);
            size.role =
                roles.find(|role| matches!(role, Role::Underflowing(_))).unwrap_or(size.role);
        }
        let verdict = self.checks.judge(
            problem,
            (&regions, &self.jumps),
            &self.sizes,
            KEPT_SAMPLES,
            source,
        )?;
        let names = problem.output_names(source.outputs(), source.is_complex());
        let report = |(output, (seen, name)): (usize, (&OutputReport, String))| {
            let own = leaves
                .iter()
                .map(|leaf| &leaf.per_output[output])
                .max_by(|a, b| a.error.total_cmp(&b.error));
            let error = own.map_or(0.0, |own| own.error);
            let worst_point =
                own.filter(|_| error > seen.error.max(tol)).unwrap_or(seen).worst_point.clone();
            let max_abs_error =
                largest(leaves.iter().map(|leaf| leaf.per_output[output].max_abs_error));
            updated!(OutputReport {
                name,
                error: error.max(seen.error),
                max_abs_error: max_abs_error.max(seen.max_abs_error),
                noise: own.and_then(|own| own.noise),
                worst_point,
                ..seen.clone()
            })
        };
        let per_output: Vec<OutputReport> =
            verdict.per_output.iter().zip(names).enumerate().map(report).collect();

        let mut by_error: Vec<&Outcome> = leaves.iter().collect();
        by_error.sort_by(|a, b| b.error().total_cmp(&a.error()));
        let may_mend = self.stops.is_empty() && by_error.iter().all(|leaf| leaf.meets(problem));
        let least = self.limits.as_ref().map(|limits| limits.1);
        let too_large = |most, is_exceeded| Stop::Bytes { most, least, is_exceeded };
        let of_the_whole = |stop: &Stop| match (stop, problem.max_bytes) {
            (Stop::Calls(_), _) => Stop::Calls(problem.budget.calls),
            (Stop::Bytes { .. }, Some(most)) => too_large(most, false),
            _ => stop.clone(),
        };
        let mut stops = self.stops.clone();
        stops.extend(
            problem
                .max_bytes
                .filter(|&most| self.bytes(&regions) > most)
                .map(|most| too_large(most, true)),
        );
        let mut of_leaves: Vec<Stop> =
            by_error.iter().flat_map(|leaf| &leaf.stops).map(of_the_whole).collect();
        of_leaves.insert(
            if may_mend { 0 } else { of_leaves.len() },
            verdict.stop.unwrap_or(Stop::Rounding),
        );
        stops.extend(of_leaves);

        let largest_leaf = leaves.iter().max_by_key(|leaf| leaf.regions.network.parameters());
        let count = regions.leaves().count();
        let outcome = Outcome {
            method: largest_leaf.map_or(Method::Chebyshev, |leaf| leaf.method),
            reason: match largest_leaf {
                Some(leaf) if count > 1 => format!(
                    "{}, each fitted as a box; in the largest, {}",
                    counted(count, "region"),
                    leaf.reason
                ),
                Some(leaf) => leaf.reason.clone(),
                None => "no region could be fitted".into(),
            },
            regions,
            borders: self.borders,
            per_output,
            sizes: self.sizes,
            stops,
            is_proved: false,
            headroom: largest(leaves.iter().map(|leaf| leaf.headroom)) / SHARES[1],
            checks: verdict.calls + leaves.iter().map(|leaf| leaf.checks).sum::<usize>(),
            samples: verdict.samples,
        };
        Ok((outcome, if may_mend { verdict.misses } else { Vec::new() }))
    }
}
