//! A side's figures and hashes, as columns with a row for each shader.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Values {
    /// The measures and the wave size. NaN stands where a shader has none.
    pub figures: FxHashMap<String, Vec<f64>>,
    /// Those of the input and of the code, and the open constants.
    pub hashes: FxHashMap<String, Vec<Option<String>>>,
}

impl Values {
    pub fn has(&self, column: &str) -> bool {
        self.figures.contains_key(column) || self.hashes.contains_key(column)
    }

    /// Empty if there is no such column.
    pub fn figures(&self, column: &str) -> &[f64] {
        self.figures.get(column).map_or(&[], Vec::as_slice)
    }

    /// Empty if there is no such column.
    pub fn hashes(&self, column: &str) -> &[Option<String>] {
        self.hashes.get(column).map_or(&[], Vec::as_slice)
    }
}
