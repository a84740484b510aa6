//! Joins the two sides for one target, and accounts for the shaders that only one has.

use anyhow::Result;
use polars::prelude::{
    Column, DataFrame, Expr, IdxCa, IntoLazy, JoinArgs, JoinType, MaintainOrderJoin, UniqueKeepStrategy, col,
};
use serde::Serialize;

use super::frame::{indices, text_column};
use super::input::{Failures, Side, Source};
use super::key::Key;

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

#[derive(Serialize)]
pub struct Lost<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    pub reason: Option<&'a str>,
    /// It is no longer among the inputs, which is no fault of the compiler's.
    pub removed: bool,
}

pub struct Pairs<'a> {
    pub before: Selection<'a>,
    pub after: Selection<'a>,
    /// `ROW` and the values of both sides, in the order of the earlier one.
    pub shared: DataFrame,
    /// The rows of the later side, new shaders too.
    pub current: IdxCa,
    pub lost: Vec<Lost<'a>>,
    pub gained: Vec<&'a Key>,
    /// Shaders of a full baseline that a rerun of some left out.
    pub not_rerun: usize,
    /// The rows of each side that were dropped because another had their name.
    pub repeated: [usize; 2],
}

/// The most that two kinds of input both say about a shader.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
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

    fn owner(self, key: &Key) -> &str {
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

        let mut columns = vec![joined.column(ROW)?.clone(), joined.column(&later_name(ROW))?.clone()];
        let later_values = after.side.values.take(columns[1].u32()?)?.into_columns();
        columns.extend(before.side.values.take(columns[0].u32()?)?.into_columns());
        columns
            .extend(later_values.into_iter().map(|column| column.clone().with_name(later_name(column.name()).into())));

        let unmatched = |side: &'a Side, all: &DataFrame, row: &str| -> Result<Vec<&'a Key>> {
            let mut is_shared = vec![false; side.keys.len()];
            indices(&joined, row)?.into_iter().for_each(|row| is_shared[row] = true);
            let rows = indices(all, row)?.into_iter().filter(|&row| !is_shared[row]);
            let mut keys: Vec<_> = rows.map(|row| &side.keys[row]).collect();
            keys.sort_unstable();
            Ok(keys)
        };
        let missing = unmatched(before.side, &left, ROW)?;
        let failures = Failures::new(&after.side.failures, |key| naming.owner(key));
        let account = |&shader: &&'a Key| {
            let explain = |name| failures.explain(name, shader, after.target);
            let reason = explain(naming.owner(shader)).or_else(|| explain(&shader.file));
            let run = after.side.run().filter(|_| naming != Naming::PipelineAndStage);
            let was_tried = !partial && run.is_none_or(|run| run.covers(&shader.file));
            (reason.is_some() || was_tried).then_some(Lost {
                shader,
                reason,
                removed: reason.is_none() && run.is_some(),
            })
        };
        let lost: Vec<Lost> = missing.iter().filter_map(account).collect();
        Ok(Self {
            before,
            after,
            shared: DataFrame::new(joined.height(), columns)?,
            current,
            not_rerun: missing.len() - lost.len(),
            lost,
            gained: unmatched(after.side, &right, &later_name(ROW))?,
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

    pub fn key(&self, row: usize) -> &'a Key {
        &self.before.side.keys[row]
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
