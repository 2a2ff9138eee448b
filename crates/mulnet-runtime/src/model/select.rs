//! A model of one output of another.

use super::{Model, Truth, band::Band, report::Report};
use crate::{
    accuracy::tolerance::Measure,
    base::{
        error::{Error, Result, did_you_mean},
        samples::Sample,
        text::excerpt,
    },
};

impl Model {
    /// Of a complex model, `name` stands for both its parts.
    pub fn output(&self, name: &str) -> Result<Self> {
        let (outputs, whole) = (self.outputs(), &self.report);
        let find = |name: &str| outputs.iter().position(|output| output == name);
        let pair =
            find(&format!("{name}_re")).filter(|_| whole.complex).map(|first| first..first + 2);
        let kept = find(name).map(|index| index..index + 1).or(pair).ok_or_else(|| {
            let hint = did_you_mean(name, outputs.iter().map(String::as_str));
            Error::argument(format!(
                "the model has no output `{}`{hint}; it has {}",
                excerpt(name),
                excerpt(&outputs.join(", "))
            ))
        })?;
        if kept.len() == outputs.len() {
            return Ok(self.clone());
        }
        let mut per_output = whole.per_output[kept.clone()].to_vec();
        let tol = whole.tol_of(&per_output[0]);
        per_output.iter_mut().for_each(|output| output.tol = None);
        let mut report =
            Report { tol, per_output, complex: kept.len() == 2, field: false, ..whole.clone() };
        if whole.field && whole.measure.is_mean() {
            // Its tolerance held for the mean over all values.
            (report.met, report.tol, report.limit, report.per_output[0].allowed) =
                (None, None, None, None);
            (report.measure, report.per_output[0].error) = (Measure::L2, report.per_output[0].rmse);
        }
        let Truth { samples, held_out, band, .. } = &self.truth;
        let sample = |own: &Sample| Sample {
            point: own.point.clone(),
            values: own.values[kept.clone()].into(),
        };
        let truth = Truth {
            formula: None,
            samples: samples.iter().map(sample).collect(),
            held_out: held_out.get(kept.clone()).unwrap_or_default().into(),
            band: band
                .as_ref()
                .map(|band| Band { outputs: band.outputs[kept.clone()].into(), ..band.clone() }),
        };
        let regions = self.regions.followed_by(&|_, all| all[kept.clone()].into());
        Ok(Self::new(self.domain.clone(), regions, report, truth))
    }
}
