//! Inputs that are labels or whole numbers. The models know only real ones, so each label but the
//! commonest becomes an input of its own, which is 1 in its rows and 0 in the others. A `log` input becomes
//! its logarithm.

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        text::excerpt,
    },
    geometry::{domain::Domain, input::Input, region::Frame},
    network::{Activation, Builder, Network, Value},
};

use crate::table::columns::{Column, Columns, check_labels};

pub(super) struct Choices {
    /// Each of the user's inputs: its name, its kind if that is known, and the labels that have indicators.
    inputs: Vec<(String, Option<Input>, Vec<usize>)>,
    /// For each choice, the label that has none.
    commonest: Vec<usize>,
}

impl Choices {
    /// Replaces the choices among `columns`, and returns the domain of those if one was given.
    pub fn expand(
        columns: &mut Columns,
        on: Option<Domain>,
        warnings: &mut Vec<String>,
    ) -> Result<(Self, Option<Domain>)> {
        on.iter().try_for_each(|on| on.refuse_unless("a table", |input| !input.is_infinite()))?;
        let (mut this, mut ranges) =
            (Self { inputs: Vec::new(), commonest: Vec::new() }, Vec::new());
        for (place, mut column) in std::mem::take(&mut columns.inputs).into_iter().enumerate() {
            let (given, name) =
                (on.as_ref().map(|on| on.inputs()[place].clone()), column.name.clone());
            if column.labels.is_empty() {
                let (mut low, mut high) = given.as_ref().map_or((0.0, 0.0), Input::bounds);
                if let Some(Input::Log(..)) = given {
                    // It rises with the input on either side of zero, and the other side is outside the domain.
                    let sign = low.signum();
                    let log =
                        |x: f64| if sign * x <= 0.0 { f64::MIN } else { sign * (sign * x).ln() };
                    column.cells.iter_mut().for_each(|cell| *cell = log(*cell));
                    (low, high) = (log(low), log(high));
                }
                // A fraction is then outside the domain.
                let is_stray = |cell: &&mut f64| {
                    given.as_ref().is_some_and(Input::is_whole) && cell.fract().abs() > 0.0
                };
                column.cells.iter_mut().filter(is_stray).for_each(|cell| *cell = low - 1.0);
                ranges.push((name.clone(), low, high));
                columns.inputs.push(column);
                this.inputs.push((name, given, Vec::new()));
                continue;
            }
            let counts = count_rows(&column, &columns.targets, warnings)?;
            let commonest = (0..counts.len()).rev().max_by_key(|&label| counts[label]).unwrap_or(0);
            let others: Vec<usize> =
                (0..counts.len()).filter(|&label| label != commonest).collect();
            for &label in &others {
                let is_label =
                    |cell: f64| cell.fract() == 0.0 && (0.0..counts.len() as f64).contains(&cell);
                let indicator = |&cell: &f64| match cell {
                    _ if is_label(cell) => f64::from(cell == label as f64),
                    _ if on.is_some() && !cell.is_nan() => -1.0,
                    _ => f64::NAN,
                };
                let name = format!("{name}={}", column.labels[label]);
                ranges.push((name.clone(), 0.0, 1.0));
                columns.inputs.push(Column {
                    name,
                    cells: column.cells.iter().map(indicator).collect(),
                    labels: Vec::new(),
                });
            }
            this.inputs.push((name, Some(Input::Choices(column.labels)), others));
            this.commonest.push(commonest);
        }
        Ok((this, on.map(|_| Domain::new(ranges)).transpose()?))
    }

    /// For each input of the models: the user's input that it stands for, and the label that it indicates.
    fn sources(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.inputs.iter().enumerate().flat_map(|(input, (_, _, labels))| {
            let itself = labels.is_empty().then_some(None);
            labels.iter().copied().map(Some).chain(itself).map(move |label| (input, label))
        })
    }

    /// For each input of the models, whether it has no values between whole numbers.
    pub fn are_whole(&self) -> Vec<bool> {
        self.sources()
            .map(|(input, _)| self.inputs[input].1.as_ref().is_some_and(Input::is_whole))
            .collect()
    }

    /// A point of the models as one of the user's inputs.
    pub fn point(&self, inner: &[f64]) -> Vec<f64> {
        let mut commonest = self.commonest.iter();
        let start = |(_, _, labels): &(_, _, Vec<usize>)| {
            if labels.is_empty() {
                0.0
            } else {
                commonest.next().map_or(0.0, |&label| label as f64)
            }
        };
        let mut point: Vec<f64> = self.inputs.iter().map(start).collect();
        for ((input, label), &x) in self.sources().zip(inner) {
            point[input] =
                label.map_or(x, |label| if x == 1.0 { label as f64 } else { point[input] });
        }
        for (x, (_, input, _)) in point.iter_mut().zip(&self.inputs) {
            if let Some(Input::Log(low, high)) = *input {
                *x = (low.signum() * *x).exp().copysign(low).clamp(low, high);
            }
        }
        point
    }

    /// The sign of the user's `input`, if it is a `log` one.
    fn log_sign(&self, input: usize) -> Option<f64> {
        if let Some(Input::Log(low, _)) = self.inputs[input].1 { Some(low.signum()) } else { None }
    }

    /// The user's domain and its network, from those of the models.
    pub fn restore(&self, domain: &Domain, inner: Network) -> Result<(Domain, Network)> {
        let (mut kinds, mut frames) = (
            vec![Input::Real(0.0, 0.0); self.inputs.len()],
            vec![Frame::IDENTITY; self.inputs.len()],
        );
        for (place, (input, label)) in self.sources().enumerate() {
            kinds[input] =
                self.inputs[input].1.clone().unwrap_or_else(|| domain.inputs()[place].clone());
            frames[input] = match (label, self.log_sign(input)) {
                (None, None) => inner.frames[place],
                (_, sign) => Frame { centre: 0.0, scale: sign.unwrap_or(1.0) },
            };
        }
        let domain =
            Domain::with_inputs(self.inputs.iter().map(|input| input.0.clone()).zip(kinds))?;
        if self.commonest.is_empty()
            && (0..self.inputs.len()).all(|input| self.log_sign(input).is_none())
        {
            return Ok((domain, inner));
        }
        let mut builder = Builder::new(frames);
        let mapped = self.sources().zip(&inner.frames).map(|((input, label), frame)| {
            if let Some(sign) = self.log_sign(input) {
                let log = builder.activate(Activation::Log, input as Value);
                return builder.affine(&[(log, sign * frame.scale)], frame.apply(0.0));
            }
            let Some(label) = label else { return input as Value };
            let [from, beyond] = [0.5, -0.5].map(|offset| {
                let shifted = builder.affine(&[(input as Value, 1.0)], offset - label as f64);
                builder.activate(Activation::Step, shifted)
            });
            builder.affine(&[(from, frame.scale), (beyond, -frame.scale)], frame.apply(0.0))
        });
        let mapped = mapped.collect();
        let outputs = builder.embed(&inner, mapped);
        Ok((domain, builder.finish(outputs)))
    }
}

/// The rows of each label of `column` that have results. Nothing could be learned of one with none.
fn count_rows(
    column: &Column,
    targets: &[Column],
    warnings: &mut Vec<String>,
) -> Result<Vec<usize>> {
    /// With fewer, a label's own error hardly shows in that of all the rows.
    const FEW_ROWS: usize = 5;
    let (name, labels) = (excerpt(&column.name), &column.labels);
    check_labels(&column.name, labels.len())?;
    if let [only] = &labels[..] {
        return Err(Error::format(format!(
            "`{name}` is `{}` in every row; leave it out of the inputs",
            excerpt(only)
        )));
    }
    let mut counts = vec![0; labels.len()];
    for (row, &cell) in column.cells.iter().enumerate().filter(|(_, cell)| **cell >= 0.0) {
        let has_results = targets.iter().all(|target| target.cells[row].is_finite());
        counts
            .get_mut(cell as usize)
            .into_iter()
            .for_each(|count| *count += usize::from(has_results));
    }
    for (index, (label, &count)) in labels.iter().zip(&counts).enumerate() {
        let shown = excerpt(label);
        if count == 0 {
            return Err(Error::format(format!(
                "no row with a result has the label `{shown}` in `{name}`"
            )));
        } else if let Some(twin) =
            labels[..index].iter().find(|other| other.to_lowercase() == label.to_lowercase())
        {
            warnings.push(format!(
                "`{name}` has both `{}` and `{shown}`, which count as two labels",
                excerpt(twin)
            ));
        } else if count < FEW_ROWS {
            warnings.push(format!(
                "few rows have the label `{shown}` in `{name}`, so the error there is unsure"
            ));
        }
    }
    Ok(counts)
}
