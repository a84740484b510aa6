//! `query`, and other programs' reading of a run

use std::fs;
use std::process::Command;
use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, UInt64Array};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::report::two_runs;
use crate::sandbox::{Sandbox, outside, store};

#[test]
fn it_joins_tables_and_sees_any_folder_of_parts() {
    let sandbox = two_runs();
    let query = |sql: &str| sandbox.run_each(&["query", "before", sql]);
    let sql = "SELECT u.file, firings FROM units u JOIN rules r USING (file, variant, entry, stage, target) \
               WHERE rule = 'udiv_pow2' AND u.file LIKE 'game/%' ORDER BY u.file";
    assert_eq!(
        query(sql).exits(0).stdout,
        "file              firings\ngame/copy.comp          1\ngame/divide.comp        1\n"
    );
    sandbox.write("before/mine/0.parquet", sandbox.read("before/units/part-00000.parquet"));
    assert_eq!(query("SELECT count(*) AS n FROM mine").stdout, "n\n5\n");
    query("SHOW TABLES").exits(0).prints("mine\npasses\n");
    query("SELECT * FROM loops").exits(0).prints("decision");
    query("SELECT * FROM unit").exits(2).complains("the tables are ").complains("units");
    query("SELECT vgpr FROM units").exits(2).complains("vgpr").complains("units has file, ");
    query("SELEKT").exits(2).complains("SELEKT");
    fs::remove_dir_all(sandbox.path("before/passes")).unwrap();
    query("SELECT * FROM passes").exits(2).complains("missing a part");
}

#[test]
fn a_result_does_not_replace_the_run_that_it_is_from() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).compile("a.comp", 0);
    let before = sandbox.files("run");
    let query = |output| sandbox.run_each(&["query", "run", "SELECT file FROM units", "-o", output]);
    for output in ["run/units/part-00000.parquet", "run/units/mine.parquet", "run/rules/../run.json"] {
        query(output).exits(2).complains("is part of the run");
    }
    assert!(sandbox.files("run") == before);
    query("run/files.csv").exits(0);
}

#[test]
fn a_name_is_no_formula_in_csv() {
    let sandbox = Sandbox::new();
    sandbox.write("=1+1.comp", store("1")).compile("=1+1.comp", 0);
    let sql = "SELECT file, -1 AS n, message, 'a,\"b' AS t FROM units";
    let csv = sandbox.run_each(&["query", "run", sql, "--format", "csv"]).exits(0).stdout;
    assert_eq!(csv, "file,n,message,t\n'=1+1.comp,-1,,\"a,\"\"b\"\n");
}

#[test]
fn pyarrow_and_duckdb_open_a_run_and_the_results() {
    let sandbox = two_runs();
    let sql = "SELECT sum(instructions) AS n, avg(loops) AS mean, max(file) AS last, max(vgprs) > 0 AS has FROM units";
    for file in ["result.parquet", "result.arrow"] {
        sandbox.run_each(&["query", "before", sql, "-o", file]).exits(0);
    }
    let script = "import duckdb, pyarrow.ipc, pyarrow.parquet as parquet
print(sum(parquet.read_table('before/units')['instructions'].to_pylist()))
print(duckdb.sql(\"SELECT sum(instructions) FROM 'before/units/*.parquet'\").fetchall()[0][0])
print(parquet.read_table('result.parquet').to_pylist())
print(pyarrow.ipc.open_file('result.arrow').read_all().to_pylist())";
    let Some(output) = outside(Command::new("python3").args(["-c", script]).current_dir(sandbox.path(""))) else {
        return;
    };
    let errors = String::from_utf8_lossy(&output.stderr);
    if errors.contains("ModuleNotFoundError") && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: pyarrow or duckdb is not installed");
    }
    let total: u32 = sandbox.table("before/units").iter().map(|row| row["instructions"].parse::<u32>().unwrap()).sum();
    let result = format!("[{{'n': {total}, 'mean': 0.0, 'last': 'ui/add.comp', 'has': True}}]");
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{total}\n{total}\n{result}\n{result}\n"), "{errors}");
}

/// A run with a table `lists` of three rows.
fn run_with_lists() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).compile("a.comp", 0);
    let operands = [vec![], vec![Some(0)], vec![Some(1), Some(0)]].map(Some);
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from(vec![0, 1, 2]))),
        ("operands", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(operands))),
        ("bits", Arc::new(UInt64Array::from(vec![u64::MAX, 5, 1 << 63]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    sandbox.write("run/lists/0.parquet", writer.into_inner().unwrap());
    sandbox
}

fn csv(sandbox: &Sandbox, sql: &str) -> String {
    sandbox.run_each(&["query", "run", sql, "--format", "csv"]).exits(0).stdout
}

/// The file has a table's definition, and then queries, each with what the first release printed for it.
#[test]
fn queries_give_the_answers_of_the_first_release() {
    let sandbox = run_with_lists();
    let (table, cases) = include_str!("../report/queries.txt").trim_end().split_once("\n\n").unwrap();
    for case in cases.split("\n\n") {
        let (sql, expected) = case.split_once('\n').unwrap();
        assert_eq!(csv(&sandbox, &format!("{table} {sql}")).trim_end(), expected, "{sql}");
    }
}

#[test]
fn lists_and_uint64_keep_their_values() {
    let sandbox = run_with_lists();
    let sql = "SELECT bits, operands, operands[1] AS one, lists.bits // 2 AS half FROM lists ORDER BY bits";
    let expected = "bits,operands,one,half\n5,[0],0,2\n9223372036854775808,\"[1, 0]\",1,4611686018427387904\n\
                    18446744073709551615,[],,9223372036854775807\n";
    assert_eq!(csv(&sandbox, sql), expected);
    assert_eq!(csv(&sandbox, "SELECT id FROM \"lists\" WHERE bits = 18446744073709551615"), "id\n0\n");
    let sql = "SELECT a.id, place, b.id AS operand FROM lists a, unnest(a.operands) WITH ORDINALITY AS o(id, place) \
               JOIN lists b ON b.id = o.id";
    assert_eq!(csv(&sandbox, sql), "id,place,operand\n1,1,0\n2,1,1\n2,2,0\n");
    let sql = "SELECT a.id, b.id FROM lists a JOIN lists b ON a.id = b.operands[1]";
    assert_eq!(csv(&sandbox, sql), "id,id_2\n0,1\n1,2\n");
    assert_eq!(csv(&sandbox, "SELECT id, unnest(operands) FROM lists"), "id,operands\n1,0\n2,1\n2,0\n");
}

#[test]
fn an_empty_result_has_its_types() {
    let sandbox = run_with_lists();
    let sql = "SELECT id, bits, id / 2 AS half, id > 0 AS later, operands FROM lists WHERE false";
    sandbox.run_each(&["query", "run", sql, "-o", "empty.parquet"]).exits(0);
    let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(sandbox.path("empty.parquet")).unwrap());
    let schema = reader.unwrap().schema().clone();
    let types = Vec::from_iter(schema.fields().iter().map(|field| field.data_type().to_string()));
    assert_eq!(types, ["Int64", "UInt64", "Float64", "Boolean", "Utf8"]);
}

#[test]
fn what_has_no_right_answer_is_refused_and_nothing_is_written() {
    let sandbox = run_with_lists();
    let before = sandbox.files("");
    for (sql, complaint) in [
        ("SELECT id, count(*) FROM lists GROUP BY bits", "`id` must be in GROUP BY"),
        ("SELECT id FROM lists WHERE id = '1'", "cannot compare text with a number"),
        ("SELECT id FROM lists WHERE id", "WHERE takes boolean"),
        ("SELECT \"nope\" FROM lists", "there is no column `nope`"),
        ("SELECT bits FROM lists a JOIN lists b USING (id)", "write one of a.bits, b.bits"),
        ("SELECT 'x'::int", "cannot cast `x`"),
        ("SELECT id::real FROM lists", "write DOUBLE"),
        ("SELECT bits + 1 FROM lists", "does not fit"),
        ("SELECT (SELECT id FROM lists)", "gives 3 rows"),
        ("SELECT avg(id) OVER (ORDER BY id) FROM lists", "needs a frame"),
        ("SELECT id FROM lists ORDER BY operands", "lists have no order"),
        ("ATTACH 'other.db' AS other", "only reads"),
        ("VACUUM INTO 'copy.db'", "error"),
        ("SELECT 1; DELETE FROM units", "only reads"),
        ("SELECT * INTO copy FROM units", "not supported"),
    ] {
        sandbox.run_each(&["query", "run", sql]).exits(2).complains(complaint);
    }
    assert!(sandbox.files("") == before);
}
