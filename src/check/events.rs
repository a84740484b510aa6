//! What a run of a shader has done besides computing its results.

/// What a run did that makes it hard to judge, or worth judging.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Events {
    pub out_of_bounds: bool,
    pub raced: bool,
    /// A store or atomic landed in a buffer or an image.
    pub stored: bool,
}
