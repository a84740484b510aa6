//! Joins the two sides for one target.

use rustc_hash::FxHashMap;

use super::input::{Failure, Origin};
use super::key::Key;
use super::selection::{Name, Naming, Selection};
use super::unmatched::{Leftovers, Unmatched};

/// A shader that both sides have, as the index of its key in each.
#[derive(Clone, Copy)]
pub struct Pair {
    pub before: usize,
    pub after: usize,
    /// False for all but one of a shader's copies.
    pub is_first: bool,
}

/// What both sides say of a shader in one measure.
#[derive(Clone, Copy)]
pub struct Figures {
    /// In the earlier side.
    pub row: usize,
    pub is_first: bool,
    pub before: f64,
    pub after: f64,
}

pub struct Pairs<'a> {
    pub before: Selection<'a>,
    pub after: Selection<'a>,
    /// In the order of the earlier side.
    pub shared: Vec<Pair>,
    /// The rows of the later side, new shaders too.
    pub current: Vec<usize>,
    /// All that fail in the later side.
    pub failures: Vec<&'a Failure>,
    pub unmatched: Unmatched<'a>,
    /// The rows of each side that were dropped because another had their name.
    pub repeated: [usize; 2],
}

/// The selected shaders of one side, with one row for each name.
struct Index<'a> {
    rows: Vec<usize>,
    by_name: FxHashMap<Name<'a>, usize>,
    /// How many rows were dropped because another had their name.
    repeats: usize,
}

impl<'a> Index<'a> {
    fn new(Selection { side, target }: Selection<'a>, stage: Option<&str>, naming: Naming) -> Self {
        let is_selected = |key: &Key| key.target == target && stage.is_none_or(|stage| key.has_stage(stage));
        let mut rows = Vec::from_iter((0..side.keys.len()).filter(|&row| is_selected(&side.keys[row])));
        // A driver prints a shader again when it compiles it again. `aco-stats` compiles a module's first entry point.
        if let Origin::ShaderDb { .. } = side.source {
            rows.reverse();
        }
        let all = rows.len();
        let mut by_name = FxHashMap::with_capacity_and_hasher(all, Default::default());
        rows.retain(|&row| *by_name.entry(naming.name(&side.keys[row])).or_insert(row) == row);
        rows.sort_unstable();
        Self { repeats: all - rows.len(), rows, by_name }
    }
}

impl<'a> Pairs<'a> {
    /// With `partial`, a shader that the later side does not mention was not rerun. A run says that itself.
    pub fn new(before: Selection<'a>, after: Selection<'a>, stage: Option<&str>, partial: bool) -> Self {
        let naming = Naming::between(before.side, after.side);
        let (earlier, later) = rayon::join(|| Index::new(before, stage, naming), || Index::new(after, stage, naming));
        let mut shared = Vec::with_capacity(earlier.rows.len());
        let mut old = Leftovers { selection: before, rows: Vec::new(), failures: before.failures(stage) };
        let mut is_joined = vec![false; after.side.keys.len()];
        for &row in &earlier.rows {
            match later.by_name.get(&naming.name(&before.side.keys[row])) {
                Some(&later_row) => {
                    shared.push(Pair { before: row, after: later_row, is_first: true });
                    is_joined[later_row] = true;
                }
                None => old.rows.push(row),
            }
        }
        let rows = later.rows.iter().copied().filter(|&row| !is_joined[row]).collect();
        let new = Leftovers { selection: after, rows, failures: after.failures(stage) };
        // On a target that is new, a shader that failed on the others is no new failure.
        if earlier.rows.is_empty() && old.failures.is_empty() {
            old.failures = Selection { target: "", ..before }.failures(stage);
        }
        let failures = new.failures.clone();
        let unmatched = Unmatched::new(old, new, naming, partial);

        let renamed = unmatched.renamed.iter();
        shared.extend(renamed.map(|it| Pair { before: it.before_row, after: it.after_row, is_first: true }));
        shared.sort_by_key(|pair| pair.before);
        let repeated = [earlier.repeats, later.repeats];
        Self { before, after, shared, current: later.rows, failures, unmatched, repeated }
    }

    /// Whether both sides have a column.
    pub fn have(&self, column: &str) -> bool {
        self.before.side.has(column) && self.after.side.has(column)
    }

    /// Those of `among` that have a figure in `column` on both sides.
    pub fn figures(&self, column: &str, among: &[Pair]) -> impl Iterator<Item = Figures> {
        let earlier = self.before.side.values.figures(column);
        let later = self.after.side.values.figures(column);
        among.iter().filter_map(move |pair| {
            let before = *earlier.get(pair.before).filter(|figure| !figure.is_nan())?;
            let after = *later.get(pair.after).filter(|figure| !figure.is_nan())?;
            Some(Figures { row: pair.before, is_first: pair.is_first, before, after })
        })
    }

    /// A test of whether both sides have a figure in `column`, and not the same.
    pub fn figures_differ(&self, column: &str) -> impl Fn(&Pair) -> bool + use<'a> {
        let earlier = self.before.side.values.figures(column);
        let later = self.after.side.values.figures(column);
        move |pair| match (earlier.get(pair.before), later.get(pair.after)) {
            (Some(before), Some(after)) => before != after && !before.is_nan() && !after.is_nan(),
            _ => false,
        }
    }

    /// A test of whether both sides have a hash in `column`, and not the same.
    pub fn hashes_differ(&self, column: &str) -> impl Fn(&Pair) -> bool + use<'a> {
        let earlier = self.before.side.values.hashes(column);
        let later = self.after.side.values.hashes(column);
        move |pair| match (earlier.get(pair.before), later.get(pair.after)) {
            (Some(Some(before)), Some(Some(after))) => before != after,
            _ => false,
        }
    }

    /// The present name of the shader in that row of the earlier side.
    pub fn key(&self, row: usize) -> &'a Key {
        let renamed = &self.unmatched.renamed;
        match renamed.binary_search_by_key(&row, |renamed| renamed.before_row) {
            Ok(place) => renamed[place].after,
            Err(_) => &self.before.side.keys[row],
        }
    }
}
