//! Runs shaders, to check the compiler.
