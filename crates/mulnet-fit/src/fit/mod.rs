//! The main job: from a function, a domain and a tolerance to a checked model.
//!
//! [`recipe`] chooses how to go about a problem, and [`driver`] follows a recipe for any number of
//! inputs. It may use `problem`, `regress`, `source`, `verify`, `learn`, `shape` and `prove`.

mod driver;
mod proof;
mod recipe;
mod report;
mod shaping;
mod speed;

pub use self::{driver::run, speed::speed_warning};
