//! `--shard`, and shards that are merged by copying.

use crate::sandbox::{Sandbox, store};

fn five_shaders() -> Sandbox {
    let sandbox = Sandbox::new();
    (0..5)
        .for_each(|value| _ = sandbox.write(&format!("in/{value}.comp"), store(&("b[0] * 3u + ".repeat(value) + "1"))));
    sandbox.run("compile in -o whole --emit asm").exits(0);
    sandbox
}

#[test]
fn the_shards_together_are_the_run() {
    let sandbox = five_shaders();
    let mut expected = sandbox.contents("whole");
    expected.sort();
    for (count, sizes) in [(2, &[3, 2][..]), (6, &[1, 1, 1, 1, 1, 0])] {
        for (index, &size) in (1..).zip(sizes) {
            sandbox.run(&format!("compile in -o shard --force --emit asm --shard {index}/{count}")).exits(0);
            assert_eq!(sandbox.table("shard/units").len(), size);
            sandbox.shell(&format!("cp -r shard/. all{count}")).exits(0);
        }
        let mut merged = sandbox.contents(&format!("all{count}"));
        merged.sort();
        assert_eq!(merged, expected);
    }
    for wrong in ["0/2", "3/2", "1/0", "1", "a/b"] {
        sandbox.run(&format!("compile in --shard {wrong}")).exits(2).complains("I from 1 to N");
    }
}

#[cfg(feature = "report")]
#[test]
fn report_takes_all_shards_of_one_run_and_nothing_less() {
    let sandbox = five_shaders();
    let add = |options: &str| {
        sandbox.shell(&format!("$SHADERMILL compile in -o shard --force {options} && cp -r shard/. run")).exits(0)
    };
    add("--shard 3/3");
    sandbox.run("report whole run").exits(2).complains("shard 1/3 and 1 more");
    add("--shard 1/3");
    sandbox.run("dashboard run -o page.html").exits(2).complains("shard 2/3");
    add("--shard 2/3");
    sandbox.run("report whole run --fail-on instructions:+0%").exits(0);
    sandbox.run_each(&["query", "run", "SELECT count(*) AS n FROM units", "--format", "csv"]).prints("n\n5");

    sandbox.shell("cp -r run holed && rm holed/rules/*-00002-of-*").exits(0);
    sandbox.run("report whole holed").exits(2).complains("`rules` lacks all or some of shard 2/3");
    add("--shard 2/3 -O0");
    sandbox.run("report whole run").exits(2).complains("shards differ");
}
