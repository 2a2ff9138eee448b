//! The one result of every method: a domain, a network and a report. It may use `base`,
//! `geometry`, `accuracy`, `network` and `eval`.

pub mod band;
pub mod borders;
pub mod covariance;
mod file;
pub mod interval;
pub mod report;
mod select;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        samples::Sample,
        text::{excerpt, visible},
    },
    eval::{Evaluator, Outside, Points},
    geometry::{domain::Domain, input::Input, region::Span},
    model::{band::Band, report::Report},
    network::{Network, Regions, fixed::Fixed},
};

/// What `mulnet::Model` wraps. Its methods are described there.
#[derive(Clone, Debug)]
pub struct Model {
    domain: Domain,
    regions: Regions,
    pub report: Report,
    truth: Truth,
    /// The time that the function took for a point during a fit for speed. It does not repeat, so
    /// it is never saved.
    pub function_seconds: Option<f64>,
    /// For values, and then for each other [`Quantity`].
    evaluators: Arc<(Evaluator, [Derivative; 3])>,
    /// The same model on all real numbers. It is built on first use.
    extrapolating: Arc<OnceLock<Result<Model, String>>>,
}

/// What an evaluation gives for each point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quantity {
    Value,
    Gradient,
    Hessian,
    ValueAndGradient,
}

/// It is built on first use, or else holds why it was refused.
type Derivative = OnceLock<Result<Evaluator, String>>;

/// What a model remembers of its function, so that the two can be plotted together.
#[derive(Clone, Debug, Default)]
pub struct Truth {
    pub formula: Option<String>,
    /// Some of the checks, for a function that has no formula.
    pub samples: Vec<Sample>,
    /// For each target of a table, some true values, each with its held-out prediction.
    pub held_out: Vec<Vec<[f64; 2]>>,
    /// The error bars of a fit to runs.
    pub band: Option<Band>,
}

impl Model {
    /// `report.per_output` must have an entry for each of its outputs.
    /// The keys that describe the network are filled in here.
    pub fn new(domain: Domain, regions: impl Into<Regions>, report: Report, truth: Truth) -> Self {
        let regions = regions.into();
        let report = report.complete(&domain, &regions);
        Self::from_parts(domain, regions, report, truth)
    }

    pub fn from_parts(
        domain: Domain,
        regions: impl Into<Regions>,
        mut report: Report,
        truth: Truth,
    ) -> Self {
        let regions = regions.into();
        let ranges = regions.sides.is_none().then(|| regions.network.ranges(domain.spans()));
        (report.value_range, report.output_ranges) = ranges.flatten().unzip();
        let evaluators = Arc::new((Evaluator::on(regions.clone(), &domain), Default::default()));
        Self {
            domain,
            regions,
            report,
            truth,
            function_seconds: None,
            evaluators,
            extrapolating: Arc::default(),
        }
    }

    /// The whole model, unless it has several [`Self::regions`].
    pub fn network(&self) -> &Network {
        &self.regions.network
    }

    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    /// Refuses to go to the nearest point of a domain for which that is not known.
    pub fn check_outside(&self, outside: Outside) -> Result<()> {
        let needs_a_box = matches!(outside, Outside::Clamp | Outside::Extrapolate);
        if needs_a_box && self.regions.sides.is_some() && self.regions.has_outside() {
            return Err(Error::argument(format!(
                "`{outside}` needs a domain that is a box, and this model's is not"
            )));
        }
        Ok(())
    }

    /// The model that [`Outside::Extrapolate`] stands for. Whole inputs keep their ranges.
    pub fn extrapolating(&self) -> Result<&Self> {
        let build = || {
            let inputs = || self.domain.inputs().iter();
            let unbounded = |input: &Input| {
                if input.is_whole() {
                    input.clone()
                } else {
                    Input::Real(f64::NEG_INFINITY, f64::INFINITY)
                }
            };
            let domain = Domain::with_inputs(
                self.domain.names().iter().cloned().zip(inputs().map(unbounded)),
            )?;
            let spans = inputs()
                .zip(self.domain.spans())
                .map(|(input, &span)| if input.is_whole() { Span::ALL } else { span });
            let regions = self.regions.extrapolated(&Vec::from_iter(spans))?;
            Ok(Self::from_parts(domain, regions, self.report.clone(), Truth::default()))
        };
        let built =
            self.extrapolating.get_or_init(|| build().map_err(|error: Error| error.to_string()));
        built.as_ref().map_err(Error::argument)
    }

    pub fn contains(&self, points: &[f64]) -> Result<Vec<bool>> {
        let values = self.eval(points)?;
        Ok(values.iter().step_by(self.outputs().len()).map(|value| !value.is_nan()).collect())
    }

    pub fn truth(&self) -> &Truth {
        &self.truth
    }

    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    pub fn outputs(&self) -> &[String] {
        &self.report.outputs
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn formula(&self) -> Option<&str> {
        self.truth.formula.as_deref()
    }

    pub fn nbytes(&self) -> usize {
        self.fixed().map_or_else(|| self.evaluators.0.bytes(), |fixed| fixed.bytes())
    }

    /// Its integers, if its precision is one of fixed point.
    pub fn fixed(&self) -> Option<Fixed> {
        Fixed::of(self.network(), self.report.precision.bits()?)
    }

    #[inline]
    pub fn value(&self, point: &[f64]) -> f64 {
        assert!(self.report.outputs.len() == 1, "`value` needs a model of one output; use `eval`");
        assert!(
            point.len() == self.domain.dimension(),
            "the point needs one number for each input"
        );
        self.evaluators.0.value(point)
    }

    pub fn eval(&self, points: &[f64]) -> Result<Vec<f64>> {
        self.evaluation().rows(points)
    }

    #[inline]
    pub fn evaluation(&self) -> Evaluation<'_> {
        Evaluation { model: self, quantity: Quantity::Value, threads: 0, outside: Outside::Nan }
    }

    pub fn evaluator(&self) -> &Evaluator {
        &self.evaluators.0
    }

    /// Derivatives are refused if they are too large.
    #[inline]
    fn evaluator_for(&self, quantity: Quantity) -> Result<&Evaluator> {
        let (index, derive): (usize, fn(&Network) -> Result<Network>) = match quantity {
            Quantity::Value => return Ok(self.evaluator()),
            Quantity::Gradient => (0, |network| network.derivative(1)),
            Quantity::Hessian => (1, |network| network.derivative(2)),
            Quantity::ValueAndGradient => (2, Network::with_gradient),
        };
        let built = self.evaluators.1[index].get_or_init(|| {
            if quantity != Quantity::Hessian
                && let Some(own) = self.evaluator().with_slopes(quantity != Quantity::Gradient)
            {
                return Ok(own);
            }
            let regions = self.regions.derived(&derive).map_err(|error| error.to_string())?;
            Ok(Evaluator::on(regions, &self.domain))
        });
        built.as_ref().map_err(Error::argument)
    }
}

/// What it stands for and how it was made, followed by the summary of its report.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(formula) = self.formula() {
            writeln!(f, "formula    {}", excerpt(formula))?;
        }
        writeln!(f, "inputs     {}", self.domain)?;
        match self.outputs() {
            [first, .., last] if self.report.field => {
                writeln!(f, "outputs    {} to {}", visible(first), visible(last))?
            }
            outputs => writeln!(f, "outputs    {}", visible(&outputs.join(" ")))?,
        }
        let reason =
            self.report.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
        write!(
            f,
            "method     {}{}\n{}",
            visible(&self.report.method),
            visible(&reason),
            self.report
        )?;
        let names: Vec<String> =
            self.domain.names().iter().map(|name| name.escape_debug().to_string()).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        for output in &self.report.per_output {
            let (Some(first), Some(total)) = (&output.sobol_first, &output.sobol_total) else {
                continue;
            };
            write!(
                f,
                "\nvariance   {:width$}  alone   in all (shares of {})",
                "",
                output.name.escape_debug()
            )?;
            for ((name, first), total) in names.iter().zip(first).zip(total) {
                write!(
                    f,
                    "\n           {name:width$} {:5.1}% {:7.1}%",
                    100.0 * first,
                    100.0 * total
                )?;
            }
        }
        Ok(())
    }
}

/// The options of an evaluation.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Evaluation<'a> {
    model: &'a Model,
    quantity: Quantity,
    threads: usize,
    outside: Outside,
}

impl Evaluation<'_> {
    /// The most threads to use for a large batch. The default, 0, means one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// What to do about points outside the domain.
    pub fn outside(self, outside: Outside) -> Self {
        Self { outside, ..self }
    }

    /// Gives first derivatives, as `Model::gradient` does, in place of values.
    pub fn gradient(self) -> Self {
        Self { quantity: Quantity::Gradient, ..self }
    }

    /// Gives second derivatives, as `Model::hessian` does, in place of values.
    pub fn hessian(self) -> Self {
        Self { quantity: Quantity::Hessian, ..self }
    }

    /// Gives each point's values and then its first derivatives, as `Model::value_and_gradient` does.
    pub fn value_and_gradient(self) -> Self {
        Self { quantity: Quantity::ValueAndGradient, ..self }
    }

    /// The number of results for each point.
    #[inline]
    pub fn width(&self) -> usize {
        let inputs = self.model.domain.dimension();
        let per_output = match self.quantity {
            Quantity::Value => 1,
            Quantity::Gradient => inputs,
            Quantity::Hessian => inputs * inputs,
            Quantity::ValueAndGradient => 1 + inputs,
        };
        self.model.outputs().len() * per_output
    }

    /// The results at `points`, which are given one point after another.
    pub fn rows(&self, points: &[f64]) -> Result<Vec<f64>> {
        // Derivatives that are refused may have more results than memory can hold.
        self.model.evaluator_for(self.quantity)?;
        let mut results = vec![0.0; points.len() / self.model.domain.dimension() * self.width()];
        self.rows_into(points, &mut results).map(|_| results)
    }

    /// Like [`Self::rows`], but fills `results`. Returns the number of points outside the domain.
    pub fn rows_into(&self, points: &[f64], results: &mut [f64]) -> Result<usize> {
        let (numbers, inputs) = (points.len(), self.model.domain.dimension());
        if !numbers.is_multiple_of(inputs) {
            return Err(Error::argument(format!(
                "{numbers} numbers are not whole points of {inputs} inputs"
            )));
        }
        self.run(Points::Rows(points), numbers / inputs, results)
    }

    /// Like [`Self::rows_into`], for points given as one slice for each input.
    pub fn columns_into(&self, columns: &[&[f64]], results: &mut [f64]) -> Result<usize> {
        let inputs = self.model.domain.dimension();
        if columns.len() != inputs || columns.iter().any(|column| column.len() != columns[0].len())
        {
            return Err(Error::argument(format!(
                "the model needs {inputs} columns of equal length"
            )));
        }
        self.run(Points::Columns(columns), columns[0].len(), results)
    }

    fn run(&self, points: Points, count: usize, results: &mut [f64]) -> Result<usize> {
        let (domain, needed) = (&self.model.domain, count * self.width());
        if results.len() != needed {
            return Err(Error::argument(format!(
                "there are {needed} results, but room for {}",
                results.len()
            )));
        }
        self.model.check_outside(self.outside)?;
        let evaluator = self.model.evaluator_for(self.quantity)?;
        let strays = evaluator.run(points, results, self.outside, self.threads);
        if strays > 0 && self.outside == Outside::Error {
            let dimension = domain.dimension();
            let point = |index| {
                (0..dimension).map(|axis| points.coordinate(dimension, index, axis)).collect()
            };
            let first = results.iter().step_by(self.width()).position(|result| result.is_nan());
            let stray: Vec<f64> = first.map(point).unwrap_or_default();
            let part = if domain.contains(&stray) { ", which is only a part of" } else { "" };
            let message =
                format!("{} is outside the domain{part} {domain}", domain.describe(&stray));
            return Err(Error::new(ErrorKind::Outside, message).at(&stray));
        }
        if strays > 0 && self.outside == Outside::Extrapolate {
            self.extrapolate(points, results)?;
        }
        if strays > 0 && self.outside == Outside::Clamp && self.quantity != Quantity::Value {
            self.zero_clamped(points, results);
        }
        Ok(strays)
    }

    /// Fills in the results of the points outside the domain.
    #[cold]
    fn extrapolate(&self, points: Points, results: &mut [f64]) -> Result<()> {
        let inputs = self.model.domain.dimension();
        let strays: Vec<_> = results
            .chunks_mut(self.width())
            .enumerate()
            .filter(|(_, own)| own[0].is_nan())
            .collect();
        let rows = strays.iter().flat_map(|&(index, _)| {
            (0..inputs).map(move |axis| points.coordinate(inputs, index, axis))
        });
        let beyond =
            Evaluation { model: self.model.extrapolating()?, outside: Outside::Nan, ..*self };
        let found = beyond.rows(&Vec::from_iter(rows))?;
        strays
            .into_iter()
            .zip(found.chunks(self.width()))
            .for_each(|((_, own), found)| own.copy_from_slice(found));
        Ok(())
    }

    /// The value does not vary along an input that is clamped, so derivatives by that one are zero.
    fn zero_clamped(&self, points: Points, results: &mut [f64]) {
        let (spans, inputs) = (self.model.domain.spans(), self.model.domain.dimension());
        let (values, order) = match self.quantity {
            Quantity::ValueAndGradient => (self.model.outputs().len(), 1),
            Quantity::Hessian => (0, 2),
            _ => (0, 1),
        };
        for (index, results) in results.chunks_mut(self.width()).enumerate() {
            let results = &mut results[values..];
            let is_clamped = |axis: &usize| {
                let x = points.coordinate(inputs, index, *axis);
                x < spans[*axis].low || x > spans[*axis].high
            };
            for axis in (0..inputs).filter(is_clamped) {
                // The last index of a derivative, and for a Hessian the one before it too.
                for stride in [1, inputs].into_iter().take(order) {
                    let along = results.chunks_mut(stride).skip(axis).step_by(inputs).flatten();
                    along.filter(|slope| !slope.is_nan()).for_each(|slope| *slope = 0.0);
                }
            }
        }
    }
}
