//! Choosing among the kinds of model and their stages by held-out error, without being flattered.
//!
//! Every kind runs on every fold, which also chooses its own changes of variable. The stages and
//! the blend that predict a fold are picked on the *other* folds, so the pooled errors are those of
//! the whole procedure, choice included. Only a process takes its changes and its profile from all the
//! first rows, since that search is too dear to repeat. Each fold tunes it again.

use std::ops::Range;

use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::{error::Result, float::rms, parallel::thread_count, progress::Watch},
    geometry::region::grid_points,
};

use super::{
    candidate::{Regression, Regressor, Stagewise},
    changes::{Changes, may_bend},
    diagnose::spread,
    folds::Fold,
    rows::{Response, Rows},
};
use crate::{
    chart::change::OutputChange,
    numerics::{
        threads::parallel_map,
        vectors::{add_scaled, dot},
    },
    regress::{
        Family, GridFit, Observations, by_columns,
        kernel::{TUNING_ROWS, Tuning},
    },
};

/// All kinds run on this many folds first, or on as many as hold [`PILOT_ROWS`].
const PILOT_FOLDS: usize = 2;
const PILOT_ROWS: usize = 40;
/// A kind whose squared error is this many times the leader's there goes no further.
const HOPELESS: f64 = 4.0;
/// Once a kind is within this share of the values, others are not tried.
const UNBEATABLE: f64 = 1e-11;
/// An error above this share of the values' spread is poor.
const POOR: f64 = 0.1;
/// A stage counts as a gain if it lowers the squared error by this share.
const GAIN: f64 = 0.002;
/// Up to this ratio of the held-out error to that at a model's own rows, the former can be trusted.
const SURE_GAP: f64 = 2.2;
/// The most accuracy that is given up for an error that can be trusted: the first factor, or the
/// second while the error stays below [`AMPLE`] times the values.
const MAX_SACRIFICE: [f64; 2] = [100.0, 1e5];
const AMPLE: f64 = 1e-5;
/// An error below this share of the values is rounding.
const EXACT: f64 = 1e-13;
/// The rows of its own at which a model's error is measured.
const OWN_ROWS: usize = 1000;
/// A spline follows noise and makes the network impure, so it must divide the squared error by this,
/// and on its own.
const SPLINE_GAIN: f64 = 2.0;
/// A process that only gives the shape of the error bars is tuned on so many rows.
const ROWS_FOR_A_BAND: usize = 100;
/// Blends have weights in multiples of one over this.
const PARTS: usize = 4;
/// Few held-out runs often favour another kind by luck. To replace a process, it must lower the logarithm
/// of the squared error by this over their number.
const LUCK: f64 = 60.0;
/// Each further member of a blend must lower the squared error by this share.
const MEMBER_PRICE: f64 = 0.003;

pub(super) struct CrossValidation<'a> {
    pub rows: &'a Rows,
    pub values: &'a [f64],
    pub folds: &'a [Fold],
    pub kinds: &'a [Regressor],
    /// A mean squared error that is as good as none.
    pub enough: f64,
    /// Whether a process chose the rows, and is to be preferred.
    pub is_designed: bool,
    pub seed: u64,
    pub threads: usize,
}

/// One part of the final model.
pub(super) struct Member {
    pub kind: Regressor,
    pub changes: Changes,
    pub shape: Regression,
    pub weight: f64,
}

pub(super) struct Ensemble {
    pub members: Vec<Member>,
    /// Rows, each with a prediction that owes nothing to it.
    pub held_out: Vec<(usize, f64)>,
    /// Those of the process whose posterior shapes the error bars.
    pub posterior: (Changes, Tuning),
}

struct PathPoint {
    shape: Regression,
    /// Prediction minus truth at the held-out rows, times their weights.
    errors: Vec<f64>,
    squared_error: f64,
    /// What `squared_error` would be if those rows were fitted like the model's own.
    own_error: f64,
}

/// The stages of one kind, for each fold so far.
struct ModelPath {
    kind: Regressor,
    /// For every fold.
    changes: Vec<Changes>,
    /// That of a process on all rows.
    tuning: Option<Tuning>,
    paths: Vec<Vec<PathPoint>>,
}

/// What an entry gives to a blend.
#[derive(Clone, Copy)]
struct Share {
    stage: usize,
    weight: f64,
}

impl Ensemble {
    /// Its held-out RMS error, in the scaled units of its `target`.
    pub fn error(&self, rows: &Rows, target: &Response) -> f64 {
        rms(self
            .held_out
            .iter()
            .map(|&(row, found)| rows.weights[row] * (found - target.values[row])))
    }
}

impl Member {
    /// The inputs of two levels that it curves in. No row can have told it how.
    pub fn bent_inputs(&self, rows: &Rows) -> Vec<usize> {
        let is_bent = |&input: &usize| {
            let is_plain = self.changes.output == OutputChange::Plain;
            let is_straight =
                self.shape.degree(input).is_some_and(|degree| degree == 0 || is_plain);
            rows.inputs[input].has_two_levels && !is_straight
        };
        (0..rows.inputs.len()).filter(is_bent).collect()
    }

    /// If all inputs have two levels, the polynomial that is linear in each and has the member's values
    /// at every combination of them.
    fn expanded(self, rows: &Rows) -> Self {
        let is_factorial = rows.inputs.iter().all(|input| input.has_two_levels);
        if !is_factorial || !may_bend(rows) || self.bent_inputs(rows).is_empty() {
            return self;
        }
        let axes: Vec<_> =
            (0..rows.inputs.len()).map(|input| self.changes.ends(rows, input)).collect();
        let corners = by_columns(&grid_points(&axes), axes.len());
        let values = self.changes.undo(self.shape.predict(&corners));
        let grid =
            GridFit::new(&Observations::new(corners, values)).expect("the corners are a grid");
        let (setting, output) = (GridFit::SETTINGS - 1, OutputChange::Plain);
        let shape = Regression::Grid(grid.expansion(setting), setting);
        Self { shape, changes: Changes { output, is_relative: false, ..self.changes }, ..self }
    }
}

impl ModelPath {
    /// A path that ended early stays at its last stage.
    fn stage(&self, fold: usize, stage: usize) -> &PathPoint {
        &self.paths[fold][stage.min(self.paths[fold].len() - 1)]
    }

    /// The earliest stage that is about the best on `folds`, and its squared error.
    fn best(&self, folds: &[usize], enough: f64) -> (usize, f64) {
        self.least(folds, enough, |error, _| error)
    }

    /// Drops the last stages, if their error cannot be measured. On clean rows they follow their own
    /// rows far better than fresh ones. Their error then sits in a few lonely corners, where
    /// cross-validation misjudges it by ten times or more. So they must be much better to stay.
    ///
    /// `size` is the sum of the squares of the held-out values.
    fn drop_doubtful(&mut self, folds: &[usize], enough: f64, size: f64) {
        let doubted = |error: f64, own: f64| {
            let [plain, ample] = MAX_SACRIFICE.map(|factor| factor * factor * error);
            let most = plain.max(ample.min(AMPLE.powi(2) * size));
            let excess = error / (SURE_GAP.powi(2) * own);
            if error <= enough { error } else { (error * excess.powi(6).max(1.0)).min(most) }
        };
        let (best, error) = self.best(folds, enough);
        let sure = self.least(folds, enough, doubted).0;
        if error <= EXACT.powi(2) * size {
            // An exact polynomial takes no more terms, and one fold may have needed a round more.
            for path in self.paths.iter_mut().filter(|_| self.kind == Regressor::Sparse) {
                path.drain(..path.len() - 1);
            }
        } else if sure < best && self.kind != Regressor::Grid {
            self.paths.iter_mut().for_each(|path| path.truncate(sure + 1));
        }
    }

    /// The earliest stage with about the least `cost` of its held-out and own squared errors.
    fn least(&self, folds: &[usize], enough: f64, cost: impl Fn(f64, f64) -> f64) -> (usize, f64) {
        let stages = folds.iter().map(|&fold| self.paths[fold].len()).max().unwrap_or(0);
        let mut best = (0, f64::INFINITY);
        for stage in 0..stages {
            let sum =
                |of: fn(&PathPoint) -> f64| folds.iter().map(|&f| of(self.stage(f, stage))).sum();
            let error = cost(sum(|stage| stage.squared_error), sum(|stage| stage.own_error));
            if error.max(enough) < (1.0 - GAIN) * best.1 {
                best = (stage, error.max(enough));
            }
        }
        best
    }
}

impl CrossValidation<'_> {
    /// Moves the progress on by `share`.
    pub fn run(&self, watch: &mut Watch, share: f64) -> Result<Ensemble> {
        let (all, origin): (Vec<usize>, _) =
            ((0..self.folds.len()).collect(), watch.progress.fraction);
        watch.progress.stage = "trying changes of variable";
        let changes = self.changes(watch)?;
        let is_ample = |&count: &usize| self.held(&all[..count]) >= PILOT_ROWS;
        let pilot = (PILOT_FOLDS..all.len()).find(is_ample).unwrap_or(all.len());
        let [mut entries, behind] = self.pilot(changes, pilot, watch, 0.6 * share)?;
        let tuned = |entry: &ModelPath| Some((entry.changes[0].clone(), entry.tuning.clone()?));
        let posterior = entries.iter().chain(&behind).find_map(tuned);
        let step = 0.35 * share / entries.len() as f64;
        for entry in &mut entries {
            self.trace(entry, pilot..all.len(), watch)?;
            watch.progress.fraction += step;
        }
        entries.retain(|entry| entry.paths.len() == all.len());
        // The leaders may have failed on a later fold. Those behind then get their turn.
        let rate =
            |entry: &ModelPath, folds: &[usize]| entry.best(folds, 0.0).1 / self.held(folds) as f64;
        for mut entry in behind {
            if entries.iter().all(|leader| rate(leader, &all) > rate(&entry, &all[..pilot])) {
                self.trace(&mut entry, pilot..all.len(), watch)?;
                entries.extend((entry.paths.len() == all.len()).then_some(entry));
            }
        }
        let held = self.folds.iter().flat_map(|fold| &fold.test);
        let size = held.map(|&row| self.values[row].powi(2)).sum();
        let enough = self.enough * self.held(&all) as f64;
        entries.iter_mut().for_each(|entry| entry.drop_doubtful(&all, enough, size));

        let mut held_out = Vec::new();
        for (index, fold) in self.folds.iter().enumerate() {
            let others: Vec<usize> = all.iter().copied().filter(|&other| other != index).collect();
            let mut errors = vec![0.0; fold.test.len()];
            for (entry, Share { stage, weight }) in
                entries.iter().zip(self.blend(&entries, &others))
            {
                add_scaled(&mut errors, weight, &entry.stage(index, stage).errors);
            }
            let predict = |(&row, error): (&usize, f64)| {
                (row, self.values[row] + error / self.rows.weights[row])
            };
            held_out.extend(fold.test.iter().zip(errors).map(predict));
        }
        watch.progress.stage = "fitting all rows";
        watch.tick()?;
        let winners = entries.iter().zip(self.blend(&entries, &all));
        let winners = winners.filter(|(_, share)| share.weight > 0.0);
        let members =
            parallel_map(self.threads, winners, |(entry, share)| self.finish(entry, share));
        let posterior = match posterior {
            Some(found) => found,
            None => members[0].changes.for_kernel(
                self.rows,
                self.values,
                (ROWS_FOR_A_BAND, false),
                self.threads,
                watch,
            )?,
        };
        watch.progress.fraction = origin + share;
        Ok(Ensemble { members, held_out, posterior })
    }

    /// The changes of variable of each fold.
    ///
    /// A logarithm that only a few folds want is dropped. Those are typically the folds that hold out
    /// the rows in its tail, where it then fails, and one such row would decide the whole choice.
    fn changes(&self, watch: &mut Watch) -> Result<Vec<Changes>> {
        let choose = |fold: &Fold, plain: &[usize]| {
            Changes::choose(self.rows, self.values, &fold.train, plain).1
        };
        let mut wishes = Vec::new();
        for folds in self.folds.chunks(thread_count(self.threads)) {
            watch.tick()?;
            wishes.extend(parallel_map(self.threads, folds, |fold| choose(fold, &[])));
        }
        let votes = |input: usize| wishes.iter().filter(|wish| wish.inputs[input].is_log).count();
        let outvoted: Vec<usize> =
            (0..self.rows.inputs.len()).filter(|&input| 2 * votes(input) < wishes.len()).collect();
        Ok(parallel_map(self.threads, self.folds.iter().zip(wishes), |(fold, wish)| {
            let is_outvoted = outvoted.iter().any(|&input| wish.inputs[input].is_log);
            if is_outvoted { choose(fold, &outvoted) } else { wish }
        }))
    }

    /// Runs every kind on the first `count` folds. Returns those that have a chance, and the others.
    fn pilot(
        &self,
        mut changes: Vec<Changes>,
        count: usize,
        watch: &mut Watch,
        share: f64,
    ) -> Result<[Vec<ModelPath>; 2]> {
        let folds: Vec<usize> = (0..count).collect();
        let mean_square = dot(self.values, self.values) / self.values.len() as f64;
        let [enough, unbeatable, poor] =
            [self.enough, UNBEATABLE.powi(2) * mean_square, (POOR * spread(self.values)).powi(2)]
                .map(|square| square * self.held(&folds) as f64);
        let (mut rated, mut leader) = (Vec::new(), f64::INFINITY);
        let mut enter = |kind, changes: &[Changes], watch: &mut Watch| -> Result<f64> {
            let mut entry =
                ModelPath { kind, changes: changes.into(), tuning: None, paths: Vec::new() };
            if kind == Regressor::Kernel {
                watch.progress.stage = "tuning a Gaussian process";
                let (own, tuning) = changes[0].for_kernel(
                    self.rows,
                    self.values,
                    (TUNING_ROWS, true),
                    self.threads,
                    watch,
                )?;
                let of_fold = |other: &Changes| Changes { range: other.range, ..own.clone() };
                (entry.changes, entry.tuning) =
                    (changes.iter().map(of_fold).collect(), Some(tuning));
            }
            self.trace(&mut entry, 0..count, watch)?;
            if entry.paths.is_empty() {
                return Ok(f64::INFINITY);
            }
            let error = entry.best(&folds, enough).1;
            rated.push((error, entry));
            Ok(error)
        };
        for &kind in self.kinds {
            // A polynomial applies to every fold, so there is always a result.
            if leader <= enough.max(unbeatable) && kind != Regressor::Sparse {
                break;
            }
            if kind == Regressor::Spline {
                let choose = |fold: &Fold| Changes::for_spline(self.rows, self.values, &fold.train);
                enter(kind, &self.folds.iter().map(choose).collect::<Vec<_>>(), watch)?;
                continue;
            }
            let mut error = enter(kind, &changes, watch)?;
            // If even a large polynomial fits poorly, the small ones that chose the changes were
            // blind. A length or a speed is often like that, while its square is smooth.
            let square = OutputChange::possible(self.values.iter().copied())
                .into_iter()
                .find(|output| matches!(output, OutputChange::Square { .. }))
                .filter(|&square| changes[0].output != square && may_bend(self.rows));
            if let Some(output) = square.filter(|_| kind == Regressor::Sparse && error > poor) {
                let squared: Vec<_> = changes
                    .iter()
                    .map(|c| Changes { output, is_relative: false, ..c.clone() })
                    .collect();
                let rival = enter(kind, &squared, watch)?;
                if HOPELESS * rival < error {
                    changes = squared;
                }
                error = error.min(rival);
            }
            leader = leader.min(error);
            watch.progress.fraction += share / self.kinds.len() as f64;
        }
        let has_chance = |(error, entry): &(f64, ModelPath)| {
            // A spline and a tuned process are cheap, and the leader's best stage may yet be dropped as doubtful.
            *error <= HOPELESS * leader
                || matches!(entry.kind, Regressor::Spline | Regressor::Kernel)
                || (entry.kind == Regressor::Sparse && self.kinds[0] == Regressor::Grid)
        };
        let parts: [Vec<_>; 2] = rated.into_iter().partition(has_chance).into();
        Ok(parts.map(|part| part.into_iter().map(|pair| pair.1).collect()))
    }

    fn held(&self, folds: &[usize]) -> usize {
        folds.iter().map(|&fold| self.folds[fold].test.len()).sum()
    }

    /// Runs an entry on more folds side by side, until its stages stop gaining.
    fn trace(&self, entry: &mut ModelPath, folds: Range<usize>, watch: &mut Watch) -> Result<()> {
        let (kind, changes, tuning) = (entry.kind, entry.changes.clone(), entry.tuning.clone());
        watch.progress.stage = match kind {
            Regressor::Sparse | Regressor::Grid => "trying polynomials",
            Regressor::Units(Family::Grown) => "trying grown networks",
            Regressor::Units(Family::Ridge) => "trying ridge sums",
            Regressor::Kernel => "trying a Gaussian process",
            Regressor::Spline => "trying a spline",
        };
        let start = |fold: usize| -> Option<(usize, Stagewise, [Mat<f64>; 2])> {
            let (Fold { train, test }, changes) = (&self.folds[fold], &changes[fold]);
            let seed = self.seed.wrapping_mul(1000).wrapping_add(fold as u64);
            let learner =
                kind.start((changes, tuning.as_ref()), self.rows, self.values, train, seed)?;
            let own = &train[..train.len().min(OWN_ROWS)];
            Some((fold, learner, [test, own].map(|at| changes.points(self.rows, at))))
        };
        let started = parallel_map(self.threads, folds.clone(), start);
        let Some(mut running) = started.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        entry.paths.resize_with(folds.end, Vec::new);
        let all: Vec<usize> = (0..folds.end).collect();
        let enough = self.enough * self.held(&all) as f64;
        // Later folds go at least as far as the best stage of the earlier ones.
        let least = entry.best(&all[..folds.start], 0.0).0;
        for stage in 0.. {
            watch.tick()?;
            let advanced = parallel_map(self.threads, running, |(fold, mut learner, points)| {
                let shape = (stage == 0 || learner.advance()).then(|| learner.shape())?;
                let Fold { train, test } = &self.folds[fold];
                let [errors, own] =
                    [(&points[0], test), (&points[1], train)].map(|(points, at)| {
                        let fitted = changes[fold].undo(shape.predict(points)).into_iter().zip(at);
                        fitted
                            .map(|(fit, &row)| self.rows.weights[row] * (fit - self.values[row]))
                            .collect::<Vec<_>>()
                    });
                let squared_error = dot(&errors, &errors);
                let own_error = dot(&own, &own) / own.len() as f64 * errors.len() as f64;
                let stage = PathPoint { shape, errors, squared_error, own_error };
                Some((stage, (fold, learner, points)))
            });
            running = Vec::new();
            for (stage, runner) in advanced.into_iter().flatten() {
                entry.paths[runner.0].push(stage);
                running.push(runner);
            }
            let (best, error) = entry.best(&all, enough);
            let is_done = stage >= best && error <= enough;
            let patience = if folds.start > 0 && best <= least { 2 } else { kind.patience() };
            if running.is_empty() || is_done || stage >= best + patience && kind != Regressor::Grid
            {
                break;
            }
        }
        Ok(())
    }

    /// Each entry's best stage on `folds`, and the weights whose blend errs least there.
    fn blend(&self, entries: &[ModelPath], folds: &[usize]) -> Vec<Share> {
        let enough = self.enough * self.held(folds) as f64;
        let stages: Vec<usize> = entries.iter().map(|entry| entry.best(folds, enough).0).collect();
        let overlap = Mat::from_fn(entries.len(), entries.len(), |a, b| {
            let errors =
                |entry: usize, fold: usize| &entries[entry].stage(fold, stages[entry]).errors;
            folds.iter().map(|&fold| dot(errors(a, fold), errors(b, fold))).sum::<f64>()
        });
        let digits = |code: usize| -> Vec<usize> {
            (0..entries.len() as u32)
                .map(|place| code / (PARTS + 1).pow(place) % (PARTS + 1))
                .collect()
        };
        let cost = |parts: &Vec<usize>| {
            let pairs = (0..parts.len()).flat_map(|a| (0..parts.len()).map(move |b| (a, b)));
            let sum: f64 = pairs.map(|(a, b)| (parts[a] * parts[b]) as f64 * overlap[(a, b)]).sum();
            let members = parts.iter().filter(|&&part| part > 0).count();
            let error = (sum / (PARTS * PARTS) as f64).max(enough).max(f64::MIN_POSITIVE);
            let spline = entries.iter().zip(parts).find(|pair| pair.0.kind == Regressor::Spline);
            let price = match spline.map_or(0, |pair| *pair.1) {
                0 => 1.0,
                PARTS => SPLINE_GAIN,
                _ => f64::INFINITY,
            };
            let kernel = entries.iter().zip(parts).find(|pair| pair.0.kind == Regressor::Kernel);
            let others = kernel.filter(|_| self.is_designed).map_or(0, |pair| PARTS - pair.1);
            let luck = (LUCK * others as f64 / (PARTS * self.held(folds).max(1)) as f64).exp();
            luck * price * error * (1.0 + MEMBER_PRICE * members as f64)
        };
        let splits = (0..(PARTS + 1).pow(entries.len() as u32)).map(digits);
        let splits = splits.filter(|parts| parts.iter().sum::<usize>() == PARTS);
        let parts = splits.min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("one entry is left");
        let share = |(stage, part)| Share { stage, weight: part as f64 / PARTS as f64 };
        stages.into_iter().zip(parts).map(share).collect()
    }

    /// Fits the median fold's model to all rows. A fresh start could end in another local minimum, about
    /// which the held-out errors would say nothing.
    fn finish(&self, entry: &ModelPath, Share { stage, weight }: Share) -> Member {
        let changes = &entry.changes;
        let all: Vec<usize> = (0..self.rows.len()).collect();
        let plain = Changes::none(self.rows, self.values, &all);
        let possible = OutputChange::possible(self.values.iter().copied());
        let error = |&fold: &usize| {
            entry.stage(fold, stage).squared_error / self.folds[fold].test.len() as f64
        };
        let mut folds: Vec<usize> = (0..self.folds.len()).collect();
        folds.sort_by(|a, b| error(a).total_cmp(&error(b)));
        folds.rotate_left((self.folds.len() - 1) / 2);
        // A held-out row may rule out a fold's change of the target.
        let usable = folds.iter().find(|&&fold| possible.contains(&changes[fold].output));
        let fold = *usable.unwrap_or(&folds[0]);
        let shape = &entry.stage(fold, stage).shape;
        let refitted = |changes: Changes| {
            (shape.refitted(&changes, self.rows, self.values, self.seed), changes)
        };
        let (shape, changes) = match usable {
            _ if entry.kind == Regressor::Spline => {
                refitted(Changes::for_spline(self.rows, self.values, &all))
            }
            Some(_) => refitted(Changes { range: plain.range, ..changes[fold].clone() }),
            None => (shape.clone(), changes[fold].clone()),
        };
        Member { kind: entry.kind, changes, shape, weight }.expanded(self.rows)
    }
}
