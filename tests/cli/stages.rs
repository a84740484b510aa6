//! The stages beyond vertex, fragment and compute, and the features that few shaders use.

use crate::sandbox::{GENERATIONS, Sandbox};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

/// A sandbox with the shaders of `tests/stages` and `tests/features` in the folder `in`.
fn with_shaders() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["stages", "features"] {
        for entry in std::fs::read_dir(format!("{TESTS}/{folder}")).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            sandbox.write(&format!("in/{name}"), std::fs::read(&path).unwrap());
        }
    }
    sandbox
}

fn skipped(stdout: &str) -> Vec<&str> {
    let names = stdout.lines().filter_map(|line| line.strip_prefix("skipped: in/")?.split(' ').next());
    let mut names = Vec::from_iter(names);
    names.sort_unstable();
    names.dedup();
    names
}

#[test]
fn all_pass_the_emulator_on_the_newest_chips() {
    let sandbox = with_shaders();
    for options in ["-t gfx1100,gfx1201", "-t gfx1030,gfx1150 --wave 32 --exclude tiles.comp"] {
        let stdout = sandbox.run(&format!("verify in {options} --effort 1 -v")).exits(0).stdout;
        assert!(!stdout.contains("unsupported"), "{stdout}");
        // Its invocations race on purpose.
        assert_eq!(skipped(&stdout), ["patches.tesc"]);
    }
}

#[test]
fn radvs_code_gives_the_same_results() {
    let sandbox = with_shaders();
    sandbox.write("in/patches.tesc", read("stages/patches.tesc").replace("= scaled[0];", "= weights[1];"));
    // RADV crashes on a task that launches its meshes from a function.
    sandbox.write("in/cull.task", read("stages/cull.task").replace("EmitMeshTasksEXT(16, 1, 1)", "return"));
    let others = "--exclude *.r* --exclude tiles.comp --exclude slopes-in-quads.comp";
    for target in GENERATIONS.into_iter().filter(|target| sandbox.has_witness_for(target)) {
        let stdout =
            sandbox.run(&format!("verify in -t {target} --against radv --effort 1 -v {others}")).exits(0).stdout;
        assert_eq!(skipped(&stdout), [""; 0], "{stdout}");
        assert!(stdout.contains("passed: in/strips.geom"), "{stdout}");
    }
}

#[test]
fn pointers_can_be_chosen_at_run_time() {
    let Some(sandbox) = crate::opt::assembled(&read("features/pointers.spvasm")) else { return };
    sandbox.run(&format!("verify in.spv -t {}", GENERATIONS.join(","))).exits(0).prints("9 passed");
    if sandbox.has_witness_for("gfx1030") {
        sandbox.run("verify in.spv --against radv").exits(0).prints("1 passed");
    }
}

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{TESTS}/{name}")).unwrap()
}

#[test]
fn an_older_chip_says_what_it_lacks() {
    let rows = with_shaders().compile("in -t gfx803", 0);
    for (file, lacking) in [
        ("camera.rgen", "ray tracing shaders, which gfx803 lacks"),
        ("query.comp", "ray queries, which gfx803 lacks"),
        ("fans.mesh", "task and mesh shaders, which gfx803 lacks"),
        ("tiles.comp", "cooperative matrices, which gfx803 lacks"),
        ("corners.frag", "barycentric coordinates, which gfx803 lacks"),
        ("interlock.frag", "fragment interlock needs gfx900"),
    ] {
        let row = &rows[&format!("in/{file}")];
        assert!(row["status"] == "unsupported" && row["message"].contains(lacking), "{row:?}");
    }
    for file in ["strips.geom", "patches.tesc", "patches.tese", "gathers.frag", "sparse.frag"] {
        assert_eq!(rows[&format!("in/{file}")]["status"], "ok");
    }
}

#[test]
fn a_loader_is_told_what_each_stage_needs() {
    let sandbox = with_shaders();
    sandbox.run("compile in --emit bin --exclude tiles.comp").exits(0);
    let rows = sandbox.table("run/launch");
    for (file, name, column, expected) in [
        ("sky.rmiss", "stack_frame", "value", "0"),
        ("sky.rmiss", "stack_pointer", "register", "v3"),
        ("interlock.frag", "interlocks", "value", "1"),
        ("fans.mesh", "group_size", "value", "8"),
        ("patches.tesc", "vertex_slots", "value", "5"),
    ] {
        let row = rows.iter().find(|row| row["file"] == format!("in/{file}") && row["name"] == name);
        assert_eq!(row.map(|row| &row[column][..]), Some(expected), "{name} of {file}");
    }
}
