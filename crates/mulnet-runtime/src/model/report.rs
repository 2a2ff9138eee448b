//! The one report that every method returns.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::{
        error::named_choice,
        float::{Exact, rms, rounded_up},
        text::{excerpt, visible},
    },
    geometry::domain::Domain,
    network::{Network, Regions},
};

named_choice! {
    /// What the reported error rests on.
    #[derive(Default)]
    pub enum Evidence("evidence") {
        /// The function was compared with the model at many points. A feature narrower than the
        /// gaps between them may have been missed.
        #[default]
        Sampled = "sampled",
        /// Rows of a table were predicted by models that had not seen them. The error holds for
        /// rows like those, and includes their noise.
        CrossValidated = "cross-validated",
        /// The error is a bound that holds at every point of the domain, rounding included.
        Proved = "proved",
    }
}

named_choice! {
    /// Why two regions part.
    pub enum BorderKind("kind of border") {
        /// The function is continuous there, but not smooth.
        Kink = "kink",
        /// The function jumps.
        Jump = "jump",
        /// The function fails beyond it.
        Failure = "failure",
        /// A dependent bound or a condition ends the domain there.
        Bound = "bound",
        /// A formula changes its branch.
        Switch = "switch",
    }
}

/// One stretch of a border between regions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BorderReport {
    /// What happens there.
    pub kind: BorderKind,
    /// How far the model's border may be from the true one, as a share of an input's range.
    pub error: f64,
    /// A point on it.
    pub point: Vec<f64>,
}

impl BorderReport {
    #[doc(hidden)]
    pub fn new(kind: BorderKind, error: f64, point: Vec<f64>) -> Self {
        Self { kind, error, point }
    }
}

/// How good a model is, what it cost and what it is made of. `None` means "has no meaning here".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether the error of each output is within its tolerance.
    pub met: Option<bool>,
    /// The tolerance that was asked for, or the loosest if each output has its own.
    pub tol: Option<f64>,
    /// The error that was allowed on top of a relative one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub atol: Option<f64>,
    /// The measure of `tol` and `error`.
    pub measure: Measure,
    /// The error of the worst output, with a margin for what the checks may not have seen.
    pub error: f64,
    /// The share of its own largest size by which each first derivative was allowed to err.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient_tol: Option<f64>,
    /// The largest such share, with a margin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient_error: Option<f64>,
    /// Like `gradient_tol`, for second derivatives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hessian_tol: Option<f64>,
    /// Like `gradient_error`, for second derivatives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hessian_error: Option<f64>,
    /// The errors of each output.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub per_output: Vec<OutputReport>,
    /// Why the tolerance was missed.
    pub limit: Option<String>,
    /// What `error` rests on.
    pub evidence: Evidence,
    /// All the values of the function that were used, checks and journal entries included.
    pub calls: Option<usize>,
    /// The calls that served only to check the result.
    pub checks: Option<usize>,
    /// The method that made the model.
    pub method: String,
    /// What the method chose, and why.
    pub reason: Option<String>,
    /// The arithmetic in which `error` holds.
    pub precision: Precision,
    /// The names of the inputs.
    pub inputs: Vec<String>,
    /// The names of the outputs.
    pub outputs: Vec<String>,
    /// Whether the outputs are pairs of a real and an imaginary part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub complex: bool,
    /// Whether the outputs are samples of one curve or field, which share the scale of their errors.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub field: bool,
    /// The error that a construction's theorem promises.
    pub bound: Option<f64>,
    /// The mean squared error of a trained network on its training points.
    pub train_mse: Option<f64>,
    /// The mean squared error of a trained network on its test points.
    pub test_mse: Option<f64>,
    /// Whether the network has only sums and products.
    pub pure: bool,
    /// The numbers that the network stores.
    pub parameters: usize,
    /// The number of cells of a piecewise network.
    pub pieces: Option<usize>,
    /// The number of regions, each with a network of its own, if the model has borders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regions: Option<usize>,
    /// Those borders. The straight cuts that only lead up to them are not listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub borders: Vec<BorderReport>,
    /// The products of two values that one evaluation takes.
    pub products: Option<usize>,
    /// The layers of the plain form, without the map of the inputs.
    pub depth: Option<usize>,
    /// The hidden neurons of the plain form.
    pub neurons: Option<usize>,
    /// The longest chain of products in a pure network.
    pub product_depth: Option<usize>,
    /// The same when constant factors count too, as in CKKS encryption.
    pub levels: Option<usize>,
    /// The least and the greatest number that a pure network computes with, found by sampling.
    // Files of version 1 have no such keys, so these two are found anew on loading.
    #[serde(skip)]
    pub value_range: Option<[f64; 2]>,
    /// The same for each of its outputs alone.
    #[serde(skip)]
    pub output_ranges: Option<Vec<[f64; 2]>>,
    /// Anything else that a user should know.
    pub warnings: Vec<String>,
}

/// The errors of one output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputReport {
    /// The name of the output.
    pub name: String,
    /// Its error in the report's measure.
    pub error: f64,
    /// Its tolerance, if each output has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tol: Option<f64>,
    /// What the tolerance allows in its own units, unless that varies from point to point.
    pub allowed: Option<f64>,
    /// The largest error found, or the bound on it that was proved, in its own units.
    pub max_abs_error: f64,
    /// The root mean square error at random points, in its own units.
    pub rmse: f64,
    /// The share of its variance that the model explains, unless it is constant.
    pub r2: Option<f64>,
    /// Where the worst error was found.
    pub worst_point: Vec<f64>,
    /// The error of its worst first derivative, as a share of that one's largest size, if it was checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient_error: Option<f64>,
    /// The same for second derivatives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hessian_error: Option<f64>,
    /// The inputs in which it is guaranteed never to fall.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub increasing: Vec<String>,
    /// The inputs in which it is guaranteed never to rise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decreasing: Vec<String>,
    /// The standard deviation of the function's noise, if any was found.
    pub noise: Option<f64>,
    /// For each input, the share of the model's variance that it explains alone.
    pub sobol_first: Option<Vec<f64>>,
    /// For each input, the share of the model's variance that it has any part in.
    pub sobol_total: Option<Vec<f64>>,
    /// For a table, the `rmse` of the best affine function.
    pub linear_rmse: Option<f64>,
    /// For a table, the `r2` of the best affine function.
    pub linear_r2: Option<f64>,
    /// The rows of a table that look like outliers or failed runs, worst first.
    pub outliers: Option<Vec<usize>>,
}

impl Report {
    /// Fills in all that follows from the domain, the network and `per_output`.
    #[doc(hidden)]
    pub fn complete(mut self, domain: &Domain, regions: &Regions) -> Self {
        // JSON has no infinity.
        let finite = |number: &mut f64| *number = number.clamp(f64::MIN, f64::MAX).min(f64::MAX);
        for output in &mut self.per_output {
            [&mut output.error, &mut output.max_abs_error, &mut output.rmse]
                .into_iter()
                .for_each(finite);
            [
                &mut output.allowed,
                &mut output.noise,
                &mut output.linear_rmse,
                &mut output.gradient_error,
                &mut output.hessian_error,
            ]
            .into_iter()
            .flatten()
            .for_each(finite);
            output.r2 = output.r2.filter(|r2| r2.is_finite());
        }
        [&mut self.bound, &mut self.train_mse, &mut self.test_mse]
            .into_iter()
            .flatten()
            .for_each(finite);
        let only = Some(&*regions.network).filter(|_| regions.sides.is_none());
        let (counts, pure) = (only.and_then(Network::counts), only.is_some_and(Network::is_pure));
        let cells = |leaf: &Network| leaf.pieces().map(|pieces| pieces.partition.cell_count());
        Self {
            error: self.per_output.iter().map(|output| output.error).fold(0.0, f64::max),
            gradient_error: self
                .per_output
                .iter()
                .filter_map(|output| output.gradient_error)
                .reduce(f64::max),
            hessian_error: self
                .per_output
                .iter()
                .filter_map(|output| output.hessian_error)
                .reduce(f64::max),
            inputs: domain.names().to_vec(),
            outputs: self.per_output.iter().map(|output| output.name.clone()).collect(),
            pure,
            parameters: regions.nodes().iter().map(|node| node.network.parameters()).sum(),
            pieces: regions
                .leaves()
                .find_map(cells)
                .map(|_| regions.leaves().map(|leaf| cells(leaf).unwrap_or(1)).sum()),
            regions: only.is_none().then(|| regions.leaves().count()),
            products: counts.map(|counts| counts.products),
            depth: counts.map(|counts| counts.depth),
            neurons: counts.map(|counts| counts.neurons),
            product_depth: counts.filter(|_| pure).map(|counts| counts.product_depth),
            levels: counts.filter(|_| pure).map(|counts| counts.levels),
            ..self
        }
    }

    /// The tolerance of one of its outputs.
    #[doc(hidden)]
    pub fn tol_of(&self, output: &OutputReport) -> Option<f64> {
        output.tol.or(self.tol)
    }

    /// The output whose error is the largest share of its tolerance.
    #[doc(hidden)]
    pub fn worst_output(&self) -> Option<&OutputReport> {
        let share = |output: &OutputReport| output.error / output.tol.unwrap_or(1.0);
        self.per_output.iter().max_by(|a, b| share(a).total_cmp(&share(b)))
    }

    /// The outputs of a field as one.
    #[doc(hidden)]
    pub fn whole_field(&self) -> Option<OutputReport> {
        let all = || self.per_output.iter();
        let worst = all()
            .max_by(|a, b| a.max_abs_error.total_cmp(&b.max_abs_error))
            .filter(|_| self.field)?;
        Some(OutputReport {
            name: format!("a field of {}", counted(all().len(), "value")),
            rmse: rms(all().map(|output| output.rmse)),
            noise: worst.noise.map(|_| rms(all().filter_map(|output| output.noise))),
            r2: None,
            ..worst.clone()
        })
    }

    /// Whether it has keys that files of version 1 lack.
    pub(super) fn is_newer(&self) -> bool {
        let is_newer = |own: &OutputReport| {
            own.tol.is_some() || own.increasing.len() + own.decreasing.len() > 0
        };
        self.atol.or(self.gradient_tol).or(self.hessian_tol).is_some()
            || self.complex
            || self.field
            || self.precision.bits().is_some()
            || self.per_output.iter().any(is_newer)
    }

    /// The tolerances in words, as in `1e-6` or `1e-9 for rho, 1e-4 for h, plus 1e-12`.
    #[doc(hidden)]
    pub fn tolerances(&self) -> Option<String> {
        let own = |output: &OutputReport| {
            Some(format!("{:e} for {}", output.tol?, excerpt(&output.name)))
        };
        let each: Option<Vec<String>> = self.per_output.iter().map(own).collect();
        let tol =
            each.map_or(self.tol.map(|tol| format!("{tol:e}")), |each| Some(each.join(", ")))?;
        Some(self.atol.map_or(tol.clone(), |atol| format!("{tol}, with atol {atol:e},")))
    }

    /// The report as one JSON object.
    pub fn to_json(&self) -> String {
        /// A record with the keys that a file leaves out.
        #[derive(Serialize)]
        struct Whole<T> {
            #[serde(flatten)]
            saved: T,
            #[serde(flatten)]
            others: Map<String, Json>,
        }
        fn whole<T: Serialize>(saved: T, others: Json) -> Whole<T> {
            let (Json::Object(mut others), present) = (others, json!(saved)) else {
                unreachable!("they are keys")
            };
            others.retain(|key, _| present.get(key).is_none());
            Whole { saved, others }
        }
        let of_output = |own| {
            let keys = json!({"tol": null, "gradient_error": null, "hessian_error": null, "increasing": [], "decreasing": []});
            whole(own, keys)
        };
        let outputs: Vec<_> = self.per_output.iter().map(of_output).collect();
        let keys = json!({
            "atol": null, "complex": false, "field": false, "regions": null, "borders": [],
            "gradient_tol": null, "gradient_error": null, "hessian_tol": null, "hessian_error": null,
            "value_range": self.value_range, "output_ranges": self.output_ranges, "per_output": outputs,
        });
        let rest = Self { per_output: Vec::new(), ..self.clone() };
        let text = serde_json::to_string_pretty(&whole(rest, keys))
            .expect("a report has only string keys");
        // JSON lets the control characters from DEL on stand as they are, but terminals obey them.
        let escape = |c: char| match c {
            '\u{7f}'..='\u{9f}' => format!("\\u{:04x}", u32::from(c)),
            _ => c.into(),
        };
        text.chars().map(escape).collect()
    }
}

/// `Report { met, ..base }` for other crates, to which `#[non_exhaustive]` forbids that syntax.
#[macro_export]
macro_rules! updated {
    ($type:ident { $($field:ident $(: $value:expr)?,)* ..$base:expr }) => {{
        let mut record: $type = $base;
        $(record.$field = $crate::updated!($($value,)? $field);)*
        record
    }};
    ($value:expr $(, $field:ident)?) => {
        $value
    };
}
pub use updated;

/// `f`, or `f1`, `f2`, …
pub fn default_output_names(count: usize) -> Vec<String> {
    if count == 1 {
        vec!["f".into()]
    } else {
        (1..=count).map(|index| format!("f{index}")).collect()
    }
}

/// The names of the real and the imaginary part of each of `names`.
pub fn complex_parts(names: &[String]) -> Vec<String> {
    names.iter().flat_map(|name| [format!("{name}_re"), format!("{name}_im")]).collect()
}

/// A count with its noun, as in "1,200 calls".
pub fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An error to two digits, never shown as smaller than it is.
pub fn shown(error: f64) -> String {
    if error == 0.0 { "0".into() } else { format!("{:.1e}", rounded_up(error)) }
}

/// R² with two digits of what it lacks, and at most nine in all.
pub fn shown_r2(r2: f64) -> String {
    let digits = (1.0 - (1.0 - r2).log10().floor()).clamp(2.0, 9.0) as usize;
    format!("{r2:.digits$}")
}

/// The summary: a few plain lines.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (error, measure, evidence) = (shown(self.error), self.measure, self.evidence);
        if let (Some(met), Some(tol)) = (self.met, self.tolerances()) {
            writeln!(f, "tolerance  {tol} {}", if met { "met" } else { "NOT MET" })?;
        }
        if let Some(limit) = &self.limit {
            writeln!(f, "limit      {}", visible(limit))?;
        }
        let arithmetic = match self.precision {
            Precision::F64 => String::new(),
            other => format!(", in {other}"),
        };
        write!(f, "error      {error} ({measure}, {evidence}{arithmetic})")?;
        if let Some(bound) = self.bound {
            write!(f, "; the theorem promises {}", shown(bound))?;
        }
        let whole = self.whole_field();
        for output in whole.as_ref().map_or(&self.per_output[..], std::slice::from_ref) {
            write!(f, "\n           {}: ", output.name.escape_debug())?;
            if measure.is_mean() {
                write!(f, "RMS error {}", shown(output.rmse))?;
            } else {
                write!(f, "off by up to {}", shown(output.max_abs_error))?;
            }
            if let Some(allowed) = output.allowed {
                write!(f, ", with {allowed:.1e} allowed")?;
            }
            if let Some(noise) = output.noise {
                write!(f, "; noise {noise:.1e}")?;
            }
            if let (Some(r2), Some(linear), Some(linear_r2)) =
                (output.r2, output.linear_rmse, output.linear_r2)
            {
                let [r2, linear_r2] = [r2, linear_r2].map(shown_r2);
                write!(f, ", R² {r2}; a linear fit has {}, R² {linear_r2}", shown(linear))?;
            }
            if self.met == Some(false) {
                let place = self.inputs.iter().zip(&output.worst_point);
                let place: Vec<_> =
                    place.map(|(name, &x)| format!("{name}={}", Exact(x))).collect();
                write!(f, "; worst at {}", visible(&place.join(", ")))?;
            }
        }
        let derivatives = [
            ("gradient", self.gradient_error, self.gradient_tol),
            ("hessian", self.hessian_error, self.hessian_tol),
        ];
        for (name, error, tol) in derivatives {
            if let (Some(error), Some(tol)) = (error, tol) {
                write!(
                    f,
                    "\n{name:11}{} of each derivative's largest size, with {tol:e} allowed",
                    shown(error)
                )?;
            }
        }
        for output in &self.per_output {
            for (verb, inputs) in [("falls", &output.increasing), ("rises", &output.decreasing)] {
                if !inputs.is_empty() {
                    write!(
                        f,
                        "\nmonotone   {} never {verb} with {}",
                        visible(&output.name),
                        visible(&inputs.join(", "))
                    )?;
                }
            }
        }
        if let (Some(train), Some(test)) = (self.train_mse, self.test_mse) {
            write!(
                f,
                "\nloss       MSE {train:.1e} on the training points, {test:.1e} on the test points"
            )?;
        }
        if let (Some(rows), Evidence::CrossValidated, None) = (self.calls, evidence, self.checks) {
            let inputs: Vec<_> = self.inputs.iter().map(|name| excerpt(name)).collect();
            write!(
                f,
                "\ntable      {} with the inputs {}",
                counted(rows, "row"),
                inputs.join(", ")
            )?;
        } else if let Some(calls) = self.calls {
            write!(f, "\ncalls      {}", counted(calls, "call"))?;
            if evidence != Evidence::CrossValidated {
                write!(f, ", including {}", counted(self.checks.unwrap_or(0), "check"))?;
            }
        }
        write!(f, "\nsize       {}", counted(self.parameters, "parameter"))?;
        if let Some(pieces) = self.pieces {
            write!(f, " in {}", counted(pieces, "piece"))?;
        }
        if let (Some(depth), Some(neurons)) = (self.depth, self.neurons) {
            write!(f, "; depth {depth}, {}", counted(neurons, "neuron"))?;
        }
        if let (Some(levels), Some(depth), Some(products)) =
            (self.levels, self.product_depth, self.products)
        {
            let (products, levels) = (counted(products, "product"), counted(levels, "level"));
            write!(f, "\n           {products}, {depth} deep; {levels}")?;
        }
        if let Some([low, high]) = self.value_range {
            write!(f, "; values from {low:.1e} to {high:.1e}")?;
        }
        if let Some(regions) = self.regions {
            write!(f, "\nregions    {regions}")?;
        }
        for (index, border) in self.borders.iter().enumerate() {
            let alike = |other: &&BorderReport| other.kind == border.kind;
            if self.borders[..index].iter().find(alike).is_none() {
                let errors = self.borders.iter().filter(alike).map(|border| border.error);
                let count = counted(errors.clone().count(), "border");
                let worst = shown(errors.fold(0.0, f64::max));
                write!(f, "; {count} ({}) known to {worst} of the range", border.kind)?;
            }
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning    {}", visible(warning)))
    }
}
