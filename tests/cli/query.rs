//! `query`, and other programs' reading of a run

use std::fs;
use std::process::Command;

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
