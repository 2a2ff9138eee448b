//! The model file. docs/model-file.md describes the format.

use std::{
    borrow::Cow,
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Error, Result},
        files,
        float::{Exact, largest},
        samples::Sample,
    },
    geometry::domain::{Domain, check_names},
    model::{Model, Truth, band::Band, report::Report},
    network::{Network, Regions},
};

const FORMAT: &str = "mulnet";
/// The latest. A model that needs nothing newer is written as version 1, for older readers.
const VERSION: u64 = 2;
/// Several times the file of the largest network that mulnet builds.
const MAX_BYTES: u64 = 2 << 30;
/// Beyond any count of calls or neurons that fits in memory or in time.
const MAX_COUNT: f64 = 1e15;

/// Read first, so that a file of a later version is named as such and not as malformed.
#[derive(Deserialize)]
struct Heading {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelFile<'a> {
    format: Cow<'a, str>,
    version: u64,
    domain: Cow<'a, Domain>,
    formula: Option<String>,
    report: Cow<'a, Report>,
    samples: Cow<'a, [Sample]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held_out: Vec<Vec<[f64; 2]>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    band: Option<Cow<'a, Band>>,
    network: Cow<'a, Network>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sides: Option<Sides<'a>>,
}

type Sides<'a> = Box<[Option<Side<'a>>; 2]>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Side<'a> {
    network: Cow<'a, Network>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sides: Option<Sides<'a>>,
}

impl<'a> Side<'a> {
    fn of(regions: &'a Regions) -> Self {
        let sides = regions.sides.as_ref();
        let sides =
            sides.map(|sides| sides.each_ref().map(|side| side.as_ref().map(Self::of)).into());
        Self { network: Cow::Borrowed(&regions.network), sides }
    }

    fn into_regions(self) -> Regions {
        let sides =
            self.sides.map(|sides| (*sides).map(|side| side.map(Self::into_regions)).into());
        Regions { network: self.network.into_owned().into(), sides }
    }
}

impl Model {
    fn contents(&self) -> ModelFile<'_> {
        let Side { network, sides } = Side::of(self.regions());
        ModelFile {
            format: FORMAT.into(),
            version: least_version(self.domain(), self.report(), self.truth(), self.regions()),
            domain: Cow::Borrowed(self.domain()),
            formula: self.truth().formula.clone(),
            report: Cow::Borrowed(self.report()),
            samples: Cow::Borrowed(&self.truth().samples),
            held_out: self.truth().held_out.clone(),
            band: self.truth().band.as_ref().map(Cow::Borrowed),
            network,
            sides,
        }
    }

    /// Writes the model file, replacing any old one atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::replace(path.as_ref(), |file| {
            serde_json::to_writer(&mut *file, &self.contents())?;
            writeln!(file)
        })
    }

    /// The text of the model file.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.contents()).expect("a model has only string keys")
    }

    /// Reads a model file. Nothing in it is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut text) = (path.as_ref(), Vec::new());
        let read = |file: File| {
            let mut decoded =
                DecodeReaderBytesBuilder::new().strip_bom(true).build(BufReader::new(file));
            (&mut decoded).take(MAX_BYTES).read_to_end(&mut text)
        };
        let length =
            File::open(path).and_then(read).map_err(|cause| Error::io("read", path, cause))?;
        if length as u64 == MAX_BYTES {
            return Err(Error::format("it is larger than 2 GB, the limit for a model")
                .within(path.display()));
        }
        Self::from_bytes(&text).map_err(|error| error.within(path.display()))
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_bytes(text.as_bytes())
    }

    fn from_bytes(text: &[u8]) -> Result<Self> {
        let damaged = |fault: String| Error::format(format!("the model file is damaged: {fault}"));
        let heading: Heading = serde_json::from_slice(text).map_err(|fault| {
            let verdict =
                if fault.is_eof() { "the model file is cut short" } else { "not a mulnet model" };
            Error::format(format!("{verdict}: {fault}"))
        })?;
        if heading.format.as_deref() != Some(FORMAT) {
            return Err(Error::format(r#"not a mulnet model: it lacks "format": "mulnet""#));
        }
        match heading.version {
            Some(1..=VERSION) => {}
            Some(version) if version > VERSION => {
                return Err(Error::format(format!(
                    "the model file has version {version}, but this mulnet reads up to {VERSION}; upgrade mulnet"
                )));
            }
            _ => return Err(damaged("it has no valid version".into())),
        }
        let contents: ModelFile =
            serde_json::from_slice(text).map_err(|fault| damaged(fault.to_string()))?;
        let ModelFile {
            version,
            domain,
            formula,
            report,
            samples,
            held_out,
            band,
            network,
            sides,
            ..
        } = contents;
        let truth = Truth {
            formula,
            samples: samples.into_owned(),
            held_out,
            band: band.map(Cow::into_owned),
        };
        let regions = Side { network, sides }.into_regions();
        if version < least_version(&domain, &report, &truth, &regions) {
            return Err(damaged("it lacks a bound, or has keys that its version does not".into()));
        }
        validate(&domain, &report, &truth, &regions).map_err(damaged)?;
        Ok(Self::from_parts(domain.into_owned(), regions, report.into_owned(), truth))
    }
}

fn least_version(domain: &Domain, report: &Report, truth: &Truth, regions: &Regions) -> u64 {
    let is_newer = report.is_newer() || truth.band.is_some() || regions.sides.is_some();
    if domain.is_box() && !is_newer { 1 } else { 2 }
}

fn validate(
    domain: &Domain,
    report: &Report,
    truth: &Truth,
    regions: &Regions,
) -> Result<(), String> {
    regions.validate()?;
    let Report { outputs, per_output, .. } = report;
    check_names("output", outputs).map_err(|error| error.to_string())?;
    let inputs = domain.dimension();
    let agree = regions.network.frames.len() == inputs
        && report.inputs == domain.names()
        && regions.width() == outputs.len()
        && per_output.iter().map(|output| &output.name).eq(outputs)
        && (!report.complex || outputs.len().is_multiple_of(2))
        && [0, outputs.len()].contains(&truth.held_out.len())
        && per_output.iter().all(|output| output.worst_point.len() == inputs)
        && report.borders.iter().all(|border| border.point.len() == inputs)
        && truth.samples.iter().all(|s| s.point.len() == inputs && s.values.len() == outputs.len());
    if !agree {
        return Err("its parts disagree about the inputs or outputs".into());
    }
    truth.band.iter().try_for_each(|band| band.validate(inputs, outputs.len()))?;
    validate_report(report)
}

/// Refuses numbers that no fit can give. Exports and plots repeat them as promises.
fn validate_report(report: &Report) -> Result<(), String> {
    fn within(key: &str, numbers: &[Option<f64>], low: f64, high: f64) -> Result<(), String> {
        let stray = numbers.iter().flatten().find(|number| !(low..=high).contains(*number));
        stray.map_or(Ok(()), |&number| {
            Err(format!("its report cannot have {} in {key}", Exact(number)))
        })
    }
    let Report { met, tol, error, bound, train_mse, test_mse, per_output, inputs, .. } = report;
    within(
        "`tol`",
        &[*tol, report.atol, report.gradient_tol, report.hessian_tol],
        0f64.next_up(),
        f64::MAX,
    )?;
    within(
        "an error",
        &[Some(*error), *bound, *train_mse, *test_mse, report.gradient_error, report.hessian_error],
        0.0,
        f64::MAX,
    )?;
    let borders: Vec<_> = report.borders.iter().map(|border| Some(border.error)).collect();
    within("a border's error", &borders, 0.0, f64::MAX)?;
    for output in per_output {
        within("`tol`", &[output.tol], 0f64.next_up(), tol.unwrap_or(0.0))?;
        let found = [output.error, output.max_abs_error, output.rmse].map(Some);
        let errors = [found, [output.allowed, output.noise, output.linear_rmse]];
        within("an output's error", errors.as_flattened(), 0.0, f64::MAX)?;
        within("an R²", &[output.r2, output.linear_r2], f64::MIN, 1.0)?;
        for shares in [&output.sobol_first, &output.sobol_total].into_iter().flatten() {
            shares
                .iter()
                .try_for_each(|&share| within("a share of variance", &[Some(share)], 0.0, 1.0))?;
            if shares.len() != inputs.len() {
                return Err("its report lacks one share of variance for each input".into());
            }
        }
    }
    let Report { calls, checks, pieces, products, depth, neurons, product_depth, levels, .. } =
        *report;
    let counts = [
        calls,
        checks,
        pieces,
        report.regions,
        products,
        depth,
        neurons,
        product_depth,
        levels,
        Some(report.parameters),
    ];
    within("a count", &counts.map(|count| count.map(|count| count as f64)), 0.0, MAX_COUNT)?;
    let fault = if *error != largest(per_output.iter().map(|output| output.error)) {
        "its report's `error` is not that of the worst output"
    } else if *met == Some(true)
        && per_output.iter().any(|own| report.tol_of(own).is_none_or(|tol| own.error > tol))
    {
        "its report says `met`, but its `error` is not within a `tol`"
    } else if *met == Some(true)
        && (report.gradient_error > report.gradient_tol
            || report.hessian_error > report.hessian_tol)
    {
        "its report says `met`, but a derivative's error is not within its tolerance"
    } else if train_mse.is_none() && calls.is_some() && checks > calls {
        // Training counts a test point that comes twice as two checks, but as one call.
        "its report has more `checks` than `calls`"
    } else {
        return Ok(());
    };
    Err(fault.into())
}
