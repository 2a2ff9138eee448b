//! The main job: from a function, a domain and a tolerance to a checked model.

mod budget;
mod few;
mod many;
mod options;
mod plan;
mod proved;
mod three;

pub use self::{
    options::{Method, Options},
    plan::run,
};
