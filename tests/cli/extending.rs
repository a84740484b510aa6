//! What a crate of the user's can add, and the IR as a table.

use std::collections::BTreeMap;

use shadermill::arrow_array::cast::AsArray;
use shadermill::arrow_array::types::Int64Type;
use shadermill::columns::{Code, Edits, Op, Ops, Uses};
use shadermill::{Functions, Options, Pipeline, Statistic, Target};

use crate::sandbox::{Sandbox, store};

const WIDE_DIVISION: &str = "#version 450
#extension GL_ARB_gpu_shader_int64 : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer B { uint b[]; };
void main() { uint i = gl_LocalInvocationIndex; b[i] = uint(uint64_t(b[i]) / uint64_t(b[i + 8] | 1u)); }";

#[test]
fn a_statistic_is_a_column_like_any_other() {
    let sandbox = Sandbox::new();
    let run = |arguments: &str| sandbox.example("add_statistic", arguments);
    sandbox.write("in/a.comp", store("b[1]"));
    let Some(first) = run("compile in -o before") else { return };
    first.exits(0);
    sandbox.write("in/a.comp", store("b[1] + b[7] * b[20]"));
    run("compile in -o after").unwrap().exits(0);
    assert_eq!(["before", "after"].map(|name| sandbox.table(&format!("{name}/units"))[0]["loads"].clone()), ["1", "3"]);
    if cfg!(feature = "report") {
        // The plain program knows the column from the run alone.
        sandbox
            .run("report before after --fail-on loads --format shader-db")
            .exits(1)
            .prints("total loads in shared programs: 1 -> 3");
        sandbox.run("report after --fail-on loads<=3").exits(0);
        sandbox.run("report after --fail-on loads<=2").exits(1);
        run("dashboard before after -o page.html").unwrap().exits(0);
    }
}

#[test]
fn a_pass_has_rows_and_a_name_that_every_flag_takes() {
    let sandbox = Sandbox::new();
    let run = |arguments: &str| sandbox.example("add_pass", arguments);
    sandbox.write("a.comp", WIDE_DIVISION);
    let Some(first) = run("compile a.comp -o before --disable narrow_divisions") else { return };
    first.exits(0);
    run("compile a.comp -o after").unwrap().exits(0);
    let divisions =
        ["before", "after"].map(|name| sandbox.table(&format!("{name}/units"))[0]["wide_divisions"].clone());
    assert_eq!(divisions, ["1", "0"]);
    assert!(sandbox.table("after/passes").iter().any(|row| row["pass"] == "narrow_divisions"));
    run("show a.comp --after narrow_divisions").unwrap().exits(0).prints(":32 = udiv");
    run("verify a.comp").unwrap().exits(0).prints("1 passed");
    if cfg!(feature = "report") {
        run("report before after").unwrap().exits(0).prints("narrow_divisions");
    }
}

fn products_become_sums(functions: Functions<(Code, &Uses, &mut Edits)>) {
    for (code, uses, edits) in functions {
        for product in code.values().filter(|&value| code.op(value) == Op::Imul && uses.is_live(value)) {
            let sum = edits.emit(Op::Iadd, code.ty(product), code.operands(product), 0);
            edits.replace(product, sum);
        }
    }
}

fn count_products(functions: Functions<(&Ops, &Uses, &mut Statistic)>) {
    for (ops, uses, statistic) in functions {
        let products = ops.iter().filter(|&(value, op)| op == Op::Imul && uses.is_live(value)).count();
        assert!(products < 2, "too many");
        statistic.set(products as u32);
    }
}

#[test]
fn the_library_gives_a_corpus_as_batches_and_a_panic_costs_one_unit() {
    let sandbox = Sandbox::new();
    sandbox.write("in/one.comp", store("b[1] * b[2]")).write("in/two.comp", store("b[1] * b[2] * b[3]"));
    let mut options = Options::default();
    options.root = Some(sandbox.path("in"));
    let products = |pipeline: Pipeline| {
        let pipeline = pipeline.add_statistic("products", count_products);
        let tables = pipeline.compile_corpus(&[sandbox.path("in")], &[Target::GFX1030], &options).unwrap();
        let units = &tables["units"][0];
        let files = units["file"].as_string::<i32>().iter().map(|file| file.unwrap().to_owned());
        Vec::from_iter(BTreeMap::from_iter(files.zip(units["products"].as_primitive::<Int64Type>())).into_values())
    };
    assert_eq!(products(Pipeline::standard()), [Some(1), None]);
    assert_eq!(products(Pipeline::standard().add_pass("no_products", products_become_sums)), [Some(0), Some(0)]);

    let Some(printed) = sandbox.example("corpus", "in") else { return };
    printed.exits(0).prints("2 units").prints("3 imul");
}

#[test]
fn verify_names_a_wrong_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("b[64] / (b[65] & 255u | 1u)"));
    let Some(outcome) = sandbox.example("wrong_pass", "verify a.comp") else { return };
    outcome.exits(1).prints("after the pass `signed_divisions`").prints("it passes with --disable signed_divisions");
}

#[test]
fn the_values_table_holds_the_optimized_ir() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("(b[1] & 15u) * gl_LocalInvocationIndex"));
    sandbox.run("compile a.comp -o plain").exits(0);
    assert!(sandbox.table("plain/values").is_empty());

    sandbox.run("compile a.comp --emit values").exits(0);
    let values = sandbox.table("run/values");
    let of = |op: &str| values.iter().find(|row| row["op"] == op).expect(op);
    let cells = |op| ["bit_size", "uses", "divergent", "source"].map(|column| of(op)[column].as_str());
    assert_eq!(cells("iand"), ["32", "1", "false", "a.comp"]);
    assert_eq!(cells("imul"), ["32", "1", "true", "a.comp"]);
    assert!(of("iand")["labels"].contains("unsigned=0..15"), "{:?}", of("iand"));
    if cfg!(feature = "report") {
        let pairs = "SELECT a.op, b.op AS operand FROM values a CROSS JOIN unnest(a.operands) AS o(id)
            JOIN values b ON b.id = o.id WHERE a.op = 'imul' ORDER BY operand";
        sandbox.run_each(&["query", "run", pairs, "--format", "csv"]).exits(0).prints("imul,builtin\nimul,iand\n");
    }
}
