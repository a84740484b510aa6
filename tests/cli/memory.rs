//! Memory that need not exist: copies of arrays, tables of constants, and variables that nothing reads.

use crate::sandbox::{Row, Sandbox};

/// Compiles a compute shader, and checks its code for AMD and its optimized IR.
fn compiled(declarations: &str, body: &str) -> (Sandbox, Row) {
    let source = format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(std140, binding = 0) uniform U {{ mat4 bones[128]; }};
        layout(std430, binding = 1) buffer Outputs {{ vec4 rows[64]; vec4 outputs[]; }};
        {declarations}
        void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"
    );
    let sandbox = Sandbox::new();
    let row = sandbox.write("a.comp", source).compile("a.comp", 0).remove("a.comp").unwrap();
    sandbox.run("verify a.comp --effort 1").exits(0).prints("1 passed");
    (sandbox, row)
}

fn figure(row: &Row, name: &str) -> u32 {
    row[name].parse().unwrap()
}

#[test]
fn an_array_that_is_passed_by_value_is_read_where_it_was() {
    let skin = "vec4 skin(mat4 all_[128], uint i, vec4 p) { return all_[i] * p; }";
    let (sandbox, row) = compiled(skin, "outputs[i] = skin(bones, i, outputs[i]);");
    assert!(figure(&row, "instructions") < 50 && figure(&row, "scratch") == 0, "{row:?}");
    let written = &sandbox.compile("a.comp -t spirv", 0)["a.comp"];
    assert!(figure(written, "code_size") < 2500, "{written:?}");
}

#[test]
fn a_copy_stays_if_its_original_changes() {
    let (_, row) = compiled("", "vec4 copy[64] = rows; barrier(); rows[i] = vec4(0); barrier(); outputs[i] = copy[i];");
    assert!(figure(&row, "scratch") > 0, "{row:?}");
}

#[test]
fn a_table_that_calls_have_filled_is_constant() {
    let calls = Vec::from_iter((1..=16).map(|n| format!("row({n}.5)"))).join(", ");
    let row_of = "vec4 row(float x) { return vec4(x, x * x, 1.0 - x, 0.5 * x); }";
    let (_, row) = compiled(row_of, &format!("vec4 table[16] = vec4[]({calls}); outputs[i] = table[i & 15u];"));
    assert_eq!(figure(&row, "scratch"), 0);
}

#[test]
fn shared_memory_that_is_only_written_takes_no_lds() {
    let body = "used[i] = outputs[i].x; unread[i * 32u] = outputs[i].y; barrier(); outputs[i].z = used[63u - i];";
    let (_, row) = compiled("shared float used[64], unread[2048];", body);
    assert_eq!(figure(&row, "lds"), 512);
}
