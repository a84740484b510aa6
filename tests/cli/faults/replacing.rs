//! `--force` removes a run, and nothing else.

use std::os::unix::fs::symlink;

use crate::sandbox::{Sandbox, store};

const CODE: &str = "run/code/spirv/a.comp.main.compute.spv";

fn with_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).run("compile a.comp -t spirv --emit bin").exits(0);
    sandbox
}

#[track_caller]
fn refuses(sandbox: &Sandbox, arguments: &str, cause: &str) {
    let before = sandbox.files("run");
    for command in ["compile", "bench"] {
        sandbox.run(&format!("{command} {arguments} -o run --force")).exits(2).complains(cause);
        assert!(sandbox.files("run") == before, "{command} {arguments}");
    }
}

#[test]
fn no_input_is_taken_from_the_run_that_is_replaced() {
    let sandbox = with_run();
    sandbox.write("run/code/my.rules", "").write("linked/b.comp", store("2"));
    sandbox.write("listed.toml", "root = 'run/code'\n[[shader]]\nfiles = '**/*.spv'");
    sandbox.write("including.toml", "include_paths = ['run/code']\n[[shader]]\nfiles = 'a.comp'");
    symlink(sandbox.path(CODE), sandbox.path("linked/c.spv")).unwrap();
    symlink(sandbox.path("run"), sandbox.path("alias")).unwrap();
    let inputs = ["run/code/spirv", "run", CODE, "alias/code", "linked", "listed.toml", "including.toml"];
    let options = ["a.comp -I run/code/spirv", "a.comp --rules run/code/my.rules"];
    for arguments in inputs.into_iter().chain(options) {
        refuses(&sandbox, arguments, "is inside it");
    }
    sandbox.run("compile run/code -o alias --force").exits(2).complains("is inside it");
    sandbox.run("compile a.comp -I . --force").exits(0);
}

#[test]
fn a_file_of_the_same_name_does_not_make_a_folder_a_run() {
    for (name, text) in [("INCOMPLETE", ""), ("INCOMPLETE", "to do"), ("run.json", r#"{"format_version": 1}"#)] {
        let sandbox = Sandbox::new();
        sandbox.write("run/a.comp", store("1")).write(&format!("run/{name}"), text);
        sandbox.write("run/code/main.c", "mine").write("run/units/part-00000.parquet", "mine");
        refuses(&sandbox, "run/a.comp", "is not a run");
        sandbox.run("compile run/a.comp --resume").exits(2).complains("is not a run");
        // Nor is it passed over as one.
        sandbox.run("compile . -o other").exits(0).prints("1 unit from 1 file");
    }
}

#[test]
fn a_strangers_files_inside_a_run_stay() {
    let sandbox = with_run();
    for name in ["run/units/mine.parquet", "run/code/spirv/b.comp.main.compute.spv", "run/INCOMPLETE"] {
        refuses(sandbox.write(name, "mine"), "a.comp", &format!("{name} is not part of it"));
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    sandbox.write("elsewhere/a.comp.main.compute.o", "mine");
    symlink(sandbox.path("elsewhere"), sandbox.path("run/code/gfx1030")).unwrap();
    refuses(&sandbox, "a.comp", "run/code/gfx1030 is not part of it");
    std::fs::remove_file(sandbox.path("run/code/gfx1030")).unwrap();

    let kept = ["run/code/spirv/mine.spv", "run/code/notes/a.txt", "run/units/README", "run/mine/0.parquet"];
    kept.iter().for_each(|name| _ = sandbox.write(name, "mine"));
    // A run whose `run.json` is lost to damage can be replaced too.
    sandbox.write("run/run.json", "").run("compile a.comp --force").exits(0);
    assert!(kept.iter().all(|name| sandbox.read(name) == b"mine") && !sandbox.path(CODE).exists());
}

#[test]
fn two_units_do_not_share_a_code_file() {
    let sandbox = Sandbox::new();
    let manifest = "[[shader]]\nfiles = 'a.glsl'\nstage = 'compute'\nname = 'comp'\n[[shader]]\nfiles = 'a.glsl.comp'";
    sandbox.write("in/a.glsl", store("1")).write("in/a.glsl.comp", store("2")).write("in/shadermill.toml", manifest);
    sandbox
        .run("compile in --emit asm")
        .exits(2)
        .complains("in/a.glsl.comp and that of the variant `comp` of in/a.glsl");
    sandbox.run("compile in").exits(0);

    sandbox.write("b.comp", store("V"));
    sandbox.write("one.toml", "[[shader]]\nfiles = 'b.comp'\ndefines = { V = 1 }");
    sandbox.write("two.toml", "[[shader]]\nfiles = 'b.comp'\nstage = 'compute'\ndefines = { V = 2 }");
    sandbox.run("compile one.toml two.toml --emit bin --force").exits(2).complains("another unit's code has that name");
}
