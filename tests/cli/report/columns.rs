//! Columns and tables that only the run itself knows of

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, ListArray, RecordBatch, UInt64Array};
use arrow_schema::{Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::statistics::Statistics;
use serde_json::{Value, json};

use super::two_runs;
use crate::browser::browse;
use crate::sandbox::Sandbox;

fn read_units(sandbox: &Sandbox, run: &str) -> ParquetRecordBatchReaderBuilder<File> {
    let file = File::open(sandbox.path(&format!("{run}/units/part-00000.parquet"))).unwrap();
    ParquetRecordBatchReaderBuilder::try_new(file).unwrap()
}

fn write_part(sandbox: &Sandbox, name: &str, batch: &RecordBatch) {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    sandbox.write(name, writer.into_inner().unwrap());
}

/// Gives `units` the column `slack`, of which more is better.
fn add_slack(sandbox: &Sandbox, run: &str, values: [f64; 5]) {
    let units = read_units(sandbox, run).build().unwrap().next().unwrap().unwrap();
    let slack: ArrayRef = Arc::new(Float64Array::from(values.to_vec()));
    let notes = HashMap::from([("better".to_owned(), "higher".to_owned())]);
    let field = Field::new("slack", slack.data_type().clone(), true).with_metadata(notes);
    let fields = Vec::from_iter(units.schema_ref().fields().iter().cloned().chain([field.into()]));
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), [units.columns(), &[slack]].concat()).unwrap();
    write_part(sandbox, &format!("{run}/units/part-00000.parquet"), &batch);

    let mut manifest: Value = serde_json::from_slice(&sandbox.read(&format!("{run}/run.json"))).unwrap();
    manifest.as_object_mut().unwrap().retain(|key, _| !key.contains("checksum"));
    sandbox.write(&format!("{run}/run.json"), manifest.to_string());
}

#[test]
fn a_column_with_a_direction_is_a_measure_everywhere() {
    let sandbox = two_runs();
    add_slack(&sandbox, "before", [0.25, -2.0, 1.0, 1.0, 1.0]);
    add_slack(&sandbox, "after", [0.5, -3.5, 1.0, 1.0, 1.0]);
    sandbox
        .run("report before after -c --format shader-db")
        .exits(0)
        .prints("total slack in shared programs: 1.25 -> 0\n");
    sandbox.run("report before after --fail-on any:slack:-50%").exits(1).prints("1 of 5 past the limit");
    sandbox.run("report before after --fail-on any:slack:-80%").exits(0);
    sandbox.run("report before --budget slack>=-3").exits(0);
    sandbox.run("report after --budget slack>=-3").exits(1);
    assert_eq!(sandbox.run_each(&["query", "after", "SELECT min(slack) AS low FROM units"]).stdout, " low\n-3.5\n");

    sandbox.run("dashboard before after").exits(0);
    let script = r##"await click("[value=slack]"); return [texts("#headline")[0], texts(".measure > .muted").pop()];"##;
    let Some(seen) = browse(&sandbox, "dashboard.html", script) else { return };
    assert_eq!(seen, json!(["gfx1030: slack −100.0% · 1 shader helped, 1 hurt", "1.25 → 0"]));
}

#[test]
fn query_reads_lists_and_all_64_bits() {
    let sandbox = two_runs();
    let operands = [Some(vec![Some(4), Some(7)]), Some(Vec::new()), None];
    let columns: [(&str, ArrayRef); 2] = [
        ("operands", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(operands))),
        ("ones", Arc::new(UInt64Array::from(vec![u64::MAX, 1, 2]))),
    ];
    write_part(&sandbox, "before/lists/0.parquet", &RecordBatch::try_from_iter(columns).unwrap());
    let csv = |sql: &str| sandbox.run_each(&["query", "before", sql, "--format", "csv"]).exits(0).stdout;
    assert_eq!(csv("SELECT * FROM lists"), "operands,ones\n\"[4, 7]\",18446744073709551615\n[],1\n,2\n");
    assert_eq!(csv("SELECT operands[2] AS second FROM lists WHERE array_length(operands) > 1"), "second\n7\n");
    assert_eq!(csv("SELECT unnest(operands) AS operand FROM lists WHERE ones > 2"), "operand\n4\n7\n");
}

#[test]
fn a_part_has_statistics() {
    let sandbox = two_runs();
    let reader = read_units(&sandbox, "before");
    let column = reader.metadata().row_group(0).column(reader.schema().index_of("instructions").unwrap());
    let Some(Statistics::Int64(range)) = column.statistics() else { panic!("{column:?}") };
    let counts = Vec::from_iter(sandbox.table("before/units").iter().map(|row| row["instructions"].parse().unwrap()));
    assert_eq!([range.min_opt(), range.max_opt()], [counts.iter().min(), counts.iter().max()]);
}
