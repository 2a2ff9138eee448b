//! A tolerance for each output.
//!
//! Work goes on in the loosest of them, and each output's unit of error is shrunk by its share of that.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size, Tolerance},
    base::{
        error::{Error, Result},
        text::excerpt,
    },
    model::report::{OutputReport, counted},
};

#[derive(Clone, Debug)]
pub enum Tolerances {
    InOrder(Vec<f64>),
    ByName(Vec<(String, f64)>),
}

impl Tolerances {
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::InOrder(tols) => tols.len(),
            Self::ByName(tols) => tols.len(),
        }
    }

    /// Those of the outputs called `names`.
    pub(crate) fn in_order(&self, names: &[String]) -> Result<Vec<f64>> {
        let fail = |fault: String| {
            Error::argument(format!("{fault}; the outputs are {}", excerpt(&names.join(", "))))
        };
        let named = match self {
            Self::InOrder(tols) if tols.len() == names.len() => return Ok(tols.clone()),
            Self::InOrder(tols) => {
                return Err(fail(format!(
                    "there must be a tolerance for each output, but {} came",
                    counted(tols.len(), "tolerance")
                )));
            }
            Self::ByName(named) => named,
        };
        if let Some((name, _)) = named.iter().find(|(name, _)| !names.contains(name)) {
            return Err(fail(format!(
                "there is a tolerance for `{}`, but no such output",
                excerpt(name)
            )));
        }
        let find = |name: &String| match named
            .iter()
            .filter(|pair| pair.0 == *name)
            .collect::<Vec<_>>()[..]
        {
            [pair] => Ok(pair.1),
            [] => Err(fail(format!("the output `{}` has no tolerance", excerpt(name)))),
            _ => Err(fail(format!("the output `{}` has two tolerances", excerpt(name)))),
        };
        names.iter().map(find).collect()
    }
}

/// What is allowed in each output beside the common tolerance.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowances {
    /// By output, and a complex one counts once. It is empty if they share one tolerance.
    tols: Vec<f64>,
    pub atol: Option<f64>,
}

impl Allowances {
    /// With the tolerance to work in. `tols` replace `tol`, unless there are none.
    pub fn new(
        tol: f64,
        tols: Vec<f64>,
        atol: Option<f64>,
        measure: Measure,
    ) -> Result<(Tolerance, Self)> {
        tols.iter().try_for_each(|&tol| Tolerance::new(tol, measure).map(drop))?;
        match atol {
            Some(_) if measure != Measure::Relative => {
                return Err(Error::argument(format!(
                    "atol is only for the measure `relative`, not `{measure}`"
                )));
            }
            Some(atol) if !(atol >= 0.0 && atol.is_finite()) => {
                return Err(Error::argument(format!(
                    "atol must be a number that is not negative, not {atol}"
                )));
            }
            _ => {}
        }
        let loosest = tols.iter().copied().reduce(f64::max).unwrap_or(tol);
        Ok((
            Tolerance::new(loosest, measure)?,
            Self { tols, atol: atol.filter(|&atol| atol > 0.0) },
        ))
    }

    /// That of the output that has the least, if all share `tol`.
    pub fn tightest(&self, tol: f64) -> f64 {
        self.tols.iter().copied().fold(tol, f64::min)
    }

    pub fn scaled(&self, share: f64) -> Self {
        Self {
            tols: self.tols.iter().map(|tol| share * tol).collect(),
            atol: self.atol.map(|atol| share * atol),
        }
    }

    /// What holds a region to `share` of `tolerance`, where the whole function has these `sizes`. Any
    /// measure but a relative one would take its scale from the region alone, and so becomes absolute.
    pub fn of_a_region(
        &self,
        tolerance: Tolerance,
        sizes: &[Size],
        share: f64,
    ) -> (Tolerance, Self) {
        if tolerance.measure == Measure::Relative {
            return (Tolerance { tol: share * tolerance.tol, ..tolerance }, self.scaled(share));
        }
        let whole = sizes.iter().filter(|size| size.role != Role::ImaginaryPart);
        let allowed = |size: &Size| tolerance.allowed(Size { role: Role::Real, ..*size }, 0.0);
        let tols: Vec<f64> =
            whole.map(|size| (share * allowed(size)).max(f64::MIN_POSITIVE)).collect();
        let tol = tols.iter().copied().fold(0.0, f64::max);
        (Tolerance { tol, measure: Measure::Absolute }, Self { tols, atol: None })
    }

    fn own(&self, output: usize, is_complex: bool) -> Option<f64> {
        self.tols.get(output >> usize::from(is_complex)).copied()
    }

    /// All that measures the errors of `output` but its magnitude, for work in the tolerance `tol`.
    pub fn size(&self, output: usize, is_complex: bool, tol: f64) -> Size {
        let loosest = self.tols.iter().copied().fold(0.0, f64::max);
        let weight = self.own(output, is_complex).map_or(1.0, |own| own / loosest);
        let offset = (self.atol.unwrap_or(0.0) / (weight * tol)).min(f64::MAX / 4.0);
        Size { weight, offset, role: Role::of(output, is_complex), ..Size::default() }
    }

    /// Turns errors in the units of `sizes` into those of the measure, beside their own tolerances.
    pub fn assign(&self, outputs: &mut [OutputReport], sizes: &[Size]) {
        for (index, (output, size)) in outputs.iter_mut().zip(sizes).enumerate() {
            output.tol = self.own(index, matches!(size.role, Role::RealPart | Role::ImaginaryPart));
            output.error *= size.weight;
        }
    }
}
