//! Signals, a full disk and crashes: what they leave, and what `--resume` makes of it.

mod replacing;

use std::fs::{self, File};

use crate::sandbox::{Sandbox, store};

const COMPILE: &str = "compile in/shadermill.toml --emit asm --no-cache";

/// Thirty shaders that come through a command. It notes each, and runs the script `NAME.hook` once if there is one.
/// The uninterrupted run is in `whole`.
fn corpus() -> Sandbox {
    let sandbox = Sandbox::new();
    (10..40).for_each(|value| _ = sandbox.write(&format!("src/{value}.comp"), store(&format!("b[0] * {value}u"))));
    sandbox.run("extract src --root src -o in").exits(0);
    sandbox.write("in/0-bad.spv", "not SPIR-V".repeat(999));
    let tool = "echo >>../calls; hook=../$(basename \"$1\" .comp.compute.spv).hook\n\
                if [ -f $hook ]; then mv $hook ../done; . ../done; fi; cat \"$1\"";
    sandbox.write("in/tool", tool);
    sandbox.write("in/shadermill.toml", "[[shader]]\nfiles = '*.spv'\ncommand = ['sh', 'tool', '{input}']");
    sandbox.run(&format!("{COMPILE} -o whole")).exits(1);
    sandbox
}

/// Reading the tables shows that every part is whole.
#[track_caller]
fn rows_of_incomplete_run(sandbox: &Sandbox) -> usize {
    assert!(!sandbox.path("run/run.json").exists());
    #[cfg(feature = "report")]
    sandbox.run("report whole run").exits(2);
    sandbox.contents("run").iter().filter(|line| line.starts_with("units")).count()
}

#[test]
fn resume_finishes_a_run_that_a_signal_has_ended() {
    let sandbox = corpus();
    for (signal, number) in [("INT", 2), ("KILL", 9)] {
        // The first comes before any checkpoint.
        for (shader, flag, rows) in [(12, "--force", 0), (20, "--resume", 8), (36, "--resume", 24)] {
            sandbox.write(&format!("{shader}.hook"), format!("kill -{signal} $PPID"));
            sandbox.shell(&format!("env --default-signal=INT $SHADERMILL {COMPILE} -j 1 {flag}")).exits(128 + number);
            assert_eq!(rows_of_incomplete_run(&sandbox), rows);
        }
        // What a kill in the middle of a checkpoint leaves.
        fs::copy(sandbox.path("whole/units/part-00002.parquet"), sandbox.path("run/units/part-00007.parquet")).unwrap();
        sandbox.write("run/.unfinished", "PAR1").write("calls", "");

        let outcome = sandbox.run(&format!("{COMPILE} -j 3 --resume")).exits(1);
        outcome.prints("31 units from 31 files").prints("30 ok, 1 invalid").complains("0-bad.spv");
        assert_eq!(sandbox.read("calls").len(), 31 - 24);
        assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
        assert!(sandbox.files("run").keys().eq(sandbox.files("whole").keys()));
    }
    sandbox.run(&format!("{COMPILE} --resume")).exits(1).prints("complete already: 30 ok, 1 invalid");
}

#[test]
fn resume_refuses_another_job() {
    let sandbox = corpus();
    sandbox.write("30.hook", "kill -KILL $PPID").shell(&format!("$SHADERMILL {COMPILE} -j 1")).exits(137);
    let before = sandbox.files("run");
    let refuses = |more: &str, cause: &str| {
        sandbox.run(&format!("{COMPILE} --resume {more}")).exits(2).complains(cause);
        assert!(sandbox.files("run") == before);
    };
    for options in ["-O0", "-t gfx900", "--emit bin", "-D A", "--stage compute"] {
        refuses(options, "other options");
    }
    refuses("--shard 1/1", "another --shard");
    refuses("--exclude 11.*", "its inputs are others");
    refuses("--force", "cannot be used with");
    for name in ["in/0-bad.spv", "in/tool"] {
        let text = String::from_utf8(sandbox.read(name)).unwrap();
        edit_secretly(&sandbox, name, &text.replacen('o', "O", 1));
        refuses("", &format!("{name} has changed"));
        sandbox.write(name, text);
    }
    let part = sandbox.read("run/units/part-00000.parquet");
    sandbox.write("run/units/part-00000.parquet", [&part[..9], &[!part[9]], &part[10..]].concat());
    sandbox.run(&format!("{COMPILE} --resume")).exits(2).complains("run/units/part-00000.parquet is damaged");
    sandbox.write("run/units/part-00000.parquet", part);
    let journal = String::from_utf8(sandbox.read("run/INCOMPLETE")).unwrap();
    sandbox.write("run/INCOMPLETE", journal.replace("\"reused\": 0", "\"reused\": 1"));
    sandbox.run(&format!("{COMPILE} --resume")).exits(2).complains("run/INCOMPLETE is damaged");

    // The inputs are as they were, with new times.
    sandbox.write("run/INCOMPLETE", journal).run(&format!("{COMPILE} --resume")).exits(1).prints("Resuming after");
    assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
}

/// An edit that neither the size nor the time of the file shows.
pub fn edit_secretly(sandbox: &Sandbox, name: &str, text: &str) {
    let before = fs::metadata(sandbox.path(name)).unwrap();
    assert_eq!(before.len(), text.len() as u64);
    sandbox.write(name, text);
    File::open(sandbox.path(name)).unwrap().set_modified(before.modified().unwrap()).unwrap();
}

pub fn including(header: &str) -> String {
    store("V").replace("layout(local", &format!("#include {header}\nlayout(local"))
}

#[test]
fn a_complete_run_is_complete_only_while_its_sources_hold_what_they_did() {
    let sandbox = Sandbox::new();
    let manifest = "budgets = ['vgprs<=64']\n[[shader]]\nfiles = '*.comp'\ndefines = { A = 1 }";
    let files = [
        ("tree/a.comp", including("\"deep/v.h\"") + "// 1"),
        ("tree/deep/v.h", "#include <w.h>\n#define V W + 1".to_owned()),
        ("late/w.h", "#define W 1".to_owned()),
        ("tree/shadermill.toml", manifest.to_owned()),
    ];
    files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    let resume = || sandbox.run("compile tree --root tree -I early -I late --resume");
    resume().exits(0).prints("Wrote run");
    for ((name, text), cause) in files.iter().zip(["a.comp", "deep/v.h", "late/w.h", "a manifest"]) {
        let (start, end) = text.rsplit_once('1').unwrap();
        edit_secretly(&sandbox, name, &format!("{start}2{end}"));
        resume().exits(2).complains(&format!("{cause} has changed"));
        sandbox.write(name, text);
        resume().exits(0).prints("complete already");
    }
    edit_secretly(&sandbox, "tree/shadermill.toml", &manifest.replace("64", "32"));
    resume().exits(2).complains("a manifest has changed");
    sandbox.write("tree/shadermill.toml", manifest).write("early/w.h", "#define W 1");
    resume().exits(2).complains("early/w.h has changed");
    fs::remove_file(sandbox.path("early/w.h")).unwrap();

    sandbox.write("run/lines/part-00000.parquet", sandbox.read("run/loops/part-00000.parquet"));
    resume().exits(2).complains("run/lines/part-00000.parquet is damaged");
}

#[test]
fn resume_reads_the_headers_of_the_copy_that_it_is_given() {
    let sandbox = Sandbox::new();
    for (tree, value) in [("one", 1), ("same", 1), ("other", 2)] {
        sandbox.write(&format!("{tree}/a.comp"), including("\"v.h\""));
        sandbox.write(&format!("{tree}/v.h"), format!("#define V {value}"));
    }
    sandbox.run("compile one --root one").exits(0);
    sandbox.run("compile same --root same --resume").exits(0).prints("complete already");
    sandbox.run("compile other --root other --resume").exits(2).complains("v.h has changed");
}

#[test]
fn resume_refuses_a_changed_header() {
    let sandbox = Sandbox::new();
    // The first is long enough for a checkpoint. The second's code has a folder in its way.
    let first =
        store("V").replace("layout(local", &format!("#include \"v.h\"\n//{}\nlayout(local", " ".repeat(1 << 20)));
    sandbox
        .write("in/a.comp", first)
        .write("in/v.h", "#define V 1")
        .write("in/a.comp.main.compute.s/b.comp", store("2"));
    sandbox.run("compile in --emit asm -j 1").exits(2);
    fs::remove_file(sandbox.path("in/v.h")).unwrap();
    sandbox.run("compile in --emit asm --resume").exits(2).complains("in/v.h has changed");
}

#[test]
fn two_processes_do_not_write_one_run() {
    let sandbox = corpus();
    let second = format!("cd ..; {} {COMPILE} --resume >second 2>&1; cd in", env!("CARGO_BIN_EXE_shadermill"));
    sandbox.write("20.hook", second).run(COMPILE).exits(1);
    assert!(String::from_utf8(sandbox.read("second")).unwrap().contains("another process is writing"));
    assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
}

#[test]
fn resume_finishes_a_run_that_ran_out_of_space() {
    let sandbox = corpus();
    // In blocks of 512 bytes: room for nothing, and for all but a part.
    for blocks in [0, 12] {
        _ = fs::remove_dir_all(sandbox.path("run"));
        sandbox
            .shell(&format!("ulimit -f {blocks}; $SHADERMILL {COMPILE} --exclude 0-*"))
            .exits(2)
            .complains("cannot write");
        assert_eq!(rows_of_incomplete_run(&sandbox), 0);
        assert!(!sandbox.path("run/.unfinished").exists());
        sandbox.run(&format!("{COMPILE} --exclude 0-* --resume")).exits(0);
        assert!(
            sandbox
                .contents("run")
                .into_iter()
                .eq(sandbox.contents("whole").into_iter().filter(|line| !line.contains("0-bad")))
        );
    }
    // A cache that is full is no fault of the run.
    sandbox.shell("ulimit -f 200; $SHADERMILL compile src -o cached").exits(0);
}

/// Compiles `in` with and without the files `in/crash*`, and gives their statuses and messages.
fn crashed_rows(sandbox: &Sandbox, limits: &str, arguments: &str) -> Vec<String> {
    (0..12).for_each(|value| {
        _ = sandbox.write(&format!("in/{value}.wat"), format!("(module (func (result i32) i32.const {value}))"))
    });
    sandbox
        .shell(&format!("ulimit -c 0; {limits} $SHADERMILL compile in {arguments} --emit bin --force"))
        .exits(1)
        .prints("12 ok");
    sandbox.run("compile in --force -o sound --emit bin --exclude crash*").exits(0);
    assert!(
        sandbox.contents("run").into_iter().filter(|line| !line.contains("in/crash")).eq(sandbox.contents("sound"))
    );
    let rows = sandbox.table("run/units").into_iter().filter(|row| row["status"] != "ok");
    rows.map(|row| format!("{}: {}", row["status"], row["message"])).collect()
}

#[test]
fn a_bad_access_costs_one_unit() {
    let sandbox = Sandbox::new();
    let manifest = "root = '../in'\n[[shader]]\nfiles = '*.bad'\ncommand = ['sh', '-c', 'kill -SEGV $PPID; sleep 1']";
    sandbox.write("in/crash1.bad", "1").write("hooks/shadermill.toml", manifest);
    let row = |name| format!("internal: in/{name}.bad: it crashed the process with a stack overflow or a bad access");
    assert_eq!(crashed_rows(&sandbox, "", "hooks/shadermill.toml -j 2"), [row("crash1")]);
    // On one thread: unlike a real fault, a second signal from outside could meet the process while it starts anew.
    sandbox.write("in/crash2.bad", "2");
    assert_eq!(crashed_rows(&sandbox, "", "hooks/shadermill.toml -j 1"), ["crash1", "crash2"].map(row));
}

#[test]
fn a_stack_overflow_costs_one_unit() {
    let sandbox = Sandbox::new();
    // naga recurses once for each term of a sum.
    let source = format!("@compute @workgroup_size(1) fn main() {{ var x = 1; x = x{}; }}", "+x".repeat(300_000));
    let rows = crashed_rows(sandbox.write("in/crash.wgsl", source), "", "-j 2");
    assert!(matches!(&rows[..], [row] if row.starts_with("internal: in/crash.wgsl: naga crashed")), "{rows:?}");
}

#[test]
fn a_lack_of_memory_costs_one_unit() {
    let sandbox = Sandbox::new();
    File::create(sandbox.write("in/crash.spv", "").path("in/crash.spv")).unwrap().set_len(250 << 20).unwrap();
    let rows = crashed_rows(&sandbox, "ulimit -d 240000; RUST_BACKTRACE=0", "-j 2");
    assert_eq!(rows, ["limit: in/crash.spv: it needs more memory than the process may have"]);
}

#[test]
fn a_crash_costs_one_unit_in_every_batch_command() {
    let sandbox = Sandbox::new();
    let manifest = "root = '../in'\n[[shader]]\nfiles = '*.bad'\ncommand = ['sh', '-c', 'kill -SEGV $PPID; sleep 1']";
    sandbox.write("in/crash.bad", "").write("hooks/shadermill.toml", manifest).write("in/a.comp", store("1"));
    let run = |command: &str| {
        sandbox.shell(&format!("ulimit -c 0; $SHADERMILL {command} in hooks/shadermill.toml -j 1")).exits(1)
    };
    let message = "in/crash.bad: it crashed the process";
    run("extract -o out").complains(message).prints("1 ok, 1 internal");
    run("bench --repeats 1").complains(message).prints("1 ok, 1 internal");
    // The larger file comes first, and its line is not printed again.
    let verified = run("verify -v").prints(message).prints("1 passed, 1 failed");
    assert_eq!(verified.stdout.matches("passed: in/a.comp").count(), 1, "{}", verified.stdout);
}

#[test]
fn a_lack_of_memory_in_glslang_costs_one_unit() {
    let sandbox = Sandbox::new();
    let doubled = format!("{}1{}", "TWICE(".repeat(40), ")".repeat(40));
    sandbox.write("in/crash.comp", store(&doubled).replacen('\n', "\n#define TWICE(x) x x\n", 1));
    let rows = crashed_rows(&sandbox, "ulimit -d 300000;", "-j 2");
    assert_eq!(rows, ["limit: in/crash.comp: glslang needs more memory than the process may have"]);
}

#[test]
fn a_crash_that_does_not_come_again_costs_nothing() {
    let sandbox = corpus();
    sandbox.write("25.hook", "kill -SEGV $PPID").run(&format!("{COMPILE} -j 2")).exits(1);
    assert!(!sandbox.path("25.hook").exists());
    assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
}

#[test]
fn the_timeout_holds_for_a_command() {
    let sandbox = Sandbox::new();
    sandbox.write("a.slow", "").write("shadermill.toml", "[[shader]]\nfiles = '*.slow'\ncommand = ['sleep', '100']");
    sandbox.run("compile shadermill.toml --timeout 0.05").exits(1).complains("sleep takes longer than the --timeout");
}
