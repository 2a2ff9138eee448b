//! Fixed point. A function or a table is fitted in doubles, more closely than was asked. That model is the
//! reference of a network in integers, which [`halving`] lays out and [`distance`] checks.
//!
//! It may use `numerics` and `problem`.

mod distance;
mod halving;
mod request;

pub(crate) use self::request::Request;
