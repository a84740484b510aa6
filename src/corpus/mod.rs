//! Finds the inputs of a corpus, reads manifests, and loads each input as units.

mod both_ways;
pub mod budget;
mod command;
mod dependencies;
pub mod discover;
pub mod floor;
mod format;
pub mod input;
pub mod load;
mod manifest;
pub mod module;
mod outside;
mod process;
pub mod recipe;
mod skim;
pub mod sources;
pub mod units;
