//! Drives the `shadermill` binary as a user would. All modules share this one test binary, since each costs a link.

mod bad_input;
mod compile;
mod glsl;
mod sandbox;
mod script;
mod show;
mod spirv;
mod verify;
