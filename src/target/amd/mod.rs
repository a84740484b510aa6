//! The AMD GPU back end.
