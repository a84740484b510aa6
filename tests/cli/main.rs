//! Drives the `shadermill` binary as a user would. All modules share this one test binary, since each costs a link.

mod amd;
mod bad_input;
mod compile;
mod generations;
mod glsl;
mod loops;
mod passes;
mod rules;
mod sandbox;
mod script;
mod show;
mod spirv;
mod verify;
