//! What all vector kernels of one export fill their templates with.

use std::fmt::Display;

use mulnet_runtime::accuracy::precision::Precision;

use crate::code::{
    job::Job,
    loops::{Language, Routine},
    text::Template,
};

pub(super) type Blanks<'a> = [(&'a str, &'a dyn Display)];

pub(crate) struct Vectors<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) routine: &'a Routine,
    pub(super) c: &'a dyn Language,
    pub(super) template: Template,
    /// The type of the entries of its table of indices.
    index: String,
}

impl<'a> Vectors<'a> {
    /// `real` and `index` are the names in `c` for the types of numbers and of indices.
    pub(crate) fn new(
        job: &'a Job,
        routine: &'a Routine,
        c: &'a dyn Language,
        [real, index]: [String; 2],
    ) -> Self {
        let template = Template::new(include_str!("../templates/vectors.txt"), job, real);
        Self { job, routine, c, template, index }
    }

    pub(super) fn fill(&self, section: &str, own: &Blanks) -> String {
        self.fill_in(&self.template, section, own)
    }

    pub(super) fn fill_in(&self, template: &Template, section: &str, own: &Blanks) -> String {
        let is_single = self.job.precision == Precision::F32;
        let common: &Blanks = &[
            ("LANES", &self.routine.lanes()),
            ("SLOTS", &self.routine.slots),
            ("U", if is_single { &"__UINT32_TYPE__" } else { &"__UINT64_TYPE__" }),
            ("INDEX", &self.index),
            ("BIASLAST", &u8::from(self.routine.is_bias_last)),
        ];
        template.fill(section, &[own, common].concat())
    }
}
