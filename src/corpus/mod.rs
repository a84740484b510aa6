//! Finds the inputs of a corpus, reads manifests, and loads each input as units.

pub mod budget;
mod command;
pub mod discover;
pub mod floor;
mod format;
pub mod input;
pub mod load;
mod manifest;
pub mod recipe;
mod skim;
pub mod sources;
pub mod units;
