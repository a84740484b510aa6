//! Facts about a function that passes and targets read.
