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
    sandbox.run("report whole run").exits(2).complains("shards differ in their options");
}

#[cfg(feature = "report")]
#[test]
fn shards_of_other_sources_are_refused_and_those_of_a_copy_are_not() {
    use crate::faults::{edit_secretly, including};

    let sandbox = Sandbox::new();
    let files = [
        ("a.comp", including("\"a.h\"") + "// 1"),
        ("b.comp", store("1")),
        ("a.h", "#include \"deep/v.h\" // 1".to_owned()),
        ("deep/v.h", "#define V 1".to_owned()),
        ("shadermill.toml", "[[shader]]\nfiles = '*.comp'\ndefines = { A = 1 }".to_owned()),
    ];
    for (name, text) in &files {
        sandbox.write(&format!("here/{name}"), text).write(&format!("there/{name}"), text);
    }
    sandbox.run("compile here --root here --shard 1/2 -o first").exits(0);
    let merge = || {
        sandbox.run("compile there --root there --shard 2/2 -o second --force").exits(0);
        sandbox.shell("rm -rf run; mkdir run; cp -r first/. second/. run; $SHADERMILL report run run")
    };
    for (name, text) in &files {
        let (start, end) = text.rsplit_once('1').unwrap();
        edit_secretly(&sandbox, &format!("there/{name}"), &format!("{start}2{end}"));
        merge().exits(2).complains("differ in their sources").complains("shard 1/2 in").complains("shard 2/2 in");
        sandbox.write(&format!("there/{name}"), text);
    }
    merge().exits(0).prints("Shared programs: 2");

    // `run.json` is the second shard's, and knows nothing of the first one's parts.
    let names = Vec::from_iter(sandbox.files("run/units").into_keys().map(|name| format!("run/units/{name}")));
    let mut flipped = sandbox.read(&names[0]);
    flipped[20] ^= 1;
    for damaged in [flipped, sandbox.read(&names[1])] {
        sandbox.write(&names[0], damaged).run("report run run").exits(2).complains(&format!("{} is damaged", names[0]));
    }
}
