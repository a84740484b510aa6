//! Drives the `shadermill` binary as a user would. All modules share this one test binary, since each costs a link.

mod amd;
mod bad_input;
mod bench;
mod browser;
mod combines;
mod compile;
#[cfg(feature = "report")]
mod dashboard;
mod discovery;
mod driver;
mod driver_targets;
mod extending;
mod faults;
mod folders;
mod fossilize;
mod generations;
mod glsl;
mod hardware;
mod hlsl;
mod library;
mod limits;
mod lines;
mod link;
mod loops;
mod manifest;
mod memory;
mod modules;
mod mutation;
mod opt;
mod outputs;
mod pass_through;
mod passes;
#[cfg(feature = "report")]
mod query;
mod random_modules;
mod released;
#[cfg(feature = "report")]
mod report;
#[cfg(feature = "report")]
mod report_inputs;
mod reuse;
mod rules;
mod sandbox;
mod script;
mod shapes;
mod shards;
mod show;
mod sources;
mod spirv;
mod stages;
mod verify;
mod wgsl;
mod witness;
