//! Programs that are large in one way, from `datasets/write_shapes.py`.

use std::collections::BTreeMap;
use std::process::Command;

use crate::sandbox::{Sandbox, outside};

/// Writes every shape into a folder that is named after the size.
fn generate(sandbox: &Sandbox, size: u32) -> Option<()> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/datasets/write_shapes.py");
    let output =
        outside(Command::new("python3").arg(script).arg(sandbox.path(&size.to_string())).arg(size.to_string()))?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(())
}

#[test]
fn work_grows_in_step_with_size() {
    let sandbox = Sandbox::new();
    let work = |size: u32| {
        generate(&sandbox, size)?;
        let mut totals = BTreeMap::<_, f64>::new();
        for (pattern, targets) in [("*.spv", "gfx1030,spirv"), ("*.wat", "x86-64")] {
            sandbox.run(&format!("compile {size} --root {size} --include {pattern} -t {targets} --force")).exits(0);
            for row in sandbox.table("run/passes") {
                let key = format!("{} for {}", row["file"], row["target"]);
                *totals.entry(key).or_default() += row["work"].parse::<f64>().unwrap();
            }
        }
        Some(totals)
    };
    let Some((small, large)) = work(1000).zip(work(4000)) else { return };
    // A square would give 16. Somewhere between the sizes, some start to spill.
    let growth = small.iter().map(|(key, work)| (key, large[key] / work));
    let outliers = Vec::from_iter(growth.filter(|&(_, growth)| !(1.0..7.0).contains(&growth)));
    assert!(small.len() > 100 && outliers.is_empty(), "{outliers:#?}");
}

#[test]
fn each_shape_is_compiled_right() {
    let sandbox = Sandbox::new();
    if generate(&sandbox, 300).is_some() {
        sandbox.run("verify 300").exits(0).prints(" 0 failed");
    }
}

#[test]
fn uniform_values_that_outnumber_the_lanes_of_all_vgprs_go_to_memory() {
    let each = |line: fn(u32) -> String| String::from_iter((1..9000).map(line));
    let source = format!(
        "shadermill-ir 1\nshader workgroup=32,1,1\nvariable space=storage count=1\n%b:32 = descriptor 0:32 variable=0
        %v0:32 = builtin name=workgroup_count\n%s0:32 = iadd %v0 1:32\n{}{}store %b 0:32 %s8999 space=storage align_log2=2",
        each(|n| format!("%v{n}:32 = imul %v{} %s0\n", n - 1)),
        each(|n| format!("%s{n}:32 = ixor %s{} %v{}\n", n - 1, 9000 - n)),
    );
    let sandbox = Sandbox::new();
    sandbox.write("a.ir", source).run("verify a.ir --effort 1").exits(0).prints("1 passed");
}

/// Each lane gets to another depth, and leaves there by a `break`, a `continue` or a `return`.
#[test]
fn lanes_leave_a_deep_nest_from_every_level() {
    let level = |inner: String, n: u32| {
        let exit = ["break", "continue", "{ b[lane] = sum; return; }"][n as usize % 3];
        let test = format!("if (lane + trip == {n}) {exit};");
        let after = format!("sum = sum * 3 + {n}; b[64 + lane] = sum;");
        match n % 4 {
            0 => {
                format!("{test} if (lane != {n} + 30) {{ {inner} {after} }} else {{ b[128 + lane] = sum++; }} {after}")
            }
            1 => format!("{test} if (gl_NumWorkGroups.x != 99 + {n}) {{ {inner} }} {after}"),
            _ => format!("{test} if (lane != {n} + 30) {{ {inner} {after} }} {after}"),
        }
    };
    let nest = (0..30).rev().fold("b[192 + lane] = sum;".to_owned(), level);
    let source = format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B {{ uint b[256]; }};
        void main() {{
            uint lane = gl_LocalInvocationIndex, sum = b[lane];
            for (uint trip = 0; trip < 3 + gl_NumWorkGroups.y; trip++) {{ {nest} sum++; }}
            b[lane] = sum + 1000;
        }}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", source).run("verify a.comp -t gfx600,gfx1030").exits(0).prints("2 passed, 0 failed");
}
