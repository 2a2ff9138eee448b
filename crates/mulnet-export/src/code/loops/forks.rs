//! A model with regions: a routine for each of its networks, and functions that branch between them.

use mulnet_runtime::{base::error::Result, network::Regions};

use super::{
    functions::domain,
    routine::Routine,
    writer::{Language, Phrase, Type, Writer},
};
use crate::code::{job::Job, kernel::Kernel};

const PARAMETERS: [(Type, &str); 2] = [(Type::Reals, "points"), (Type::Results, "y")];

#[derive(Default)]
pub(crate) struct Forks {
    /// It ends with the function `{name}_point_run`, and one like it for each derivative.
    pub text: String,
    pub kernels: Vec<Kernel>,
    /// The most numbers that a point keeps on the stack.
    pub reals_per_point: usize,
    nodes: usize,
}

impl Forks {
    pub fn new(job: &Job, language: &dyn Language) -> Result<Self> {
        let mut this = Self::default();
        this.reals_per_point = this.add(job, job.regions, language, Some("point"))?.1;
        for (order, role) in job.derivatives() {
            let derived = job.regions.derived(&|network| network.derivative(order))?;
            this.add(job, &derived, language, Some(role))?;
        }
        // Derivatives look up which inputs were clamped.
        this.text.extend((job.order > 0 && job.clamps()).then(|| domain(job, language)));
        Ok(this)
    }

    /// Returns the name of the function that it adds for `regions`, and its numbers on the stack. The
    /// first of a tree has a `role`.
    fn add(
        &mut self,
        job: &Job,
        regions: &Regions,
        language: &dyn Language,
        role: Option<&str>,
    ) -> Result<(String, usize)> {
        self.nodes += 1;
        let own = job.of_node(regions, role.is_some(), format!("{}_part{}", job.name, self.nodes));
        let routine = Routine::for_job(&own)?.0;
        let parts = [
            domain(&own, language),
            routine.tables(language),
            routine.functions(&own, language, "point", 1),
        ];
        self.text += &parts.join("\n");
        self.kernels.extend(&routine.kernels);
        let (network, mut reals) = (format!("{}_point_run", own.name), routine.reals_per_point());
        let Some(sides) = &regions.sides else { return Ok((network, reals)) };

        let mut branches = Vec::new();
        for (side, test) in sides.iter().zip(["passed[0] <= 0.0", "passed[0] > 0.0"]) {
            let Some(side) = side else { continue };
            let (function, below) = self.add(job, side, language, None)?;
            branches.push((test, function));
            reals = reals.max(below);
        }
        let name =
            role.map_or(format!("{}_fork", own.name), |role| format!("{}_{role}_run", job.name));
        let (mut code, passed) = (Writer::new(language, 1), regions.network.outputs.len());
        code.block(Phrase::Function(&name, &PARAMETERS, 1), |code| {
            code.say(Phrase::Declare(Type::Slots(1), "passed", &[passed]));
            code.line(&format!("{network}(points, passed);"));
            code.repeat("output", regions.width(), |code| {
                code.set("y[output]", code.phrase(Phrase::Nan))
            });
            for (test, function) in &branches {
                let inputs = code.phrase(Phrase::Rest("passed", "1", None));
                code.block(Phrase::If(test), |code| {
                    code.line(&format!("{function}({inputs}, y);"))
                });
            }
        });
        self.text += &code.text;
        Ok((name, reals + passed))
    }
}
