//! What all constructions share: their settings, and the way from a network to a judged model.

use std::sync::Arc;

use mulnet_fit::{
    formula::Formula,
    source::{Function, Source},
    verify::{Assessment, TestSet},
};
use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance, in_units},
    base::{
        error::{Error, ErrorKind, Result},
        progress::Watch,
        text::excerpt,
    },
    eval::Evaluator,
    geometry::domain::Domain,
    model::{
        Model, Truth,
        report::{Report, updated},
    },
    network::Network,
};

use super::{Refine, Units, Wiring};

pub(super) struct BuildJob<'a> {
    pub method: &'static str,
    pub measure: Measure,
    pub tolerance: Option<Tolerance>,
    pub units: Units,
    pub wiring: Wiring,
    pub terms: Option<usize>,
    pub refine: Refine,
    pub seed: u64,
    pub threads: usize,
    pub watch: Watch<'a>,
}

/// The function that a network stands for.
pub(super) struct Subject<'a> {
    pub domain: Domain,
    pub test_set: TestSet<'a>,
    pub formula: Option<String>,
    pub output: String,
}

/// A network that has not been judged yet.
pub(super) struct DraftNet {
    pub network: Network,
    pub reason: String,
    /// What the theorem promises, in the function's own units.
    pub bound: Option<f64>,
    /// The rough size of the rounding errors of its arithmetic.
    pub rounding: f64,
    pub warnings: Vec<String>,
    /// Why it will miss the tolerance, if that is known and another try would not help.
    pub limit: Option<String>,
}

impl DraftNet {
    pub fn new(network: Network, reason: String, rounding: f64) -> Self {
        Self { network, reason, bound: None, rounding, warnings: Vec::new(), limit: None }
    }
}

/// After a miss, a construction is asked again with these shares of its first error budget.
const SHARES: [f64; 5] = [1.0, 0.5, 1.0 / 16.0, 1e-3, 1e-5];
/// Points that are evaluated between two looks at the progress callback.
const BATCH: usize = 512;
/// Within this share of the peak, f may be all but constant, and any network is as good as one.
const CONSTANT: f64 = 1e-9;
/// A constant has an R² of 0, give or take the luck of the check points.
const WORSE_THAN_CONSTANT: f64 = -0.01;

impl BuildJob<'_> {
    /// `function`, with its values at `checks` random points and at any probes.
    pub fn subject<'f>(
        &self,
        domain: Domain,
        function: impl FnMut(&[f64]) -> Result<Vec<f64>> + 'f,
        checks: usize,
    ) -> Result<Subject<'f>> {
        domain.require_box("a construction")?;
        let goal = (self.measure, self.tolerance);
        let test_set = TestSet::new(function, domain.spans(), goal, checks, self.seed)?;
        Ok(Subject { domain, test_set, formula: None, output: "f".into() })
    }

    /// [`Self::subject`] for a formula, which is returned too.
    pub fn formula_subject(
        &self,
        text: &str,
        domain: Domain,
        checks: usize,
    ) -> Result<(Formula, Subject<'static>)> {
        let formula = parse_single(text, domain.names())?;
        let function = values_of(&formula, &domain, self.tolerance, self.threads);
        Ok((
            formula,
            Subject { formula: Some(text.into()), ..self.subject(domain, function, checks)? },
        ))
    }

    pub fn stage(&mut self, stage: &'static str, fraction: f64) -> Result<()> {
        // A second try goes through the same stages again.
        let progress = &mut self.watch.progress;
        (progress.stage, progress.fraction) = (stage, fraction.max(progress.fraction));
        self.watch.tick()
    }

    /// The model of what [`Self::best_draft`] finds.
    pub fn finish<'f>(
        &mut self,
        mut subject: Subject<'f>,
        make: impl FnMut(&mut Self, &mut TestSet<'f>, f64) -> Result<DraftNet>,
    ) -> Result<Model> {
        let (draft, verdict) = self.best_draft(&mut subject, make)?;
        Ok(self.model(subject, draft, verdict))
    }

    /// The first network from `make` that meets the tolerance, or else the best. `make` is told
    /// what share of its error budget to use.
    pub fn best_draft<'f>(
        &mut self,
        subject: &mut Subject<'f>,
        mut make: impl FnMut(&mut Self, &mut TestSet<'f>, f64) -> Result<DraftNet>,
    ) -> Result<(DraftNet, Assessment)> {
        let first = make(self, &mut subject.test_set, SHARES[0])?;
        let (mut draft, mut verdict) = self.judge(first, subject)?;
        for share in &SHARES[1..] {
            if verdict.met != Some(false) || draft.limit.is_some() {
                break;
            }
            match make(self, &mut subject.test_set, *share) {
                Ok(next) if next.network == draft.network => {}
                Ok(next) => {
                    let judged = self.judge(next, subject)?;
                    if judged.1.report.error < verdict.report.error {
                        (draft, verdict) = judged;
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => draft.limit = Some(error.to_string()),
            }
        }
        Ok((draft, verdict))
    }

    pub fn model(&self, subject: Subject, mut draft: DraftNet, mut verdict: Assessment) -> Model {
        let Subject { domain, test_set, formula, output } = subject;
        let rounding = || match self.wiring {
            Wiring::Powers => {
                "the rounding of the chain of powers is larger; use another wiring".into()
            }
            _ => "the rounding of doubles is larger; raise the tolerance".into(),
        };
        verdict.report.name = output;
        let is_poor = verdict.report.rmse > CONSTANT * test_set.peak();
        if is_poor && verdict.report.r2.is_some_and(|r2| r2 < WORSE_THAN_CONSTANT) {
            draft.warnings.push(
                "the error is larger than the spread of f, so a constant would do better".into(),
            );
        }
        let report = updated!(Report {
            met: verdict.met,
            tol: self.tolerance.map(|tolerance| tolerance.tol),
            measure: self.measure,
            per_output: vec![verdict.report],
            limit: (verdict.met == Some(false)).then(|| draft.limit.unwrap_or_else(rounding)),
            method: self.method.into(),
            reason: Some(draft.reason),
            bound: draft.bound.map(|bound| in_units(bound, test_set.unit())),
            warnings: draft.warnings,
            ..Report::default()
        });
        let samples = if formula.is_some() { Vec::new() } else { test_set.plotted() };
        Model::new(domain, draft.network, report, Truth { formula, samples, ..Truth::default() })
    }

    fn judge(&mut self, draft: DraftNet, subject: &mut Subject) -> Result<(DraftNet, Assessment)> {
        self.stage("checking", 0.9)?;
        if draft.network.validate().is_err() {
            return Err(Error::argument(
                "the network's weights overflow doubles; scale the function or its inputs",
            ));
        }
        let network = Arc::new(draft.network);
        let evaluator = Evaluator::new(network.clone(), subject.domain.spans());
        let mut model = |points: &[f64]| {
            let mut values = Vec::new();
            for batch in points.chunks(BATCH * network.frames.len()) {
                self.watch.tick()?;
                values.extend(evaluator.values(batch, self.threads));
            }
            Ok(values)
        };
        let verdict = subject.test_set.judge(&mut model, draft.rounding)?;
        drop(evaluator);
        Ok((DraftNet { network: Arc::unwrap_or_clone(network), ..draft }, verdict))
    }
}

/// The values of `formula`, with limits in place of 0/0, and an error where it is singular.
pub(super) fn values_of(
    formula: &Formula,
    domain: &Domain,
    tolerance: Option<Tolerance>,
    threads: usize,
) -> impl FnMut(&[f64]) -> Result<Vec<f64>> + use<> {
    let tolerance = tolerance.unwrap_or(Tolerance { tol: 1e-9, measure: Measure::Scaled });
    let (function, watch) = (Function::Formula(formula.clone()), Watch::new(None));
    let mut source = Source::new(function, domain.clone(), None, tolerance, usize::MAX, watch);
    source.threads = threads;
    move |points| Ok(source.sample(points)?)
}

/// A formula of one output.
pub(super) fn parse_single(text: &str, inputs: &[String]) -> Result<Formula> {
    let formula = Formula::parse(text, inputs)?;
    match formula.outputs() {
        1 => Ok(formula),
        count => Err(Error::argument(format!(
            "`{}` has {count} outputs, but a construction has one",
            excerpt(text)
        ))),
    }
}

/// A constant of a theorem, to four digits.
pub(super) fn figure(value: f64) -> String {
    match format!("{value:.3e}").parse::<f64>() {
        Ok(rounded) if rounded == 0.0 || (1e-3..1e5).contains(&rounded) => rounded.to_string(),
        rounded => format!("{:e}", rounded.unwrap_or(value)),
    }
}
