//! Joins the two sides for one target.

use anyhow::Result;
use polars::prelude::{
    Column, DataFrame, Expr, IdxCa, IntoLazy, JoinArgs, JoinType, MaintainOrderJoin, UniqueKeepStrategy, col,
};

use super::frame::{indices, text_column};
use super::input::{Failure, Side, Source};
use super::key::{Key, agree};
use super::unmatched::{Leftovers, Unmatched};

/// The index of a shader's key in its side.
pub const ROW: &str = "#row";
const NAME: &str = "#name";

/// A column of the later side, in `Pairs::shared`.
pub fn later_name(name: &str) -> String {
    format!("{name}#after")
}

pub fn later(name: &str) -> Expr {
    col(later_name(name))
}

/// False in every row. A literal would be one value and no column.
pub fn never() -> Expr {
    col(ROW).is_null()
}

/// The rows of one side that a comparison is about.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub side: &'a Side,
    pub target: &'a str,
}

impl<'a> Selection<'a> {
    /// A failure that does not know its stage may be of any.
    fn failures(self, stage: Option<&str>) -> Vec<&'a Failure> {
        let has_stage = |key: &Key| key.stage.is_empty() || stage.is_none_or(|stage| key.has_stage(stage));
        let is_selected = |failure: &&Failure| agree(&failure.key.target, self.target) && has_stage(&failure.key);
        self.side.failures.iter().filter(is_selected).collect()
    }
}

pub struct Pairs<'a> {
    pub before: Selection<'a>,
    pub after: Selection<'a>,
    /// `ROW` and the values of both sides, in the order of the earlier one.
    pub shared: DataFrame,
    /// The rows of the later side, new shaders too.
    pub current: IdxCa,
    /// All that fail in the later side.
    pub failures: Vec<&'a Failure>,
    pub unmatched: Unmatched<'a>,
    /// The rows of each side that were dropped because another had their name.
    pub repeated: [usize; 2],
}

/// The most that two kinds of input both say about a shader.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Whole,
    FileAndStage,
    /// An archive's path differs from machine to machine, and a pipeline's hash does not.
    PipelineAndStage,
}

impl Naming {
    fn between(before: &Side, after: &Side) -> Self {
        match (&before.source, &after.source) {
            (Source::Run(_), Source::Run(_)) => Self::Whole,
            (Source::Fossilize, _) | (_, Source::Fossilize) => Self::PipelineAndStage,
            _ => Self::FileAndStage,
        }
    }

    pub fn owner(self, key: &Key) -> &str {
        if self == Self::PipelineAndStage && !key.variant.is_empty() { &key.variant } else { &key.file }
    }

    fn name(self, key: &Key) -> String {
        match self {
            Self::Whole => [key.file.as_str(), &key.variant, &key.entry, &key.stage, &key.item].join("\0"),
            _ => [self.owner(key), &key.stage].join("\0"),
        }
    }
}

impl<'a> Pairs<'a> {
    /// With `partial`, a shader that the later side does not mention was not rerun. A run says that itself.
    pub fn new(before: Selection<'a>, after: Selection<'a>, stage: Option<&str>, partial: bool) -> Result<Self> {
        let naming = Naming::between(before.side, after.side);
        let (left, right) = rayon::join(|| names(before, stage, naming), || names(after, stage, naming));
        let ((left, left_repeats), (mut right, right_repeats)) = (left?, right?);
        let current = right.column(ROW)?.u32()?.clone();
        right.rename(ROW, later_name(ROW).into())?;
        let arguments = JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(JoinType::Inner) };
        let joined = left.clone().lazy().join(right.clone().lazy(), [col(NAME)], [col(NAME)], arguments).collect()?;

        let earlier_rows = indices(&joined, ROW)?;
        let later_rows = indices(&joined, &later_name(ROW))?;
        let leftovers = |selection: Selection<'a>, all: Vec<usize>, joined: &[usize]| {
            let mut is_joined = vec![false; selection.side.keys.len()];
            joined.iter().for_each(|&row| is_joined[row] = true);
            let rows = all.into_iter().filter(|&row| !is_joined[row]).collect();
            Leftovers { selection, rows, failures: selection.failures(stage) }
        };
        let mut old = leftovers(before, indices(&left, ROW)?, &earlier_rows);
        let new = leftovers(after, indices(&right, &later_name(ROW))?, &later_rows);
        // On a target that is new, a shader that failed on the others is no new failure.
        if left.height() == 0 && old.failures.is_empty() {
            old.failures = Selection { target: "", ..before }.failures(stage);
        }
        let failures = new.failures.clone();
        let unmatched = Unmatched::new(old, new, naming, partial)?;

        let mut rows = Vec::from_iter(earlier_rows.into_iter().zip(later_rows));
        rows.extend(unmatched.renamed.iter().map(|renamed| (renamed.before_row, renamed.after_row)));
        rows.sort_unstable();
        let earlier_rows = Column::new(ROW.into(), Vec::from_iter(rows.iter().map(|&(row, _)| row as u32)));
        let later_rows = Column::new(later_name(ROW).into(), Vec::from_iter(rows.iter().map(|&(_, row)| row as u32)));
        let earlier_values = before.side.values.take(earlier_rows.u32()?)?.into_columns();
        let later_values = after.side.values.take(later_rows.u32()?)?.into_columns();
        let mut columns = vec![earlier_rows, later_rows];
        columns.extend(earlier_values);
        columns
            .extend(later_values.into_iter().map(|column| column.clone().with_name(later_name(column.name()).into())));
        Ok(Self {
            before,
            after,
            shared: DataFrame::new(rows.len(), columns)?,
            current,
            failures,
            unmatched,
            repeated: [left_repeats, right_repeats],
        })
    }

    /// Whether both sides have a column.
    pub fn have(&self, column: &str) -> bool {
        self.before.side.has(column) && self.after.side.has(column)
    }

    /// True where both sides have a value in `column`, and not the same.
    pub fn differ(&self, column: &str) -> Expr {
        if self.have(column) { col(column).neq(later(column)).fill_null(false) } else { never() }
    }

    /// The shared shaders that meet a condition, as rows of the earlier side.
    pub fn rows_where(&self, condition: Expr) -> Result<Vec<usize>> {
        indices(&self.shared.clone().lazy().filter(condition).select([col(ROW)]).collect()?, ROW)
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

/// The name and `ROW` of each selected shader, and how many rows repeat a name.
fn names(Selection { side, target }: Selection, stage: Option<&str>, naming: Naming) -> Result<(DataFrame, usize)> {
    let is_selected = |key: &Key| key.target == target && stage.is_none_or(|stage| key.has_stage(stage));
    let rows: Vec<u32> = (0..).zip(&side.keys).filter(|(_, key)| is_selected(key)).map(|(row, _)| row).collect();
    let names = text_column(NAME, rows.iter().map(|&row| Some(naming.name(&side.keys[row as usize]))));
    let all = DataFrame::new(rows.len(), vec![names, Column::new(ROW.into(), &rows)])?;
    // A driver prints a shader again when it compiles it again. `aco-stats` compiles a module's first entry point.
    let keep =
        if let Source::ShaderDb { .. } = side.source { UniqueKeepStrategy::Last } else { UniqueKeepStrategy::First };
    let distinct = all.lazy().unique_stable_generic(Some(vec![col(NAME)]), keep).collect()?;
    let repeats = rows.len() - distinct.height();
    Ok((distinct, repeats))
}
