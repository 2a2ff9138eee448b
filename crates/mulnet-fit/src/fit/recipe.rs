//! The choice of a learner, of shapers and of the shares of the error, as plain data.

use mulnet_runtime::accuracy::tolerance::Measure;

use crate::{
    learn::{LearnerKind, SeriesKind, Shares},
    problem::{FunctionKind, Goal, Method, Problem},
    regress::Family,
    shape::Shaper,
};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Recipe {
    pub learner: LearnerKind,
    pub shares: Shares,
    /// Each gets the network of the one before, and keeps it unless it can do better.
    pub shapers: Vec<Shaper>,
    /// The rounds of learning and checking after which more are not worth their calls.
    pub rounds: u64,
    /// The calls that it must leave to the next recipe, in case it fails.
    pub withheld: usize,
    /// The error reached, times this, is a tolerance that the next fit will meet with other checks.
    pub headroom: f64,
}

/// Learning a function more closely than this only to spare a level would chase its rounding.
const FINEST_ERROR: f64 = 1e-13;
/// A train needs about this many calls to show whether it converges.
const LEAST_FOR_A_TRAIN: usize = 200;

/// The recipes to try in turn. All but the last may give up.
pub(super) fn choose(problem: &Problem) -> Vec<Recipe> {
    if !problem.has_cells() {
        return vec![series(problem)];
    }
    train_for_cells(problem).into_iter().chain([cells(problem)]).collect()
}

fn cells(problem: &Problem) -> Recipe {
    let finest = FINEST_ERROR / problem.tolerance.tol;
    // When calls are cheap, the reference's share is small so that the network can have the rest. A
    // mean lies well below the largest error, which the share bounds.
    let share = match (problem.tolerance.measure.is_mean(), problem.budget.is_cheap) {
        (true, _) => 0.5,
        (false, true) if problem.is_minimax() => finest.clamp(0.002, 0.08),
        (false, false) if problem.is_minimax() => finest.clamp(0.02, 0.25),
        (false, true) => 0.08,
        (false, false) => 0.25,
    };
    Recipe {
        learner: LearnerKind::Cells,
        shares: Shares { target: share, passing: share },
        shapers: match problem.goal {
            Goal::Depth => vec![Shaper::LeastDepth],
            _ if problem.is_pure => vec![Shaper::Polynomial],
            _ => vec![Shaper::Polynomial, Shaper::Pieces],
        },
        // Each miss leads to a finer grid there, so this many rounds of them mean an endless supply.
        rounds: 60,
        withheld: 0,
        headroom: 1.5,
    }
}

/// A train takes about n·r² calls for three inputs, and a grid n³. But a formula's calls are free,
/// and each of a train's many small batches would be a round of asking.
fn train_for_cells(problem: &Problem) -> Option<Recipe> {
    let (budget, measure) = (&problem.budget, problem.tolerance.measure);
    // Two thirds of a small budget stay with the grids.
    let learning = budget.calls - budget.kept_back;
    // A train has one absolute error, which is a relative one of what a logarithm stands for.
    let outputs = &problem.chart.outputs;
    let is_in_logarithms =
        !outputs.is_empty() && outputs.iter().all(|own| own.log.is_some() && !own.underflows);
    let is_worth_a_try = problem.domain.dimension() == 3
        && problem.method.is_none()
        && problem
            .chart
            .axes
            .iter()
            .all(|axis| !axis.input.is_whole() && !axis.input.is_infinite())
        && problem.function == FunctionKind::Batches
        && (measure != Measure::Relative || is_in_logarithms)
        && learning / 3 >= LEAST_FOR_A_TRAIN;
    is_worth_a_try.then(|| Recipe {
        learner: LearnerKind::TrainForCells,
        // Passing leaves two fifths of the tolerance for the network.
        shares: Shares { target: if measure.is_mean() { 0.2 } else { 0.04 }, passing: 0.564 },
        rounds: 3,
        withheld: learning - learning / 3,
        ..cells(problem)
    })
}

fn series(problem: &Problem) -> Recipe {
    let family = match problem.method {
        Some(Method::Sparse) => Some(SeriesKind::Sparse),
        Some(Method::TensorTrain) => Some(SeriesKind::TensorTrain),
        _ => None,
    };
    // The learner sees few points, and the checks search and have a margin, so they find far more.
    let (target, passing) = match (problem.tolerance.measure.is_mean(), problem.budget.is_cheap) {
        (true, _) => (0.35, 0.85),
        (false, true) => (0.1, 0.6),
        (false, false) => (0.05, 0.75),
    };
    let regressions: &[Shaper] = match (problem.method, problem.goal) {
        (Some(Method::Ridge), _) => &[Shaper::Units(Family::Ridge)],
        (Some(Method::Grown), _) => &[Shaper::Units(Family::Grown)],
        (None, Goal::Size) if problem.is_pure => &[Shaper::Units(Family::Grown)],
        (None, Goal::Size) => &[Shaper::Units(Family::Ridge), Shaper::Units(Family::Grown)],
        _ => &[],
    };
    Recipe {
        // Logarithms and roots are not sums and products.
        learner: LearnerKind::Series { family, has_charts: !problem.is_pure },
        shares: Shares { target, passing },
        shapers: [&[Shaper::Pruned], regressions].concat(),
        rounds: 12,
        withheld: 0,
        headroom: 3.0,
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::geometry::domain::Domain;

    use super::*;
    use crate::problem::Options;

    const FORMULA: FunctionKind = FunctionKind::Formula { cost: 10, outputs: 1 };

    fn recipes(inputs: usize, function: FunctionKind, set: fn(&mut Options)) -> Vec<Recipe> {
        let domain = Domain::new((0..inputs).map(|input| (format!("x{input}"), 0.0, 1.0)));
        let mut options = Options::new(domain.unwrap());
        set(&mut options);
        choose(&Problem::new(&options, function).unwrap())
    }

    fn learners(inputs: usize, function: FunctionKind, set: fn(&mut Options)) -> Vec<LearnerKind> {
        recipes(inputs, function, set).iter().map(|recipe| recipe.learner).collect()
    }

    #[test]
    fn only_a_callable_of_three_inputs_is_first_tried_as_a_train() {
        use LearnerKind::{Cells, TrainForCells};
        assert_eq!(learners(3, FunctionKind::Batches, |_| {}), [TrainForCells, Cells]);
        assert_eq!(learners(3, FunctionKind::Batches, |o| o.max_calls = Some(500)), [Cells]);
        assert_eq!(learners(3, FunctionKind::Asking, |_| {}), [Cells]);
        assert_eq!(learners(3, FORMULA, |_| {}), [Cells]);
        assert_eq!(learners(2, FunctionKind::Batches, |_| {}), [Cells]);
    }

    #[test]
    fn a_budget_too_small_for_a_grid_goes_to_a_series() {
        let chosen = learners(3, FunctionKind::Batches, |o| o.max_calls = Some(20));
        assert_eq!(chosen, [LearnerKind::Series { family: None, has_charts: true }]);
    }

    #[test]
    fn a_smooth_fit_has_no_pieces_charts_or_cosines() {
        for inputs in [1, 2, 3, 5, 20] {
            let set = |o: &mut Options| (o.smooth, o.goal) = (true, Goal::Size);
            for Recipe { learner, shapers, .. } in recipes(inputs, FunctionKind::Batches, set) {
                assert!(!matches!(learner, LearnerKind::Series { has_charts: true, .. }));
                assert!(
                    !shapers.contains(&Shaper::Pieces)
                        && !shapers.contains(&Shaper::Units(Family::Ridge))
                );
            }
        }
    }
}
