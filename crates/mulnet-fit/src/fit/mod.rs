//! The main job: from a function, a domain and a tolerance to a checked model.
//!
//! [`recipe`] chooses how to go about a box, and [`driver`] follows a recipe for any number of inputs.
//! [`regions`] parts a domain into such boxes, where it has borders. It may use `chart`, `formula`,
//! `problem`, `regress`, `source`, `verify`, `learn`, `shape` and `prove`.

mod driver;
mod proof;
mod recipe;
mod regions;
mod report;
mod run;
mod shaping;
mod speed;

pub use self::{run::run, speed::speed_warning};
