//! An export whose options have been checked, and the forms that it can take.

use std::path::Path;

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::error::{Error, Result, named_choice},
    eval::Outside,
    geometry::{input::Input, region::Span},
    model::Model,
    network::{Network, Regions},
};

named_choice! {
    /// The form that a model is exported in.
    pub enum Target("target") {
        /// C99 that is also C++, with a header beside it.
        C = "c",
        /// A Rust module.
        Rust = "rust",
        /// A Python module. For a pure network it uses only `+`, `-` and `*`, and otherwise NumPy.
        Python = "python",
        /// An ONNX graph with a dynamic batch.
        Onnx = "onnx",
        /// The plain layers of a multiplicative network or a multilayer perceptron, as JSON.
        Layers = "layers",
        /// A module of Fortran 2008.
        Fortran = "fortran",
        /// A unit for co-simulation by FMI 2.0, with a binary if a C compiler is found.
        Fmu = "fmu",
    }
}

impl Target {
    pub(super) fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("c" | "cc" | "cpp" | "cxx") => Ok(Self::C),
            Some("rs") => Ok(Self::Rust),
            Some("f90") => Ok(Self::Fortran),
            Some("fmu") => Ok(Self::Fmu),
            Some("py") => Ok(Self::Python),
            Some("onnx") => Ok(Self::Onnx),
            Some("json") => Ok(Self::Layers),
            _ => Err(Error::argument(format!(
                "the name {} does not say what to export; end it in .c, .rs, .f90, .py, .onnx, \
                 .fmu or .json, or name the target with `to`",
                path.display()
            ))),
        }
    }
}

pub(super) struct Job<'a> {
    pub model: &'a Model,
    /// The model's, or a part of them, and the range of each of their inputs.
    pub regions: &'a Regions,
    pub spans: Vec<Span>,
    pub name: String,
    pub precision: Precision,
    /// The highest order of the derivatives that get a function.
    pub order: usize,
    pub outside: Option<Outside>,
}

impl Job<'_> {
    pub fn network(&self) -> &Network {
        &self.regions.network
    }

    /// The job of one of the nodes of a tree. Only the first has the model's domain to check.
    pub fn of_node<'b>(&'b self, regions: &'b Regions, is_first: bool, name: String) -> Job<'b> {
        let anywhere = || vec![Span::ALL; regions.network.frames.len()];
        let (spans, outside) =
            if is_first { (self.spans.clone(), self.outside) } else { (anywhere(), None) };
        Job {
            model: self.model,
            regions,
            spans,
            name,
            precision: self.precision,
            order: 0,
            outside,
        }
    }

    /// The orders of the derivatives, with what their functions are named by.
    pub fn derivatives(&self) -> impl Iterator<Item = (usize, &'static str)> + use<> {
        (1..=self.order).zip(["slope", "curvature"])
    }

    pub fn input_names(&self) -> &[String] {
        self.model.domain().names()
    }

    /// For each input: its bounds, and the centre and scale of its map. Rounding keeps order, so a
    /// point of the domain that is rounded to the precision lies within the bounds rounded likewise.
    pub fn domain(&self) -> Vec<[f64; 4]> {
        let inputs = self.spans.iter().zip(&self.network().frames);
        inputs.map(|(span, frame)| [span.low, span.high, frame.centre, frame.scale]).collect()
    }

    /// For each input, a number that rounds it to a whole one when it is added and subtracted again, or
    /// 0 if it is real. There are none if all are.
    pub fn shifters(&self) -> Vec<f64> {
        let inputs = self.model.domain().inputs();
        let own =
            |input: &Input| if input.is_whole() { 1.5 / self.precision.epsilon() } else { 0.0 };
        let has_any =
            inputs.iter().any(Input::is_whole) && self.spans.iter().any(|&span| span != Span::ALL);
        inputs.iter().map(own).filter(|_| has_any).collect()
    }

    /// A header of C.
    pub fn guarded(&self, opening: &str, declarations: &str) -> String {
        let guard = format!("MULNET_EXPORT_{}_H", self.name);
        format!("{opening}\n#ifndef {guard}\n#define {guard}\n\n{declarations}\n#endif\n")
    }

    pub fn clamps(&self) -> bool {
        self.outside == Some(Outside::Clamp)
    }

    pub fn is_in_range(&self) -> bool {
        let fits = |number: &f64| self.precision.round(*number).is_finite();
        let can_round = |([low, high, ..], shifter): ([f64; 4], f64)| {
            shifter == 0.0 || 3.0 * high.max(-low) < shifter
        };
        self.domain().into_iter().zip(self.shifters()).all(can_round)
            && self.domain().into_iter().all(|[low, high, _, scale]| {
                [low, high, scale].iter().all(|x| fits(x) || x.abs() == f64::MAX)
            })
            && self
                .regions
                .nodes()
                .iter()
                .flat_map(|node| &node.network.layers)
                .all(|layer| layer.has_only(fits))
    }
}
