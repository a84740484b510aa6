//! No command destroys its input, or a file that is not its own.

use crate::sandbox::{Sandbox, store};

#[test]
fn a_page_replaces_only_a_page() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).write("notes.html", "mine").run("compile a.comp").exits(0);
    std::os::unix::fs::symlink("a.comp", sandbox.path("link.html")).unwrap();
    let before = sandbox.files("");
    let dashboard = cfg!(feature = "report").then_some("dashboard run -o");
    for command in ["show a.comp --no-cache --html"].into_iter().chain(dashboard) {
        for name in ["a.comp", "link.html", "notes.html", "run/run.json"] {
            sandbox.run(&format!("{command} {name}")).exits(2).complains("is no HTML page");
        }
    }
    assert!(sandbox.files("") == before);
    for _ in 0..2 {
        sandbox.run("show a.comp --html page.html").exits(0);
    }
}

#[test]
fn opt_keeps_its_input_on_a_full_disk() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1 + b[0] * 1")).run("extract a.comp -o out").exits(0);
    let before = sandbox.files("out");
    let in_place = "opt out/a.comp.compute.spv -o out/a.comp.compute.spv";
    sandbox.shell(&format!("ulimit -f 1; $SHADERMILL {in_place}")).exits(2).complains("cannot write");
    assert_eq!(sandbox.files("out"), before);
    sandbox.run(in_place).exits(0);
    assert!(sandbox.files("out").keys().eq(before.keys()) && sandbox.files("out") != before);
    sandbox.run("opt out/a.comp.compute.spv -o /dev/null").exits(0);
}

#[test]
fn extract_replaces_neither_an_input_nor_another_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.comp", store("1")).run("extract in --root in -o in --force").exits(0);
    // An output that is the same does no harm.
    sandbox.run("extract in --root in -o in --force").exits(0).prints("2 ok");

    let before = sandbox.write("in/a.comp", store("2")).files("in");
    sandbox
        .run("extract in --root in -o out")
        .exits(1)
        .complains("out/a.comp.compute.spv is that of")
        .prints("1 ok, 1 invalid");
    sandbox.run("extract in --root in -o in --force").exits(1);
    assert_eq!(sandbox.files("in"), before);
}
