//! What every part needs: errors, text, files, doubles, threads. It uses no other folder.

pub mod error;
pub mod files;
pub mod float;
pub mod parallel;
pub mod progress;
pub mod random;
pub mod samples;
pub mod text;
