//! The formats of a pipeline's vertex attributes and colour targets.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The bits of each channel in memory, from the lowest; 0 for one that is absent.
    pub bits: [u8; 4],
    pub encoding: Encoding,
    /// Whether blue is where red would be.
    pub is_bgra: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ColorTarget {
    /// A bit for each channel that is written or blended with.
    pub channels: u8,
    /// Whether halves have all the precision that it keeps.
    pub takes_halves: bool,
}

/// What is not known has 32-bit channels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Formats {
    /// Each with its location.
    pub attributes: Vec<(u8, Layout)>,
    pub colors: Option<[ColorTarget; 8]>,
}
