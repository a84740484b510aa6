//! Runs a corpus through the compiler: discovery, workers and the pipeline.

pub mod pipeline;
