//! `show`

use crate::sandbox::Sandbox;

#[test]
fn it_prints_the_assembly_and_the_figures_of_the_run() {
    let sandbox = Sandbox::new();
    let rows = sandbox.compile("$SAMPLES/scan.comp --root $SAMPLES --emit asm", 0);
    let assembly = String::from_utf8(sandbox.read("run/code/gfx1030/scan.comp.main.compute.s")).unwrap();
    let shown = sandbox.run("show $SAMPLES/scan.comp").exits(0).stdout;
    assert!(shown.contains(&assembly));
    let line = shown.lines().find(|line| line.starts_with("; instructions")).unwrap();
    assert_eq!(line.split_whitespace().last().unwrap(), rows["scan.comp"]["instructions"]);
}

#[test]
fn it_picks_a_stage_and_a_pass_or_lists_the_choices() {
    let sandbox = Sandbox::new();
    let show = |arguments: &str| sandbox.run(&format!("show $SAMPLES/water.shader_test {arguments}"));
    assert_eq!(show("--after read").exits(0).stdout.matches("shadermill-ir").count(), 2);
    assert_eq!(show("--after read --stage vertex").exits(0).stdout.matches("shadermill-ir").count(), 1);
    show("--after nothing").exits(2).complains("the passes are read, ");
    show("--stage compute").exits(2).complains("it has vertex \"main\", fragment \"main\"");
}
